/* Comparisons, and the float minima and maxima. */
#include "spirv/builder/floats.h"

/* For a device that may flush denormals, changes a pair into one that compares as it should. A
 * flushed denormal still lies on the right side of every normal value, so only a pair of tiny
 * values needs lifting. */
static void protect_denormals(vkmat_builder *b, vkmat_value *x, vkmat_value *y)
{
    if (vm_ir_promises(b, VM_IR_KEEPS_DENORMALS, vm_ir_element(b, *x)))
        return;
    vkmat_value x_is_tiny = vm_ir_is_tiny(b, *x);
    *x = vm_ir_lift_denormal(b, *x, vm_ir_is_tiny(b, *y));
    *y = vm_ir_lift_denormal(b, *y, x_is_tiny);
}

static vkmat_value unordered(vkmat_builder *b, vkmat_value x, vkmat_value y)
{
    if (b->opencl)
        return vm_ir_op(b, SpvOpUnordered, x, y);
    vkmat_value x_is_nan = vm_ir_is_nan(b, x);
    return vm_ir_op(b, SpvOpLogicalOr, x_is_nan, vm_ir_is_nan(b, y));
}

static vkmat_value negate(vkmat_builder *b, vkmat_value condition)
{
    return vm_ir_op1(b, SpvOpLogicalNot, VKMAT_BOOL, condition);
}

static vkmat_value compare_scalars(vkmat_builder *b, vkmat_value x, vkmat_value y,
                                   const void *context)
{
    static const SpvOp ops[VKMAT_CMPF_TRUE] = {[VKMAT_CMPF_OEQ] = SpvOpFOrdEqual,
                                               [VKMAT_CMPF_OGT] = SpvOpFOrdGreaterThan,
                                               [VKMAT_CMPF_OGE] = SpvOpFOrdGreaterThanEqual,
                                               [VKMAT_CMPF_OLT] = SpvOpFOrdLessThan,
                                               [VKMAT_CMPF_OLE] = SpvOpFOrdLessThanEqual,
                                               [VKMAT_CMPF_ONE] = SpvOpFOrdNotEqual,
                                               [VKMAT_CMPF_UEQ] = SpvOpFUnordEqual,
                                               [VKMAT_CMPF_UGT] = SpvOpFUnordGreaterThan,
                                               [VKMAT_CMPF_UGE] = SpvOpFUnordGreaterThanEqual,
                                               [VKMAT_CMPF_ULT] = SpvOpFUnordLessThan,
                                               [VKMAT_CMPF_ULE] = SpvOpFUnordLessThanEqual,
                                               [VKMAT_CMPF_UNE] = SpvOpFUnordNotEqual};
    vkmat_cmpf predicate = *(const vkmat_cmpf *)context;
    if (predicate == VKMAT_CMPF_UNO)
        return unordered(b, x, y);
    if (predicate == VKMAT_CMPF_ORD)
        return b->opencl ? vm_ir_op(b, SpvOpOrdered, x, y) : negate(b, unordered(b, x, y));
    protect_denormals(b, &x, &y);
    vkmat_value result = vm_ir_op(b, ops[predicate], x, y);
    if (vm_ir_promises(b, VM_IR_KEEPS_SPECIALS, vm_ir_element(b, x)) ||
        b->fastmath & VKMAT_FASTMATH_NNAN)
        return result;
    vkmat_value has_nan = unordered(b, x, y);
    return predicate < VKMAT_CMPF_ORD ? vm_ir_op(b, SpvOpLogicalAnd, result, negate(b, has_nan))
                                      : vm_ir_op(b, SpvOpLogicalOr, result, has_nan);
}

vkmat_value vkmat_ir_cmpf(vkmat_builder *b, vkmat_cmpf predicate, vkmat_value x, vkmat_value y)
{
    if (!vm_ir_check_pair(b, "cmpf", x, y, false))
        return VM_NO_VALUE;
    vkmat_ir_type type = vkmat_ir_type_of(b, x);
    if ((unsigned)predicate > VKMAT_CMPF_TRUE)
        return vm_ir_invalid(b, "cmpf: %d names no predicate", (int)predicate);
    if (!vm_ir_is_ieee(type.element))
        return vm_ir_invalid(b, "cmpf: needs f16, f32 or f64, but got %s",
                             vm_ir_describe(type).text);
    if (predicate == VKMAT_CMPF_FALSE || predicate == VKMAT_CMPF_TRUE)
        return vm_ir_constant(b, vm_ir_with_element(type, VKMAT_BOOL),
                              predicate == VKMAT_CMPF_TRUE);
    return vm_ir_map(b, compare_scalars, x, y, &predicate);
}

