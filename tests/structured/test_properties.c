/* Random complex and structured products and solves. VKMAT_TEST_SEED gives other cases. */
#include "structured/trial.h"
#include "target/target.h"

#include <stdlib.h>

#define ON(...) (&(vkmat_device_options)VKMAT_DEVICE_OPTIONS(.tuning_file = "", __VA_ARGS__))

static void run_random(const vkmat_device_options *options, uint64_t seed, int count, int64_t most)
{
    const char *other = getenv("VKMAT_TEST_SEED");
    seed += other ? 1000 * strtoull(other, NULL, 10) : 0;
    vkmat_device *device = NULL;
    assert_ok(vkmat_device_open(options, &device));
    bool has_f64 = vkmat_device_target(device)->has[VM_shaderFloat64];
    for (int left = getenv("VKMAT_TEST_THOROUGH") ? 15 * count : count; left > 0; left--)
        run_trial(device, random_trial(&seed, most, has_f64));
    vkmat_device_close(device);
}

static void on_the_device(void **state)
{
    (void)state;
    run_random(ON(.name = NULL), 1, 16, 100);
}

static void on_the_cpu(void **state)
{
    (void)state;
    run_random(ON(.name = "cpu"), 2, 200, 20);
}

static void on_every_profile(void **state)
{
    (void)state;
    static const char *const names[] = {"emu:rdna3", "emu:hopper", "emu:intel-xe2", "emu:apple-m1",
                                        "emu:vulkan-1.0-minimum"};
    for (size_t i = 0; i < COUNT(names); i++)
        run_random(ON(.name = names[i]), 10 + i, 20, 36);
}

static void in_pieces(void **state)
{
    (void)state;
    static const char *const limits[] = {
        "maxStorageBufferRange=2048",
        "maxComputeWorkGroupCountX=1,maxComputeWorkGroupCountY=2,maxComputeWorkGroupCountZ=2",
    };
    for (size_t i = 0; i < COUNT(limits); i++)
        run_random(ON(.name = "emu:rdna3", .limits = limits[i]), 20 + i, 12, 24);
    run_random(ON(.name = "emu:hopper", .work_budget = 2000), 3, 12, 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_the_device),
        cmocka_unit_test(on_the_cpu),
        cmocka_unit_test(on_every_profile),
        cmocka_unit_test(in_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
