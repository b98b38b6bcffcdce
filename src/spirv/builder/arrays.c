/* Declaring arrays: in buffers, at device addresses and in shared memory. */
#include "spirv/builder/ir.h"

/* A kernel takes an argument for each binding up to the highest, and OpenCL promises room for this
 * many pointers. */
enum { MAX_KERNEL_BINDINGS = 128 };

enum {
    ACCESS_FLAGS = VKMAT_IR_READ_ONLY | VKMAT_IR_WRITE_ONLY,
    KNOWN_FLAGS = ACCESS_FLAGS | VKMAT_IR_ROW_MAJOR | VKMAT_IR_SCALAR_LAYOUT | VKMAT_IR_ALIASED
};

vm_ir_layout vm_ir_layout_of(vkmat_ir_type type, uint32_t flags)
{
    bool by_rows = type.form == VKMAT_IR_MATRIX && flags & VKMAT_IR_ROW_MAJOR;
    bool packed = flags & VKMAT_IR_SCALAR_LAYOUT;
    uint32_t length = by_rows ? type.columns : type.rows;
    vm_ir_layout layout = {.component = vkmat_type_bits(type.element) / 8};
    layout.matrix_stride = layout.component * (length == 3 && !packed ? 4 : length);
    layout.array_stride = layout.matrix_stride * (by_rows ? type.rows : type.columns);
    layout.alignment = packed ? layout.component : layout.matrix_stride;
    return layout;
}

bool vm_ir_check_storable(vkmat_builder *b, const char *op, vkmat_ir_type *type)
{
    if (vm_ir_check_type(b, op, type) && (vm_ir_is_coop(*type) || type->element == VKMAT_BOOL))
        vm_ir_invalid(b, "%s: %s has no layout in memory", op, vm_ir_describe(*type).text);
    return vm_ir_ok(b);
}

static bool check_array(vkmat_builder *b, const char *op, vkmat_ir_type *type, uint32_t flags)
{
    if (flags & ~(uint32_t)KNOWN_FLAGS)
        vm_ir_invalid(b, "%s: 0x%x holds an unknown flag", op, flags);
    if ((flags & ACCESS_FLAGS) == ACCESS_FLAGS)
        vm_ir_invalid(b, "%s: an array cannot be both read-only and write-only", op);
    return vm_ir_check_storable(b, op, type);
}

static void decorate_member(vkmat_builder *b, uint32_t block, SpvDecoration decoration)
{
    vm_ir_put(b, VM_IR_DECORATIONS, SpvOpMemberDecorate, VM_WORDS(block, 0, decoration));
}

/* A block whose only member is an array of any length. */
static uint32_t declare_block(vkmat_builder *b, vkmat_ir_type type, uint32_t flags)
{
    b->stored[type.element] = true;
    if (vkmat_type_bits(type.element) == 8)
        vm_ir_need(b, SpvCapabilityStorageBuffer8BitAccess);
    if (vkmat_type_bits(type.element) == 16)
        vm_ir_need(b, SpvCapabilityStorageBuffer16BitAccess);
    vm_ir_layout layout = vm_ir_layout_of(type, flags);
    uint32_t element = vm_ir_type_id(b, type);
    uint32_t array = vm_ir_new_id(b);
    uint32_t block = vm_ir_new_id(b);
    vm_ir_put(b, VM_IR_GLOBALS, SpvOpTypeRuntimeArray, VM_WORDS(array, element));
    vm_ir_put(b, VM_IR_GLOBALS, SpvOpTypeStruct, VM_WORDS(block, array));
    vm_ir_decorate(b, VM_WORDS(array, SpvDecorationArrayStride, layout.array_stride));
    vm_ir_decorate(b, VM_WORDS(block, SpvDecorationBlock));
    vm_ir_put(b, VM_IR_DECORATIONS, SpvOpMemberDecorate,
              VM_WORDS(block, 0, SpvDecorationOffset, 0));
    if (type.form == VKMAT_IR_MATRIX) {
        decorate_member(b, block,
                        flags & VKMAT_IR_ROW_MAJOR ? SpvDecorationRowMajor : SpvDecorationColMajor);
        vm_ir_put(b, VM_IR_DECORATIONS, SpvOpMemberDecorate,
                  VM_WORDS(block, 0, SpvDecorationMatrixStride, layout.matrix_stride));
    }
    return block;
}

