#include "runtime/engine.h"

#include <string.h>

#define assert_vk(call) assert_int_equal((call), VK_SUCCESS)

void engine_create_instance(engine *e, uint32_t api_version)
{
    static const float priority = 1;
    *e = (engine){
        .host = VKMAT_VULKAN_HOST(.get_instance_proc_addr = vkGetInstanceProcAddr,
                                  .api_version = api_version),
        .queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                  .pQueuePriorities = &priority},
        .info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                 .pQueueCreateInfos = &e->queue},
    };
    const char *properties2 = VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME;
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = api_version};
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application, .enabledExtensionCount = 1,
                                 .ppEnabledExtensionNames = &properties2};
    assert_vk(vkCreateInstance(&info, NULL, &e->host.instance));
    volkLoadInstance(e->host.instance);
    uint32_t count = 1;
    assert_true(vkEnumeratePhysicalDevices(e->host.instance, &count, &e->host.physical_device) >=
                0);
    assert_int_equal(count, 1);
}

static uint32_t mappable_type(const engine *e, uint32_t allowed)
{
    const VkMemoryPropertyFlags wanted =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(e->host.physical_device, &memory);
    uint32_t type = 0;
    while (!(allowed >> type & 1) || (memory.memoryTypes[type].propertyFlags & wanted) != wanted)
        type++;
    return type;
}

static void create_buffer(engine *e, VkBufferUsageFlags usage)
{
    VkDevice device = e->host.device;
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = ENGINE_BYTES,
                               .usage = usage};
    assert_vk(vkCreateBuffer(device, &info, NULL, &e->buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, e->buffer, &needs);
    VkMemoryAllocateFlagsInfo addressable = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                             .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo allocation = {
        VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .pNext = usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT ? &addressable : NULL,
        .allocationSize = needs.size,
        .memoryTypeIndex = mappable_type(e, needs.memoryTypeBits),
    };
    assert_vk(vkAllocateMemory(device, &allocation, NULL, &e->memory));
    assert_vk(vkBindBufferMemory(device, e->buffer, e->memory, 0));
    void *mapped = NULL;
    assert_vk(vkMapMemory(device, e->memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    e->bytes = memset(mapped, 0xFF, ENGINE_BYTES);
}

void engine_create_device(engine *e, VkBufferUsageFlags usage)
{
    vkmat_vulkan_host *host = &e->host;
    assert_vk(vkCreateDevice(host->physical_device, &e->info, NULL, &host->device));
    host->device_info = &e->info;
    vkGetDeviceQueue(host->device, 0, 0, &host->queue);
    create_buffer(e, usage);
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    assert_vk(vkCreateCommandPool(host->device, &pool, NULL, &e->pool));
    VkCommandBufferAllocateInfo frames = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                          .commandPool = e->pool,
                                          .commandBufferCount = ENGINE_FRAMES};
    assert_vk(vkAllocateCommandBuffers(host->device, &frames, e->frames));
}

void engine_destroy(engine *e)
{
    vkDestroyCommandPool(e->host.device, e->pool, NULL);
    vkDestroyBuffer(e->host.device, e->buffer, NULL);
    vkFreeMemory(e->host.device, e->memory, NULL);
    vkDestroyDevice(e->host.device, NULL);
    vkDestroyInstance(e->host.instance, NULL);
}

vkmat_device *engine_adopt(const engine *e)
{
    vkmat_device_options options = VKMAT_DEVICE_OPTIONS(.tuning_file = "");
    vkmat_device *device = NULL;
    assert_ok(vkmat_vulkan_adopt(&e->host, &options, &device));
    return device;
}

vkmat_buffer *engine_wrap(const engine *e, vkmat_device *device, uint64_t offset, uint64_t size,
                          VkBufferUsageFlags usage)
{
    vkmat_vulkan_range range =
        VKMAT_VULKAN_RANGE(.buffer = e->buffer, .offset = offset, .size = size, .usage = usage);
    vkmat_buffer *buffer = NULL;
    assert_ok(vkmat_vulkan_wrap(device, &range, &buffer));
    return buffer;
}

VkCommandBuffer engine_begin(const engine *e, size_t frame)
{
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    assert_vk(vkBeginCommandBuffer(e->frames[frame], &info));
    return e->frames[frame];
}

void engine_submit(const engine *e, size_t frame)
{
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                               .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(e->frames[frame], VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                         VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
    assert_vk(vkEndCommandBuffer(e->frames[frame]));
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                         .pCommandBuffers = &e->frames[frame]};
    assert_vk(vkQueueSubmit(e->host.queue, 1, &info, VK_NULL_HANDLE));
}

void engine_wait(const engine *e)
{
    assert_vk(vkQueueWaitIdle(e->host.queue));
}
