/* The rules of the layout operations. */
#include "tensor/op_spec.h"

#include "base/arith.h"
#include "base/status.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static vkmat_status check_list(const vm_op_spec *spec, const char *name, vkmat_list list,
                               uint32_t per_axis)
{
    uint32_t rank = spec->inputs[0].rank;
    if (list.count != (size_t)rank * per_axis)
        return vm_invalid("%s: %s has %zu entries, but needs %s for each axis of the input, which "
                          "has rank %" PRIu32,
                          spec->rules->name, name, list.count, per_axis == 1 ? "one" : "two", rank);
    if (list.count && !list.items)
        return vm_invalid("%s: %s is NULL", spec->rules->name, name);
    return VKMAT_OK;
}

static vkmat_status take_list(vm_op_spec *spec, const char *name, vkmat_list list,
                              uint32_t per_axis)
{
    VM_TRY(check_list(spec, name, list, per_axis));
    for (size_t i = 0; i < list.count; i++)
        spec->list[i] = list.items[i];
    return VKMAT_OK;
}

static vkmat_status result_like(vm_op_spec *spec, const vkmat_view *view)
{
    return vm_op_set_result(spec, view->type, view->rank, view->shape);
}

static vkmat_status too_large(const vm_op_spec *spec, uint32_t axis)
{
    return vm_invalid("%s: the result is too large: its size along axis %" PRIu32 " overflows",
                      spec->rules->name, axis);
}

vkmat_status vm_infer_copy(const vkmat_op_args *args, vm_op_spec *spec)
{
    return result_like(spec, &args->inputs[0]);
}

vkmat_status vm_infer_transpose(const vkmat_op_args *args, vm_op_spec *spec)
{
    vkmat_view view = spec->inputs[0];
    if (args->perm.count) {
        VM_TRY(take_list(spec, "perm", args->perm, 1));
    } else {
        for (uint32_t axis = 0; axis < view.rank; axis++)
            spec->list[axis] = axis;
        if (view.rank >= 2) {
            spec->list[view.rank - 1]--;
            spec->list[view.rank - 2]++;
        }
    }
    VM_TRY(vkmat_view_permute(&view, spec->list, view.rank, &view));
    return result_like(spec, &view);
}

vkmat_status vm_infer_reverse(const vkmat_op_args *args, vm_op_spec *spec)
{
    VM_TRY(vm_op_take_axis(args, spec));
    return result_like(spec, &spec->inputs[0]);
}

vkmat_status vm_infer_slice(const vkmat_op_args *args, vm_op_spec *spec)
{
    vkmat_view view = spec->inputs[0];
    VM_TRY(take_list(spec, "start", args->start, 1));
    VM_TRY(check_list(spec, "size", args->size, 1));
    VM_TRY(vkmat_view_slice(&view, spec->list, args->size.items, view.rank, &view));
    return result_like(spec, &view);
}

vkmat_status vm_infer_tile(const vkmat_op_args *args, vm_op_spec *spec)
{
    vkmat_view view = spec->inputs[0];
    VM_TRY(take_list(spec, "multiples", args->multiples, 1));
    for (uint32_t axis = 0; axis < view.rank; axis++) {
        if (spec->list[axis] < 1)
            return vm_invalid("tile: the multiple along axis %" PRIu32 " is %" PRId64
                              "; it must be at least 1",
                              axis, spec->list[axis]);
        if (!vm_checked_mul(view.shape[axis], spec->list[axis], &view.shape[axis]))
            return too_large(spec, axis);
    }
    return result_like(spec, &view);
}

static vkmat_status check_joins(const vm_op_spec *spec, uint32_t input)
{
    const vkmat_view *first = &spec->inputs[0];
    const vkmat_view *view = &spec->inputs[input];
    VM_TRY(vm_op_same_type(spec, input));
    if (view->rank != first->rank)
        return vm_invalid("concat: the ranks differ: input 0 is %s, but input %" PRIu32 " is %s",
                          vm_shape_of(first).text, input, vm_shape_of(view).text);
    for (uint32_t axis = 0; axis < first->rank; axis++)
        if (axis != spec->axis && view->shape[axis] != first->shape[axis])
            return vm_invalid("concat: input 0 is %s and input %" PRIu32
                              " is %s, but only their sizes along axis %" PRIu32 " may differ",
                              vm_shape_of(first).text, input, vm_shape_of(view).text, spec->axis);
    return VKMAT_OK;
}

vkmat_status vm_infer_concat(const vkmat_op_args *args, vm_op_spec *spec)
{
    VM_TRY(vm_op_take_axis(args, spec));
    vkmat_view joined = spec->inputs[0];
    int64_t *length = &joined.shape[spec->axis];
    for (uint32_t i = 1; i < spec->input_count; i++) {
        VM_TRY(check_joins(spec, i));
        if (!vm_checked_add(*length, spec->inputs[i].shape[spec->axis], length))
            return too_large(spec, spec->axis);
    }
    return result_like(spec, &joined);
}

static bool holds_value(vkmat_type type, double value)
{
    const vm_type_info *info = vm_type(type);
    int exponent = 0;
    if (info->exponent_bits && !info->has_zero)
        return isnan(value) || (frexp(value, &exponent) == 0.5 && abs(exponent - 1) <= info->bias);
    if (info->exponent_bits)
        return info->has_nan || isfinite(value);
    double end = type == VKMAT_BOOL ? 2 : ldexp(1, (int)info->bits - info->is_signed);
    return value == trunc(value) && value < end && value >= (info->is_signed ? -end : 0);
}

vkmat_status vm_infer_pad(const vkmat_op_args *args, vm_op_spec *spec)
{
    vkmat_view view = spec->inputs[0];
    VM_TRY(take_list(spec, "padding", args->padding, 2));
    for (uint32_t i = 0; i < 2 * view.rank; i++) {
        if (spec->list[i] < 0)
            return vm_invalid("pad: the padding %s axis %" PRIu32 " is negative: %" PRId64,
                              i % 2 ? "after" : "before", i / 2, spec->list[i]);
        if (!vm_checked_add(view.shape[i / 2], spec->list[i], &view.shape[i / 2]))
            return too_large(spec, i / 2);
    }
    if (!holds_value(vkmat_type_real(view.type), spec->value))
        return vm_invalid("pad: the value %.17g is not a value of %s", spec->value,
                          vkmat_type_name(view.type));
    return result_like(spec, &view);
}

vkmat_status vm_infer_reshape(const vkmat_op_args *args, vm_op_spec *spec)
{
    if (args->shape.count > VKMAT_MAX_RANK)
        return vm_invalid("reshape: the new shape has rank %zu; the most is %d", args->shape.count,
                          VKMAT_MAX_RANK);
    /* Any shape of the right count can be a view of a dense array. */
    VM_TRY(result_like(spec, &spec->inputs[0]));
    vkmat_view view;
    VM_TRY(
        vkmat_view_reshape(&spec->output, args->shape.items, (uint32_t)args->shape.count, &view));
    return result_like(spec, &view);
}
