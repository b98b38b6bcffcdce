/* Building a report, one element at a time. */
#ifndef VM_REF_TALLY_H
#define VM_REF_TALLY_H

#include <vkmat/check.h>

/* An error of this share of a result's size confirms nothing, whatever the bound allows. */
#define VM_USELESS_ERROR 0.125

/* Why a check can conclude nothing, and what would settle it. */
typedef struct vm_impasse {
    const char *reason, *remedy;
} vm_impasse;

typedef struct vm_tally {
    vkmat_report report;
    vkmat_view shape;
    const vkmat_check_options *options;
    double worst_ratio;
    const vm_impasse *impasse; /* the first that was met */
    /* For vm_tally_size. */
    const vm_impasse *stray_impasse;
    double total_size, largest_stray;
    uint64_t sized, strays;
    uint32_t seen[VKMAT_MAP_ROWS][VKMAT_MAP_COLUMNS]; /* which outcomes each cell of the map had */
} vm_tally;

/* The memory and strides of `shape` do not matter. `options` has passed vm_read_options, or is
 * NULL. */
void vm_tally_begin(vm_tally *tally, const vkmat_view *shape, const vkmat_check_options *options,
                    const char *subject, const char *method);

/* The error over the bound: above 1 is a mismatch. NaNs and infinities must agree. */
double vm_error_ratio(double actual, double expected, double bound);

/* Each judges the element with this row-major position. */
/* NaNs and infinities must agree; the options' tolerance, if any, replaces `bound`. */
void vm_tally_float(vm_tally *tally, int64_t position, double actual, double expected,
                    double bound);
/* The same for a worst-case bound, which may be so wide that it admits a useless value. */
void vm_tally_bounded(vm_tally *tally, int64_t position, double actual, double expected,
                      double bound);
/* Notes a result's size, and as `stray` an allowed error that is large beside it, or else 0. One
 * that is large beside the mean size too makes the check inconclusive. `why` may be NULL. */
void vm_tally_size(vm_tally *tally, double size, double stray, const vm_impasse *why);
/* For a comparison that the caller made exactly; the values are only for the report. */
void vm_tally_exact(vm_tally *tally, int64_t position, bool equal, double actual, double expected);
/* vm_tally_float and vm_tally_exact for a complex element, with its real part first. The bound is
 * on the modulus of the error. */
void vm_tally_complex(vm_tally *tally, int64_t position, const double actual[2],
                      const double expected[2], double bound);
void vm_tally_exact_complex(vm_tally *tally, int64_t position, bool equal, const double actual[2],
                            const double expected[2]);
/* Of the parts that are finite. */
double vm_finite_modulus(const double parts[2]);
/* An element that nothing wrote: a mismatch only if `wrong`. */
void vm_tally_unwritten(vm_tally *tally, int64_t position, bool wrong, double actual,
                        double expected);

/* An infinity or NaN for a finite result, which a step on the way may rightly have given. */
extern const vm_impasse vm_overflow_impasse;
/* Counts an element that was tallied as right, though nothing confirms it. */
void vm_tally_unjudged(vm_tally *tally, const vm_impasse *why);

/* Sets `passed`, the verdict and its words from the mismatches and from `why`, which may be NULL.
 */
void vm_report_conclude(vkmat_report *report, const vm_impasse *why);

/* Fills the caller's report, as far as its struct_size goes. */
vkmat_status vm_tally_finish(vm_tally *tally, vkmat_report *report);

/* The caller's tolerance. `options` may be NULL, except where there must be a tolerance. */
vkmat_status vm_check_options_valid(const vkmat_check_options *options);
bool vm_check_has_tolerance(const vkmat_check_options *options);
double vm_check_tolerance(const vkmat_check_options *options, double expected);

#endif
