/* The values of constants, on which local sizes, array lengths and matrix shapes depend. */
#include "spirv/analysis.h"

bool vm_constant(const vkmat_module *module, uint32_t id, uint32_t component, uint64_t *bits)
{
    const vm_fact *fact = vm_fact_of(module, id);
    if (component >= fact->components)
        return false;
    *bits = fact->bits[component];
    return true;
}

/* The bits in each component of a scalar or vector type; 0 for another type. */
static uint32_t component_width(const vkmat_module *module, const vm_instruction *type)
{
    if (vm_opcode(type) == SpvOpTypeVector)
        type = vm_definition(module, vm_word(type, 2));
    if (vm_opcode(type) == SpvOpTypeInt || vm_opcode(type) == SpvOpTypeFloat)
        return vm_word(type, 2) <= 64 ? vm_word(type, 2) : 0;
    return vm_opcode(type) == SpvOpTypeBool;
}

typedef struct operand {
    uint64_t u;
    int64_t s;
} operand;

/* A scalar stands for every component. */
static bool read_operand(const vkmat_module *module, uint32_t id, uint32_t component, operand *x)
{
    const vm_instruction *type = vm_type_of(module, id);
    uint32_t width = component_width(module, type);
    if (!width ||
        !vm_constant(module, id, vm_opcode(type) == SpvOpTypeVector ? component : 0, &x->u))
        return false;
    uint64_t sign = (uint64_t)1 << (width - 1);
    x->s = (int64_t)((x->u ^ sign) - sign);
    return true;
}

static bool fold_division(uint32_t opcode, operand x, operand y, uint64_t *result)
{
    if (!y.u)
        return false;
    int64_t remainder = y.s == -1 ? 0 : x.s % y.s;
    if (opcode == SpvOpUDiv)
        *result = x.u / y.u;
    else if (opcode == SpvOpUMod)
        *result = x.u % y.u;
    else if (opcode == SpvOpSDiv)
        *result = y.s == -1 ? 0 - x.u : (uint64_t)(x.s / y.s);
    else if (opcode == SpvOpSMod && remainder && (remainder < 0) != (y.s < 0))
        *result = (uint64_t)(remainder + y.s);
    else
        *result = (uint64_t)remainder;
    return true;
}

static bool fold_arithmetic(uint32_t opcode, const operand in[3], uint64_t *result)
{
    if (opcode == SpvOpUDiv || opcode == SpvOpSDiv || opcode == SpvOpUMod || opcode == SpvOpSRem ||
        opcode == SpvOpSMod)
        return fold_division(opcode, in[0], in[1], result);
    const operand x = in[0];
    const operand y = in[1];
    const uint64_t shift = y.u & 63;
    const struct {
        uint32_t opcode;
        uint64_t value;
    } results[] = {
        {SpvOpSConvert, (uint64_t)x.s},
        {SpvOpUConvert, x.u},
        {SpvOpSNegate, 0 - x.u},
        {SpvOpNot, ~x.u},
        {SpvOpIAdd, x.u + y.u},
        {SpvOpISub, x.u - y.u},
        {SpvOpIMul, x.u * y.u},
        {SpvOpShiftLeftLogical, x.u << shift},
        {SpvOpShiftRightLogical, x.u >> shift},
        {SpvOpShiftRightArithmetic, x.s < 0 ? ~(~(uint64_t)x.s >> shift) : x.u >> shift},
        {SpvOpBitwiseOr, x.u | y.u},
        {SpvOpBitwiseXor, x.u ^ y.u},
        {SpvOpBitwiseAnd, x.u & y.u},
        {SpvOpLogicalOr, x.u | y.u},
        {SpvOpLogicalAnd, x.u & y.u},
        {SpvOpLogicalNot, !x.u},
        {SpvOpLogicalEqual, x.u == y.u},
        {SpvOpLogicalNotEqual, x.u != y.u},
        {SpvOpSelect, x.u ? y.u : in[2].u},
        {SpvOpIEqual, x.u == y.u},
        {SpvOpINotEqual, x.u != y.u},
        {SpvOpULessThan, x.u < y.u},
        {SpvOpSLessThan, x.s < y.s},
        {SpvOpUGreaterThan, x.u > y.u},
        {SpvOpSGreaterThan, x.s > y.s},
        {SpvOpULessThanEqual, x.u <= y.u},
        {SpvOpSLessThanEqual, x.s <= y.s},
        {SpvOpUGreaterThanEqual, x.u >= y.u},
        {SpvOpSGreaterThanEqual, x.s >= y.s},
    };
    for (size_t i = 0; i < VM_COUNT(results); i++) {
        if (results[i].opcode == opcode) {
            *result = results[i].value;
            return true;
        }
    }
    return false;
}

