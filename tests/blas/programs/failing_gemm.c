/* Takes the place of libvkmat's product: a device that is lost after it has begun to write D's
 * diagonal, which is in either triangle. */
#include <math.h>
#include <vkmat/gemm.h>

vkmat_status vkmat_gemm(vkmat_device *device, const vkmat_gemm_args *args)
{
    (void)device;
    const vkmat_view *d = &args->d;
    for (int64_t i = 0; i < d->shape[1] && i < d->shape[2]; i++)
        ((float *)d->host)[d->offset + i * (d->stride[1] + d->stride[2])] = NAN;
    return VKMAT_ERROR_DEVICE_LOST;
}
