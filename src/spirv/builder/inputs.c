/* Push constants and built-in variables, read once at the start of main. */
#include "base/arith.h"
#include "spirv/builder/ir.h"

static vkmat_value read_push_member(vkmat_builder *b, const char *name, vkmat_ir_type type)
{
    if (!b->push_block) {
        b->push_block = vm_ir_new_id(b);
        b->push_variable = vm_ir_new_id(b);
    }
    uint32_t member = (uint32_t)b->push_count;
    vm_ir_put_text(b, VM_IR_NAMES, SpvOpMemberName, VM_WORDS(b->push_block, member), name);
    b->stored[type.element] = true;
    if (vkmat_type_bits(type.element) == 8)
        vm_ir_need(b, SpvCapabilityStoragePushConstant8);
    if (vkmat_type_bits(type.element) == 16)
        vm_ir_need(b, SpvCapabilityStoragePushConstant16);
    uint32_t pointer_type =
        vm_ir_pointer_id(b, SpvStorageClassPushConstant, vm_ir_type_id(b, type));
    b->code = VM_IR_PROLOGUE;
    uint32_t pointer = vm_ir_emit_id(b, SpvOpAccessChain, pointer_type,
                                     VM_WORDS(b->push_variable, vm_ir_literal(b, member)));
    vkmat_value value = vm_ir_emit(b, SpvOpLoad, type, &pointer, 1);
    b->code = VM_IR_BODY;
    return value;
}

static vkmat_value add_kernel_argument(vkmat_builder *b, const char *name, vkmat_ir_type type)
{
    uint32_t id = vm_ir_new_id(b);
    vm_ir_put_text(b, VM_IR_NAMES, SpvOpName, &id, 1, name);
    return vm_ir_add_global(b, (vm_ir_entry){.id = id, .type = type});
}

vkmat_value vkmat_ir_push(vkmat_builder *b, const char *name, vkmat_ir_type type)
{
    if (!vm_ir_check_storable(b, "push", &type))
        return VM_NO_VALUE;
    if (!vm_ir_is_plain(type))
        return vm_ir_invalid(b, "push: needs a scalar or vector, but got %s",
                             vm_ir_describe(type).text);
    if (!vm_ir_keep(b, VM_RESERVE(b->pushes, b->push_capacity, b->push_count + 1)))
        return VM_NO_VALUE;
    vm_ir_layout layout = vm_ir_layout_of(type, 0);
    uint32_t offset = (uint32_t)vm_round_up(b->push_size, layout.alignment);
    b->push_size = offset + type.rows * layout.component;
    vkmat_value value =
        b->opencl ? add_kernel_argument(b, name, type) : read_push_member(b, name, type);
    b->pushes[b->push_count++] = (vm_ir_push){value, offset};
    return value;
}

void vm_ir_finish_push_block(vkmat_builder *b)
{
    if (!b->push_block)
        return;
    size_t start = b->sections[VM_IR_GLOBALS].count;
    vm_ir_put(b, VM_IR_GLOBALS, SpvOpTypeStruct, &b->push_block, 1);
    for (uint32_t i = 0; i < b->push_count; i++) {
        uint32_t member = vm_ir_type_id(b, vkmat_ir_type_of(b, b->pushes[i].value));
        vm_ir_extend(b, VM_IR_GLOBALS, start, &member, 1);
        vm_ir_put(b, VM_IR_DECORATIONS, SpvOpMemberDecorate,
                  VM_WORDS(b->push_block, i, SpvDecorationOffset, b->pushes[i].offset));
    }
    vm_ir_decorate(b, VM_WORDS(b->push_block, SpvDecorationBlock));
    uint32_t pointer = vm_ir_pointer_id(b, SpvStorageClassPushConstant, b->push_block);
    vm_ir_put(b, VM_IR_GLOBALS, SpvOpVariable,
              VM_WORDS(pointer, b->push_variable, SpvStorageClassPushConstant));
}

static vkmat_value read_builtin(vkmat_builder *b, vkmat_ir_id id)
{
    static const SpvBuiltIn names[VM_IR_BUILTIN_COUNT] = {SpvBuiltInGlobalInvocationId,
                                                          SpvBuiltInLocalInvocationId,
                                                          SpvBuiltInWorkgroupId,
                                                          SpvBuiltInNumWorkgroups,
                                                          SpvBuiltInLocalInvocationIndex,
                                                          SpvBuiltInSubgroupId,
                                                          SpvBuiltInNumSubgroups,
                                                          SpvBuiltInSubgroupSize,
                                                          SpvBuiltInSubgroupLocalInvocationId};
    bool of_subgroup = id >= VKMAT_IR_SUBGROUP_ID;
    if (of_subgroup && vm_ir_need_version(b, "a subgroup built-in", VKMAT_SPIRV(1, 3)))
        vm_ir_need(b, SpvCapabilityGroupNonUniform);
    bool is_size_t = b->opencl && !of_subgroup;
    vkmat_ir_type type =
        vkmat_ir_vector(is_size_t ? VKMAT_U64 : VKMAT_U32, id < VKMAT_IR_LOCAL_INDEX ? 3 : 1);
    uint32_t pointer = vm_ir_pointer_id(b, SpvStorageClassInput, vm_ir_type_id(b, type));
    uint32_t variable = vm_ir_new_id(b);
    vm_ir_put(b, VM_IR_GLOBALS, SpvOpVariable, VM_WORDS(pointer, variable, SpvStorageClassInput));
    vm_ir_decorate(b, VM_WORDS(variable, SpvDecorationBuiltIn, names[id]));
    if (b->opencl)
        vm_ir_decorate(b, VM_WORDS(variable, SpvDecorationConstant));
    vm_ir_append(b, &b->inputs, &variable, 1);
    vkmat_value value = vm_ir_emit(b, SpvOpLoad, type, &variable, 1);
    return is_size_t ? vm_ir_op1(b, SpvOpUConvert, VKMAT_U32, value) : value;
}

vkmat_value vkmat_ir_builtin(vkmat_builder *b, vkmat_ir_id id, uint32_t axis)
{
    if (!vm_ir_ok(b) || (unsigned)id >= VM_IR_BUILTIN_COUNT)
        return vm_ir_invalid(b, "builtin: %d names none", (int)id);
    if (axis >= (id < VKMAT_IR_LOCAL_INDEX ? 3U : 1U))
        return vm_ir_invalid(b, "builtin: built-in %d has no axis %u", (int)id, axis);
    b->code = VM_IR_PROLOGUE;
    if (!b->builtins[id].id)
        b->builtins[id] = read_builtin(b, id);
    vkmat_value value = vkmat_ir_extract(b, b->builtins[id], axis);
    b->code = VM_IR_BODY;
    return value;
}
