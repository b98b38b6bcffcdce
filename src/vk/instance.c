/* The loader, instances, and what Vulkan's results mean.
 *
 * volk finds the loader. Its other pointers are global and so belong to one instance, and an older
 * volk lacks the newer functions, so each instance and device has a table loaded by name. */
#include "vk/vk.h"

#include <stdlib.h>
#include <string.h>

#define NEWEST_VERSION VK_API_VERSION_1_4

static const char *result_name(VkResult result)
{
#define NAMED(name)                                                                                \
    case name:                                                                                     \
        return #name;
    switch (result) {
        NAMED(VK_ERROR_OUT_OF_HOST_MEMORY)
        NAMED(VK_ERROR_OUT_OF_DEVICE_MEMORY)
        NAMED(VK_ERROR_INITIALIZATION_FAILED)
        NAMED(VK_ERROR_DEVICE_LOST)
        NAMED(VK_ERROR_MEMORY_MAP_FAILED)
        NAMED(VK_ERROR_LAYER_NOT_PRESENT)
        NAMED(VK_ERROR_EXTENSION_NOT_PRESENT)
        NAMED(VK_ERROR_FEATURE_NOT_PRESENT)
        NAMED(VK_ERROR_INCOMPATIBLE_DRIVER)
        NAMED(VK_ERROR_TOO_MANY_OBJECTS)
        NAMED(VK_ERROR_OUT_OF_POOL_MEMORY)
    default:
        return "an unknown error";
    }
}

vkmat_status vm_vk_status(vkmat_device *device, const char *call, VkResult result)
{
    if (result >= VK_SUCCESS)
        return VKMAT_OK;
    vm_set_message("%s failed with %s (%d)", call, result_name(result), (int)result);
    if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
        result == VK_ERROR_TOO_MANY_OBJECTS)
        return VKMAT_ERROR_MEMORY;
    if (result != VK_ERROR_DEVICE_LOST)
        return VKMAT_ERROR_DEVICE;
    if (device)
        atomic_store(&device->lost, true);
    return VKMAT_ERROR_DEVICE_LOST;
}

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

static vkmat_status load_functions(PFN_vkGetInstanceProcAddr loader, vm_vk_instance *instance)
{
#define LOAD(name) instance->name = (PFN_vk##name)loader(instance->handle, "vk" #name);
#define REQUIRE(name)                                                                              \
    if (!instance->name)                                                                           \
        return vm_fail(VKMAT_ERROR_DEVICE, "the Vulkan instance has no vk" #name);
    VM_VK_INSTANCE_FUNCTIONS(LOAD)
    VM_VK_OPTIONAL_INSTANCE_FUNCTIONS(LOAD)
    VM_VK_INSTANCE_FUNCTIONS(REQUIRE)
    if (instance->version < VK_API_VERSION_1_1) {
        instance->GetPhysicalDeviceProperties2 = (PFN_vkGetPhysicalDeviceProperties2)loader(
            instance->handle, "vkGetPhysicalDeviceProperties2KHR");
        instance->GetPhysicalDeviceFeatures2 = (PFN_vkGetPhysicalDeviceFeatures2)loader(
            instance->handle, "vkGetPhysicalDeviceFeatures2KHR");
    }
    return VKMAT_OK;
}

/* Asks for the wanted extensions that the loader has. `names` has room for them all. */
static vkmat_status choose_extensions(PFN_vkGetInstanceProcAddr loader, const char **names,
                                      VkInstanceCreateInfo *info)
{
    PFN_vkEnumerateInstanceExtensionProperties enumerate =
        (PFN_vkEnumerateInstanceExtensionProperties)loader(
            NULL, "vkEnumerateInstanceExtensionProperties");
    /* One call with room to spare, since each makes the loader load every driver. */
    uint32_t count = 256;
    VkExtensionProperties *listed = malloc(count * sizeof *listed);
    if (!listed)
        return vm_out_of_memory();
    vkmat_status status = vm_vk_status(NULL, "vkEnumerateInstanceExtensionProperties",
                                       enumerate(NULL, &count, listed));
    bool has_portability = false;
    bool has_properties2 = false;
    for (uint32_t i = 0; i < count && status == VKMAT_OK; i++) {
        const char *name = listed[i].extensionName;
        has_portability |= !strcmp(name, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
        has_properties2 |= !strcmp(name, VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME);
    }
    free(listed);
    if (has_properties2)
        names[info->enabledExtensionCount++] =
            VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME;
    if (has_portability) {
        names[info->enabledExtensionCount++] = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
        info->flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    }
    info->ppEnabledExtensionNames = names;
    return status;
}

vkmat_status vm_vk_instance_create(vm_vk_instance *instance)
{
    PFN_vkGetInstanceProcAddr loader = NULL;
    VM_TRY(vm_vk_loader(&loader));
    /* A 1.0 loader refuses any other version; a later one accepts every version. */
    uint32_t version =
        loader(NULL, "vkEnumerateInstanceVersion") ? NEWEST_VERSION : VK_API_VERSION_1_0;
    VkApplicationInfo application = {
        VK_STRUCTURE_TYPE_APPLICATION_INFO,
        .pEngineName = "vkmat",
        .apiVersion = version,
    };
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application};
    const char *extensions[2];
    VM_TRY(choose_extensions(loader, extensions, &info));
    VkInstance handle = VK_NULL_HANDLE;
    VkResult result =
        ((PFN_vkCreateInstance)loader(NULL, "vkCreateInstance"))(&info, NULL, &handle);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
        return vm_fail(VKMAT_ERROR_DEVICE, "no Vulkan driver was found: install your GPU's, or "
                                           "lavapipe; the device \"cpu\" needs none");
    VM_TRY(vm_vk_status(NULL, "vkCreateInstance", result));
    *instance = (vm_vk_instance){.handle = handle, .version = version};
    return load_functions(loader, instance);
}

vkmat_status vm_vk_instance_adopt(const vkmat_vulkan_host *host, vm_vk_instance *instance)
{
    uint32_t version = host->api_version ? host->api_version : VK_API_VERSION_1_0;
    if (VK_API_VERSION_MAJOR(version) != 1)
        return vm_invalid("the host's api_version is %u, not a VK_API_VERSION_1_x", version);
    *instance = (vm_vk_instance){
        .handle = host->instance,
        .version = version < NEWEST_VERSION ? version : NEWEST_VERSION,
    };
    return load_functions(host->get_instance_proc_addr, instance);
}

vkmat_status vm_vk_list_devices(const vm_vk_instance *instance,
                                VkPhysicalDevice devices[VM_VK_MOST_DEVICES], uint32_t *count)
{
    *count = VM_VK_MOST_DEVICES;
    VkResult result = instance->EnumeratePhysicalDevices(instance->handle, count, devices);
    /* This is how the loader says that none of its drivers found a device. */
    if (result == VK_ERROR_INITIALIZATION_FAILED) {
        *count = 0;
        return VKMAT_OK;
    }
    return vm_vk_status(NULL, "vkEnumeratePhysicalDevices", result);
}
