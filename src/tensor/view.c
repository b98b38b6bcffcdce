/* Making, checking and measuring views. */
#include "tensor/view.h"

#include "base/arith.h"
#include "base/status.h"
#include "tensor/type.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Whatever is wrong with the arguments stays in the view, for vm_view_check to name. */
static vkmat_view dense_view(vkmat_type type, uint32_t rank, const int64_t *shape)
{
    vkmat_view view = {.type = type, .rank = rank};
    if (rank > VKMAT_MAX_RANK)
        return view;
    int64_t stride = 1;
    for (uint32_t axis = rank; axis-- > 0;) {
        view.shape[axis] = shape ? shape[axis] : -1;
        view.stride[axis] = stride;
        if (!vm_checked_mul(stride, vm_max(view.shape[axis], 1), &stride))
            stride = 0;
    }
    return view;
}

vkmat_view vkmat_host_array(const void *data, vkmat_type type, uint32_t rank, const int64_t *shape)
{
    vkmat_view view = dense_view(type, rank, shape);
    view.host = (void *)data;
    return view;
}

vkmat_view vkmat_buffer_array(vkmat_buffer *buffer, vkmat_type type, uint32_t rank,
                              const int64_t *shape)
{
    vkmat_view view = dense_view(type, rank, shape);
    view.buffer = buffer;
    return view;
}

vkmat_view vkmat_host_matrix(const void *data, vkmat_type type, int64_t rows, int64_t columns)
{
    return vkmat_host_array(data, type, 2, (int64_t[]){rows, columns});
}

vkmat_view vkmat_buffer_matrix(vkmat_buffer *buffer, vkmat_type type, int64_t rows, int64_t columns)
{
    return vkmat_buffer_array(buffer, type, 2, (int64_t[]){rows, columns});
}

/* Empty axes count as one, so that any product of the dimensions is safe later. */
static bool size_fits(const vkmat_view *view)
{
    int64_t bits = vm_type(view->type)->bits;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        if (!vm_checked_mul(bits, vm_max(view->shape[axis], 1), &bits))
            return false;
    return true;
}

static bool add_distance(int64_t *total, int64_t steps, int64_t stride)
{
    int64_t distance = 0;
    return vm_checked_mul(steps, stride, &distance) &&
           vm_checked_add(*total, distance < 0 ? -distance : distance, total);
}

static bool reach_fits(const vkmat_view *view)
{
    int64_t reach = 1;
    if (!add_distance(&reach, 1, view->offset))
        return false;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        if (!add_distance(&reach, vm_max(view->shape[axis] - 1, 0), view->stride[axis]))
            return false;
    return vm_checked_mul(reach, vm_type(view->type)->bits, &reach);
}

vkmat_status vm_view_check(const char *name, const vkmat_view *view)
{
    if (!view)
        return vm_invalid("%s is NULL", name);
    if (view->type == VKMAT_TYPE_DEFAULT)
        return vm_invalid("%s has no element type", name);
    if (!vm_type(view->type)->bits)
        return vm_invalid("%s has type %d, which is not a vkmat_type", name, (int)view->type);
    if (view->rank > VKMAT_MAX_RANK)
        return vm_invalid("%s has rank %" PRIu32 "; the most is %d", name, view->rank,
                          VKMAT_MAX_RANK);
    for (uint32_t axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] < 0)
            return vm_invalid("%s has a negative size, %" PRId64 ", along axis %" PRIu32, name,
                              view->shape[axis], axis);
    if (!size_fits(view))
        return vm_invalid("%s is too large: the size of %s %s elements overflows", name,
                          vm_shape_of(view).text, vm_type(view->type)->name);
    if (!reach_fits(view))
        return vm_invalid("%s reaches too far: offset %" PRId64 " with strides %s overflows", name,
                          view->offset, vm_index_text(view->stride, view->rank).text);
    return VKMAT_OK;
}

vkmat_status vm_view_check_host(const char *name, const vkmat_view *view)
{
    VM_TRY(vm_view_check(name, view));
    if (vm_view_count(view) == 0)
        return VKMAT_OK;
    if (view->buffer)
        return vm_invalid("%s must be in host memory, but is in a device buffer", name);
    if (!view->host)
        return vm_invalid("%s has no memory: its host pointer is NULL", name);
    return VKMAT_OK;
}

int64_t vm_view_count(const vkmat_view *view)
{
    int64_t count = 1;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        count *= view->shape[axis];
    return count;
}

