/* vkmat_convert */
#include "base/status.h"
#include "ref/number.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <string.h>

static vkmat_status check_range(const vkmat_view *source, vkmat_type to)
{
    bool takes_all = to == VKMAT_BOOL || (vm_type(to)->has_nan && vm_type(to)->has_zero);
    if (takes_all || vm_type_widens(source->type, to))
        return VKMAT_OK;
    vm_cursor at = vm_cursor_begin(source);
    for (int64_t left = vm_view_count(source); left > 0; left--, vm_cursor_next(&at)) {
        uint64_t bits = vm_element_bits(source, at.offset);
        if (!vm_ref_fits(source->type, bits, to))
            return vm_invalid("element %s is %.*g, which %s cannot hold",
                              vm_index_text(at.index, source->rank).text,
                              vkmat_type_is_float(source->type) ? 15 : 20,
                              vm_ref_decode(source->type, bits), vkmat_type_name(to));
    }
    return VKMAT_OK;
}

static vkmat_status require_no_imaginary_parts(const vkmat_view *source, vkmat_type to)
{
    vkmat_type part = vkmat_type_real(source->type);
    vm_cursor at = vm_cursor_begin(source);
    for (int64_t left = vm_view_count(source); left > 0; left--, vm_cursor_next(&at)) {
        double imaginary = vm_ref_decode(part, vm_part_bits(source, at.offset, 1));
        if (imaginary != 0)
            return vm_invalid("element %s is %.15g%+.15gi, which %s cannot hold: it is not real",
                              vm_index_text(at.index, source->rank).text,
                              vm_ref_decode(part, vm_part_bits(source, at.offset, 0)), imaginary,
                              vkmat_type_name(to));
    }
    return VKMAT_OK;
}

static vkmat_status check_pair(const vkmat_view *source, const vkmat_view *destination)
{
    VM_TRY(vm_view_check_host("the source", source));
    VM_TRY(vm_view_check_host("the destination", destination));
    if (!vm_views_same_shape(source, destination))
        return vm_invalid("the source is %s, but the destination is %s", vm_shape_of(source).text,
                          vm_shape_of(destination).text);
    if (vm_view_overlaps_itself(destination))
        return vm_invalid("the destination overlaps itself: two indices name one element");
    if (!vm_views_identical(source, destination) && vm_views_overlap(source, destination))
        return vm_invalid("the destination overlaps the source");
    if (vm_type_is_complex(source->type) && !vm_type_is_complex(destination->type))
        VM_TRY(require_no_imaginary_parts(source, destination->type));
    vkmat_view real = vm_view_real(*source);
    return check_range(&real, vkmat_type_real(destination->type));
}

static void convert_real(vkmat_view source, vkmat_view destination)
{
    if (source.type == destination.type) {
        vm_view_copy(&source, &destination);
        return;
    }
    vm_cursor from = vm_cursor_begin(&source);
    vm_cursor to = vm_cursor_begin(&destination);
    for (int64_t left = vm_view_count(&source); left > 0; left--) {
        vm_element_set_bits(&destination, to.offset,
                            vm_ref_cast(source.type, vm_element_bits(&source, from.offset),
                                        destination.type, VKMAT_ROUND_TO_NEAREST_EVEN, false));
        vm_cursor_next(&from);
        vm_cursor_next(&to);
    }
}

static vkmat_view imaginary_parts(const vkmat_view *view, vkmat_type type_of_zeros)
{
    static const double zero = 0;
    if (vm_type_is_complex(view->type))
        return vm_view_part(*view, 1);
    vkmat_view zeros = vkmat_host_array(&zero, type_of_zeros, view->rank, view->shape);
    memset(zeros.stride, 0, sizeof zeros.stride);
    return zeros;
}

vkmat_status vkmat_convert(const vkmat_view *source, const vkmat_view *destination)
{
    VM_TRY(check_pair(source, destination));
    if (source->type == destination->type) {
        vm_view_copy(source, destination);
        return VKMAT_OK;
    }
    convert_real(vm_view_real(*source), vm_view_real(*destination));
    if (vm_type_is_complex(destination->type))
        convert_real(imaginary_parts(source, vkmat_type_real(destination->type)),
                     vm_view_part(*destination, 1));
    return VKMAT_OK;
}
