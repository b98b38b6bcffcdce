#include "kernels/gemm/kernel.h"

#include <stdio.h>

/* Workgroups sweep bands of this many tile rows column by column, so that those that run together
 * share their panels of A and B in the L2 cache. */
enum { BAND_ROWS = 8 };

static vkmat_value advance(const vm_kernel *kernel, const vm_matrix *matrix, vkmat_value index,
                           vm_axis axis, vkmat_value steps)
{
    vkmat_builder *b = kernel->b;
    switch (matrix->layout->stride[axis]) {
    case VM_STRIDE_ZERO:
        return index;
    case VM_STRIDE_ONE:
        return ir_add(b, index, steps);
    default: /* A negative stride wraps round to the right index. */
        return ir_add(b, index, ir_mul(b, steps, matrix->stride[axis]));
    }
}

vkmat_value vm_index(const vm_kernel *kernel, vm_operand operand, vkmat_value outer,
                     vkmat_value inner)
{
    vkmat_builder *b = kernel->b;
    const vm_matrix *matrix = &kernel->matrix[operand];
    uint32_t sharing = vm_lines_sharing(kernel->key->encoding, operand);
    if (sharing > 1)
        outer = ir_div_u32(b, ir_add(b, outer, kernel->line_phase[vm_factor_of(operand)]), sharing);
    if (operand <= VM_B && vm_packs_along_k(kernel->key->encoding[operand]))
        inner = ir_div_u32(b, inner, VM_WORD_NIBBLES);
    vkmat_value line = advance(kernel, matrix, matrix->origin, VM_OUTER, outer);
    return advance(kernel, matrix, line, VM_DEPTH, inner);
}

vkmat_value vm_align_down(vkmat_builder *b, vkmat_value x, uint32_t multiple)
{
    return ir_and_u32(b, x, ~(multiple - 1));
}

/* A software driver gives each thread one stretch of the workgroups. A triangle's work grows from
 * one end to the other, so its whole bands are taken from both ends in turn. */
static vkmat_value balanced(vkmat_builder *b, vkmat_value band, vkmat_value down)
{
    vkmat_value whole = vm_align_down(b, down, BAND_ROWS);
    vkmat_value near = vm_align_down(b, ir_shr_u32(b, band, 1), BAND_ROWS);
    vkmat_value far = ir_sub(b, ir_sub_u32(b, whole, BAND_ROWS), near);
    vkmat_value is_even = ir_equals_u32(b, ir_and_u32(b, band, BAND_ROWS), 0);
    return vkmat_ir_select(b, ir_less(b, band, whole), vkmat_ir_select(b, is_even, near, far),
                           band);
}

void vm_tile_origin(const vm_kernel *kernel, vkmat_value origin[2])
{
    vkmat_builder *b = kernel->b;
    vkmat_value x = vkmat_ir_builtin(b, VKMAT_IR_WORKGROUP_ID, 0);
    vkmat_value y = vkmat_ir_builtin(b, VKMAT_IR_WORKGROUP_ID, 1);
    vkmat_value across = vkmat_ir_builtin(b, VKMAT_IR_WORKGROUP_COUNT, 0);
    vkmat_value down = vkmat_ir_builtin(b, VKMAT_IR_WORKGROUP_COUNT, 1);
    vkmat_value band = vm_align_down(b, y, BAND_ROWS);
    vkmat_value height = ir_min(b, ir_sub(b, down, band), ir_u32(b, BAND_ROWS));
    vkmat_value place = ir_add(b, ir_mul(b, ir_sub(b, y, band), across), x);
    vkmat_value column = ir_div(b, place, height);
    if (kernel->key->needed_weight[VM_A])
        band = balanced(b, band, down);
    vkmat_value row = ir_add(b, band, ir_sub(b, place, ir_mul(b, column, height)));
    origin[VM_A] = ir_named(b, ir_mul_u32(b, row, kernel->tile[VM_A]), "tile_row");
    origin[VM_B] = ir_named(b, ir_mul_u32(b, column, kernel->tile[VM_B]), "tile_column");
}

void vm_sums_declare(vkmat_builder *b, vm_sums *sums, vkmat_ir_type type, uint32_t rows,
                     uint32_t columns)
{
    sums->count = rows * columns;
    for (uint32_t i = 0; i < sums->count; i++)
        sums->variable[i] = ir_named(b, vkmat_ir_variable(b, ir_zero(b, type)), "sum_%u_%u",
                                     i / columns, i % columns);
}

void vm_sums_load(vkmat_builder *b, vm_sums *sums)
{
    for (uint32_t i = 0; i < sums->count; i++)
        sums->value[i] = vkmat_ir_load(b, sums->variable[i]);
}

void vm_sums_store(vkmat_builder *b, const vm_sums *sums)
{
    for (uint32_t i = 0; i < sums->count; i++)
        vkmat_ir_store(b, sums->variable[i], sums->value[i]);
}

