/* Finding, describing and opening devices, also behind loaders and drivers that this machine lacks.
 */
#define _POSIX_C_SOURCE 200809L

#include "runtime/kernel.h"
#include "runtime/spy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static vkmat_status try_open(vkmat_device_options options)
{
    options.struct_size = sizeof options;
    vkmat_device *device = NULL;
    vkmat_status status = vkmat_device_open(&options, &device);
    assert_int_equal(status == VKMAT_OK, device != NULL);
    vkmat_device_close(device);
    return status;
}

/* And closes it. */
static void assert_computes(vkmat_device *device)
{
    vkmat_view words = counting_words(device, 5);
    vkmat_plan *plan = NULL;
    assert_ok(plan_steps(device, &words, 1, 2, 1, &plan));
    assert_ok(vkmat_plan_run(plan));
    assert_int_equal(word_at(&words, 4), after_steps(4, 1, 2));
    vkmat_plan_destroy(plan);
    vkmat_buffer_destroy(words.buffer);
    vkmat_device_close(device);
}

static void a_probe_describes_what_opens_and_can_be_emulated(void **state)
{
    (void)state;
    vkmat_target *target = NULL;
    vkmat_target *reread = NULL;
    char *json[3];
    vkmat_device *device = open_device("0", NULL);
    assert_ok(vkmat_probe(0, &target));
    assert_true(vkmat_target_has(target, "Matrix") && !vkmat_target_has(target, "Kernel"));
    assert_true(target->limit[VM_maxStorageBufferRange] >= 1 << 27);
    assert_ok(vkmat_target_to_json(target, &json[0]));
    assert_ok(vkmat_target_to_json(vkmat_device_target(device), &json[1]));
    assert_ok(vkmat_target_from_json(json[0], &reread));
    assert_ok(vkmat_target_to_json(reread, &json[2]));
    assert_string_equal(json[0], json[1]);
    assert_string_equal(json[0], json[2]);
    assert_computes(device);
    assert_computes(open_device(vkmat_target_name(target), NULL));
    for (size_t i = 0; i < COUNT(json); i++)
        vkmat_free(json[i]);
    vkmat_target_destroy(target);
    vkmat_target_destroy(reread);
    assert_ok(vkmat_probe(UINT32_MAX, &target));
    assert_null(target);
}

static void every_profile_opens_and_computes(void **state)
{
    (void)state;
    for (uint32_t i = 0; vkmat_target_builtin(i); i++) {
        char name[64];
        snprintf(name, sizeof name, "emu:%s", vkmat_target_builtin(i));
        assert_computes(open_device(name, NULL));
    }
    assert_computes(open_device("cpu", NULL));
    assert_int_equal(spy.fallible_calls, 0);
}

static void the_environment_names_the_default_device(void **state)
{
    (void)state;
    char saved[256];
    const char *given = getenv("VKMAT_DEVICE");
    snprintf(saved, sizeof saved, "%s", given ? given : "");
    setenv("VKMAT_DEVICE", "cpu", 1);
    vkmat_device *device = NULL;
    vkmat_status status = vkmat_device_open(NULL, &device);
    setenv("VKMAT_DEVICE", saved, 1);
    assert_ok(status);
    assert_string_equal(vkmat_target_name(vkmat_device_target(device)), "cpu");
    vkmat_device_close(device);
}

