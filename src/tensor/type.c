#include "tensor/type.h"

#include "base/array.h"

#include <math.h>
#include <string.h>

const vm_type_info *vm_type(vkmat_type type)
{
    return &vm_types[(unsigned)type < VM_TYPE_COUNT ? type : VKMAT_TYPE_DEFAULT];
}

bool vm_type_widens(vkmat_type from, vkmat_type to)
{
    if (vm_type_is_complex(from) && !vm_type_is_complex(to))
        return false;
    const vm_type_info *source = vm_type(vkmat_type_real(from));
    const vm_type_info *wide = vm_type(vkmat_type_real(to));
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

vkmat_type vkmat_type_real(vkmat_type type)
{
    return vm_type_is_complex(type) ? vm_type(type)->part : type;
}

vkmat_status vkmat_float_describe(vkmat_type type, vkmat_float_info *info)
{
    const vm_type_info *row = vm_type(type);
    if (!row->name)
        return vm_invalid("%d names no type", (int)type);
    if (!row->exponent_bits)
        return vm_invalid("%s is not a float type", row->name);
    double fraction = (double)(row->largest_bits & VM_LOW_BITS(row->mantissa_bits)) * row->epsilon;
    vkmat_float_info ours = {.epsilon = row->epsilon,
                             .least_normal = row->least_normal,
                             .largest = ldexp(1 + fraction, vm_largest_exponent(row)),
                             .exponent_bits = row->exponent_bits,
                             .mantissa_bits = row->mantissa_bits,
                             .is_signed = row->is_signed,
                             .has_zero = row->has_zero,
                             .has_infinity = row->has_infinity,
                             .has_nan = row->has_nan};
    return vm_write_result("vkmat_float_info", &ours, sizeof ours, info);
}

vkmat_status vkmat_type_parse(const char *name, vkmat_type *type)
{
    VM_REQUIRE(name);
    VM_REQUIRE(type);
    for (int i = 1; i < VM_TYPE_COUNT; i++) {
        if (strcmp(name, vm_types[i].name) == 0) {
            *type = (vkmat_type)i;
            return VKMAT_OK;
        }
    }
    vm_text known = {0};
    for (int i = 1; i < VM_TYPE_COUNT; i++)
        vm_text_append(&known, " %s", vm_types[i].name);
    vm_set_message("unknown type '%s'; the types are%s", name, vm_text_chars(&known));
    vm_text_release(&known);
    return VKMAT_ERROR_INVALID;
}
