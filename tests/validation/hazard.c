/* Writes one buffer twice with no barrier between. The validation layer must stop this program:
 * if it does not, its silence on the tests means nothing. */
#include <stdio.h>
#include <vulkan/vulkan.h>

static VkDevice first_device(void)
{
    VkInstanceCreateInfo instance_info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    VkInstance instance;
    VkPhysicalDevice physical;
    uint32_t count = 1;
    if (vkCreateInstance(&instance_info, NULL, &instance) ||
        vkEnumeratePhysicalDevices(instance, &count, &physical) < 0 || !count)
        return VK_NULL_HANDLE;

    float priority = 1;
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &priority};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue};
    VkDevice device;
    return vkCreateDevice(physical, &info, NULL, &device) ? VK_NULL_HANDLE : device;
}

static VkBuffer small_buffer(VkDevice device)
{
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = 256,
                               .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    if (vkCreateBuffer(device, &info, NULL, &buffer))
        return VK_NULL_HANDLE;

    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VkMemoryAllocateInfo wanted = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                   .allocationSize = needs.size};
    while (!(needs.memoryTypeBits >> wanted.memoryTypeIndex & 1))
        wanted.memoryTypeIndex++;
    VkDeviceMemory memory;
    if (vkAllocateMemory(device, &wanted, NULL, &memory) ||
        vkBindBufferMemory(device, buffer, memory, 0))
        return VK_NULL_HANDLE;
    return buffer;
}

static VkCommandBuffer begin_commands(VkDevice device)
{
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandBufferCount = 1};
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBuffer commands;
    if (vkCreateCommandPool(device, &pool, NULL, &info.commandPool) ||
        vkAllocateCommandBuffers(device, &info, &commands) ||
        vkBeginCommandBuffer(commands, &begin))
        return VK_NULL_HANDLE;
    return commands;
}

int main(void)
{
    VkDevice device = first_device();
    VkBuffer buffer = device ? small_buffer(device) : VK_NULL_HANDLE;
    VkCommandBuffer commands = buffer ? begin_commands(device) : VK_NULL_HANDLE;
    if (!commands) {
        fputs("could not set up Vulkan\n", stderr);
        return 1;
    }
    vkCmdFillBuffer(commands, buffer, 0, VK_WHOLE_SIZE, 1);
    vkCmdFillBuffer(commands, buffer, 0, VK_WHOLE_SIZE, 2);
    return 0;
}
