/* A program linked against libvkmat_blas alone. Each argument is a step; a wrong result is exit 1.
 */
#define _POSIX_C_SOURCE 200809L
#include "blas.h"

#include <dlfcn.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

enum { M = 67, N = 5, K = 7, STEP = 70, SIZE = STEP * STEP, THREADS = 4 };

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    (void)fprintf(stderr, "wrong: %s\n", what);
    _Exit(1);
}

static int place(bool by_rows, int row, int column)
{
    return by_rows ? row * STEP + column : column * STEP + row;
}

static void fill(float *values, int seed)
{
    for (int i = 0; i < SIZE; i++)
        values[i] = (float)((i * seed + i / 13) % 9 - 4);
}

/* The low bits of `variant` choose the layout, the transposes and whether beta is 0. */
static void gemm(int variant)
{
    bool by_rows = variant & 1;
    bool trans_a = variant & 2;
    bool trans_b = variant & 4;
    float beta = variant & 8 ? 0 : 3;
    float a[SIZE], b[SIZE], c[SIZE], wanted[SIZE];
    fill(a, 5 + variant);
    fill(b, 7);
    fill(c, 11);
    fill(wanted, 11);
    for (int i = 0; i < M * N; i++) {
        int at = place(by_rows, i / N, i % N);
        c[at] = beta == 0 ? NAN : c[at];
        wanted[at] *= beta;
        for (int k = 0; k < K; k++)
            wanted[at] +=
                2 * a[place(by_rows != trans_a, i / N, k)] * b[place(by_rows != trans_b, k, i % N)];
    }
    cblas_sgemm(by_rows ? CblasRowMajor : CblasColMajor, CblasNoTrans + trans_a,
                CblasNoTrans + trans_b, M, N, K, 2, a, STEP, b, STEP, beta, c, STEP);
    for (int i = 0; i < SIZE; i++)
        require(c[i] == wanted[i], "sgemm");
}

static void one_gemm(void)
{
    gemm(0);
}

static void every_gemm(void)
{
    for (int variant = 0; variant < 16; variant++)
        gemm(variant);
}

static void gemv(void)
{
    const float a[] = {1, 2, 3, NAN, 4, 5, 6};
    const float x[] = {100, NAN, 10, NAN, 1};
    float y[] = {1, -1, 2};
    cblas_sgemv(CblasRowMajor, CblasNoTrans, 2, 3, 1, a, 4, x, -2, 1000, y, 2);
    require(y[0] == 1321 && y[1] == -1 && y[2] == 2654, "cblas_sgemv");
    sgemv_("n", &(int){3}, &(int){2}, &(float){1}, a, &(int){4}, x, &(int){2}, &(float){0}, y,
           &(int){-1});
    require(y[0] == 360 && y[1] == 250 && y[2] == 140, "sgemv_");
}

static void doubles(void)
{
    const double a[] = {1 + 0x1p-40, 2};
    double c = 1;
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, 1, 1, 2, 1, a, 2, (double[]){1, 3}, 2, 2,
                &c, 1);
    require(c == 9 + 0x1p-40, "dgemm");
}

static void unread_operands(void)
{
    float c = 3;
    cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 1, 1, 1, 0, NULL, 1, NULL, 1, 2, &c, 1);
    cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 1, 1, 0, 1, NULL, 1, NULL, 1, 2, &c, 1);
    cblas_sgemv(CblasColMajor, CblasNoTrans, 1, 0, 1, NULL, 1, NULL, 1, 0, &c, 1);
    require(c == 12, "alpha 0, K 0 and an empty GEMV");
}

static void flags(void)
{
    feclearexcept(FE_ALL_EXCEPT);
    gemm(0);
    require(!fetestexcept(FE_ALL_EXCEPT), "floating-point flags");
}

/* Two members that share B, with a gap between their results. */
static void batch(void)
{
    const float a[] = {1, 2, NAN, 3, 4};
    const float b[] = {1, 10, 100, 1000};
    float c[] = {1, 1, -1, 2, 2};
    cblas_sgemm_batch_strided(CblasRowMajor, CblasNoTrans, CblasTrans, 1, 2, 2, 1, a, 2, 3, b, 2, 0,
                              0.5f, c, 2, 3, 2);
    require(c[0] == 21.5 && c[1] == 2100.5 && c[2] == -1 && c[3] == 44 && c[4] == 4301, "a batch");
}

/* Each of these reads the matrix that it overwrites. */
static void triangles(void)
{
    const float a[] = {2, NAN, 3, 4};
    float b[] = {1, 10, 100, 1000};
    cblas_strmm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, 2, 2, 1, a, 2, b,
                2);
    require(b[0] == 2 && b[1] == 20 && b[2] == 403 && b[3] == 4030, "strmm");
    cblas_strsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, 2, 2, 2, a, 2, b,
                2);
    require(b[0] == 2 && b[1] == 20 && b[2] == 200 && b[3] == 2000, "strsm");
    cblas_ssyrk(CblasRowMajor, CblasUpper, CblasNoTrans, 2, 1, 1, &a[2], 1, 2, b, 2);
    require(b[0] == 13 && b[1] == 52 && b[2] == 200 && b[3] == 4016, "ssyrk");
}

