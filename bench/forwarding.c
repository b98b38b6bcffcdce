/* What libvkmat_blas costs a program: each call through it, and straight to the BLAS behind it.
 *
 * usage: bench_forwarding [LIBRARY [LARGEST]], by default OpenBLAS and every size */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { BY_COLUMNS = 102, PLAIN = 111, LOWER = 122, NON_UNIT = 131, LEFT = 141 };
enum { LEAST_ROUNDS = 5, MOST_ROUNDS = 101, MOST_BYTES = 4000 * 4000 * sizeof(double) };

static const double sample_seconds = 1e-3, case_seconds = 0.5;
static const int orders[] = {8, 16, 32, 64, 128, 256, 1024, 2048};

typedef void function(void);
typedef struct sizes {
    int m, n, k;
} sizes;

/* All zeros but for A's diagonal, so that repeating a call in place changes nothing. */
static void *a, *b, *c;
static const double complex_one[2] = {1}, complex_zero[2];

#define MATRIX void *, int
#define CALL(parameters, ...) ((void(*) parameters)routine)(__VA_ARGS__)
#define GEMM(scalar, one, zero)                                                                    \
    CALL((int, int, int, int, int, int, scalar, MATRIX, MATRIX, scalar, MATRIX), BY_COLUMNS,       \
         PLAIN, PLAIN, s.m, s.n, s.k, one, a, s.m, b, s.k, zero, c, s.m)

static void sgemm(function *routine, sizes s)
{
    GEMM(float, 1, 0);
}

static void dgemm(function *routine, sizes s)
{
    GEMM(double, 1, 0);
}

static void zgemm(function *routine, sizes s)
{
    GEMM(const void *, complex_one, complex_zero);
}

static void fortran_dgemm(function *routine, sizes s)
{
    CALL((char *, char *, int *, int *, int *, const double *, void *, int *, void *, int *,
          const double *, void *, int *),
         "N", "N", &s.m, &s.n, &s.k, complex_one, a, &s.m, b, &s.k, complex_zero, c, &s.m);
}

static void dgemv(function *routine, sizes s)
{
    CALL((int, int, int, int, double, MATRIX, MATRIX, double, MATRIX), BY_COLUMNS, PLAIN, s.m, s.n,
         1, a, s.m, b, 1, 0, c, 1);
}

static void dsymm(function *routine, sizes s)
{
    CALL((int, int, int, int, int, double, MATRIX, MATRIX, double, MATRIX), BY_COLUMNS, LEFT, LOWER,
         s.m, s.n, 1, a, s.m, b, s.m, 0, c, s.m);
}

/* zherk's scalars are real too. */
static void rank_k(function *routine, sizes s)
{
    CALL((int, int, int, int, int, double, MATRIX, double, MATRIX), BY_COLUMNS, LOWER, PLAIN, s.n,
         s.k, 1, b, s.n, 0, c, s.n);
}

static void dsyr2k(function *routine, sizes s)
{
    CALL((int, int, int, int, int, double, MATRIX, MATRIX, double, MATRIX), BY_COLUMNS, LOWER,
         PLAIN, s.n, s.k, 1, a, s.n, b, s.n, 0, c, s.n);
}

static void triangular(function *routine, sizes s)
{
    CALL((int, int, int, int, int, int, int, double, MATRIX, MATRIX), BY_COLUMNS, LEFT, LOWER,
         PLAIN, NON_UNIT, s.m, s.n, 1, a, s.m, c, s.m);
}

typedef void caller(function *routine, sizes s);

/* No batch: OpenBLAS 0.3.34 refuses a valid one in column-major order. */
#define ROUTINES(X)                                                                                \
    X(cblas_dgemm, dgemm)                                                                          \
    X(cblas_dgemv, dgemv)                                                                          \
    X(dgemm_, fortran_dgemm)                                                                       \
    X(cblas_sgemm, sgemm)                                                                          \
    X(cblas_zgemm, zgemm)                                                                          \
    X(cblas_dsymm, dsymm)                                                                          \
    X(cblas_dsyrk, rank_k)                                                                         \
    X(cblas_zherk, rank_k)                                                                         \
    X(cblas_dsyr2k, dsyr2k)                                                                        \
    X(cblas_dtrmm, triangular)                                                                     \
    X(cblas_dtrsm, triangular)
#define DECLARE(name, call) extern function name;
#define ROW(name, call) {#name, name, call},

ROUTINES(DECLARE)
static struct routine {
    const char *name;
    function *through;
    caller *call;
    function *direct;
} routines[] = {ROUTINES(ROW)};

