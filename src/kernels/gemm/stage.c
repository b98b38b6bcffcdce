#include "kernels/gemm/stage.h"

#include "base/arith.h"
#include "tensor/type.h"

#include <inttypes.h>

enum { LONGEST_CHUNK = 16, MOST_CARRIED = 64 };

typedef enum chunk_form {
    STAGED,    /* words[0] is the chunk */
    AS_STORED, /* words[0] holds its elements in the factor's own type */
    SCATTERED, /* words[i] holds element i in the factor's own type, at `position` */
} chunk_form;

/* A chunk between memory and shared memory. */
typedef struct carried {
    vkmat_value index; /* in a buffer */
    chunk_form form;
    uint32_t position;
    vkmat_value words[LONGEST_CHUNK];
} carried;

typedef struct cargo {
    carried chunks[2][MOST_CARRIED];
    vkmat_value scales[2];
} cargo;

static uint32_t chunks_each(const vm_stage *stage, vm_operand factor)
{
    const vm_staged_tile *tile = &stage->tile[factor];
    return (uint32_t)vm_ceil_div((int64_t)tile->lines * tile->line_chunks,
                                 stage->kernel->invocations);
}

uint32_t vm_padded_stride(const vm_stage *stage, uint32_t line_chunks)
{
    uint32_t per_vector = 128 / stage->chunk_bits;
    return ((line_chunks + per_vector - 1) / per_vector | 1) * per_vector;
}

static vkmat_status add_scale_line(vm_stage *stage, vm_operand factor)
{
    const vm_kernel *kernel = stage->kernel;
    vm_staged_tile *tile = &stage->tile[factor];
    tile->scale_chunks = kernel->tile[factor] * 32 / stage->chunk_bits;
    tile->first_scale = stage->buffer_chunks;
    stage->buffer_chunks += vm_padded_stride(stage, tile->scale_chunks);
    if (kernel->key->scale_run < kernel->key->tiling.k)
        return vm_unsupported("a step of %u along K would cross a block of the scales",
                              kernel->key->tiling.k);
    if (tile->scale_chunks > kernel->invocations)
        return vm_unsupported("has too few invocations to stage the scales");
    return VKMAT_OK;
}

vkmat_status vm_stage_declare(vm_stage *stage)
{
    vm_kernel *kernel = stage->kernel;
    uint32_t depth = kernel->key->tiling.k;
    stage->buffer_chunks = 0;
    for (vm_operand factor = VM_A; factor <= VM_B; factor++) {
        vm_staged_tile *tile = &stage->tile[factor];
        bool along_k = tile->along == VM_DEPTH;
        tile->chunk_length = stage->chunk_bits / vm_type(tile->type)->bits;
        tile->lines = along_k ? kernel->tile[factor] : depth;
        tile->line_chunks = (along_k ? depth : kernel->tile[factor]) / tile->chunk_length;
        tile->line_stride = vm_padded_stride(stage, tile->line_chunks);
        tile->first = stage->buffer_chunks;
        stage->buffer_chunks += tile->lines * tile->line_stride;
        if (kernel->key->scale_block[factor] && !vm_scales_elements(kernel->key, factor))
            VM_TRY(add_scale_line(stage, factor));
        if (tile->line_chunks == 0)
            return vm_unsupported("a line of the tile is shorter than a vector of %u elements",
                                  tile->chunk_length);
        if (chunks_each(stage, factor) > MOST_CARRIED)
            return vm_unsupported("an invocation would stage more than %d vectors", MOST_CARRIED);
    }
    uint32_t chunks = (uint32_t)vm_max(2 * (int64_t)stage->buffer_chunks, stage->least_chunks);
    uint64_t bytes = (uint64_t)chunks * stage->chunk_bits / 8;
    uint64_t most = kernel->target->limit[VM_maxComputeSharedMemorySize];
    if (bytes > most)
        return vm_unsupported("needs %" PRIu64 " bytes; maxComputeSharedMemorySize is %" PRIu64,
                              bytes, most);
    stage->shared = vkmat_ir_shared(kernel->b, "tiles",
                                    vkmat_ir_vector(VKMAT_U32, stage->chunk_bits / 32), chunks);
    vm_tile_origin(kernel, stage->origin);
    return VKMAT_OK;
}