static vm_ir_entry array_entry(SpvStorageClass storage, vkmat_ir_type type, uint32_t flags)
{
    return (vm_ir_entry){.kind = VM_IR_ARRAY,
                         .type = type,
                         .storage = storage,
                         .flags = flags,
                         .alignment = vm_ir_layout_of(type, flags).alignment};
}

static vkmat_value add_array(vkmat_builder *b, const char *name, vm_ir_entry entry,
                             vm_ir_array array)
{
    if (!vm_ir_keep(b, VM_RESERVE(b->arrays, b->array_capacity, b->array_count + 1)))
        return VM_NO_VALUE;
    entry.id = vm_ir_new_id(b);
    entry.declared = (uint32_t)b->array_count;
    vm_ir_put_text(b, VM_IR_NAMES, SpvOpName, &entry.id, 1, name);
    array.value = vm_ir_add_global(b, entry);
    b->arrays[b->array_count++] = array;
    return array.value;
}

vkmat_value vkmat_ir_buffer(vkmat_builder *b, const char *name, uint32_t binding,
                            vkmat_ir_type type, uint32_t flags)
{
    if (!check_array(b, "buffer", &type, flags))
        return VM_NO_VALUE;
    if (b->opencl && binding >= MAX_KERNEL_BINDINGS)
        return vm_ir_unsupported(b, "buffer: binding %u is past OpenCL's last, %d", binding,
                                 MAX_KERNEL_BINDINGS - 1);
    SpvStorageClass storage =
        b->opencl ? SpvStorageClassCrossWorkgroup : SpvStorageClassStorageBuffer;
    return add_array(b, name, array_entry(storage, type, flags), (vm_ir_array){.binding = binding});
}

vkmat_value vkmat_ir_shared(vkmat_builder *b, const char *name, vkmat_ir_type type, uint32_t count)
{
    if (!vm_ir_check_type(b, "shared", &type))
        return VM_NO_VALUE;
    if (vm_ir_is_coop(type) || !count)
        return vm_ir_invalid(b, "shared: cannot hold %u of %s", count, vm_ir_describe(type).text);
    b->computed[type.element] = true;
    return add_array(b, name, array_entry(SpvStorageClassWorkgroup, type, 0),
                     (vm_ir_array){.length = count});
}

static uint32_t address_pointer_id(vkmat_builder *b, vkmat_ir_type type, uint32_t flags)
{
    if (b->opencl)
        return vm_ir_pointer_id(b, SpvStorageClassCrossWorkgroup,
                                vm_ir_type_id(b, vkmat_ir_scalar(type.element)));
    vm_ir_need(b, SpvCapabilityPhysicalStorageBufferAddresses);
    const uint32_t key[] = {SpvOpTypeStruct, vm_ir_type_id(b, type), flags};
    uint32_t block = vm_ir_find(b, key, VM_COUNT(key));
    if (!block) {
        block = declare_block(b, type, flags);
        if (flags & VKMAT_IR_READ_ONLY && !(flags & VKMAT_IR_ALIASED))
            decorate_member(b, block, SpvDecorationNonWritable);
        vm_ir_remember(b, block, key, VM_COUNT(key));
    }
    return vm_ir_pointer_id(b, SpvStorageClassPhysicalStorageBuffer, block);
}

