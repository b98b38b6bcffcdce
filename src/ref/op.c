/* Running an operation's reference, to compute the output or to judge it. */
#include "ref/op.h"

#include "base/status.h"
#include "ref/number.h"
#include "ref/op_sink.h"
#include "tensor/type.h"

#include <float.h>
#include <math.h>

enum { PROGRESS_INTERVAL = 1 << 20 };

vm_precision vm_precision_for(vkmat_type type)
{
    return type == VKMAT_F64 ? (vm_precision){DBL_EPSILON, DBL_MIN, DBL_MAX}
                             : (vm_precision){FLT_EPSILON, FLT_MIN, FLT_MAX};
}

int64_t vm_ref_as_signed(vkmat_type type, uint64_t bits)
{
    uint64_t sign = (uint64_t)1 << (vm_type(type)->bits - 1);
    return bits & sign ? -(int64_t)(~bits & (sign - 1)) - 1 : (int64_t)(bits & (sign - 1));
}

static void advance(vm_sink *sink)
{
    vm_cursor_next(&sink->cursor);
    if (++sink->position % PROGRESS_INTERVAL != 0)
        return;
    const vkmat_check_options *options = sink->tally ? sink->tally->options : NULL;
    sink->status = options ? vm_progress(options->progress, options->progress_user, "checking",
                                         (double)sink->position / (double)sink->end)
                           : vm_pulse_beat(16.0 * PROGRESS_INTERVAL);
    if (sink->status != VKMAT_OK)
        sink->end = sink->position;
}

static void judge_bits(vm_sink *sink, const uint64_t bits[2], bool any_nan)
{
    const vkmat_view *output = &sink->spec->output;
    vkmat_type type = vkmat_type_real(output->type);
    bool is_complex = type != output->type;
    double actual[2] = {0}, expected[2] = {0};
    bool equal = true;
    for (int part = 0; part <= is_complex; part++) {
        uint64_t stored = vm_part_bits(output, sink->cursor.offset, part);
        actual[part] = vm_ref_decode(type, stored);
        expected[part] = stored == bits[part] ? actual[part] : vm_ref_decode(type, bits[part]);
        equal &= stored == bits[part] || (any_nan && isnan(actual[part]) && isnan(expected[part]));
    }
    if (!vkmat_type_is_float(type) || !vm_check_has_tolerance(sink->tally->options))
        vm_tally_exact_complex(sink->tally, sink->position, equal, actual, expected);
    else if (is_complex)
        vm_tally_complex(sink->tally, sink->position, actual, expected, 0);
    else
        vm_tally_float(sink->tally, sink->position, actual[0], expected[0], 0);
}

/* `bits` are those of the real part and of the imaginary part, if the output has one. */
static void take_bits(vm_sink *sink, const uint64_t bits[2], bool any_nan)
{
    if (!vm_sink_wants_more(sink))
        return;
    if (sink->tally)
        judge_bits(sink, bits, any_nan);
    else
        for (int part = 0; part < 2; part++)
            vm_part_set_bits(&sink->spec->output, sink->cursor.offset, part, bits[part]);
    advance(sink);
}

void vm_sink_bits(vm_sink *sink, uint64_t bits)
{
    take_bits(sink, (uint64_t[2]){bits}, false);
}

void vm_sink_value(vm_sink *sink, uint64_t bits)
{
    take_bits(sink, (uint64_t[2]){bits}, true);
}

void vm_sink_copy(vm_sink *sink, const vkmat_view *input, int64_t offset)
{
    take_bits(sink, (uint64_t[]){vm_part_bits(input, offset, 0), vm_part_bits(input, offset, 1)},
              false);
}

void vm_sink_cast(vm_sink *sink, const vkmat_view *input, int64_t offset)
{
    const vm_op_spec *spec = sink->spec;
    uint64_t bits[2] = {0};
    for (int part = 0; part <= vm_type_is_complex(input->type); part++)
        bits[part] =
            vm_ref_cast(vkmat_type_real(input->type), vm_part_bits(input, offset, part),
                        vkmat_type_real(spec->output.type), spec->rounding, spec->saturate);
    take_bits(sink, bits, true);
}

static uint64_t nearest(vkmat_type type, long double value)
{
    return vm_ref_encode(type, (double)value, VKMAT_ROUND_TO_NEAREST_EVEN, false);
}

/* Whether a correct computation can end in this infinity or NaN. */
static bool can_end_in(vkmat_type type, vm_estimate estimate, double actual)
{
    if (estimate.may_overflow)
        return true;
    double end = vm_ref_decode(
        type, nearest(type, estimate.value + (estimate.value < 0 ? -1 : 1) * estimate.error));
    return isfinite(estimate.value) && (end == actual || (isnan(end) && isnan(actual)));
}

