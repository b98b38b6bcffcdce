/* The tests that every environment runs. Their state is a runner. */
#ifndef TESTS_BUILDER_SUITES_H
#define TESTS_BUILDER_SUITES_H

#include "builder/harness.h"

#define PORTABLE_TESTS(X)                                                                          \
    X(every_16_bit_input_converts_exactly)                                                         \
    X(wide_inputs_round_once_in_every_mode)                                                        \
    X(casts_between_the_device_types_are_exact)                                                    \
    X(comparisons_and_extrema_see_special_values)                                                  \
    X(integer_arithmetic_wraps_at_every_width)                                                     \
    X(float_arithmetic_matches_the_host)                                                           \
    X(packed_dot_products_follow_each_signedness)                                                  \
    X(bare_math_names_mean_what_c_means)                                                           \
    X(pow_and_round_follow_c_at_the_edges)                                                         \
    X(erf_and_exp_are_accurate)                                                                    \
    X(matrix_ops_hold_in_every_shape_type_and_version)                                             \
    X(determinants_and_inverses_are_right)                                                         \
    X(control_flow_follows_the_host)                                                               \
    X(shared_memory_is_visible_after_a_barrier)                                                    \
    X(every_atomic_kind_combines_all_invocations)

#define DECLARE_TEST(name) void name(void **state);
PORTABLE_TESTS(DECLARE_TEST)
#define LIST_TEST(name) cmocka_unit_test(name),

/* What a read-modify-write computes, by its definition. Floats must not round. */
uint64_t combine_on_host(vkmat_rmw kind, vkmat_type type, uint64_t x, uint64_t y);
bool kind_takes(vkmat_rmw kind, vkmat_type type);

#endif
