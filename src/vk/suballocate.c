/* Buffers as pieces of blocks, since a driver may allow only 4,096 allocations, and since one
 * costs more than a small product does. Blocks that have become empty are kept within a bound.
 *
 * This is not the Vulkan Memory Allocator, because a failed host allocation must leave the library
 * usable, and VMA 3.3.0 crashes on one. It would also need the C++ runtime in a static link. */
#include "base/arith.h"
#include "vk/vk.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Vulkan lets no descriptor's offset alignment, and no nonCoherentAtomSize, be larger. */
    ALIGNMENT = 256,
    /* 4,096 buffers that are too large to share a block would take 128 GiB. */
    LARGEST_SHARING_BUFFER = 32 << 20,
    LEAST_BLOCK = 64 << 10,
    FIRST_BLOCK = 1 << 20,
    LARGEST_SHARED_BLOCK = 128 << 20,
    MOST_EMPTY_BLOCKS = 32,
};

static bool is_empty(const vm_vk_block *block)
{
    return block->free.taken == 0;
}

static uint64_t piece_size(const vkmat_buffer *buffer)
{
    /* It has a block to itself, and may be as large as an allocation can be. */
    if (buffer->reach > LARGEST_SHARING_BUFFER)
        return buffer->reach;
    /* A target can be narrowed to a larger alignment than any driver has. */
    const uint64_t *limit = buffer->device->target.limit;
    int64_t alignment = vm_max((int64_t)limit[VM_minStorageBufferOffsetAlignment],
                               (int64_t)limit[VM_minUniformBufferOffsetAlignment]);
    return (uint64_t)vm_round_up((int64_t)buffer->reach, vm_max(alignment, ALIGNMENT));
}

/* ---- Empty blocks. The lock is held. ---- */

static void unlink_block(vm_vk *vk, const vm_vk_block *block)
{
    vm_vk_block **link = &vk->blocks;
    while (*link != block)
        link = &(*link)->next;
    *link = block->next;
}

/* Frees the empty blocks that do not fit in `room` bytes, preferring to keep the newest. Of the
 * caller's it keeps one, so that destroying buffers does give their memory back. */
static bool trim(vm_vk *vk, uint64_t room)
{
    size_t kept = 0;
    bool kept_callers = false, freed = false;
    for (vm_vk_block **link = &vk->blocks; *link;) {
        vm_vk_block *block = *link;
        bool callers = block->placement == VM_FOR_CALLER;
        bool too_large = !block->shared && block->size > LARGEST_SHARING_BUFFER;
        bool unwanted = callers && (kept_callers || too_large);
        if (is_empty(block) && (unwanted || block->size > room || kept == MOST_EMPTY_BLOCKS)) {
            *link = block->next;
            vm_vk_block_destroy(vk, block);
            freed = true;
            continue;
        }
        if (is_empty(block)) {
            room -= block->size;
            kept++;
            kept_callers |= callers;
        }
        link = &block->next;
    }
    return freed;
}

/* What is left of the budget for empty blocks, beside vkmat's own in use and `more` bytes. */
static uint64_t room_beside(const vm_vk *vk, uint64_t more)
{
    for (const vm_vk_block *block = vk->blocks; block; block = block->next)
        if (block->placement != VM_FOR_CALLER && !is_empty(block))
            more += block->size;
    return more < vk->keep_budget ? vk->keep_budget - more : 0;
}

/* The same for a discrete GPU's memory, beside every buffer in it. A driver may grant more than it
 * has and page the rest over the bus, so a refusal cannot be waited for. */
static uint64_t room_on_device(const vm_vk *vk, uint64_t more)
{
    for (const vm_vk_block *block = vk->blocks; block; block = block->next)
        if (block->placement != VM_FOR_HOST && !is_empty(block))
            more += block->size;
    uint64_t all = vm_vk_largest_local_heap(vk);
    return more < all ? all - more : 0;
}

static void make_room(vm_vk *vk, uint64_t size, vm_placement placement)
{
    if (placement != VM_FOR_CALLER)
        trim(vk, room_beside(vk, size));
    if (placement != VM_FOR_HOST && !vk->device->target.unified_memory)
        trim(vk, room_on_device(vk, size));
}

void vm_vk_free_empty_blocks(vm_vk *vk)
{
    vm_mutex_lock(vk->blocks_lock);
    trim(vk, 0);
    vm_mutex_unlock(vk->blocks_lock);
}

/* ---- Finding a block. The lock is held. ---- */

/* A host that supplies the memory has an allocator of its own, and is asked for no more than is
 * needed. robustBufferAccess confines an overrun only to the binding's whole VkBuffer. */
