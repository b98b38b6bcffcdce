/* Types: their rules, their names in messages, and their declarations. */
#include "spirv/builder/ir.h"

#include <stdio.h>
#include <string.h>

vkmat_ir_type vkmat_ir_scalar(vkmat_type element)
{
    return vkmat_ir_vector(element, 1);
}

vkmat_ir_type vkmat_ir_vector(vkmat_type element, uint32_t count)
{
    vkmat_ir_form form = count == 1 ? VKMAT_IR_SCALAR : VKMAT_IR_VECTOR;
    return (vkmat_ir_type){element, form, count, 1, VKMAT_SCOPE_SUBGROUP};
}

vkmat_ir_type vkmat_ir_matrix(vkmat_type element, uint32_t rows, uint32_t columns)
{
    return (vkmat_ir_type){element, VKMAT_IR_MATRIX, rows, columns, VKMAT_SCOPE_SUBGROUP};
}

vkmat_ir_type vkmat_ir_coop(vkmat_ir_form form, vkmat_type element, uint32_t rows, uint32_t columns)
{
    return (vkmat_ir_type){element, form, rows, columns, VKMAT_SCOPE_SUBGROUP};
}

vkmat_type vm_ir_integer(uint32_t bits, bool is_signed)
{
    switch (bits) {
    case 8:
        return is_signed ? VKMAT_I8 : VKMAT_U8;
    case 16:
        return is_signed ? VKMAT_I16 : VKMAT_U16;
    case 64:
        return is_signed ? VKMAT_I64 : VKMAT_U64;
    default:
        return is_signed ? VKMAT_I32 : VKMAT_U32;
    }
}

vm_ir_label vm_ir_describe(vkmat_ir_type type)
{
    static const char *const uses[] = {"A", "B", "accumulator"};
    const char *element = vkmat_type_name(type.element) ? vkmat_type_name(type.element) : "?";
    vm_ir_label label;
    if (type.form == VKMAT_IR_VECTOR)
        snprintf(label.text, sizeof label.text, "vector of %u %s", type.rows, element);
    else if (type.form == VKMAT_IR_MATRIX)
        snprintf(label.text, sizeof label.text, "%ux%u %s matrix", type.rows, type.columns,
                 element);
    else if (vm_ir_is_coop(type) && type.form <= VKMAT_IR_COOP_ACCUMULATOR)
        snprintf(label.text, sizeof label.text, "%ux%u %s %scooperative %s", type.rows,
                 type.columns, element, type.scope == VKMAT_SCOPE_WORKGROUP ? "workgroup " : "",
                 uses[type.form - VKMAT_IR_COOP_A]);
    else
        snprintf(label.text, sizeof label.text, "%s", element);
    return label;
}

vm_ir_label vm_ir_describe_value(const vkmat_builder *b, vkmat_value value)
{
    return vm_ir_describe(vkmat_ir_type_of(b, value));
}

static bool is_small_dimension(uint32_t count)
{
    return count >= 2 && count <= 4;
}

/* NULL for a legal type. */
static const char *broken_rule(vkmat_ir_type type)
{
    if (!vkmat_type_name(type.element))
        return "its element names no type";
    if (vkmat_type_bits(type.element) < 8 || type.element == VKMAT_E8M0)
        return "4-bit types and e8m0 are held in a u32, with vkmat_ir_decode and vkmat_ir_encode";
    if (vm_type_is_complex(type.element))
        return "SPIR-V has no complex numbers; use a vector of two floats";
    switch (type.form) {
    case VKMAT_IR_SCALAR:
        return NULL;
    case VKMAT_IR_VECTOR:
        return is_small_dimension(type.rows) ? NULL : "a vector has 2 to 4 components";
    case VKMAT_IR_MATRIX:
        if (!is_small_dimension(type.rows) || !is_small_dimension(type.columns))
            return "a matrix has 2 to 4 rows and 2 to 4 columns";
        return vm_ir_is_ieee(type.element) ? NULL : "a matrix holds f16, f32 or f64";
    case VKMAT_IR_COOP_A:
    case VKMAT_IR_COOP_B:
    case VKMAT_IR_COOP_ACCUMULATOR:
        if (!type.rows || !type.columns)
            return "a cooperative matrix is not empty";
        if ((unsigned)type.scope > VKMAT_SCOPE_WORKGROUP)
            return "its scope is neither the subgroup nor the workgroup";
        return type.element == VKMAT_BOOL ? "a cooperative matrix holds numbers" : NULL;
    }
    return "its form is unknown";
}

bool vm_ir_check_type(vkmat_builder *b, const char *op, vkmat_ir_type *type)
{
    if (!vm_ir_ok(b))
        return false;
    const char *rule = broken_rule(*type);
    if (rule) {
        vm_ir_invalid(b, "%s: %s is not a legal type: %s", op, vm_ir_describe(*type).text, rule);
        return false;
    }
    if (vm_ir_is_plain(*type))
        *type = vkmat_ir_vector(type->element, type->form == VKMAT_IR_SCALAR ? 1 : type->rows);
    else if (type->form == VKMAT_IR_MATRIX)
        type->scope = VKMAT_SCOPE_SUBGROUP;
    bool vulkan_only = vm_ir_is_coop(*type) || vm_ir_is_storage_float(type->element);
    if (b->opencl && vulkan_only)
        vm_ir_unsupported(b, "%s: OpenCL has no %s", op, vm_ir_describe(*type).text);
    if (vm_ir_is_coop(*type))
        vm_ir_need_version(b, "a cooperative matrix", VKMAT_SPIRV(1, 3));
    return vm_ir_ok(b);
}

