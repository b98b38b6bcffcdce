#include "structured/trial.h"

#include "tensor/view.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef double complex number;

typedef struct matrix {
    vkmat_view view; /* [batch, rows, columns], on the host */
    uint32_t structure;
    uint64_t bytes;
} matrix;

#define FOR_EACH_ELEMENT(view)                                                                     \
    for (int64_t p = 0; p < (view).shape[0]; p++)                                                  \
        for (int64_t i = 0; i < (view).shape[1]; i++)                                              \
            for (int64_t j = 0; j < (view).shape[2]; j++)

enum { TRIANGLE = VKMAT_LOWER | VKMAT_UPPER };

static bool is_complex(vkmat_type type)
{
    return vkmat_type_real(type) != type;
}

/* ---- Storage ---- */

static matrix make_matrix(trial_operand o, int64_t batch, int64_t rows, int64_t columns)
{
    matrix x = {
        vkmat_host_array(NULL, o.type ? o.type : VKMAT_F32, 3, (int64_t[]){batch, rows, columns}),
        o.structure};
    int64_t line = (o.by_columns ? rows : columns) * (1 + o.gap) + o.padding;
    int64_t size = line * (o.by_columns ? columns : rows);
    x.view.offset = o.offset;
    x.view.stride[0] = o.broadcast ? 0 : size;
    x.view.stride[1] = o.by_columns ? 1 + o.gap : line;
    x.view.stride[2] = o.by_columns ? line : 1 + o.gap;
    x.bytes = (uint64_t)(o.offset + size * batch + 8) * vkmat_type_bits(x.view.type) / 8;
    x.view.host = memset(malloc(x.bytes), 0xFF, x.bytes);
    return x;
}

static vkmat_view element_of(const matrix *x, int64_t p, int64_t i, int64_t j)
{
    vkmat_view one = x->view;
    one.offset += p * one.stride[0] + i * one.stride[1] + j * one.stride[2];
    one.rank = 0;
    return one;
}

static number stored(const matrix *x, int64_t p, int64_t i, int64_t j)
{
    number value = 0;
    vkmat_view from = element_of(x, p, i, j);
    assert_ok(vkmat_convert(&from, &(vkmat_view){.host = &value, .type = VKMAT_C128}));
    return value;
}

static void store(const matrix *x, int64_t p, int64_t i, int64_t j, number value)
{
    vkmat_view to = element_of(x, p, i, j);
    vkmat_type type = is_complex(to.type) ? VKMAT_C128 : VKMAT_F64;
    assert_ok(vkmat_convert(&(vkmat_view){.host = &value, .type = type}, &to));
}

static bool is_stored(uint32_t structure, int64_t i, int64_t j)
{
    if (i == j)
        return !(structure & VKMAT_UNIT_DIAGONAL);
    return !(structure & (i < j ? VKMAT_LOWER : VKMAT_UPPER));
}

/* ---- Values ---- */

static number small_number(const matrix *x, uint64_t *seed)
{
    double real = (double)random_between(seed, -3, 3);
    return is_complex(x->view.type) ? CMPLX(real, (double)random_between(seed, -3, 3)) : real;
}

static void fill(const matrix *x, uint64_t *seed)
{
    static const double divisors[][2] = {{1}, {-1}, {2}, {-4}, {0, 1}, {0, -2}, {1, 1}, {2, -2}};
    FOR_EACH_ELEMENT(x->view)
    {
        number value = small_number(x, seed);
        const double *divisor = divisors[random_between(seed, 0, is_complex(x->view.type) ? 7 : 3)];
        if (i == j && x->structure & VKMAT_INVERSE)
            value = CMPLX(divisor[0], divisor[1]);
        if (i == j && x->structure & VKMAT_HERMITIAN)
            value = CMPLX(creal(value), NAN);
        if (is_stored(x->structure, i, j))
            store(x, p, i, j, value);
    }
}

