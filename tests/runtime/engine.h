/* A host application with a Vulkan device of its own, made through the spy. */
#ifndef TESTS_RUNTIME_ENGINE_H
#define TESTS_RUNTIME_ENGINE_H

#include "runtime/spy.h"

enum { ENGINE_BYTES = 16384, ENGINE_FRAMES = 3 };

typedef struct engine {
    vkmat_vulkan_host host;
    VkDeviceCreateInfo info;
    VkDeviceQueueCreateInfo queue;
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint8_t *bytes;
    VkCommandPool pool;
    VkCommandBuffer frames[ENGINE_FRAMES];
} engine;

/* Between these two, a test may add to `info`, which starts with no feature or extension. */
void engine_create_instance(engine *e, uint32_t api_version);
void engine_create_device(engine *e, VkBufferUsageFlags usage);
void engine_destroy(engine *e);

vkmat_device *engine_adopt(const engine *e);
vkmat_buffer *engine_wrap(const engine *e, vkmat_device *device, uint64_t offset, uint64_t size,
                          VkBufferUsageFlags usage);

VkCommandBuffer engine_begin(const engine *e, size_t frame);
/* Makes the results visible to the host, and does not wait. */
void engine_submit(const engine *e, size_t frame);
void engine_wait(const engine *e);

#endif
