/* vkmat_compare */
#include "base/status.h"
#include "ref/number.h"
#include "ref/tally.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <math.h>

/* What a float may be off by: relative * max(|expected|, typical) + absolute. */
typedef struct slack {
    double relative, absolute, typical;
} slack;

typedef struct number {
    double parts[2]; /* the imaginary part of a real number is 0 */
} number;

static number number_at(const vm_cursor *at)
{
    number value = {{0}};
    for (int part = 0; part <= vm_type_is_complex(at->view->type); part++)
        value.parts[part] = vm_ref_decode(vkmat_type_real(at->view->type),
                                          vm_part_bits(at->view, at->offset, part));
    return value;
}

/* An element that came out small by cancellation carries the error of its larger neighbours. Their
 * size is the median, to a power of two, so that a few huge values do not excuse the rest. */
static double typical_magnitude(const vkmat_view *view)
{
    enum { LEAST = -1074, BINADES = 1024 - LEAST };
    int64_t in_binade[BINADES] = {0};
    int64_t counted = 0;
    vm_cursor at = vm_cursor_begin(view);
    for (int64_t left = vm_view_count(view); left > 0; left--, vm_cursor_next(&at)) {
        double value = vm_finite_modulus(number_at(&at).parts);
        if (value != 0) {
            in_binade[ilogb(value) - LEAST]++;
            counted++;
        }
    }
    int64_t below = 0;
    for (int binade = 0; counted && binade < BINADES; binade++) {
        below += in_binade[binade];
        if (2 * below >= counted)
            return ldexp(2 - 0x1p-52, binade + LEAST);
    }
    return 0;
}

static void widen_for(vkmat_type type, slack *allowed)
{
    if (!vkmat_type_is_float(type))
        return;
    /* Four units would be half the value or more in an 8-bit float. */
    double relative = vm_ref_epsilon(type) * (vkmat_type_bits(type) > 8 ? 4 : 1);
    bool may_flush = vm_type(type)->exponent_bits >= 8;
    allowed->relative = fmax(allowed->relative, relative);
    allowed->absolute =
        fmax(allowed->absolute, vm_ref_least_normal(type) * (may_flush ? 1 : relative));
}

/* Doubles cannot tell large 64-bit integers apart, but their bits can. */
static bool equal_integers(const vm_cursor *actual, const vm_cursor *expected)
{
    vkmat_type type = actual->view->type;
    vkmat_type wanted = vkmat_type_real(expected->view->type);
    uint64_t bits = vm_part_bits(expected->view, expected->offset, 0);
    number right = number_at(expected);
    if (number_at(actual).parts[0] != right.parts[0] || right.parts[1] != 0)
        return false;
    return vkmat_type_bits(type) < 64 ||
           (vm_ref_fits(wanted, bits, type) &&
            vm_ref_cast(wanted, bits, type, VKMAT_ROUND_TO_NEAREST_EVEN, true) ==
                vm_element_bits(actual->view, actual->offset));
}

static bool is_exact(vkmat_type type)
{
    return !vkmat_type_is_float(vkmat_type_real(type));
}

static void compare_elements(const vkmat_view *actual, const vkmat_view *expected, vm_tally *tally)
{
    bool exact = is_exact(actual->type);
    bool any_complex = vm_type_is_complex(actual->type) || vm_type_is_complex(expected->type);
    slack allowed = {.typical = exact ? 0 : typical_magnitude(expected)};
    widen_for(vkmat_type_real(actual->type), &allowed);
    widen_for(vkmat_type_real(expected->type), &allowed);
    vm_cursor got = vm_cursor_begin(actual);
    vm_cursor wanted = vm_cursor_begin(expected);
    int64_t count = vm_view_count(actual);
    for (int64_t position = 0; position < count; position++) {
        number value = number_at(&got);
        number right = number_at(&wanted);
        double size = fmax(vm_finite_modulus(right.parts), allowed.typical);
        double bound = allowed.relative * size + allowed.absolute;
        if (exact)
            vm_tally_exact_complex(tally, position, equal_integers(&got, &wanted), value.parts,
                                   right.parts);
        else if (any_complex)
            vm_tally_complex(tally, position, value.parts, right.parts, bound);
        else
            vm_tally_float(tally, position, value.parts[0], right.parts[0], bound);
        vm_cursor_next(&got);
        vm_cursor_next(&wanted);
    }
}

vkmat_status vkmat_compare(const vkmat_view *actual, const vkmat_view *expected,
                           const vkmat_check_options *options, vkmat_report *report)
{
    VM_REQUIRE(report);
    vkmat_check_options ours;
    VM_TRY(vm_read_options("vkmat_check_options", options, &ours, sizeof ours));
    VM_TRY(vm_view_check_host("the result", actual));
    VM_TRY(vm_view_check_host("the expected array", expected));
    if (!vm_views_same_shape(actual, expected))
        return vm_invalid("the result is %s, but the expected array is %s",
                          vm_shape_of(actual).text, vm_shape_of(expected).text);
    const char *method = "every element, to a few units in the last place";
    if (is_exact(actual->type))
        method = "every element, exactly";
    else if (vm_check_has_tolerance(&ours))
        method = "every element against the given tolerance";
    vm_tally tally;
    vm_tally_begin(&tally, actual, &ours, "result", method);
    compare_elements(actual, expected, &tally);
    return vm_tally_finish(&tally, report);
}
