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
static int (*clEnqueueCopyBuffer)(void *, void *, void *, size_t, size_t, size_t, unsigned, void *,
                                  void *);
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
        int (*syrk)(int, int, int, size_t, size_t, real, MATRIX, real, MATRIX, void **, void *);   \
        int (*trsm)(int, int, int, int, int, size_t, size_t, real, MATRIX, MATRIX, void **,        \
                    void *);                                                                       \
    }
static ROUTINES(float) f32;
static ROUTINES(double) f64;

/* From its C++ interface, which also takes a scratch buffer. The C one takes a cl_float2, which
 * builds against different OpenCL headers pass in different registers. */
#define COMPLEX_GEMM_SYMBOL(letter)                                                                \
    "_ZN7clblast4GemmISt7complexI" letter "EEENS_10StatusCodeENS_6LayoutENS_9TransposeES5_mmmT_"   \
    "P7_cl_memmmS8_mmS6_S8_mmPP17_cl_command_queuePP9_cl_eventS8_"
#define COMPLEX_GEMM(name, scalar)                                                                 \
    static int (*(name))(int, int, int, size_t, size_t, size_t, scalar, MATRIX, MATRIX, scalar,    \
                         MATRIX, void **, void *, void *)
COMPLEX_GEMM(cgemm, float _Complex);
COMPLEX_GEMM(zgemm, double _Complex);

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
    REQUIRE(library, clEnqueueCopyBuffer);
    REQUIRE(library, clReleaseMemObject);
    REQUIRE(library, clFinish);
    worker_require(library, "CLBlastSgemm", &f32.gemm);
    worker_require(library, "CLBlastSgemv", &f32.gemv);
    worker_require(library, "CLBlastSgemmStridedBatched", &f32.batched);
    worker_require(library, "CLBlastDgemm", &f64.gemm);
    worker_require(library, "CLBlastDgemv", &f64.gemv);
    worker_require(library, "CLBlastDgemmStridedBatched", &f64.batched);
    worker_require(library, "CLBlastSsyrk", &f32.syrk);
    worker_require(library, "CLBlastDsyrk", &f64.syrk);
    worker_require(library, "CLBlastStrsm", &f32.trsm);
    worker_require(library, "CLBlastDtrsm", &f64.trsm);
    worker_require(library, COMPLEX_GEMM_SYMBOL("f"), &cgemm);
    worker_require(library, COMPLEX_GEMM_SYMBOL("d"), &zgemm);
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
    if (!blas_has_type(&operands->problem))
        return "it has no product of this type that sums in 32 bits";
    /* CLBlast reads D even when beta is 0, so it must not start as NaN. */
    memset(operands->d, 0x3f, operands->d_bytes);
    a = upload(operands->a, operands->a_bytes);
    b = operands->b_bytes ? upload(operands->b, operands->b_bytes) : NULL;
    d = upload(operands->d, operands->d_bytes);
    return NULL;
}

#define MULTIPLY(gemm, ...)                                                                        \
    (gemm)(ROW_MAJOR, l.op_a, l.op_b, m, n, k, 1, a, 0, l.lda, b, 0, l.ldb, 0, d, 0, n, &queue,    \
           __VA_ARGS__)
#define COMPUTE(routines)                                                                            \
    (p->routine == SYRK   ? (routines).syrk(ROW_MAJOR, LOWER, l.op_a, n, k, 1, a, 0, l.lda, 0, d, 0, \
                                            n, &queue, NULL)                                         \
     : p->routine == TRSM ? (routines).trsm(ROW_MAJOR, LEFT, LOWER, l.op_a, NON_UNIT, m, n, 1, a,    \
                                            0, l.lda, d, 0, n, &queue, NULL)                         \
     : p->batch > 1                                                                                  \
         ? (routines).batched(ROW_MAJOR, l.op_a, l.op_b, m, n, k, 1, a, 0, l.lda, m * k, b, 0,       \
                              l.ldb, k * n, 0, d, 0, n, m * n, p->batch, &queue, NULL)               \
     : m == 1 ? (routines).gemv(ROW_MAJOR, l.gemv_op, l.b_rows, l.ldb, 1, b, 0, l.ldb, a, 0, 1, 0,   \
                                d, 0, 1, &queue, NULL)                                               \
              : MULTIPLY((routines).gemm, NULL))

static int enqueue(const struct problem *p)
{
    struct blas_layout l = blas_layout(p);
    size_t m = p->m, n = p->n, k = p->k;
    /* BLAS solves in place. */
    if (p->routine == TRSM)
        must(clEnqueueCopyBuffer(queue, b, d, 0, 0, loaded->d_bytes, 0, NULL, NULL));
    if (problem_is_complex(p))
        return p->type == VKMAT_C128 ? MULTIPLY(zgemm, NULL, NULL) : MULTIPLY(cgemm, NULL, NULL);
    return p->type == VKMAT_F64 ? COMPUTE(f64) : COMPUTE(f32);
}

static void run(int count)
{
    while (count--) {
        must(enqueue(&loaded->problem));
        if (!loaded->problem.queued || !count)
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
    if (b)
        clReleaseMemObject(b);
    clReleaseMemObject(d);
    a = NULL;
}

const struct library clblast_library = {"clblast", open_device, load, run, read_result, unload};
