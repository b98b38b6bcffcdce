/* The fragments of docs/embedding.md, in the sample's engine. */
#include "caller.h"

#include <vkmat/vulkan.h>

/* Vulkan's structs are initialised in part. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#include "samples/engine/renderer.c"

enum { M = 4, K = 8, N = 6, D = M * K + K * N, FLOATS = D + M * N };

static void adopt_with_features(vkmat_vulkan_host host)
{
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = host.queue_family, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device_info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                      .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
    vkmat_device *device;
#include "enable.c"
    vkmat_device_close(device);
    vkDestroyDevice(host.device, NULL);
}

/* A and B are all ones. */
static VkCommandBuffer begin_frame(const renderer *r)
{
    for (int i = 0; i < FLOATS; i++)
        ((float *)r->mapped)[i] = i < D;
    return renderer_begin(r, 0);
}

static void expect_rows(const renderer *r, VkCommandBuffer commands, int rows)
{
    renderer_barrier(commands, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    renderer_submit(r, 0);
    renderer_finish(r);
    for (int i = 0; i < M * N; i++)
        assert(((float *)r->mapped)[D + i] == (i < rows * N ? K : 0));
}

int main(void)
{
    uint64_t arena_bytes = FLOATS * sizeof(float);
    renderer r = renderer_create(arena_bytes);
    VkInstance instance = r.instance;
    VkPhysicalDevice physical = r.physical_device;
    VkDevice vk_device = r.device;
    uint32_t family = r.queue_family;
    VkBuffer arena = r.arena;
    vkmat_device *device;
    vkmat_buffer *buffer;
    vkmat_plan *plan;
    vkmat_stream *stream;
#include "load.c"
    VkCommandBuffer commands = begin_frame(&r);
#include "frame.c"
    expect_rows(&r, commands, M);

    vkmat_gemm_args least = args, most = args;
    least.a.shape[0] = least.d.shape[0] = 1;
    args.a.shape[0] = args.d.shape[0] = 2;
#include "stream_load.c"
    commands = begin_frame(&r);
#include "stream_frame.c"
    expect_rows(&r, commands, 2);

    adopt_with_features(host);
    vkmat_stream_destroy(stream);
    vkmat_plan_destroy(plan);
    vkmat_buffer_destroy(buffer);
    vkmat_device_close(device);
    renderer_destroy(&r);
}
