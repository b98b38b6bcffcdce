/* One matrix product out of a batch, as the parts of the GEMM reference see it. */
#ifndef VM_REF_PRODUCT_H
#define VM_REF_PRODUCT_H

#include "ref/expression.h"
#include "ref/partial_sums.h"
#include "ref/tally.h"
#include "tensor/gemm_spec.h"

/* ---- Operands (product_operands.c) ---- */

/* One matrix of a view, or of none. */
typedef struct vm_plane {
    const vkmat_view *view;
    int64_t offset, row_stride, column_stride;
    int64_t sharing, phase; /* if above 1, so many rows are stored as one; see vm_encoding */
    vkmat_packing packing;  /* each element is a word of nibbles: of rows if they share it */
} vm_plane;

static inline int64_t vm_plane_offset(const vm_plane *plane, int64_t row, int64_t column)
{
    return plane->offset + row * plane->row_stride + column * plane->column_stride;
}

double vm_plane_value(const vm_plane *plane, int64_t row, int64_t column, double if_absent);

/* A or B as lines along K: A's rows, or B's columns. */
typedef struct vm_factor {
    vm_operand which;
    vm_plane values, positions, zero;
    vkmat_format format;
    vkmat_type rounded;   /* it is read as if rounded to this: f16, bf16, or blocks of i8 */
    vm_plane block_scale; /* multiplies the values */
    vm_plane line_scale;  /* multiplies their sum */
} vm_factor;

typedef struct vm_expansion vm_expansion;

typedef struct vm_ref_matrix {
    const vm_gemm_spec *spec;
    vm_factor a, b;
    vm_plane c, bias, d;
    vm_plane arrays[VM_EXPRESSION_OPERANDS]; /* of the formula, as it numbers them */
    double alpha, beta;                      /* as a kernel receives them */
    vkmat_type working;                      /* the precision of the epilogue: f32 or f64 */
    double epsilon;                          /* a float accumulator's gap above 1 */
    double growth;        /* what K additions in the accumulator can lose, relatively */
    int64_t first_result; /* the row-major position of this matrix in D */
    /* The rest is for the real form of a complex or structured product; see expansion.h. */
    const vm_expansion *expansion; /* it takes the place of the planes; else NULL */
    int parts;                     /* so many columns are one element of D; else 1 */
    uint32_t triangle;             /* of D */
    int more_roundings;            /* of each term */
    double coarseness;             /* the gap of a type that one factor was rounded to */
    bool skips_zeros;              /* zero times anything is zero */
} vm_ref_matrix;

/* Starts at the first matrix. D must not be empty. */
void vm_ref_matrix_begin(const vm_gemm_spec *spec, vm_ref_matrix *product);
void vm_ref_matrix_select(vm_ref_matrix *product, int64_t matrix);

/* What the error bound needs to know of a line. Starts zeroed. */
typedef struct vm_line_facts {
    double peak;        /* the largest magnitude */
    double total;       /* the sum of the magnitudes */
    double flushable;   /* the sum of those that a device may take for zero, or round either way */
    double doubtful;    /* the part of that which is rounding */
    double reach;       /* the largest value that a block format's scales and offsets allow */
    double ceiling;     /* with block scales: the largest of a value, its scale and their product */
    bool fractional;    /* not all whole numbers */
    bool special;       /* holds an infinity or a NaN */
    bool special_scale; /* and one of its block scales is such */
    bool dropped;       /* in a solve: it held an infinity or a NaN, which was read as zero */
    int64_t vanishing;  /* in a solution: how many values are zero or denormal */
} vm_line_facts;

void vm_gather_facts(const double *values, int64_t count, double flush_limit, vm_line_facts *facts);

enum { VM_CHUNK = 256, VM_LANES = 4 };

/* Reads the chunk of a line that starts at `start`, dense and with its block scales applied, and
 * adds to `facts`. Returns its length, padded with zeros to a multiple of VM_LANES. */
int64_t vm_ref_matrix_load(const vm_ref_matrix *product, const vm_factor *factor, int64_t line,
                           int64_t start, double *values, vm_line_facts *facts);

/* product_rounding.c: rounds a chunk as a kernel that has leave to would, and returns how much is
 * in doubt, where a value lies so near a tie that it may go either way. */
double vm_ref_round_chunk(const vm_factor *factor, double *values, int64_t count);

/* The magnitude below which a device may flush a value of this type. */
double vm_flush_limit(vkmat_type type);

/* ---- Sums (product_sums.c) ---- */

/* One element of A B, before any line scale. */
typedef struct vm_dot {
    double sum, tail; /* the sum is their total; only an f64 product has a tail */
    double magnitude; /* the sum of |a||b| */
    double low, high; /* the extremes of the running sum, at the ends of chunks */
} vm_dot;

/* With `compensated`, it keeps every rounding error in the tail. */
void vm_dot_add(vm_dot *dot, const double *a, const double *b, int64_t count, bool compensated);

typedef struct vm_element {
    int64_t row, column;
    vm_dot dot;
    const vm_line_facts *a, *b;
    const struct vm_element *otherwise; /* the same, with another choice of factors rounded */
    uint32_t variant;                   /* 1 if A is rounded, plus 2 if B is */
} vm_element;

