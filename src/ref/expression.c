/* Interval arithmetic over an expression. Errors are in units of the gap above 1, which is at least
 * one ulp. They start from the Vulkan specification's: 2.5 for a quotient, 2 for an inverse root,
 * 3 + 2|x| for exp, and 3 or an absolute 4 for log. For f64 it promises no more than f32's
 * precision; a device is held here to the same counts in f64. */
#include "ref/expression.h"

#include "ref/number.h"

#include <float.h>
#include <math.h>

#define PI 3.14159265358979323846

typedef struct precision {
    bool is_f32;
    double epsilon, least_normal;
} precision;

static const vm_enclosure nothing = {.low = INFINITY, .high = -INFINITY};

/* ---- Sets of numbers ---- */

static bool has_numbers(vm_enclosure x)
{
    return x.low <= x.high;
}

static bool holds(vm_enclosure x, double number)
{
    return x.low <= number && number <= x.high;
}

static bool holds_infinity(vm_enclosure x)
{
    return holds(x, INFINITY) || holds(x, -INFINITY);
}

static inline vm_enclosure joined(vm_enclosure x, vm_enclosure y)
{
    x.nan |= y.nan;
    return has_numbers(y) ? vm_enclosure_with(vm_enclosure_with(x, y.low), y.high) : x;
}

static inline vm_enclosure with_radius(vm_enclosure x, double middle, double radius)
{

    if (isinf(middle) || radius == 0)
        return vm_enclosure_with(x, middle);
    return vm_enclosure_with(vm_enclosure_with(x, middle - radius), middle + radius);
}

/* The result of one operation in f64, and its neighbour on the side of what was rounded off. */
static inline vm_enclosure with_rounded(vm_enclosure x, double rounded, double rest)
{
    x = vm_enclosure_with(x, rounded);
    return rest > 0 || rest < 0 ? vm_enclosure_with(x, nextafter(rounded, copysign(INFINITY, rest)))
                                : x;
}

static inline double f32_below(double x)
{
    float near = fabs(x) <= FLT_MAX     ? (float)x
                 : x > 0 && isfinite(x) ? FLT_MAX
                                        : (float)copysign(INFINITY, x);
    return near > x ? nextafterf(near, -INFINITY) : near;
}

/* Widens the ends to numbers of the arithmetic, and to zero from a denormal. */
static inline vm_enclosure held(const precision *p, vm_enclosure x)
{
    if (p->is_f32 && has_numbers(x)) {
        x.low = f32_below(x.low);
        x.high = -f32_below(-x.high);
    }
    if ((x.low > 0 && x.low < p->least_normal) || (x.high < 0 && x.high > -p->least_normal))
        return vm_enclosure_with(x, 0);
    return x;
}

/* ---- Arithmetic ---- */

static vm_enclosure negation(const precision *p, const vm_enclosure *v)
{
    (void)p;
    return (vm_enclosure){.low = -v->high, .high = -v->low, .nan = v->nan};
}

/* Adds to a set the results of an operation on two numbers. */
typedef vm_enclosure corner_fn(const precision *p, vm_enclosure set, double x, double y);

/* For an operation that is monotonic in each argument. */
static inline vm_enclosure at_corners(const precision *p, const vm_enclosure *v, corner_fn *corner)
{
    vm_enclosure set = nothing;
    set.nan = v[0].nan || v[1].nan;
    if (!has_numbers(v[0]) || !has_numbers(v[1]))
        return set;
    for (int i = 0; i <= vm_precedes(v[0].low, v[0].high); i++)
        for (int j = 0; j <= vm_precedes(v[1].low, v[1].high); j++)
            set = corner(p, set, i ? v[0].high : v[0].low, j ? v[1].high : v[1].low);
    return set;
}

/* Beside a corner that gives NaN lie finite numbers that do not. Other corners stand for them. */
static inline vm_enclosure sum_corner(const precision *p, vm_enclosure set, double x, double y)
{
    (void)p;
    double sum = x + y;
    if (isinf(sum) && isfinite(x) && isfinite(y))
        return with_rounded(set, sum, -sum);
    return with_rounded(set, sum, fabs(x) < fabs(y) ? x - (sum - y) : y - (sum - x));
}

