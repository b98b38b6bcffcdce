/* Layout operations, gathers and casts of complex arrays, and comparing such arrays. */
#include "random_ops.h"

#include <math.h>
#include <string.h>

#define VECTOR(data, type, count) vkmat_host_array((data), (type), 1, (int64_t[]){count})

static void random_operations_in_the_interpreter(void **state)
{
    (void)state;
    verify_complex_on((vkmat_device_options){.name = "emu:rdna3"}, IN_BUFFERS, 1, 6, 1500);
    verify_complex_on((vkmat_device_options){.name = "emu:vulkan-1.0-minimum",
                                             .limits = "maxStorageBufferRange=1024"},
                      IN_BUFFERS, 2, 6, 1000);
    verify_complex_on((vkmat_device_options){.name = "emu:hopper", .memory_budget = 1024}, ON_HOST,
                      3, 3, 600);
}

static void random_operations_on_the_device(void **state)
{
    (void)state;
    verify_complex_on((vkmat_device_options){0}, IN_BUFFERS, 4, 1, 3000);
    verify_complex_on((vkmat_device_options){.disable = "all", .memory_budget = 2048}, ON_HOST, 5,
                      1, 600);
}

static void assert_gives(vkmat_device *device, vkmat_op_args args, const void *right, size_t size)
{
    unsigned char got[1024];
    memset(got, 0x55, sizeof got);
    assert_ok(vkmat_op_result(&args, &args.output));
    args.output.host = got;
    assert_ok(vkmat_op(device, &args));
    assert_memory_equal(got, right, size);
}

static void known_results(void **state)
{
    double z[] = {1.5, -2, 0.1, 1e300};
    vkmat_view input = VECTOR(z, VKMAT_C128, 2);
    const double padded[] = {7, 0, 1.5, -2, 0.1, 1e300};
    assert_gives(*state,
                 (vkmat_op_args)VKMAT_OP_ARGS(VKMAT_OP_PAD, INPUTS(input), .padding = LIST(1, 0),
                                              .value = 7),
                 padded, sizeof padded);

    vkmat_op_args cast = VKMAT_OP_ARGS(VKMAT_OP_CAST, INPUTS(input), .output.type = VKMAT_C64);
    const float narrowed[] = {1.5F, -2, 0.1F, INFINITY};
    assert_gives(*state, cast, narrowed, sizeof narrowed);
    cast.output.type = VKMAT_F32;
    const float real_parts[] = {1.5F, 0.1F};
    assert_gives(*state, cast, real_parts, sizeof real_parts);
    cast.output.type = VKMAT_BOOL;
    assert_refused(vkmat_op_result(&cast, &cast.output), VKMAT_ERROR_INVALID, "a cast to bool");

    vkmat_op_args gather =
        VKMAT_OP_ARGS(VKMAT_OP_GATHER,
                      INPUTS(VECTOR(real_parts, VKMAT_F32, 2), VECTOR(&(int8_t){1}, VKMAT_I8, 1)),
                      .output.type = VKMAT_C128);
    const double gathered[] = {0.1F, 0};
    assert_gives(*state, gather, gathered, sizeof gathered);

    int8_t block[34] = {0, 0x40, 3, -4}; /* q8_0 with a scale of 2 */
    vkmat_op_args expand = VKMAT_OP_ARGS(VKMAT_OP_CAST, INPUTS(VECTOR(block, VKMAT_U8, 34)),
                                         .output.type = VKMAT_C64, .format = VKMAT_Q8_0);
    const float expanded[64] = {6, 0, -8, 0};
    assert_gives(*state, expand, expanded, sizeof expanded);
}

static void a_cast_works_in_place(void **state)
{
    double values[] = {1.5, -2, 3};
    vkmat_view real, pairs;
    assert_ok(vkmat_upload(*state, (vkmat_view[]){VECTOR(values, VKMAT_F64, 3)}, &real));
    pairs = real;
    pairs.type = VKMAT_C64;
    vkmat_op_args there = VKMAT_OP_ARGS(VKMAT_OP_CAST, INPUTS(real), .output = pairs);
    assert_ok(vkmat_op(*state, &there));
    float got[6];
    assert_ok(vkmat_download(&pairs, (vkmat_view[]){VECTOR(got, VKMAT_C64, 3)}));
    assert_memory_equal(got, ((float[]){1.5F, 0, -2, 0, 3, 0}), sizeof got);
    vkmat_op_args back = VKMAT_OP_ARGS(VKMAT_OP_CAST, INPUTS(pairs), .output = real);
    assert_ok(vkmat_op(*state, &back));
    assert_ok(vkmat_buffer_read(real.buffer, 0, got, sizeof got));
    assert_memory_equal(got, values, sizeof got);
    vkmat_buffer_destroy(real.buffer);
}

