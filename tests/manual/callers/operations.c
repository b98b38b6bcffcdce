/* The fragment of docs/operations.md. */
#include "caller.h"

int main(void)
{
    float result[2];
    vkmat_view gate = vkmat_host_matrix((float[]){0, 30}, VKMAT_F32, 1, 2);
    vkmat_view up = vkmat_host_matrix((float[]){5, 2}, VKMAT_F32, 1, 2);
    vkmat_view hidden = vkmat_host_matrix(result, VKMAT_F32, 1, 2);
    vkmat_device *device;
    check(vkmat_device_open(NULL, &device));
#include "map.c"
    check(status);
    assert(result[0] == 0 && fabsf(result[1] - 60) < 1e-3f);
    vkmat_device_close(device);
}
