/* The five rounding modes, in branch-free arithmetic that is exact on every device. */
#include "spirv/builder/floats.h"

#include <spirv/unified1/GLSL.std.450.h>
#include <spirv/unified1/OpenCL.std.h>

/* Room above a significand's leading one, so that the largest shift leaves less than a half and
 * the rounding increment cannot carry out of the word. */
enum { HEADROOM = 2 };

/* A number whose leading one, if it is normal, is HEADROOM below the top of `significand` and has
 * the weight 2^exponent. The lowest bit also stands for all that was dropped below it. */
typedef struct unpacked {
    vkmat_value negative, exponent, significand;
    vkmat_value is_nan, is_inf; /* no value for an integer */
} unpacked;

static vkmat_value bound(vkmat_builder *b, vkmat_rmw kind, vkmat_value x, int64_t limit)
{
    return vkmat_ir_combine(b, kind, x, vm_ir_constant(b, vkmat_ir_type_of(b, x), (uint64_t)limit));
}

static vkmat_value resize(vkmat_builder *b, vkmat_value x, vkmat_type to)
{
    return vkmat_ir_cast(b, x, to, VKMAT_ROUND_TO_NEAREST_EVEN);
}

static vkmat_value shift_right_sticky(vkmat_builder *b, vkmat_value x, uint32_t amount)
{
    vkmat_value dropped = vm_ir_opk(b, SpvOpBitwiseAnd, x, (INT64_C(1) << amount) - 1);
    vkmat_value kept = vm_ir_opk(b, SpvOpShiftRightLogical, x, amount);
    return vm_ir_op(b, SpvOpBitwiseOr, kept, bound(b, VKMAT_RMW_MINU, dropped, 1));
}

static unpacked unpack_float(vkmat_builder *b, vkmat_value x)
{
    vm_ir_format format = vm_ir_word_format(vm_ir_element(b, x));
    int64_t one = INT64_C(1) << format.mantissa_bits;
    uint32_t gap = 31 - HEADROOM - format.mantissa_bits;
    vkmat_value magnitude = vm_ir_opk(b, SpvOpBitwiseAnd, vm_ir_word(b, x), INT32_MAX);
    vkmat_value field = vm_ir_opk(b, SpvOpShiftRightLogical, magnitude, format.mantissa_bits);
    /* Taking all but one off the exponent field leaves the implicit bit; a denormal has none. */
    vkmat_value steps = vm_ir_opk(b, SpvOpISub, bound(b, VKMAT_RMW_MAXU, field, 1), 1);
    vkmat_value top = vm_ir_op(b, SpvOpISub, magnitude, vm_ir_opk(b, SpvOpIMul, steps, one));
    unpacked number = {.significand = vm_ir_opk(b, SpvOpShiftLeftLogical, top, gap)};
    vkmat_value low = vm_ir_low_word(b, x);
    if (low.id)
        number.significand =
            vm_ir_op(b, SpvOpBitwiseOr, number.significand, shift_right_sticky(b, low, 32 - gap));
    number.exponent = vm_ir_opk(b, SpvOpIAdd, steps, format.min_exponent);
    number.negative = vm_ir_sign_bit(b, x);
    number.is_nan = vm_ir_is_nan(b, x);
    number.is_inf = vm_ir_is_inf(b, x);
    return number;
}

/* -1 for zero. */
static vkmat_value highest_bit(vkmat_builder *b, vkmat_value x)
{
    if (vm_ir_element(b, x) == VKMAT_U64) {
        vkmat_value high = resize(b, vm_ir_opk(b, SpvOpShiftRightLogical, x, 32), VKMAT_U32);
        vkmat_value in_high = vm_ir_opk(b, SpvOpIAdd, highest_bit(b, high), 32);
        vkmat_value in_low = highest_bit(b, resize(b, x, VKMAT_U32));
        return vm_ir_pick(b, vm_ir_opk(b, SpvOpINotEqual, high, 0), in_high, in_low);
    }
    vkmat_value found = vm_ir_either(b, GLSLstd450FindUMsb, OpenCLstd_Clz, &x, 1);
    return b->opencl ? vm_ir_op(b, SpvOpISub, vkmat_ir_u32(b, 31), found) : found;
}

