#include "ops/gemm/step.h"

#include "base/arith.h"
#include "kernels/expression.h"
#include "tensor/type.h"
#include "tensor/view.h"

#include <string.h>

typedef struct dispatch {
    const vkmat_device *device;
    const vm_gemm_step *step;
    vm_gemm_key key;
    uint32_t words[VM_WORD_COUNT];
    vm_bound_range ranges[VM_OPERAND_COUNT];
    uint32_t range_count;
} dispatch;

static int64_t stride_of(const vkmat_view *view, vm_axis axis)
{
    return view->shape[axis] > 1 ? view->stride[axis] : 0;
}

static bool is_aligned(const vkmat_view *view, const vm_range *range, uint32_t first)
{
    int64_t vector = 128 / vm_type(view->type)->bits;
    vm_axis fast = vm_fast_axis(view);
    bool aligned = stride_of(view, fast) == 1 && first % vector == 0 && range->size % 16 == 0;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        aligned &= axis == fast || stride_of(view, axis) % vector == 0;
    return aligned;
}

/* The largest power of two, up to a vector, that divides the start of every block. */
static uint8_t block_alignment(const vkmat_view *view, vkmat_format format, uint32_t first)
{
    uint32_t starts = 16 | first | vm_format(format)->bytes;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        starts |= axis == VM_DEPTH ? 0 : (uint32_t)stride_of(view, axis);
    return (uint8_t)(starts & -starts);
}

static bool moves_by_tensor(const vm_gemm_key *key)
{
    return key->pass == VM_PASS_MULTIPLY &&
           vm_traits(&key->tiling)->multiplier == VM_BY_WORKGROUP_MATRIX;
}

static bool has_narrow_loads(const vkmat_target *target, uint32_t bits)
{
    const bool *has = target->has;
    return bits >= 32 || (bits == 16 && has[VM_shaderInt16] && has[VM_storageBuffer16BitAccess]) ||
           (bits == 8 && has[VM_shaderInt8] && has[VM_storageBuffer8BitAccess]);
}

static bool has_address(const dispatch *d, vm_operand operand)
{
    const vkmat_view *view = &d->step->piece->view[operand];
    return vm_buffer_address(view->buffer) &&
           has_narrow_loads(&d->device->target, vm_type(view->type)->bits);
}

/* A window on 4-bit elements, one for every `spacing` along K, starts each step at a whole word. */
static bool steps_by_words(const dispatch *d, vm_operand operand, uint32_t spacing)
{
    const vkmat_view *view = &d->step->piece->view[operand];
    uint32_t starts = d->words[vm_word_of(operand)] | d->key.tiling.k / spacing;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        starts |= axis == VM_DEPTH ? 0 : (uint32_t)stride_of(view, axis);
    return vm_type(view->type)->bits == 4 && starts % VM_WORD_NIBBLES == 0 &&
           stride_of(view, VM_DEPTH) == 1 && vm_buffer_address(view->buffer);
}

/* The factor and what is read with it, a bit for each, or 0 if lanes.c cannot read them. */
static uint32_t operands_by_lane(const dispatch *d, vm_operand factor)
{
    const vm_gemm_key *key = &d->key;
    uint32_t lanes = key->tiling.columns;
    vm_operand scale = vm_scale_of(factor);
    vm_operand zero = vm_zero_of(factor);
    bool sparse = vm_is_sparse(key, factor);
    bool scaled = key->scale_block[factor] != 0;
    bool shifted = vm_key_has(key, zero);
    if ((lanes != 4 && lanes != 8) || key->scale_run < lanes || key->encoding[factor].packing ||
        key->tiling.k % vm_format(key->encoding[factor].format)->length)
        return 0;
    if (!(has_address(d, factor) || steps_by_words(d, factor, sparse ? 2 : 1)) ||
        (sparse && !steps_by_words(d, VM_POSITIONS, 4)) || (scaled && !has_address(d, scale)) ||
        (shifted && !has_address(d, zero)))
        return 0;
    return 1u << factor | (uint32_t)sparse << VM_POSITIONS | (uint32_t)scaled << scale |
           (uint32_t)shifted << zero;
}

