/* The triangular solve, by halves. For a lower triangle:
 *
 *     solve A11 X1 = X1;   X2 -= A21 X1;   solve A22 X2 = X2
 *
 * until a triangle is small enough to substitute with. Nearly all the work is in the products. No
 * block is inverted, which would be quicker, but is not backward stable. */
#include "base/arith.h"
#include "ops/structured/task.h"

#include <stdlib.h>

enum { X, TRIANGLE };

/* Below this size, a product between two halves is too little work for its dispatch. */
enum { SMALL_ROWS = 64 };

static vkmat_view rows_of(const vkmat_view *view, vm_span rows)
{
    return vm_view_narrow(*view, view->rank - 2, rows.first, rows.end - rows.first);
}

static vkmat_view block_of(const vkmat_view *view, vm_span rows, vm_span columns)
{
    return vm_view_narrow(rows_of(view, rows), view->rank - 1, columns.first,
                          columns.end - columns.first);
}

/* ---- Substitution ---- */

static uint32_t stride_of(const vkmat_view *core, uint32_t axis)
{
    return core->shape[axis] > 1 ? (uint32_t)core->stride[axis] : 0;
}

static vkmat_status dispatch(vm_op_job *job, const vm_piece *piece, const void *context)
{
    const vkmat_view *core = piece->grid.core;
    int64_t rows = core[X].shape[0];
    vm_substitute_key key = {.structure = *(const uint32_t *)context};
    vm_substitute_push push = {(uint32_t)rows, stride_of(&core[X], 0),
                               stride_of(&core[TRIANGLE], 0), stride_of(&core[TRIANGLE], 1)};
    vm_op_kernel kernel = {.name = "substitute",
                           .emit = vm_emit_substitute,
                           .key = &key.walk,
                           .key_size = sizeof key,
                           .push = &push,
                           .push_size = sizeof push,
                           .cost = rows * rows,
                           .computes = true,
                           .in_place = true,
                           .one_point = true};
    return vm_piece_dispatch(job, piece, &kernel);
}

/* What one point touches: the last `rank` axes of a view, reversed for an upper triangle. */
static vkmat_view core_of(const vkmat_view *view, uint32_t rank, bool reversed)
{
    vkmat_view core = {view->buffer, .offset = view->offset, view->type, rank};
    for (uint32_t axis = 0; axis < rank; axis++) {
        int64_t stride = view->stride[view->rank - rank + axis];
        core.shape[axis] = view->shape[view->rank - rank + axis];
        core.stride[axis] = reversed ? -stride : stride;
        core.offset += reversed ? (core.shape[axis] - 1) * stride : 0;
    }
    return core;
}

static vkmat_status substitute(vm_composer *c, const vm_marked *a, const vkmat_view *x)
{
    uint32_t point_axes = x->rank - 1; /* the batch, and X's columns */
    vkmat_view views[2] = {vkmat_transposed(*x), a->view};
    views[TRIANGLE].stride[point_axes - 1] = 0;
    views[TRIANGLE].shape[point_axes - 1] = vm_columns(x);
    vm_grid grid = vm_grid_over(views, 2, point_axes);
    grid.core[X] = core_of(&views[X], 1, a->structure & VKMAT_UPPER);
    grid.core[TRIANGLE] = core_of(&a->view, 2, a->structure & VKMAT_UPPER);
    vm_grid_simplify(&grid, X);
    uint32_t structure = a->structure & (VKMAT_UNIT_DIAGONAL | VKMAT_CONJUGATE);
    int64_t groups = (int64_t)c->job.device->target.limit[VM_maxComputeWorkGroupCountX];
    int64_t most = vm_most_points(&c->job, vm_rows(x) * vm_rows(x), false);
    vm_grid_limits cut = {vm_most_axes(2, sizeof(vm_substitute_push)),
                          vm_min(most, groups * VM_SMALLEST_WORKGROUP), dispatch, &structure};
    return vm_grid_cut(&c->job, &grid, &cut);
}

static bool is_small(const vm_composer *c, const vkmat_view *a, const vkmat_view *x)
{
    int64_t steps = vm_rows(x) - 1;
    int64_t a_step = llabs(a->stride[a->rank - 2]) + llabs(a->stride[a->rank - 1]);
    return steps < SMALL_ROWS && steps * a_step < vm_longest_core(&c->job, a->type) &&
           steps * llabs(x->stride[x->rank - 2]) < vm_longest_core(&c->job, x->type);
}

/* ---- Halves ---- */

/* Where the triangle is cut: at a multiple of a small one's size, so that few of those are partial
 * and the blocks stay aligned. */
static int64_t middle_of(int64_t size)
{
    return size <= SMALL_ROWS ? size / 2 : vm_round_up(size / 2, SMALL_ROWS);
}

static vkmat_status solve_in_place(vm_composer *c, const vm_marked *a, const vkmat_view *x);

/* Only the largest product is explained. */
static vkmat_status solve_half(vm_composer *c, const vm_marked *a, const vkmat_view *x,
                               vm_span half)
{
    vkmat_view rows = rows_of(x, half);
    bool was_aside = vm_plan_set_aside(c->job.plan, true);
    vkmat_status status =
        solve_in_place(c, &(vm_marked){block_of(&a->view, half, half), a->structure}, &rows);
    vm_plan_set_aside(c->job.plan, was_aside);
    return status;
}

static vkmat_status solve_in_place(vm_composer *c, const vm_marked *a, const vkmat_view *x)
{
    if (is_small(c, &a->view, x))
        return substitute(c, a, x);
    int64_t middle = middle_of(vm_rows(x));
    const vm_span halves[2] = {{0, middle}, {middle, vm_rows(x)}};
    vm_span first = halves[a->structure & VKMAT_UPPER ? 1 : 0];
    vm_span second = halves[a->structure & VKMAT_UPPER ? 0 : 1];
    VM_TRY(solve_half(c, a, x, first));
    VM_TRY(vm_add_product(
        c, &(vm_task){{block_of(&a->view, second, first), a->structure & VKMAT_CONJUGATE},
                      {rows_of(x, first)},
                      {rows_of(x, second)},
                      rows_of(x, second),
                      {-1},
                      {1}}));
    return solve_half(c, a, x, second);
}

vkmat_status vm_add_solve(vm_composer *c, const vm_task *given)
{
    const vm_task task = given->a.structure & VKMAT_INVERSE ? *given : vm_task_transposed(given);
    const vkmat_view *d = &task.d.view;
    /* A narrower D is rounded once, at the end. */
    vkmat_view x = *d;
    if (d->type != c->working)
        VM_TRY(vm_scratch_matrices(c, d, c->working, vm_rows(d), vm_columns(d), &x));
    bool is_ready = vm_views_identical(&task.b.view, &x) && !task.b.structure &&
                    task.alpha.real == 1 && task.alpha.imaginary == 0;
    if (!is_ready)
        VM_TRY(vm_add_blend(c, &(vm_blend){{x}, task.b, task.alpha}));
    vm_text_append(vm_plan_explanation(c->job.plan),
                   "solve: by halves, down to substitution in %d rows\n", SMALL_ROWS);
    c->job.main_work = 0;
    VM_TRY(solve_in_place(c, &task.a, &x));
    c->job.main_work = INT64_MAX;
    return d->type == c->working ? VKMAT_OK : vm_add_blend(c, &(vm_blend){task.d, {x}, {1}});
}
