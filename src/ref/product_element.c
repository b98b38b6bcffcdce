/* From one sum to one element of D, and the values that a right kernel may give there.
 * docs/numerics.md derives the bound. */
#include "ref/expansion.h"
#include "ref/number.h"
#include "ref/product.h"

#include <float.h>
#include <math.h>

/* Roundings, each of a whole unit in the last place: of one term (two block scales and the
 * product), and of the epilogue. */
enum { TERM_ROUNDINGS = 3, EPILOGUE_ROUNDINGS = 6 };
/* A kernel may sum a block format's integers, and apart from them their bias or offset, before it
 * scales them: two sums of up to 32 terms, which may cancel. */
enum { GROUP_ROUNDINGS = 64 };
/* Rounding K times to nearest has a standard deviation of a quarter of root K gaps of the reach. */
enum { USUAL_GAPS = 2, SHARES_OF_A_TERM = 16 };

static bool may_flush(const vm_plane *plane, double value)
{
    return plane->view && fabs(value) < vm_flush_limit(plane->view->type);
}

vm_ref_epilogue vm_epilogue_at(const vm_ref_matrix *product, const vm_element *at)
{
    if (product->expansion)
        return vm_expansion_epilogue(product, at->row, at->column);
    vm_ref_epilogue terms = {
        .a_scale = vm_plane_value(&product->a.line_scale, at->row, 0, 1),
        .b_scale = vm_plane_value(&product->b.line_scale, at->column, 0, 1),
        .c = vm_plane_value(&product->c, at->row, at->column, 0),
        .bias = vm_plane_value(&product->bias, at->row, at->column, 0),
    };
    terms.factor = product->alpha * terms.a_scale * terms.b_scale;
    terms.bias_may_flush = may_flush(&product->bias, terms.bias);
    return terms;
}

/* The bits of an i32. */
static uint64_t integer_total(const vm_ref_matrix *product, const vm_element *at)
{
    const vm_gemm_spec *spec = product->spec;
    vm_ref_epilogue terms = vm_epilogue_at(product, at);
    uint64_t total = (uint64_t)(int64_t)terms.factor * (uint64_t)(int64_t)at->dot.sum +
                     (uint64_t)((int64_t)product->beta * (int64_t)terms.c + (int64_t)terms.bias);
    uint64_t bits =
        vm_ref_cast(VKMAT_I64, total, VKMAT_I32, VKMAT_ROUND_TO_NEAREST_EVEN, spec->saturate);
    return spec->integer_relu && bits >> 31 ? 0 : bits;
}

static double float_total(const vm_ref_matrix *product, const vm_ref_epilogue *terms, vm_dot dot)
{
    double scaled_c = product->beta * terms->c;
    double value = terms->factor * dot.sum + scaled_c + terms->bias;
    if (product->working != VKMAT_F64 || !isfinite(value))
        return value;
    /* Keeps what the sum's tail and beta C would lose where C cancels A B. */
    double small = terms->factor * dot.tail + fma(product->beta, terms->c, -scaled_c);
    return fma(terms->factor, dot.sum, scaled_c) + terms->bias + small;
}

static void read_arrays(const vm_ref_matrix *product, int64_t row, int64_t column,
                        vm_ref_inputs *inputs)
{
    for (uint32_t i = 0; i < product->spec->formula.array_count; i++) {
        double value = vm_plane_value(&product->arrays[i], row, column, 0);
        inputs->array[i] = vm_enclosure_of(value);
        if (may_flush(&product->arrays[i], value))
            inputs->array[i] = vm_enclosure_with(inputs->array[i], copysign(0, value));
    }
}

static vm_enclosure formula_at(const vm_ref_matrix *product, int64_t row, int64_t column,
                               vm_enclosure x)
{
    const vm_gemm_spec *spec = product->spec;
    if (!vm_expression_present(&spec->formula.form))
        return x;
    vm_ref_inputs inputs = {x};
    read_arrays(product, row, column, &inputs);
    return vm_ref_enclose(&spec->formula, spec->formula_type, &inputs);
}

