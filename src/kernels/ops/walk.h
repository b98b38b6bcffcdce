/* The frame of a kernel that covers a grid: see kernels.h. */
#ifndef VM_KERNELS_OPS_WALK_H
#define VM_KERNELS_OPS_WALK_H

#include "kernels/access.h"
#include "kernels/ops/kernels.h"

typedef struct vm_walk {
    vkmat_builder *b;
    const vm_walk_key *key;
    vm_array array[VM_OP_OPERANDS];
    /* Inside the loop over points: */
    vkmat_value point;
    vkmat_value offset[VM_OP_OPERANDS];
} vm_walk;

/* Creates the builder. The kernel then declares its own push constants. */
vkmat_status vm_walk_create(const vkmat_target *target, const vm_walk_key *key, vm_walk *walk);
/* Opens the loop over this invocation's points. */
void vm_walk_begin(vm_walk *walk);
/* Closes the loop, and finishes and destroys the builder. */
vkmat_status vm_walk_finish(vm_walk *walk, vkmat_module **module);

#endif
