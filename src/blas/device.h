/* The process's one device. */
#ifndef VM_BLAS_DEVICE_H
#define VM_BLAS_DEVICE_H

#include "blas/estimate.h"

/* Opens none, so it leaves no driver's threads in the process. */
bool vm_blas_has_gpu(void);
/* Whether the calling thread may use the others. */
bool vm_blas_has_stack_for_driver(void);
/* Opens it the first time. False if there is none, as in the child of a fork. */
bool vm_blas_open_device(vm_place *place);
/* False, with C's input intact, if it could not. */
bool vm_blas_on_device(const vm_matrices *product);

#endif
