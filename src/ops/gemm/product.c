#include "ops/gemm/product.h"

#include "base/arith.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <stdlib.h>
#include <string.h>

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

vkmat_view vm_dense_like(const vkmat_view *shape, vkmat_buffer *buffer, vkmat_type type,
                         int64_t multiple)
{
    vkmat_view view = {.buffer = buffer, .type = type, .rank = shape->rank};
    memcpy(view.shape, shape->shape, sizeof view.shape);
    view.stride[VM_COLUMN] = 1;
    view.stride[VM_ROW] = vm_round_up(view.shape[VM_COLUMN], multiple);
    int64_t stride = view.stride[VM_ROW] * view.shape[VM_ROW];
    for (uint32_t axis = VM_BATCH; axis < view.rank; stride *= view.shape[axis++])
        view.stride[axis] = stride;
    return view;
}

vkmat_view vm_distinct_members(const vm_product *product, vm_operand factor)
{
    vkmat_view members = product->view[factor];
    members.shape[VM_OUTER] = product->size[factor == VM_A ? VM_DIM_M : VM_DIM_N];
    for (uint32_t axis = VM_BATCH; axis < members.rank; axis++) {
        bool varies =
            members.stride[axis] || product->view[vm_zero_of(factor)].stride[axis] ||
            (product->scale_block[factor] && product->view[vm_scale_of(factor)].stride[axis]) ||
            (product->sparse_factor == factor && product->view[VM_POSITIONS].stride[axis]);
        members.shape[axis] = varies ? members.shape[axis] : 1;
    }
    return members;
}

vm_dimension vm_dimension_of(const vm_product *product, vm_operand operand, vm_axis axis)
{
    if (axis >= VM_BATCH)
        return VM_DIM_BATCH + axis - VM_BATCH;
    if (vm_is_like_d(operand))
        return axis == VM_ROW ? VM_DIM_M : VM_DIM_N;
    if (axis == VM_DEPTH)
        return VM_DIM_K;
    if (operand == VM_POSITIONS)
        operand = product->sparse_factor;
    return vm_factor_of(operand) == VM_A ? VM_DIM_M : VM_DIM_N;
}

/* ---- Batch axes ---- */

static void turn_to_kernel_axes(const vkmat_view *given, bool depth_first, vkmat_view *view)
{
    *view = (vkmat_view){given->buffer, given->host, given->offset, given->type, given->rank};
    for (uint32_t axis = 0; axis < given->rank; axis++) {
        uint32_t from = given->rank - 1 - (axis < VM_BATCH && !depth_first ? 1 - axis : axis);
        view->shape[axis] = given->shape[from];
        view->stride[axis] = given->stride[from];
    }
}

/* Whether the operand has this axis of D: all have the batch axes, and some the rows. */
static bool shares_axis(const vm_product *product, const vkmat_view *view, uint32_t axis)
{
    return axis != VM_ROW ||
           vm_dimension_of(product, (vm_operand)(view - product->view), VM_OUTER) == VM_DIM_M;
}

/* Whether a batch axis goes on where `inner` ends. If that is the rows, then it is a batch of
 * inputs against one matrix of weights, and so one product with more rows. */
static bool continues(vm_product *product, uint32_t outer, uint32_t inner)
{
    if (inner == VM_ROW && product->needed.weight[VM_DIM_M])
        return false;
    FOR_EACH_VIEW (product->view) {
        bool shares = shares_axis(product, view, inner);
        if (view->shape[outer] > 1 && (!shares || view->shape[inner] > 1) &&
            view->stride[outer] != (shares ? view->stride[inner] * view->shape[inner] : 0))
            return false;
    }
    return true;
}

static void merge(vm_product *product, uint32_t outer, uint32_t inner)
{
    FOR_EACH_VIEW (product->view) {
        if (shares_axis(product, view, inner) && view->shape[outer] > 1) {
            view->stride[inner] = view->stride[view->shape[inner] == 1 ? outer : inner];
            view->shape[inner] *= view->shape[outer];
        }
        view->rank--;
        for (uint32_t axis = outer; axis < view->rank; axis++) {
            view->shape[axis] = view->shape[axis + 1];
            view->stride[axis] = view->stride[axis + 1];
        }
        view->shape[view->rank] = view->stride[view->rank] = 0;
    }
}

