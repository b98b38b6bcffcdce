/* What every test program shares. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <vkmat/vkmat.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define assert_ok(call) check_status((call), VKMAT_OK, "", #call, __FILE__, __LINE__)
/* The call fails with this status, and its message holds `words`. */
#define assert_refused(call, status, words)                                                        \
    check_status((call), (status), (words), #call, __FILE__, __LINE__)
void check_status(vkmat_status got, vkmat_status wanted, const char *words, const char *call,
                  const char *file, int line);

/* Fails with the report's own description. */
void assert_passed(const vkmat_report *report);

/* `name` NULL is the Vulkan device under test, whose absence is a failure, never a skip. */
vkmat_device *open_device(const char *name, const char *disable);

/* Skips the test, saying why. */
#define skip_because(reason)                                                                       \
    do {                                                                                           \
        print_message("skipped: %s\n", (reason));                                                  \
        skip();                                                                                    \
    } while (0)

/* Seeded random numbers: the state is the seed. */
uint64_t random_bits(uint64_t *state);
/* From `low` to `high`, both included. */
int64_t random_between(uint64_t *state, int64_t low, int64_t high);
/* From -1 to 1. */
double random_real(uint64_t *state);

#endif