static vm_enclosure sum(const precision *p, const vm_enclosure *v)
{
    return at_corners(p, v, sum_corner);
}

static vm_enclosure difference(const precision *p, const vm_enclosure *v)
{
    return sum(p, (vm_enclosure[]){v[0], negation(p, &v[1])});
}

static inline vm_enclosure product_corner(const precision *p, vm_enclosure set, double x, double y)
{
    (void)p;
    return with_rounded(set, x * y, fma(x, y, -(x * y)));
}

static bool is_just_zero(vm_enclosure x)
{
    return x.low == 0 && x.high == 0;
}

static vm_enclosure product(const precision *p, const vm_enclosure *v)
{
    vm_enclosure set = at_corners(p, v, product_corner);
    for (int i = 0; i < 2; i++) {
        set.nan |= holds(v[i], 0) && holds_infinity(v[1 - i]);
        if (is_just_zero(v[i]) && v[1 - i].low < v[1 - i].high)
            set = joined(set, (vm_enclosure){.low = -0.0, .high = 0});
    }
    return set;
}

/* A device multiplies by the reciprocal, which it may flush or take to infinity. */
static vm_enclosure quotient_corner(const precision *p, vm_enclosure set, double x, double y)
{
    if (fabs(y) > 1 / p->least_normal || fabs(y) < p->least_normal)
        set = vm_enclosure_with(set, x * copysign(fabs(y) > 1 ? 0 : INFINITY, y));
    double quotient = x / y;
    if (isinf(quotient) && isfinite(x) && y != 0)
        quotient = copysign(DBL_MAX, quotient);
    return with_radius(set, quotient, 3 * p->epsilon * fabs(quotient));
}

static vm_enclosure quotient(const precision *p, const vm_enclosure *v)
{
    vm_enclosure set = at_corners(p, v, quotient_corner);
    if (!has_numbers(v[0]) || !has_numbers(v[1]))
        return set;
    set.nan |= holds(v[0], 0) && holds(v[1], 0);
    if (!signbit(v[1].low) != !signbit(v[1].high) ||
        (set.nan && !has_numbers(set) && (v[0].low < v[0].high || v[1].low < v[1].high)))
        return joined(set, (vm_enclosure){.low = -INFINITY, .high = INFINITY});
    return set;
}

static vm_enclosure least_corner(const precision *p, vm_enclosure set, double x, double y)
{
    (void)p;
    return vm_enclosure_with(set, vm_precedes(x, y) ? x : y);
}

static vm_enclosure minimum(const precision *p, const vm_enclosure *v)
{
    return at_corners(p, v, least_corner);
}

static vm_enclosure maximum(const precision *p, const vm_enclosure *v)
{
    vm_enclosure least = minimum(p, (vm_enclosure[]){negation(p, &v[0]), negation(p, &v[1])});
    return negation(p, &least);
}

static vm_enclosure clamped(const precision *p, const vm_enclosure *v)
{
    return minimum(p, (vm_enclosure[]){maximum(p, v), v[2]});
}

/* ---- Conditions ---- */

static vm_enclosure truth(bool may_hold, bool may_fail)
{
    return (vm_enclosure){.low = !may_fail, .high = may_hold};
}

static bool may_be_true(vm_enclosure x)
{
    return x.nan || (has_numbers(x) && !is_just_zero(x));
}

static bool may_be_false(vm_enclosure x)
{
    return holds(x, 0);
}

enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

static vm_enclosure comparison(const vm_enclosure *v, unsigned holds_when)
{
    unsigned may = v[0].nan || v[1].nan ? UNORDERED : 0;
    if (has_numbers(v[0]) && has_numbers(v[1]))
        may |= (v[0].low < v[1].high ? LESS : 0) | (v[0].high > v[1].low ? GREATER : 0) |
               (v[0].low <= v[1].high && v[1].low <= v[0].high ? EQUAL : 0);
    return truth(may & holds_when, may & ~holds_when);
}

