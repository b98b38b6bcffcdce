/* How long a call would take in each place: a guess, corrected by the calls that were timed. */
#ifndef VM_BLAS_ESTIMATE_H
#define VM_BLAS_ESTIMATE_H

#include "blas/call.h"

#include <vkmat/target.h>

typedef struct vm_cost vm_cost;

typedef enum vm_place {
    VM_IN_NEIGHBOUR,
    VM_IN_PLAIN_LOOP,
    VM_ON_DISCRETE_GPU,
    VM_ON_INTEGRATED_GPU,
    VM_ON_SOFTWARE_DRIVER,
    VM_PLACE_COUNT
} vm_place;

vm_cost vm_blas_cost(vm_routine routine, const vm_matrices *product);
double vm_blas_estimate(const vm_cost *cost, vm_place place);
void vm_blas_learn(const vm_cost *cost, vm_place place, double seconds);
/* A failed attempt may cost two copies of the result, so it is not repeated for ever. */
void vm_blas_learn_failure(const vm_cost *cost, vm_place place);
bool vm_blas_keeps_failing(const vm_cost *cost, vm_place place);

#endif
