/* Which memory a buffer gets on GPUs of several heaps. vkmat is shown a GPU's table of memory
 * types, and each allocation is then made in host memory of the real driver. */
#include "runtime/jobs.h"
#include "runtime/kernel.h"
#include "runtime/spy.h"

#include <string.h>

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    NEEDS_FEATURE = VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD,

};
enum { SPECIAL_TYPE, VRAM_TYPE, HOST_TYPE, WINDOW_TYPE, CACHED_TYPE, TYPE_COUNT };
enum { VRAM, HOST, WINDOW, HEAP_COUNT };

/* The heaps of an AMD GPU without resizable BAR, made small. */
static const VkPhysicalDeviceMemoryProperties three_heaps = {
    TYPE_COUNT,
    {
        [SPECIAL_TYPE] = {LOCAL | VISIBLE | CACHED | NEEDS_FEATURE, VRAM},
        [VRAM_TYPE] = {LOCAL, VRAM},
        [HOST_TYPE] = {VISIBLE, HOST},
        [WINDOW_TYPE] = {LOCAL | VISIBLE, WINDOW},
        [CACHED_TYPE] = {VISIBLE | CACHED, HOST},
    },
    HEAP_COUNT,
    {[VRAM] = {4 << 20}, [HOST] = {16 << 20}, [WINDOW] = {1 << 20}},
};

static struct {
    vm_vk real;
    uint32_t real_type;
    bool full[HEAP_COUNT];
    long allocations[TYPE_COUNT];
} gpu;

static VKAPI_ATTR void VKAPI_CALL allow_every_type(VkDevice device, VkBuffer buffer,
                                                   VkMemoryRequirements *needs)
{
    gpu.real.GetBufferMemoryRequirements(device, buffer, needs);
    gpu.real_type = 0;
    while (!(needs->memoryTypeBits >> gpu.real_type & 1) ||
           (gpu.real.memory.memoryTypes[gpu.real_type].propertyFlags & VISIBLE) != VISIBLE)
        gpu.real_type++;
    needs->memoryTypeBits = (1U << TYPE_COUNT) - 1;
}

static VKAPI_ATTR VkResult VKAPI_CALL allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                                               const VkAllocationCallbacks *allocator,
                                               VkDeviceMemory *memory)
{
    if (gpu.full[three_heaps.memoryTypes[info->memoryTypeIndex].heapIndex])
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    gpu.allocations[info->memoryTypeIndex]++;
    VkMemoryAllocateInfo real = *info;
    real.memoryTypeIndex = gpu.real_type;
    return gpu.real.AllocateMemory(device, &real, allocator, memory);
}

static vkmat_device *open_gpu(bool unified)
{
    vkmat_device *device = open_device("0", NULL);
    vm_vk *vk = device->state;
    memset(&gpu, 0, sizeof gpu);
    gpu.real = *vk;
    vk->memory = three_heaps;
    vk->GetBufferMemoryRequirements = allow_every_type;
    vk->AllocateMemory = allocate;
    device->target.unified_memory = unified;
    return device;
}

static void assert_placed(vkmat_device *device, uint64_t bytes, uint32_t type)
{
    long before = gpu.allocations[type];
    vkmat_buffer *buffer = NULL;
    assert_ok(vkmat_buffer_create(device, bytes, &buffer));
    assert_int_equal(gpu.allocations[type], before + 1);
    char text[4];
    assert_ok(vkmat_buffer_write(buffer, bytes - 4, "abc", 4));
    assert_ok(vkmat_buffer_read(buffer, bytes - 4, text, 4));
    assert_string_equal(text, "abc");
    vkmat_buffer_destroy(buffer);
    vm_vk_release_spares(device->state);
}

static void an_integrated_gpu_is_not_confined_to_its_window(void **state)
{
    (void)state;
    vkmat_device *device = open_gpu(true);
    assert_placed(device, 1000, WINDOW_TYPE);
    assert_placed(device, 2 << 20, VRAM_TYPE);
    assert_placed(device, 8 << 20, HOST_TYPE);
    gpu.full[WINDOW] = true;
    assert_placed(device, 1000, VRAM_TYPE);
    assert_ok(multiply_job(device, 1));
    vkmat_device_close(device);
}

static void a_discrete_gpu_does_not_spill_into_host_memory(void **state)
{
    (void)state;
    vkmat_device *device = open_gpu(false);
    assert_placed(device, 1000, VRAM_TYPE);
    vkmat_buffer *buffer = NULL;
    assert_refused(vkmat_buffer_create(device, 8 << 20, &buffer), VKMAT_ERROR_MEMORY,
                   "more than the device's memory");
    vkmat_device_close(device);
}

static void small_inputs_lie_on_the_gpu_and_small_outputs_in_the_cache(void **state)
{
    (void)state;
    for (int full = 0; full < 2; full++) {
        vkmat_device *device = open_gpu(false);
        gpu.full[WINDOW] = full;
        assert_ok(multiply_sized(device, 8, 8, 8, 1));
        assert_int_equal(gpu.allocations[full ? HOST_TYPE : WINDOW_TYPE], 2);
        assert_int_equal(gpu.allocations[CACHED_TYPE], 1);
        vkmat_device_close(device);
    }
}

static void uncached_memory_is_read_through_a_copy_if_there_is_a_queue(void **state)
{
    (void)state;
    for (int has_queue = 0; has_queue < 2; has_queue++) {
        vkmat_device *device = open_gpu(true);
        if (!has_queue)
            ((vm_vk *)device->state)->host.queue = VK_NULL_HANDLE;
        assert_placed(device, 1000, WINDOW_TYPE);
        assert_int_equal(calls_of("QueueSubmit"), has_queue);
        vkmat_device_close(device);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        spied_test(an_integrated_gpu_is_not_confined_to_its_window),
        spied_test(a_discrete_gpu_does_not_spill_into_host_memory),
        spied_test(small_inputs_lie_on_the_gpu_and_small_outputs_in_the_cache),
        spied_test(uncached_memory_is_read_through_a_copy_if_there_is_a_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
