/* A clock, a device and a BLAS. The two compute nothing, but each call moves the clock on by the
 * seconds in a variable, so what the default rule learns is the same on every machine. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <vkmat/gemm.h>

static double now = 1;

VKMAT_API int clock_gettime(clockid_t clock, struct timespec *time) /* NOLINT(*-parameter-name) */
{
    (void)clock;
    time->tv_sec = (time_t)now;
    time->tv_nsec = (long)(1e9 * (now - (double)time->tv_sec));
    return 0;
}

static void take(const char *variable)
{
    now += strtod(getenv(variable), NULL);
    putchar(variable[0]);
    (void)fflush(stdout);
}

vkmat_status vkmat_gemm(vkmat_device *device, const vkmat_gemm_args *args)
{
    (void)device, (void)args;
    take("DEVICE_SECONDS");
    return getenv("DEVICE_REFUSES") ? VKMAT_ERROR_UNSUPPORTED : VKMAT_OK;
}

#define ROUTINE(name)                                                                              \
    VKMAT_API void name(void);                                                                     \
    void name(void)                                                                                \
    {                                                                                              \
        take("HOST_SECONDS");                                                                      \
    }

ROUTINE(sgemm_)
ROUTINE(zgemm_)
ROUTINE(chemm_)
ROUTINE(dsyrk_)
ROUTINE(cher2k_)
ROUTINE(strmm_)
ROUTINE(ztrsm_)
