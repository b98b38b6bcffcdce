/* The element-type table. */
#ifndef VM_TENSOR_TYPE_H
#define VM_TENSOR_TYPE_H

#include <vkmat/core.h>

enum { VM_TYPE_COUNT = VKMAT_BOOL + 1 };

typedef struct vm_type_info {
    const char *name;
    uint32_t bits;
    uint32_t exponent_bits; /* 0 for integers and bool */
    uint32_t mantissa_bits; /* without the implicit one */
    bool is_signed;
    bool has_infinity;
} vm_type_info;

/* A zeroed row for a value that names no type. */
const vm_type_info *vm_type(vkmat_type type);

static inline bool vm_type_is_integer(vkmat_type type)
{
    return vm_type(type)->bits && !vm_type(type)->exponent_bits && type != VKMAT_BOOL;
}

/* Whether every value of `from` is also a value of `to`. */
bool vm_type_widens(vkmat_type from, vkmat_type to);

#endif
