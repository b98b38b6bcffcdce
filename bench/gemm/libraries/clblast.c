/* CLBlast, as it comes, on the first OpenCL device. */
#include "libraries/blas.h"
#include "libraries/library.h"

#include <string.h>

enum { CL_DEVICE_NAME = 0x102b, CL_MEM_COPY_HOST_PTR = 1 << 5 };
#define CL_DEVICE_TYPE_ALL 0xffffffffu

static int (*clGetPlatformIDs)(unsigned, void **, unsigned *);
static int (*clGetDeviceIDs)(void *, uint64_t, unsigned, void **, unsigned *);
static int (*clGetDeviceInfo)(void *, unsigned, size_t, void *, size_t *);
static void *(*clCreateContext)(void *, unsigned, void **, void *, void *, int *);
static void *(*clCreateCommandQueue)(void *, void *, uint64_t, int *);
static void *(*clCreateBuffer)(void *, uint64_t, size_t, void *, int *);
static int (*clEnqueueReadBuffer)(void *, void *, unsigned, size_t, size_t, void *, unsigned,
                                  void *, void *);
static int (*clReleaseMemObject)(void *);
static int (*clFinish)(void *);

#define MATRIX void *, size_t, size_t /* buffer, offset, leading dimension */
#define ROUTINES(real)                                                                             \
    struct {                                                                                       \
        int (*gemm)(int, int, int, size_t, size_t, size_t, real, MATRIX, MATRIX, real, MATRIX,     \
                    void **, void *);                                                              \
        int (*gemv)(int, int, size_t, size_t, real, MATRIX, MATRIX, real, MATRIX, void **,         \
                    void *);                                                                       \
        int (*batched)(int, int, int, size_t, size_t, size_t, real, MATRIX, size_t, MATRIX,        \
                       size_t, real, MATRIX, size_t, size_t, void **, void *);                     \
    }
static ROUTINES(float) f32;
static ROUTINES(double) f64;

static void *context, *queue, *a, *b, *d;
static const struct operands *loaded;

static void must(int status)
{
    char message[64];
    if (!status)
        return;
    snprintf(message, sizeof message, "OpenCL or CLBlast error %d", status);
    worker_fail("failed", message);
}

static void find_functions(void)
{
    void *library = worker_open_library("libclblast.so.1");
    REQUIRE(library, clGetPlatformIDs);
    REQUIRE(library, clGetDeviceIDs);
    REQUIRE(library, clGetDeviceInfo);
    REQUIRE(library, clCreateContext);
    REQUIRE(library, clCreateCommandQueue);
    REQUIRE(library, clCreateBuffer);
    REQUIRE(library, clEnqueueReadBuffer);
    REQUIRE(library, clReleaseMemObject);
    REQUIRE(library, clFinish);
    worker_require(library, "CLBlastSgemm", &f32.gemm);
    worker_require(library, "CLBlastSgemv", &f32.gemv);
    worker_require(library, "CLBlastSgemmStridedBatched", &f32.batched);
    worker_require(library, "CLBlastDgemm", &f64.gemm);
    worker_require(library, "CLBlastDgemv", &f64.gemv);
    worker_require(library, "CLBlastDgemmStridedBatched", &f64.batched);
}

static void open_device(json_t *reply)
{
    void *platform, *device;
    char name[256];
    int status;
    find_functions();
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        worker_fail("absent", "there is no OpenCL device");
    must(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    must(status);
    queue = clCreateCommandQueue(context, device, 0, &status);
    must(status);
    json_object_set_new(reply, "device", json_string(name));
}

static void *upload(void *data, size_t bytes)
{
    int status;
    void *buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, data, &status);
    must(status);
    return buffer;
}

static const char *load(const struct operands *operands, json_t *reply)
{
    (void)reply;
    loaded = operands;
    if (operands->problem.type != VKMAT_F32 && operands->problem.type != VKMAT_F64)
        return "it has no product of this type that sums in 32 bits";
    /* CLBlast reads D even when beta is 0, so it must not start as NaN. */
    memset(operands->d, 0x3f, operands->d_bytes);
    a = upload(operands->a, operands->a_bytes);
    b = upload(operands->b, operands->b_bytes);
    d = upload(operands->d, operands->d_bytes);
    return NULL;
}

#define MULTIPLY(routines)                                                                         \
    (p->batch > 1                                                                                  \
         ? (routines).batched(ROW_MAJOR, l.op_a, l.op_b, m, n, k, 1, a, 0, l.lda, m * k, b, 0,     \
                              l.ldb, k * n, 0, d, 0, n, m * n, p->batch, &queue, NULL)             \
     : m == 1 ? (routines).gemv(ROW_MAJOR, l.gemv_op, l.b_rows, l.ldb, 1, b, 0, l.ldb, a, 0, 1, 0, \
                                d, 0, 1, &queue, NULL)                                             \
              : (routines).gemm(ROW_MAJOR, l.op_a, l.op_b, m, n, k, 1, a, 0, l.lda, b, 0, l.ldb,   \
                                0, d, 0, n, &queue, NULL))

static void run(int count)
{
    const struct problem *p = &loaded->problem;
    struct blas_layout l = blas_layout(p);
    size_t m = p->m, n = p->n, k = p->k;
    while (count--) {
        must(p->type == VKMAT_F64 ? MULTIPLY(f64) : MULTIPLY(f32));
        if (!p->queued || !count)
            must(clFinish(queue));
    }
}

static void read_result(void)
{
    must(clEnqueueReadBuffer(queue, d, true, 0, loaded->d_bytes, loaded->d, 0, NULL, NULL));
}

static void unload(void)
{
    if (!a)
        return;
    clReleaseMemObject(a);
    clReleaseMemObject(b);
    clReleaseMemObject(d);
    a = NULL;
}

const struct library clblast_library = {"clblast", open_device, load, run, read_result, unload};
