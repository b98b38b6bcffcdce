/* The table of routines, from which every exported name and every argument's position is made. */
#ifndef VM_BLAS_ROUTINES_H
#define VM_BLAS_ROUTINES_H

#include <vkmat/gemm.h>

/* The routines of a family have one list of arguments. */
typedef enum vm_family {
    VM_GEMM,
    VM_GEMM_BATCH,
    VM_GEMV,
    VM_SYMM,
    VM_SYRK,
    VM_SYR2K,
    VM_TRMM
} vm_family;

/* X(kind, field of vm_blas_call, T), in the standard's order, with T passed on. CBLAS has the
 * layout before them. */
#define VM_GEMM_ARGUMENTS(X, T)                                                                    \
    X(OPTION, trans_a, T), X(OPTION, trans_b, T), X(COUNT, m, T), X(COUNT, n, T), X(COUNT, k, T),  \
        X(SCALAR, alpha, T), VM_MATRIX(X, a, T), VM_MATRIX(X, b, T), X(SCALAR, beta, T),           \
        VM_MATRIX(X, c, T)
#define VM_GEMM_BATCH_ARGUMENTS(X, T)                                                              \
    X(OPTION, trans_a, T), X(OPTION, trans_b, T), X(COUNT, m, T), X(COUNT, n, T), X(COUNT, k, T),  \
        X(SCALAR, alpha, T), VM_BATCH(X, a, T), VM_BATCH(X, b, T), X(SCALAR, beta, T),             \
        VM_BATCH(X, c, T), X(COUNT, members, T)
#define VM_GEMV_ARGUMENTS(X, T)                                                                    \
    X(OPTION, trans_a, T), X(COUNT, m, T), X(COUNT, n, T), X(SCALAR, alpha, T),                    \
        VM_MATRIX(X, a, T), VM_MATRIX(X, b, T), X(SCALAR, beta, T), VM_MATRIX(X, c, T)
#define VM_SYMM_ARGUMENTS(X, T)                                                                    \
    X(OPTION, side, T), X(OPTION, uplo, T), X(COUNT, m, T), X(COUNT, n, T), X(SCALAR, alpha, T),   \
        VM_MATRIX(X, a, T), VM_MATRIX(X, b, T), X(SCALAR, beta, T), VM_MATRIX(X, c, T)
#define VM_SYRK_ARGUMENTS(X, T)                                                                    \
    X(OPTION, uplo, T), X(OPTION, trans_a, T), X(COUNT, n, T), X(COUNT, k, T),                     \
        X(SCALAR, alpha, T), VM_MATRIX(X, a, T), X(SCALAR, beta, T), VM_MATRIX(X, c, T)
#define VM_SYR2K_ARGUMENTS(X, T)                                                                   \
    X(OPTION, uplo, T), X(OPTION, trans_a, T), X(COUNT, n, T), X(COUNT, k, T),                     \
        X(SCALAR, alpha, T), VM_MATRIX(X, a, T), VM_MATRIX(X, b, T), X(SCALAR, beta, T),           \
        VM_MATRIX(X, c, T)
#define VM_TRMM_ARGUMENTS(X, T)                                                                    \
    X(OPTION, side, T), X(OPTION, uplo, T), X(OPTION, trans_a, T), X(OPTION, diag, T),             \
        X(COUNT, m, T), X(COUNT, n, T), X(SCALAR, alpha, T), VM_MATRIX(X, a, T),                   \
        VM_MATRIX(X, c, T)
#define VM_MATRIX(X, name, T) X(ARRAY, name, T), X(COUNT, name##_step, T)
#define VM_BATCH(X, name, T) VM_MATRIX(X, name, T), X(COUNT, name##_stride, T)

/* CBLAS takes real scalars by value, and complex ones like this. */
typedef const void *vm_by_address;

/* X(name, family, the vkmat_structure that its name implies, type, alpha's and beta's C types) */
#define VM_BLAS_ROUTINES(X)                                                                        \
    VM_EVERY_TYPE(X, gemm, VM_GEMM, 0)                                                             \
    VM_EVERY_TYPE(X, gemm_batch_strided, VM_GEMM_BATCH, 0)                                         \
    VM_EVERY_TYPE(X, gemv, VM_GEMV, 0)                                                             \
    VM_EVERY_TYPE(X, symm, VM_SYMM, VKMAT_SYMMETRIC)                                               \
    VM_COMPLEX_TYPES(X, hemm, VM_SYMM, VKMAT_HERMITIAN)                                            \
    VM_EVERY_TYPE(X, syrk, VM_SYRK, VKMAT_SYMMETRIC)                                               \
    X(cherk, VM_SYRK, VKMAT_HERMITIAN, VKMAT_C64, float, float)                                    \
    X(zherk, VM_SYRK, VKMAT_HERMITIAN, VKMAT_C128, double, double)                                 \
    VM_EVERY_TYPE(X, syr2k, VM_SYR2K, VKMAT_SYMMETRIC | VKMAT_RANK_2K)                             \
    X(cher2k, VM_SYR2K, VKMAT_HERMITIAN | VKMAT_RANK_2K, VKMAT_C64, vm_by_address, float)          \
    X(zher2k, VM_SYR2K, VKMAT_HERMITIAN | VKMAT_RANK_2K, VKMAT_C128, vm_by_address, double)        \
    VM_EVERY_TYPE(X, trmm, VM_TRMM, 0)                                                             \
    VM_EVERY_TYPE(X, trsm, VM_TRMM, VKMAT_INVERSE)
#define VM_EVERY_TYPE(X, name, family, structure)                                                  \
    X(s##name, family, structure, VKMAT_F32, float, float)                                         \
    X(d##name, family, structure, VKMAT_F64, double, double)                                       \
    VM_COMPLEX_TYPES(X, name, family, structure)
#define VM_COMPLEX_TYPES(X, name, family, structure)                                               \
    X(c##name, family, structure, VKMAT_C64, vm_by_address, vm_by_address)                         \
    X(z##name, family, structure, VKMAT_C128, vm_by_address, vm_by_address)

#define VM_ROUTINE_NUMBER(name, ...) VM_ROUTINE_##name,
typedef enum vm_routine { VM_BLAS_ROUTINES(VM_ROUTINE_NUMBER) VM_ROUTINE_COUNT } vm_routine;

typedef struct vm_routine_info {
    const char *name;
    vm_family family;
    uint32_t structure;
    vkmat_type type;
    bool alpha_is_complex, beta_is_complex;
} vm_routine_info;

extern const vm_routine_info vm_routines[VM_ROUTINE_COUNT];

/* For each of a product's M N K terms. A triangular result or factor halves the work, and a complex
 * term is four real ones. */
#define VM_FLOPS_OF_A_TERM(family, type)                                                           \
    (((family) == VM_SYRK || (family) == VM_TRMM ? 1 : 2) * (vm_is_complex(type) ? 4 : 1))

/* The GEMM that a batch repeats; any other routine itself. */
vm_routine vm_member_routine(vm_routine routine);

static inline bool vm_is_complex(vkmat_type type)
{
    return type == VKMAT_C64 || type == VKMAT_C128;
}

#endif