double vm_element_x(const vm_ref_matrix *product, const vm_element *at)
{
    if (product->spec->accumulator == VKMAT_I32)
        return vm_ref_decode(VKMAT_I32, integer_total(product, at));
    vm_ref_epilogue terms = vm_epilogue_at(product, at);
    return float_total(product, &terms, at->dot);
}

uint64_t vm_element_result(const vm_ref_matrix *product, const vm_element *element)
{
    const vm_gemm_spec *spec = product->spec;
    vkmat_type type = product->d.view->type;
    if (vm_gemm_is_exact(spec))
        return vm_ref_cast(VKMAT_I32, integer_total(product, element), type,
                           VKMAT_ROUND_TO_NEAREST_EVEN, spec->saturate);
    vm_ref_inputs inputs = {{vm_element_x(product, element)}};
    read_arrays(product, element->row, element->column, &inputs);
    double value = vm_ref_evaluate(&spec->formula, spec->formula_type, &inputs);
    return vm_ref_encode(type, value, VKMAT_ROUND_TO_NEAREST_EVEN, spec->saturate);
}

/* ---- The bound ---- */

/* In whatever order the terms are added, no partial sum is larger than all those of one sign. */
static double largest_partial_sum(vm_dot dot)
{
    return dot.magnitude / 2 + fabs(dot.sum) / 2;
}

/* The accumulator may start from C and the bias. */
static double size_of_start(const vm_ref_matrix *product, const vm_ref_epilogue *terms)
{
    return fabs(product->beta * terms->c) + fabs(terms->bias);
}

/* The largest power of two that divides it. */
static double grain_of(double value)
{
    if (value == 0 || !isfinite(value))
        return INFINITY;
    int exponent = 0;
    uint64_t digits = (uint64_t)ldexp(frexp(fabs(value), &exponent), DBL_MANT_DIG);
    return ldexp((double)(digits & (0 - digits)), exponent - DBL_MANT_DIG);
}

/* Also where alpha goes into each term and the sum starts from C, as in netlib's BLAS. */
static bool sums_exactly(const vm_ref_matrix *product, const vm_ref_epilogue *terms,
                         const vm_element *at)
{
    double largest = largest_partial_sum(at->dot);
    if (at->a->fractional || at->b->fractional || !(largest * product->epsilon <= 1))
        return false;
    if (product->a.line_scale.view || product->b.line_scale.view)
        return true;
    double grain = fmin(grain_of(product->alpha),
                        fmin(grain_of(product->beta * terms->c), grain_of(terms->bias)));
    for (int part = 0; product->expansion && part < VM_PARTS; part++)
        grain = fmin(grain, grain_of(product->expansion->alpha.part[part]));
    return (fabs(product->alpha) * largest + size_of_start(product, terms)) * product->epsilon <=
           grain;
}

static vkmat_type type_multiplied(const vm_gemm_spec *spec, vm_operand factor)
{
    vm_encoding encoding = spec->encoding[factor];
    return encoding.rounded ? encoding.rounded : vm_unscaled_type(spec->view, encoding, factor);
}

/* What a sum that ought to be exact may still be off by. RDNA3's matrix units, which take floats of
 * up to 16 bits, lose a unit in the last place whenever they add a term of the other sign. */
static double whole_sum_drift(const vm_ref_matrix *product, const vm_element *at)
{
    const vm_gemm_spec *spec = product->spec;
    vkmat_type a = type_multiplied(spec, VM_A);
    vkmat_type b = type_multiplied(spec, VM_B);
    bool on_matrix_units = vkmat_type_bits(a) <= 16 && vkmat_type_bits(b) <= 16 &&
                           (vkmat_type_is_float(a) || vkmat_type_is_float(b));
    if (!on_matrix_units || spec->k == 0 || spec->accumulator == VKMAT_F64)
        return 0;
    return fmax(1, at->dot.magnitude / (double)spec->k) / 4;
}

