#include "tensor/type.h"

#include "base/array.h"

#include <string.h>

static const vm_type_info types[VM_TYPE_COUNT] = {
    [VKMAT_F64] = {"f64", 64, 11, 52, true, true},  [VKMAT_F32] = {"f32", 32, 8, 23, true, true},
    [VKMAT_F16] = {"f16", 16, 5, 10, true, true},   [VKMAT_BF16] = {"bf16", 16, 8, 7, true, true},
    [VKMAT_E4M3] = {"e4m3", 8, 4, 3, true, false},  [VKMAT_E5M2] = {"e5m2", 8, 5, 2, true, true},
    [VKMAT_I64] = {"i64", 64, 0, 0, true, false},   [VKMAT_U64] = {"u64", 64, 0, 0, false, false},
    [VKMAT_I32] = {"i32", 32, 0, 0, true, false},   [VKMAT_U32] = {"u32", 32, 0, 0, false, false},
    [VKMAT_I16] = {"i16", 16, 0, 0, true, false},   [VKMAT_U16] = {"u16", 16, 0, 0, false, false},
    [VKMAT_I8] = {"i8", 8, 0, 0, true, false},      [VKMAT_U8] = {"u8", 8, 0, 0, false, false},
    [VKMAT_I4] = {"i4", 4, 0, 0, true, false},      [VKMAT_U4] = {"u4", 4, 0, 0, false, false},
    [VKMAT_BOOL] = {"bool", 8, 0, 0, false, false},
};

const vm_type_info *vm_type(vkmat_type type)
{
    return &types[(unsigned)type < VM_TYPE_COUNT ? type : VKMAT_TYPE_DEFAULT];
}

bool vm_type_widens(vkmat_type from, vkmat_type to)
{
    const vm_type_info *source = vm_type(from);
    const vm_type_info *wide = vm_type(to);
    if (source->exponent_bits)
        return wide->exponent_bits >= source->exponent_bits &&
               wide->mantissa_bits >= source->mantissa_bits;
    uint32_t magnitude_bits = source->bits - source->is_signed;
    if (wide->exponent_bits)
        return wide->mantissa_bits + 1 >= magnitude_bits;
    return wide->is_signed >= source->is_signed && wide->bits - wide->is_signed >= magnitude_bits;
}

const char *vkmat_type_name(vkmat_type type)
{
    return vm_type(type)->name;
}

uint32_t vkmat_type_bits(vkmat_type type)
{
    return vm_type(type)->bits;
}

bool vkmat_type_is_float(vkmat_type type)
{
    return vm_type(type)->exponent_bits != 0;
}

vkmat_status vkmat_type_parse(const char *name, vkmat_type *type)
{
    VM_REQUIRE(name);
    VM_REQUIRE(type);
    for (int i = 1; i < VM_TYPE_COUNT; i++) {
        if (strcmp(name, types[i].name) == 0) {
            *type = (vkmat_type)i;
            return VKMAT_OK;
        }
    }
    vm_text known = {0};
    for (int i = 1; i < VM_TYPE_COUNT; i++)
        vm_text_append(&known, " %s", types[i].name);
    vm_set_message("unknown type '%s'; the types are%s", name, vm_text_chars(&known));
    vm_text_release(&known);
    return VKMAT_ERROR_INVALID;
}
