/* The fragment of docs/quantised.md. */
#include "caller.h"

#include <string.h>

int main(void)
{
    enum { n = 2, k = 256 };
    float inputs[k] = {1}, outputs[n];
    uint8_t bytes[n * 144];
    memset(bytes, 0x35, sizeof bytes);
    vkmat_view x = vkmat_host_matrix(inputs, VKMAT_F32, 1, k);
    vkmat_view y = vkmat_host_matrix(outputs, VKMAT_F32, 1, n);
#include "format.c"
    vkmat_device *device;
    vkmat_report report = VKMAT_REPORT();
    check(vkmat_device_open(NULL, &device));
    check(vkmat_gemm(device, &args));
    check(vkmat_gemm_check(&args, NULL, &report));
    assert(outputs[0] != 0 && report.verdict == VKMAT_VERDICT_PASSED);
    vkmat_device_close(device);
}