vkmat_value vm_staged_chunk(const vm_stage *stage, vm_operand factor, vkmat_value buffer,
                            vkmat_value base, uint32_t outer, uint32_t k)
{
    vkmat_builder *b = stage->kernel->b;
    const vm_staged_tile *tile = &stage->tile[factor];
    bool along_k = tile->along == VM_DEPTH;
    vkmat_value own =
        along_k ? ir_mul_u32(b, base, tile->line_stride) : ir_div_u32(b, base, tile->chunk_length);
    uint32_t line = along_k ? outer : k;
    uint32_t in_line = (along_k ? k : outer) / tile->chunk_length;
    return vkmat_ir_at(
        b, stage->shared,
        ir_add_u32(b, ir_add(b, buffer, own), tile->first + line * tile->line_stride + in_line));
}

vkmat_value vm_staged_scales(const vm_stage *stage, vm_operand factor, vkmat_value buffer,
                             vkmat_value base, uint32_t outer)
{
    vkmat_builder *b = stage->kernel->b;
    vkmat_value chunk = ir_div_u32(b, ir_add_u32(b, base, outer), stage->chunk_bits / 32);
    return vkmat_ir_at(b, stage->shared,
                       ir_add_u32(b, ir_add(b, buffer, chunk), stage->tile[factor].first_scale));
}

static vkmat_value encoded(vkmat_builder *b, vkmat_value *values, uint32_t count, vkmat_type type)
{
    /* Small integers are exact in f32, from which a device narrows in one instruction. */
    for (uint32_t i = 0; vkmat_type_is_float(type) && i < count; i++)
        values[i] = ir_convert(b, values[i], vm_wide_type(type));
    return vm_encode_run(b, values, count, type, false);
}

static vkmat_value index_of(const vm_stage *stage, vm_operand factor, vkmat_value line,
                            vkmat_value chunk)
{
    vkmat_builder *b = stage->kernel->b;
    const vm_staged_tile *tile = &stage->tile[factor];
    return ir_add_u32(b, ir_add(b, ir_mul_u32(b, line, tile->line_stride), chunk), tile->first);
}

static carried fetch_run(vm_kernel *kernel, const vm_run *run, vkmat_type staged, vkmat_value index)
{
    carried chunk = {index, AS_STORED, .words = {vm_factor_fetch(kernel, run)}};
    if (chunk.words[0].id)
        return chunk;
    chunk.form = SCATTERED;
    for (uint32_t i = 0; i < run->count; i++) {
        vm_run element = vm_part_of(kernel->b, run, i, 1);
        chunk.words[i] = vm_factor_fetch(kernel, &element);
    }
    if (chunk.words[0].id)
        return chunk;
    vkmat_value values[LONGEST_CHUNK] = {{0}};
    vm_factor_load(kernel, run, values);
    return (carried){index, STAGED, .words = {encoded(kernel->b, values, run->count, staged)}};
}

static carried fetch_chunk(vm_stage *stage, vm_operand factor, vkmat_value number, vkmat_value k,
                           bool guarded)
{
    vm_kernel *kernel = stage->kernel;
    vkmat_builder *b = kernel->b;
    const vm_staged_tile *tile = &stage->tile[factor];
    /* Neighbouring invocations read neighbouring memory. */
    bool by_line = kernel->key->layout[factor].fast_axis == tile->along;
    uint32_t period = by_line ? tile->line_chunks : tile->lines;
    vkmat_value fast = ir_rem_u32(b, number, period);
    vkmat_value slow = ir_div_u32(b, number, period);
    vkmat_value line = by_line ? slow : fast;
    vkmat_value chunk = by_line ? fast : slow;
    vkmat_value in_line = ir_mul_u32(b, chunk, tile->chunk_length);
    bool along_k = tile->along == VM_DEPTH;
    vm_run run = {factor,
                  tile->along,
                  tile->chunk_length,
                  ir_add(b, stage->origin[factor], along_k ? line : in_line),
                  ir_add(b, k, along_k ? in_line : line),
                  guarded};

    return fetch_run(kernel, &run, tile->type, index_of(stage, factor, line, chunk));
}

