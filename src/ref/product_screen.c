/* Freivalds' method as a screen: A (B x) costs quadratic time, and differs from D x in the rows
 * that hold an error. The worst-case bound of a whole row would hide a wrong element, so the
 * residuals give no verdict. They only rank the rows, for the check to compute the worst in full.
 *
 * Each row is projected in segments, so that an error competes with the rounding of fewer
 * neighbours, and each segment twice, so that two errors do not cancel.
 *
 * An activation, an expression or a clamp loses the sum that went into it, and no projection can
 * tell a right zero from a wrong one. There the rows are ranked by an estimate of every sum.
 *
 * Where D is a triangle, each row is projected on the columns that it has. */
#include "base/arith.h"
#include "base/status.h"
#include "ref/expansion.h"
#include "ref/number.h"
#include "ref/product.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SEGMENTS = 8, TRIALS = 2 };

typedef struct row_state {
    double projection[SEGMENTS][TRIALS]; /* of A B, without A's line scale */
    double magnitude[SEGMENTS];          /* in a solve: of |A| |B|, on the sizes of the weights */
    double norm;
    double suspicion;
    int64_t index;
} row_state;

typedef struct column_state {
    double weight[TRIALS];
    double norm, scale;
} column_state;

/* One chunk of K, of the weighted sums of B's columns. */
typedef struct mixture {
    int64_t start;
    double values[SEGMENTS][TRIALS][VM_CHUNK];
    double sizes[SEGMENTS][VM_CHUNK];
} mixture;

typedef struct screen {
    const vm_ref_matrix *product;
    row_state *rows;
    column_state *columns;
    mixture *mixed;
    int64_t segment_length;
    bool wraps;
    double output_epsilon, output_step;
    double estimate_share; /* of a typical sum, by which a right one may differ from its estimate */
} screen;

/* SplitMix64 */
static uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static bool is_summed(const vm_ref_matrix *product, int64_t row, int64_t column)
{
    return !product->expansion || vm_expansion_is_summed(product, row, column);
}

static bool is_solve(const vm_ref_matrix *product)
{
    return product->expansion && product->expansion->is_solve;
}

/* The parts of a complex element have one size, since either may be mere noise. */
static double size_in_d(const vm_ref_matrix *product, int64_t row, int64_t column)
{
    if (!product->expansion)
        return fabs(vm_plane_value(&product->d, row, column, 0));
    int64_t whole = column / product->parts;
    if (!vm_in_triangle(product->triangle, row, whole))
        return 0;
    double size = vm_complex_size(vm_structured_at(&product->expansion->d, row, whole));
    if (!product->triangle)
        return size;
    return size / (double)(product->triangle == VKMAT_LOWER ? product->spec->m - whole : whole + 1);
}

/* Weights are odd, so that no single error vanishes where integers wrap. For floats they also even
 * out the columns' sizes, so that large ones do not drown the rest. */
static void choose_weights(screen *s, uint64_t seed)
{
    const vm_gemm_spec *spec = s->product->spec;
    for (int64_t i = 0; spec->accumulator != VKMAT_I32 && i < spec->m; i++)
        for (int64_t j = 0; j < spec->n; j++)
            s->columns[j].scale += size_in_d(s->product, i, j);
    for (int64_t j = 0; j < spec->n; j++) {
        column_state *column = &s->columns[j];
        bool usable = column->scale > 0x1p-900 && column->scale < 0x1p900;
        for (int trial = 0; trial < TRIALS; trial++) {
            uint64_t bits = next_random(&seed);
            double weight = (double)(bits % 128 | 129) / (usable ? column->scale : 1);
            column->weight[trial] = bits >> 63 ? -weight : weight;
        }
        column->scale = vm_plane_value(&s->product->b.line_scale, j, 0, 1);
    }
}

static double dot(const double *x, const double *y, int64_t count)
{
    double even = 0;
    double odd = 0;
    for (int64_t i = 0; i < count; i += 2) {
        even += x[i] * y[i];
        odd += x[i + 1] * y[i + 1];
    }
    return even + odd;
}

static void mix_column(screen *s, int64_t j, mixture *mixed)
{
    double line[VM_CHUNK];
    vm_line_facts unused = {.fractional = true};
    column_state *column = &s->columns[j];
    int64_t segment = j / s->segment_length;
    int64_t count = vm_ref_matrix_load(s->product, &s->product->b, j, mixed->start, line, &unused);
    column->norm += dot(line, line, count);
    for (int trial = 0; trial < TRIALS; trial++)
        for (int64_t k = 0; k < count; k++)
            mixed->values[segment][trial][k] += column->weight[trial] * column->scale * line[k];
    for (int64_t k = 0; is_solve(s->product) && k < count; k++)
        mixed->sizes[segment][k] += fabs(column->weight[0] * line[k]);
}

