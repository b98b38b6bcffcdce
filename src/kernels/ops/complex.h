/* Arithmetic on numbers that may be complex, so that one kernel serves both. */
#ifndef VM_KERNELS_OPS_COMPLEX_H
#define VM_KERNELS_OPS_COMPLEX_H

#include "kernels/access.h"

/* A real number has no imaginary part at all, and costs nothing for it. */
typedef struct vm_complex {
    vkmat_value real, imaginary;
} vm_complex;

/* An element of a float or complex array, with parts of f32 or f64. */
vm_complex vm_complex_load(vm_array *array, vkmat_value index, vkmat_type part);
void vm_complex_store(vm_array *array, vkmat_value index, vm_complex x);

/* A variable of this invocation, which has the parts that its initial value has. */
vm_complex vm_complex_variable(vkmat_builder *b, vm_complex initial);
vm_complex vm_complex_get(vkmat_builder *b, vm_complex variable);
void vm_complex_set(vkmat_builder *b, vm_complex variable, vm_complex x);

vm_complex vm_conjugate(vkmat_builder *b, vm_complex x);
vm_complex vm_times_i(vkmat_builder *b, vm_complex x);
vm_complex vm_complex_negate(vkmat_builder *b, vm_complex x);
vm_complex vm_complex_add(vkmat_builder *b, vm_complex x, vm_complex y);
/* x y + sum. `sum` may be zeroed, for none. */
vm_complex vm_complex_fma(vkmat_builder *b, vm_complex x, vm_complex y, vm_complex sum);
/* No square of y is formed, so y may have any size. */
vm_complex vm_complex_divide(vkmat_builder *b, vm_complex x, vm_complex y);

#endif