/* Where lines lie along K and the factor does not: how many neighbouring lines an invocation fills
 * from the same loads, transposing in its registers. */
static uint32_t lines_together(const vm_stage *stage, vm_operand factor, bool guarded)
{
    const vm_gemm_key *key = stage->kernel->key;
    const vm_layout *layout = &key->layout[factor];
    const vm_staged_tile *tile = &stage->tile[factor];
    if (layout->fast_axis == tile->along || guarded || !layout->aligned ||
        !vm_factor_is_plain(key, factor))
        return 1;
    return (uint32_t)vm_min(vm_min(chunks_each(stage, factor), tile->lines),
                            128 / vm_type(layout->type)->bits);
}

static void fetch_across(vm_stage *stage, vm_operand factor, vkmat_value number, vkmat_value k,
                         uint32_t lines, carried *chunks)
{
    vkmat_builder *b = stage->kernel->b;
    const vm_staged_tile *tile = &stage->tile[factor];
    vkmat_value line = ir_mul_u32(b, ir_rem_u32(b, number, tile->lines / lines), lines);
    vkmat_value chunk = ir_div_u32(b, number, tile->lines / lines);
    vkmat_value first_k = ir_add(b, k, ir_mul_u32(b, chunk, tile->chunk_length));
    carried all = {.form = SCATTERED};
    for (uint32_t i = 0; i < tile->chunk_length; i++) {
        vm_run run = {factor, VM_OUTER, lines, ir_add(b, stage->origin[factor], line),
                      ir_add_u32(b, first_k, i)};
        all.words[i] = vm_factor_fetch(stage->kernel, &run);
    }
    for (; all.position < lines; all.position++) {
        all.index = index_of(stage, factor, ir_add_u32(b, line, all.position), chunk);
        chunks[all.position] = all;
    }
}

static vkmat_value fetch_scales(vm_stage *stage, vm_operand factor, vkmat_value invocation,
                                vkmat_value k)
{
    vkmat_builder *b = stage->kernel->b;
    uint32_t count = stage->chunk_bits / 32;
    vkmat_value first = ir_add(b, stage->origin[factor], ir_mul_u32(b, invocation, count));
    vkmat_value scales[LONGEST_CHUNK] = {{0}};
    for (uint32_t i = 0; i < count; i++) {
        vm_run element = {factor, VM_OUTER, 1, ir_add_u32(b, first, i), k};
        scales[i] = vm_block_scale(stage->kernel, &element);
    }
    return vm_encode_run(b, scales, count, VKMAT_F32, false);
}

static void fetch(vm_stage *stage, vkmat_value k, bool guarded, cargo *load)
{
    vkmat_builder *b = stage->kernel->b;
    vkmat_value invocation = vkmat_ir_builtin(b, VKMAT_IR_LOCAL_INDEX, 0);
    for (vm_operand factor = VM_A; factor <= VM_B; factor++) {
        const vm_staged_tile *tile = &stage->tile[factor];
        if (tile->scale_chunks)
            load->scales[factor] =
                fetch_scales(stage, factor, ir_rem_u32(b, invocation, tile->scale_chunks), k);
        uint32_t together = lines_together(stage, factor, guarded);
        for (uint32_t i = 0; i < chunks_each(stage, factor); i += together) {
            /* Where there are fewer chunks than invocations, the spare ones repeat a load. */
            vkmat_value number =
                ir_add_u32(b, invocation, i / together * stage->kernel->invocations);
            number = ir_rem_u32(b, number, tile->lines * tile->line_chunks);
            if (together > 1)
                fetch_across(stage, factor, number, k, together, &load->chunks[factor][i]);
            else
                load->chunks[factor][i] = fetch_chunk(stage, factor, number, k, guarded);
        }
    }
}

