/* The interpreter agrees with the Vulkan device on seeded random programs, and with itself on their
 * Kernel forms. */
#include "interp/programs.h"
#include "interp/shaders.h"

#include <stdlib.h>
#include <string.h>

enum { GROUPS = 2, ROWS = GROUPS * PROGRAM_LANES };

static uint64_t program_count(void)
{
    return getenv("VKMAT_TEST_THOROUGH") ? 400 : 16;
}

static void fill_inputs(uint64_t seed)
{
    for (int i = 0; i < ROWS * PROGRAM_VARIABLES; i++) {
        buffers[0].reals[i] = (float)random_real(&seed);
        buffers[1].words[i] = (uint32_t)random_bits(&seed);
    }
}

static void the_device_agrees(void **state)
{
    (void)state;
    vkmat_device *device = open_device(NULL, NULL);
    const vkmat_target *target = vkmat_device_target(device);
    const vkmat_binding bindings[] = {
        {0, 0, vkmat_host_matrix(&buffers[0], VKMAT_F32, ROWS, PROGRAM_VARIABLES)},
        {0, 1, vkmat_host_matrix(&buffers[1], VKMAT_U32, ROWS, PROGRAM_VARIABLES)}};
    uint64_t loosely_judged = 0;
    for (uint64_t seed = 0; seed < program_count(); seed++) {
        fill_inputs(seed);
        vkmat_builder_options options = VKMAT_BUILDER_OPTIONS(.target = seed % 2 ? target : NULL);
        vkmat_module *module = random_program(
            seed, &options, vkmat_target_has(target, "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT"));
        vkmat_dispatch_args args = VKMAT_DISPATCH_ARGS(.module = module, .bindings = bindings,
                                                       .binding_count = 2, .groups = {GROUPS});
        vkmat_report report = VKMAT_REPORT();
        assert_ok(vkmat_dispatch_check(device, &args, NULL, &report));
        if (!report.passed)
            print_message("seed %d\n", (int)seed);
        assert_passed(&report);
        assert_int_equal(report.unwritten, 0);
        loosely_judged += strstr(report.method, "unjudged") != NULL;
        vkmat_module_destroy(module);
    }
    assert_true(loosely_judged <= program_count() / 16);
    vkmat_device_close(device);
}

static void both_environments_compute_the_same(void **state)
{
    (void)state;
    static buffer results[2];
    for (uint64_t seed = 0; seed < program_count(); seed++) {
        for (int environment = VKMAT_VULKAN; environment <= VKMAT_OPENCL; environment++) {
            memcpy(results, buffers, sizeof results);
            fill_inputs(seed);
            vkmat_builder_options options = VKMAT_BUILDER_OPTIONS(.environment = environment);
            assert_ok(interpret(random_program(seed, &options, false), (trial){.groups = GROUPS}));
        }
        assert_memory_equal(&results[1], &buffers[1], sizeof(buffer));
        for (int i = 0; i < ROWS * PROGRAM_VARIABLES; i++)
            assert_float_equal(results[0].reals[i], buffers[0].reals[i], 1e-4F);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_device_agrees),
        cmocka_unit_test(both_environments_compute_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
