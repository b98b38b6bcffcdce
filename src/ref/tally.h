/* Building a report, one element at a time. */
#ifndef VM_REF_TALLY_H
#define VM_REF_TALLY_H

#include <vkmat/check.h>

typedef struct vm_tally {
    vkmat_report report;
    vkmat_view shape;
    const vkmat_check_options *options;
    double worst_ratio;
    uint32_t seen[VKMAT_MAP_ROWS][VKMAT_MAP_COLUMNS]; /* which outcomes each cell of the map had */
} vm_tally;

/* Only the rank and shape of `shape` matter. `options` has passed vm_read_options, or is NULL. */
void vm_tally_begin(vm_tally *tally, const vkmat_view *shape, const vkmat_check_options *options,
                    const char *subject, const char *method);

/* Each judges the element with this row-major position. */
/* NaNs and infinities must agree; the options' tolerance, if any, replaces `bound`. */
void vm_tally_float(vm_tally *tally, int64_t position, double actual, double expected,
                    double bound);
/* For a comparison that the caller made exactly; the values are only for the report. */
void vm_tally_exact(vm_tally *tally, int64_t position, bool equal, double actual, double expected);
/* An element that nothing wrote: a mismatch only if `wrong`. */
void vm_tally_unwritten(vm_tally *tally, int64_t position, bool wrong, double actual,
                        double expected);

/* Fills the caller's report, as far as its struct_size goes. */
vkmat_status vm_tally_finish(vm_tally *tally, vkmat_report *report);

/* The caller's tolerance. `options` may be NULL, except where there must be a tolerance. */
vkmat_status vm_check_options_valid(const vkmat_check_options *options);
bool vm_check_has_tolerance(const vkmat_check_options *options);
double vm_check_tolerance(const vkmat_check_options *options, double expected);

#endif
