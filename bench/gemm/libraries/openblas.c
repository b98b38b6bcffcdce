/* OpenBLAS: on a software driver, what the same cores can do without one. */
#include "libraries/blas.h"
#include "libraries/library.h"

#define MATRIX void *, int /* data, leading dimension */
#define ROUTINES(real)                                                                             \
    struct {                                                                                       \
        void (*gemm)(int, int, int, int, int, int, real, MATRIX, MATRIX, real, MATRIX);            \
        void (*gemv)(int, int, int, int, real, MATRIX, MATRIX, real, MATRIX);                      \
    }
static ROUTINES(float) f32;
static ROUTINES(double) f64;

static const struct operands *loaded;

static void open_library(json_t *reply)
{
    char *(*openblas_get_config)(void);
    void *library = worker_open_library("libopenblas.so.0");
    REQUIRE(library, openblas_get_config);
    worker_require(library, "cblas_sgemm", &f32.gemm);
    worker_require(library, "cblas_sgemv", &f32.gemv);
    worker_require(library, "cblas_dgemm", &f64.gemm);
    worker_require(library, "cblas_dgemv", &f64.gemv);
    json_object_set_new(reply, "device", json_string(openblas_get_config()));
}

static const char *load(const struct operands *operands, json_t *reply)
{
    vkmat_type type = operands->problem.type;
    (void)reply;
    loaded = operands;
    return type == VKMAT_F32 || type == VKMAT_F64 ? NULL : "it has no product of this type";
}

#define MULTIPLY(routines)                                                                         \
    (p->m == 1                                                                                     \
         ? (routines).gemv(ROW_MAJOR, l.gemv_op, l.b_rows, l.ldb, 1, b, l.ldb, a, 1, 0, d, 1)      \
         : (routines).gemm(ROW_MAJOR, l.op_a, l.op_b, p->m, p->n, p->k, 1, a, l.lda, b, l.ldb, 0,  \
                           d, p->n))

static void multiply(const struct problem *p, size_t index)
{
    struct blas_layout l = blas_layout(p);
    char *a = (char *)loaded->a + loaded->a_bytes / p->batch * index;
    char *b = (char *)loaded->b + loaded->b_bytes / p->batch * index;
    char *d = (char *)loaded->d + loaded->d_bytes / p->batch * index;
    p->type == VKMAT_F64 ? MULTIPLY(f64) : MULTIPLY(f32);
}

static void run(int count)
{
    while (count--)
        for (int index = 0; index < loaded->problem.batch; index++)
            multiply(&loaded->problem, index);
}

const struct library openblas_library = {"openblas", open_library, load, run};
