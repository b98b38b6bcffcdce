/* The element-type table. */
#ifndef VM_TENSOR_TYPE_H
#define VM_TENSOR_TYPE_H

#include <vkmat/core.h>

enum { VM_TYPE_COUNT = VKMAT_C128 + 1 };

typedef struct vm_type_info {
    const char *name;
    uint32_t bits;
    uint32_t exponent_bits; /* 0 for integers, bool and complex types */
    uint32_t mantissa_bits; /* without the implicit one */
    bool is_signed;
    vkmat_type part; /* of a complex type; else 0 */
    /* The rest is for floats. Patterns are without their sign. */
    bool has_infinity, has_nan;
    bool has_zero;          /* and denormals. A format without them has no mantissa either */
    int bias;               /* an exponent field of `bias` is for the values from 1 to 2 */
    uint64_t magnitude;     /* the mask of everything but the sign */
    uint64_t largest_bits;  /* above it come infinity and the NaNs, if there are any */
    uint64_t overflow_bits; /* what infinity becomes: itself, else NaN, else the largest value */
    uint64_t nan_bits;      /* what NaN becomes: a quiet one, else the largest value */
    double epsilon, least_normal;
} vm_type_info;

/* What a float format keeps its last patterns for. */
enum { VM_ALL_FINITE, VM_LAST_IS_NAN, VM_IEEE_SPECIALS };

#define VM_LOW_BITS(count) ((UINT64_C(1) << (count)) - 1)
#define VM_LARGEST_BITS(e, m, specials)                                                            \
    (VM_LOW_BITS((e) + (m)) -                                                                      \
     ((specials) == VM_IEEE_SPECIALS ? UINT64_C(1) << (m) : (specials) == VM_LAST_IS_NAN))
#define VM_OVERFLOW_BITS(e, m, specials)                                                           \
    (VM_LARGEST_BITS(e, m, specials) + ((specials) != VM_ALL_FINITE))

/* The row of a float with `e` bits of exponent, `m` of mantissa, and a sign if a bit is left. */
#define VM_FLOAT_ROW(text, width, e, m, specials, smallest_normal)                                 \
    {                                                                                              \
        .name = (text), .bits = (width), .exponent_bits = (e), .mantissa_bits = (m),               \
        .is_signed = (width) > (e) + (m), .has_infinity = (specials) == VM_IEEE_SPECIALS,          \
        .has_nan = (specials) != VM_ALL_FINITE, .has_zero = (m) > 0,                               \
        .bias = (int)VM_LOW_BITS((e)-1), .magnitude = VM_LOW_BITS((e) + (m)),                      \
        .largest_bits = VM_LARGEST_BITS(e, m, specials),                                           \
        .overflow_bits = VM_OVERFLOW_BITS(e, m, specials),                                         \
        .nan_bits = VM_OVERFLOW_BITS(e, m, specials) | UINT64_C(1) << (m) >> 1,                    \
        .epsilon = 1.0 / (double)(UINT64_C(1) << (m)), .least_normal = (smallest_normal)           \
    }

extern const vm_type_info vm_types[VM_TYPE_COUNT];

/* A zeroed row for a value that names no type. */
const vm_type_info *vm_type(vkmat_type type);

/* The exponents of a float type's least and largest normal values. */
static inline int vm_least_exponent(const vm_type_info *type)
{
    return type->has_zero - type->bias;
}

static inline int vm_largest_exponent(const vm_type_info *type)
{
    return (int)(type->largest_bits >> type->mantissa_bits) - type->bias;
}

static inline bool vm_type_is_complex(vkmat_type type)
{
    return vm_type(type)->part != VKMAT_TYPE_DEFAULT;
}

/* `part` is f32 or f64. */
static inline vkmat_type vm_complex_of(vkmat_type part)
{
    return part == VKMAT_F64 ? VKMAT_C128 : VKMAT_C64;
}

static inline bool vm_type_is_integer(vkmat_type type)
{
    const vm_type_info *row = vm_type(type);
    return row->bits && !row->exponent_bits && !row->part && type != VKMAT_BOOL;
}

/* Whether a computed value can be rounded to it. e8m0 has neither a sign nor a zero. */
static inline bool vm_type_takes_results(vkmat_type type)
{
    return !vm_type(type)->exponent_bits || vm_type(type)->has_zero;
}

/* Whether every value of `from` is also a value of `to`. */
bool vm_type_widens(vkmat_type from, vkmat_type to);

#endif