#define CONDITION(name, may_hold, may_fail)                                                        \
    static vm_enclosure name(const precision *p, const vm_enclosure *v)                            \
    {                                                                                              \
        (void)p;                                                                                   \
        return truth(may_hold, may_fail);                                                          \
    }
/* clang-format off */
CONDITION(denial, may_be_false(v[0]), may_be_true(v[0]))
CONDITION(both, may_be_true(v[0]) && may_be_true(v[1]), may_be_false(v[0]) || may_be_false(v[1]))
CONDITION(either, may_be_true(v[0]) || may_be_true(v[1]), may_be_false(v[0]) && may_be_false(v[1]))
CONDITION(nan_test, v->nan, has_numbers(*v))
CONDITION(infinity_test, holds_infinity(*v), v->nan || v->low < v->high || isfinite(v->low))
/* clang-format on */

static vm_enclosure choice(const precision *p, const vm_enclosure *v)
{
    (void)p;
    return joined(may_be_true(v[0]) ? v[1] : nothing, may_be_false(v[0]) ? v[2] : nothing);
}

/* ---- Functions of one number ---- */

/* One that is monotonic on each side of `turn`. Its error at x is (`relative` + `growth` t) times
 * its value, plus `absolute`, where t is how far an exponential's argument is from 0. */
typedef struct curve {
    double (*at)(double);
    double relative, absolute;
    double growth;
    double (*exponent)(double);
    double turn;
    bool positive_only; /* NaN below zero */
    bool vanishes;      /* its error is relative to x, and it is 0 far below 0 */
} curve;

enum { VANISHES_AT = -800 };

static vm_enclosure with_point(const precision *p, const curve *f, vm_enclosure set, double x)
{
    double y = f->at(x);
    double count = f->relative;
    if (count == 0 || !isfinite(x))
        return vm_enclosure_with(set, y);
    /* Past 1000 an exponential is infinity or 0, whatever its error. */
    count += f->exponent ? f->growth * fmin(f->exponent(x), 1000) : 0;
    double scale = f->vanishes ? (x < VANISHES_AT ? 0 : fabs(x)) : fmin(fabs(y), DBL_MAX);
    double radius = p->epsilon * count * scale + p->epsilon * f->absolute;
    /* A quotient whose divisor is huge may be flushed, though it is not quite denormal. */
    if (f->exponent && fabs(y) < -VANISHES_AT * p->least_normal)
        set = vm_enclosure_with(set, 0);
    return with_radius(set, isinf(y) && x != 0 ? copysign(DBL_MAX, y) : y, radius);
}

static vm_enclosure along(const precision *p, const curve *f, vm_enclosure x)
{
    vm_enclosure set = nothing;
    set.nan = x.nan || (f->positive_only && x.low < 0);
    if (f->positive_only && x.low < 0)
        x.low = -0.0;
    if (!has_numbers(x))
        return set;
    set = with_point(p, f, set, x.low);
    if (!vm_precedes(x.low, x.high))
        return set;
    if (holds(x, f->turn))
        set = with_point(p, f, set, f->turn);
    if (f->vanishes && holds(x, VANISHES_AT))
        set = with_point(p, f, set, VANISHES_AT);
    return with_point(p, f, set, x.high);
}

static double gelu_argument(double x)
{
    return 2 * sqrt(2 / PI) * (x + 0.044715 * x * x * x);
}

#define CURVE(name, formula)                                                                       \
    static double name(double x)                                                                   \
    {                                                                                              \
        return formula;                                                                            \
    }