static number meant(const matrix *x, int64_t p, int64_t i, int64_t j)
{
    number value = i == j;
    if (is_stored(x->structure, i, j))
        value = stored(x, p, i, j);
    else if (x->structure & VKMAT_SYMMETRIC)
        value = stored(x, p, j, i);
    else if (x->structure & VKMAT_HERMITIAN)
        value = conj(stored(x, p, j, i));
    if (i == j && x->structure & VKMAT_HERMITIAN)
        value = creal(value);
    return x->structure & VKMAT_CONJUGATE ? conj(value) : value;
}

static number *in_full(const matrix *x)
{
    number *values = malloc(sizeof *values * (size_t)(vm_view_count(&x->view) + 1));
    number *next = values;
    FOR_EACH_ELEMENT(x->view)
    {
        *next++ = meant(x, p, i, j);
    }
    return values;
}

/* [batch, m, n] */
static number *product_of(const matrix *a, const matrix *b)
{
    vkmat_view d = a->view;
    int64_t depth = d.shape[2];
    d.shape[2] = b->view.shape[2];
    number *left = in_full(a);
    number *right = in_full(b);
    number *sums = calloc((size_t)vm_view_count(&d) + 1, sizeof *sums);
    FOR_EACH_ELEMENT(d)
    {
        for (int64_t k = 0; k < depth; k++)
            sums[(p * d.shape[1] + i) * d.shape[2] + j] +=
                left[(p * d.shape[1] + i) * depth + k] * right[(p * depth + k) * d.shape[2] + j];
    }
    free(left);
    free(right);
    return sums;
}

static void expect_product(const trial *t, const matrix x[3], const matrix *expected)
{
    number *sums = product_of(&x[0], &x[1]);
    number alpha = CMPLX(t->alpha[0], t->alpha[1]);
    number beta = CMPLX(t->beta[0], t->beta[1]);
    uint32_t structure = expected->structure;
    FOR_EACH_ELEMENT(expected->view)
    {
        if (!is_stored(structure, i, j))
            continue;
        number value = alpha * sums[(p * t->m + i) * t->n + j];
        if (structure & VKMAT_RANK_2K) {
            number mirror = alpha * sums[(p * t->m + j) * t->n + i];
            value += structure & VKMAT_HERMITIAN ? conj(mirror) : mirror;
        }
        value += beta != 0 ? beta * meant(&x[2], p, i, j) : 0;
        store(expected, p, i, j, i == j && structure & VKMAT_HERMITIAN ? creal(value) : value);
    }
    free(sums);
}

/* The solution is chosen first, and the right-hand side made of it. */
static void expect_solution(const trial *t, const matrix x[2], const matrix *expected,
                            uint64_t *seed)
{
    bool on_left = t->a.structure & VKMAT_INVERSE;
    const matrix *given = &x[on_left];
    matrix solution = make_matrix((trial_operand){given->view.type}, t->batch, t->m, t->n);
    fill(&solution, seed);
    number *sums = on_left ? product_of(&x[0], &solution) : product_of(&solution, &x[1]);
    FOR_EACH_ELEMENT(expected->view)
    {
        number sum = sums[(p * t->m + i) * t->n + j];
        store(given, p, i, j, given->structure & VKMAT_CONJUGATE ? conj(sum) : sum);
        store(expected, p, i, j, CMPLX(t->alpha[0], t->alpha[1]) * stored(&solution, p, i, j));
    }
    free(sums);
    free(solution.view.host);
}

/* ---- Running ---- */

static vkmat_view placed(vkmat_device *device, const trial *t, const matrix *x)
{
    vkmat_view view = x->view;
    if (t->on_host)
        return view;
    view.host = NULL;
    assert_ok(vkmat_buffer_create(device, x->bytes, &view.buffer));
    assert_ok(vkmat_buffer_write(view.buffer, 0, x->view.host, x->bytes));
    return view;
}

