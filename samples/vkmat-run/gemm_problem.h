/* What the parts of vkmat-run gemm share. */
#ifndef RUN_GEMM_PROBLEM_H
#define RUN_GEMM_PROBLEM_H

#include "operand.h"
#include "report.h"

#include <vkmat/gemm.h>

typedef struct complex_number {
    optional_number real;
    double imaginary;
} complex_number;

typedef struct gemm_settings {
    const char *c, *bias, *a_scale, *b_scale, *a_zero, *b_zero, *a_positions, *kernel, *given;
    text_list with;
    complex_number alpha, beta;
    vkmat_type type, a_type, b_type, accumulator, out_type, compute;
    uint64_t memory_budget, work_budget;
    uint32_t scale_block, scale_block_n, a_structure, b_structure, d_structure;
    int activation, a_packing, b_packing;
    bool trans_a, trans_b, trans_a_scale, trans_b_scale, saturate, sparse_a, prune, explain,
        exhaustive, batch_invariant, conj_a, conj_b;
} gemm_settings;

/* The library's packings, and then plain nibbles, which are only another type for the same bytes.
 */
enum { PACKED_U4 = VKMAT_PACKING_AWQ + 1, PACKED_I4, PACKED_E2M1, PACKED_MXFP4, PACKING_COUNT };
extern const char *const packings[PACKING_COUNT];

/* The product as the library sees it, with every view in host memory. */
typedef struct gemm_problem {
    tool_session *session;
    const gemm_settings *settings;
    vkmat_gemm_args args;
    vkmat_view a, b; /* dense, and after any transposing */
    vkmat_format format[2];
    vkmat_view with[LIST_LIMIT];
    vkmat_type wide_integer[2]; /* the type of a factor that is multiplied as floats, if any */
    vkmat_type integer_result;  /* the type that D is given in once it is computed, if any */
    double operations;
} gemm_problem;

/* gemm_operands.c: loads every operand, and fills in the arguments. */
outcome load_problem(gemm_problem *problem);
/* The type of the operands that have none of their own and must be floats. */
vkmat_type float_type_of(const gemm_problem *problem);

/* gemm_factors.c */
outcome load_factor(gemm_problem *problem, bool is_b, vkmat_view *factor);
/* The shape of a factor's values, without memory. */
vkmat_view values_of(const gemm_problem *problem, bool is_b);
short_text type_name_of(const gemm_problem *problem, bool is_b);

/* gemm_scales.c: the scales and zero points of both factors. */
outcome load_scales(gemm_problem *problem);

/* gemm_integers.c: the library multiplies integers of up to 8 bits. Wider ones go as floats that
 * hold them and their sums exactly. These are called in order: once the factors are loaded, once
 * all the operands are, and once D is computed. */
outcome convert_wide_factors(gemm_problem *problem);
outcome choose_integer_result(gemm_problem *problem);
outcome make_integer_result(const gemm_problem *problem, vkmat_view *result);

/* gemm_structure.c */
bool is_complex_product(const gemm_problem *problem);
/* Whether the product is complex or has a triangle, so that the library takes no integers. */
bool needs_floats(const gemm_problem *problem);
/* A factor's vkmat_structure flags, after any transposing. */
uint32_t structure_of(const gemm_problem *problem, bool is_b);
/* Makes a random, row-major factor fit to solve with. */
outcome condition_random_triangle(gemm_problem *problem, vkmat_view *factor);
/* The real additions and multiplications that BLAS's users count for the product. */
double operation_count(const gemm_problem *problem, const vkmat_view *d);
/* Once D is computed: fills in what lies outside its triangle, if it has one, and says so. */
outcome complete_triangle(const gemm_problem *problem);

/* gemm_multiply.c: computes args.d on the session's device. */
outcome multiply(gemm_problem *problem, run_time *time);

#endif