static bool merge_any_axes(vm_product *product)
{
    uint32_t rank = product->view[VM_D].rank;
    for (uint32_t inner = VM_ROW; inner < rank; inner++) {
        for (uint32_t outer = VM_BATCH; inner != VM_COLUMN && outer < rank; outer++) {
            if (outer != inner && continues(product, outer, inner)) {
                merge(product, outer, inner);
                return true;
            }
        }
    }
    return false;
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

static void swap_numbers(int64_t *pair)
{
    int64_t held = pair[0];
    pair[0] = pair[1];
    pair[1] = held;
}

static void transpose(vm_product *product)
{
    swap_views(product->view, VM_A, VM_B);
    swap_views(product->view, VM_A_SCALE, VM_B_SCALE);
    swap_views(product->view, VM_A_ZERO, VM_B_ZERO);
    vm_encoding held = product->encoding[VM_A];
    product->encoding[VM_A] = product->encoding[VM_B];
    product->encoding[VM_B] = held;
    swap_numbers(product->line_phase);
    FOR_EACH_VIEW (product->view) {
        if (vm_is_like_d((vm_operand)(view - product->view))) {
            swap_numbers(view->shape);
            swap_numbers(view->stride);
        }
    }
    product->sparse_factor = VM_B;
    const int8_t *weight = product->needed.weight;
    product->needed = (vm_needed_terms){{weight[VM_DIM_N], weight[VM_DIM_M], weight[VM_DIM_K]},
                                        product->needed.constant};
}

/* ---- Types ---- */

static void choose_types(vm_product *product, int64_t scale_block)
{
    bool integers = true;
    for (vm_operand factor = VM_A; factor <= VM_B; factor++) {
        const vkmat_view *scale = &product->view[vm_scale_of(factor)];
        if (scale->type && scale->shape[VM_DEPTH] > 1)
            product->scale_block[factor] = scale_block;
        integers &= vm_type_is_integer(product->view[factor].type) &&
                    !vm_scale_group(product, factor) &&
                    !vm_product_has(product, vm_zero_of(factor));
    }
    bool narrow = vm_type(product->accumulator)->bits < 32;
    product->arithmetic = narrow ? VKMAT_F32 : product->accumulator;
    product->sum = integers ? VKMAT_I32 : product->arithmetic;
}

void vm_product_of(const vm_gemm_spec *spec, vm_product *product)
{
    *product = (vm_product){
        .encoding = {spec->encoding[VM_A], spec->encoding[VM_B]},
        .line_phase = {[VM_B] = spec->line_phase},
        .compute = spec->compute,
        .alpha = spec->alpha,
        .beta = spec->beta,
        .accumulator = spec->accumulator,
        .formula = vm_expression_present(&spec->formula.form) ? &spec->formula : NULL,
        .formula_type = spec->formula_type,
        .integer_relu = spec->integer_relu,
        .saturate = spec->saturate,
        .invariant = spec->batch_invariant,
        .b_line = spec->b_line,
        .needed = spec->needed,
    };
    vkmat_view *views = product->view;
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        if (spec->view[operand].type && vm_gemm_in_place(spec, operand))
            product->in_place |= 1U << operand;
        else if (spec->view[operand].type)
            turn_to_kernel_axes(&spec->view[operand], vm_factor_of(operand) == VM_B,
                                &views[operand]);
    while (merge_any_axes(product))
        continue;
    if (!product->invariant && better_transposed(&views[VM_D]))
        transpose(product);
    for (uint32_t axis = 0; axis < VM_AXIS_COUNT; axis++)
        product->size[vm_dimension_of(product, VM_D, axis)] =
            axis < views[VM_D].rank ? views[VM_D].shape[axis] : 1;
    product->size[VM_DIM_K] = spec->k;
    choose_types(product, spec->scale_block);
}

void vm_product_allow(vm_product *product, vkmat_type compute)
{
    product->compute = compute;
    for (vm_operand factor = VM_A; factor <= VM_B; factor++)
        product->encoding[factor].rounded = (uint8_t)vm_rounding_allowed(
            product->view, product->encoding, factor, product->scale_block[factor], compute);
}

/* ---- Pieces ---- */

int64_t vm_depth_granule(const vm_product *product)
{
    int64_t granule = vm_product_has(product, VM_POSITIONS) ? 4 : 1;
    for (const vm_encoding *e = product->encoding; e < product->encoding + 2; e++) {
        granule =
            vm_max(granule, vm_packs_along_k(*e) ? VM_WORD_NIBBLES : vm_format(e->format)->length);
        granule = vm_max(granule, e->rounded == VKMAT_I8 ? VM_ROUNDED_BLOCK : 1);
    }
    return granule;
}

/* Where the elements from `start` to `end` along K are stored. */
static vm_span stored_depth(const vm_product *product, vm_operand operand, int64_t start,
                            int64_t end)
{
    if (operand == VM_POSITIONS)
        return (vm_span){start / 4, vm_ceil_div(end, 4)};
    if (operand == product->sparse_factor && vm_product_has(product, VM_POSITIONS))
        return (vm_span){start / 4 * 2, vm_ceil_div(end, 4) * 2};
    vm_encoding encoding = product->encoding[vm_factor_of(operand)];
    if (operand <= VM_B && vm_packs_along_k(encoding))
        return (vm_span){start / VM_WORD_NIBBLES, end / VM_WORD_NIBBLES};
    if (operand <= VM_B)
        return (vm_span){vm_format_bytes(encoding.format, start),
                         vm_format_bytes(encoding.format, end)};
    int64_t block = product->scale_block[vm_factor_of(operand)];
    if (!block)
        return (vm_span){0, 1};
    return (vm_span){(start + product->scale_phase) / block,
                     vm_ceil_div(end + product->scale_phase, block)};
}

void vm_product_narrow(vm_product *product, vm_dimension dimension, int64_t start, int64_t count)
{
    int64_t end = vm_min(start + count, product->size[dimension]);
    if (end - start == product->size[dimension])
        return;
    FOR_EACH_VIEW (product->view) {
        vm_operand operand = (vm_operand)(view - product->view);
        uint32_t sharing = dimension < VM_DIM_K ? vm_lines_sharing(product->encoding, operand) : 1;
        int64_t phase = product->line_phase[vm_factor_of(operand)];
        vm_span kept = dimension == VM_DIM_K ? stored_depth(product, operand, start, end)
                                             : vm_stored_lines(sharing, phase, start, end - start);
        for (uint32_t axis = 0; axis < view->rank; axis++)
            if (vm_dimension_of(product, operand, axis) == dimension)
                *view = vm_view_narrow(*view, axis, kept.first, kept.end - kept.first);
    }
    product->size[dimension] = end - start;
    if (dimension < VM_DIM_BATCH)
        product->needed.constant += product->needed.weight[dimension] * start;
    if (dimension < VM_DIM_K && product->encoding[dimension].lines)
        product->line_phase[dimension] =
            (product->line_phase[dimension] + start) % product->encoding[dimension].lines;
    int64_t block = vm_max(product->scale_block[VM_A], product->scale_block[VM_B]);
    if (dimension == VM_DIM_K && block)
        product->scale_phase = (product->scale_phase + start) % block;
}