static void project_row(screen *s, int64_t i, const mixture *mixed)
{
    double line[VM_CHUNK];
    vm_line_facts unused = {.fractional = true};
    row_state *row = &s->rows[i];
    int64_t count = vm_ref_matrix_load(s->product, &s->product->a, i, mixed->start, line, &unused);
    row->norm += dot(line, line, count);
    for (int segment = 0; segment < SEGMENTS; segment++)
        for (int trial = 0; trial < TRIALS; trial++)
            row->projection[segment][trial] += dot(line, mixed->values[segment][trial], count);
    if (!is_solve(s->product))
        return;
    for (int64_t k = 0; k < count; k++)
        line[k] = fabs(line[k]);
    for (int segment = 0; segment < SEGMENTS; segment++)
        row->magnitude[segment] += dot(line, mixed->sizes[segment], count);
}

/* From its shortest row on, each row of a triangle has the columns of the one before, and its
 * diagonal. */
static void project_triangle(screen *s, mixture *mixed)
{
    const vm_ref_matrix *product = s->product;
    for (int64_t step = 0; step < product->spec->m; step++) {
        int64_t i = product->triangle == VKMAT_LOWER ? step : product->spec->m - 1 - step;
        int64_t last = (i + 1) * product->parts - 1;
        for (int64_t j = i * product->parts; j < last + is_summed(product, i, last); j++)
            mix_column(s, j, mixed);
        project_row(s, i, mixed);
        if (!is_summed(product, i, last))
            mix_column(s, last, mixed);
    }
}

/* Adds one chunk of K to the projections, and to the squares of the norms. */
static void project_chunk(screen *s, mixture *mixed)
{
    if (s->product->triangle) {
        project_triangle(s, mixed);
        return;
    }
    for (int64_t j = 0; j < s->product->spec->n; j++)
        mix_column(s, j, mixed);
    for (int64_t i = 0; i < s->product->spec->m; i++)
        project_row(s, i, mixed);
}

/* What D holds, and the part of that which is not A B. */
typedef struct reading {
    double actual, added;
} reading;

static reading reading_at(const vm_ref_matrix *product, int64_t row, int64_t column)
{
    if (!product->expansion)
        return (reading){vm_plane_value(&product->d, row, column, 0),
                         product->beta * vm_plane_value(&product->c, row, column, 0) +
                             vm_plane_value(&product->bias, row, column, 0)};
    vm_ref_epilogue terms = vm_expansion_epilogue(product, row, column);
    return (reading){vm_expansion_actual(product, row, column),
                     product->beta * terms.c + terms.bias};
}

/* The residual of one segment of a row, over the rounding to be expected there. */
static double segment_suspicion(const screen *s, const row_state *row, int64_t segment)
{
    const vm_ref_matrix *product = s->product;
    double factor = product->alpha * vm_plane_value(&product->a.line_scale, row->index, 0, 1);
    double residual[TRIALS] = {-factor * row->projection[segment][0],
                               -factor * row->projection[segment][1]};
    double noise = DBL_MIN;
    int64_t end = vm_min((segment + 1) * s->segment_length, product->spec->n);
    for (int64_t j = segment * s->segment_length; j < end; j++) {
        if (!is_summed(product, row->index, j))
            continue;
        const column_state *column = &s->columns[j];
        reading read = reading_at(product, row->index, j);
        double actual = read.actual;
        double added = read.added;
        /* By Cauchy and Schwarz. */
        double ceiling = fabs(factor * column->scale) * row->norm * column->norm + fabs(added);
        if (!s->wraps && !(fabs(actual) <= 1.5 * ceiling + s->output_step))
            return INFINITY;
        for (int trial = 0; trial < TRIALS; trial++)
            residual[trial] += column->weight[trial] * (actual - added);
        double rounding = column->weight[0] * (product->epsilon * ceiling + s->output_step +
                                               s->output_epsilon * fabs(actual));
        noise += rounding * rounding;
    }
    for (int trial = 0; s->wraps && trial < TRIALS; trial++)
        residual[trial] =
            remainder(residual[trial], ldexp(1, (int)vkmat_type_bits(product->d.view->type)));
    /* An ill-conditioned solution has sizes so far apart that its norms say nothing. */
    double usual =
        is_solve(product) ? product->epsilon * row->magnitude[segment] + DBL_MIN : sqrt(noise);
    double suspicion = hypot(residual[0], residual[1]) / usual;
    return isnan(suspicion) ? INFINITY : suspicion;
}

static bool has_imaginary_diagonal(const vm_ref_matrix *product, int64_t row)
{
    return product->expansion && product->expansion->d.structure & VKMAT_HERMITIAN &&
           vm_expansion_actual(product, row, VM_PARTS * row + VM_IMAGINARY) != 0;
}

static int more_suspect_first(const void *left, const void *right)
{
    const row_state *x = left;
    const row_state *y = right;
    if (x->suspicion != y->suspicion)
        return x->suspicion > y->suspicion ? -1 : 1;
    return (x->index > y->index) - (x->index < y->index);
}

