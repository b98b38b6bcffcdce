/* Instances, and what Vulkan's results mean.
 *
 * volk only finds the loader. Its other pointers are global and so belong to one instance, and an
 * older volk lacks the newer functions, so each instance and device has a table loaded by name. */
#include "vk/vk.h"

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
        NAMED(VK_ERROR_UNKNOWN)
        NAMED(VK_ERROR_INVALID_SHADER_NV)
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

/* Tries fewer and fewer extensions, since asking which exist would load every driver once more. */
static VkResult create_handle(PFN_vkGetInstanceProcAddr loader, uint32_t version,
                              VkInstance *handle)
{
    static const char *const extensions[] = {
        VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME,
        VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME,
    };
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "vkmat",
                                     .apiVersion = version};
    VkInstanceCreateInfo info = {
        VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR,
        .pApplicationInfo = &application,
        .enabledExtensionCount = VM_COUNT(extensions),
        .ppEnabledExtensionNames = extensions,
    };
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)loader(NULL, "vkCreateInstance");
    VkResult result = create(&info, NULL, handle);
    while (result == VK_ERROR_EXTENSION_NOT_PRESENT && info.enabledExtensionCount) {
        info.flags = 0;
        info.enabledExtensionCount--;
        result = create(&info, NULL, handle);
    }
    return result;
}

vkmat_status vm_vk_instance_create(vm_vk_instance *instance)
{
    PFN_vkGetInstanceProcAddr loader = NULL;
    VM_TRY(vm_vk_loader(&loader));
    /* A 1.0 loader refuses any other version, and SwiftShader refuses 1.4, whose features vkmat
     * gets through their extensions instead. */
    uint32_t version =
        loader(NULL, "vkEnumerateInstanceVersion") ? VK_API_VERSION_1_3 : VK_API_VERSION_1_0;
    VkInstance handle = VK_NULL_HANDLE;
    VkResult result = create_handle(loader, version, &handle);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
        return vm_fail(VKMAT_ERROR_DEVICE, "no Vulkan driver was found: install your GPU's, or "
                                           "lavapipe; the device \"cpu\" needs none");
    VM_TRY(vm_vk_status(NULL, "vkCreateInstance", result));
    *instance = (vm_vk_instance){.handle = handle, .version = version, .owned = true};
    return load_functions(loader, instance);
}

vkmat_status vm_vk_instance_adopt(const vkmat_vulkan_host *host, vm_vk_instance *instance)
{
    uint32_t version = host->api_version ? host->api_version : VK_API_VERSION_1_0;
    if (VK_API_VERSION_MAJOR(version) != 1)
        return vm_invalid("the host's api_version is %u, not a VK_API_VERSION_1_x", version);
    *instance = (vm_vk_instance){.handle = host->instance, .version = version};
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
