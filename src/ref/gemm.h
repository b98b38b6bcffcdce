/* The CPU reference for GEMM. Arguments are in host memory and as vm_gemm_resolve leaves them. */
#ifndef VM_REF_GEMM_H
#define VM_REF_GEMM_H

#include "tensor/gemm_spec.h"

/* Computes D in higher precision, and rounds once. */
vkmat_status vm_ref_gemm(const vm_gemm_spec *spec);

vkmat_status vm_ref_gemm_check(const vm_gemm_spec *spec, const vkmat_check_options *options,
                               vkmat_report *report);

/* The check as it treats a large product, whatever the size: of each matrix it computes about one
 * element in `period` on a lattice, and as many again in the most suspect rows. A period of 0
 * is chosen by the size. */
vkmat_status vm_ref_gemm_check_sampled(const vm_gemm_spec *spec, const vkmat_check_options *options,
                                       int64_t period, vkmat_report *report);

#endif