vm_steps vm_steps_begin(const vm_kernel *kernel, vkmat_value first, vkmat_value end, uint32_t depth)
{
    vkmat_builder *b = kernel->b;
    vkmat_value last = kernel->key->tiling.packed
                           ? vm_align_down(b, ir_sub_u32(b, kernel->k, 1), depth)
                           : ir_sub_u32(b, kernel->k, depth);
    vm_steps steps = {.end = end, .counter = vkmat_ir_variable(b, first), .depth = depth};
    vkmat_ir_if(b, ir_less(b, first, end));
    vkmat_ir_loop(b);
    steps.k = ir_named(b, vkmat_ir_load(b, steps.counter), "step_k");
    steps.safe_k = ir_min(b, steps.k, last);
    return steps;
}

void vm_steps_end(const vm_kernel *kernel, const vm_steps *steps)
{
    vkmat_builder *b = kernel->b;
    vkmat_value next = ir_add_u32(b, steps->k, steps->depth);
    vkmat_ir_store(b, steps->counter, next);
    vkmat_ir_break_if(b, ir_at_least(b, next, steps->end));
    vkmat_ir_end(b);
    vkmat_ir_end(b);
}

/* ---- The interface of a kernel ---- */

static vkmat_value declare_word(vkmat_builder *b, uint32_t word)
{
    static const char *const scalars[VM_WORD_ADDRESSES] = {
        "m",
        "n",
        "k",
        "slice_depth",
        "needed",
        "scale_phase",
        "A_line_phase",
        "B_line_phase",
        "alpha",
        "alpha_high",
        "beta",
        "beta_high",
        "batch_0",
        "batch_1",
        "batch_2",
        "batch_3",
    };
    static const char *const fields[VM_OPERAND_WORDS] = {
        "offset",         "outer_stride",   "inner_stride",   "batch_0_stride",
        "batch_1_stride", "batch_2_stride", "batch_3_stride",
    };
    if (word < VM_WORD_ADDRESSES)
        return ir_push_u32(b, scalars[word]);
    char name[32];
    uint32_t half = word - VM_WORD_ADDRESSES;
    uint32_t index = word - VM_WORD_OPERANDS;
    if (word < VM_WORD_OPERANDS)
        snprintf(name, sizeof name, "%s_address%s", vm_operand_name(half / 2),
                 half % 2 ? "_high" : "");
    else
        snprintf(name, sizeof name, "%s_%s", vm_operand_name(index / VM_OPERAND_WORDS),
                 fields[index % VM_OPERAND_WORDS]);
    return ir_push_u32(b, name);
}

static vkmat_value from_words(vkmat_builder *b, const vkmat_value *words, vkmat_type type)
{
    if (!words[0].id)
        return words[0];
    return vkmat_ir_bitcast(b, vm_words_of(b, words, vkmat_type_bits(type) / 32),
                            vkmat_ir_scalar(type));
}

static bool is_prefetched(const vm_gemm_key *key, vm_operand operand)
{
    return key->pass == VM_PASS_MULTIPLY && vm_traits(&key->tiling)->staged &&
           !vm_is_like_d(operand);
}

static uint32_t memory_flags(const vm_kernel *kernel, vm_operand operand)
{
    const vm_gemm_key *key = kernel->key;
    /* Memory that a store might reach is loaded where the kernel says. */
    if (is_prefetched(key, operand) && vm_target_sinks_read_only_loads(kernel->target))
        return VKMAT_IR_ALIASED;
    if (operand != VM_D)
        return VKMAT_IR_READ_ONLY;
    return key->in_place ? VKMAT_IR_ALIASED : 0;
}

static void declare_matrix(vm_kernel *kernel, vm_operand operand, const vkmat_value *words)
{
    vkmat_builder *b = kernel->b;
    const vm_operand_layout *layout = &kernel->key->layout[operand];
    const vkmat_value *own = &words[vm_word_of(operand)];
    vm_matrix *matrix = &kernel->matrix[operand];
    *matrix = (vm_matrix){
        .layout = layout,
        .array = {b, kernel->target, vm_operand_name(operand), layout->type, layout->binding,
                  memory_flags(kernel, operand),
                  .may_flush = kernel->key->tiling.flush && operand <= VM_B,
                  .only_read = operand != VM_D},
        .origin = own[0],
    };
    if (layout->by_address)
        matrix->address = from_words(b, &words[VM_WORD_ADDRESSES + 2 * operand], VKMAT_U64);
    for (uint32_t axis = 0; axis < VM_AXIS_COUNT; axis++)
        matrix->stride[axis] = own[1 + axis];
}

