/* The CPU reference for the ready-made operations. Every view is in host memory. */
#ifndef VM_REF_OP_H
#define VM_REF_OP_H

#include "tensor/op_spec.h"

/* Computes the output. After an error nothing has been written. */
vkmat_status vm_ref_op(const vm_op_spec *spec);

vkmat_status vm_ref_op_check(const vm_op_spec *spec, const vkmat_check_options *options,
                             vkmat_report *report);

#endif
