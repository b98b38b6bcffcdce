/* Lending device memory to the host operands of one call. */
#ifndef VM_RUNTIME_STAGING_H
#define VM_RUNTIME_STAGING_H

#include <vkmat/device.h>

/* Starts zeroed, but for the device. */
typedef struct vm_staging {
    vkmat_device *device;
    struct vm_staged *items;
    size_t count, capacity;
} vm_staging;

typedef enum vm_direction { VM_IN = 1, VM_OUT = 2, VM_IN_OUT = 3 } vm_direction;

/* Replaces a checked host view with one in a temporary buffer, laid out as vkmat_upload does, with
 * broadcasts kept as zero strides. Absent, empty and resident views stay as they are. */
vkmat_status vm_stage(vm_staging *staging, vkmat_view *view, vm_direction direction);

/* With `status` VKMAT_OK, copies the outputs back. Always frees the buffers, and returns the first
 * error. */
vkmat_status vm_staging_finish(vm_staging *staging, vkmat_status status);

#endif
