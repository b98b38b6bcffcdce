/* Functions that GLSL.std.450 lacks, or defines otherwise than C does. */
#include "spirv/builder/floats.h"

#include <math.h>
#include <spirv/unified1/GLSL.std.450.h>

enum { MAX_TERMS = 20 };

static vkmat_value glsl(vkmat_builder *b, uint32_t number, const vkmat_value *operands,
                        size_t count)
{
    return vm_ir_extended(b, number, vkmat_ir_type_of(b, operands[0]), 0, operands, count);
}

static vkmat_value multiply_add(vkmat_builder *b, vkmat_value x, vkmat_value y, vkmat_value z)
{
    return glsl(b, GLSLstd450Fma, VM_VALUES(x, y, z));
}

/* The coefficients start with the constant one. */
static vkmat_value polynomial(vkmat_builder *b, vkmat_value x, const double *coefficients,
                              int count)
{
    vkmat_value sum = vm_ir_like(b, x, coefficients[count - 1]);
    for (int i = count - 2; i >= 0; i--)
        sum = multiply_add(b, sum, x, vm_ir_like(b, x, coefficients[i]));
    return sum;
}

/* A NaN passes. */
static vkmat_value at_most(vkmat_builder *b, vkmat_value x, double limit)
{
    return vm_ir_pick(b, vm_ir_opf(b, SpvOpFOrdGreaterThan, x, limit), vm_ir_like(b, x, limit), x);
}

static vkmat_value power_of_two(vkmat_builder *b, vkmat_value exponent)
{
    vkmat_value field = vm_ir_opk(b, SpvOpIAdd, exponent, 1023);
    return vm_ir_from_words(b, VKMAT_F64, vm_ir_opk(b, SpvOpShiftLeftLogical, field, 20),
                            vkmat_ir_u32(b, 0));
}

/* 2^n e^r, with r at most half of ln 2, where 14 terms of the series reach f64's precision. */
vkmat_value vm_ir_exp_f64(vkmat_builder *b, vkmat_value x)
{
    /* ln 2 in two parts, the first so short that n times it is exact. */
    const double ln2_high = 0x1.62e42feep-1;
    const double ln2_low = 0x1.a39ef35793c76p-33;
    double series[14] = {1};
    for (int i = 1; i < (int)VM_COUNT(series); i++)
        series[i] = series[i - 1] / i;
    /* Past these bounds the result is infinity or zero. A NaN takes the lower one. */
    vkmat_value above = vm_ir_opf(b, SpvOpFOrdGreaterThan, x, -750);
    vkmat_value bounded = at_most(b, vm_ir_pick(b, above, x, vm_ir_like(b, x, -750)), 750);
    vkmat_value n = glsl(b, GLSLstd450RoundEven,
                         VM_VALUES(vm_ir_opf(b, SpvOpFMul, bounded, 1 / (ln2_high + ln2_low))));
    vkmat_value r = multiply_add(b, n, vm_ir_like(b, x, -ln2_high), bounded);
    r = multiply_add(b, n, vm_ir_like(b, x, -ln2_low), r);
    vkmat_value result = polynomial(b, r, series, VM_COUNT(series));
    /* In two steps, since 2^n itself may be out of range. */
    vkmat_value whole = vm_ir_op1(b, SpvOpConvertFToS, VKMAT_I32, n);
    vkmat_value half = vm_ir_opk(b, SpvOpShiftRightArithmetic, whole, 1);
    result = vm_ir_op(b, SpvOpFMul, result, power_of_two(b, half));
    result = vm_ir_op(b, SpvOpFMul, result, power_of_two(b, vm_ir_op(b, SpvOpISub, whole, half)));
    return vm_ir_pick(b, vm_ir_is_nan(b, x), x, result);
}

/* erf is its Taylor series up to ERF_SPLIT, and 1 - exp(-x^2) g(x) from there to `end`, where it
 * rounds to 1. g is close to a short polynomial in 1 / (ERF_POLE + x). */
#define ERF_SPLIT 0.5
#define ERF_POLE 3.0
typedef struct erf_precision {
    int series_terms, fit_terms;
    double end;
} erf_precision;

static vkmat_value erf_near_zero(vkmat_builder *b, vkmat_value x, int terms)
{
    double series[MAX_TERMS] = {0};
    double term = 2 / sqrt(acos(-1));
    for (int i = 0; i < terms; i++) {
        series[i] = term / (2 * i + 1);
        term /= -(i + 1);
    }
    return vm_ir_op(b, SpvOpFMul, x, polynomial(b, vm_ir_op(b, SpvOpFMul, x, x), series, terms));
}

/* Interpolates g at the Chebyshev nodes of u, where 1 / (ERF_POLE + x) = middle + u radius, and
 * gives the coefficients of the powers of u. */
static void fit_erf_tail(double middle, double radius, int count, double *powers)
{
    long double nodes[MAX_TERMS] = {0};
    long double newton[MAX_TERMS] = {0};
    for (int i = 0; i < count; i++) {
        nodes[i] = cosl(acosl(-1) * (i + 0.5L) / count);
        long double x = 1 / (middle + nodes[i] * radius) - ERF_POLE;
        newton[i] = erfcl(x) * expl(x * x);
    }
    for (int order = 1; order < count; order++) {
        for (int i = count - 1; i >= order; i--)
            newton[i] = (newton[i] - newton[i - 1]) / (nodes[i] - nodes[i - order]);
    }
    for (int order = count - 2; order >= 0; order--) {
        for (int i = order; i < count - 1; i++)
            newton[i] -= nodes[order] * newton[i + 1];
    }
    for (int i = 0; i < count; i++)
        powers[i] = (double)newton[i];
}

