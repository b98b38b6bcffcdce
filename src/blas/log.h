/* VKMAT_BLAS_LOG, and the other variables that are numbers. */
#ifndef VM_BLAS_LOG_H
#define VM_BLAS_LOG_H

#include "blas/call.h"

/* Where a call ran, or why that was not the device. */
typedef enum vm_outcome {
    VM_ON_DEVICE,
    VM_TOO_SMALL,
    VM_NO_GAIN,
    VM_NOT_YET,
    VM_NO_GPU,
    VM_ROUNDING_MODE,
    VM_SMALL_STACK,
    VM_DEVICE_FAILED,
    VM_OUTCOME_COUNT
} vm_outcome;

/* Set before main. */
extern int vm_blas_log_level;

double vm_blas_setting(const char *name, double otherwise);
void vm_blas_count(vm_routine routine, vm_outcome outcome);

#endif
