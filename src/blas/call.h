/* One BLAS call, from any of the interfaces, and the places where it can run. */
#ifndef VM_BLAS_CALL_H
#define VM_BLAS_CALL_H

#include "blas/routines.h"

#include <complex.h>
#include <stdatomic.h>

/* CBLAS's numbers. Fortran's letters are translated to them. */
enum { VM_ROW_MAJOR = 101, VM_COLUMN_MAJOR };
enum { VM_AS_IT_IS = 111, VM_TRANSPOSED, VM_CONJUGATED };
enum { VM_UPPER = 121, VM_LOWER };
enum { VM_NON_UNIT = 131, VM_UNIT };
enum { VM_LEFT = 141, VM_RIGHT };

/* The arguments as they were given; those that the routine lacks are 0. In a GEMV, b and c are x
 * and y, and their steps are the increments. The matrix that trmm and trsm overwrite is c. */
typedef struct vm_blas_call {
    vm_routine routine;
    int layout, trans_a, trans_b, side, uplo, diag;
    int64_t m, n, k, members;
    const void *alpha, *beta;
    const void *a, *b;
    void *c;
    int64_t a_step, b_step, c_step;
    int64_t a_stride, b_stride, c_stride; /* between the members of a batch */
} vm_blas_call;

/* A batch of host matrices, and its vkmat_structure. */
typedef struct vm_matrix {
    vkmat_view view;
    uint32_t structure;
} vm_matrix;

enum { VM_TRIANGLE = VKMAT_LOWER | VKMAT_UPPER, VM_MIRRORED = VKMAT_SYMMETRIC | VKMAT_HERMITIAN };

static inline bool vm_is_triangular(const vm_matrix *matrix)
{
    return matrix->structure & VM_TRIANGLE && !(matrix->structure & VM_MIRRORED);
}

/* The columns of a row that lie in the matrix's triangle, if it has one. */
typedef struct vm_columns {
    int64_t first, end;
} vm_columns;

static inline vm_columns vm_stored_columns(const vm_matrix *matrix, int64_t row)
{
    return (vm_columns){matrix->structure & VKMAT_UPPER ? row : 0,
                        matrix->structure & VKMAT_LOWER ? row + 1 : matrix->view.shape[2]};
}

/* c = alpha a b + beta c, as vkmat_gemm means it. If one factor is triangular, the other is c. */
typedef struct vm_matrices {
    vm_matrix a, b, c;
    double complex alpha, beta;
} vm_matrices;

static inline bool vm_reads_result(const vm_matrices *product)
{
    return product->beta != 0 || vm_is_triangular(&product->a) || vm_is_triangular(&product->b);
}

/* ---- arguments.c ---- */

/* The position of the first bad argument in the call as it was written, or 0. */
int vm_blas_bad_argument(const vm_blas_call *call, bool is_cblas);
/* The rest are for valid calls. */
vm_matrices vm_blas_matrices(const vm_blas_call *call);
/* C' = B' A', in the same memory. */
vm_matrices vm_blas_transposed(const vm_matrices *product);

/* ---- entries.c ---- */

typedef void vm_blas_function(void);

/* One exported name, and what it stands before. */
typedef struct vm_entry {
    _Atomic(struct vm_callers *) callers;
    const char *symbol;
    vm_routine routine;
    bool is_cblas, has_wide_integers;
    /* Calls another library's function of this name. */
    void (*relay)(const vm_blas_call *call, vm_blas_function *function);
} vm_entry;

enum { VM_NAMES_OF_A_ROUTINE = 9 };
extern vm_entry vm_entries[VM_ROUTINE_COUNT][VM_NAMES_OF_A_ROUTINE];

/* ---- neighbours.c ---- */

/* A function of another BLAS, and the name that it has. Both are NULL if there is none. */
typedef struct vm_neighbour {
    vm_blas_function *function;
    const vm_entry *name;
} vm_neighbour;

/* What code at `caller` would have reached by this name without this library, or else a stand-in.
 */
vm_neighbour vm_blas_neighbour(vm_entry *entry, const void *caller);
/* Hands a bad argument's position to the process's handler. */
void vm_blas_report(const vm_entry *entry, int position);

/* ---- stand_in.c: for a BLAS that has the routine only under another name ---- */

/* The names that can do this one's work, best first and starting with itself; NULL past the last.
 */
const vm_entry *vm_blas_stand_in(const vm_entry *entry, size_t rank);
bool vm_blas_can_relay(const vm_blas_call *call, const vm_entry *name);
void vm_blas_relay(const vm_blas_call *call, vm_neighbour stand_in);

/* ---- route.c ---- */

/* Kept between the two halves of a forwarded call. */
typedef struct vm_forwarding {
    bool is_watched;
    struct vm_cost {
        vm_routine routine;
        double flops, bytes;
    } cost;
    double started;
} vm_forwarding;

/* Runs the call, or returns the function to give it to, after which vm_blas_forwarded follows if
 * the call `is_watched`. */
vm_blas_function *vm_blas_route(vm_entry *entry, const vm_blas_call *call, const void *caller,
                                vm_forwarding *forwarding);
void vm_blas_forwarded(const vm_forwarding *forwarding);

/* cpu.c: the last resort, which cannot fail. */
void vm_blas_on_cpu(const vm_matrices *product);

#endif