static const struct {
    const struct routine *routine;
    sizes sizes;
} other_shapes[] = {{&routines[0], {500, 4, 4}},
                    {&routines[0], {4000, 4000, 32}},
                    {&routines[0], {4000, 32, 4000}},
                    {&routines[1], {4000, 4000, 1}}};

static double seconds(void)
{
    struct timespec now;
    (void)timespec_get(&now, TIME_UTC);
    return (double)(now.tv_sec % 100000) + (double)now.tv_nsec / 1e9;
}

static double time_of(const struct routine *routine, bool through, sizes s, long calls)
{
    function *chosen = through ? routine->through : routine->direct;
    double started = seconds();
    for (long call = 0; call < calls; call++)
        routine->call(chosen, s);
    return seconds() - started;
}

static int by_value(const void *left, const void *right)
{
    double x = *(const double *)left, y = *(const double *)right;
    return (x > y) - (x < y);
}

static void set_diagonal(sizes s, double value)
{
    for (size_t i = 0; i < (size_t)(s.m < s.k ? s.m : s.k); i++)
        ((double *)a)[i * (size_t)s.m + i] = value;
}

/* The median over rounds, in which the two ways take turns to go first. */
static void print_ratio(const struct routine *routine, sizes s)
{
    set_diagonal(s, 1);
    long calls = 1;
    (void)time_of(routine, true, s, calls);
    while (time_of(routine, false, s, calls) < sample_seconds)
        calls *= 2;
    double ratios[MOST_ROUNDS], deadline = seconds() + case_seconds;
    size_t rounds = 0;
    for (; rounds < MOST_ROUNDS && (rounds < LEAST_ROUNDS || seconds() < deadline); rounds++) {
        double first = time_of(routine, rounds % 2, s, calls);
        double second = time_of(routine, !(rounds % 2), s, calls);
        ratios[rounds] = rounds % 2 ? first / second : second / first;
    }
    set_diagonal(s, 0);
    qsort(ratios, rounds, sizeof *ratios, by_value);
    double ratio = ratios[rounds / 2];
    printf("%6.2f%c", ratio, ratio > (s.m == orders[0] ? 1.5 : 1.1) ? '*' : ' ');
    (void)fflush(stdout);
}

/* Untouched pages would all be one page of zeros, which is always in the cache. */
static void *zeros(void)
{
    volatile char *memory = calloc(1, MOST_BYTES);
    for (size_t at = 0; memory && at < MOST_BYTES; at += 4096)
        memory[at] = 0;
    return (void *)memory;
}

static void print_table(void *library, long largest)
{
    printf("The time through libvkmat_blas, over the time without it. A * is over 1.1, or over 1.5 "
           "at 8.\n\n%-18s",
           "M = N = K");
    for (size_t i = 0; i < COUNT(orders) && orders[i] <= largest; i++)
        printf("%6d ", orders[i]);
    for (struct routine *routine = routines; routine < routines + COUNT(routines); routine++) {
        *(void **)&routine->direct = dlsym(library, routine->name);
        printf("\n%-18s%s", routine->name, routine->direct ? "" : "  the other BLAS lacks it");
        for (size_t i = 0; routine->direct && i < COUNT(orders) && orders[i] <= largest; i++)
            print_ratio(routine, (sizes){orders[i], orders[i], orders[i]});
    }
    for (size_t i = 0; i < COUNT(other_shapes); i++) {
        const struct routine *routine = other_shapes[i].routine;
        sizes s = other_shapes[i].sizes;
        if (!routine->direct || s.m > largest)
            continue;
        printf("\n%s, %4d x %4d x %4d", routine->name, s.m, s.n, s.k);
        print_ratio(routine, s);
    }
    printf("\n");
}

int main(int argc, char **argv)
{
    char *end = "";
    long largest = argc > 2 ? strtol(argv[2], &end, 10) : 4000;
    if (argc > 3 || *end || largest < orders[0]) {
        (void)fprintf(stderr, "usage: bench_forwarding [LIBRARY [LARGEST SIZE, from 8 up]]\n");
        return 2;
    }
    void *library = dlopen(argc > 1 ? argv[1] : "libopenblas.so.0", RTLD_NOW | RTLD_GLOBAL);
    a = zeros(), b = zeros(), c = zeros();
    if (!library || !a || !b || !c) {
        (void)fprintf(stderr, "%s\n", library ? "out of memory" : dlerror());
        return 2;
    }
    print_table(library, largest);
    return 0;
}