static vkmat_status project_rows(screen *s, uint64_t seed, vm_ref_pace *pace)
{
    const vm_gemm_spec *spec = s->product->spec;
    choose_weights(s, next_random(&seed));
    for (int64_t start = 0; start < spec->k; start += VM_CHUNK) {
        memset(s->mixed, 0, sizeof *s->mixed);
        s->mixed->start = start;
        project_chunk(s, s->mixed);
        VM_TRY(vm_ref_advance(pace, SEGMENTS * TRIALS * VM_CHUNK * (double)(spec->m + spec->n)));
    }
    for (int64_t j = 0; j < spec->n; j++)
        s->columns[j].norm = sqrt(s->columns[j].norm);
    for (int64_t i = 0; i < spec->m; i++) {
        row_state *row = &s->rows[i];
        row->norm = sqrt(row->norm);
        for (int64_t segment = 0; segment < SEGMENTS; segment++)
            row->suspicion = fmax(row->suspicion, segment_suspicion(s, row, segment));
        if (has_imaginary_diagonal(s->product, i))
            row->suspicion = INFINITY;
        VM_TRY(vm_ref_advance(pace, 64 * (double)spec->n));
    }
    return VKMAT_OK;
}

static vkmat_status compare_with_estimate(void *context, const vm_ref_matrix *product,
                                          const vm_element *element)
{
    const screen *s = context;
    double *suspicion = &s->rows[element->row].suspicion;
    double actual = vm_plane_value(&product->d, element->row, element->column, 0);
    double expected = vm_ref_decode(product->d.view->type, vm_element_result(product, element));
    double error = actual == expected ? 0 : fabs(actual - expected);
    if (!isfinite(element->dot.sum) || !isfinite(error))
        *suspicion = INFINITY;
    /* Most elements are too close to be worth the interval arithmetic. */
    if (isinf(*suspicion) || error <= fmin(product->growth, 0x1p-12) / 2 * fabs(expected) ||
        error == 0)
        return VKMAT_OK;
    double typical = element->dot.magnitude / sqrt(fmax((double)product->spec->k, 1));
    double slack = s->estimate_share * (2 * typical + fabs(element->dot.sum) / 2);
    double bound = vm_element_within(product, element, slack, actual).bound;
    *suspicion =
        fmax(*suspicion, error / (bound + s->output_step + s->output_epsilon * fabs(expected)));
    return VKMAT_OK;
}

bool vm_ref_hides_sums(const vm_gemm_spec *spec)
{
    bool clamps = spec->accumulator != VKMAT_I32 && !vkmat_type_is_float(spec->view[VM_D].type);
    return vm_expression_present(&spec->formula.form) || spec->integer_relu || spec->saturate ||
           clamps;
}

static vkmat_status rank_rows(screen *s, uint64_t seed, vm_ref_pace *pace)
{
    const vm_gemm_spec *spec = s->product->spec;
    for (int64_t i = 0; i < spec->m; i++) {
        s->rows[i].index = i;
        /* Rows that nothing tells apart are taken in random order. */
        s->rows[i].suspicion = (double)(next_random(&seed) >> 11) * 0x1p-100;
    }
    VM_TRY(vm_ref_hides_sums(spec)
               ? vm_ref_matrix_estimate(s->product, pace, compare_with_estimate, s)
               : project_rows(s, seed, pace));
    qsort(s->rows, (size_t)spec->m, sizeof *s->rows, more_suspect_first);
    return VKMAT_OK;
}

/* The estimate is of the factors as they are, which `compute` may round. */
static double estimate_share(const vm_ref_matrix *product)
{
    const vm_gemm_spec *spec = product->spec;
    double share = (double)spec->k * fmax(product->epsilon, FLT_EPSILON);
    if (spec->encoding[VM_A].rounded || spec->encoding[VM_B].rounded)
        share += 2 * (spec->compute == VKMAT_I8 ? 0x1p-7 : vm_ref_epsilon(spec->compute));
    return fmin(share, VM_USELESS_ERROR);
}

static screen screen_for(const vm_ref_matrix *product)
{
    const vm_gemm_spec *spec = product->spec;
    vkmat_type output = product->d.view->type;
    screen s = {
        .product = product,
        .segment_length = vm_ceil_div(spec->n, SEGMENTS),
        .wraps = vm_gemm_is_exact(spec) && !spec->saturate,
        .estimate_share = estimate_share(product),
        .output_step = 1,
    };
    if (vkmat_type_is_float(output)) {
        s.output_epsilon = vm_ref_epsilon(output);
        s.output_step = vm_ref_least_normal(output) * s.output_epsilon;
    }
    return s;
}

vkmat_status vm_ref_matrix_screen(const vm_ref_matrix *product, uint64_t seed, vm_ref_pace *pace,
                                  int64_t *rows, int64_t *unexplained)
{
    screen s = screen_for(product);
    s.rows = calloc((size_t)product->spec->m, sizeof *s.rows);
    s.columns = calloc((size_t)product->spec->n, sizeof *s.columns);
    s.mixed = malloc(sizeof *s.mixed);
    vkmat_status status =
        s.rows && s.columns && s.mixed ? rank_rows(&s, seed, pace) : vm_out_of_memory();
    if (status == VKMAT_OK) {
        *unexplained = 0;
        for (int64_t i = 0; i < product->spec->m; i++) {
            rows[i] = s.rows[i].index;
            *unexplained += isinf(s.rows[i].suspicion) != 0;
        }
    }
    free(s.rows);
    free(s.columns);
    free(s.mixed);
    return status;
}
