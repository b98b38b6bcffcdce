/* Device memory, and copying to and from memory that the host cannot reach. */
#include "vk/vk.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Allocating costs more than a small product does, so a few released blocks are kept. */
enum { MOST_SPARES = 16, SMALLEST_BLOCK = 4096, MOST_SPARE_BYTES = 32 << 20 };
enum { TRANSFER_BYTES = 8 << 20 };

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    /* Types with any other flag are slower, or need a feature that may not be enabled. */
    ORDINARY = LOCAL | VISIBLE | CACHED,
};

static void destroy_blocks(const vm_vk *vk, vm_vk_block *block)
{
    while (block) {
        vm_vk_block *next = block->next;
        vk->DestroyBuffer(vk->host.device, block->buffer, NULL);
        vk->FreeMemory(vk->host.device, block->memory, NULL);
        free(block);
        block = next;
    }
}

/* The flags to look for, best first, up to a 0. A discrete GPU's operands never spill into host
 * memory, where kernels would crawl without a word of why. */
static const VkMemoryPropertyFlags *wishes_for(const vm_vk *vk, vm_placement placement)
{
    static const VkMemoryPropertyFlags unified[] = {LOCAL | VISIBLE | CACHED, LOCAL | VISIBLE,
                                                    LOCAL, VISIBLE, 0};
    static const VkMemoryPropertyFlags wishes[][3] = {
        [VM_FOR_KERNELS] = {LOCAL},
        [VM_FOR_HOST_WRITES] = {LOCAL | VISIBLE, VISIBLE},
        [VM_FOR_HOST_READS] = {VISIBLE | CACHED, VISIBLE},
    };
    return placement == VM_FOR_KERNELS && vk->device->target.unified_memory ? unified
                                                                            : wishes[placement];
}

/* The best allowed type outside the `full` heaps; UINT32_MAX for none. Of the types that fulfil a
 * wish, Vulkan lists the plainest first. */
static uint32_t choose_type(const vm_vk *vk, vm_placement placement, uint32_t allowed,
                            uint32_t full)
{
    for (const VkMemoryPropertyFlags *wish = wishes_for(vk, placement); *wish; wish++) {
        for (uint32_t i = 0; i < vk->memory.memoryTypeCount; i++) {
            const VkMemoryType *type = &vk->memory.memoryTypes[i];
            if (allowed >> i & 1 && !(full >> type->heapIndex & 1) &&
                (type->propertyFlags & (*wish | ~(VkMemoryPropertyFlags)ORDINARY)) == *wish)
                return i;
        }
    }
    return UINT32_MAX;
}

uint64_t vm_vk_address_of(const vm_vk *vk, const vm_vk_block *block)
{
    if (!vk->GetBufferDeviceAddress || !(block->usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT))
        return 0;
    VkBufferDeviceAddressInfo info = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                      .buffer = block->buffer};
    uint64_t address = vk->GetBufferDeviceAddress(vk->host.device, &info);
    /* Kernels load whole vectors through it. */
    return address % 16 ? 0 : address;
}

static vkmat_status allocate_of_type(vm_vk *vk, uint64_t size, uint32_t type, vm_vk_block *block)
{
    if (size > vk->memory.memoryHeaps[vk->memory.memoryTypes[type].heapIndex].size)
        return vm_fail(VKMAT_ERROR_MEMORY, "that is more than the device's memory");
    VkMemoryAllocateFlagsInfo addressable = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                             .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo info = {
        VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .pNext = vk->GetBufferDeviceAddress ? &addressable : NULL,
        .allocationSize = size,
        .memoryTypeIndex = type,
    };
    VkDeviceMemory memory = VK_NULL_HANDLE;
    VM_TRY(VM_VK_CALL(vk, AllocateMemory, vk->host.device, &info, NULL, &memory));
    block->memory = memory;
    return VKMAT_OK;
}