static void judge_estimate(vm_sink *sink, vm_estimate estimate)
{
    vkmat_type type = sink->spec->output.type;
    double actual = vm_ref_decode(type, vm_element_bits(&sink->spec->output, sink->cursor.offset));
    double expected = (double)estimate.value;
    double error = (double)estimate.error;
    if (!isfinite(actual) && can_end_in(type, estimate, actual)) {
        if (fabs(expected) + error <= vm_ref_largest(type))
            vm_tally_unjudged(sink->tally, &vm_overflow_impasse);
        expected = actual;
    } else if (isinf(expected) && !vm_type(type)->has_infinity) {
        expected = NAN;
    }
    double rounding =
        vm_ref_epsilon(type) / 2 * fmax(fabs(expected) + error, vm_ref_least_normal(type));
    vm_tally_bounded(sink->tally, sink->position, actual, expected, error + rounding);
}

void vm_sink_estimate(vm_sink *sink, vm_estimate estimate)
{
    if (!sink->tally || !vm_sink_wants_more(sink)) {
        vm_sink_bits(sink, nearest(sink->spec->output.type, estimate.value));
        return;
    }
    judge_estimate(sink, estimate);
    advance(sink);
}

static uint64_t encoded(const vm_op_spec *spec, double value)
{
    return vm_ref_encode(spec->output.type, value, VKMAT_ROUND_TO_NEAREST_EVEN, spec->saturate);
}

static double stored(const vm_op_spec *spec, double value)
{
    if (spec->output.type == VKMAT_F32 && fabs(value) <= FLT_MAX)
        return (float)value;
    return vm_ref_decode(spec->output.type, encoded(spec, value));
}

/* What the output may hold for a result. */
static vm_enclosure stored_enclosure(const vm_op_spec *spec, vm_enclosure result)
{
    vm_enclosure set = vm_enclosure_of(stored(spec, result.value));
    for (int i = 0; i < 2 && result.low <= result.high; i++) {
        double end = i ? result.high : result.low;
        set = vm_enclosure_with(set, stored(spec, end));
        /* Past its range e4m3 has a NaN where other types have an infinity. */
        if (set.nan && result.low < result.high && fabs(end) > vm_ref_largest(spec->output.type))
            set = vm_enclosure_with(set, copysign(vm_ref_largest(spec->output.type), end));
    }
    /* Rounding keeps the order of numbers, except to bool. */
    return result.low < 0 && result.high > 0 ? vm_enclosure_with(set, 0) : set;
}

static void judge_enclosure(vm_sink *sink, vm_enclosure result)
{
    const vm_op_spec *spec = sink->spec;
    double actual =
        vm_ref_decode(spec->output.type, vm_element_bits(&spec->output, sink->cursor.offset));
    vm_enclosure set = stored_enclosure(spec, result);
    double of_nan = result.nan ? stored(spec, NAN) : set.value;
    /* A NaN has either sign, which shows in a type that stores it as its largest number. */
    bool is_of_nan = (result.nan ? fabs(actual) : actual) == of_nan;
    bool right = isnan(actual) ? set.nan || isnan(of_nan)
                               : (set.low <= actual && actual <= set.high) || is_of_nan;
    double bound = fabs((actual < set.value ? set.low : set.high) - set.value);
    /* A tally measures distances, which say nothing of a NaN or an infinity that is allowed. */
    bool measurable = isfinite(actual - set.value) && right == (fabs(actual - set.value) <= bound);
    if (measurable || vm_check_has_tolerance(sink->tally->options))
        vm_tally_float(sink->tally, sink->position, actual, set.value, bound);
    else
        vm_tally_exact(sink->tally, sink->position, right, actual, set.value);
}

void vm_sink_enclosure(vm_sink *sink, vm_enclosure result)
{
    if (!sink->tally || !vm_sink_wants_more(sink)) {
        vm_sink_bits(sink, encoded(sink->spec, result.value));
        return;
    }
    judge_enclosure(sink, result);
    advance(sink);
}

static vkmat_status run(const vm_op_spec *spec, vm_op_reference *reference, vm_tally *tally)
{
    if (spec->rules->check_indices)
        VM_TRY(spec->rules->check_indices(spec));
    if (vm_view_count(&spec->output) == 0)
        return VKMAT_OK;
    vm_sink sink = {.spec = spec,
                    .cursor = vm_cursor_begin(&spec->output),
                    .end = vm_view_count(&spec->output),
                    .tally = tally};
    VM_TRY(reference(spec, &sink));
    return sink.status;
}

vkmat_status vm_ref_op(const vm_op_spec *spec, vm_op_reference *reference)
{
    return run(spec, reference, NULL);
}

static const char *method_of(const vm_op_spec *spec, const vkmat_check_options *options)
{
    bool has_floats = spec->rounds || vkmat_type_is_float(vkmat_type_real(spec->output.type));
    if (has_floats && vm_check_has_tolerance(options))
        return "every element against the given tolerance";
    return spec->rounds ? "every element against a derived bound" : "every element, exactly";
}

vkmat_status vm_ref_op_check(const vm_op_spec *spec, vm_op_reference *reference,
                             const vkmat_check_options *options, vkmat_report *report)
{
    VM_TRY(vm_check_options_valid(options));
    vm_tally tally;
    vm_tally_begin(&tally, &spec->output, options, spec->rules->name, method_of(spec, options));
    VM_TRY(run(spec, reference, &tally));
    return vm_tally_finish(&tally, report);
}
