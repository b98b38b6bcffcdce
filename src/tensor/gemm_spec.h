/* A GEMM's arguments, checked and with every default filled in. */
#ifndef VM_TENSOR_GEMM_SPEC_H
#define VM_TENSOR_GEMM_SPEC_H

#include "tensor/expression.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <vkmat/gemm.h>

typedef enum vm_operand {
    VM_A,       /* [..., M, K]; when sparse [..., M, 2 G], with G = K / 4 rounded up */
    VM_B,       /* [..., K, N] */
    VM_C,       /* [..., M, N] */
    VM_BIAS,    /* [..., M, N] */
    VM_A_SCALE, /* [..., M, blocks] */
    VM_B_SCALE, /* [..., blocks, N] */
    VM_A_ZERO,  /* as the scales */
    VM_B_ZERO,
    VM_POSITIONS, /* [..., M, G] */
    VM_WITH,      /* [..., M, N]: the first operand of the expression. A scalar is absent here. */
    VM_D = VM_WITH + VM_EXPRESSION_OPERANDS, /* [..., M, N] */
    VM_OPERAND_COUNT
} vm_operand;

static inline bool vm_is_of_formula(vm_operand operand)
{
    return operand >= VM_WITH && operand < VM_D;
}

/* Whether its axes are M and N. */
static inline bool vm_is_like_d(vm_operand operand)
{
    return operand == VM_C || operand == VM_BIAS || operand > VM_POSITIONS;
}

/* The factor of an operand that is not like D. */
static inline vm_operand vm_factor_of(vm_operand operand)
{
    return operand == VM_B || operand == VM_B_SCALE || operand == VM_B_ZERO ? VM_B : VM_A;
}

static inline vm_operand vm_scale_of(vm_operand factor)
{
    return factor == VM_A ? VM_A_SCALE : VM_B_SCALE;
}

static inline vm_operand vm_zero_of(vm_operand factor)
{
    return factor == VM_A ? VM_A_ZERO : VM_B_ZERO;
}

enum { VM_WORD_NIBBLES = 8, VM_ROUNDED_BLOCK = 32 };
enum { VM_SHARED_VALUES = 1, VM_SHARED_SCALES = 2, VM_SHARED_ZEROS = 4 };

/* How a factor is stored, where its views do not say. Zero is plain. It has no padding. */
typedef struct vm_encoding {
    /* So many of its lines, which are A's rows or B's columns, share each element of the views in
     * `shared`: a tile's scale, or a word of nibbles. Those views are shorter by that factor. */
    uint32_t lines;
    uint8_t shared;
    uint8_t format;  /* vkmat_format */
    uint8_t packing; /* vkmat_packing */
    uint8_t rounded; /* what it may be rounded to, or in a kernel's key is: f16, bf16 or i8 */
} vm_encoding;

/* 1 for an operand that has an element for each line. `encodings` are by factor. */
static inline uint32_t vm_lines_sharing(const vm_encoding *encodings, vm_operand operand)
{
    const vm_encoding *encoding = &encodings[vm_factor_of(operand)];
    uint32_t bit = operand <= VM_B         ? VM_SHARED_VALUES
                   : operand <= VM_B_SCALE ? VM_SHARED_SCALES
                                           : VM_SHARED_ZEROS;
    bool applies = !vm_is_like_d(operand) && operand != VM_POSITIONS;
    return applies && encoding->shared & bit ? encoding->lines : 1;
}

static inline bool vm_packs_along_k(vm_encoding encoding)
{
    return encoding.packing == VKMAT_PACKING_GPTQ || encoding.packing == VKMAT_PACKING_GPTQ_V2;
}

/* Where `count` lines from `start` are stored, if `sharing` of them share an element, and line 0 is
 * `phase` into its own. */
static inline vm_span vm_stored_lines(uint32_t sharing, int64_t phase, int64_t start, int64_t count)
{
    if (sharing == 1)
        return (vm_span){start, start + count};
    return (vm_span){(phase + start) / sharing, (phase + start + count - 1) / sharing + 1};
}

/* A product that is part of a triangular one need only add the terms (m, n, k) for which
 * weight . (m, n, k) + constant >= 0. The others are zero, or belong to elements of D that may stay
 * undefined. A kernel leaves them out tile by tile. Zeroed, it keeps every term. */
typedef struct vm_needed_terms {
    int8_t weight[4]; /* the last is padding */
    int64_t constant;
} vm_needed_terms;

