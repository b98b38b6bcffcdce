/* Takes the place of libvkmat's product: a device that is lost after it has begun to write D. */
#include <math.h>
#include <vkmat/gemm.h>

vkmat_status vkmat_gemm(vkmat_device *device, const vkmat_gemm_args *args)
{
    (void)device;
    ((float *)args->d.host)[args->d.offset] = NAN;
    return VKMAT_ERROR_DEVICE_LOST;
}
