/* The interpreter's own reading and rounding of numbers, shared with neither the builder nor the
 * reference, since it stands between the two. */
#ifndef VM_INTERP_NUMBER_H
#define VM_INTERP_NUMBER_H

#include <math.h>
#include <string.h>
#include <vkmat/core.h>

#ifdef __GNUC__
#define VM_INLINE static inline __attribute__((always_inline))
#else
#define VM_INLINE static inline
#endif

typedef struct vm_format {
    uint32_t width, mantissa;
    int bias;
    uint64_t largest; /* its bits; the next pattern is infinity, or NaN where there is none */
    double epsilon, smallest_normal;
} vm_format;

static inline bool vm_is_float(vkmat_type type)
{
    return type >= VKMAT_F64 && type <= VKMAT_E5M2;
}

static inline const vm_format *vm_format_of(vkmat_type type)
{
    static const vm_format formats[] = {
        [VKMAT_F64] = {64, 52, 1023, 0x7FEFFFFFFFFFFFFF, 0x1p-52, 0x1p-1022},
        [VKMAT_F32] = {32, 23, 127, 0x7F7FFFFF, 0x1p-23, 0x1p-126},
        [VKMAT_F16] = {16, 10, 15, 0x7BFF, 0x1p-10, 0x1p-14},
        [VKMAT_BF16] = {16, 7, 127, 0x7F7F, 0x1p-7, 0x1p-126},
        [VKMAT_E4M3] = {8, 3, 7, 0x7E, 0x1p-3, 0x1p-6},
        [VKMAT_E5M2] = {8, 2, 15, 0x7B, 0x1p-2, 0x1p-14},
    };
    return &formats[vm_is_float(type) ? type : VKMAT_F64];
}

/* `count` is from 1 to 64. */
static inline uint64_t vm_ones(uint32_t count)
{
    return UINT64_MAX >> ((64 - count) & 63);
}

static inline int64_t vm_signed(uint64_t bits, uint32_t width)
{
    uint64_t sign = (uint64_t)1 << ((width - 1) & 63);
    return (int64_t)((bits ^ sign) - sign);
}

static inline double vm_as_double(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t vm_double_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

double vm_narrow_value(vkmat_type type, uint64_t bits);

/* Exact. */
VM_INLINE double vm_float_value(vkmat_type type, uint64_t bits)
{
    if (type != VKMAT_F32)
        return type == VKMAT_F64 ? vm_as_double(bits) : vm_narrow_value(type, bits);
    uint32_t word = (uint32_t)bits;
    float value;
    memcpy(&value, &word, sizeof value);
    return value;
}

/* Both round once. `saturate` turns overflow, and an infinity, into the largest finite value. */
uint64_t vm_round_double(vkmat_type type, double value, vkmat_rounding rounding, bool saturate);
uint64_t vm_round_integer(vkmat_type type, bool negative, uint64_t magnitude,
                          vkmat_rounding rounding, bool saturate);

VM_INLINE uint64_t vm_float_bits(vkmat_type type, double value, vkmat_rounding rounding)
{
    if (type != VKMAT_F32 || rounding != VKMAT_ROUND_TO_NEAREST_EVEN)
        return vm_round_double(type, value, rounding, false);
    float narrow = (float)value;
    uint32_t word;
    memcpy(&word, &narrow, sizeof word);
    return word;
}

#endif