/* Decoding waits for the load, so it is put off until the multiplications have been issued. */
static vkmat_value staged_words(const vm_stage *stage, vm_operand factor, const carried *chunk)
{
    vkmat_builder *b = stage->kernel->b;
    const vm_staged_tile *tile = &stage->tile[factor];
    vkmat_type from = stage->kernel->key->layout[factor].type;
    vkmat_type to = tile->type;
    if (chunk->form == STAGED || (chunk->form == AS_STORED && from == to))
        return chunk->words[0];
    if (from == to && vm_type(to)->bits < 32) /* only bits move */
        from = to = vm_type(to)->bits == 16 ? VKMAT_U16 : VKMAT_U8;
    vkmat_value values[LONGEST_CHUNK] = {{0}};
    for (uint32_t i = 0; i < tile->chunk_length; i++)
        values[i] = chunk->form == SCATTERED
                        ? vm_decode_at(b, chunk->words[i], from, chunk->position)
                        : vm_decode_at(b, chunk->words[0], from, i);
    return encoded(b, values, tile->chunk_length, to);
}

static void stash_scales(vm_stage *stage, const vm_staged_tile *tile, vkmat_value scales,
                         vkmat_value buffer)
{
    vkmat_builder *b = stage->kernel->b;
    vkmat_value invocation = vkmat_ir_builtin(b, VKMAT_IR_LOCAL_INDEX, 0);
    vkmat_ir_if(b, ir_less(b, invocation, ir_u32(b, tile->scale_chunks)));
    ir_write(b, stage->shared, ir_add_u32(b, ir_add(b, buffer, invocation), tile->first_scale),
             scales);
    vkmat_ir_end(b);
}

static void stash(vm_stage *stage, const cargo *load, vkmat_value buffer)
{
    vkmat_builder *b = stage->kernel->b;
    for (vm_operand factor = VM_A; factor <= VM_B; factor++) {
        uint32_t chunks = stage->tile[factor].lines * stage->tile[factor].line_chunks;
        bool has_spares = chunks < stage->kernel->invocations;
        if (has_spares)
            vkmat_ir_if(
                b, ir_less(b, vkmat_ir_builtin(b, VKMAT_IR_LOCAL_INDEX, 0), ir_u32(b, chunks)));
        for (uint32_t i = 0; i < chunks_each(stage, factor); i++) {
            const carried *chunk = &load->chunks[factor][i];
            ir_write(b, stage->shared, ir_add(b, buffer, chunk->index),
                     staged_words(stage, factor, chunk));
        }
        if (has_spares)
            vkmat_ir_end(b);
        if (stage->tile[factor].scale_chunks)
            stash_scales(stage, &stage->tile[factor], load->scales[factor], buffer);
    }
    vkmat_ir_barrier(b, VKMAT_SCOPE_WORKGROUP);
}

/* The last step, the only one that can be short, goes first. The loop then has no guards. */
void vm_stage_loop(vm_stage *stage, void (*multiply)(void *context, vkmat_value buffer),
                   void *context)
{
    vm_kernel *kernel = stage->kernel;
    vkmat_builder *b = kernel->b;
    uint32_t depth = kernel->key->tiling.k;
    cargo load;
    vkmat_value last_step = vm_align_down(b, ir_sub_u32(b, kernel->k_end, 1), depth);
    fetch(stage, last_step, true, &load);
    stash(stage, &load, ir_u32(b, 0));
    vkmat_value filled = vkmat_ir_variable(b, ir_u32(b, 0));

    vkmat_value k = vkmat_ir_for(b, kernel->k_first, last_step, ir_u32(b, depth));
    vkmat_value buffer = vkmat_ir_load(b, filled);
    vkmat_value other = ir_xor_u32(b, buffer, stage->buffer_chunks);
    fetch(stage, k, false, &load);
    multiply(context, buffer);
    stash(stage, &load, other);
    vkmat_ir_store(b, filled, other);
    vkmat_ir_end(b);

    multiply(context, vkmat_ir_load(b, filled));
}
