/* Layout operations that only rewrite a view's shape, strides and offset. */
#include "base/status.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <string.h>

vkmat_view vkmat_transposed(vkmat_view view)
{
    if (view.rank < 2 || view.rank > VKMAT_MAX_RANK)
        return view;
    vkmat_view swapped = view;
    uint32_t last = view.rank - 1;
    swapped.shape[last] = view.shape[last - 1];
    swapped.shape[last - 1] = view.shape[last];
    swapped.stride[last] = view.stride[last - 1];
    swapped.stride[last - 1] = view.stride[last];
    return swapped;
}

static vkmat_status check_list(const char *operation, const char *name, const int64_t *list,
                               uint32_t count, const vkmat_view *view)
{
    if (count != view->rank)
        return vm_invalid("%s: %s has %" PRIu32 " entries, but the input has rank %" PRIu32,
                          operation, name, count, view->rank);
    if (count && !list)
        return vm_invalid("%s: %s is NULL", operation, name);
    return VKMAT_OK;
}

vkmat_status vkmat_view_permute(const vkmat_view *view, const int64_t *perm, uint32_t count,
                                vkmat_view *result)
{
    VM_REQUIRE(result);
    VM_TRY(vm_view_check("transpose: the input", view));
    VM_TRY(check_list("transpose", "perm", perm, count, view));
    vkmat_view permuted = *view;
    bool taken[VKMAT_MAX_RANK] = {false};
    for (uint32_t axis = 0; axis < count; axis++) {
        int64_t from = perm[axis];
        if (from < 0 || from >= count || taken[from])
            return vm_invalid("transpose: perm %s is not a permutation of the axes 0 to %" PRIu32,
                              vm_index_text(perm, count).text, count - 1);
        taken[from] = true;
        permuted.shape[axis] = view->shape[from];
        permuted.stride[axis] = view->stride[from];
    }
    *result = permuted;
    return VKMAT_OK;
}

vkmat_status vkmat_view_reverse(const vkmat_view *view, int32_t axis, vkmat_view *result)
{
    VM_REQUIRE(result);
    VM_TRY(vm_view_check("reverse: the input", view));
    if (axis < 0 || (uint32_t)axis >= view->rank)
        return vm_invalid("reverse: axis %" PRId32
                          " must be at least 0 and below the input's rank, %" PRIu32,
                          axis, view->rank);
    *result = *view;
    if (result->shape[axis] > 1) {
        result->offset += (result->shape[axis] - 1) * result->stride[axis];
        result->stride[axis] = -result->stride[axis];
    }
    return VKMAT_OK;
}

static vkmat_status check_range(uint32_t axis, int64_t start, int64_t size, int64_t dimension)
{
    if (start < 0)
        return vm_invalid("slice: start %" PRId64 " along axis %" PRIu32 " is negative", start,
                          axis);
    if (size <= 0)
        return vm_invalid("slice: size %" PRId64 " along axis %" PRIu32 " must be positive", size,
                          axis);
    if (size > dimension - start)
        return vm_invalid("slice: start %" PRId64 " plus size %" PRId64 " along axis %" PRIu32
                          " exceeds the dimension, %" PRId64,
                          start, size, axis, dimension);
    return VKMAT_OK;
}

vkmat_status vkmat_view_slice(const vkmat_view *view, const int64_t *start, const int64_t *size,
                              uint32_t count, vkmat_view *result)
{
    VM_REQUIRE(result);
    VM_TRY(vm_view_check("slice: the input", view));
    VM_TRY(check_list("slice", "start", start, count, view));
    VM_TRY(check_list("slice", "size", size, count, view));
    vkmat_view sliced = *view;
    for (uint32_t axis = 0; axis < count; axis++) {
        VM_TRY(check_range(axis, start[axis], size[axis], view->shape[axis]));
        sliced = vm_view_narrow(sliced, axis, start[axis], size[axis]);
    }
    *result = sliced;
    return VKMAT_OK;
}

/* The view's memory under a new shape, with dense strides for now. */
static vkmat_status with_shape(const char *name, const vkmat_view *view, const int64_t *shape,
                               uint32_t count, vkmat_view *shaped)
{
    if (count && !shape)
        return vm_invalid("%s is NULL", name);
    *shaped = vkmat_host_array(view->host, view->type, count, shape);
    VM_TRY(vm_view_check(name, shaped));
    shaped->buffer = view->buffer;
    shaped->offset = view->offset;
    return VKMAT_OK;
}

/* From the last axis up, the old axes form evenly spaced runs. Each new axis must divide what is
 * left of the current run, which grows only by an old axis that continues its spacing. */
static bool restride(const vkmat_view *view, vkmat_view *shaped)
{
    uint32_t old = view->rank;
    int64_t left = 1;
    int64_t step = 1;
    for (uint32_t axis = shaped->rank; axis-- > 0;) {
        int64_t size = shaped->shape[axis];
        while (left % size != 0 && old-- > 0) {
            if (view->shape[old] == 1)
                continue;
            if (left == 1)
                step = view->stride[old];
            else if (view->stride[old] != step * left)
                return false;
            left *= view->shape[old];
        }
        shaped->stride[axis] = step;
        step *= size;
        left /= size;
    }
    return true;
}

vkmat_status vkmat_view_reshape(const vkmat_view *view, const int64_t *shape, uint32_t count,
                                vkmat_view *result)
{
    VM_REQUIRE(result);
    VM_TRY(vm_view_check("reshape: the input", view));
    vkmat_view shaped;
    VM_TRY(with_shape("reshape: the new shape", view, shape, count, &shaped));
    if (vm_view_count(&shaped) != vm_view_count(view))
        return vm_invalid("reshape: the element counts differ: %s has %" PRId64
                          ", but %s has %" PRId64,
                          vm_shape_of(view).text, vm_view_count(view), vm_shape_of(&shaped).text,
                          vm_view_count(&shaped));
    if (vm_view_count(view) > 0 && !restride(view, &shaped))
        return vm_invalid("reshape: %s with strides %s cannot become %s without a copy",
                          vm_shape_of(view).text, vm_index_text(view->stride, view->rank).text,
                          vm_shape_of(&shaped).text);
    *result = shaped;
    return VKMAT_OK;
}

static bool stretch(const vkmat_view *view, vkmat_view *shaped)
{
    if (shaped->rank < view->rank)
        return false;
    memset(shaped->stride, 0, sizeof shaped->stride);
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        uint32_t to = shaped->rank - view->rank + axis;
        if (view->shape[axis] == shaped->shape[to])
            shaped->stride[to] = view->stride[axis];
        else if (view->shape[axis] != 1)
            return false;
    }
    return true;
}

vkmat_status vkmat_view_broadcast(const vkmat_view *view, const int64_t *shape, uint32_t count,
                                  vkmat_view *result)
{
    VM_REQUIRE(result);
    VM_TRY(vm_view_check("broadcast: the input", view));
    vkmat_view shaped;
    VM_TRY(with_shape("broadcast: the new shape", view, shape, count, &shaped));
    if (!stretch(view, &shaped))
        return vm_invalid("cannot broadcast %s to %s: counted from the last axis, each dimension "
                          "must match or be 1",
                          vm_shape_of(view).text, vm_shape_of(&shaped).text);
    *result = shaped;
    return VKMAT_OK;
}
