/* The portable tests in the interpreter, which also reports undefined values that reach a result:
 * on the least that Vulkan promises, on a GPU with every type, and as Kernel modules. */
#include "builder/suites.h"

static int open_minimum(void **state)
{
    *state = open_runner("emu:vulkan-1.0-minimum", NULL);
    return 0;
}

static int open_rdna4(void **state)
{
    *state = open_runner("emu:rdna4", NULL);
    return 0;
}

static int open_for_kernels(void **state)
{
    runner *r = open_runner("cpu", NULL);
    r->target = NULL;
    r->has_type[VKMAT_BF16] = r->has_type[VKMAT_E4M3] = r->has_type[VKMAT_E5M2] = false;
    *state = r;
    return 0;
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {PORTABLE_TESTS(LIST_TEST)};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    if (!thorough())
        cmocka_set_skip_filter("every_16_bit_*");
    return cmocka_run_group_tests_name("minimum", tests, open_minimum, close_runner) +
           cmocka_run_group_tests_name("rdna4", tests, open_rdna4, close_runner) +
           cmocka_run_group_tests_name("kernels", tests, open_for_kernels, close_runner);
}
