/* Softmax, the norms and argmax, by their definitions. docs/operations.md states the bounds. */
#include "base/status.h"
#include "ref/number.h"
#include "ref/op_sink.h"
#include "tensor/type.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

typedef struct row {
    const vkmat_view *view;
    int64_t offset, stride, length;
} row;

static row row_at(const vm_op_spec *spec, int64_t offset)
{
    const vkmat_view *x = &spec->inputs[0];
    return (row){x, offset, x->stride[spec->axis], x->shape[spec->axis]};
}

static double element(const vkmat_view *view, int64_t offset)
{
    double value = 0;
    vm_ref_decode_run(view, offset, 0, 1, &value);
    return value;
}

static double nth(const row *r, int64_t i)
{
    return element(r->view, r->offset + i * r->stride);
}

/* Kahan's, so that a long row of f64 is judged by something better than a device's own sum. */
typedef struct total {
    long double sum, excess;
} total;

static void add(total *t, long double term)
{
    long double corrected = term - t->excess;
    long double sum = t->sum + corrected;
    t->excess = sum - t->sum - corrected;
    t->sum = sum;
}

/* The most times that a device merges what it knows of one element with what it knows of others:
 * 16 blocks of 8 or more elements in turn, up to 64 such groups in turn, and then in trees. */
static double merges(int64_t length)
{
    double n = (double)length;
    return fmin(ceil(n / 8), 16) + fmin(ceil(n / 128), 64) + 2 * ceil(log2(n));
}

static vm_enclosure around(long double value, long double radius)
{
    vm_enclosure x = vm_enclosure_of((double)value);
    x = vm_enclosure_with(x, (double)(value - radius));
    return vm_enclosure_with(x, (double)(value + radius));
}

/* What each element's result needs to know of its row. */
typedef struct facts {
    bool is_special; /* it gives NaN throughout */
    /* A result is (x - origin - offset) factor, or for softmax e^(x - origin) factor. */
    long double origin, offset, factor;
    long double relative, absolute; /* its error */
} facts;

/* ---- Softmax ---- */

static facts softmax_facts(const vm_op_spec *spec, const row *r)
{
    facts f = {.origin = -INFINITY};
    for (int64_t i = 0; i < r->length; i++) {
        double x = nth(r, i);
        f.is_special |= isnan(x) || x == INFINITY;
        f.origin = x > f.origin ? x : f.origin;
    }
    if (f.is_special || isinf(f.origin))
        return (facts){f.is_special};
    total sum = {0};
    for (int64_t i = 0; i < r->length; i++)
        add(&sum, exp((double)(nth(r, i) - f.origin)));
    vm_precision precision = vm_precision_for(spec->arithmetic);
    /* A merge rounds twice and has an exp. An exp's error also grows with the distance below the
     * greatest element, which averages at most log n over the sum. */
    f.relative = precision.epsilon * (5 * merges(r->length) + 4 * log((double)r->length) + 20);
    f.absolute = 2 * precision.least_normal;
    f.factor = 1 / sum.sum;
    return f;
}

static vm_enclosure softmax_result(const vm_op_spec *spec, const facts *f, const double *operands)
{
    if (operands[0] == -INFINITY)
        return vm_enclosure_of(0);
    double below = fmin((double)(f->origin - operands[0]), 1000);
    long double value = exp(-below) * f->factor;
    long double relative = f->relative + 4 * below * vm_precision_for(spec->arithmetic).epsilon;
    vm_enclosure result = around(value, value * relative + f->absolute);
    result.low = fmax(result.low, 0);
    return result;
}

/* ---- Norms ---- */

static facts norm_facts(const vm_op_spec *spec, const row *r, bool centred)
{
    facts f = {.origin = centred ? nth(r, 0) : 0};
    double peak = sqrt(spec->epsilon);
    for (int64_t i = 0; i < r->length; i++) {
        f.is_special |= !isfinite(nth(r, i));
        peak = fmax(peak, fabs(nth(r, i)));
    }
    if (f.is_special || peak == 0)
        return f;
    /* In units of a power of two, so that no square overflows where long double is only f64. */
    long double unit = ldexp(1, ilogb(fmax(peak, DBL_MIN)));
    long double n = (long double)r->length;
    total sum = {0};
    for (int64_t i = 0; centred && i < r->length; i++)
        add(&sum, nth(r, i) / unit - f.origin / unit);
    total squares = {0};
    long double reach = 0;
    for (int64_t i = 0; i < r->length; i++) {
        long double deviation = nth(r, i) / unit - f.origin / unit - sum.sum / n;
        add(&squares, deviation * deviation);
        reach = fabsl(deviation) > reach ? fabsl(deviation) : reach;
    }
    long double spread = hypotl(sqrtl(squares.sum / n), sqrtl(spec->epsilon) / unit);
    if (spread == 0)
        return f;
    f.offset = sum.sum / n * unit;
    f.factor = 1 / spread / unit;
    vm_precision precision = vm_precision_for(spec->arithmetic);
    double depth = merges(r->length);
    double levels = log2((double)r->length) + 1;
    /* What a deviation may be off by, as a share of the spread. A device measures from an element
     * of the row, so that depends on how far apart they lie and not on how far from zero. */
    f.absolute = centred ? precision.epsilon * (2 * depth + 8 * levels + 32) * reach / spread : 0;
    f.absolute += 4 * precision.least_normal * (f.factor + fminl(1 / spread, 0x1p64L) + 1);
    f.relative = precision.epsilon * (depth + 16) + f.absolute * sqrt(levels);
    /* Elements that a device may flush can be all that there is. */
    f.absolute += f.relative > 0.25 ? 2 * sqrtl(n) : 0;
    return f;
}