static void bad_options_are_refused_by_name(void **state)
{
    (void)state;
    typedef vkmat_device_options options;
    const vkmat_status invalid = VKMAT_ERROR_INVALID;
    assert_refused(try_open((options){.name = "no such GPU"}), invalid, "emu:PROFILE, 0: ");
    assert_refused(try_open((options){.name = "99"}), invalid, "no device matches '99'");
    assert_refused(try_open((options){.name = "emu:rdna9"}), invalid, "rdna3, rdna4");
    assert_refused(try_open((options){.disable = "f17"}), invalid, "unknown feature 'f17'");
    assert_refused(
        try_open((options){.name = "emu:vulkan-1.0-minimum", .spirv = VKMAT_SPIRV(1, 6)}),
        VKMAT_ERROR_UNSUPPORTED, "up to 1.0");
    assert_refused(try_open((options){.name = "emu:apple-m1", .subgroup_size = 32}),
                   VKMAT_ERROR_UNSUPPORTED, "needs subgroupSizeControl");
    assert_refused(try_open((options){.name = "emu:rdna3", .subgroup_size = 16}),
                   VKMAT_ERROR_UNSUPPORTED, "from 32 to 64");
    assert_ok(try_open((options){.name = "emu:rdna3", .subgroup_size = 32}));
    vkmat_device *device = NULL;
    assert_refused(vkmat_device_open(&(options){0}, &device), invalid, "struct_size");
}

static void a_machine_without_a_driver_is_told_what_to_do(void **state)
{
    (void)state;
    const vkmat_device_options first = {.name = "0"};
    fail_call("CreateInstance", 1, VK_ERROR_INCOMPATIBLE_DRIVER);
    assert_refused(try_open(first), VKMAT_ERROR_DEVICE, "no Vulkan driver was found: install");
    fail_call("EnumeratePhysicalDevices", 1, VK_ERROR_INITIALIZATION_FAILED);
    assert_refused(try_open(first), VKMAT_ERROR_DEVICE, "no Vulkan device was found: install");
}

/* ---- Other loaders and drivers, as replacements for single functions ---- */