/* The errors of a sum that do not depend on its additions. */
typedef struct term_errors {
    double rounded, flushed;
} term_errors;

static term_errors errors_of_terms(const vm_ref_matrix *product, const vm_element *at)
{
    const vm_gemm_spec *spec = product->spec;
    int roundings = TERM_ROUNDINGS + !!product->a.zero.view + !!product->b.zero.view +
                    2 * (spec->compute == VKMAT_I8) + product->more_roundings;
    double terms = (roundings * product->epsilon + product->coarseness) * at->dot.magnitude;
    if (spec->accumulator != VKMAT_F64 && (at->a->reach > 0 || at->b->reach > 0))
        terms += GROUP_ROUNDINGS * FLT_EPSILON *
                 (at->a->reach * at->b->total + at->b->reach * at->a->total);
    double flushed = at->a->flushable * at->b->peak + at->b->flushable * at->a->peak +
                     2 * (double)spec->k * vm_ref_least_normal(spec->accumulator);
    if (product->expansion)
        flushed += vm_expansion_flushes(product, at);
    return (term_errors){terms, flushed};
}

/* What goes missing when an input of the epilogue, or a step of it, is flushed to zero. */
static double epilogue_flushes(const vm_ref_matrix *product, const vm_ref_epilogue *terms,
                               double sum)
{
    double tiny = vm_ref_least_normal(product->working);
    double lost = EPILOGUE_ROUNDINGS * tiny;
    if (product->a.line_scale.view || product->b.line_scale.view)
        lost *= vm_at_least_one(product->alpha) * vm_at_least_one(terms->a_scale) *
                vm_at_least_one(terms->b_scale) * vm_at_least_one(sum);
    if (may_flush(&product->a.line_scale, terms->a_scale) ||
        may_flush(&product->b.line_scale, terms->b_scale))
        lost += fabs(terms->factor * sum);
    if (may_flush(&product->c, terms->c))
        lost += fabs(product->beta * terms->c);
    if (terms->bias_may_flush)
        lost += fabs(terms->bias);
    return lost;
}

/* How far x may be off before the epilogue rounds it. */
typedef struct allowance {
    double right;      /* on a right device */
    double convincing; /* and still confirm it */
    bool mostly_flushing;
} allowance;

/* What the additions lose if they lose `growth` of their reach. */
static double error_of_x(const vm_ref_matrix *product, const vm_ref_epilogue *terms,
                         term_errors own, double growth, double reach)
{
    double of_sum = growth * (reach + own.rounded) + own.rounded + own.flushed;
    /* A zero scale leaves nothing even of a magnitude that has overflowed. */
    return (terms->factor == 0 ? 0 : fabs(terms->factor) * of_sum) +
           growth * size_of_start(product, terms);
}

/* An error convinces if it is too small to hide a term. So does what rounding to nearest leaves,
 * which adds up like a random walk, unless that has swallowed the result. */
static double convincing_error(const vm_ref_matrix *product, const vm_ref_epilogue *terms,
                               const vm_element *at, term_errors own, double reach)
{
    double k = fmax((double)product->spec->k, 1);
    double magnitude = fmin(at->dot.magnitude, DBL_MAX);
    double size = fabs(terms->factor) * fmax(fabs(at->dot.sum), magnitude / sqrt(k)) +
                  fabs(product->beta * terms->c);
    double walked = USUAL_GAPS * sqrt(k) * product->epsilon + product->coarseness;
    /* The terms' own roundings walk too, unless the sum is short. */
    own.rounded *= fmin(1, USUAL_GAPS / sqrt(k));
    /* Flushing is allowed, but is no rounding error: it can be large enough to hide terms. */
    own.flushed = at->a->doubtful * at->b->peak + at->b->doubtful * at->a->peak;
    double usual = error_of_x(product, terms, own, walked, reach);
    return fmax(fabs(terms->factor) * magnitude / k / SHARES_OF_A_TERM,
                fmin(usual, VM_USELESS_ERROR * size));
}

