/* Complex, symmetric and triangular products, and the triangular solve. They are made of real GEMMs
 * and two small kernels. */
#ifndef VM_OPS_STRUCTURED_STRUCTURED_H
#define VM_OPS_STRUCTURED_STRUCTURED_H

#include "ops/gemm/choose.h"
#include "runtime/plan.h"

/* As vm_plan_gemm, for a spec for which vm_gemm_is_structured. */
vkmat_status vm_plan_structured(vkmat_plan *plan, const vm_gemm_spec *spec,
                                const vm_gemm_wishes *wishes);

/* Staging copies whole matrices, and the other triangle of the caller's is not ours to touch. So a
 * host operand with a triangle goes by way of a copy of our own. */
typedef struct vm_triangle_copies {
    vkmat_view given[VM_OPERAND_COUNT];
    void *memory[VM_OPERAND_COUNT];
} vm_triangle_copies;

/* Puts the copies in the spec, from which the inputs that are D have been taken. `copies` starts
 * zeroed, and is returned even after a failure. */
vkmat_status vm_borrow_triangles(vm_gemm_spec *spec, bool reads_d, vm_triangle_copies *copies);
/* With `status` VKMAT_OK it writes D's triangle. It frees the copies, and returns the status. */
vkmat_status vm_return_triangles(const vm_gemm_spec *spec, vm_triangle_copies *copies,
                                 vkmat_status status);

#endif