#define NEXT(name) static PFN_vk##name next_##name
#define REPLACE(function, replacement)                                                             \
    if (strcmp(name, "vk" #function) == 0) {                                                       \
        next_##function = (PFN_vk##function)next;                                                  \
        return (PFN_vkVoidFunction)(replacement);                                                  \
    }
NEXT(CreateInstance);
NEXT(EnumeratePhysicalDevices);
NEXT(EnumerateDeviceExtensionProperties);
NEXT(CreateDevice);
NEXT(GetPhysicalDeviceProperties);

static VKAPI_ATTR VkResult VKAPI_CALL create_first_instance(const VkInstanceCreateInfo *info,
                                                            const VkAllocationCallbacks *allocator,
                                                            VkInstance *instance)
{
    if (info->pApplicationInfo->apiVersion != VK_API_VERSION_1_0)
        return VK_ERROR_INCOMPATIBLE_DRIVER;
    if (info->enabledExtensionCount)
        return VK_ERROR_EXTENSION_NOT_PRESENT;
    return next_CreateInstance(info, allocator, instance);
}

static PFN_vkVoidFunction as_first_loader(const char *name, PFN_vkVoidFunction next)
{
    REPLACE(CreateInstance, create_first_instance)
    return strcmp(name, "vkEnumerateInstanceVersion") == 0 ? NULL : next;
}

static void a_vulkan_1_0_loader_without_extensions_will_do(void **state)
{
    (void)state;
    spy.intercept = as_first_loader;
    vkmat_device *device = open_device(NULL, NULL);
    assert_int_equal(device->target.vulkan >> 12, VM_VULKAN(1, 0) >> 12);
    assert_int_equal(device->target.spirv, VKMAT_SPIRV(1, 0));
    assert_false(vkmat_target_has(&device->target, "shaderFloat16"));
    assert_computes(device);
}

static const char subset[] = "VK_KHR_portability_subset";
static bool portability_asked;

static VKAPI_ATTR VkResult VKAPI_CALL note_portability(const VkInstanceCreateInfo *info,
                                                       const VkAllocationCallbacks *allocator,
                                                       VkInstance *instance)
{
    portability_asked = false;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        if (strcmp(info->ppEnabledExtensionNames[i], "VK_KHR_portability_enumeration") == 0)
            portability_asked = info->flags & VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    return next_CreateInstance(info, allocator, instance);
}

static VKAPI_ATTR VkResult VKAPI_CALL list_if_asked(VkInstance instance, uint32_t *count,
                                                    VkPhysicalDevice *devices)
{
    return portability_asked ? next_EnumeratePhysicalDevices(instance, count, devices)
                             : VK_ERROR_INITIALIZATION_FAILED;
}

static VKAPI_ATTR VkResult VKAPI_CALL list_subset(VkPhysicalDevice physical, const char *layer,
                                                  uint32_t *count, VkExtensionProperties *listed)
{
    VkResult result = next_EnumerateDeviceExtensionProperties(physical, layer, count, listed);
    if (listed)
        memcpy(listed[*count].extensionName, subset, sizeof subset);
    ++*count;
    return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL require_subset(VkPhysicalDevice physical,
                                                     const VkDeviceCreateInfo *info,
                                                     const VkAllocationCallbacks *allocator,
                                                     VkDevice *device)
{
    const char *names[64];
    VkDeviceCreateInfo rest = *info;
    rest.ppEnabledExtensionNames = names;
    rest.enabledExtensionCount = 0;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        if (strcmp(info->ppEnabledExtensionNames[i], subset) != 0)
            names[rest.enabledExtensionCount++] = info->ppEnabledExtensionNames[i];
    assert_int_equal(rest.enabledExtensionCount + 1, info->enabledExtensionCount);
    return next_CreateDevice(physical, &rest, allocator, device);
}

static PFN_vkVoidFunction as_portability_driver(const char *name, PFN_vkVoidFunction next)
{
    REPLACE(CreateInstance, note_portability)
    REPLACE(EnumeratePhysicalDevices, list_if_asked)
    REPLACE(EnumerateDeviceExtensionProperties, list_subset)
    REPLACE(CreateDevice, require_subset)
    return next;
}

static void a_portability_driver_is_found_and_opened(void **state)
{
    (void)state;
    spy.intercept = as_portability_driver;
    assert_computes(open_device(NULL, NULL));
}

/* Stands for a software device that is listed first. Only its properties may be asked for. */
static char decoy;

static VKAPI_ATTR VkResult VKAPI_CALL list_decoy_first(VkInstance instance, uint32_t *count,
                                                       VkPhysicalDevice *devices)
{
    --*count;
    VkResult result = next_EnumeratePhysicalDevices(instance, count, devices + 1);
    devices[0] = (VkPhysicalDevice)&decoy;
    *count = 2;
    return result;
}

static VKAPI_ATTR void VKAPI_CALL describe_as_gpu(VkPhysicalDevice physical,
                                                  VkPhysicalDeviceProperties *properties)
{
    if (physical == (VkPhysicalDevice)&decoy) {
        *properties = (VkPhysicalDeviceProperties){.deviceType = VK_PHYSICAL_DEVICE_TYPE_CPU,
                                                   .deviceName = "decoy"};
        return;
    }
    next_GetPhysicalDeviceProperties(physical, properties);
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    snprintf(properties->deviceName, sizeof properties->deviceName, "Example RTX 4090");
}

static PFN_vkVoidFunction as_two_devices(const char *name, PFN_vkVoidFunction next)
{
    REPLACE(EnumeratePhysicalDevices, list_decoy_first)
    REPLACE(GetPhysicalDeviceProperties, describe_as_gpu)
    return next;
}

static void a_gpu_wins_and_is_found_by_index_or_part_of_its_name(void **state)
{
    (void)state;
    spy.intercept = as_two_devices;
    static const char *const names[] = {"e", "1", "rtx", "4090"};
    for (size_t i = 0; i < COUNT(names); i++)
        assert_ok(try_open((vkmat_device_options){.name = names[i]}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        spied_test(a_probe_describes_what_opens_and_can_be_emulated),
        spied_test(every_profile_opens_and_computes),
        spied_test(the_environment_names_the_default_device),
        spied_test(bad_options_are_refused_by_name),
        spied_test(a_machine_without_a_driver_is_told_what_to_do),
        spied_test(a_vulkan_1_0_loader_without_extensions_will_do),
        spied_test(a_portability_driver_is_found_and_opened),
        spied_test(a_gpu_wins_and_is_found_by_index_or_part_of_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
