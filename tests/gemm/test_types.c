/* Each type combination, dense and sparse, on the Vulkan device with and without its features. */
#include "gemm/combinations.h"

static void run_all(vkmat_device *device, const char *kernel)
{
    bool has_f64 = vkmat_target_has(vkmat_device_target(device), "shaderFloat64");
    for (size_t i = 0; i < 2 * (size_t)COMBINATIONS; i++) {
        gemm_case c = combination(i / 2, i % 2);
        c.kernel = kernel;
        outcome result;
        if (c.a == VKMAT_F64 && !has_f64)
            assert_refused(try_case(device, c, &result), VKMAT_ERROR_UNSUPPORTED, "shaderFloat64");
        else
            run_case(device, c);
    }
    vkmat_device_close(device);
}

/* The driver takes most of the time to compile, so the usual run has small tiles. */
static void with_every_feature(void **state)
{
    (void)state;
    run_all(OPEN(.name = NULL), thorough() ? "auto" : "blocked:2x16x4/1x16");
}

static void with_features_hidden(void **state)
{
    (void)state;
    run_all(OPEN(.disable = "all"), thorough() ? "auto" : "blocked:2x16x2/1x16");
}

static void on_the_cpu(void **state)
{
    (void)state;
    run_all(OPEN(.name = "cpu"), "auto");
}

static void each_listed_tuple_is_right(void **state)
{
    (void)state;
    vkmat_device *device = OPEN(.name = NULL);
    vkmat_report report = VKMAT_REPORT();
    double gflops = 0;
    uint32_t index = 0;
    for (const vkmat_tuple *t; (t = vkmat_target_tuple(vkmat_device_target(device), index));
         index++) {
        if (t->c != t->result)
            continue;
        assert_ok(vkmat_tuple_verify(device, index, &report, &gflops));
        assert_passed(&report);
        assert_true(gflops > 0);
    }
    assert_refused(vkmat_tuple_verify(device, index, &report, &gflops), VKMAT_ERROR_INVALID,
                   "no tuple");
    vkmat_device_close(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_every_feature),
        cmocka_unit_test(with_features_hidden),
        cmocka_unit_test(on_the_cpu),
        cmocka_unit_test(each_listed_tuple_is_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