static vkmat_value erf_tail(vkmat_builder *b, vkmat_value size, erf_precision precision)
{
    double high = 1 / (ERF_POLE + ERF_SPLIT);
    double low = 1 / (ERF_POLE + precision.end);
    double middle = (high + low) / 2;
    double radius = (high - low) / 2;
    double powers[MAX_TERMS] = {0};
    fit_erf_tail(middle, radius, precision.fit_terms, powers);
    vkmat_value x = at_most(b, size, precision.end);
    vkmat_value denominator = vm_ir_opf(b, SpvOpFAdd, x, ERF_POLE);
    vkmat_value numerator = multiply_add(b, x, vm_ir_like(b, x, -middle / radius),
                                         vm_ir_like(b, x, (1 - middle * ERF_POLE) / radius));
    vkmat_value u = vm_ir_op(b, SpvOpFDiv, numerator, denominator);
    vkmat_value power = vm_ir_op(b, SpvOpFMul, x, vm_ir_opf(b, SpvOpFMul, x, -1));
    vkmat_value bell = vm_ir_element(b, x) == VKMAT_F64 ? vm_ir_exp_f64(b, power)
                                                        : glsl(b, GLSLstd450Exp, &power, 1);
    vkmat_value rest = vm_ir_op(b, SpvOpFMul, bell, polynomial(b, u, powers, precision.fit_terms));
    return vm_ir_op(b, SpvOpFSub, vm_ir_like(b, x, 1), rest);
}

vkmat_value vm_ir_erf(vkmat_builder *b, vkmat_value x)
{
    erf_precision precision =
        vm_ir_element(b, x) == VKMAT_F64 ? (erf_precision){12, 17, 6} : (erf_precision){6, 8, 4};
    vkmat_value size = glsl(b, GLSLstd450FAbs, &x, 1);
    vkmat_value near = erf_near_zero(b, x, precision.series_terms);
    vkmat_value far = vm_ir_copy_sign(b, erf_tail(b, size, precision), x);
    return vm_ir_pick(b, vm_ir_opf(b, SpvOpFOrdGreaterThan, size, ERF_SPLIT), far, near);
}

static vkmat_value is_integral(vkmat_builder *b, vkmat_value x)
{
    return vm_ir_op(b, SpvOpFOrdEqual, glsl(b, GLSLstd450Trunc, &x, 1), x);
}

/* |x| to the power y. Pow itself is undefined at zero, and its logarithm at the infinities. */
static vkmat_value pow_of_size(vkmat_builder *b, vkmat_value size, vkmat_value y)
{
    vkmat_value one = vm_ir_like(b, y, 1);
    vkmat_value is_zero = vm_ir_opf(b, SpvOpFOrdEqual, size, 0);
    vkmat_value extreme = vm_ir_op(b, SpvOpLogicalOr, is_zero, vm_ir_is_inf(b, size));
    extreme = vm_ir_op(b, SpvOpLogicalOr, extreme, vm_ir_is_inf(b, y));
    vkmat_value above_one = vm_ir_op(b, SpvOpFOrdGreaterThan, size, one);
    vkmat_value grows = vm_ir_op(b, SpvOpLogicalNotEqual, above_one, vm_ir_sign_bit(b, y));
    vkmat_value infinity = vm_ir_like(b, y, INFINITY);
    vkmat_value limit = vm_ir_pick(b, grows, infinity, vm_ir_like(b, y, 0));
    vkmat_value usual = glsl(b, GLSLstd450Pow, VM_VALUES(vm_ir_pick(b, extreme, one, size), y));
    vkmat_value result = vm_ir_pick(b, extreme, limit, usual);
    return vm_ir_pick(b, vm_ir_op(b, SpvOpFOrdEqual, size, one), one, result);
}

vkmat_value vm_ir_pow(vkmat_builder *b, vkmat_value x, vkmat_value y)
{
    vkmat_value result = pow_of_size(b, glsl(b, GLSLstd450FAbs, &x, 1), y);
    vkmat_value integral = is_integral(b, y);
    vkmat_value even = is_integral(b, vm_ir_opf(b, SpvOpFMul, y, 0.5));
    vkmat_value odd = vm_ir_op(b, SpvOpLogicalNotEqual, integral, even);
    result = vm_ir_pick(b, odd, vm_ir_copy_sign(b, result, x), result);

    vkmat_value has_root = vm_ir_op(b, SpvOpLogicalOr, integral, vm_ir_is_inf(b, x));
    has_root = vm_ir_op(b, SpvOpLogicalOr, has_root, vm_ir_opf(b, SpvOpFOrdGreaterThanEqual, x, 0));
    result = vm_ir_pick(b, has_root, result, vm_ir_like(b, x, NAN));
    result = vm_ir_pick(b, vm_ir_is_nan(b, x), x, result);
    result = vm_ir_pick(b, vm_ir_is_nan(b, y), y, result);

    vkmat_value is_one = vm_ir_opk(b, SpvOpIEqual, vm_ir_word(b, x), 0x3f800000);
    is_one =
        vm_ir_op(b, SpvOpLogicalOr, is_one, vm_ir_opk(b, SpvOpIEqual, vm_ir_magnitude(b, y), 0));
    return vm_ir_pick(b, is_one, vm_ir_like(b, x, 1), result);
}