/* The memory that is both local and mappable may be a window of only 256 MiB, on integrated GPUs
 * too, so a heap without room gives way to the next best. */
static vkmat_status allocate_best(vm_vk *vk, vm_vk_block *block, VkMemoryPropertyFlags *flags)
{
    VkMemoryRequirements needs;
    vk->GetBufferMemoryRequirements(vk->host.device, block->buffer, &needs);
    vkmat_status status = VKMAT_ERROR_MEMORY;
    for (uint32_t full = 0; status == VKMAT_ERROR_MEMORY;) {
        uint32_t type = choose_type(vk, block->placement, needs.memoryTypeBits, full);
        if (type == UINT32_MAX)
            return full ? status
                        : vm_fail(VKMAT_ERROR_DEVICE, "the device has no type of memory for it");
        status = allocate_of_type(vk, needs.size, type, block);
        full |= 1U << vk->memory.memoryTypes[type].heapIndex;
        *flags = vk->memory.memoryTypes[type].propertyFlags;
    }
    return status;
}

static vkmat_status give_memory(vm_vk *vk, vm_vk_block *block)
{
    VkDevice device = vk->host.device;
    VkMemoryPropertyFlags flags = 0;
    VM_TRY(allocate_best(vk, block, &flags));
    VM_TRY(VM_VK_CALL(vk, BindBufferMemory, device, block->buffer, block->memory, 0));
    block->address = vm_vk_address_of(vk, block);
    block->cached = flags & CACHED;
    if ((flags & VISIBLE) != VISIBLE ||
        (block->placement == VM_FOR_KERNELS && !vk->device->target.unified_memory))
        return VKMAT_OK;
    void *mapped = NULL;
    VM_TRY(VM_VK_CALL(vk, MapMemory, device, block->memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    block->mapped = mapped;
    return VKMAT_OK;
}

static vkmat_status create_block(vm_vk *vk, uint64_t size, vm_placement placement,
                                 vm_vk_block **created)
{
    VkBufferCreateInfo info = {
        VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = size,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                 (vk->GetBufferDeviceAddress ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : 0),
    };
    vm_vk_block *block = malloc(sizeof *block);
    if (!block)
        return vm_out_of_memory();
    *block = (vm_vk_block){.size = size, .usage = info.usage, .placement = placement};
    VkBuffer buffer = VK_NULL_HANDLE;
    vkmat_status status = VM_VK_CALL(vk, CreateBuffer, vk->host.device, &info, NULL, &buffer);
    if (status == VKMAT_OK) {
        block->buffer = buffer;
        status = give_memory(vk, block);
    }
    if (status == VKMAT_OK) {
        *created = block;
        return VKMAT_OK;
    }
    destroy_blocks(vk, block);
    return vm_fail(status, "cannot allocate %" PRIu64 " bytes on %s: %s", size,
                   vk->device->target.name, vkmat_error_message());
}

static vm_vk_block *take_spare(vm_vk *vk, uint64_t size, vm_placement placement)
{
    vm_mutex_lock(vk->spare_lock);
    vm_vk_block **link = &vk->spare;
    while (*link &&
           ((*link)->placement != placement || (*link)->size < size || (*link)->size > 2 * size))
        link = &(*link)->next;
    vm_vk_block *block = *link;
    if (block) {
        *link = block->next;
        block->next = NULL;
    }
    vm_mutex_unlock(vk->spare_lock);
    return block;
}

static void keep_spare(vm_vk *vk, vm_vk_block *block)
{
    vm_mutex_lock(vk->spare_lock);
    block->next = vk->spare;
    vk->spare = block;
    vm_vk_block **link = &vk->spare;
    uint64_t bytes = 0;
    for (size_t count = 0; *link && count < MOST_SPARES; count++, link = &(*link)->next) {
        bytes += (*link)->size;
        if (bytes > MOST_SPARE_BYTES)
            break;
    }
    vm_vk_block *oldest = *link;
    *link = NULL;
    vm_mutex_unlock(vk->spare_lock);
    destroy_blocks(vk, oldest);
}

bool vm_vk_release_spares(vm_vk *vk)
{
    vm_mutex_lock(vk->spare_lock);
    vm_vk_block *spare = vk->spare;
    vk->spare = NULL;
    vm_mutex_unlock(vk->spare_lock);
    bool any = spare != NULL;
    destroy_blocks(vk, spare);
    return any;
}

vkmat_status vm_vk_allocate(vkmat_buffer *buffer, vm_placement placement)
{
    vm_vk *vk = buffer->device->state;
    uint64_t size = buffer->reach < SMALLEST_BLOCK ? SMALLEST_BLOCK : buffer->reach;
    vm_vk_block *block = take_spare(vk, size, placement);
    if (!block) {
        vkmat_status status = create_block(vk, size, placement, &block);
        if (status == VKMAT_ERROR_MEMORY && vm_vk_release_spares(vk))
            status = create_block(vk, size, placement, &block);
        VM_TRY(status);
    }
    buffer->state = block;
    buffer->identity = (uint64_t)block->buffer;
    buffer->address = block->address;
    buffer->mapped = block->mapped;
    /* Without a queue there is no faster way. */
    buffer->slow_to_read = !block->cached && vk->host.queue;
    return VKMAT_OK;
}

void vm_vk_release_buffer(vkmat_buffer *buffer)
{
    vm_vk_block *block = buffer->state;
    if (!block || !block->memory)
        free(block);
    else if (block->size > MOST_SPARE_BYTES)
        destroy_blocks(buffer->device->state, block);
    else
        keep_spare(buffer->device->state, block);
}

/* Exactly one of `source` and `destination` is host memory, and the other NULL. */
static vkmat_status transfer(vkmat_buffer *buffer, uint64_t offset, const uint8_t *source,
                             uint8_t *destination, uint64_t bytes)
{
    const vm_vk_block *block = buffer->state;
    if (!(block->usage &
          (source ? VK_BUFFER_USAGE_TRANSFER_DST_BIT : VK_BUFFER_USAGE_TRANSFER_SRC_BIT)))
        return vm_invalid("the buffer was not wrapped with VK_BUFFER_USAGE_TRANSFER_%s_BIT",
                          source ? "DST" : "SRC");
    vkmat_device *device = buffer->device;
    vkmat_buffer *stage = NULL;
    uint64_t stage_bytes = bytes < TRANSFER_BYTES ? bytes : TRANSFER_BYTES;
    VM_TRY(vm_buffer_create(device, stage_bytes, VM_FOR_HOST_READS, &stage));
    vkmat_status status = VKMAT_OK;
    for (uint64_t done = 0; done < bytes && status == VKMAT_OK; done += stage->size) {
        size_t size = (size_t)(bytes - done < stage->size ? bytes - done : stage->size);
        uint64_t place = buffer->base + offset + done;
        if (source) {
            memcpy(stage->mapped, source + done, size);
            status = vm_vk_copy(device, vm_vk_buffer(stage), block->buffer,
                                &(VkBufferCopy){0, place, size});
        } else {
            status = vm_vk_copy(device, block->buffer, vm_vk_buffer(stage),
                                &(VkBufferCopy){place, 0, size});
            if (status == VKMAT_OK)
                memcpy(destination + done, stage->mapped, size);
        }
    }
    vkmat_buffer_destroy(stage);
    return status;
}

vkmat_status vm_vk_write(vkmat_buffer *buffer, uint64_t offset, const void *data, uint64_t bytes)
{
    return transfer(buffer, offset, data, NULL, bytes);
}

vkmat_status vm_vk_read(vkmat_buffer *buffer, uint64_t offset, void *data, uint64_t bytes)
{
    return transfer(buffer, offset, NULL, data, bytes);
}
