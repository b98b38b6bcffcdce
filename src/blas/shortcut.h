/* Most calls of most programs are small, and take a few nanoseconds. This much is inlined into each
 * exported name, so that they are passed on before anything else is done. */
#ifndef VM_BLAS_SHORTCUT_H
#define VM_BLAS_SHORTCUT_H

#include "blas/call.h"

#define VM_INLINE __attribute__((always_inline)) static inline

/* Set before main, by route.c: a call of fewer FLOPs than this is neither weighed nor counted. */
extern uint64_t vm_blas_shortcut_flops;

/* What an entry has found for the callers from `first` to `last`. */
typedef struct vm_callers {
    uintptr_t first, last;
    vm_neighbour neighbour;
    struct vm_callers *next;
    atomic_ullong loads; /* how many libraries had been loaded when no neighbour was found */
} vm_callers;

VM_INLINE vm_callers *vm_known_callers(vm_entry *entry, const void *caller)
{
    vm_callers *at = atomic_load_explicit(&entry->callers, memory_order_acquire);
    while (at && ((uintptr_t)caller < at->first || (uintptr_t)caller > at->last))
        at = at->next;
    return at;
}

/* In integers, which raise no floating-point flag, and from arguments that may not be valid. */
VM_INLINE bool vm_is_small(const vm_blas_call *call, vm_family family, vkmat_type type)
{
    int64_t rows = family == VM_SYRK || family == VM_SYR2K ? call->n : call->m;
    int64_t order = call->side == VM_LEFT ? call->m : call->n;
    int64_t depth = family == VM_SYMM || family == VM_TRMM ? order
                    : family == VM_GEMV                    ? 1
                                                           : call->k;
    int64_t members = family == VM_GEMM_BATCH ? call->members : 1;
    uint64_t work = 0;
    return !__builtin_mul_overflow((uint64_t)rows, (uint64_t)call->n, &work) &&
           !__builtin_mul_overflow(work, (uint64_t)depth, &work) &&
           !__builtin_mul_overflow(work, (uint64_t)members, &work) &&
           !__builtin_mul_overflow(work, (uint64_t)VM_FLOPS_OF_A_TERM(family, type), &work) &&
           work < vm_blas_shortcut_flops;
}

/* The function to give the call to; NULL if it takes vm_blas_route to tell. */
VM_INLINE vm_blas_function *vm_blas_shortcut(vm_entry *entry, const vm_blas_call *call,
                                             const void *caller, vm_family family, vkmat_type type)
{
    const vm_callers *known = vm_known_callers(entry, caller);
    return known && known->neighbour.name == entry && vm_is_small(call, family, type)
               ? known->neighbour.function
               : NULL;
}

#endif