static allowance allowance_of(const vm_ref_matrix *product, const vm_ref_epilogue *terms,
                              const vm_element *at, double reach)
{
    term_errors own = errors_of_terms(product, at);
    reach = fmin(reach, largest_partial_sum(at->dot));
    double error = error_of_x(product, terms, own, product->growth, largest_partial_sum(at->dot));
    /* From a whole reach on, the errors feed on themselves. */
    double gaps = (double)product->spec->k * product->epsilon;
    if (gaps <= 1 && reach < largest_partial_sum(at->dot))
        error = fmin(error, error_of_x(product, terms, own, gaps, reach));
    if (sums_exactly(product, terms, at))
        error = fmin(error, fabs(terms->factor) * whole_sum_drift(product, at));
    return (allowance){error, convincing_error(product, terms, at, own, reach),
                       fabs(terms->factor) * own.flushed > error / 2};
}

/* x, if its sum is off by up to `error`. */
static vm_enclosure enclose_x(const vm_ref_matrix *product, const vm_ref_epilogue *terms,
                              const vm_element *at, double error)
{
    vm_enclosure x = vm_enclosure_of(float_total(product, terms, at->dot));
    if (!isfinite(x.value))
        return x;
    double roundings = EPILOGUE_ROUNDINGS * vm_ref_epsilon(product->working);
    error += roundings * (fabs(terms->factor * at->dot.sum) + error) +
             roundings * fabs(product->beta * terms->c) + roundings * fabs(terms->bias) +
             epilogue_flushes(product, terms, at->dot.sum);
    x.low -= error;
    x.high += error;
    return x;
}

/* What D holds for a value. */
static double stored(const vm_ref_matrix *product, double value, vkmat_rounding rounding)
{
    vkmat_type type = product->d.view->type;
    if (type == VKMAT_F32 && fabs(value) <= FLT_MAX)
        return (float)value;
    return vm_ref_decode(type, vm_ref_encode(type, value, rounding, product->spec->saturate));
}

/* Vulkan lets a device truncate when it converts to f16, and flush any denormal result. */
static double stored_end(const vm_ref_matrix *product, double end, bool upper)
{
    vkmat_type type = product->d.view->type;
    bool inner = upper ? end < 0 : end > 0;
    if (inner && fabs(end) < vm_flush_limit(type))
        return 0;
    bool truncates = inner && type == VKMAT_F16 && fabs(end) <= vm_ref_largest(type);
    return stored(product, end, truncates ? VKMAT_ROUND_TOWARD_ZERO : VKMAT_ROUND_TO_NEAREST_EVEN);
}

static bool same(double x, double y)
{
    return x == y || (isnan(x) && isnan(y));
}

static vm_verdict judge_against(const vm_ref_matrix *product, vm_enclosure exact, double actual)
{
    vm_verdict verdict = {.expected = stored(product, exact.value, VKMAT_ROUND_TO_NEAREST_EVEN)};
    /* A NaN has either sign, which shows in a type that stores it as its largest number. */
    if (exact.nan && same(fabs(actual), stored(product, NAN, VKMAT_ROUND_TO_NEAREST_EVEN)))
        verdict.standing = VM_CONFIRMED;
    if (!(exact.low <= exact.high))
        return verdict;
    double low = stored_end(product, exact.low, false);
    double high = stored_end(product, exact.high, true);
    /* Past its range e4m3 has a NaN where other types have an infinity. */
    bool reaches_nan = isnan(low) || isnan(high);
    low = isnan(low) ? copysign(INFINITY, exact.low) : low;
    high = isnan(high) ? copysign(INFINITY, exact.high) : high;
    if (isnan(actual) ? reaches_nan : actual >= low && actual <= high)
        verdict.standing = VM_CONFIRMED;
    double end = actual < verdict.expected ? low : high;
    verdict.bound = end == verdict.expected ? 0 : fabs(end - verdict.expected);
    return verdict;
}

