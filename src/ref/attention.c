/* Attention by its definition, one query at a time, and a bound on a device's error. */
#include "ref/attention.h"

#include "base/arith.h"
#include "base/status.h"
#include "ref/number.h"
#include "ref/tally.h"
#include "tensor/view.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The multiply-adds up to which the check computes every query. */
#define EXHAUSTIVE_WORK 0x1p30

/* On cooperative matrices: the rounding of a weight, and what may be lost of a weight or of an
 * element of Q, relative to the largest. */
#define WEIGHT_ROUNDING 0x1p-11
#define LEAST_SCALED_HALF 0x1p-28

/* One head of K and V, and the query that is being computed against it. */
typedef struct head {
    vm_attention_spec spec; /* narrowed to the head */
    int64_t keys, width, v_width;
    bool on_matrices;                  /* its types allow cooperative matrices */
    double *k, *v;                     /* [keys][width] and [keys][v_width] */
    double *score;                     /* [keys]; minus infinity for a hidden key */
    double *score_error;               /* [keys] */
    bool v_is_special[VM_WIDEST_HEAD]; /* some key has an infinity or a NaN in the column */

    int64_t seen;
    double top, total; /* the largest score, and the sum of exp(score - top) */
    bool may_be_nan;   /* an infinity went into a score, and yet gave minus infinity */
    bool may_overflow; /* a score, in f32 */
    double exact[VM_WIDEST_HEAD], bound[VM_WIDEST_HEAD];
} head;

static vkmat_status head_create(const vm_attention_spec *spec, head *h)
{
    const vkmat_view *k = &spec->view[VM_K];
    const vkmat_view *v = &spec->view[VM_V];
    *h = (head){.keys = k->shape[VM_LINE],
                .width = k->shape[VM_ACROSS],
                .v_width = v->shape[VM_ACROSS],
                .on_matrices = k->type == v->type && k->type != VKMAT_F32};
    if ((uint64_t)h->keys < SIZE_MAX)
        h->k = calloc((size_t)h->keys + 1, (size_t)(h->width + h->v_width + 2) * sizeof *h->k);
    if (!h->k)
        return vm_out_of_memory();
    h->v = h->k + h->keys * h->width;
    h->score = h->v + h->keys * h->v_width;
    h->score_error = h->score + h->keys;
    return VKMAT_OK;
}

static int64_t heads_of(const vm_attention_spec *spec)
{
    const int64_t *shape = spec->view[VM_Q].shape;
    return shape[VM_OUTER_BATCH] * shape[VM_INNER_BATCH] * shape[VM_HEAD];
}

/* The queries of all the group's heads. */
static int64_t rows_of(const vm_attention_spec *spec)
{
    return vm_attention_size(spec, VM_GROUP) * vm_attention_size(spec, VM_LINE);
}

static int64_t line_offset(const vkmat_view *view, int64_t row)
{
    return view->offset + row / view->shape[VM_LINE] * view->stride[VM_GROUP] +
           row % view->shape[VM_LINE] * view->stride[VM_LINE];
}

static void read_line(const vkmat_view *view, int64_t row, double *values)
{
    if (view->shape[VM_ACROSS])
        vm_ref_decode_run(view, line_offset(view, row), view->stride[VM_ACROSS],
                          view->shape[VM_ACROSS], values);
}

static void head_read(head *h, const vm_attention_spec *spec, int64_t number)
{
    h->spec = *spec;
    for (uint32_t axis = VM_HEAD + 1; axis-- > 0;) {
        vm_attention_narrow(&h->spec, axis, number % vm_attention_size(spec, axis), 1);
        number /= vm_attention_size(spec, axis);
    }
    for (int64_t c = 0; c < h->v_width; c++)
        h->v_is_special[c] = false;
    for (int64_t key = 0; key < h->keys; key++) {
        double *v = &h->v[key * h->v_width];
        read_line(&h->spec.view[VM_K], key, &h->k[key * h->width]);
        read_line(&h->spec.view[VM_V], key, v);
        for (int64_t c = 0; c < h->v_width; c++)
            h->v_is_special[c] |= !isfinite(v[c]);
    }
}

