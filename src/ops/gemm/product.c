#include "ops/gemm/product.h"

#include "base/arith.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <stdlib.h>

/* With no more rows than this, a product is limited by reading B, whatever D's layout. */
enum { FEW_ROWS = 16 };

/* Declares `view`, which goes through the present ones. */
#define FOR_EACH_VIEW(views)                                                                       \
    for (vkmat_view *view = (views); view < (views) + VM_OPERAND_COUNT; view++)                    \
        if (view->type)

vm_axis vm_fast_axis(const vkmat_view *view)
{
    int64_t outer = view->shape[VM_OUTER] > 1 ? llabs(view->stride[VM_OUTER]) : 0;
    int64_t inner = view->shape[VM_DEPTH] > 1 ? llabs(view->stride[VM_DEPTH]) : 0;
    return outer != 0 && (inner == 0 || outer < inner) ? VM_OUTER : VM_DEPTH;
}

vkmat_view vm_without_broadcasts(vkmat_view view)
{
    for (uint32_t axis = 0; axis < view.rank; axis++)
        if (view.stride[axis] == 0)
            view.shape[axis] = vm_min(view.shape[axis], 1);
    return view;
}

int64_t vm_distinct_bytes(const vkmat_view *view)
{
    vkmat_view distinct = vm_without_broadcasts(*view);
    return vm_ceil_div(vm_view_count(&distinct) * vm_type(view->type)->bits, 8);
}

/* ---- Batch axes ---- */

static bool continues(const vkmat_view *view, uint32_t outer, uint32_t inner)
{
    return view->shape[outer] == 1 || view->shape[inner] == 1 ||
           view->stride[outer] == view->stride[inner] * view->shape[inner];
}

static void merge(vkmat_view *view, uint32_t outer, uint32_t inner)
{
    if (view->shape[inner] == 1)
        view->stride[inner] = view->stride[outer];
    view->shape[inner] *= view->shape[outer];
    view->shape[outer] = 1;
}

static void merge_batch_axes(vkmat_view *views)
{
    uint32_t batch_axes = views[VM_D].rank - 2;
    for (uint32_t outer = 0; outer + 1 < batch_axes; outer++) {
        bool mergeable = true;
        FOR_EACH_VIEW (views)
            mergeable &= continues(view, outer, outer + 1);
        FOR_EACH_VIEW (views)
            if (mergeable)
                merge(view, outer, outer + 1);
    }
}

/* The longest batch axis goes to the kernel, and the others become repeats. */
static void keep_one_batch_axis(vkmat_view *views, vm_repeats *repeats)
{
    uint32_t batch_axes = views[VM_D].rank - 2;
    uint32_t longest = 0;
    for (uint32_t axis = 1; axis < batch_axes; axis++)
        if (views[VM_D].shape[axis] > views[VM_D].shape[longest])
            longest = axis;
    *repeats = (vm_repeats){0};
    FOR_EACH_VIEW (views) {
        vkmat_view all = *view;
        *view = (vkmat_view){
            all.buffer,
            all.host,
            all.offset,
            all.type,
            3,
            {batch_axes ? all.shape[longest] : 1, all.shape[batch_axes], all.shape[batch_axes + 1]},
            {batch_axes ? all.stride[longest] : 0, all.stride[batch_axes],
             all.stride[batch_axes + 1]},
        };
        all.rank = batch_axes;
        all.offset = 0;
        all.shape[longest] = 1;
        repeats->offsets[view - views] = all;
    }
    repeats->count = vm_view_count(&repeats->offsets[VM_D]);
}

vm_product vm_product_repeated(const vm_product *product, const vm_repeats *repeats, int64_t index)
{
    vm_product repeated = *product;
    FOR_EACH_VIEW (repeated.view)
        view->offset += vm_view_offset_at(&repeats->offsets[view - repeated.view], index);
    return repeated;
}

vm_dimension vm_dimension_of(const vm_product *product, vm_operand operand, vm_axis axis)
{
    if (axis == VM_BATCH)
        return VM_DIM_BATCH;
    if (operand == VM_C || operand == VM_BIAS || operand == VM_D)
        return axis == VM_ROW ? VM_DIM_M : VM_DIM_N;
    if (axis == VM_DEPTH)
        return VM_DIM_K;
    if (operand == VM_POSITIONS)
        operand = product->sparse_factor;
    return operand == VM_A || operand == VM_A_SCALE ? VM_DIM_M : VM_DIM_N;
}

/* A batch of inputs against one matrix of weights is one product with more rows. */
static void fold_batch_into_rows(vm_product *product)
{
    bool has_rows[VM_OPERAND_COUNT] = {0};
    FOR_EACH_VIEW (product->view) {
        vm_operand operand = (vm_operand)(view - product->view);
        has_rows[operand] = vm_dimension_of(product, operand, VM_OUTER) == VM_DIM_M;
        if (has_rows[operand] ? !continues(view, VM_BATCH, VM_OUTER) : view->stride[VM_BATCH] != 0)
            return;
    }
    FOR_EACH_VIEW (product->view) {
        if (has_rows[view - product->view])
            merge(view, VM_BATCH, VM_OUTER);
        view->shape[VM_BATCH] = 1;
    }
}

