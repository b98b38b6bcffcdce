/* vkmat_report_describe. A report comes from the caller, so its strings and counts are bounded
 * here again. */
#include "base/array.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <math.h>
#include <vkmat/check.h>

static bool is_inconclusive(const vkmat_report *report)
{
    return report->passed && report->verdict == VKMAT_VERDICT_INCONCLUSIVE;
}

static void describe_verdict(const vkmat_report *report, vm_text *text)
{
    vm_text_append(text, "%.*s: ", (int)sizeof report->subject, report->subject);
    if (report->passed)
        vm_text_append(text, "%s, %" PRIu64, is_inconclusive(report) ? "inconclusive" : "passed",
                       report->elements);
    else
        vm_text_append(text, "FAILED, %" PRIu64 " wrong of %" PRIu64, report->mismatches,
                       report->elements);
    vm_text_append(text, " element%s", report->elements == 1 ? "" : "s");
    if (report->unwritten)
        vm_text_append(text, ", %" PRIu64 " never written", report->unwritten);
    if (is_inconclusive(report) && report->unjudged)
        vm_text_append(text, ", %" PRIu64 " unjudged", report->unjudged);
    vm_text_append(text, " (%.*s)\n", (int)sizeof report->method, report->method);
    if (is_inconclusive(report))
        vm_text_append(text, "  because %.*s\n  to settle it: %.*s\n", (int)sizeof report->reason,
                       report->reason, (int)sizeof report->remedy, report->remedy);
}

static void describe_worst(const vkmat_report *report, vm_text *text)
{
    double actual_imaginary = report->worst_actual_imaginary;
    double expected_imaginary = report->worst_expected_imaginary;
    double error =
        hypot(report->worst_actual - report->worst_expected, actual_imaginary - expected_imaginary);
    if (report->passed && !(error > 0))
        return;
    /* Enough digits to show where the two part. */
    double size = hypot(report->worst_expected, expected_imaginary);
    int digits = error < 1e-7 * size || size >= 1e9 ? 17 : 9;
    bool is_complex = actual_imaginary != 0 || expected_imaginary != 0;
    vm_text_append(text, "  worst at %s: got %.*g",
                   vm_index_text(report->worst_index, report->rank).text, digits,
                   report->worst_actual);
    if (is_complex)
        vm_text_append(text, "%+.*gi", digits, actual_imaginary);
    vm_text_append(text, ", expected %.*g", digits, report->worst_expected);
    if (is_complex)
        vm_text_append(text, "%+.*gi", digits, expected_imaginary);
    if (error == 0 && size >= 0x1p53)
        vm_text_append(text, "; they differ in digits that an f64 cannot show");
    else if (isfinite(error) && report->worst_bound > 0)
        vm_text_append(text, "; off by %.3g where %.3g is allowed", error, report->worst_bound);
    vm_text_append(text, "\n");
}

static void describe_map(const vkmat_report *report, vm_text *text)
{
    if (report->passed || report->map_rows == 0)
        return;
    vm_text_append(text, "  where (. right, x some wrong, X all wrong, ? unwritten):\n");
    for (uint32_t row = 0; row < report->map_rows && row < VKMAT_MAP_ROWS; row++)
        vm_text_append(text, "    %.*s\n", VKMAT_MAP_COLUMNS, report->map[row]);
}

vkmat_status vkmat_report_describe(const vkmat_report *report, char **text)
{
    VM_REQUIRE(report);
    VM_REQUIRE(text);
    vkmat_report ours;
    VM_TRY(vm_read_options("vkmat_report", report, &ours, sizeof ours));
    vm_text words = {0};
    describe_verdict(&ours, &words);
    describe_worst(&ours, &words);
    describe_map(&ours, &words);
    return vm_text_take(&words, text);
}