/* Below this, a device may take an element of Q, K or V for zero. */
static double least_kept(const head *h)
{
    return h->on_matrices ? vm_ref_least_normal(h->spec.view[VM_K].type) : FLT_MIN;
}

/* `score` holds the mask on entry. */
static void score_key(head *h, const double *q, double largest_q, int64_t key)
{
    const double *k = &h->k[key * h->width];
    double least = least_kept(h);
    double least_q = h->spec.view[VM_Q].type == h->spec.view[VM_K].type ? least : FLT_MIN;
    double dot = 0;
    double magnitude = 0;
    double flushed = 0;
    double k_norm = 0;
    for (int64_t c = 0; c < h->width; c++) {
        double size = fabs(q[c] * k[c]);
        dot += q[c] * k[c];
        magnitude += size;
        k_norm += fabs(k[c]);
        flushed += fabs(k[c]) < least || fabs(q[c]) < least_q ? size : 0;
    }
    /* A matrix unit may get Q as up to three terms, each with additions of its own. */
    double additions = (double)h->width * (h->on_matrices ? 3 : 1);
    double dot_error = (additions + 8) * FLT_EPSILON * magnitude + flushed + additions * FLT_MIN +
                       (h->on_matrices ? (LEAST_SCALED_HALF * largest_q + FLT_MIN) * k_norm : 0);
    double scale = fabs(h->spec.scale);
    h->score[key] += h->spec.scale * dot;
    h->score_error[key] =
        scale * dot_error + FLT_EPSILON * fabs(h->score[key]) + FLT_MIN * (2 + magnitude);
    h->may_be_nan |= isinf(magnitude);
    h->may_overflow |= isfinite(magnitude) && magnitude * fmax(scale, 1) > 0x1p100;
}

static void score_row(head *h, int64_t row)
{
    double q[VM_WIDEST_HEAD];
    double largest_q = 0;
    read_line(&h->spec.view[VM_Q], row, q);
    for (int64_t c = 0; c < h->width; c++)
        largest_q = fmax(largest_q, fabs(q[c]));
    bool masked = h->spec.view[VM_MASK].type;
    if (masked)
        read_line(&h->spec.view[VM_MASK], row, h->score);
    h->seen = vm_attention_keys_seen(&h->spec, row % vm_attention_size(&h->spec, VM_LINE));
    h->may_be_nan = h->may_overflow = false;
    h->top = -INFINITY;
    for (int64_t key = 0; key < h->seen; key++) {
        if (!masked)
            h->score[key] = 0;
        if (h->score[key] != -INFINITY)
            score_key(h, q, largest_q, key);
        h->top = fmax(h->top, h->score[key]);
    }
}

static void attend_row(head *h, int64_t row)
{
    score_row(h, row);
    h->total = 0;
    for (int64_t c = 0; c < h->v_width; c++)
        h->exact[c] = 0;
    for (int64_t key = 0; key < h->seen; key++) {
        if (h->score[key] == -INFINITY)
            continue;
        double weight = exp(h->score[key] - h->top);
        h->total += weight;
        for (int64_t c = 0; c < h->v_width; c++)
            h->exact[c] += weight * h->v[key * h->v_width + c];
    }
    for (int64_t c = 0; c < h->v_width && h->total != 0; c++)
        h->exact[c] /= h->total;
}

vkmat_status vm_ref_attention(const vm_attention_spec *spec)
{
    head h;
    VM_TRY(head_create(spec, &h));
    const vkmat_view *output = &h.spec.view[VM_ATTENDED];
    vkmat_status status = VKMAT_OK;
    for (int64_t number = 0; number < heads_of(spec) && status == VKMAT_OK; number++) {
        head_read(&h, spec, number);
        for (int64_t row = 0; row < rows_of(spec) && status == VKMAT_OK; row++) {
            attend_row(&h, row);
            status = vm_pulse_beat((double)h.keys * (double)(h.width + h.v_width));
            for (int64_t c = 0; c < h.v_width; c++)
                vm_element_set_bits(
                    output, line_offset(output, row) + c * output->stride[VM_ACROSS],
                    vm_ref_encode(output->type, h.exact[c], VKMAT_ROUND_TO_NEAREST_EVEN, false));
        }
    }
    free(h.k);
    return status;
}

