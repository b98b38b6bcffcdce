/* OpenBLAS: on a software driver, what the same cores can do without one. */
#include "libraries/blas.h"
#include "libraries/library.h"

#include <string.h>

#define MATRIX void *, int /* data, leading dimension */
#define ROUTINES(real)                                                                             \
    struct {                                                                                       \
        void (*gemm)(int, int, int, int, int, int, real, MATRIX, MATRIX, real, MATRIX);            \
        void (*gemv)(int, int, int, int, real, MATRIX, MATRIX, real, MATRIX);                      \
        void (*syrk)(int, int, int, int, int, real, MATRIX, real, MATRIX);                         \
        void (*trsm)(int, int, int, int, int, int, int, real, MATRIX, MATRIX);                     \
    }
static ROUTINES(float) f32;
static ROUTINES(double) f64;
static ROUTINES(const void *) c64, c128;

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
    worker_require(library, "cblas_ssyrk", &f32.syrk);
    worker_require(library, "cblas_dsyrk", &f64.syrk);
    worker_require(library, "cblas_strsm", &f32.trsm);
    worker_require(library, "cblas_dtrsm", &f64.trsm);
    worker_require(library, "cblas_cgemm", &c64.gemm);
    worker_require(library, "cblas_zgemm", &c128.gemm);
    json_object_set_new(reply, "device", json_string(openblas_get_config()));
}

static const char *load(const struct operands *operands, json_t *reply)
{
    (void)reply;
    loaded = operands;
    return blas_has_type(&operands->problem) ? NULL : "it has no product of this type";
}

#define MULTIPLY(routines, one, zero)                                                              \
    (routines).gemm(ROW_MAJOR, l.op_a, l.op_b, p->m, p->n, p->k, one, a, l.lda, b, l.ldb, zero, d, \
                    p->n)
#define COMPUTE(routines)                                                                          \
    (p->routine == SYRK                                                                            \
         ? (routines).syrk(ROW_MAJOR, LOWER, l.op_a, p->n, p->k, 1, a, l.lda, 0, d, p->n)          \
     : p->routine == TRSM ? (routines).trsm(ROW_MAJOR, LEFT, LOWER, l.op_a, NON_UNIT, p->m, p->n,  \
                                            1, a, l.lda, d, p->n)                                  \
     : p->m == 1                                                                                   \
         ? (routines).gemv(ROW_MAJOR, l.gemv_op, l.b_rows, l.ldb, 1, b, l.ldb, a, 1, 0, d, 1)      \
         : MULTIPLY(routines, 1, 0))

static void multiply(const struct problem *p, size_t index)
{
    struct blas_layout l = blas_layout(p);
    char *a = (char *)loaded->a + loaded->a_bytes / p->batch * index;
    char *b = (char *)loaded->b + loaded->b_bytes / p->batch * index;
    char *d = (char *)loaded->d + loaded->d_bytes / p->batch * index;
    /* BLAS solves in place. */
    if (p->routine == TRSM)
        memcpy(d, b, loaded->d_bytes);
    if (p->type == VKMAT_C64)
        MULTIPLY(c64, ((float[]){1, 0}), (float[2]){0});
    else if (p->type == VKMAT_C128)
        MULTIPLY(c128, ((double[]){1, 0}), (double[2]){0});
    else
        p->type == VKMAT_F64 ? COMPUTE(f64) : COMPUTE(f32);
}

static void run(int count)
{
    while (count--)
        for (int index = 0; index < loaded->problem.batch; index++)
            multiply(&loaded->problem, index);
}

const struct library openblas_library = {"openblas", open_library, load, run};
