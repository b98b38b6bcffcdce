/* Planning a GEMM: the first candidate that fits is taken, and every reason is kept. */
#ifndef VM_OPS_GEMM_CHOOSE_H
#define VM_OPS_GEMM_CHOOSE_H

#include "tensor/gemm_spec.h"

typedef struct vm_gemm_wishes {
    const char *kernel; /* as in vkmat_gemm_args */
    uint32_t subgroup_size;
} vm_gemm_wishes;

static inline vm_gemm_wishes vm_gemm_wishes_of(const vkmat_gemm_args *args)
{
    return (vm_gemm_wishes){args->kernel, args->subgroup_size};
}

/* What vm_plan_gemm would refuse in any product with sums of this type. */
vkmat_status vm_check_gemm_wishes(const vkmat_device *device, vkmat_type sum,
                                  const vm_gemm_wishes *wishes);

/* Appends the product to the plan. The views are resident, and checked. It may be structured only
 * on the reference device: see ops/structured. */
vkmat_status vm_plan_gemm(vkmat_plan *plan, const vm_gemm_spec *spec, const vm_gemm_wishes *wishes);

#endif