/* ---- The bound ----
 *
 * Let p be the exact probabilities of the keys that a query sees, and o the exact result. The check
 * cannot know which kernel ran, so it allows for cooperative matrices wherever the types permit
 * them. A computed weight is off by a factor of at most exp(d), where d adds up the errors of the
 * score, of the exponential, of each rescaling and of the weight's rounding. Such weights move the
 * result by at most
 *
 *     sum(p (exp(d) - 1) |v - o|) / sum(p exp(-d)).
 *
 * The two sums over the keys add a multiple of sum(p (|v| + |o|)), and each value that may be
 * flushed adds what it contributed. Both ends of that interval are rounded to the output's type. */

/* Sums over the keys, for each column. */
typedef struct spread {
    double shift[VM_WIDEST_HEAD];    /* how far wrong weights can pull the result */
    double rounding[VM_WIDEST_HEAD]; /* what the sums can lose */
    double farthest[VM_WIDEST_HEAD]; /* of the values from the result */
    double reach[VM_WIDEST_HEAD];    /* the sum of their sizes */
    double least_total;
} spread;

static void spread_key(const head *h, int64_t key, spread *s)
{
    double below = h->top - h->score[key];
    double keys = (double)h->seen;
    /* The exponential's own error grows with its argument, and each later step rescales. */
    double log_error = h->score_error[key] + FLT_EPSILON * (8 * below + 2 * keys + 32) +
                       (h->on_matrices ? WEIGHT_ROUNDING * (1 + WEIGHT_ROUNDING) : 0);
    double weight = exp(-below);
    double most = exp(log_error - below);
    double lost = h->on_matrices ? LEAST_SCALED_HALF : FLT_MIN;
    double summing =
        fmin(most, 1) * FLT_EPSILON * (keys * (h->on_matrices ? 2.5 : 1.5) + 32) + lost;
    double least = least_kept(h);
    s->least_total += exp(-log_error - below);
    for (int64_t c = 0; c < h->v_width; c++) {
        double v = h->v[key * h->v_width + c];
        double distance = fabs(v - h->exact[c]);
        s->shift[c] += (most - weight) * distance;
        s->rounding[c] += summing * (fabs(v) + fabs(h->exact[c])) + FLT_MIN +
                          (fabs(v) < least ? fmin(most, 1) * fabs(v) : 0);
        s->farthest[c] = distance > s->farthest[c] ? distance : s->farthest[c];
        s->reach[c] += fabs(v);
    }
}

/* An infinite bound means that f32 may overflow on the way, and so that anything passes. */
static void bound_row(head *h)
{
    spread s = {0};
    for (int64_t key = 0; key < h->seen; key++)
        if (h->score[key] != -INFINITY)
            spread_key(h, key, &s);
    for (int64_t c = 0; c < h->v_width; c++) {
        /* However wrong the weights, the result is a mean of the values. */
        double shift = fmin(s.shift[c] / s.least_total, s.farthest[c]);
        h->bound[c] = h->total == 0 ? 0 : shift + s.rounding[c] / fmax(s.least_total, 1) + FLT_MIN;
        if (h->may_overflow || (isfinite(s.reach[c]) && s.reach[c] > FLT_MAX / 2))
            h->bound[c] = INFINITY;
    }
}

static double rounded(vkmat_type type, double value)
{
    return vm_ref_decode(type, vm_ref_encode(type, value, VKMAT_ROUND_TO_NEAREST_EVEN, false));
}

