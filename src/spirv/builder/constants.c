/* Constants and specialization constants. */
#include "spirv/builder/floats.h"

#include <math.h>

/* Declares a scalar, as a constant or a specialization constant. */
static uint32_t declare_scalar(vkmat_builder *b, vkmat_ir_type type, uint64_t bits, bool special)
{
    const vm_type_info *info = vm_type(type.element);
    SpvOp op = special ? SpvOpSpecConstant : SpvOpConstant;
    size_t count = info->bits == 64 ? 4 : 3;
    if (type.element == VKMAT_BOOL) {
        SpvOp if_true = special ? SpvOpSpecConstantTrue : SpvOpConstantTrue;
        SpvOp if_false = special ? SpvOpSpecConstantFalse : SpvOpConstantFalse;
        op = bits ? if_true : if_false;
        count = 2;
    }
    if (info->is_signed && !info->exponent_bits && !b->opencl && bits >> (info->bits - 1))
        bits |= UINT64_MAX << (info->bits - 1);
    uint32_t type_id = vm_ir_type_id(b, type);
    const uint32_t words[] = {type_id, vm_ir_new_id(b), (uint32_t)bits, (uint32_t)(bits >> 32)};
    vm_ir_put(b, VM_IR_GLOBALS, op, words, count);
    return words[1];
}

static uint32_t declare_composite(vkmat_builder *b, vkmat_ir_type type, uint64_t bits)
{
    bool matrix = type.form == VKMAT_IR_MATRIX;
    vkmat_ir_type part_type = vkmat_ir_vector(type.element, matrix ? type.rows : 1);
    uint32_t part = vm_ir_id(b, vm_ir_constant(b, part_type, bits));
    uint32_t count = matrix ? type.columns : type.rows;
    uint32_t type_id = vm_ir_type_id(b, type);
    const uint32_t words[] = {type_id, vm_ir_new_id(b), part, part, part, part};
    vm_ir_put(b, VM_IR_GLOBALS, SpvOpConstantComposite, words, vm_ir_is_coop(type) ? 3 : 2 + count);
    return words[1];
}

vkmat_value vm_ir_constant(vkmat_builder *b, vkmat_ir_type type, uint64_t bits)
{
    if (!vm_ir_ok(b))
        return VM_NO_VALUE;
    bits &= UINT64_MAX >> (64 - vkmat_type_bits(type.element));
    const uint32_t key[] = {SpvOpConstant, type.element, type.form,      type.rows,
                            type.columns,  type.scope,   (uint32_t)bits, (uint32_t)(bits >> 32)};
    vkmat_value value = {vm_ir_find(b, key, VM_COUNT(key))};
    if (value.id)
        return value;
    b->computed[type.element] = true;
    uint32_t id = type.form == VKMAT_IR_SCALAR ? declare_scalar(b, type, bits, false)
                                               : declare_composite(b, type, bits);
    value =
        vm_ir_add_global(b, (vm_ir_entry){.id = id, .type = type, .constant = true, .bits = bits});
    vm_ir_remember(b, value.id, key, VM_COUNT(key));
    return value;
}

vkmat_value vkmat_ir_u32(vkmat_builder *b, uint32_t value)
{
    return vm_ir_constant(b, vkmat_ir_scalar(VKMAT_U32), value);
}

uint32_t vm_ir_literal(vkmat_builder *b, uint32_t value)
{
    return vm_ir_id(b, vkmat_ir_u32(b, value));
}

vkmat_value vkmat_ir_int(vkmat_builder *b, vkmat_ir_type type, int64_t value)
{
    if (!vm_ir_check_type(b, "int", &type))
        return VM_NO_VALUE;
    if (vkmat_type_is_float(type.element))
        return vm_ir_invalid(b, "int: %s takes vkmat_ir_float", vm_ir_describe(type).text);
    if (type.element == VKMAT_BOOL)
        return vm_ir_constant(b, type, value != 0);
    uint32_t bits = vkmat_type_bits(type.element);
    if (bits < 64 && (value >= INT64_C(1) << bits || value < -(INT64_C(1) << (bits - 1))))
        return vm_ir_invalid(b, "int: %lld does not fit in %u bits", (long long)value, bits);
    return vm_ir_constant(b, type, (uint64_t)value);
}

/* To nearest even, whatever the host's rounding mode. */
static uint64_t round_to_format(double value, vkmat_type element)
{
    vm_ir_format format = vm_ir_format_of(element);
    uint64_t sign = (uint64_t)(signbit(value) != 0) << format.sign_bit;
    if (!isfinite(value))
        return sign | (isnan(value) ? format.nan : format.overflow);
    int exponent = value == 0 ? format.min_exponent : ilogb(value);
    if (exponent < format.min_exponent)
        exponent = format.min_exponent;
    double scaled = ldexp(fabs(value), (int)format.mantissa_bits - exponent);
    uint64_t steps = (uint64_t)scaled;
    double rest = scaled - (double)steps;
    steps += rest > 0.5 || (rest == 0.5 && steps % 2);
    uint64_t bits = ((uint64_t)(exponent - format.min_exponent) << format.mantissa_bits) + steps;
    return sign | (bits > format.largest ? format.overflow : bits);
}

vkmat_value vkmat_ir_float(vkmat_builder *b, vkmat_ir_type type, double value)
{
    if (!vm_ir_check_type(b, "float", &type))
        return VM_NO_VALUE;
    if (!vkmat_type_is_float(type.element))
        return vm_ir_invalid(b, "float: %s takes vkmat_ir_int", vm_ir_describe(type).text);
    return vm_ir_constant(b, type, round_to_format(value, type.element));
}

vkmat_value vkmat_ir_spec(vkmat_builder *b, const char *name, uint32_t id, vkmat_value fallback)
{
    if (!vm_ir_check(b, "spec", fallback, VM_IR_VALUE))
        return VM_NO_VALUE;
    vm_ir_entry given = vm_ir_get(b, fallback);
    if (!given.constant || given.type.form != VKMAT_IR_SCALAR)
        return vm_ir_invalid(b, "spec: the default must be a scalar constant");
    if (vm_ir_find(b, VM_WORDS(SpvOpSpecConstant, id)))
        return vm_ir_invalid(b, "spec: constant id %u is already taken", id);
    uint32_t result = declare_scalar(b, given.type, given.bits, true);
    vm_ir_remember(b, result, VM_WORDS(SpvOpSpecConstant, id));
    vm_ir_decorate(b, VM_WORDS(result, SpvDecorationSpecId, id));
    vm_ir_put_text(b, VM_IR_NAMES, SpvOpName, VM_WORDS(result), name);
    return vm_ir_add_global(b, (vm_ir_entry){.id = result, .type = given.type});
}