static unpacked unpack_integer(vkmat_builder *b, vkmat_value x, vkmat_type to)
{
    const vm_type_info *info = vm_type(vm_ir_element(b, x));
    vkmat_ir_type type = vm_ir_as_unsigned(vkmat_ir_type_of(b, x));
    vkmat_value magnitude = vm_ir_retype(b, x, type);
    unpacked number = {.negative = vm_ir_constant(b, vkmat_ir_scalar(VKMAT_BOOL), 0)};
    if (info->is_signed) {
        number.negative = vm_ir_opk(b, SpvOpSLessThan, x, 0);
        magnitude = vm_ir_pick(b, number.negative,
                               vm_ir_op1(b, SpvOpSNegate, type.element, magnitude), magnitude);
    }
    vkmat_value highest = highest_bit(b, magnitude);
    vkmat_value gap = vm_ir_op(b, SpvOpISub, vkmat_ir_u32(b, info->bits - 1),
                               bound(b, VKMAT_RMW_MAXS, highest, 0));
    vkmat_value top = vm_ir_op(b, SpvOpShiftLeftLogical, magnitude, resize(b, gap, type.element));
    bool narrows = info->bits == 64 && to != VKMAT_F64;
    number.significand = shift_right_sticky(b, top, narrows ? 32 + HEADROOM : HEADROOM);
    if (narrows)
        number.significand = resize(b, number.significand, VKMAT_U32);
    vkmat_value lowest = vkmat_ir_u32(b, (uint32_t)vm_ir_format_of(to).min_exponent);
    number.exponent = vm_ir_pick(b, vm_ir_opk(b, SpvOpIEqual, magnitude, 0), lowest, highest);
    return number;
}

/* The significand divided by 2^shift, rounded. */
static vkmat_value round_shift(vkmat_builder *b, const unpacked *number, vkmat_value shift,
                               vkmat_rounding rounding)
{
    vkmat_ir_type type = vkmat_ir_type_of(b, number->significand);
    vkmat_value zero = vm_ir_constant(b, type, 0);
    vkmat_value unit = vm_ir_op(b, SpvOpShiftLeftLogical, vm_ir_constant(b, type, 1), shift);
    vkmat_value increment = zero;
    if (rounding == VKMAT_ROUND_UPWARD)
        increment = vm_ir_pick(b, number->negative, zero, vm_ir_opk(b, SpvOpISub, unit, 1));
    else if (rounding == VKMAT_ROUND_DOWNWARD)
        increment = vm_ir_pick(b, number->negative, vm_ir_opk(b, SpvOpISub, unit, 1), zero);
    else if (rounding != VKMAT_ROUND_TOWARD_ZERO)
        increment = vm_ir_opk(b, SpvOpShiftRightLogical, unit, 1);
    if (rounding == VKMAT_ROUND_TO_NEAREST_EVEN) {
        vkmat_value kept = vm_ir_op(b, SpvOpShiftRightLogical, number->significand, shift);
        vkmat_value odd = vm_ir_opk(b, SpvOpBitwiseAnd, kept, 1);
        increment = vm_ir_op(b, SpvOpIAdd, vm_ir_opk(b, SpvOpISub, increment, 1), odd);
    }
    return vm_ir_op(b, SpvOpShiftRightLogical,
                    vm_ir_op(b, SpvOpIAdd, number->significand, increment), shift);
}

