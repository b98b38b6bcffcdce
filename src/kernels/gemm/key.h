/* What a GEMM kernel is specialised on, and what it is given at run time instead. */
#ifndef VM_KERNELS_GEMM_KEY_H
#define VM_KERNELS_GEMM_KEY_H

#include "kernels/gemm/tiling.h"
#include "tensor/format.h"
#include "tensor/gemm_spec.h"

#include <vkmat/target.h>

/* The most that one worker holds: along a side of the tile, as sums, and as a run of neighbours. */
enum { VM_MAX_PART = 32, VM_MAX_SUMS = 128, VM_MAX_RUN = 32 };

/* Kernels see the factors A and B, their scales and positions as [outer, depth], where outer is M
 * or N and depth is K, so the two sides read alike. The other operands are [M, N]. The batch axes
 * follow, innermost first. */
typedef enum vm_axis { VM_OUTER, VM_DEPTH, VM_BATCH, VM_ROW = VM_OUTER, VM_COLUMN } vm_axis;
enum { VM_AXIS_COUNT = VKMAT_MAX_RANK, VM_BATCH_AXES = VM_AXIS_COUNT - VM_BATCH };

typedef enum vm_stride_class { VM_STRIDE_ZERO, VM_STRIDE_ONE, VM_STRIDE_ANY } vm_stride_class;

typedef struct vm_operand_layout {
    uint8_t type; /* VKMAT_TYPE_DEFAULT: absent */
    uint8_t binding;
    uint8_t stride[VM_AXIS_COUNT]; /* vm_stride_class */
    uint8_t fast_axis;             /* the one of the first two along which elements lie closest */
    uint8_t aligned;    /* lines along it are contiguous, and made of whole 16-byte vectors */
    uint8_t by_address; /* it is also read through its device address */
    uint8_t ascending;  /* for coopmat2: each line starts after the end of the one before */
} vm_operand_layout;

typedef enum vm_pass {
    VM_PASS_MULTIPLY,
    VM_PASS_PACK_A, /* the factor, decoded, into D */
    VM_PASS_PACK_B,
    VM_PASS_COPY,       /* the bits of C, into D */
    VM_PASS_FINISH,     /* the epilogue alone, on the sum of the K slices in A, if there are any */
    VM_PASS_QUANTISE_A, /* the factor, rounded to VM_ROUNDED_BYTES, into D */
    VM_PASS_QUANTISE_B,
} vm_pass;

/* Has no padding, so equal keys have equal bytes. */
typedef struct vm_gemm_key {
    vm_tiling tiling;
    vkmat_tuple tuple;
    vm_operand_layout layout[VM_OPERAND_COUNT];
    uint32_t pass;
    uint32_t sum;          /* the type in which products are summed: f64, f32 or i32 */
    uint32_t arithmetic;   /* the epilogue's type */
    uint32_t formula_type; /* that of `form`, which ends it */
    uint32_t integer_relu, saturate;
    uint32_t invariant; /* its arithmetic depends on no layout, and on no choice of the compiler */
    uint32_t sliced;    /* each slice of K has its own workgroups, and its own M rows of D */
    uint32_t in_place;  /* a bit for each input that is D itself, and has no layout */
    uint32_t sparse_factor;  /* which one the positions belong to */
    uint32_t scale_block[2]; /* by factor; 0 when its scale is left to the epilogue */
    uint32_t scale_run;      /* a run along K of up to this length lies within one block */
    vm_encoding encoding[2];
    uint8_t block_alignment[2]; /* in bytes: what divides the start of each block of a format */
    uint8_t line_run[2];     /* a run of up to so many lines shares an element; see vm_encoding */
    int8_t needed_weight[4]; /* see vm_needed_terms */
    vm_expression form;
} vm_gemm_key;

static inline bool vm_key_has(const vm_gemm_key *key, vm_operand operand)
{
    return key->layout[operand].type || key->in_place >> operand & 1;
}

static inline bool vm_skips_terms(const vm_gemm_key *key)
{
    return key->needed_weight[VM_A] || key->needed_weight[VM_B];
}

/* The 32-bit words of the push constants. A kernel is given only those that it uses, and then the
 * expression's scalars. */
enum {
    VM_WORD_M,
    VM_WORD_N,
    VM_WORD_K,
    VM_WORD_SLICE_DEPTH,
    VM_WORD_NEEDED,      /* the constant of vm_needed_terms */
    VM_WORD_SCALE_PHASE, /* how far into its block the first element along K lies */
    VM_WORD_LINE_PHASE,  /* the same for each factor's first line, among those that share */
    VM_WORD_ALPHA = VM_WORD_LINE_PHASE + 2,
    VM_WORD_BETA = VM_WORD_ALPHA + 2,
    VM_WORD_BATCH = VM_WORD_BETA + 2,                  /* the size of each batch axis */
    VM_WORD_ADDRESSES = VM_WORD_BATCH + VM_BATCH_AXES, /* two words for each input */
    VM_WORD_OPERANDS = VM_WORD_ADDRESSES + 2 * VM_D,
    VM_OPERAND_WORDS = 1 + VM_AXIS_COUNT, /* its offset and its strides */
    VM_WORD_COUNT = VM_WORD_OPERANDS + VM_OPERAND_WORDS * VM_OPERAND_COUNT
};

static inline uint32_t vm_word_of(vm_operand operand)
{
    return VM_WORD_OPERANDS + VM_OPERAND_WORDS * operand;
}

/* Lists the words that a kernel uses, in order, and returns how many there are. */
uint32_t vm_gemm_words(const vm_gemm_key *key, uint8_t words[VM_WORD_COUNT]);

/* Whether the workgroups of a dispatch differ along this batch axis. */
static inline bool vm_spans_axis(const vm_gemm_key *key, vm_axis axis)
{
    return key->layout[VM_D].stride[axis] != VM_STRIDE_ZERO;
}

static inline bool vm_is_sparse(const vm_gemm_key *key, vm_operand factor)
{
    return key->layout[VM_POSITIONS].type && key->sparse_factor == factor;
}

/* Whether a factor has scales within its lines: by blocks, or those of its format. */
static inline bool vm_has_groups(const vm_gemm_key *key, vm_operand factor)
{
    return key->scale_block[factor] || key->encoding[factor].format;
}

/* Whether those multiply the factor as it is read. A scaled element is exact in no type that a
 * tuple or a dot product takes, so unless it may be rounded their kernels scale the sums instead.
 */
bool vm_scales_elements(const vm_gemm_key *key, vm_operand factor);
/* Whether a factor's elements are read as its type says: not sparse, encoded, shifted or scaled. */
bool vm_factor_is_plain(const vm_gemm_key *key, vm_operand factor);

/* The axis along which a run of a factor is cheapest to read. */
static inline vm_axis vm_cheapest_axis(const vm_gemm_key *key, vm_operand factor)
{
    return vm_packs_along_k(key->encoding[factor]) ? VM_DEPTH : key->layout[factor].fast_axis;
}

/* Whether the pass has an invocation for each element or block of D, and so no tiling. */
static inline bool vm_pass_is_elementwise(vm_pass pass)
{
    return pass >= VM_PASS_COPY;
}

enum { VM_FINISH_COLUMNS = 64 }; /* of the one row that a workgroup of such a pass covers */

/* A vm_emit_fn. Workgroups are numbered (tile along N, tile along M, matrix), or when packing (step
 * along K, tile, matrix). The matrix counts through the batch axes, and then the slices of K. */
vkmat_status vm_emit_gemm(const vkmat_target *target, const void *key, vkmat_module **module);

#endif
