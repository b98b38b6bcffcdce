/* volk, with the hidden visibility of the rest of the library.
 *
 * No other file may use volk's variables. MinGW reaches another file's variable through a pointer
 * that the linker shares by name, so it would be mistaken for that of a host's own volk. */
#include "vk/vk.h"

#include <volk.c>

vkmat_status vm_vk_loader(PFN_vkGetInstanceProcAddr *loader)
{
    vm_process_lock();
    bool found = vkGetInstanceProcAddr || volkInitialize() == VK_SUCCESS;
    *loader = vkGetInstanceProcAddr;
    vm_process_unlock();
    if (!found)
        return vm_fail(VKMAT_ERROR_DEVICE, "the Vulkan loader is not installed (Debian: "
                                           "libvulkan1); the device \"cpu\" needs none");
    return VKMAT_OK;
}
