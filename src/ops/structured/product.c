/* A structured factor is written out in full, and a structured result is blended from its sums.
 * Both cost the square of the size, beside a GEMM that costs its cube and skips what it can. */
#include "base/arith.h"
#include "ops/structured/task.h"
#include "runtime/staging.h"

#include <inttypes.h>

enum { SHORTEST_PANEL = 128 };

static bool needs_copy(const vm_marked *factor, const vm_task *task)
{
    return factor->structure || vm_views_identical(&factor->view, &task->d.view);
}

/* A type that nothing is rounded to has no zero for the other triangle. */
static vkmat_type type_of_copy(const vm_marked *factor)
{
    return vm_type_takes_results(factor->view.type) ? factor->view.type : VKMAT_F32;
}

/* The copy keeps the factor's type and order, and so the kernels that suit them. */
static vkmat_status make_plain(vm_composer *c, const vm_task *task, vm_marked *factor)
{
    if (!needs_copy(factor, task))
        return VKMAT_OK;
    bool turns = vm_is_by_columns(&factor->view);
    vm_marked given = turns ? vm_marked_transposed(*factor) : *factor;
    vkmat_view dense;
    VM_TRY(vm_write_out(c, &given, type_of_copy(&given), &dense));
    *factor = (vm_marked){turns ? vkmat_transposed(dense) : dense};
    return VKMAT_OK;
}

static vkmat_status add_real_product(vm_composer *c, const vm_task *given)
{
    const vm_task task = vm_is_by_columns(&given->d.view) ? vm_task_transposed(given) : *given;
    vm_task plain = task;
    VM_TRY(make_plain(c, &task, &plain.a));
    VM_TRY(make_plain(c, &task, &plain.b));
    if (!task.d.structure)
        return vm_add_real_product(c, &task, &plain);
    plain = (vm_task){plain.a, plain.b, .alpha = {1}};
    const vkmat_view *d = &task.d.view;
    VM_TRY(vm_scratch_matrices(c, d, c->sum, vm_rows(d), vm_columns(d), &plain.d.view));
    VM_TRY(vm_add_real_product(c, &task, &plain));
    vm_blend finish = vm_finishing(&task, plain.d.view);
    return vm_add_blend(c, &finish);
}

/* ---- Panels, which bound the scratch memory ---- */

static int64_t bytes_of(vkmat_view view, vkmat_type type)
{
    view = vm_distinct_matrices(view);
    return vm_view_count(&view) * vm_ceil_div(vkmat_type_bits(type), 8);
}

static int64_t scratch_for(const vm_composer *c, const vm_task *task)
{
    if (vm_type_is_complex(c->working))
        return vm_complex_scratch(c, task);
    return needs_copy(&task->a, task) * bytes_of(task->a.view, type_of_copy(&task->a)) +
           needs_copy(&task->b, task) * bytes_of(task->b.view, type_of_copy(&task->b)) +
           !!task->d.structure * bytes_of(task->d.view, c->sum);
}

static vm_task panel_of(const vm_task *task, uint32_t axis, int64_t start, int64_t count)
{
    vm_task panel = *task;
    uint32_t rows = task->d.view.rank - 2;
    if (axis <= rows)
        panel.a.view = vm_view_narrow(task->a.view, axis, start, count);
    if (axis != rows)
        panel.b.view = vm_view_narrow(task->b.view, axis, start, count);
    if (task->c.type)
        panel.c = vm_view_narrow(task->c, axis, start, count);
    panel.d.view = vm_view_narrow(task->d.view, axis, start, count);
    return panel;
}

/* 0 if the axis cannot be cut: a triangle stays whole. */
static int64_t first_half(const vm_task *task, uint32_t axis)
{
    const vkmat_view *d = &task->d.view;
    if (axis + 2 < d->rank)
        return d->shape[axis] / 2;
    const vm_marked *factor = axis + 2 == d->rank ? &task->a : &task->b;
    if ((factor->structure | task->d.structure) & VM_TRIANGLE)
        return 0;
    return d->shape[axis] / 2 / SHORTEST_PANEL * SHORTEST_PANEL;
}

/* The axis of D whose halving saves most, if that is a tenth; else D's rank. */
static uint32_t axis_to_cut(const vm_composer *c, const vm_task *task)
{
    const vkmat_device *device = c->job.device;
    const vkmat_view *d = &task->d.view;
    int64_t least = scratch_for(c, task);
    if ((uint64_t)least <= vm_panel_budget(device) &&
        (uint64_t)least <= device->target.limit[VM_maxMemoryAllocationSize] / 2)
        return d->rank;
    least -= least / 10;
    uint32_t best = d->rank;
    for (uint32_t axis = 0; axis < d->rank; axis++) {
        int64_t half = first_half(task, axis);
        vm_task rest = panel_of(task, axis, half, d->shape[axis] - half);
        int64_t bytes = scratch_for(c, &rest);
        if (half && bytes < least) {
            least = bytes;
            best = axis;
        }
    }
    return best;
}

static vkmat_status add_halves(vm_composer *c, const vm_task *task, uint32_t axis)
{
    int64_t half = first_half(task, axis);
    vm_task panel = panel_of(task, axis, 0, half);
    VM_TRY(vm_add_product(c, &panel));
    panel = panel_of(task, axis, half, task->d.view.shape[axis] - half);
    bool was_aside = vm_plan_set_aside(c->job.plan, true);
    vkmat_status status = vm_add_product(c, &panel);
    vm_plan_set_aside(c->job.plan, was_aside);
    return status;
}

vkmat_status vm_add_product(vm_composer *c, const vm_task *task)
{
    uint32_t axis = axis_to_cut(c, task);
    if (axis < task->d.view.rank)
        return add_halves(c, task, axis);
    vm_plan_mark before = vm_plan_mark_of(c->job.plan);
    VM_TRY(vm_type_is_complex(c->working) ? vm_add_complex_product(c, task)
                                          : add_real_product(c, task));
    vm_plan_reuse_scratch(c->job.plan, before);
    return VKMAT_OK;
}

vkmat_status vm_plan_structured(vkmat_plan *plan, const vm_gemm_spec *spec,
                                const vm_gemm_wishes *wishes)
{
    vkmat_device *device = vm_plan_device(plan);
    if (device->is_reference || spec->batch == 0)
        return vm_plan_gemm(plan, spec, wishes);
    VM_TRY(vm_check_gemm_wishes(device, spec->accumulator, wishes));
    const vkmat_view *view = spec->view;
    vkmat_type sum = spec->accumulator;
    vm_composer c = {{device, plan},
                     wishes,
                     sum,
                     vm_type_is_complex(view[VM_D].type) ? vm_complex_of(sum) : sum};
    vm_task task = {{view[VM_A], spec->structure[VM_A]},  {view[VM_B], spec->structure[VM_B]},
                    {view[VM_D], spec->d_structure},      view[VM_C],
                    {spec->alpha, spec->alpha_imaginary}, {spec->beta, spec->beta_imaginary}};
    if (spec->k == 0) {
        vm_blend finish = vm_finishing(&task, (vkmat_view){0});
        return vm_add_blend(&c, &finish);
    }
    bool solves = (task.a.structure | task.b.structure) & VKMAT_INVERSE;
    return solves ? vm_add_solve(&c, &task) : vm_add_product(&c, &task);
}
