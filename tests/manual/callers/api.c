/* Calls the examples of docs/api.md. */
#include "layer.c"

#include "check.c"

#include "power.c"

#include "time.c"

#include "emulated.c"

int main(void)
{
    static float x[8 * 96] = {2}, scales[40] = {0.5f}, y[8 * 40], shear[] = {1, 1, 0, 1};
    static const int8_t weights[40 * 96] = {100};
    vkmat_gemm_args args = layer(x, weights, scales, y);
    vkmat_view matrix = vkmat_host_matrix(shear, VKMAT_F32, 2, 2);
    vkmat_device *device = NULL;
    bool right = !open_emulated(&device) && multiply_and_check(device, &args) && y[0] > 99 &&
                 !fourth_power(device, &matrix) && shear[1] == 4;
    vkmat_device_close(device);
    return !right;
}
