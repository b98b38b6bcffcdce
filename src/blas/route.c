/* Where a call runs. */
#define _POSIX_C_SOURCE 200809L
#include "blas/device.h"
#include "blas/log.h"
#include "blas/shortcut.h"

#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Below this many FLOPs no device makes up for one submission. */
static const double least_worth_weighing = 1e7;
/* The estimates are rough, so the device must seem this much faster. */
static const double margin = 1.5;
/* Opening a device and compiling takes tenths of a second. It waits until forwarding has seemed to
 * cost this much more, so a short program never pays for it. */
static const double seconds_before_opening = 1;

/* Set before main. A negative threshold leaves the choice to the estimates. */
static double threshold = -1;
static bool device_is_named;
uint64_t vm_blas_shortcut_flops;

static _Atomic double seconds_forgone;
/* One of a BLAS's interfaces is often built on the other, and so calls this library again. */
static _Thread_local bool is_forwarding;

static double least_flops(void)
{
    return threshold < 0 ? least_worth_weighing : threshold;
}

__attribute__((constructor)) static void read_settings(void)
{
    const char *name = getenv("VKMAT_DEVICE");
    device_is_named = name && *name;
    threshold = vm_blas_setting("VKMAT_BLAS_MIN_FLOPS", -1);
    if (!vm_blas_log_level)
        vm_blas_shortcut_flops = (uint64_t)fmin(ceil(least_flops()), 0x1p63);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* ---- The choice ---- */

static double gain(const vm_cost *cost, vm_place host, vm_place device)
{
    return vm_blas_estimate(cost, host) - margin * vm_blas_estimate(cost, device);
}

/* What sort of device there is shows only once it is open, so until then a good one is assumed. */
static vm_outcome weigh(const vm_cost *cost, vm_place host, vm_place *device)
{
    if (!device_is_named && seconds_forgone < seconds_before_opening) {
        double hoped = gain(cost, host, VM_ON_DISCRETE_GPU);
        if (hoped <= 0)
            return VM_NO_GAIN;
        seconds_forgone = seconds_forgone + hoped;
        if (seconds_forgone < seconds_before_opening)
            return VM_NOT_YET;
    }
    if (host == VM_IN_NEIGHBOUR && !device_is_named && !vm_blas_has_gpu())
        return VM_NO_GPU;
    if (!vm_blas_open_device(device) || vm_blas_keeps_failing(cost, *device))
        return VM_DEVICE_FAILED;
    return gain(cost, host, *device) > 0 ? VM_ON_DEVICE : VM_NO_GAIN;
}

static vm_outcome try_device(const vm_matrices *product, const vm_cost *cost, vm_place host)
{
    if (!vm_blas_has_stack_for_driver())
        return VM_SMALL_STACK;
    vm_place device = VM_ON_DISCRETE_GPU;
    vm_outcome outcome = threshold < 0                  ? weigh(cost, host, &device)
                         : vm_blas_open_device(&device) ? VM_ON_DEVICE
                                                        : VM_DEVICE_FAILED;
    if (outcome != VM_ON_DEVICE)
        return outcome;
    double started = now();
    if (!vm_blas_on_device(product)) {
        vm_blas_learn_failure(cost, device);
        return VM_DEVICE_FAILED;
    }
    vm_blas_learn(cost, device, now() - started);
    return VM_ON_DEVICE;
}

/* By trying it: on x86, fegetround does not see a mode that was set for SSE alone. */
static bool is_rounding_to_nearest(void)
{
    volatile double one = 1, above = one + 0x1p-80, below = one - 0x1p-80;
    return above == below;
}

/* A driver's threads inherit the floating-point environment, and its compiler raises flags that
 * NumPy and Fortran would report as the product's, or trap on. So all this runs in the default one.
 */
static vm_outcome offer(const vm_matrices *product, vm_place host, vm_forwarding *forwarding)
{
    fenv_t callers;
    feholdexcept(&callers);
    bool rounds_to_nearest = is_rounding_to_nearest();
    fesetenv(FE_DFL_ENV);
    vm_cost *cost = &forwarding->cost;
    *cost = vm_blas_cost(cost->routine, product);
    vm_outcome outcome = cost->flops < least_flops() ? VM_TOO_SMALL
                         : rounds_to_nearest         ? try_device(product, cost, host)
                                                     : VM_ROUNDING_MODE;
    forwarding->started = outcome == VM_TOO_SMALL ? 0 : now();
    fesetenv(&callers);
    return outcome;
}

/* ---- Running ---- */

static bool does_nothing(const vm_matrices *product)
{
    const int64_t *shape = product->c.view.shape;
    bool adds_nothing = product->alpha == 0 || product->a.view.shape[2] == 0;
    return !shape[0] || !shape[1] || !shape[2] || (adds_nothing && product->beta == 1);
}

static void run_plain_loop(const vm_entry *entry, const vm_matrices *product)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        (void)fprintf(stderr,
                      "vkmat_blas: no other library has %s, so calls that are not for the "
                      "device run in a slow loop; link or load a BLAS too\n",
                      entry->symbol);
    vm_blas_on_cpu(product);
}

void vm_blas_forwarded(const vm_forwarding *forwarding)
{
    is_forwarding = false;
    if (forwarding->started == 0)
        return;
    fenv_t callers;
    feholdexcept(&callers);
    vm_blas_learn(&forwarding->cost, VM_IN_NEIGHBOUR, now() - forwarding->started);
    fesetenv(&callers);
}

/* Returns whether the call is left to a neighbour of the same name. */
static bool run_valid(const vm_entry *entry, const vm_blas_call *call, vm_neighbour next,
                      vm_forwarding *forwarding)
{
    vm_matrices product = vm_blas_matrices(call);
    if (does_nothing(&product))
        return true;
    if (is_forwarding) {
        run_plain_loop(entry, &product);
        return false;
    }
    bool has_blas = next.name == entry || (next.name && vm_blas_can_relay(call, next.name));
    forwarding->cost.routine = call->routine;
    vm_outcome outcome = offer(&product, has_blas ? VM_IN_NEIGHBOUR : VM_IN_PLAIN_LOOP, forwarding);
    vm_blas_count(call->routine, outcome);
    if (outcome == VM_ON_DEVICE)
        return false;
    if (!has_blas) {
        run_plain_loop(entry, &product);
        return false;
    }
    is_forwarding = forwarding->is_watched = true;
    if (next.name == entry)
        return true;
    vm_blas_relay(call, next);
    vm_blas_forwarded(forwarding);
    return false;
}

vm_blas_function *vm_blas_route(vm_entry *entry, const vm_blas_call *call, const void *caller,
                                vm_forwarding *forwarding)
{
    vm_neighbour next = vm_blas_neighbour(entry, caller);
    vm_blas_function *namesake = next.name == entry ? next.function : NULL;
    forwarding->is_watched = false;
    if (namesake && is_forwarding)
        return namesake;
    /* Libraries differ in what they let pass, so the caller's own judges. */
    int bad = vm_blas_bad_argument(call, entry->is_cblas);
    if (bad && !namesake)
        vm_blas_report(entry, bad);
    return bad || run_valid(entry, call, next, forwarding) ? namesake : NULL;
}
