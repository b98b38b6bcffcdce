#include <stdio.h>
#include <vkmat/vkmat.h>

int main(void)
{
    float a[2][3] = {{1, 2, 3}, {4, 5, 6}}, b[3][2] = {{1, 0}, {0, 1}, {1, 1}}, d[2][2];
    vkmat_gemm_args args = VKMAT_GEMM_ARGS(.a = vkmat_host_matrix(a, VKMAT_F32, 2, 3),
                                           .b = vkmat_host_matrix(b, VKMAT_F32, 3, 2),
                                           .d = vkmat_host_matrix(d, VKMAT_F32, 2, 2));
    vkmat_device *device = NULL;
    bool failed = vkmat_device_open(NULL, &device) || vkmat_gemm(device, &args);
    if (failed)
        fprintf(stderr, "%s\n", vkmat_error_message());
    else
        printf("%g %g\n%g %g\n", d[0][0], d[0][1], d[1][0], d[1][1]);
    vkmat_device_close(device);
    return failed;
}