/* ---- Orientation ---- */

static bool better_transposed(const vkmat_view *d)
{
    int64_t m = d->shape[VM_ROW];
    int64_t n = d->shape[VM_COLUMN];
    return vm_min(m, n) <= FEW_ROWS && m != n ? n < m : vm_fast_axis(d) == VM_ROW;
}

static void swap_views(vkmat_view *views, vm_operand x, vm_operand y)
{
    vkmat_view held = views[x];
    views[x] = views[y];
    views[y] = held;
}

static void transpose(vm_product *product, vm_repeats *repeats)
{
    vkmat_view *lists[] = {product->view, repeats->offsets};
    for (size_t i = 0; i < VM_COUNT(lists); i++) {
        swap_views(lists[i], VM_A, VM_B);
        swap_views(lists[i], VM_A_SCALE, VM_B_SCALE);
    }
    product->view[VM_C] = vkmat_transposed(product->view[VM_C]);
    product->view[VM_BIAS] = vkmat_transposed(product->view[VM_BIAS]);
    product->view[VM_D] = vkmat_transposed(product->view[VM_D]);
    product->sparse_factor = VM_B;
}

/* ---- Types ---- */

static void choose_types(vm_product *product, int64_t scale_block)
{
    bool integers = true;
    for (vm_operand factor = VM_A; factor <= VM_B; factor++) {
        const vkmat_view *scale = &product->view[vm_scale_of(factor)];
        if (scale->type && scale->shape[VM_DEPTH] > 1)
            product->scale_block[factor] = scale_block;
        integers &= vm_type_is_integer(product->view[factor].type) && !product->scale_block[factor];
    }
    bool narrow = vm_type(product->accumulator)->bits < 32;
    product->arithmetic = narrow ? VKMAT_F32 : product->accumulator;
    product->sum = integers ? VKMAT_I32 : product->arithmetic;
}

void vm_product_of(const vm_gemm_spec *spec, vm_product *product, vm_repeats *repeats)
{
    *product = (vm_product){
        .alpha = spec->alpha,
        .beta = spec->beta,
        .accumulator = spec->accumulator,
        .activation = spec->activation,
        .saturate = spec->saturate,
    };
    vkmat_view *views = product->view;
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++) {
        bool depth_first = operand == VM_B || operand == VM_B_SCALE;
        views[operand] = depth_first ? vkmat_transposed(spec->view[operand]) : spec->view[operand];
    }
    merge_batch_axes(views);
    keep_one_batch_axis(views, repeats);
    fold_batch_into_rows(product);
    if (better_transposed(&views[VM_D]))
        transpose(product, repeats);
    for (vm_axis axis = VM_BATCH; axis <= VM_COLUMN; axis++)
        product->size[axis] = views[VM_D].shape[axis];
    product->size[VM_DIM_K] = spec->k;
    choose_types(product, spec->scale_block);
}

/* ---- Pieces ---- */

/* Where the elements from `start` to `end` along K are stored. */
static vm_span stored_depth(const vm_product *product, vm_operand operand, int64_t start,
                            int64_t end)
{
    if (operand == VM_POSITIONS)
        return (vm_span){start / 4, vm_ceil_div(end, 4)};
    if (operand == product->sparse_factor && vm_product_has(product, VM_POSITIONS))
        return (vm_span){start / 4 * 2, vm_ceil_div(end, 4) * 2};
    if (operand <= VM_B)
        return (vm_span){start, end};
    int64_t block = product->scale_block[operand == VM_A_SCALE ? VM_A : VM_B];
    if (!block)
        return (vm_span){0, 1};
    return (vm_span){(start + product->scale_phase) / block,
                     vm_ceil_div(end + product->scale_phase, block)};
}

void vm_product_narrow(vm_product *product, vm_dimension dimension, int64_t start, int64_t count)
{
    int64_t end = vm_min(start + count, product->size[dimension]);
    FOR_EACH_VIEW (product->view) {
        vm_operand operand = (vm_operand)(view - product->view);
        vm_span kept = dimension == VM_DIM_K ? stored_depth(product, operand, start, end)
                                             : (vm_span){start, end};
        for (vm_axis axis = VM_BATCH; axis <= VM_DEPTH; axis++)
            if (vm_dimension_of(product, operand, axis) == dimension)
                *view = vm_view_narrow(*view, axis, kept.first, kept.end - kept.first);
    }
    product->size[dimension] = end - start;
    int64_t block = vm_max(product->scale_block[VM_A], product->scale_block[VM_B]);
    if (dimension == VM_DIM_K && block)
        product->scale_phase = (product->scale_phase + start) % block;
}
