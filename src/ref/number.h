/* The reference's own reading and writing of every element type. */
#ifndef VM_REF_NUMBER_H
#define VM_REF_NUMBER_H

#include <vkmat/view.h>

/* Exact, except that a 64-bit integer is rounded. */
double vm_ref_decode(vkmat_type type, uint64_t bits);

/* Rounds once. Past the range a float becomes infinity, NaN or the largest value, as the mode and
 * the type say, or the largest value with `saturate`, which also clamps an infinity. An integer
 * always clamps, and takes NaN as 0. A bool is whether the value is not zero. */
uint64_t vm_ref_encode(vkmat_type type, double value, vkmat_rounding rounding, bool saturate);

/* Any type to any type, rounding once, 64-bit integers included. Integer to integer wraps, or
 * clamps with `saturate`. */
uint64_t vm_ref_cast(vkmat_type from, uint64_t bits, vkmat_type to, vkmat_rounding rounding,
                     bool saturate);

#endif
