/* Moving views between host and device memory. */
#include "runtime/staging.h"

#include "base/arith.h"
#include "runtime/backend.h"
#include "tensor/view.h"

#include <stdlib.h>

/* An operand this small is kept in mapped memory, which saves the submission of a copy. */
enum { SMALL_OPERAND_BYTES = 16384 };

struct vm_staged {
    vkmat_view host, resident;
    vm_direction direction;
};

/* The view's axes, from the longest stride to the shortest. */
static void axes_by_stride(const vkmat_view *view, uint32_t order[VKMAT_MAX_RANK])
{
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        uint32_t place = axis;
        for (; place && llabs(view->stride[order[place - 1]]) < llabs(view->stride[axis]); place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
}

/* The view without padding and without memory. Broadcasts stay. */
static vkmat_view compacted(const vkmat_view *view)
{
    uint32_t order[VKMAT_MAX_RANK];
    axes_by_stride(view, order);
    vkmat_view compact = {.type = view->type, .rank = view->rank};
    int64_t stride = 1;
    for (uint32_t i = view->rank; i-- > 0;) {
        uint32_t axis = order[i];
        compact.shape[axis] = view->shape[axis];
        if (view->stride[axis] == 0 && view->shape[axis] > 1)
            continue;
        compact.stride[axis] = stride;
        stride *= vm_max(view->shape[axis], 1);
    }
    return compact;
}

/* Copies along the destination's memory, and each of its broadcast elements once. */
static void copy_in_memory_order(const vkmat_view *source, const vkmat_view *destination)
{
    uint32_t order[VKMAT_MAX_RANK];
    axes_by_stride(destination, order);
    vkmat_view from = *source;
    vkmat_view to = *destination;
    for (uint32_t i = 0; i < to.rank; i++) {
        from.stride[i] = source->stride[order[i]];
        to.stride[i] = destination->stride[order[i]];
        from.shape[i] = to.shape[i] = to.stride[i] ? destination->shape[order[i]] : 1;
    }
    vm_view_copy(&from, &to);
}

/* The host view's memory, if it is byte for byte that of the resident one; else NULL. */
static uint8_t *same_bytes(const vkmat_view *host, const vkmat_view *resident)
{
    vkmat_view compact = compacted(resident);
    uint32_t bits = vkmat_type_bits(host->type);
    for (uint32_t axis = 0; axis < host->rank; axis++)
        if (host->shape[axis] > 1 && (host->stride[axis] != compact.stride[axis] ||
                                      resident->stride[axis] != compact.stride[axis]))
            return NULL;
    return bits < 8 ? NULL : (uint8_t *)host->host + host->offset * (bits / 8);
}

static vkmat_status move_bytes(vkmat_buffer *buffer, int64_t offset, void *data, int64_t bytes,
                               vm_direction direction)
{
    return direction == VM_IN ? vkmat_buffer_write(buffer, (uint64_t)offset, data, (uint64_t)bytes)
                              : vkmat_buffer_read(buffer, (uint64_t)offset, data, (uint64_t)bytes);
}

/* For a buffer that the host cannot reach. Going in, the resident view must have no padding. */
static vkmat_status move_unmapped(const vkmat_view *host, const vkmat_view *resident,
                                  vm_direction direction)
{
    int64_t bits = vkmat_type_bits(host->type);
    vm_span span = vm_view_span(resident);
    int64_t start = span.first * bits / 8;
    int64_t bytes = vm_ceil_div(span.end * bits, 8) - start;
    uint8_t *direct = same_bytes(host, resident);
    if (direct)
        return move_bytes(resident->buffer, start, direct, bytes, direction);

    vkmat_view image = *resident;
    image.buffer = NULL;
    image.offset -= start * 8 / bits;
    image.host = (uint64_t)bytes <= SIZE_MAX ? calloc(1, (size_t)bytes) : NULL;
    if (!image.host)
        return vm_out_of_memory();
    if (direction == VM_IN)
        copy_in_memory_order(host, &image);
    vkmat_status status = move_bytes(resident->buffer, start, image.host, bytes, direction);
    if (direction == VM_OUT && status == VKMAT_OK)
        copy_in_memory_order(&image, host);
    free(image.host);
    return status;
}

static vkmat_status move(const vkmat_view *host, const vkmat_view *resident, vm_direction direction)
{
    if (vm_view_count(host) == 0)
        return VKMAT_OK;
    const vkmat_buffer *buffer = resident->buffer;
    VM_TRY(vm_device_alive(buffer->device));
    /* Writing half a byte reads the other half. */
    bool reads_mapping = direction == VM_OUT || vkmat_type_bits(host->type) < 8;
    if (!buffer->mapped || (reads_mapping && buffer->slow_to_read))
        return move_unmapped(host, resident, direction);
    vkmat_view mapped = vm_view_on_host(resident);
    if (direction == VM_IN)
        copy_in_memory_order(host, &mapped);
    else
        copy_in_memory_order(&mapped, host);
    return VKMAT_OK;
}

static vkmat_status make_resident(vkmat_device *device, const vkmat_view *host, bool fill,
                                  vm_placement when_small, vkmat_view *resident)
{
    vkmat_view view = compacted(host);
    int64_t bytes = vm_ceil_div(vm_view_span(&view).end * vkmat_type_bits(view.type), 8);
    bool is_small = bytes <= SMALL_OPERAND_BYTES && !device->target.unified_memory;
    VM_TRY(vm_buffer_create(device, (uint64_t)bytes, is_small ? when_small : VM_FOR_KERNELS,
                            &view.buffer));
    vkmat_status status = fill ? move(host, &view, VM_IN) : VKMAT_OK;
    if (status == VKMAT_OK)
        *resident = view;
    else
        vkmat_buffer_destroy(view.buffer);
    return status;
}

vkmat_status vkmat_upload(vkmat_device *device, const vkmat_view *host, vkmat_view *resident)
{
    VM_REQUIRE(device);
    VM_REQUIRE(resident);
    VM_TRY(vm_view_check_host("the view to upload", host));
    return make_resident(device, host, true, VM_FOR_KERNELS, resident);
}

vkmat_status vkmat_download(const vkmat_view *resident, const vkmat_view *host)
{
    VM_REQUIRE(resident);
    const vkmat_device *device = resident->buffer ? resident->buffer->device : NULL;
    VM_TRY(vm_view_check_resident(device, "the view to download", resident));
    VM_TRY(vm_view_check_host("the destination", host));
    if (resident->type != host->type || !vm_views_same_shape(resident, host))
        return vm_invalid("the view to download is %s %s, but the destination is %s %s",
                          vm_shape_of(resident).text, vkmat_type_name(resident->type),
                          vm_shape_of(host).text, vkmat_type_name(host->type));
    if (vm_view_overlaps_itself(host))
        return vm_invalid("the destination overlaps itself");
    return move(host, resident, VM_OUT);
}

vkmat_status vm_stage(vm_staging *staging, vkmat_view *view, vm_direction direction)
{
    if (!vm_view_present(view) || view->buffer || vm_view_count(view) == 0)
        return VKMAT_OK;
    VM_TRY(vm_view_check_host("an operand", view));
    VM_TRY(VM_RESERVE(staging->items, staging->capacity, staging->count + 1));
    struct vm_staged *item = &staging->items[staging->count];
    *item = (struct vm_staged){.host = *view, .direction = direction};
    vm_placement when_small = direction == VM_IN ? VM_FOR_HOST_WRITES : VM_FOR_HOST_READS;
    VM_TRY(make_resident(staging->device, view, direction & VM_IN, when_small, &item->resident));
    staging->count++;
    *view = item->resident;
    return VKMAT_OK;
}

vkmat_status vm_staging_finish(vm_staging *staging, vkmat_status status)
{
    for (size_t i = 0; i < staging->count; i++) {
        const struct vm_staged *item = &staging->items[i];
        if (status == VKMAT_OK && item->direction & VM_OUT)
            status = move(&item->host, &item->resident, VM_OUT);
        vkmat_buffer_destroy(item->resident.buffer);
    }
    free(staging->items);
    *staging = (vm_staging){.device = staging->device};
    return status;
}