/* Moves each origin to this workgroup's member of the batch, and returns its slice of K. */
static vkmat_value enter_batch(vm_kernel *kernel, const vkmat_value *words)
{
    vkmat_builder *b = kernel->b;
    vkmat_value rest = vkmat_ir_builtin(b, VKMAT_IR_WORKGROUP_ID, 2);
    for (vm_axis axis = VM_BATCH; axis < (vm_axis)VM_AXIS_COUNT; axis++) {
        vkmat_value size = words[VM_WORD_BATCH + axis - VM_BATCH];
        vkmat_value index = rest;
        if (size.id) {
            rest = ir_div(b, rest, size);
            index =
                ir_named(b, ir_sub(b, index, ir_mul(b, rest, size)), "member_%u", axis - VM_BATCH);
        }
        for (vm_matrix *m = kernel->matrix; m < kernel->matrix + VM_OPERAND_COUNT; m++)
            m->origin = advance(kernel, m, m->origin, axis, index);
    }
    return rest;
}

static void enter_slice(vm_kernel *kernel, vkmat_value slice, vkmat_value depth)
{
    vkmat_builder *b = kernel->b;
    vm_matrix *sums = &kernel->matrix[VM_D];
    kernel->k_first = ir_named(b, ir_mul(b, slice, depth), "k_first");
    kernel->k_end = ir_named(b, ir_min(b, ir_add(b, kernel->k_first, depth), kernel->k), "k_end");
    sums->origin =
        advance(kernel, sums, sums->origin, VM_ROW, ir_mul(b, slice, kernel->extent[VM_A]));
}

static void declare_interface(vm_kernel *kernel)
{
    vkmat_builder *b = kernel->b;
    const vm_gemm_key *key = kernel->key;
    vkmat_value words[VM_WORD_COUNT] = {{0}};
    uint8_t used[VM_WORD_COUNT];
    for (uint32_t i = 0, count = vm_gemm_words(key, used); i < count; i++)
        words[used[i]] = declare_word(b, used[i]);
    vm_expression_declare_scalars(b, &key->form, key->formula_type, &kernel->leaves);
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        declare_matrix(kernel, operand, words);
    kernel->extent[VM_A] = words[VM_WORD_M];
    kernel->extent[VM_B] = words[VM_WORD_N];
    kernel->scale_phase = words[VM_WORD_SCALE_PHASE];
    kernel->line_phase[VM_A] = words[VM_WORD_LINE_PHASE + VM_A];
    kernel->line_phase[VM_B] = words[VM_WORD_LINE_PHASE + VM_B];
    kernel->alpha = from_words(b, &words[VM_WORD_ALPHA], key->arithmetic);
    kernel->beta = from_words(b, &words[VM_WORD_BETA], key->arithmetic);
    kernel->k_first = ir_u32(b, 0);
    kernel->k = words[VM_WORD_K];
    kernel->k_end = kernel->k;
    vkmat_value slice = enter_batch(kernel, words);
    if (key->sliced)
        enter_slice(kernel, slice, words[VM_WORD_SLICE_DEPTH]);
    if (vm_skips_terms(key))
        vm_skip_terms(kernel, words[VM_WORD_NEEDED]);
    for (vm_operand operand = VM_A; operand < VM_OPERAND_COUNT; operand++)
        ir_named(b, kernel->matrix[operand].origin, "%s_origin", vm_operand_name(operand));
}

static uint32_t invocations_of(const vm_gemm_key *key)
{
    const vm_tiling *tiling = &key->tiling;
    if (vm_pass_is_elementwise(key->pass))
        return VM_FINISH_COLUMNS;
    bool by_subgroup = vm_traits(tiling)->multiplier == VM_BY_SUBGROUP_MATRIX;
    return tiling->rows * tiling->columns * (by_subgroup ? tiling->subgroup : 1);
}

static vkmat_status emit_pass(vm_kernel *kernel)
{
    vkmat_ir_set_fastmath(kernel->b, kernel->key->invariant ? 0 : VKMAT_FASTMATH_CONTRACT);
    declare_interface(kernel);
    if (kernel->key->pass == VM_PASS_MULTIPLY)
        return vm_traits(&kernel->key->tiling)->emit(kernel);
    if (kernel->key->pass >= VM_PASS_QUANTISE_A)
        return vm_emit_quantise(kernel);
    return vm_pass_is_elementwise(kernel->key->pass) ? vm_emit_finish(kernel)
                                                     : vm_emit_pack(kernel);
}

vkmat_status vm_emit_gemm(const vkmat_target *target, const void *key, vkmat_module **module)
{
    vm_kernel kernel = {.target = target, .key = key, .invocations = invocations_of(key)};
    kernel.tile[VM_A] = kernel.key->tiling.m;
    kernel.tile[VM_B] = kernel.key->tiling.n;
    uint64_t most = target->limit[VM_maxComputeWorkGroupInvocations];
    if (kernel.invocations > most)
        return vm_unsupported("needs %u invocations; maxComputeWorkGroupInvocations is %u",
                              kernel.invocations, (uint32_t)most);
    vkmat_builder_options options =
        VKMAT_BUILDER_OPTIONS(.target = target, .local_size = {kernel.invocations});
    VM_TRY(vkmat_builder_create(&options, &kernel.b));
    vkmat_status status = emit_pass(&kernel);
    if (status == VKMAT_OK)
        return ir_finish(kernel.b, module);
    vkmat_builder_destroy(kernel.b);
    return status;
}
