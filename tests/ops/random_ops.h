/* Seeded random operations of every kind. */
#ifndef TESTS_OPS_RANDOM_OPS_H
#define TESTS_OPS_RANDOM_OPS_H

#include "arrays.h"

/* Opens a device and verifies each kind `turns` times, or more in a thorough run, with operands of
 * up to about `elements` elements. */
void verify_on(vkmat_device_options options, residence where, uint64_t seed, int turns,
               int64_t elements);
/* The same for the kinds that take complex numbers, with a complex input or output. */
void verify_complex_on(vkmat_device_options options, residence where, uint64_t seed, int turns,
                       int64_t elements);

bool rmw_takes(vkmat_rmw rmw, vkmat_type type);
/* False for f64 arithmetic on a device without it. */
bool can_combine(const vkmat_device *device, vkmat_rmw rmw, vkmat_type type);

/* `count` indices below `rows`, of a type that can hold them. */
array random_indices(uint64_t *seed, vkmat_type type, int64_t count, int64_t rows);

#endif