/* C's other triangle lies in a page that may not be touched. */
static void triangle_before_a_shut_page(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = aligned_alloc(page, 3 * page);
    require(memory && mprotect(memory + page, page, PROT_NONE) == 0, "mprotect");
    float *c = (float *)(memory + page) - 1;
    int step = (int)(page / sizeof *c) + 1;
    c[0] = 1, c[step] = 2, c[step + 1] = 3;
    cblas_ssyrk(CblasRowMajor, CblasLower, CblasNoTrans, 2, 1, 1, (float[]){10, 100}, 1, 1, c,
                step);
    require(c[0] == 101 && c[step] == 1002 && c[step + 1] == 10003, "ssyrk beside a shut page");
    require(mprotect(memory + page, page, PROT_READ | PROT_WRITE) == 0, "mprotect");
    free(memory);
}

static double one_and_a_little(int rounding)
{
    double c = 0;
    fesetround(rounding);
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, 1, 1, 2, 1, (double[]){1, 0x1p-60}, 2,
                (double[]){1, 1}, 2, 0, &c, 1);
    return c;
}

static void rounding(void)
{
    require(one_and_a_little(FE_UPWARD) == 1 + 0x1p-52, "rounding upward");
    require(one_and_a_little(FE_TONEAREST) == 1, "rounding to nearest afterwards");
}

/* As interval arithmetic does it. */
static void rounding_of_sse_alone(void)
{
#ifdef __SSE2__
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
#else
    fesetround(FE_UPWARD);
#endif
    const float a[] = {1, 0x1p-30F}, b[] = {1, 1};
    float c = 0;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 1, 2, 1, a, 2, b, 1, 0, &c, 1);
    fesetround(FE_TONEAREST);
    require(c == 1 + 0x1p-23F, "rounding upward");
}

static void plugins(void)
{
    const char *const variables[] = {"FIRST_PLUGIN", "SECOND_PLUGIN", "FIRST_PLUGIN"};
    for (size_t i = 0; i < 3; i++) {
        void *plugin = dlopen(getenv(variables[i]), RTLD_NOW | RTLD_LOCAL);
        float (*multiply)(void) = NULL;
        *(void **)&multiply = plugin ? dlsym(plugin, "multiply") : NULL;
        require(multiply, "the plug-in");
        multiply();
    }
}

static void bad_arguments(void)
{
    float c = 3;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 1, 2, 1, &c, 1, &c, 1, 0, &c, 1);
    sgemv_("N", &(int){1}, &(int){1}, &c, &c, &(int){1}, &c, &(int){0}, &c, &c, &(int){1});
    require(c == 3, "C after a bad call");
}

static void *work(void *unused)
{
    every_gemm();
    return unused;
}

static void threads(void)
{
    pthread_t thread[THREADS];
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&thread[i], NULL, work, NULL) == 0, "pthread_create");
    for (int i = 0; i < THREADS; i++)
        pthread_join(thread[i], NULL);
}

/* The child skips the exit handlers, since a Vulkan layer's may wait for threads that are gone. */
static void gemm_in_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(100);
        gemm(0);
        _Exit(fflush(stdout));
    }
    int status = 0;
    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the child");
}

static atomic_bool is_done;

static void *keep_calling(void *unused)
{
    while (!is_done)
        doubles();
    return unused;
}

/* No lock that the other thread held may stay locked in a child. */
static void forks_beside_a_thread(void)
{
    pthread_t thread;
    doubles();
    require(pthread_create(&thread, NULL, keep_calling, NULL) == 0, "pthread_create");
    for (int i = 0; i < 200; i++)
        gemm_in_child();
    is_done = true;
    pthread_join(thread, NULL);
}

static void *small_work(void *unused)
{
    batch();
    return unused;
}

static void on_a_small_stack(void)
{
    pthread_t thread = {0};
    pthread_attr_t options;
    size_t least = (size_t)sysconf(_SC_THREAD_STACK_MIN);
    require(pthread_attr_init(&options) == 0 &&
                pthread_attr_setstacksize(&options, least + 32768) == 0 &&
                pthread_create(&thread, &options, small_work, NULL) == 0,
            "pthread_create");
    pthread_join(thread, NULL);
    pthread_attr_destroy(&options);
}

static void gemm_at_exit(void)
{
    require(atexit(one_gemm) == 0, "atexit");
}

static void *work_for_ever(void *unused)
{
    for (;;)
        every_gemm();
    return unused;
}

/* The product gives the thread time to be in the middle of another. */
static void leave_a_thread_working(void)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, work_for_ever, NULL) == 0, "pthread_create");
    pthread_detach(thread);
    gemm(0);
}

static void load_globally(void)
{
    require(dlopen(getenv("OTHER_BLAS"), RTLD_NOW | RTLD_GLOBAL), "dlopen");
}

static void load_locally(void)
{
    require(dlopen(getenv("OTHER_BLAS"), RTLD_NOW | RTLD_LOCAL), "dlopen");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {
        {"gemm", one_gemm},
        {"every-gemm", every_gemm},
        {"gemv", gemv},
        {"doubles", doubles},
        {"unread", unread_operands},
        {"flags", flags},
        {"threads", threads},
        {"bad", bad_arguments},
        {"child", gemm_in_child},
        {"global", load_globally},
        {"local", load_locally},
        {"batch", batch},
        {"triangles", triangles},
        {"shut", triangle_before_a_shut_page},
        {"rounding", rounding},
        {"plugins", plugins},
        {"sse", rounding_of_sse_alone},
        {"forks", forks_beside_a_thread},
        {"small-stack", on_a_small_stack},
        {"at-exit", gemm_at_exit},
        {"daemon", leave_a_thread_working},
        {NULL, NULL},
    };
    for (int i = 1; i < argc; i++) {
        size_t step = 0;
        while (steps[step].name && strcmp(steps[step].name, argv[i]) != 0)
            step++;
        require(steps[step].name, "the step's name");
        steps[step].run();
    }
    return 0;
}