vkmat_status vkmat_view_dense_size(const vkmat_view *view, uint64_t *bytes)
{
    VM_REQUIRE(bytes);
    VM_TRY(vm_view_check("the view", view));
    *bytes = (uint64_t)vm_ceil_div(vm_view_count(view) * vm_type(view->type)->bits, 8);
    return VKMAT_OK;
}

vm_span vm_view_span(const vkmat_view *view)
{
    if (vm_view_count(view) == 0)
        return (vm_span){view->offset, view->offset};
    vm_span span = {view->offset, view->offset + 1};
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        int64_t distance = (view->shape[axis] - 1) * view->stride[axis];
        span.first += vm_min(distance, 0);
        span.end += vm_max(distance, 0);
    }
    return span;
}

vkmat_view vm_view_narrow(vkmat_view view, uint32_t axis, int64_t start, int64_t count)
{
    if (count > 0)
        view.offset += start * view.stride[axis];
    view.shape[axis] = count;
    return view;
}

void vm_view_index_at(const vkmat_view *view, int64_t position, int64_t *index)
{
    for (uint32_t axis = view->rank; axis-- > 0;) {
        int64_t size = vm_max(view->shape[axis], 1);
        index[axis] = position % size;
        position /= size;
    }
}

vkmat_view vm_view_part(vkmat_view view, int64_t part)
{
    view.type = vkmat_type_real(view.type);
    view.offset = 2 * view.offset + part;
    for (uint32_t axis = 0; axis < view.rank; axis++)
        view.stride[axis] *= view.shape[axis] > 1 ? 2 : 0;
    return view;
}

vkmat_view vm_view_real(vkmat_view view)
{
    return vm_type_is_complex(view.type) ? vm_view_part(view, 0) : view;
}

vkmat_status vm_view_split_complex(const char *name, vkmat_view *view)
{
    if (!vm_type_is_complex(view->type))
        return VKMAT_OK;
    VM_TRY(vm_view_check(name, view));
    if (view->rank == VKMAT_MAX_RANK)
        return vm_invalid("%s is complex and has rank %d, which leaves no axis for its two parts; "
                          "reshape it",
                          name, VKMAT_MAX_RANK);
    *view = vm_view_part(*view, 0);
    view->shape[view->rank] = 2;
    view->stride[view->rank++] = 1;
    return VKMAT_OK;
}

vkmat_status vm_require_real(const char *name, vkmat_type type, const char *user)
{
    if (!vm_type_is_complex(type))
        return VKMAT_OK;
    return vm_invalid("%s is %s, but %s takes real numbers. Its real parts are an %s view with "
                      "twice the offset and strides, and its imaginary parts start one further on",
                      name, vkmat_type_name(type), user, vkmat_type_name(vkmat_type_real(type)));
}

vkmat_view vm_view_with_axis_last(vkmat_view view, uint32_t axis)
{
    vkmat_view moved = view;
    for (uint32_t to = axis; to < view.rank; to++) {
        uint32_t from = to + 1 < view.rank ? to + 1 : axis;
        moved.shape[to] = view.shape[from];
        moved.stride[to] = view.stride[from];
    }
    return moved;
}

int64_t vm_view_offset_at(const vkmat_view *view, int64_t position)
{
    int64_t offset = view->offset;
    for (uint32_t axis = view->rank; axis-- > 0 && position > 0;) {
        int64_t size = vm_max(view->shape[axis], 1);
        offset += position % size * view->stride[axis];
        position /= size;
    }
    return offset;
}

bool vm_views_same_shape(const vkmat_view *x, const vkmat_view *y)
{
    return x->rank == y->rank && memcmp(x->shape, y->shape, x->rank * sizeof *x->shape) == 0;
}

static vm_shape_text joined(const int64_t *values, uint32_t count, const char *open,
                            const char *separator, const char *close)
{
    vm_shape_text out;
    int length = snprintf(out.text, sizeof out.text, "%s", open);
    for (uint32_t i = 0; i < count && i < VKMAT_MAX_RANK; i++)
        length += snprintf(out.text + length, sizeof out.text - (size_t)length, "%s%" PRId64,
                           i ? separator : "", values[i]);
    (void)snprintf(out.text + length, sizeof out.text - (size_t)length, "%s", close);
    return out;
}

vm_shape_text vm_shape_of(const vkmat_view *view)
{
    return joined(view->shape, view->rank, view->rank ? "" : "scalar", "x", "");
}

vm_shape_text vm_index_text(const int64_t *index, uint32_t rank)
{
    return joined(index, rank, "[", ", ", "]");
}