/* A window reaches stored elements at fixed offsets, so they must lie side by side. */
static uint32_t operands_by_address(const dispatch *d, vm_operand factor)
{
    const vm_tiling *tiling = &d->key.tiling;
    const vm_product *piece = d->step->piece;
    if (d->step->pass != VM_PASS_MULTIPLY || !tiling->uniform)
        return 0;
    if (tiling->packed)
        return 1u << factor;
    bool along_k = vm_traits(tiling)->workers_along_k;
    bool across_n = !along_k && factor == VM_B;
    if (stride_of(&piece->view[factor], across_n ? VM_OUTER : VM_DEPTH) != 1 ||
        piece->size[VM_DIM_K] < tiling->k || (across_n && piece->size[VM_DIM_N] < tiling->n))
        return 0;
    if (vm_factor_is_plain(&d->key, factor) && has_address(d, factor))
        return 1u << factor;
    return along_k ? operands_by_lane(d, factor) : 0;
}

static uint32_t binding_for(dispatch *d, const vm_range *range, bool read_only)
{
    for (uint32_t i = 0; i < d->range_count; i++)
        if (range->buffer == d->step->gathered && d->ranges[i].range.buffer == range->buffer)
            return i;
    d->ranges[d->range_count] = (vm_bound_range){0, d->range_count, *range, read_only};
    return d->range_count++;
}

static vkmat_status bind(dispatch *d, vm_operand operand)
{
    const vkmat_view *view = &d->step->piece->view[operand];
    vm_range range = {view->buffer, 0, vkmat_buffer_size(view->buffer)};
    uint32_t first = (uint32_t)view->offset;
    if (view->buffer != d->step->gathered && !vm_view_range(d->device, view, &range, &first))
        return vm_unsupported("a piece of %s exceeds maxStorageBufferRange",
                              vm_operand_name(operand));
    vm_operand_layout *layout = &d->key.layout[operand];
    uint32_t *words = &d->words[vm_word_of(operand)];
    layout->type = (uint8_t)view->type;
    layout->binding = (uint8_t)binding_for(d, &range, operand != VM_D);
    layout->fast_axis = (uint8_t)vm_fast_axis(view);
    layout->aligned = is_aligned(view, &range, first);
    if (operand <= VM_B && (d->key.encoding[operand].format || d->key.encoding[operand].packing)) {
        vkmat_format format = d->key.encoding[operand].format;
        d->key.block_alignment[operand] = format ? block_alignment(view, format, first) : 0;
        layout->aligned = false;
    }
    words[0] = first;
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        int64_t stride = stride_of(view, axis);
        words[1 + axis] = (uint32_t)stride;
        layout->stride[axis] = stride == 0   ? VM_STRIDE_ZERO
                               : stride == 1 ? VM_STRIDE_ONE
                                             : VM_STRIDE_ANY;
    }
    if (moves_by_tensor(&d->key))
        layout->ascending = stride_of(view, layout->fast_axis == VM_OUTER ? VM_DEPTH : VM_OUTER) >=
                            vm_max(view->shape[layout->fast_axis], 2);
    return VKMAT_OK;
}

static void bind_address(dispatch *d, vm_operand operand)
{
    vm_operand_layout *layout = &d->key.layout[operand];
    const vm_range *range = &d->ranges[layout->binding].range;
    uint64_t address = vm_buffer_address(range->buffer) + (uint64_t)range->offset;
    d->words[VM_WORD_ADDRESSES + 2 * operand] = (uint32_t)address;
    d->words[VM_WORD_ADDRESSES + 2 * operand + 1] = (uint32_t)(address >> 32);
    layout->by_address = true;
    layout->aligned = false;
}

static uint32_t push_bytes(const vm_gemm_key *key)
{
    uint8_t words[VM_WORD_COUNT];
    return 4 *
           (vm_gemm_words(key, words) + vm_expression_push_words(&key->form, key->formula_type));
}

/* After a packed product, a float term of the epilogue is read through a window too, in place of a
 * gather, while there is room for its address. */
static bool is_term_by_address(const dispatch *d, vm_operand operand)
{
    const vm_gemm_key *key = &d->key;
    const vm_operand_layout *layout = &key->layout[operand];
    return key->pass == VM_PASS_MULTIPLY && key->tiling.packed && vm_is_like_d(operand) &&
           layout->stride[VM_COLUMN] == VM_STRIDE_ONE && key->sum == VKMAT_F32 &&
           key->arithmetic == VKMAT_F32 &&
           (layout->type == VKMAT_F32 || layout->type == VKMAT_F16) &&
           d->step->piece->size[VM_DIM_N] % key->tiling.columns == 0 && has_address(d, operand) &&
           push_bytes(key) + 8 <= d->device->target.limit[VM_maxPushConstantsSize];
}