/* `count` rows or columns: those in `list`, or without one, every `step`th from `first`. */
typedef struct vm_lines {
    const int64_t *list;
    int64_t first, step, count;
} vm_lines;

typedef vkmat_status (*vm_element_fn)(void *context, const vm_ref_matrix *product,
                                      const vm_element *element);

/* Room for the sums of any one product of a spec. Release it with free. */
typedef struct vm_ref_sums vm_ref_sums;
vkmat_status vm_ref_sums_create(const vm_gemm_spec *spec, vm_ref_sums **workspace);

/* Visits each element where the rows and the columns cross, until a visit fails. The columns are
 * D's: the parts of a complex element are visited one after the other. Some of what lies outside
 * D's triangle is left out. */
vkmat_status vm_ref_matrix_visit(const vm_ref_matrix *product, vm_ref_sums *workspace,
                                 vm_lines rows, vm_lines columns, vm_element_fn visit,
                                 void *context);

/* ---- The epilogue and the bound (product_element.c) ---- */

/* The formula's x is alpha * a_scale * b_scale * sum + beta * c + bias. */
typedef struct vm_ref_epilogue {
    double a_scale, b_scale, c, bias;
    double factor; /* of the sum */
    bool bias_may_flush;
} vm_ref_epilogue;
vm_ref_epilogue vm_epilogue_at(const vm_ref_matrix *product, const vm_element *at);

static inline double vm_at_least_one(double value)
{
    return fabs(value) > 1 ? fabs(value) : 1;
}

/* The exact x, and the bits that D should hold. */
double vm_element_x(const vm_ref_matrix *product, const vm_element *at);
uint64_t vm_element_result(const vm_ref_matrix *product, const vm_element *element);

/* An unjudged value is one that a right device may give, but so might a faulty one. */
typedef enum vm_standing { VM_WRONG, VM_UNJUDGED, VM_CONFIRMED } vm_standing;

extern const vm_impasse vm_denormal_impasse;

typedef struct vm_verdict {
    double expected;
    double bound; /* how far from `expected` a right result may lie, on the actual one's side */
    vm_standing standing;
    const vm_impasse *impasse; /* if unjudged, or for a stray */
    double size;               /* of x's three terms */
    double stray;              /* see vm_tally_size */
} vm_verdict;

/* These take the element's own variant alone, and know nothing of overflow. */
/* If its partial sums have this reach; an infinite one gives the worst-case bound. */
vm_verdict vm_element_weigh(const vm_ref_matrix *product, const vm_element *element, double reach,
                            double actual);
/* If its sum may be off by `slack`. */
vm_verdict vm_element_within(const vm_ref_matrix *product, const vm_element *element, double slack,
                             double actual);
/* Whether some such x gives `actual`. */
bool vm_element_admits(const vm_ref_matrix *product, const vm_element *element, vm_enclosure x,
                       double actual);

/* ---- Overflow (product_overflow.c) ---- */

/* A quick test, which the next presupposes. */
bool vm_element_may_overflow(const vm_ref_matrix *product, const vm_element *at);

typedef struct vm_term_totals {
    double of_sign[2]; /* the sizes of all the positive terms, and of all the negative ones */
    double special;    /* the sum of those with an infinite or NaN factor */
} vm_term_totals;
bool vm_overflow_explains(const vm_ref_matrix *product, const vm_element *at,
                          const vm_term_totals *totals, double actual);

/* ---- Progress (gemm.c) ---- */

typedef struct vm_ref_pace {
    const vkmat_check_options *options; /* may be NULL */
    double fraction, work_since_report;
} vm_ref_pace;

/* Counts work, in multiply-adds, and now and then calls the callback, which may cancel. */
vkmat_status vm_ref_advance(vm_ref_pace *pace, double work);

/* ---- The judgement (product_judge.c) ---- */

/* What lasts from one element of a check to the next. It starts zeroed, but for `pace`. */
typedef struct vm_judge {
    vm_ref_pace *pace;
    double *terms;       /* room for K, once it is needed */
    vm_order likely;     /* the order that had the greatest reach last time */
    double excess;       /* the largest ratio of a measured reach to the guessed one */
    bool failed, unsure; /* an element was wrong; one was unjudged */
    double work;         /* the terms that were measured since then */
} vm_judge;

/* Gives the best verdict of any variant. */
vkmat_status vm_judge_element(vm_judge *judge, const vm_ref_matrix *product,
                              const vm_element *element, double actual, vm_verdict *best);
void vm_judge_release(vm_judge *judge);

/* ---- Finding suspect rows (product_estimate.c, product_screen.c) ---- */

/* Visits every element with a sum of f32's precision, and a guess at its magnitude. */
vkmat_status vm_ref_matrix_estimate(const vm_ref_matrix *product, vm_ref_pace *pace,
                                    vm_element_fn visit, void *context);

/* Whether D is no linear function of the sums, so that the screen must estimate each of them. */
bool vm_ref_hides_sums(const vm_gemm_spec *spec);

/* Lists all M rows, most suspect first. The first *unexplained of them hold something that only
 * computing them can settle, such as a NaN. */
vkmat_status vm_ref_matrix_screen(const vm_ref_matrix *product, uint64_t seed, vm_ref_pace *pace,
                                  int64_t *rows, int64_t *unexplained);

#endif