bool vm_ir_same_type(vkmat_ir_type x, vkmat_ir_type y)
{
    bool integers = vm_type_is_integer(x.element) && vm_type_is_integer(y.element);
    bool same_element = integers ? vkmat_type_bits(x.element) == vkmat_type_bits(y.element)
                                 : x.element == y.element;
    return same_element && x.form == y.form && x.rows == y.rows && x.columns == y.columns &&
           x.scope == y.scope;
}

uint32_t vm_ir_declare_words(vkmat_builder *b, uint32_t *words, size_t count)
{
    uint32_t id = vm_ir_find(b, words, count);
    if (id)
        return id;
    id = vm_ir_new_id(b);
    vm_ir_remember(b, id, words, count);
    SpvOp op = (SpvOp)words[0];
    words[0] = id;
    vm_ir_put(b, VM_IR_GLOBALS, op, words, count);
    return id;
}

uint32_t vm_ir_declare(vkmat_builder *b, SpvOp op, const uint32_t *words, size_t count)
{
    uint32_t key[8] = {op};
    if (count)
        memcpy(&key[1], words, count * sizeof *words);
    return vm_ir_declare_words(b, key, count + 1);
}

static uint32_t scalar_id(vkmat_builder *b, vkmat_type element)
{
    const vm_type_info *info = vm_type(element);
    b->declared[element] = true;
    switch (element) {
    case VKMAT_BOOL:
        return vm_ir_declare(b, SpvOpTypeBool, NULL, 0);
    case VKMAT_BF16:
        return vm_ir_declare(b, SpvOpTypeFloat, VM_WORDS(16, SpvFPEncodingBFloat16KHR));
    case VKMAT_E4M3:
        return vm_ir_declare(b, SpvOpTypeFloat, VM_WORDS(8, SpvFPEncodingFloat8E4M3EXT));
    case VKMAT_E5M2:
        return vm_ir_declare(b, SpvOpTypeFloat, VM_WORDS(8, SpvFPEncodingFloat8E5M2EXT));
    default:
        if (info->exponent_bits)
            return vm_ir_declare(b, SpvOpTypeFloat, VM_WORDS(info->bits));
        /* A Kernel's integers have no signedness. */
        return vm_ir_declare(b, SpvOpTypeInt, VM_WORDS(info->bits, info->is_signed && !b->opencl));
    }
}

static uint32_t coop_id(vkmat_builder *b, vkmat_ir_type type, uint32_t component)
{
    vm_ir_need(b, SpvCapabilityCooperativeMatrixKHR);
    vm_ir_need(b, SpvCapabilityVulkanMemoryModel);
    if (type.element == VKMAT_BF16)
        vm_ir_need(b, SpvCapabilityBFloat16CooperativeMatrixKHR);
    if (type.element == VKMAT_E4M3 || type.element == VKMAT_E5M2)
        vm_ir_need(b, SpvCapabilityFloat8CooperativeMatrixEXT);
    b->computed[type.element] = true;
    uint32_t scope = vm_ir_literal(b, type.scope == VKMAT_SCOPE_WORKGROUP ? SpvScopeWorkgroup
                                                                          : SpvScopeSubgroup);
    uint32_t rows = vm_ir_literal(b, type.rows);
    uint32_t columns = vm_ir_literal(b, type.columns);
    uint32_t use = vm_ir_literal(b, type.form - VKMAT_IR_COOP_A);
    return vm_ir_declare(b, SpvOpTypeCooperativeMatrixKHR,
                         VM_WORDS(component, scope, rows, columns, use));
}

uint32_t vm_ir_type_id(vkmat_builder *b, vkmat_ir_type type)
{
    if (!vm_ir_ok(b))
        return 0;
    uint32_t component = scalar_id(b, type.element);
    if (type.form == VKMAT_IR_SCALAR)
        return component;
    if (vm_ir_is_coop(type))
        return coop_id(b, type, component);
    uint32_t column = vm_ir_declare(b, SpvOpTypeVector, VM_WORDS(component, type.rows));
    if (type.form == VKMAT_IR_VECTOR)
        return column;
    /* OpenCL lacks the Matrix capability. An array is composed and taken apart in the same way. */
    if (b->opencl)
        return vm_ir_declare(b, SpvOpTypeArray, VM_WORDS(column, vm_ir_literal(b, type.columns)));
    b->computed[type.element] = true;
    return vm_ir_declare(b, SpvOpTypeMatrix, VM_WORDS(column, type.columns));
}

uint32_t vm_ir_pointer_id(vkmat_builder *b, SpvStorageClass storage, uint32_t pointee)
{
    return vm_ir_declare(b, SpvOpTypePointer, VM_WORDS(storage, pointee));
}