/* Alignment that a kernel makes no use of stays out of its key, which spares a compile. */
static void forget_unused_alignment(vm_gemm_key *key)
{
    if (moves_by_tensor(key))
        return;
    bool stores_singly =
        key->pass == VM_PASS_COPY || key->pass == VM_PASS_FINISH ||
        (key->pass == VM_PASS_MULTIPLY &&
         (vm_traits(&key->tiling)->workers_along_k || key->layout[VM_B].by_address));
    for (vm_operand operand = VM_C; operand < VM_OPERAND_COUNT; operand++)
        if (operand != VM_POSITIONS && (!vm_is_like_d(operand) || stores_singly))
            key->layout[operand].aligned = false;
}

static void put_scalar(uint32_t *words, double value, vkmat_type type)
{
    float single = (float)value;
    if (type == VKMAT_F64)
        memcpy(words, &value, sizeof value);
    else if (type == VKMAT_F32)
        memcpy(words, &single, sizeof single);
    else
        words[0] = (uint32_t)(int32_t)value;
}

static void put_scalars(dispatch *d)
{
    const vm_product *piece = d->step->piece;
    d->words[VM_WORD_M] = (uint32_t)piece->size[VM_DIM_M];
    d->words[VM_WORD_N] = (uint32_t)piece->size[VM_DIM_N];
    d->words[VM_WORD_K] = (uint32_t)piece->size[VM_DIM_K];
    d->words[VM_WORD_SLICE_DEPTH] = (uint32_t)d->step->slice_depth;
    d->words[VM_WORD_NEEDED] = (uint32_t)piece->needed.constant;
    d->words[VM_WORD_SCALE_PHASE] = (uint32_t)piece->scale_phase;
    for (vm_operand factor = VM_A; factor <= VM_B; factor++)
        d->words[VM_WORD_LINE_PHASE + factor] = (uint32_t)piece->line_phase[factor];
    for (uint32_t axis = VM_BATCH; axis < piece->view[VM_D].rank; axis++)
        d->words[VM_WORD_BATCH + axis - VM_BATCH] = (uint32_t)piece->view[VM_D].shape[axis];
    put_scalar(&d->words[VM_WORD_ALPHA], piece->alpha, piece->arithmetic);
    put_scalar(&d->words[VM_WORD_BETA], piece->beta, piece->arithmetic);
}

static void start_key(dispatch *d)
{
    const vm_gemm_step *step = d->step;
    const vm_product *piece = step->piece;
    uint32_t boundaries =
        (uint32_t)(vm_scale_group(piece, VM_A) | vm_scale_group(piece, VM_B) | piece->scale_phase);
    boundaries |= VM_LARGEST_NUMBER;
    d->key = (vm_gemm_key){
        .pass = step->pass,
        .sum = piece->sum,
        .arithmetic = piece->arithmetic,
        .integer_relu = piece->integer_relu,
        .saturate = piece->saturate,
        .invariant = piece->invariant,
        .sliced = step->slice_depth != 0,
        .in_place = piece->in_place,
        .sparse_factor = vm_product_has(piece, VM_POSITIONS) ? piece->sparse_factor : VM_A,
        .scale_block = {(uint32_t)piece->scale_block[VM_A], (uint32_t)piece->scale_block[VM_B]},
        .scale_run = boundaries & -boundaries,
    };
    for (vm_operand factor = VM_A; factor <= VM_B; factor++) {
        vm_encoding *encoding = &d->key.encoding[factor];
        *encoding = piece->encoding[factor];
        bool rounds = step->pass == VM_PASS_MULTIPLY && encoding->rounded;
        encoding->rounded = rounds ? (uint8_t)step->method->rounded[factor] : 0;
        uint32_t starts = encoding->lines | (uint32_t)piece->line_phase[factor];
        d->key.line_run[factor] = starts % VM_WORD_NIBBLES || !starts ? 1 : VM_WORD_NIBBLES;
    }
    /* The pass that adds up slices of K reads every one of their sums. */
    if (step->pass == VM_PASS_MULTIPLY && (!step->slice_depth || piece->needed.weight[VM_DIM_K]))
        memcpy(d->key.needed_weight, piece->needed.weight, sizeof d->key.needed_weight);
    if (piece->formula) {
        d->key.formula_type = piece->formula_type;
        d->key.form = piece->formula->form;
    }
    if (!vm_pass_is_elementwise(step->pass)) {
        d->key.tiling = step->method->tiling;
        d->key.tiling.split = 0;
        d->key.tuple = step->method->tuple;
    }
}