vkmat_value vkmat_ir_address(vkmat_builder *b, vkmat_value address, vkmat_ir_type type,
                             uint32_t flags)
{
    if (!vm_ir_check(b, "address", address, VM_IR_VALUE) ||
        !check_array(b, "address", &type, flags))
        return VM_NO_VALUE;
    vkmat_ir_type given = vkmat_ir_type_of(b, address);
    bool is_pair = vm_ir_same_type(given, vkmat_ir_vector(VKMAT_U32, 2));
    if (!is_pair && !vm_ir_same_type(given, vkmat_ir_scalar(VKMAT_U64)))
        return vm_ir_invalid(b, "address: needs a u64 or two u32, but got %s",
                             vm_ir_describe(given).text);
    if (!b->opencl && !vm_ir_need_version(b, "a device address", VKMAT_SPIRV(1, 3)))
        return VM_NO_VALUE;
    vm_ir_entry entry = array_entry(b->opencl ? SpvStorageClassCrossWorkgroup
                                              : SpvStorageClassPhysicalStorageBuffer,
                                    type, flags);
    entry.address = address;
    /* A bitcast to a pointer to narrow numbers counts as computing with them. */
    bool narrow = vkmat_type_bits(type.element) < 32;
    bool bitcast = is_pair && !b->opencl && !(narrow && b->has[VM_shaderInt64]);
    b->computed[type.element] |= bitcast;
    if (!bitcast)
        address = vm_ir_retype(b, address, vkmat_ir_scalar(VKMAT_U64));
    entry.id = vm_ir_emit_id(b, bitcast ? SpvOpBitcast : SpvOpConvertUToPtr,
                             address_pointer_id(b, type, flags), VM_WORDS(vm_ir_id(b, address)));
    return vm_ir_add_local(b, entry);
}

/* Declarations of one binding alias each other, which matters once any of them may be written. */
static bool is_aliased(const vkmat_builder *b, const vm_ir_array *array)
{
    size_t declarations = 0;
    bool written = false;
    for (size_t i = 0; i < b->array_count; i++) {
        const vm_ir_array *other = &b->arrays[i];
        if (other->length || other->binding != array->binding)
            continue;
        declarations++;
        written |= !(vm_ir_get(b, other->value).flags & VKMAT_IR_READ_ONLY);
    }
    return (declarations > 1 && written) || vm_ir_get(b, array->value).flags & VKMAT_IR_ALIASED;
}

static void declare_variable(vkmat_builder *b, const vm_ir_entry *entry, uint32_t type_id)
{
    uint32_t pointer = vm_ir_pointer_id(b, entry->storage, type_id);
    vm_ir_put(b, VM_IR_GLOBALS, SpvOpVariable, VM_WORDS(pointer, entry->id, entry->storage));
}

static void declare_buffer(vkmat_builder *b, const vm_ir_array *array)
{
    vm_ir_entry entry = vm_ir_get(b, array->value);
    declare_variable(b, &entry, declare_block(b, entry.type, entry.flags));
    vm_ir_decorate(b, VM_WORDS(entry.id, SpvDecorationDescriptorSet, 0));
    vm_ir_decorate(b, VM_WORDS(entry.id, SpvDecorationBinding, array->binding));
    /* Drivers reorder loads from what is not writable, past stores to an alias as well. */
    if (is_aliased(b, array))
        vm_ir_decorate(b, VM_WORDS(entry.id, SpvDecorationAliased));
    else if (entry.flags & VKMAT_IR_READ_ONLY)
        vm_ir_decorate(b, VM_WORDS(entry.id, SpvDecorationNonWritable));
    else if (entry.flags & VKMAT_IR_WRITE_ONLY)
        vm_ir_decorate(b, VM_WORDS(entry.id, SpvDecorationNonReadable));
}

static void declare_shared(vkmat_builder *b, const vm_ir_array *array)
{
    vm_ir_entry entry = vm_ir_get(b, array->value);
    uint32_t element =
        vm_ir_type_id(b, array->holds_bits ? vm_ir_as_unsigned(entry.type) : entry.type);
    declare_variable(
        b, &entry,
        vm_ir_declare(b, SpvOpTypeArray, VM_WORDS(element, vm_ir_literal(b, array->length))));
}

void vm_ir_finish_arrays(vkmat_builder *b)
{
    for (size_t i = 0; i < b->array_count; i++) {
        if (b->arrays[i].length)
            declare_shared(b, &b->arrays[i]);
        else if (!b->opencl)
            declare_buffer(b, &b->arrays[i]);
    }
}
