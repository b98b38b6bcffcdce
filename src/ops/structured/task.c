#include "ops/structured/task.h"

#include "base/arith.h"

enum { ROW_ALIGNMENT_BITS = 128 };

vm_marked vm_marked_transposed(vm_marked matrix)
{
    uint32_t turn = matrix.structure & VM_TRIANGLE ? VM_TRIANGLE : 0;
    return (vm_marked){vkmat_transposed(matrix.view), matrix.structure ^ turn};
}

vm_task vm_task_transposed(const vm_task *task)
{
    return (vm_task){vm_marked_transposed(task->b),
                     vm_marked_transposed(task->a),
                     vm_marked_transposed(task->d),
                     vkmat_transposed(task->c),
                     task->alpha,
                     task->beta};
}

vkmat_view vm_distinct_matrices(vkmat_view view)
{
    for (uint32_t axis = 0; axis + 2 < view.rank; axis++)
        if (view.stride[axis] == 0)
            view.shape[axis] = 1;
    return view;
}

vkmat_status vm_scratch_matrices(vm_composer *c, const vkmat_view *like, vkmat_type type,
                                 int64_t rows, int64_t columns, vkmat_view *scratch)
{
    uint32_t last = like->rank - 1;
    vkmat_view padded = vm_distinct_matrices(*like);
    padded.type = type;
    padded.shape[last - 1] = rows;
    padded.shape[last] =
        columns > 1 ? vm_round_up(columns, ROW_ALIGNMENT_BITS / vkmat_type_bits(type)) : 1;
    VM_TRY(vm_op_dense_scratch(&c->job, &padded, scratch));
    scratch->shape[last] = columns;
    for (uint32_t axis = 0; axis + 1 < last; axis++) {
        scratch->stride[axis] *= like->stride[axis] != 0;
        scratch->shape[axis] = like->shape[axis];
    }
    return VKMAT_OK;
}

vkmat_status vm_write_out(vm_composer *c, const vm_marked *factor, vkmat_type type,
                          vkmat_view *dense)
{
    vm_blend blend = {.x = *factor, .alpha = {1}};
    VM_TRY(vm_scratch_matrices(c, &factor->view, type, vm_rows(&factor->view),
                               vm_columns(&factor->view), &blend.result.view));
    *dense = blend.result.view;
    return vm_add_blend(c, &blend);
}

/* One triangle can be made use of. Each real index x stands for the task's x / spread, so the
 * weights are doubled to keep them whole. */
static vm_needed_terms needed_terms(const vm_task *task, const vm_task *real)
{
    enum { M, N, K };
    const int64_t spread[] = {vm_rows(&real->d.view) / vm_rows(&task->d.view),
                              vm_columns(&real->d.view) / vm_columns(&task->d.view),
                              vm_columns(&real->a.view) / vm_columns(&task->a.view)};
    const struct {
        uint32_t structure;
        int row, column;
    } choices[] = {
        {task->d.structure & VKMAT_RANK_2K ? 0 : task->d.structure & VM_TRIANGLE, M, N},
        {task->a.structure, M, K},
        {task->b.structure, K, N},
    };
    vm_needed_terms needed = {{0}};
    for (size_t i = 0; i < VM_COUNT(choices); i++) {
        if (!vm_is_triangular(choices[i].structure))
            continue;
        int greater = choices[i].structure & VKMAT_LOWER ? choices[i].row : choices[i].column;
        int lesser = choices[i].row + choices[i].column - greater;
        needed.weight[greater] = (int8_t)(2 / spread[greater]);
        needed.weight[lesser] = (int8_t)(-2 / spread[lesser]);
        needed.constant = spread[lesser] - 1;
        break;
    }
    return needed;
}

vkmat_status vm_add_real_product(vm_composer *c, const vm_task *task, const vm_task *real)
{
    vkmat_gemm_args args = VKMAT_GEMM_ARGS(.a = real->a.view, .b = real->b.view, .c = real->c,
                                           .d = real->d.view, .alpha = &real->alpha.real,
                                           .beta = &real->beta.real, .accumulator = c->sum);
    vm_gemm_spec spec;
    VM_TRY(vm_gemm_resolve(&args, &spec));
    spec.needed = needed_terms(task, real);
    VM_TRY(vm_plan_gemm(c->job.plan, &spec, c->wishes));
    /* No blend after it takes its place as the main kernel. */
    c->job.main_computes = true;
    c->job.main_work = INT64_MAX;
    return VKMAT_OK;
}
