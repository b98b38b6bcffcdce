/* What the planners in this folder share. */
#ifndef VM_OPS_STRUCTURED_TASK_H
#define VM_OPS_STRUCTURED_TASK_H

#include "ops/array/plan.h"
#include "ops/structured/structured.h"

/* A resident view with D's rank, and what it stands for. It is absent if its type is 0. */
typedef struct vm_marked {
    vkmat_view view;
    uint32_t structure;
} vm_marked;

typedef struct vm_coefficient {
    double real, imaginary;
} vm_coefficient;

/* D = alpha A B + beta C. C has D's structure. */
typedef struct vm_task {
    vm_marked a, b, d;
    vkmat_view c;
    vm_coefficient alpha, beta;
} vm_task;

typedef struct vm_composer {
    vm_op_job job;
    const vm_gemm_wishes *wishes;
    vkmat_type sum;     /* f32 or f64 */
    vkmat_type working; /* that, or its complex type */
} vm_composer;

static inline int64_t vm_rows(const vkmat_view *view)
{
    return view->shape[view->rank - 2];
}

static inline int64_t vm_columns(const vkmat_view *view)
{
    return view->shape[view->rank - 1];
}

/* Whether the elements of a row lie side by side. */
static inline bool vm_has_dense_rows(const vkmat_view *view)
{
    return vm_columns(view) == 1 || view->stride[view->rank - 1] == 1;
}

static inline bool vm_is_by_columns(const vkmat_view *view)
{
    return !vm_has_dense_rows(view) && view->stride[view->rank - 2] == 1;
}

/* ---- task.c ---- */

vm_marked vm_marked_transposed(vm_marked matrix);
/* The same product, as D' = B' A'. */
vm_task vm_task_transposed(const vm_task *task);

/* The view with each batch axis along which it is broadcast cut to one matrix. */
vkmat_view vm_distinct_matrices(vkmat_view view);
/* Scratch memory for the distinct matrices of `like`, broadcast as they are, with aligned rows. */
vkmat_status vm_scratch_matrices(vm_composer *c, const vkmat_view *like, vkmat_type type,
                                 int64_t rows, int64_t columns, vkmat_view *scratch);

/* A factor, written out in full and row by row in scratch memory. */
vkmat_status vm_write_out(vm_composer *c, const vm_marked *factor, vkmat_type type,
                          vkmat_view *dense);

/* Appends the real GEMM that does the work of `task`. Its sizes are 1 or 2 times the task's. */
vkmat_status vm_add_real_product(vm_composer *c, const vm_task *task, const vm_task *real);

/* ---- blend.c ---- */

/* result = alpha (X + y_scaling Y) + beta C, as in vm_blend_key. Y is given only if it is not X's
 * mirror. */
typedef struct vm_blend {
    vm_marked result, x;
    vm_coefficient alpha;
    vkmat_view c;
    vm_coefficient beta;
    vkmat_view y;
    vm_scaling y_scaling;
} vm_blend;

vkmat_status vm_add_blend(vm_composer *c, const vm_blend *blend);

/* The blend that makes a task's D of its sums. */
static inline vm_blend vm_finishing(const vm_task *task, vkmat_view sums)
{
    return (vm_blend){task->d, {sums}, task->alpha, task->c, task->beta};
}

/* ---- product.c, complex.c and solve.c. Every size is at least 1. ---- */

/* It leaves its scratch memory free for the next. */
vkmat_status vm_add_product(vm_composer *c, const vm_task *task);
vkmat_status vm_add_complex_product(vm_composer *c, const vm_task *task);
/* The bytes of scratch memory that the last takes, beside those of its GEMM. */
int64_t vm_complex_scratch(const vm_composer *c, const vm_task *task);

vkmat_status vm_add_solve(vm_composer *c, const vm_task *given);

#endif