static bool is_composite(const vm_instruction *constant)
{
    return vm_opcode(constant) == SpvOpConstantComposite ||
           vm_opcode(constant) == SpvOpSpecConstantComposite;
}

static bool fold_extract(const vkmat_module *module, const vm_instruction *op, uint32_t component,
                         uint64_t *result)
{
    uint32_t id = vm_word(op, 4);
    uint32_t word = 5;
    for (; word < op->word_count && is_composite(vm_definition(module, id)); word++)
        id = op->words[word] < UINT16_MAX ? vm_word(vm_definition(module, id), 3 + op->words[word])
                                          : 0;
    if (word == op->word_count)
        return vm_constant(module, id, component, result);
    return word + 1 == op->word_count && vm_constant(module, id, op->words[word], result);
}

static bool fold_operation(const vkmat_module *module, const vm_instruction *op, uint32_t component,
                           uint64_t *result)
{
    uint32_t opcode = vm_word(op, 3);
    if (opcode == SpvOpCompositeExtract)
        return fold_extract(module, op, component, result);
    if (opcode == SpvOpCompositeInsert)
        return vm_word(op, 6) == component ? vm_constant(module, vm_word(op, 4), 0, result)
                                           : vm_constant(module, vm_word(op, 5), component, result);
    if (opcode == SpvOpVectorShuffle) {
        uint32_t first_count = vm_word(vm_type_of(module, vm_word(op, 4)), 3);
        uint32_t index = vm_word(op, 6 + component);
        return index < first_count
                   ? vm_constant(module, vm_word(op, 4), index, result)
                   : vm_constant(module, vm_word(op, 5), index - first_count, result);
    }
    operand in[3] = {{0}};
    for (uint32_t i = 0; i < VM_COUNT(in) && 4 + i < op->word_count; i++)
        if (!read_operand(module, op->words[4 + i], component, &in[i]))
            return false;
    return fold_arithmetic(opcode, in, result);
}

static bool fold_component(const vkmat_module *module, const vm_instruction *constant,
                           uint32_t component, uint64_t *result)
{
    switch (constant->opcode) {
    case SpvOpConstantTrue:
    case SpvOpSpecConstantTrue:
        *result = 1;
        return true;
    case SpvOpConstantFalse:
    case SpvOpSpecConstantFalse:
    case SpvOpConstantNull:
        *result = 0;
        return true;
    case SpvOpConstant:
    case SpvOpSpecConstant:
        *result = vm_word(constant, 3) | (uint64_t)vm_word(constant, 4) << 32;
        return true;
    case SpvOpConstantComposite:
    case SpvOpSpecConstantComposite:
        return vm_constant(module, vm_word(constant, 3 + component), 0, result);
    case SpvOpConstantCompositeReplicateEXT:
    case SpvOpSpecConstantCompositeReplicateEXT:
        return vm_constant(module, vm_word(constant, 3), 0, result);
    case SpvOpSpecConstantOp:
        return fold_operation(module, constant, component, result);
    default:
        return false;
    }
}

void vm_fold_constant(const vkmat_module *module, const vm_instruction *instruction, vm_fact *fact)
{
    const vm_instruction *type = vm_definition(module, instruction->type_id);
    uint32_t width = component_width(module, type);
    uint32_t count = vm_opcode(type) == SpvOpTypeVector ? vm_word(type, 3) : 1;
    if (!width || count > VM_COUNT(fact->bits))
        return;
    for (uint32_t i = 0; i < count; i++) {
        if (!fold_component(module, instruction, i, &fact->bits[i]))
            return;
        fact->bits[i] &= UINT64_MAX >> (64 - width);
    }
    fact->components = count;
}