vkmat_value vkmat_ir_cmpi(vkmat_builder *b, vkmat_cmpi predicate, vkmat_value x, vkmat_value y)
{
    static const SpvOp ops[] = {SpvOpIEqual,           SpvOpINotEqual,      SpvOpSLessThan,
                                SpvOpSLessThanEqual,   SpvOpSGreaterThan,   SpvOpSGreaterThanEqual,
                                SpvOpULessThan,        SpvOpULessThanEqual, SpvOpUGreaterThan,
                                SpvOpUGreaterThanEqual};
    if (!vm_ir_check_pair(b, "cmpi", x, y, false))
        return VM_NO_VALUE;
    vkmat_type element = vm_ir_element(b, x);
    if ((unsigned)predicate >= VM_COUNT(ops))
        return vm_ir_invalid(b, "cmpi: %d names no predicate", (int)predicate);
    if (element == VKMAT_BOOL && predicate <= VKMAT_CMPI_NE)
        return vm_ir_op(b, predicate == VKMAT_CMPI_EQ ? SpvOpLogicalEqual : SpvOpLogicalNotEqual, x,
                        y);
    if (!vm_type_is_integer(element))
        return vm_ir_invalid(b, "cmpi: needs integers, but got %s",
                             vm_ir_describe_value(b, x).text);
    return vm_ir_op(b, ops[predicate], x, y);
}

/* An integer that orders as the float's word does, with -0 below +0. */
static vkmat_value ordinal(vkmat_builder *b, vkmat_value x)
{
    uint32_t spare_bits = 31 - vm_ir_word_format(vm_ir_element(b, x)).sign_bit;
    vkmat_value word = vm_ir_word(b, x);
    if (spare_bits)
        word = vm_ir_opk(b, SpvOpShiftLeftLogical, word, spare_bits);
    vkmat_value sign = vm_ir_opk(b, SpvOpShiftRightArithmetic, word, 31);
    return vm_ir_op(b, SpvOpBitwiseXor, word, vm_ir_opk(b, SpvOpShiftRightLogical, sign, 1));
}

static vkmat_value precedes(vkmat_builder *b, vkmat_value x, vkmat_value y)
{
    vkmat_value first = ordinal(b, x);
    vkmat_value second = ordinal(b, y);
    vkmat_value less = vm_ir_op(b, SpvOpSLessThan, first, second);
    vkmat_value low = vm_ir_low_word(b, x);
    if (!low.id)
        return less;
    vkmat_value low_less = vm_ir_op(b, SpvOpULessThan, low, vm_ir_low_word(b, y));
    vkmat_value by_low = vm_ir_op(b, SpvOpLogicalNotEqual, low_less, vm_ir_sign_bit(b, x));
    return vm_ir_pick(b, vm_ir_op(b, SpvOpIEqual, first, second), by_low, less);
}

static vkmat_value extremum_of_scalars(vkmat_builder *b, vkmat_value x, vkmat_value y,
                                       const void *context)
{
    vkmat_rmw kind = *(const vkmat_rmw *)context;
    bool minimum = kind == VKMAT_RMW_MINIMUMF || kind == VKMAT_RMW_MINNUMF;
    bool nan_wins = kind == VKMAT_RMW_MINIMUMF || kind == VKMAT_RMW_MAXIMUMF;
    vkmat_value take_x = minimum ? precedes(b, x, y) : precedes(b, y, x);
    if (!(b->fastmath & VKMAT_FASTMATH_NNAN)) {
        vkmat_value never = vm_ir_is_nan(b, nan_wins ? y : x);
        take_x = vm_ir_op(b, SpvOpLogicalAnd, take_x, negate(b, never));
        take_x = vm_ir_op(b, SpvOpLogicalOr, take_x, vm_ir_is_nan(b, nan_wins ? x : y));
    }
    return vm_ir_pick(b, take_x, x, y);
}

vkmat_value vm_ir_extremum(vkmat_builder *b, vkmat_rmw kind, vkmat_value x, vkmat_value y)
{
    return vm_ir_map(b, extremum_of_scalars, x, y, &kind);
}
