/* Planning the kernel in kernels/ops/blend.c. */
#include "ops/structured/task.h"

#include <string.h>

typedef struct blending {
    vm_blend_key key;
    uint32_t push[8], push_words;
    bool in_place;
} blending;

static void push_part(blending *s, double value)
{
    float single = (float)value;
    bool is_f64 = s->key.arithmetic == VKMAT_F64;
    memcpy(&s->push[s->push_words], is_f64 ? (const void *)&value : &single,
           is_f64 ? sizeof value : sizeof single);
    s->push_words += is_f64 ? 2 : 1;
}

static vm_scaling push_scalar(blending *s, vm_coefficient scalar)
{
    if (scalar.real == 1 && scalar.imaginary == 0)
        return VM_BY_ONE;
    if (scalar.real == 0 && (scalar.imaginary == 1 || scalar.imaginary == -1))
        return scalar.imaginary > 0 ? VM_BY_I : VM_BY_MINUS_I;
    push_part(s, scalar.real);
    if (scalar.imaginary == 0)
        return VM_BY_REAL;
    push_part(s, scalar.imaginary);
    return VM_BY_COMPLEX;
}

static vkmat_status dispatch(vm_op_job *job, const vm_piece *piece, const void *context)
{
    blending s = *(const blending *)context;
    vm_op_kernel kernel = {.name = "blend",
                           .emit = vm_emit_blend,
                           .key = &s.key.walk,
                           .key_size = sizeof s.key,
                           .push = s.push,
                           .push_size = s.push_words * (uint32_t)sizeof *s.push,
                           .cost = 1,
                           .computes = true,
                           .in_place = s.in_place};
    return vm_piece_dispatch(job, piece, &kernel);
}

static vkmat_view column_less_row(const vkmat_view *result)
{
    vkmat_view counter = {.type = VKMAT_I32, .rank = result->rank};
    memcpy(counter.shape, result->shape, sizeof counter.shape);
    counter.stride[result->rank - 2] = -1;
    counter.stride[result->rank - 1] = 1;
    return counter;
}

vkmat_status vm_add_blend(vm_composer *c, const vm_blend *blend)
{
    bool mirrors = blend->x.structure & VM_MIRRORED || blend->result.structure & VKMAT_RANK_2K;
    const vkmat_view terms[VM_BLENDED] = {vm_distinct_matrices(blend->result.view), blend->x.view,
                                          mirrors ? vkmat_transposed(blend->x.view) : blend->y,
                                          blend->c};
    blending s = {.key = {.arithmetic = c->sum,
                          .x_structure = blend->x.structure,
                          .structure = blend->result.structure,
                          .y_scaling = blend->y_scaling}};
    s.key.alpha = blend->x.view.type ? push_scalar(&s, blend->alpha) : VM_BY_ONE;
    s.key.beta = blend->c.type ? push_scalar(&s, blend->beta) : VM_BY_ONE;
    vkmat_view views[VM_BLENDED + 1];
    uint32_t count = 0;
    for (vm_blended term = 0; term < VM_BLENDED; term++) {
        if (!terms[term].type)
            continue;
        s.in_place |= count && vm_views_identical(&terms[term], terms);
        s.key.operand[term] = count;
        views[count] = terms[term];
        memcpy(views[count++].shape, terms->shape, sizeof terms->shape);
    }
    if ((blend->x.structure | blend->result.structure) & VM_TRIANGLE)
        views[count++] = column_less_row(terms);
    vm_grid grid = vm_grid_over(views, count, terms->rank);
    vm_grid_simplify(&grid, 0);
    vm_grid_limits cut = {vm_most_axes_of(&grid, s.push_words * sizeof *s.push),
                          vm_most_points(&c->job, 1, false), dispatch, &s};
    return vm_grid_cut(&c->job, &grid, &cut);
}
