#include "ref/tally.h"

#include "base/arith.h"
#include "base/status.h"
#include "ref/number.h"
#include "tensor/view.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { RIGHT = 1, WRONG = 2, UNWRITTEN = 4 };

const vm_impasse vm_overflow_impasse = {
    "a step on the way may overflow, so a right device need not give the true value",
    "scale the operands down, or compute in a type of wider range"};

/* The size of the last axis (0) or the one before (1), where there is one. */
static int64_t size_from_end(const vkmat_view *shape, uint32_t back)
{
    return shape->rank > back ? shape->shape[shape->rank - 1 - back] : 1;
}

void vm_tally_begin(vm_tally *tally, const vkmat_view *shape, const vkmat_check_options *options,
                    const char *subject, const char *method)
{
    memset(tally, 0, sizeof *tally);
    tally->shape = *shape;
    tally->options = options;
    tally->worst_ratio = -1;
    vkmat_report *report = &tally->report;
    report->struct_size = sizeof *report;
    report->elements = (uint64_t)vm_view_count(shape);
    report->rank = shape->rank;
    if (report->elements) {
        report->map_rows = (uint32_t)vm_min(size_from_end(shape, 1), VKMAT_MAP_ROWS);
        report->map_columns = (uint32_t)vm_min(size_from_end(shape, 0), VKMAT_MAP_COLUMNS);
    }
    (void)snprintf(report->subject, sizeof report->subject, "%s", subject);
    (void)snprintf(report->method, sizeof report->method, "%s", method);
}

static void mark(vm_tally *tally, int64_t position, uint32_t outcome)
{
    int64_t rows = size_from_end(&tally->shape, 1);
    int64_t columns = size_from_end(&tally->shape, 0);
    int64_t row = position / columns % rows;
    int64_t column = position % columns;
    tally
        ->seen[row * tally->report.map_rows / rows][column * tally->report.map_columns / columns] |=
        outcome;
}

/* `ratio` is the error over the bound: above 1 is a mismatch. True if it is the worst so far. */
static bool weigh(vm_tally *tally, int64_t position, double ratio, double actual, double expected,
                  double bound)
{
    vkmat_report *report = &tally->report;
    report->mismatches += ratio > 1;
    bool further = ratio == tally->worst_ratio &&
                   fabs(actual - expected) > fabs(report->worst_actual - report->worst_expected);
    if (ratio <= tally->worst_ratio && !further)
        return false;
    tally->worst_ratio = ratio;
    vm_view_index_at(&tally->shape, position, report->worst_index);
    report->worst_actual = actual;
    report->worst_expected = expected;
    report->worst_bound = bound;
    return true;
}

bool vm_check_has_tolerance(const vkmat_check_options *options)
{
    return options && (options->rtol || options->atol);
}

double vm_check_tolerance(const vkmat_check_options *options, double expected)
{
    return (options->atol ? *options->atol : 0) +
           (options->rtol ? *options->rtol * fabs(expected) : 0);
}

vkmat_status vm_check_options_valid(const vkmat_check_options *options)
{
    if (options && options->rtol && !(*options->rtol >= 0))
        return vm_invalid("rtol is %g; it must be 0 or more", *options->rtol);
    if (options && options->atol && !(*options->atol >= 0))
        return vm_invalid("atol is %g; it must be 0 or more", *options->atol);
    return VKMAT_OK;
}

double vm_error_ratio(double actual, double expected, double bound)
{
    if (actual == expected || (isnan(actual) && isnan(expected)))
        return 0;
    if (!isfinite(actual) || !isfinite(expected) || isnan(bound))
        return INFINITY;
    double error = fabs(actual - expected);
    if (error <= bound)
        return isinf(bound) ? 0 : error / bound;
    return bound > 0 ? fmax(error / bound, 1 + 0x1p-52) : INFINITY;
}

void vm_tally_float(vm_tally *tally, int64_t position, double actual, double expected, double bound)
{
    if (vm_check_has_tolerance(tally->options))
        bound = vm_check_tolerance(tally->options, expected);
    double ratio = vm_error_ratio(actual, expected, bound);
    weigh(tally, position, ratio, actual, expected, isfinite(expected) ? bound : 0);
    mark(tally, position, ratio > 1 ? WRONG : RIGHT);
}

/* What storing a value in this type may cost, flushing included. */
static double step_of(vkmat_type type, double value)
{
    if (!vkmat_type_is_float(type))
        return 1;
    return vm_ref_epsilon(type) * fabs(value) + vm_ref_least_normal(type);
}

void vm_tally_size(vm_tally *tally, double size, double stray, const vm_impasse *why)
{
    if (!isfinite(size) || vm_check_has_tolerance(tally->options))
        return;
    tally->total_size += size;
    tally->sized += size != 0;
    tally->strays += stray > 0;
    if (stray > tally->largest_stray) {
        tally->largest_stray = stray;
        tally->stray_impasse = why;
    }
}