static trial_outcome run_plan(vkmat_device *device, const vkmat_gemm_args *args, const matrix *d)
{
    trial_outcome outcome = {0};
    vkmat_plan *plan = NULL;
    assert_ok(vkmat_gemm_plan(device, args, &plan));
    assert_ok(vkmat_plan_run(plan));
    (void)snprintf(outcome.kernel, sizeof outcome.kernel, "%s", vkmat_plan_kernel(plan));
    (void)snprintf(outcome.explanation, sizeof outcome.explanation, "%s",
                   vkmat_plan_explanation(plan));
    outcome.scratch = vkmat_plan_scratch_size(plan);
    vkmat_plan_destroy(plan);
    assert_ok(vkmat_buffer_read(args->d.buffer, 0, d->view.host, d->bytes));
    return outcome;
}

/* `d` is one of `x`. */
static trial_outcome compute(vkmat_device *device, const trial *t, const matrix x[4],
                             const matrix *d)
{
    vkmat_view views[4];
    for (int i = 0; i < 4; i++)
        views[i] = placed(device, t, &x[i]);
    vkmat_gemm_args args =
        VKMAT_GEMM_ARGS(.a = views[0], .b = views[1], .c = t->c.type ? views[2] : (vkmat_view){0},
                        .d = views[d - x], .alpha = t->alpha, .beta = t->beta,
                        .alpha_imaginary = t->alpha[1], .beta_imaginary = t->beta[1],
                        .a_structure = t->a.structure, .b_structure = t->b.structure,
                        .d_structure = t->d.structure, .kernel = t->kernel);
    trial_outcome outcome = {0};
    if (t->on_host)
        assert_ok(vkmat_gemm(device, &args));
    else
        outcome = run_plan(device, &args, d);
    for (int i = 0; i < 4; i++)
        vkmat_buffer_destroy(views[i].buffer);
    return outcome;
}

/* Zeros of either sign are alike, so elements are compared as numbers, and the rest as bytes. */
static void compare(const trial *t, const matrix *d, const matrix *expected, const char *kernel)
{
    FOR_EACH_ELEMENT(d->view)
    {
        if (!is_stored(expected->structure, i, j))
            continue;
        number got = stored(d, p, i, j);
        number wanted = stored(expected, p, i, j);
        if (got != wanted)
            fail_msg("seed %" PRIu64 ", %" PRId64 "x%" PRId64 "x%" PRId64 ", structures %u %u %u, "
                     "%s: [%" PRId64 ", %" PRId64 ", %" PRId64 "] is %g%+gi, not %g%+gi",
                     t->seed, t->m, t->n, t->k, t->a.structure, t->b.structure, t->d.structure,
                     kernel, p, i, j, creal(got), cimag(got), creal(wanted), cimag(wanted));
        store(d, p, i, j, wanted);
    }
    assert_memory_equal(d->view.host, expected->view.host, d->bytes);
}

trial_outcome run_trial(vkmat_device *device, trial t)
{
    t.batch += !t.batch;
    t.c.structure = t.d.structure;
    matrix x[4] = {make_matrix(t.a, t.batch, t.m, t.k), make_matrix(t.b, t.batch, t.k, t.n),
                   make_matrix(t.c, t.batch, t.m, t.n), make_matrix(t.d, t.batch, t.m, t.n)};
    uint64_t seed = t.seed;
    for (int i = 0; i < 3; i++)
        fill(&x[i], &seed);
    const matrix *d = &x[!t.in_place ? 3 : t.c.type ? 2 : t.a.structure & TRIANGLE ? 1 : 0];
    matrix expected = {d->view, t.d.structure, d->bytes};
    expected.view.host = memcpy(malloc(d->bytes), d->view.host, d->bytes);
    if ((t.a.structure | t.b.structure) & VKMAT_INVERSE)
        expect_solution(&t, x, &expected, &seed);
    else
        expect_product(&t, x, &expected);
    trial_outcome outcome = compute(device, &t, x, d);
    compare(&t, d, &expected, outcome.kernel);
    free(expected.view.host);
    for (int i = 0; i < 4; i++)
        free(x[i].view.host);
    return outcome;
}