/* Every present view has D's rank and batch shape, broadcast by zero strides. What must not be read
 * is absent: C with beta 0, and A, B, their scales and positions with alpha 0 or K = 0. Then k is
 * 0, the factors have no structure, and D has no VKMAT_RANK_2K. */
typedef struct vm_gemm_spec {
    vkmat_view view[VM_OPERAND_COUNT];
    int64_t m, n, k, batch;
    int64_t scale_block; /* along K, for a scale with more than one block */
    vm_encoding encoding[2];
    int64_t
        line_phase; /* of B's first column, among those that share; a panel may start anywhere */
    vkmat_type compute; /* as the caller gave it */
    double alpha, beta;
    double alpha_imaginary, beta_imaginary; /* 0 unless D is complex, as it is if any operand is */
    /* vkmat_structure flags, by factor and for D. Where the type is real there is no
     * VKMAT_CONJUGATE, and VKMAT_HERMITIAN has become VKMAT_SYMMETRIC. */
    uint32_t structure[2], d_structure;
    vkmat_type accumulator; /* i32 exactly for an integer product; else f64, f32, f16 or bf16 */
    /* The epilogue ends in `formula`, which has a float product's activation in it. */
    vm_formula formula;
    vkmat_type formula_type; /* f32 or f64 */
    bool integer_relu;       /* on the i32, before any formula */
    bool saturate;
    bool is_vector[2]; /* A and B: the caller's D lacks the axis of 1 that this gave it */
    bool batch_invariant;
    /* The caller's N if B lies along N, and 0 if along K. A panel of B may show neither. */
    int64_t b_line;
    vm_needed_terms needed;
} vm_gemm_spec;

/* Whether D is made of integers from start to end. */
static inline bool vm_gemm_is_exact(const vm_gemm_spec *spec)
{
    return spec->accumulator == VKMAT_I32 && !vm_expression_present(&spec->formula.form);
}

enum {
    VM_TRIANGLE = VKMAT_LOWER | VKMAT_UPPER,
    VM_MIRRORED = VKMAT_SYMMETRIC | VKMAT_HERMITIAN,
};

static inline bool vm_is_triangular(uint32_t structure)
{
    return structure & VM_TRIANGLE && !(structure & VM_MIRRORED);
}

/* Whether it has a structure or complex operands. Then it has only A, B, C and D, which are floats
 * or complex, and no formula. */
static inline bool vm_gemm_is_structured(const vm_gemm_spec *spec)
{
    return spec->structure[VM_A] || spec->structure[VM_B] || spec->d_structure ||
           vm_type_is_complex(spec->view[VM_D].type);
}

/* D as the caller shaped it. */
vkmat_view vm_gemm_given_d(const vm_gemm_spec *spec);

const char *vm_operand_name(vm_operand operand);

/* `args` has passed vm_read_options. Checks types and shapes, but nothing about memory. */
vkmat_status vm_gemm_resolve(const vkmat_gemm_args *args, vm_gemm_spec *spec);

/* gemm_encoding.c. The first gives the encodings, and M, N and K as B has it. The second says what
 * may be rounded, once everything else is known. */
vkmat_status vm_gemm_resolve_encodings(const vkmat_gemm_args *args, vm_gemm_spec *spec);
vkmat_status vm_gemm_resolve_compute(vkmat_type compute, vm_gemm_spec *spec);

/* gemm_structure.c. The spec has its inputs and sizes. If the product is structured, this holds it
 * to the rules for that. */
vkmat_status vm_gemm_resolve_structure(const vkmat_gemm_args *args, vm_gemm_spec *spec);
/* Whether an input or a scalar is complex. */
bool vm_gemm_has_complex_input(const vkmat_gemm_args *args);

/* A type that holds a factor's every value, less its zero point and before its scales. */
vkmat_type vm_unscaled_type(const vkmat_view *views, vm_encoding encoding, vm_operand factor);

/* What `compute` lets a factor be rounded to; nothing if that would change no value. The views are
 * indexed by vm_operand. */
vkmat_type vm_rounding_allowed(const vkmat_view *views, const vm_encoding *encodings,
                               vm_operand factor, bool has_block_scales, vkmat_type compute);

/* Whether the operand is an input that may be D itself, element for element, and is. */
bool vm_gemm_in_place(const vm_gemm_spec *spec, vm_operand operand);

#endif