static bool may_share(const vm_vk *vk, uint64_t size)
{
    return size <= LARGEST_SHARING_BUFFER && !vk->host.bind_memory && !vk->robust;
}

static bool suits(const vm_vk_block *block, uint64_t size, bool shared)
{
    if (block->shared != shared)
        return false;
    if (shared)
        return vm_free_list_fits(&block->free, size);
    return is_empty(block) && size <= block->size && block->size / 2 <= size;
}

/* The smallest, so that the same requests find the same blocks whatever order the list is in. */
static vm_vk_block *find_block(const vm_vk *vk, uint64_t size, vm_placement placement)
{
    vm_vk_block *best = NULL;
    for (vm_vk_block *block = vk->blocks; block; block = block->next)
        if (block->placement == placement && (!best || block->size < best->size) &&
            suits(block, size, may_share(vk, size)))
            best = block;
    return best;
}

/* As large as all the earlier ones together, so that few are needed and a small program stays
 * small. vkmat's own are a small part of the budget, which their unused ends count against. */
static uint64_t next_shared_size(const vm_vk *vk, vm_placement placement)
{
    int64_t size = 0;
    for (const vm_vk_block *block = vk->blocks; block; block = block->next)
        if (block->shared && block->placement == placement)
            size += (int64_t)block->size;
    size = vm_min(vm_max(size, FIRST_BLOCK), LARGEST_SHARED_BLOCK);
    if (placement != VM_FOR_CALLER)
        size = vm_min(size, vm_max((int64_t)vk->device->memory_budget / 8, LEAST_BLOCK));
    uint64_t most = vk->device->target.limit[VM_maxMemoryAllocationSize];
    return (uint64_t)size < most ? (uint64_t)size : most;
}

/* When memory is short, the empty blocks go first, and then the room to spare in the new one. */
static vkmat_status add_block(vm_vk *vk, uint64_t needed, vm_placement placement,
                              vm_vk_block **block)
{
    bool shared = may_share(vk, needed);
    uint64_t size = shared ? next_shared_size(vk, placement) : 0;
    for (;;) {
        size = size > needed ? size : needed;
        make_room(vk, size, placement);
        vkmat_status status = vm_vk_block_create(vk, size, placement, block);
        if (status == VKMAT_OK)
            break;
        if (status != VKMAT_ERROR_MEMORY)
            return status;
        if (trim(vk, 0))
            continue;
        if (size == needed)
            return status;
        size /= 2;
    }
    (*block)->shared = shared;
    (*block)->next = vk->blocks;
    vk->blocks = *block;
    return VKMAT_OK;
}

static vkmat_status place(vm_vk *vk, vkmat_buffer *buffer, vm_placement placement)
{
    uint64_t size = piece_size(buffer);
    vm_vk_block *block = find_block(vk, size, placement);
    if (!block)
        VM_TRY(add_block(vk, size, placement, &block));
    VM_TRY(vm_free_list_take(&block->free, size, &buffer->base));
    buffer->state = block;
    buffer->identity = (uint64_t)block->buffer;
    buffer->address = block->address ? block->address + buffer->base : 0;
    buffer->mapped = block->mapped ? block->mapped + buffer->base : NULL;
    /* Without a queue there is no faster way. */
    buffer->slow_to_read = !block->cached && vk->host.queue;
    return VKMAT_OK;
}

vkmat_status vm_vk_allocate(vkmat_buffer *buffer, vm_placement placement)
{
    vm_vk *vk = buffer->device->state;
    vm_mutex_lock(vk->blocks_lock);
    vkmat_status status = place(vk, buffer, placement);
    vm_mutex_unlock(vk->blocks_lock);
    if (status == VKMAT_OK)
        return VKMAT_OK;
    return vm_fail(status, "cannot allocate %" PRIu64 " bytes on %s: %s", buffer->size,
                   vk->device->target.name, vkmat_error_message());
}

void vm_vk_release_buffer(vkmat_buffer *buffer)
{
    vm_vk *vk = buffer->device->state;
    vm_vk_block *block = buffer->state;
    if (!block || buffer->is_wrapped) {
        free(block);
        return;
    }
    vm_mutex_lock(vk->blocks_lock);
    vm_free_list_give_back(&block->free, buffer->base, piece_size(buffer));
    if (is_empty(block)) {
        unlink_block(vk, block);
        block->next = vk->blocks;
        vk->blocks = block;
        trim(vk, room_beside(vk, 0));
    }
    vm_mutex_unlock(vk->blocks_lock);
}
