/* A kernel that is one cooperative multiply-add, for trying a tuple that a device lists. */
#ifndef VM_KERNELS_GEMM_TUPLE_H
#define VM_KERNELS_GEMM_TUPLE_H

#include <vkmat/target.h>

enum { VM_TUPLE_CHAINS = 4 }; /* independent sums, so that no multiply-add waits for another */

/* Bindings 0 to 3 are A, B, C and D, dense by rows; B holds two matrices. Workgroup w writes
 * D[w][i] = A[i] B[0] + C[i] for each chain i, plus as many more products as the one push constant
 * says. A workgroup is one subgroup of the default size, or what the tuple asks for. */
vkmat_status vm_emit_tuple(const vkmat_target *target, const vkmat_tuple *tuple,
                           vkmat_module **module);

#endif
