#include "blas/log.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

int vm_blas_log_level;

static atomic_ullong counts[VM_ROUTINE_COUNT][VM_OUTCOME_COUNT];

double vm_blas_setting(const char *name, double otherwise)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return otherwise;
    char *end = NULL;
    double value = strtod(text, &end);
    if (*end == '\0' && value >= 0)
        return value;
    (void)fprintf(stderr, "vkmat_blas: %s is '%s', not a number from 0 up; it is ignored\n", name,
                  text);
    return otherwise;
}

void vm_blas_count(vm_routine routine, vm_outcome outcome)
{
    if (vm_blas_log_level)
        counts[routine][outcome]++;
}

static void forget_parents_calls(void)
{
    for (vm_routine routine = 0; routine < VM_ROUTINE_COUNT; routine++)
        for (vm_outcome outcome = 0; outcome < VM_OUTCOME_COUNT; outcome++)
            counts[routine][outcome] = 0;
}

/* Before the other constructors, which read the level. */
__attribute__((constructor(101))) static void start(void)
{
    double level = vm_blas_setting("VKMAT_BLAS_LOG", 0);
    vm_blas_log_level = (level >= 1) + (level >= 2);
    pthread_atfork(NULL, NULL, forget_parents_calls);
}

__attribute__((destructor)) static void finish(void)
{
    static const char *const words[VM_OUTCOME_COUNT] = {
        [VM_ON_DEVICE] = "ran on the device",
        [VM_TOO_SMALL] = "forwarded: too small",
        [VM_NO_GAIN] = "forwarded: the device would be no faster",
        [VM_NOT_YET] = "forwarded: too little to gain yet for opening a device",
        [VM_NO_GPU] = "forwarded: there is no GPU",
        [VM_ROUNDING_MODE] = "forwarded: the rounding mode is not to nearest",
        [VM_SMALL_STACK] = "forwarded: the thread's stack is too small for a driver",
        [VM_DEVICE_FAILED] = "forwarded: the device could not do it",
    };
    unsigned long long totals[2] = {0};
    for (vm_routine routine = 0; routine < VM_ROUTINE_COUNT; routine++)
        for (vm_outcome outcome = 0; outcome < VM_OUTCOME_COUNT; outcome++) {
            unsigned long long count = counts[routine][outcome];
            totals[outcome != VM_ON_DEVICE] += count;
            if (count && vm_blas_log_level >= 2)
                (void)fprintf(stderr, "vkmat_blas: %s: %llu %s\n", vm_routines[routine].name, count,
                              words[outcome]);
        }
    if (vm_blas_log_level)
        (void)fprintf(stderr, "vkmat_blas: %llu on device, %llu forwarded\n", totals[0], totals[1]);
}
