/* The fragments of docs/programs.md. */
#include "caller.h"

static vkmat_buffer *buffers[3];

static vkmat_gemm_args layer_for(int64_t rows)
{
    return (
        vkmat_gemm_args)VKMAT_GEMM_ARGS(.a = vkmat_buffer_matrix(buffers[0], VKMAT_F32, rows, 8),
                                        .b = vkmat_buffer_matrix(buffers[1], VKMAT_F32, 8, 8),
                                        .d = vkmat_buffer_matrix(buffers[2], VKMAT_F32, rows, 8));
}

int main(void)
{
    float shear[] = {1, 1, 0, 1};
    vkmat_view matrix = vkmat_host_matrix(shear, VKMAT_F32, 2, 2);
    vkmat_device *device;
    check(vkmat_device_open(NULL, &device));
#include "stream.c"
    assert(shear[1] == 4);
#include "plan.c"
    assert(seconds > 0);

    for (int i = 0; i < 3; i++)
        check(vkmat_buffer_create(device, sizeof(float[64][8]), &buffers[i]));
#include "ahead.c"
    vkmat_gemm_args between = layer_for(37);
    check(vkmat_stream_gemm(stream, &between));

    vkmat_stream_destroy(stream);
    vkmat_plan_destroy(plan);
    vkmat_buffer_destroy(x.buffer);
    vkmat_buffer_destroy(y.buffer);
    for (int i = 0; i < 3; i++)
        vkmat_buffer_destroy(buffers[i]);
    vkmat_device_close(device);
}
