/* The entrance to the Vulkan backend, for code that sees no Vulkan header. */
#ifndef VM_VK_OPEN_H
#define VM_VK_OPEN_H

#include <vkmat/device.h>

/* Starts a created device on the Vulkan device that `name` picks; "" is the best one. */
vkmat_status vm_vk_start(vkmat_device *device, const char *name,
                         const vkmat_device_options *options);

#endif