static facts rms_facts(const vm_op_spec *spec, const row *r)
{
    return norm_facts(spec, r, false);
}

static facts layer_facts(const vm_op_spec *spec, const row *r)
{
    return norm_facts(spec, r, true);
}

/* The weight and the bias are applied as any expression is. */
static vm_enclosure norm_result(const vm_op_spec *spec, const facts *f, const double *operands)
{
    static const vm_formula formulas[] = {
        {.form.terms = {VM_TERM_X}},
        {.form.terms = {VM_TERM_X, VM_TERM_ARRAY, VM_TERM_MULTIPLY}},
        {.form.terms = {VM_TERM_X, VM_TERM_ARRAY, VM_TERM_MULTIPLY, VM_TERM_ARRAY + 1,
                        VM_TERM_ADD}},
    };
    long double value = (operands[0] - f->origin - f->offset) * f->factor;
    vm_ref_inputs inputs;
    inputs.x = around(value, fabsl(value) * f->relative + f->absolute);
    for (uint32_t i = 1; i < spec->input_count; i++)
        inputs.array[i - 1] = vm_enclosure_of(operands[i]);
    return vm_ref_enclose(&formulas[spec->input_count - 1], spec->arithmetic, &inputs);
}

/* ---- Any of them ---- */

typedef facts facts_fn(const vm_op_spec *spec, const row *r);
typedef vm_enclosure result_fn(const vm_op_spec *spec, const facts *f, const double *operands);

/* In row-major order, the rows that differ only in the axes after theirs take turns. */
static vkmat_status normalise(const vm_op_spec *spec, vm_sink *sink, facts_fn *facts_of,
                              result_fn *result_of)
{
    int64_t turns = 1;
    for (uint32_t axis = spec->axis + 1; axis < spec->output.rank; axis++)
        turns *= spec->output.shape[axis];
    facts *known = calloc((size_t)turns, sizeof *known);
    if (!known)
        return vm_out_of_memory();
    vm_cursor cursors[3] = {{0}};
    for (uint32_t i = 0; i < spec->input_count; i++)
        cursors[i] = vm_cursor_begin(&spec->inputs[i]);
    for (int64_t turn = 0; vm_sink_wants_more(sink); turn = turn + 1 < turns ? turn + 1 : 0) {
        if (sink->cursor.index[spec->axis] == 0) {
            row r = row_at(spec, cursors[0].offset);
            known[turn] = facts_of(spec, &r);
        }
        double operands[3] = {0};
        for (uint32_t i = 0; i < spec->input_count; i++) {
            operands[i] = element(&spec->inputs[i], cursors[i].offset);
            vm_cursor_next(&cursors[i]);
        }
        vm_sink_enclosure(sink, known[turn].is_special ? vm_enclosure_of(NAN)
                                                       : result_of(spec, &known[turn], operands));
    }
    free(known);
    return VKMAT_OK;
}

vkmat_status vm_ref_softmax(const vm_op_spec *spec, vm_sink *sink)
{
    return normalise(spec, sink, softmax_facts, softmax_result);
}

vkmat_status vm_ref_rms_norm(const vm_op_spec *spec, vm_sink *sink)
{
    return normalise(spec, sink, rms_facts, norm_result);
}

vkmat_status vm_ref_layer_norm(const vm_op_spec *spec, vm_sink *sink)
{
    return normalise(spec, sink, layer_facts, norm_result);
}

/* ---- Argmax ---- */

static bool exceeds(vkmat_type type, uint64_t x, uint64_t y)
{
    if (!vkmat_type_is_float(type))
        return vm_type(type)->is_signed ? vm_ref_as_signed(type, x) > vm_ref_as_signed(type, y)
                                        : x > y;
    return !isnan(vm_ref_decode(type, y)) && !(vm_ref_decode(type, x) <= vm_ref_decode(type, y));
}

vkmat_status vm_ref_argmax(const vm_op_spec *spec, vm_sink *sink)
{
    vkmat_view firsts = vm_view_narrow(spec->inputs[0], spec->axis, 0, 1);
    vm_cursor cursor = vm_cursor_begin(&firsts);
    for (; vm_sink_wants_more(sink); vm_cursor_next(&cursor)) {
        row r = row_at(spec, cursor.offset);
        int64_t best = 0;
        for (int64_t i = 1; i < r.length; i++)
            if (exceeds(r.view->type, vm_element_bits(r.view, r.offset + i * r.stride),
                        vm_element_bits(r.view, r.offset + best * r.stride)))
                best = i;
        vm_sink_bits(sink, (uint64_t)best);
    }
    return VKMAT_OK;
}