/* clang-format off */
CURVE(inverse_root, x == 0 ? INFINITY : 1 / sqrt(x))
CURVE(to_even, isfinite(x) ? copysign(x - remainder(x, 1), x) : x)
CURVE(relu, x < 0 ? 0 : x)
CURVE(sigmoid, x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x)))
CURVE(silu, x < VANISHES_AT ? 0 : x * sigmoid(x))
CURVE(gelu, x < VANISHES_AT ? 0 : 0.5 * x * erfc(-x * sqrt(0.5)))
CURVE(gelu_tanh, x < VANISHES_AT ? 0 : x * sigmoid(gelu_argument(x)))
/* In 1 + e^-t, the exponential's error counts only while t is negative. */
CURVE(sigmoid_exponent, fmax(-x, 0))
CURVE(gelu_exponent, sigmoid_exponent(gelu_argument(x)))
/* clang-format on */

static const curve exponential = {exp, 4, .growth = 2, .exponent = fabs};
static const curve logarithm = {log, 5, .absolute = 4, .positive_only = true};
static const curve magnitude = {fabs};

/* Of x + phase pi. Taking multiples of pi from x is exact only while they are short. */
static vm_enclosure wave(const precision *p, vm_enclosure x, double phase)
{
    vm_enclosure set = nothing;
    set.nan = x.nan || holds_infinity(x);
    if (!has_numbers(x) || (x.low == x.high && isinf(x.low)))
        return set;
    bool is_cosine = phase != 0;
    double size = fmax(-x.low, x.high);
    double radius =
        p->epsilon * (6 * (is_cosine ? 1 : fmin(size, 1)) + (size > 8192 ? 4 * size : 0));
    if (!(radius < 0.25))
        return joined(set, (vm_enclosure){.low = -1, .high = 1});
    for (int i = 0; i < 2; i++)
        set = with_radius(set, (is_cosine ? cos : sin)(i ? x.high : x.low), radius);
    double crest = ceil(x.low / PI + phase - 0.5);
    for (int i = 0; i < 2 && x.low < x.high && (crest + i + 0.5 - phase) * PI <= x.high; i++)
        set = vm_enclosure_with(set, fmod(crest + i, 2) == 0 ? 1 : -1);
    set.low = fmax(set.low, -1);
    set.high = fmin(set.high, 1);
    return vm_enclosure_with(set, holds(x, 0) && !is_cosine ? 0 : set.low);
}

static vm_enclosure sine(const precision *p, const vm_enclosure *v)
{
    return wave(p, *v, 0);
}

static vm_enclosure cosine(const precision *p, const vm_enclosure *v)
{
    return wave(p, *v, 0.5);
}

/* e^(y log |x|), with the sign of a negative x if y is odd. */
static vm_enclosure power(const precision *p, const vm_enclosure *v)
{
    vm_enclosure base = along(p, &magnitude, v[0]);
    vm_enclosure y = v[1];
    vm_enclosure factors[] = {y, held(p, along(p, &logarithm, base))};
    vm_enclosure size = along(p, &exponential, held(p, product(p, factors)));
    if ((is_just_zero(y) && !y.nan) || (base.low == 1 && base.high == 1 && !base.nan))
        size = nothing;
    if (holds(y, 0) || holds(base, 1))
        size = vm_enclosure_with(size, 1);
    vm_enclosure set = v[0].nan || v[0].high >= 0 ? size : nothing;
    if (!(v[0].low < 0))
        return set;
    set.nan |= y.nan || y.low < y.high || trunc(y.low) != y.low;
    bool odd = y.low == y.high && fabs(fmod(y.low, 2)) == 1;
    bool even = y.low == y.high && !odd && trunc(y.low) == y.low;
    if (y.low < y.high || even)
        set = joined(set, size);
    return y.low < y.high || odd ? joined(set, negation(p, &size)) : set;
}

/* ---- Terms ---- */

#define VALUE(name, formula)                                                                       \
    static double name(const double *v)                                                            \
    {                                                                                              \
        return formula;                                                                            \
    }
