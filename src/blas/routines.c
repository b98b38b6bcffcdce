#include "blas/routines.h"

#define IS_COMPLEX(scalar) _Generic((scalar)0, vm_by_address : true, default : false)
#define ROW(name, family, structure, type, alpha, beta)                                            \
    {#name, family, structure, type, IS_COMPLEX(alpha), IS_COMPLEX(beta)},

const vm_routine_info vm_routines[VM_ROUTINE_COUNT] = {VM_BLAS_ROUTINES(ROW)};

vm_routine vm_member_routine(vm_routine routine)
{
    if (vm_routines[routine].family != VM_GEMM_BATCH)
        return routine;
    return VM_ROUTINE_sgemm + (routine - VM_ROUTINE_sgemm_batch_strided);
}