static void a_tile_of_rank_6_has_room_for_the_parts(void **state)
{
    uint64_t seed = 6;
    trial t = trial_begin(VKMAT_OP_TILE);
    t.args.multiples = LIST(2, 2, 2, 2, 2, 2);
    trial_add(&t, array_make(&seed, SHAPE(VKMAT_C128, 2, 2, 2, 2, 2, 2), DENSE, ANY_BITS));
    trial_make_output(&t, &seed, DENSE);
    trial_verify(&t, *state, IN_BUFFERS);
    trial_end(&t);
}

static void the_check_sees_either_part(void **state)
{
    (void)state;
    double z[] = {1, 2, 3, 4, 5, 6}, got[] = {5, 6, 3, -4, 0, 0};
    vkmat_op_args args = VKMAT_OP_ARGS(VKMAT_OP_REVERSE, INPUTS(VECTOR(z, VKMAT_C128, 3)),
                                       .output = VECTOR(got, VKMAT_C128, 3));
    vkmat_report report = VKMAT_REPORT();
    assert_ok(vkmat_op_check(&args, NULL, &report));
    assert_int_equal(report.elements, 3);
    assert_int_equal(report.mismatches, 2);
    assert_string_equal(report.map[0], ".XX");
    vkmat_check_options loose = VKMAT_CHECK_OPTIONS(.rtol = &(double){1.1});
    assert_ok(vkmat_op_check(&args, &loose, &report));
    assert_int_equal(report.mismatches, 1);
}

static vkmat_report compare(vkmat_view actual, vkmat_view expected, const double *rtol)
{
    vkmat_report report = VKMAT_REPORT();
    vkmat_check_options options = VKMAT_CHECK_OPTIONS(.rtol = rtol);
    assert_ok(vkmat_compare(&actual, &expected, &options, &report));
    return report;
}

static void a_comparison_goes_by_the_modulus(void **state)
{
    (void)state;
    double right[] = {3, 4, 1e-9, 5, INFINITY, 1};
    float got[] = {3, 4, 1e-7F, 5, INFINITY, 1};
    vkmat_view actual = VECTOR(got, VKMAT_C64, 3), expected = VECTOR(right, VKMAT_C128, 3);
    assert_true(compare(actual, expected, NULL).passed);
    got[0] = 3.375F, got[1] = 4.5F; /* off by an eighth of the modulus */
    assert_true(compare(actual, expected, &(double){0.126}).passed);
    vkmat_report report = compare(actual, expected, &(double){0.124});
    assert_int_equal(report.mismatches, 1);
    char *text = NULL;
    assert_ok(vkmat_report_describe(&report, &text));
    assert_non_null(strstr(text, "at [0]: got 3.375+4.5i, expected 3+4i; off by 0.625 where 0.62"));
    vkmat_free(text);
    got[5] = 2; /* which the infinity beside it does not excuse */
    assert_int_equal(compare(actual, expected, &(double){0.126}).mismatches, 1);
    got[3] = NAN;
    assert_int_equal(compare(actual, expected, NULL).mismatches, 3);
}

static void a_real_number_is_compared_as_a_complex_one(void **state)
{
    (void)state;
    float z[] = {3, 0, 4, 1}, x[] = {3, 4};
    int64_t wholes[] = {3, 4};
    vkmat_view pairs = VECTOR(z, VKMAT_C64, 2);
    const vkmat_view reals[] = {VECTOR(x, VKMAT_F32, 2), VECTOR(wholes, VKMAT_I64, 2)};
    for (size_t i = 0; i < COUNT(reals); i++) {
        assert_int_equal(compare(reals[i], pairs, NULL).mismatches, 1);
        assert_int_equal(compare(pairs, reals[i], NULL).mismatches, 1);
    }
}

int main(void)
{
    const struct CMUnitTest once[] = {
        cmocka_unit_test(random_operations_in_the_interpreter),
        cmocka_unit_test(random_operations_on_the_device),
        cmocka_unit_test(the_check_sees_either_part),
        cmocka_unit_test(a_comparison_goes_by_the_modulus),
        cmocka_unit_test(a_real_number_is_compared_as_a_complex_one),
    };
    const struct CMUnitTest on_each[] = {
        cmocka_unit_test(known_results),
        cmocka_unit_test(a_cast_works_in_place),
        cmocka_unit_test(a_tile_of_rank_6_has_room_for_the_parts),
    };
    return cmocka_run_group_tests(once, NULL, NULL) + run_on("cpu", on_each, COUNT(on_each)) +
           run_on("emu:rdna3", on_each, COUNT(on_each));
}
