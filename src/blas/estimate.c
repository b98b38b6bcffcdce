#define _POSIX_C_SOURCE 200809L
#include "blas/estimate.h"

#include <math.h>
#include <unistd.h>

/* Seconds, FLOP/s and bytes/s. They flatter the caller's BLAS, so that doubt leaves a call there.
 * Most GPUs are 16 to 64 times slower at f64, and a device's bytes pass through a staging copy. */
static const struct {
    double latency, f32, f64, bandwidth;
    bool for_each_core;
} guesses[VM_PLACE_COUNT] = {
    [VM_IN_NEIGHBOUR] = {0, 80e9, 40e9, 20e9, true},
    [VM_IN_PLAIN_LOOP] = {0, 5e8, 5e8, 20e9},
    [VM_ON_DISCRETE_GPU] = {2e-4, 4e12, 1.2e11, 4e9},
    [VM_ON_INTEGRATED_GPU] = {2e-4, 6e11, 4e10, 4e9},
    [VM_ON_SOFTWARE_DRIVER] = {2e-4, 20e9, 10e9, 4e9, true},
};

/* Calls with about as many FLOPs for each byte have the same bottleneck, and share what is learnt.
 * Threads may lose each other's updates, which does no harm. */
enum { CLASSES = 8, MOST_FAILURES = 3 };
typedef struct lesson {
    _Atomic double error; /* the logarithm of the measured time over the guess */
    atomic_uint calls, failures_in_a_row;
} lesson;
static lesson lessons[VM_ROUTINE_COUNT][VM_PLACE_COUNT][CLASSES];

static double members_of(const vkmat_view *batch)
{
    return batch->stride[0] ? (double)batch->shape[0] : 1;
}

/* Those that are moved. */
static double elements_of(const vm_matrix *matrix)
{
    const vkmat_view *view = &matrix->view;
    double share = matrix->structure & VM_TRIANGLE ? 0.5 : 1;
    return share * members_of(view) * (double)view->shape[1] * (double)view->shape[2];
}

vm_cost vm_blas_cost(vm_routine routine, const vm_matrices *product)
{
    const vkmat_view *c = &product->c.view;
    vm_family family = vm_routines[routine].family;
    bool multiplies = product->alpha != 0;
    double terms = members_of(c) * (double)c->shape[1] * (double)c->shape[2] *
                   (double)product->a.view.shape[2];
    /* An old C is copied in case of failure, and is sent as C or counted below as a factor. */
    double elements =
        elements_of(&product->c) * (1 + vm_reads_result(product) + (product->beta != 0));
    elements += multiplies ? elements_of(&product->a) + elements_of(&product->b) : 0;
    return (vm_cost){routine, multiplies ? VM_FLOPS_OF_A_TERM(family, c->type) * terms : 0,
                     elements * vkmat_type_bits(c->type) / 8};
}

static double cores(void)
{
    static atomic_long count;
    if (!count)
        count = sysconf(_SC_NPROCESSORS_ONLN);
    return fmax((double)count, 1);
}

static double guess(const vm_cost *cost, vm_place place)
{
    bool is_f64 = vkmat_type_real(vm_routines[cost->routine].type) == VKMAT_F64;
    double rate = is_f64 ? guesses[place].f64 : guesses[place].f32;
    rate *= guesses[place].for_each_core ? cores() : 1;
    return guesses[place].latency + cost->flops / rate + cost->bytes / guesses[place].bandwidth;
}

static lesson *lesson_for(const vm_cost *cost, vm_place place)
{
    int class = ilogb(1 + cost->flops / cost->bytes) / 2;
    return &lessons[cost->routine][place][class < CLASSES ? class : CLASSES - 1];
}

double vm_blas_estimate(const vm_cost *cost, vm_place place)
{
    return guess(cost, place) * exp(lesson_for(cost, place)->error);
}

/* The first call of a class compiles kernels or starts threads, and teaches nothing. */
void vm_blas_learn(const vm_cost *cost, vm_place place, double seconds)
{
    lesson *known = lesson_for(cost, place);
    known->failures_in_a_row = 0;
    unsigned earlier = known->calls < 4 ? known->calls++ : 4;
    if (earlier && seconds > 0)
        known->error = known->error + (log(seconds / guess(cost, place)) - known->error) / earlier;
}

void vm_blas_learn_failure(const vm_cost *cost, vm_place place)
{
    lesson_for(cost, place)->failures_in_a_row++;
}

bool vm_blas_keeps_failing(const vm_cost *cost, vm_place place)
{
    return lesson_for(cost, place)->failures_in_a_row >= MOST_FAILURES;
}