void vm_tally_bounded(vm_tally *tally, int64_t position, double actual, double expected,
                      double bound)
{
    vm_tally_float(tally, position, actual, expected, bound);
    double error = fabs(actual - expected);
    bool strays = error <= bound &&
                  error > VM_USELESS_ERROR * fabs(expected) + step_of(tally->shape.type, expected);
    if (isfinite(error))
        vm_tally_size(tally, fabs(expected), strays ? error : 0, NULL);
}

/* An element that came out small by cancellation is measured by the size of the others. */
static void weigh_strays(vm_tally *tally)
{
    static const vm_impasse wide = {
        "the error bound is so wide that it admits errors of over an eighth of a typical value, "
        "and the result has such errors",
        "compute in a wider type, use shorter sums or data that cancels less, or give a tolerance"};
    if (tally->largest_stray <=
        VM_USELESS_ERROR * tally->total_size / fmax((double)tally->sized, 1))
        return;
    tally->report.unjudged += tally->strays;
    if (!tally->impasse)
        tally->impasse = tally->stray_impasse ? tally->stray_impasse : &wide;
}

void vm_tally_unjudged(vm_tally *tally, const vm_impasse *why)
{
    tally->report.unjudged++;
    tally->impasse = tally->impasse ? tally->impasse : why;
}

void vm_report_conclude(vkmat_report *report, const vm_impasse *why)
{
    report->passed = report->mismatches == 0;
    report->verdict = report->passed ? VKMAT_VERDICT_PASSED : VKMAT_VERDICT_FAILED;
    if (!report->passed || !why)
        return;
    report->verdict = VKMAT_VERDICT_INCONCLUSIVE;
    (void)snprintf(report->reason, sizeof report->reason, "%s", why->reason);
    (void)snprintf(report->remedy, sizeof report->remedy, "%s", why->remedy);
}

void vm_tally_exact(vm_tally *tally, int64_t position, bool equal, double actual, double expected)
{
    if (!equal || tally->worst_ratio < 0)
        weigh(tally, position, equal ? 0 : INFINITY, actual, expected, 0);
    mark(tally, position, equal ? RIGHT : WRONG);
}

static void tally_parts(vm_tally *tally, int64_t position, double ratio, const double actual[2],
                        const double expected[2], double bound)
{
    if (weigh(tally, position, ratio, actual[0], expected[0], bound)) {
        tally->report.worst_actual_imaginary = actual[1];
        tally->report.worst_expected_imaginary = expected[1];
    }
    mark(tally, position, ratio > 1 ? WRONG : RIGHT);
}

double vm_finite_modulus(const double parts[2])
{
    double real = isfinite(parts[0]) ? fabs(parts[0]) : 0;
    return isfinite(parts[1]) && parts[1] != 0 ? fmin(hypot(real, parts[1]), DBL_MAX) : real;
}

void vm_tally_complex(vm_tally *tally, int64_t position, const double actual[2],
                      const double expected[2], double bound)
{
    if (vm_check_has_tolerance(tally->options))
        bound = vm_check_tolerance(tally->options, vm_finite_modulus(expected));
    double ratio = hypot(vm_error_ratio(actual[0], expected[0], bound),
                         vm_error_ratio(actual[1], expected[1], bound));
    tally_parts(tally, position, ratio, actual, expected, bound);
}

void vm_tally_exact_complex(vm_tally *tally, int64_t position, bool equal, const double actual[2],
                            const double expected[2])
{
    if (!equal || tally->worst_ratio < 0)
        tally_parts(tally, position, equal ? 0 : INFINITY, actual, expected, 0);
    else
        mark(tally, position, RIGHT);
}

void vm_tally_unwritten(vm_tally *tally, int64_t position, bool wrong, double actual,
                        double expected)
{
    tally->report.unwritten++;
    if (wrong)
        weigh(tally, position, INFINITY, actual, expected, 0);
    mark(tally, position, UNWRITTEN);
}

static char symbol(uint32_t seen)
{
    if (seen & WRONG)
        return seen & RIGHT ? 'x' : 'X';
    return seen & UNWRITTEN ? '?' : '.';
}

vkmat_status vm_tally_finish(vm_tally *tally, vkmat_report *report)
{
    VM_TRY(vm_check_options_valid(tally->options));
    vkmat_report *ours = &tally->report;
    weigh_strays(tally);
    vm_report_conclude(ours, tally->impasse);
    for (uint32_t row = 0; row < ours->map_rows; row++)
        for (uint32_t column = 0; column < ours->map_columns; column++)
            ours->map[row][column] = symbol(tally->seen[row][column]);
    return vm_write_result("vkmat_report", ours, sizeof *ours, report);
}
