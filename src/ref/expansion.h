/* A complex or structured product as a plain real one, which is how it is checked.
 *
 * Each part of a complex element of D is a column of its own. Each step along K becomes up to eight
 * real terms: two for complex factors, twice that for a complex alpha, and twice again for the
 * mirror of a rank-2k update. Nothing is copied: the lines are made as they are read.
 *
 * A solve becomes its residual, alpha B - A D, which ought to be zero. */
#ifndef VM_REF_EXPANSION_H
#define VM_REF_EXPANSION_H

#include "ref/product.h"
#include "ref/structure.h"

#include <math.h>

/* One of the real terms of a step along K. */
typedef struct vm_real_term {
    bool mirrored;  /* the factors have changed places */
    int alpha_part; /* which it is multiplied by */
    int left_part;
} vm_real_term;

/* Where a line of a solution stops being finite, in the order of substitution, and what that and
 * every later infinity or NaN is worth. */
typedef struct vm_breakdown {
    int64_t step; /* K if it never does */
    vm_standing standing;
    const vm_impasse *impasse;
} vm_breakdown;

struct vm_expansion {
    const vm_gemm_spec *given;
    vm_gemm_spec real; /* its views have types and no memory */
    int term_count;
    vm_real_term term[8];
    vm_complex alpha, beta; /* of the product or the residual */
    vm_complex weight;      /* alpha over real.alpha; they go into the left lines */
    vm_structured factor[2], c, d;
    /* For a solve. */
    bool is_solve;
    vm_operand solution;      /* the factor that is D */
    vm_breakdown *breakdowns; /* one for each of its lines */
    vm_complex *scratch;      /* room for one such line */
};

/* ---- expansion.c ---- */

/* Starts `product`, which then points into `expansion`. Release that even after a failure. */
vkmat_status vm_expansion_begin(const vm_gemm_spec *given, vm_expansion *expansion,
                                vm_ref_matrix *product);
void vm_expansion_select(vm_expansion *expansion, int64_t matrix);
void vm_expansion_release(vm_expansion *expansion);

/* For vm_ref_matrix_load. A solve's infinities and NaNs are read as zeros. */
void vm_expansion_load(const vm_expansion *expansion, vm_operand which, int64_t line, int64_t start,
                       int64_t count, double *values, vm_line_facts *facts);
/* C's part in an element. The part that beta's imaginary part brings is the bias. */
vm_ref_epilogue vm_expansion_epilogue(const vm_ref_matrix *product, int64_t row, int64_t column);
/* What an element's sum may lose to flushing, beyond what a real product's may. */
double vm_expansion_flushes(const vm_ref_matrix *product, const vm_element *at);

/* Whether a sum stands behind this row and real column of D. */
bool vm_expansion_is_summed(const vm_ref_matrix *product, int64_t row, int64_t column);
/* What the real product's D holds: 0 outside a triangle. In a solve it is 0, or NaN where there is
 * no residual. */
double vm_expansion_actual(const vm_ref_matrix *product, int64_t row, int64_t column);

static inline double vm_complex_size(vm_complex value)
{
    return fabs(value.part[VM_REAL]) + fabs(value.part[VM_IMAGINARY]);
}

static inline bool vm_complex_is_finite(vm_complex value)
{
    return isfinite(value.part[VM_REAL]) && isfinite(value.part[VM_IMAGINARY]);
}

/* ---- expansion_judge.c ---- */

/* What was found of one element of D, part by part. */
typedef struct vm_finding {
    vm_complex actual;
    vm_verdict part[VM_PARTS];
} vm_finding;

/* Judges and tallies the element of D whose real columns are `parts`. */
vkmat_status vm_expansion_judge(vm_judge *judge, const vm_ref_matrix *product,
                                const vm_element *parts, vm_tally *tally);
/* Whether the terms and C's part, times `gain`, come near the end of the accumulator's range. */
bool vm_expansion_may_overflow(const vm_ref_matrix *product, const vm_element *parts, double gain);

/* ---- residual.c ---- */

/* Fills the selected matrix's breakdowns. */
void vm_residual_find_breakdowns(vm_expansion *expansion);
/* Whether the element comes before its line's breakdown. */
bool vm_residual_exists(const vm_expansion *expansion, int64_t row, int64_t column);
/* It finds A D or D B, and expects the right-hand side. */
vkmat_status vm_residual_judge(vm_judge *judge, const vm_ref_matrix *product,
                               const vm_element *parts, vm_finding *found);

#endif
