/* Many a BLAS has no CBLAS, no 64-bit names or no batches. It can still do the work. */
#include "blas/call.h"

const vm_entry *vm_blas_stand_in(const vm_entry *entry, size_t rank)
{
    /* The same spelling first: that is the caller's own BLAS. */
    size_t spelling = (size_t)(entry - vm_entries[entry->routine]);
    vm_routine member = vm_member_routine(entry->routine);
    if (rank < 2)
        return rank == 0 ? entry : &vm_entries[member][spelling];
    return rank - 2 < VM_NAMES_OF_A_ROUTINE ? &vm_entries[member][rank - 2] : NULL;
}

static bool fits_32_bits(const vm_blas_call *call)
{
    const int64_t counts[] = {call->m, call->n, call->k, call->a_step, call->b_step, call->c_step};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        if (counts[i] != (int32_t)counts[i])
            return false;
    return true;
}

bool vm_blas_can_relay(const vm_blas_call *call, const vm_entry *name)
{
    const vm_routine_info *routine = &vm_routines[call->routine];
    /* Fortran has no letter for a conjugate that is not transposed. */
    bool needs_cblas = routine->family == VM_GEMV && vm_is_complex(routine->type) &&
                       call->layout == VM_ROW_MAJOR && call->trans_a == VM_CONJUGATED;
    return (name->is_cblas || !needs_cblas) && (name->has_wide_integers || fits_32_bits(call));
}

/* A row-major matrix is its own transpose in column-major order, and (A B)' = B' A'. */
static vm_blas_call as_column_major(const vm_blas_call *call)
{
    const vm_routine_info *routine = &vm_routines[call->routine];
    vm_family family = routine->family;
    vm_blas_call turned = *call;
    turned.layout = VM_COLUMN_MAJOR;
    turned.side = call->side == VM_LEFT ? VM_RIGHT : VM_LEFT;
    turned.uplo = call->uplo == VM_UPPER ? VM_LOWER : VM_UPPER;
    if (family != VM_SYRK && family != VM_SYR2K)
        turned.m = call->n, turned.n = call->m;
    if (family == VM_GEMM || family == VM_SYR2K) {
        turned.a = call->b, turned.b = call->a;
        turned.a_step = call->b_step, turned.b_step = call->a_step;
    }
    int mirror = routine->structure & VKMAT_HERMITIAN ? VM_CONJUGATED : VM_TRANSPOSED;
    if (family == VM_GEMM)
        turned.trans_a = call->trans_b, turned.trans_b = call->trans_a;
    else if (family != VM_TRMM)
        turned.trans_a = call->trans_a == VM_AS_IT_IS ? mirror : VM_AS_IT_IS;
    return turned;
}

/* An operand that is not read may be NULL. */
static void *advanced(const void *data, int64_t elements, vkmat_type type)
{
    return data ? (char *)data + elements * (vkmat_type_bits(type) / 8) : NULL;
}

void vm_blas_relay(const vm_blas_call *call, vm_neighbour stand_in)
{
    const vm_routine_info *routine = &vm_routines[call->routine];
    for (int64_t i = 0; i < (routine->family == VM_GEMM_BATCH ? call->members : 1); i++) {
        vm_blas_call member = *call;
        member.routine = stand_in.name->routine;
        member.a = advanced(call->a, i * call->a_stride, routine->type);
        member.b = advanced(call->b, i * call->b_stride, routine->type);
        member.c = advanced(call->c, i * call->c_stride, routine->type);
        if (member.layout == VM_ROW_MAJOR && !stand_in.name->is_cblas)
            member = as_column_major(&member);
        stand_in.name->relay(&member, stand_in.function);
    }
}
