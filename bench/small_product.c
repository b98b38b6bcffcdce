/* The C side of from_python.py. For each line of input, which names a way to multiply two 64x64
 * matrices, it prints the median microseconds of one product. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vkmat/vkmat.h>

enum { SIDE = 64, SAMPLES = 101, IN_A_QUEUE = 20 };

static float a[SIDE][SIDE], d[SIDE][SIDE];
static vkmat_device *device;
static vkmat_stream *stream;
static vkmat_gemm_args on_host, resident;

static void require(vkmat_status status)
{
    if (status == VKMAT_OK)
        return;
    (void)fprintf(stderr, "%s\n", vkmat_error_message());
    exit(1);
}

static double microseconds(void)
{
    struct timespec now;
    (void)timespec_get(&now, TIME_UTC);
    return (double)(now.tv_sec % 100000) * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Returns how many products it made. */
static int multiply(const char *way)
{
    if (strcmp(way, "queued") != 0) {
        require(vkmat_gemm(device, strcmp(way, "host") == 0 ? &on_host : &resident));
        if (strcmp(way, "read") == 0)
            require(vkmat_download(&resident.d, &on_host.d));
        return 1;
    }
    for (int i = 0; i < IN_A_QUEUE; i++)
        require(vkmat_stream_gemm(stream, &resident));
    require(vkmat_stream_submit(stream));
    require(vkmat_stream_wait(stream, VKMAT_WAIT_FOREVER));
    return IN_A_QUEUE;
}

static int by_value(const void *left, const void *right)
{
    double x = *(const double *)left, y = *(const double *)right;
    return (x > y) - (x < y);
}

static double median_time(const char *way)
{
    double times[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        double start = microseconds();
        int count = multiply(way);
        times[i] = (microseconds() - start) / count;
    }
    qsort(times, SAMPLES, sizeof *times, by_value);
    return times[SAMPLES / 2];
}

int main(void)
{
    for (int i = 0; i < SIDE * SIDE; i++)
        a[i / SIDE][i % SIDE] = (float)(i % 7);
    vkmat_view factor = vkmat_host_matrix(a, VKMAT_F32, SIDE, SIDE);
    on_host = (vkmat_gemm_args)VKMAT_GEMM_ARGS(.a = factor, .b = factor,
                                               .d = vkmat_host_matrix(d, VKMAT_F32, SIDE, SIDE));
    resident = on_host;
    require(vkmat_device_open(NULL, &device));
    require(vkmat_stream_create(device, &stream));
    require(vkmat_upload(device, &factor, &resident.a));
    require(vkmat_upload(device, &factor, &resident.b));
    require(vkmat_upload(device, &on_host.d, &resident.d));
    for (char way[16]; scanf("%15s", way) == 1; (void)fflush(stdout))
        printf("%.2f\n", median_time(way));
    vkmat_buffer_destroy(resident.a.buffer);
    vkmat_buffer_destroy(resident.b.buffer);
    vkmat_buffer_destroy(resident.d.buffer);
    vkmat_stream_destroy(stream);
    vkmat_device_close(device);
    return 0;
}
