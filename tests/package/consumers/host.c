/* A program that calls Vulkan itself, before and after it uses vkmat. Neither may disturb the
 * other's entry points. */
#ifdef HOST_USES_VOLK
#include <volk.h>
#else
#include <vulkan/vulkan.h>
#endif

/* The main() of samples/first.c. */
int multiply(void);

int main(void)
{
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    VkInstance instance;
#ifdef HOST_USES_VOLK
    if (volkInitialize() || vkCreateInstance(&info, NULL, &instance))
        return 2;
    volkLoadInstance(instance);
#else
    if (vkCreateInstance(&info, NULL, &instance))
        return 2;
#endif
    int failed = multiply();
#ifdef HOST_USES_VOLK
    failed |= volkGetLoadedInstance() != instance;
#endif
    uint32_t devices = 0;
    failed |= vkEnumeratePhysicalDevices(instance, &devices, NULL) || !devices;
    vkDestroyInstance(instance, NULL);
    return failed;
}