/* clang-format off */
VALUE(negate_value, -v[0])
VALUE(not_value, v[0] == 0)
VALUE(add_value, v[0] + v[1])
VALUE(subtract_value, v[0] - v[1])
VALUE(multiply_value, v[0] * v[1])
VALUE(divide_value, v[0] / v[1])
VALUE(and_value, v[0] != 0 && v[1] != 0)
VALUE(or_value, v[0] != 0 || v[1] != 0)
VALUE(min_value, isnan(v[0]) || vm_precedes(v[0], v[1]) ? v[0] : v[1])
VALUE(max_value, isnan(v[0]) || vm_precedes(v[1], v[0]) ? v[0] : v[1])
VALUE(clamp_value, min_value((double[]){max_value(v), v[2]}))
VALUE(cos_value, cos(v[0]))
VALUE(sin_value, sin(v[0]))
VALUE(isinf_value, isinf(v[0]) != 0)
VALUE(isnan_value, isnan(v[0]) != 0)
VALUE(pow_value, v[0] < 0 && trunc(v[1]) != v[1] ? NAN : pow(v[0] == 0 ? 0 : v[0], v[1]))
VALUE(select_value, v[0] != 0 ? v[1] : v[2])
/* clang-format on */

/* A term has a value and an enclosure, or is a curve, or a comparison. */
typedef struct meaning {
    double (*value)(const double *arguments);
    vm_enclosure (*enclose)(const precision *p, const vm_enclosure *arguments);
    const curve *curve;
    unsigned holds_when;
} meaning;

static const meaning meanings[VM_TERM_X] = {
    [VM_TERM_NEGATE] = {negate_value, negation},
    [VM_TERM_NOT] = {not_value, denial},
    [VM_TERM_ADD] = {add_value, sum},
    [VM_TERM_SUBTRACT] = {subtract_value, difference},
    [VM_TERM_MULTIPLY] = {multiply_value, product},
    [VM_TERM_DIVIDE] = {divide_value, quotient},
    [VM_TERM_LESS_EQUAL] = {.holds_when = LESS | EQUAL},
    [VM_TERM_GREATER_EQUAL] = {.holds_when = GREATER | EQUAL},
    [VM_TERM_LESS] = {.holds_when = LESS},
    [VM_TERM_GREATER] = {.holds_when = GREATER},
    [VM_TERM_EQUAL] = {.holds_when = EQUAL},
    [VM_TERM_NOT_EQUAL] = {.holds_when = LESS | GREATER | UNORDERED},
    [VM_TERM_AND] = {and_value, both},
    [VM_TERM_OR] = {or_value, either},
    [VM_TERM_ABS] = {.curve = &magnitude},
    [VM_TERM_CEIL] = {.curve = &(const curve){ceil}},
    [VM_TERM_CLAMP] = {clamp_value, clamped},
    [VM_TERM_COS] = {cos_value, cosine},
    [VM_TERM_ERF] = {.curve = &(const curve){erf, 12}},
    [VM_TERM_EXP] = {.curve = &exponential},
    [VM_TERM_FLOOR] = {.curve = &(const curve){floor}},
    [VM_TERM_GELU] = {.curve =
                          &(const curve){gelu, 12, .turn = -0.75179152469356446, .vanishes = true}},
    [VM_TERM_GELU_TANH] = {.curve = &(const curve){gelu_tanh, 12, .growth = 10,
                                                   .exponent = gelu_exponent,
                                                   .turn = -0.75246142207101625}},
    [VM_TERM_ISINF] = {isinf_value, infinity_test},
    [VM_TERM_ISNAN] = {isnan_value, nan_test},
    [VM_TERM_LOG] = {.curve = &logarithm},
    [VM_TERM_MAX] = {max_value, maximum},
    [VM_TERM_MIN] = {min_value, minimum},
    [VM_TERM_POW] = {pow_value, power},
    [VM_TERM_RELU] = {.curve = &(const curve){relu, .turn = -0.0}},
    [VM_TERM_ROUND] = {.curve = &(const curve){to_even}},
    [VM_TERM_RSQRT] = {.curve = &(const curve){inverse_root, 3, .positive_only = true}},
    [VM_TERM_SELECT] = {select_value, choice},
    [VM_TERM_SIGMOID] = {.curve =
                             &(const curve){sigmoid, 9, .growth = 2, .exponent = sigmoid_exponent}},
    [VM_TERM_SILU] = {.curve = &(const curve){silu, 9, .growth = 2, .exponent = sigmoid_exponent,
                                              .turn = -1.2784645427610738}},
    [VM_TERM_SIN] = {sin_value, sine},
    [VM_TERM_SQRT] = {.curve = &(const curve){sqrt, 5, .positive_only = true}},
    [VM_TERM_TANH] = {.curve = &(const curve){tanh, 24}},
    [VM_TERM_TRUNC] = {.curve = &(const curve){trunc}},
};