static void judge(const head *h, int64_t c, double actual, int64_t position, vm_tally *tally)
{
    vkmat_type type = h->spec.view[VM_ATTENDED].type;
    double exact = h->exact[c];
    double expected = rounded(type, exact);
    double end = rounded(type, actual > expected ? exact + h->bound[c] : exact - h->bound[c]);
    /* A weight of zero times an infinity is NaN, in a kernel that does not skip that key. */
    bool nan_passes = h->may_be_nan || (h->v_is_special[c] && h->total != 0);
    if (!isfinite(actual) && isfinite(expected) && !nan_passes && isinf(h->bound[c]))
        vm_tally_unjudged(tally, &vm_overflow_impasse);
    if (isnan(actual) ? nan_passes || isinf(h->bound[c]) : isinf(actual) && actual == end)
        expected = actual;
    else if (isinf(expected) && isfinite(exact) && isfinite(actual))
        expected = copysign(vm_ref_largest(type), exact);
    bool in_range = isfinite(end) || !isfinite(h->bound[c]);
    vm_tally_bounded(tally, position, actual, expected,
                     fabs((in_range ? end : copysign(vm_ref_largest(type), end)) - expected));
}

/* ---- The check ---- */

typedef struct checker {
    head head;
    vm_tally tally;
    int64_t period; /* one query in this many is computed */
    int64_t row, computed;
} checker;

/* Scattered, so that the chosen queries fall on every place in a kernel's tile. */
static bool is_chosen(const checker *c)
{
    uint64_t number = (uint64_t)c->row + c->tally.options->seed;
    return (number * UINT64_C(0x9e3779b97f4a7c15) >> 32) % (uint64_t)c->period == 0;
}

static void check_row(checker *c, int64_t row)
{
    head *h = &c->head;
    double actual[VM_WIDEST_HEAD];
    read_line(&h->spec.view[VM_ATTENDED], row, actual);
    bool computes = is_chosen(c) || row == 0 || row + 1 == rows_of(&h->spec);
    for (int64_t column = 0; column < h->v_width; column++)
        computes |= !isfinite(actual[column]);
    if (computes) {
        attend_row(h, row);
        bound_row(h);
        for (int64_t column = 0; column < h->v_width; column++)
            judge(h, column, actual[column], c->row * h->v_width + column, &c->tally);
    }
    c->computed += computes;
    c->row++;
}

static vkmat_status check_series(checker *c, const vm_attention_series *series, int64_t rows)
{
    const vkmat_check_options *options = c->tally.options;
    for (int64_t index = 0; index < series->count; index++) {
        vm_attention_spec spec = vm_attention_member(series, index);
        for (int64_t number = 0; number < heads_of(&spec); number++) {
            head_read(&c->head, &spec, number);
            for (int64_t row = 0; row < rows_of(&spec); row++) {
                check_row(c, row);
                if (c->row % 256 == 0)
                    VM_TRY(vm_progress(options->progress, options->progress_user, "checking",
                                       (double)c->row / (double)rows));
            }
        }
    }
    return VKMAT_OK;
}

vkmat_status vm_ref_attention_check(const vm_attention_series *series, const vkmat_view *output,
                                    const vkmat_check_options *options, vkmat_report *report)
{
    VM_TRY(vm_check_options_valid(options));
    checker c = {.period = 1};
    VM_TRY(head_create(&series->first, &c.head));
    const char *against = vm_check_has_tolerance(options) ? "the tolerance" : "a derived bound";
    vm_tally_begin(&c.tally, output, options, "the output", "");
    int64_t rows = vm_view_count(output) / output->shape[output->rank - 1];
    double work = (double)rows * (double)c.head.keys * (double)(c.head.width + c.head.v_width);
    if (!options->exhaustive && work > EXHAUSTIVE_WORK)
        c.period = (int64_t)fmin(ceil(work / EXHAUSTIVE_WORK), 64);
    vkmat_status status = check_series(&c, series, rows);
    free(c.head.k);
    VM_TRY(status);
    char *method = c.tally.report.method;
    size_t room = sizeof c.tally.report.method;
    if (c.computed == rows)
        (void)snprintf(method, room, "every element against %s", against);
    else
        (void)snprintf(method, room,
                       "%" PRId64 " of %" PRId64
                       " queries against %s, and the rest for NaN and infinity",
                       c.computed, rows, against);
    return vm_tally_finish(&c.tally, report);
}