static vm_verdict judge_from(const vm_ref_matrix *product, const vm_element *at, vm_enclosure x,
                             double actual)
{
    return judge_against(product, formula_at(product, at->row, at->column, x), actual);
}

bool vm_element_admits(const vm_ref_matrix *product, const vm_element *element, vm_enclosure x,
                       double actual)
{
    return judge_from(product, element, x, actual).standing == VM_CONFIRMED;
}

vm_verdict vm_element_within(const vm_ref_matrix *product, const vm_element *element, double slack,
                             double actual)
{
    if (vm_gemm_is_exact(product->spec)) {
        double expected = vm_ref_decode(product->d.view->type, vm_element_result(product, element));
        return (vm_verdict){expected, .standing = actual == expected ? VM_CONFIRMED : VM_WRONG};
    }
    if (product->spec->accumulator == VKMAT_I32)
        return judge_from(product, element, vm_enclosure_of(vm_element_x(product, element)),
                          actual);
    vm_ref_epilogue terms = vm_epilogue_at(product, element);
    vm_enclosure x = enclose_x(product, &terms, element, fabs(terms.factor) * slack);
    return judge_from(product, element, x, actual);
}

static const vm_impasse long_sums = {
    "rounding in sums this long may explain the errors, but they are large enough to hide a "
    "lost term or worse",
    "sum in a wider type, check a shorter K, multiply small whole numbers, whose sums are exact, "
    "or give a tolerance"};
const vm_impasse vm_denormal_impasse = {
    "a device may flush denormal values, and here that would change the result greatly",
    "scale the operands up, or use a type of wider range"};

/* An error that is small beside the terms may yet be as large as the results, if those cancel or
 * are denormal. Only all the elements together can tell. What a formula makes of a small error in x
 * does not count. */
static void note_stray(const vm_ref_matrix *product, const vm_ref_epilogue *terms,
                       const vm_element *at, allowance allowed, double actual, vm_verdict *verdict)
{
    double error = fabs(actual - verdict->expected);
    if (!(error > VM_USELESS_ERROR * fabs(verdict->expected)))
        return;
    double of_sum = fmin(allowed.right, allowed.convincing);
    double flushed =
        epilogue_flushes(product, terms, at->dot.sum) + vm_flush_limit(product->d.view->type);
    verdict->stray = fmin(error, of_sum + flushed);
    verdict->impasse = flushed > of_sum || allowed.mostly_flushing ? &vm_denormal_impasse : NULL;
}

vm_verdict vm_element_weigh(const vm_ref_matrix *product, const vm_element *element, double reach,
                            double actual)
{
    if (product->spec->accumulator == VKMAT_I32)
        return vm_element_within(product, element, 0, actual);
    vm_ref_epilogue terms = vm_epilogue_at(product, element);
    allowance allowed = allowance_of(product, &terms, element, reach);
    vm_verdict verdict =
        judge_from(product, element, enclose_x(product, &terms, element, allowed.right), actual);
    verdict.size = fabs(terms.factor * element->dot.sum) + size_of_start(product, &terms);
    if (verdict.standing == VM_WRONG || actual == verdict.expected)
        return verdict;
    if (allowed.convincing >= allowed.right ||
        vm_element_admits(product, element, enclose_x(product, &terms, element, allowed.convincing),
                          actual)) {
        note_stray(product, &terms, element, allowed, actual, &verdict);
        return verdict;
    }
    verdict.standing = VM_UNJUDGED;
    verdict.impasse = allowed.mostly_flushing ? &vm_denormal_impasse : &long_sums;
    return verdict;
}
