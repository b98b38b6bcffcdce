#include "support/support.h"

#include <string.h>

void check_status(vkmat_status got, vkmat_status wanted, const char *words, const char *call,
                  const char *file, int line)
{
    const char *message = got == VKMAT_OK ? "" : vkmat_error_message();
    if (got != wanted || !strstr(message, words))
        fail_msg("%s:%d: %s\n  gave: %s: %s\n  wanted: %s: %s", file, line, call,
                 vkmat_status_name(got), message, vkmat_status_name(wanted), words);
}

void assert_passed(const vkmat_report *report)
{
    if (report->passed)
        return;
    char *text = NULL;
    assert_ok(vkmat_report_describe(report, &text));
    print_error("%s\n", text);
    vkmat_free(text);
    fail();
}

vkmat_device *open_device(const char *name, const char *disable)
{
    vkmat_device_options options =
        VKMAT_DEVICE_OPTIONS(.name = name, .disable = disable, .tuning_file = "");
    vkmat_device *device = NULL;
    assert_ok(vkmat_device_open(&options, &device));
    return device;
}

/* SplitMix64. */
uint64_t random_bits(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15u;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9u;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebu;
    return mixed ^ mixed >> 31;
}

int64_t random_between(uint64_t *state, int64_t low, int64_t high)
{
    return low + (int64_t)(random_bits(state) % (uint64_t)(high - low + 1));
}

double random_real(uint64_t *state)
{
    return (double)(random_bits(state) >> 11) * 0x1p-52 - 1;
}