static void count_workgroups(const vm_gemm_step *step, vm_step *out)
{
    const int64_t *size = step->piece->size;
    const vm_tiling *tiling = &step->method->tiling;
    const int64_t *d_shape = step->piece->view[VM_D].shape;
    int64_t x = vm_ceil_div(size[VM_DIM_N], VM_FINISH_COLUMNS);
    int64_t y = d_shape[VM_ROW];
    out->work = (uint64_t)vm_view_count(&step->piece->view[VM_D]);
    if (step->pass == VM_PASS_MULTIPLY) {
        x = vm_ceil_div(size[VM_DIM_N], tiling->n);
        y = vm_ceil_div(size[VM_DIM_M], tiling->m);
        out->work *= (uint64_t)(step->slice_depth ? vm_min(step->slice_depth, size[VM_DIM_K])
                                                  : size[VM_DIM_K]);
    } else if (step->pass >= VM_PASS_QUANTISE_A) {
        x = vm_ceil_div(size[VM_DIM_K], (int64_t)VM_FINISH_COLUMNS * VM_ROUNDED_BLOCK);
    } else if (!vm_pass_is_elementwise(step->pass)) {
        x = vm_ceil_div(size[VM_DIM_K], tiling->k);
    }
    out->groups[0] = (uint32_t)x;
    out->groups[1] = (uint32_t)y;
    out->groups[2] =
        step->slice_depth ? (uint32_t)vm_ceil_div(size[VM_DIM_K], step->slice_depth) : 1;
    for (uint32_t axis = VM_BATCH; axis < step->piece->view[VM_D].rank; axis++)
        out->groups[2] *= (uint32_t)d_shape[axis];
}

static bool starts_scratch_address(const vm_gemm_step *step, uint32_t word)
{
    return word >= VM_WORD_ADDRESSES && word < VM_WORD_OPERANDS &&
           (word - VM_WORD_ADDRESSES) % 2 == 0 &&
           vm_buffer_is_scratch(step->piece->view[(word - VM_WORD_ADDRESSES) / 2].buffer);
}

vkmat_status vm_add_gemm_step(vkmat_plan *plan, const vkmat_device *device,
                              const vm_gemm_step *step, const vm_pipeline **pipeline)
{
    dispatch d = {device, step};
    start_key(&d);
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        if (vm_product_has(step->piece, operand))
            VM_TRY(bind(&d, operand));
    uint32_t by_address = operands_by_address(&d, VM_A) | operands_by_address(&d, VM_B);
    for (vm_operand operand = VM_A; operand < VM_D; operand++)
        if (by_address >> operand & 1 || is_term_by_address(&d, operand))
            bind_address(&d, operand);
    forget_unused_alignment(&d.key);
    put_scalars(&d);

    uint32_t push[VM_WORD_COUNT + 2 * VM_EXPRESSION_OPERANDS];
    uint8_t words[VM_WORD_COUNT];
    uint32_t used = vm_gemm_words(&d.key, words);
    uint32_t size = 4 * (used + vm_expression_push_words(&d.key.form, d.key.formula_type));
    if (size > device->target.limit[VM_maxPushConstantsSize])
        return vm_unsupported(
            "its operands need %u bytes of push constants; maxPushConstantsSize is %u", size,
            (uint32_t)device->target.limit[VM_maxPushConstantsSize]);
    vm_step out = {
        .ranges = d.ranges, .range_count = d.range_count, .push = push, .push_size = size};
    for (uint32_t i = 0; i < used; i++) {
        if (starts_scratch_address(step, words[i]))
            out.scratch_addresses |= UINT64_C(1) << i;
        push[i] = d.words[words[i]];
    }
    if (step->piece->formula)
        vm_formula_write_scalars(step->piece->formula, d.key.formula_type, push + used);
    count_workgroups(step, &out);
    out.work *= (uint64_t)vm_product_cost(step->piece, &device->target);
    vm_recipe recipe = {vm_emit_gemm, &d.key, sizeof d.key, d.key.tiling.subgroup};
    VM_TRY(vm_plan_pipeline(plan, &recipe, &out.pipeline));
    if (pipeline)
        *pipeline = out.pipeline;
    return vm_plan_add(plan, &out);
}
