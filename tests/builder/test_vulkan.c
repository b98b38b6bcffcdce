/* The portable tests on the Vulkan device: as it is, and with every optional feature hidden. */
#include "builder/suites.h"

static int open_whole(void **state)
{
    *state = open_runner(NULL, NULL);
    return 0;
}

static int open_minimal(void **state)
{
    *state = open_runner(NULL, "all");
    return 0;
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {PORTABLE_TESTS(LIST_TEST)};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests_name("whole", tests, open_whole, close_runner) +
           cmocka_run_group_tests_name("minimal", tests, open_minimal, close_runner);
}
