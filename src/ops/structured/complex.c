/* A complex product is one real GEMM of four times the work, with the accuracy of the plain
 * formula. Seen as reals, a matrix whose rows are dense is twice as wide. One of the three matrices
 * has to be made twice as high too, and the planner takes the way that moves the least memory:
 *
 *     doubled B:     [M, 2K] x [2K, 2N] = [M, 2N]     B's rows are b[k], then i b[k]
 *     doubled sums:  [2M, K] x [K, 2N] = [2M, 2N]     the sums' rows are Re(a) B, then Im(a) B
 *
 * Doubling A is the first, for the transposed product. */
#include "ops/structured/task.h"

typedef struct recipe {
    vm_task task;
    bool doubles_sums;
} recipe;

/* Whether a GEMM can read or write it where it lies. A factor's conjugation is made up for. */
static bool is_usable(const vm_composer *c, const vm_marked *matrix)
{
    return matrix->view.type == c->working && vm_has_dense_rows(&matrix->view) &&
           !(matrix->structure & VM_TRIANGLE);
}

static bool is_usable_factor(const vm_composer *c, const vm_task *task, const vm_marked *factor,
                             bool transposed)
{
    vm_marked as_read = transposed ? vm_marked_transposed(*factor) : *factor;
    return is_usable(c, &as_read) && !vm_views_identical(&factor->view, &task->d.view);
}

/* Whether the GEMM's own epilogue can finish D. */
static bool writes_d(const vm_composer *c, const vm_task *task)
{
    return is_usable(c, &task->d) && task->alpha.imaginary == 0 &&
           (!task->c.type || (task->beta.imaginary == 0 && is_usable(c, &(vm_marked){task->c})));
}

static int64_t distinct_elements(const vm_marked *matrix)
{
    vkmat_view distinct = vm_distinct_matrices(matrix->view);
    return vm_view_count(&distinct);
}

/* The elements of scratch memory, each of which is written once and read again. */
static int64_t cost_of(const vm_composer *c, const recipe *r)
{
    const vm_task *task = &r->task;
    int64_t a = distinct_elements(&task->a) * !is_usable_factor(c, task, &task->a, r->doubles_sums);
    int64_t b = distinct_elements(&task->b);
    int64_t d = distinct_elements(&task->d);
    if (r->doubles_sums)
        return a + b * !is_usable_factor(c, task, &task->b, false) + 2 * d;
    return a + 2 * b + d * !writes_d(c, task);
}

static recipe cheapest(const vm_composer *c, const vm_task *task)
{
    recipe best = {*task};
    /* A rank-2k update has another use for the second term of its blend. */
    int ways = task->d.structure & VKMAT_RANK_2K ? 2 : 4;
    for (int way = 1; way < ways; way++) {
        recipe other = {way % 2 ? vm_task_transposed(task) : *task, way >= 2};
        if (cost_of(c, &other) < cost_of(c, &best))
            best = other;
    }
    return best;
}

int64_t vm_complex_scratch(const vm_composer *c, const vm_task *task)
{
    recipe best = cheapest(c, task);
    return cost_of(c, &best) * (vkmat_type_bits(c->working) / 8);
}

/* ---- Views ---- */

static vkmat_view as_reals(vkmat_view view)
{
    if (!view.type)
        return view;
    view = vm_view_part(view, 0);
    view.shape[view.rank - 1] *= 2;
    view.stride[view.rank - 1] = 1;
    return view;
}

static vkmat_view every_other_row(vkmat_view view, int64_t first)
{
    uint32_t rows = view.rank - 2;
    view.offset += first * view.stride[rows];
    view.shape[rows] /= 2;
    view.stride[rows] *= 2;
    return view;
}

/* Leaves it with dense rows, and no structure but conjugation. */
static vkmat_status make_usable(vm_composer *c, bool is_already, vm_marked *factor)
{
    if (is_already)
        return VKMAT_OK;
    vm_marked given = *factor;
    factor->structure = 0;
    return vm_write_out(c, &given, c->working, &factor->view);
}

/* ---- The two ways ---- */

/* (x + i y) b is x b + y (i b), and with A conjugated it is x b + y (-i b). */
static vkmat_status double_rows(vm_composer *c, const vm_marked *b, bool conjugates_a,
                                vkmat_view *doubled)
{
    VM_TRY(vm_scratch_matrices(c, &b->view, c->working, 2 * vm_rows(&b->view), vm_columns(&b->view),
                               doubled));
    VM_TRY(vm_add_blend(c, &(vm_blend){{every_other_row(*doubled, 0)}, *b, {1}}));
    return vm_add_blend(
        c, &(vm_blend){{every_other_row(*doubled, 1)}, *b, {0, conjugates_a ? -1 : 1}});
}

static vkmat_status add_with_doubled_b(vm_composer *c, const vm_task *task)
{
    vm_marked a = task->a;
    VM_TRY(make_usable(c, is_usable_factor(c, task, &a, false), &a));
    vkmat_view b;
    VM_TRY(double_rows(c, &task->b, a.structure & VKMAT_CONJUGATE, &b));
    const vkmat_view *d = &task->d.view;
    vm_task real = {{as_reals(a.view)}, {as_reals(b)}, .alpha = {1}};
    if (writes_d(c, task))
        return vm_add_real_product(
            c, task,
            &(vm_task){real.a, real.b, {as_reals(*d)}, as_reals(task->c), task->alpha, task->beta});
    vm_blend finish = vm_finishing(task, (vkmat_view){0});
    VM_TRY(vm_scratch_matrices(c, d, c->working, vm_rows(d), vm_columns(d), &finish.x.view));
    real.d.view = as_reals(finish.x.view);
    VM_TRY(vm_add_real_product(c, task, &real));
    return vm_add_blend(c, &finish);
}

/* A B is Re(A) B + i Im(A) B. Conjugating B conjugates both terms, and A negates the second. */
static vkmat_status add_with_doubled_sums(vm_composer *c, const vm_task *task)
{
    vm_marked a = vm_marked_transposed(task->a);
    vm_marked b = task->b;
    VM_TRY(make_usable(c, is_usable_factor(c, task, &task->a, true), &a));
    VM_TRY(make_usable(c, is_usable_factor(c, task, &task->b, false), &b));
    const vkmat_view *d = &task->d.view;
    vkmat_view sums;
    VM_TRY(vm_scratch_matrices(c, d, c->working, 2 * vm_rows(d), vm_columns(d), &sums));
    VM_TRY(vm_add_real_product(c, task,
                               &(vm_task){{vkmat_transposed(as_reals(a.view))},
                                          {as_reals(b.view)},
                                          {as_reals(sums)},
                                          .alpha = {1}}));
    vm_blend finish = vm_finishing(task, every_other_row(sums, 0));
    finish.x.structure = b.structure;
    finish.y = every_other_row(sums, 1);
    finish.y_scaling = a.structure & VKMAT_CONJUGATE ? VM_BY_MINUS_I : VM_BY_I;
    return vm_add_blend(c, &finish);
}

vkmat_status vm_add_complex_product(vm_composer *c, const vm_task *task)
{
    recipe best = cheapest(c, task);
    return best.doubles_sums ? add_with_doubled_sums(c, &best.task)
                             : add_with_doubled_b(c, &best.task);
}