/* The magnitude's pattern, as if exponents went on past the largest. */
static vkmat_value pack_magnitude(vkmat_builder *b, const unpacked *number, vm_ir_format format,
                                  vkmat_rounding rounding)
{
    vkmat_type word = vm_ir_element(b, number->significand);
    int64_t top_bit = (int64_t)vkmat_type_bits(word) - 1;
    vkmat_value exponent = bound(b, VKMAT_RMW_MINS, number->exponent, format.max_exponent + 1);
    vkmat_value normal = bound(b, VKMAT_RMW_MAXS, exponent, format.min_exponent);
    vkmat_value shift = vm_ir_opk(b, SpvOpIAdd, vm_ir_op(b, SpvOpISub, normal, exponent),
                                  top_bit - HEADROOM - format.mantissa_bits);
    shift = resize(b, bound(b, VKMAT_RMW_MINU, shift, top_bit), word);
    vkmat_value field = resize(b, vm_ir_opk(b, SpvOpISub, normal, format.min_exponent), word);
    field = vm_ir_opk(b, SpvOpShiftLeftLogical, field, format.mantissa_bits);
    /* The implicit bit, and a carry out of the rounding, add to the exponent field. */
    return vm_ir_op(b, SpvOpIAdd, field, round_shift(b, number, shift, rounding));
}

vkmat_value vm_ir_round_to_bits(vkmat_builder *b, vkmat_value x, vm_ir_conversion conversion)
{
    vm_ir_format format = vm_ir_format_of(conversion.to);
    unpacked number = vkmat_type_is_float(vm_ir_element(b, x))
                          ? unpack_float(b, x)
                          : unpack_integer(b, x, conversion.to);
    vkmat_value bits = pack_magnitude(b, &number, format, conversion.rounding);
    vkmat_ir_type type = vkmat_ir_type_of(b, bits);
    vkmat_value largest = vm_ir_constant(b, type, format.largest);
    vkmat_value infinite = conversion.saturate ? largest : vm_ir_constant(b, type, format.overflow);
    vkmat_value ceiling = conversion.rounding == VKMAT_ROUND_TOWARD_ZERO ? largest : infinite;
    if (conversion.rounding == VKMAT_ROUND_UPWARD)
        ceiling = vm_ir_pick(b, number.negative, largest, infinite);
    if (conversion.rounding == VKMAT_ROUND_DOWNWARD)
        ceiling = vm_ir_pick(b, number.negative, infinite, largest);
    bits = vkmat_ir_combine(b, VKMAT_RMW_MINU, bits, ceiling);
    if (number.is_nan.id) {
        bits = vm_ir_pick(b, number.is_inf, infinite, bits);
        bits = vm_ir_pick(b, number.is_nan, vm_ir_constant(b, type, format.nan), bits);
    }
    vkmat_value sign = vm_ir_constant(b, type, UINT64_C(1) << format.sign_bit);
    return vm_ir_pick(b, number.negative, vm_ir_op(b, SpvOpBitwiseOr, bits, sign), bits);
}

static vkmat_value round_half_away(vkmat_builder *b, vkmat_value x)
{
    vkmat_value size = vm_ir_either(b, GLSLstd450FAbs, OpenCLstd_Fabs, &x, 1);
    vkmat_value whole = vm_ir_either(b, GLSLstd450Floor, OpenCLstd_Floor, &size, 1);
    vkmat_value up =
        vm_ir_opf(b, SpvOpFOrdGreaterThanEqual, vm_ir_op(b, SpvOpFSub, size, whole), 0.5);
    return vm_ir_copy_sign(b, vm_ir_pick(b, up, vm_ir_opf(b, SpvOpFAdd, whole, 1), whole), x);
}

vkmat_value vm_ir_round_to_integral(vkmat_builder *b, vkmat_value x, vkmat_rounding rounding)
{
    switch (rounding) {
    case VKMAT_ROUND_DOWNWARD:
        return vm_ir_either(b, GLSLstd450Floor, OpenCLstd_Floor,
                            VM_VALUES(vm_ir_lift_denormal(b, x, VM_NO_VALUE)));
    case VKMAT_ROUND_UPWARD:
        return vm_ir_either(b, GLSLstd450Ceil, OpenCLstd_Ceil,
                            VM_VALUES(vm_ir_lift_denormal(b, x, VM_NO_VALUE)));
    case VKMAT_ROUND_TOWARD_ZERO:
        return vm_ir_either(b, GLSLstd450Trunc, OpenCLstd_Trunc, &x, 1);
    case VKMAT_ROUND_TO_NEAREST_AWAY:
        return round_half_away(b, x);
    default:
        return vm_ir_either(b, GLSLstd450RoundEven, OpenCLstd_Rint, &x, 1);
    }
}
