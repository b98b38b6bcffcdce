/* Choosing the backend that a device's name stands for. */
#include "base/platform.h"
#include "runtime/backend.h"
#include "vk/open.h"

#include <stdlib.h>
#include <string.h>

static vkmat_status start_named(vkmat_device *device, const char *name,
                                const vkmat_device_options *options)
{
    static const char emulated[] = "emu:";
    if (strcmp(name, "cpu") == 0)
        return vm_reference_start(device, options);
    if (strncmp(name, emulated, strlen(emulated)) == 0)
        return vm_emulation_start(device, name + strlen(emulated), options);
    return vm_vk_start(device, name, options);
}

static vkmat_status start(vkmat_device *device, const vkmat_device_options *options)
{
    if (options->name && *options->name)
        return start_named(device, options->name, options);
    char *name = NULL;
    VM_TRY(vm_environment("VKMAT_DEVICE", &name));
    vkmat_status status = start_named(device, name ? name : "", options);
    free(name);
    return status;
}

vkmat_status vkmat_device_open(const vkmat_device_options *options, vkmat_device **device)
{
    VM_REQUIRE(device);
    vkmat_device_options ours;
    VM_TRY(vm_read_options("vkmat_device_options", options, &ours, sizeof ours));
    vkmat_device *created = NULL;
    VM_TRY(vm_device_create(&created));
    vkmat_status status = start(created, &ours);
    if (status == VKMAT_OK)
        *device = created;
    else
        vkmat_device_close(created);
    return status;
}