static double value_of(vm_term term, const double *v)
{
    const meaning *m = &meanings[term];
    if (!m->holds_when)
        return m->curve ? m->curve->at(v[0]) : m->value(v);
    unsigned outcome = v[0] < v[1]    ? LESS
                       : v[0] > v[1]  ? GREATER
                       : v[0] == v[1] ? EQUAL
                                      : UNORDERED;
    return (outcome & m->holds_when) != 0;
}

static vm_enclosure enclosure_of(const precision *p, vm_term term, const vm_enclosure *v)
{
    const meaning *m = &meanings[term];
    double values[3] = {0};
    for (uint32_t i = 0; i < vm_term_arity(term); i++)
        values[i] = v[i].value;
    vm_enclosure set = m->curve        ? along(p, m->curve, v[0])
                       : m->holds_when ? comparison(v, m->holds_when)
                                       : m->enclose(p, v);
    set.value = value_of(term, values);
    return vm_enclosure_with(set, set.value);
}

static vm_enclosure leaf(const vm_formula *formula, vkmat_type arithmetic,
                         const vm_ref_inputs *inputs, vm_term term)
{
    if (term < VM_TERM_SCALAR)
        return term == VM_TERM_X ? inputs->x : inputs->array[term - VM_TERM_ARRAY];
    double value = 0;
    if (term >= VM_TERM_CONSTANT) {
        value = vm_expression_constant(&formula->form, term - VM_TERM_CONSTANT);
    } else {
        const vm_scalar *scalar = &formula->scalars[term - VM_TERM_SCALAR];
        value = vm_ref_decode(scalar->type, scalar->bits);
    }
    if (arithmetic == VKMAT_F64 || fabs(value) <= FLT_MAX)
        return vm_enclosure_of(arithmetic == VKMAT_F64 ? value : (float)value);
    return vm_enclosure_of(vm_ref_decode(
        VKMAT_F32, vm_ref_encode(VKMAT_F32, value, VKMAT_ROUND_TO_NEAREST_EVEN, false)));
}

vm_enclosure vm_ref_enclose(const vm_formula *formula, vkmat_type arithmetic,
                            const vm_ref_inputs *inputs)
{
    precision p = arithmetic == VKMAT_F64 ? (precision){false, DBL_EPSILON, DBL_MIN}
                                          : (precision){true, FLT_EPSILON, FLT_MIN};
    vm_enclosure stack[VM_EXPRESSION_TERMS];
    stack[0] = inputs->x;
    uint32_t length = vm_expression_length(&formula->form);
    for (uint32_t i = 0, depth = 0; i < length; i++, depth++) {
        vm_term term = formula->form.terms[i];
        depth -= vm_term_arity(term);
        stack[depth] = held(&p, term < VM_TERM_X ? enclosure_of(&p, term, &stack[depth])
                                                 : leaf(formula, arithmetic, inputs, term));
    }
    return stack[0];
}

double vm_ref_evaluate(const vm_formula *formula, vkmat_type arithmetic,
                       const vm_ref_inputs *inputs)
{
    double stack[VM_EXPRESSION_TERMS];
    stack[0] = inputs->x.value;
    uint32_t length = vm_expression_length(&formula->form);
    for (uint32_t i = 0, depth = 0; i < length; i++, depth++) {
        vm_term term = formula->form.terms[i];
        depth -= vm_term_arity(term);
        stack[depth] = term < VM_TERM_X ? value_of(term, &stack[depth])
                                        : leaf(formula, arithmetic, inputs, term).value;
    }
    return stack[0];
}
