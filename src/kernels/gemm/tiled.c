/* The shared-memory kernel for GPUs without matrix units: each invocation sums a block of the tile
 * in registers. As the "dot" family it stages bytes, and multiplies them four at a time. */
#include "kernels/gemm/stage.h"

#include "tensor/type.h"

enum { LONGEST_CHUNK = 4 }; /* in terms */

/* A term is what one instruction multiplies: an element, or a word of four bytes along K. */
typedef struct tiled {
    vm_stage stage;
    vkmat_type term;
    uint32_t term_depth, chunk_terms;
    uint32_t workers[2], part[2];
    uint32_t neighbours[2]; /* how many of an invocation's rows or columns lie side by side */
    vkmat_value first[2];   /* of them, in the tile */
    vm_sums sums;
} tiled;

/* Groups of neighbours are dealt to the workers in turn, so a subgroup reads adjacent chunks. */
static uint32_t offset_of(const tiled *s, vm_operand factor, uint32_t index)
{
    uint32_t within = index % s->neighbours[factor];
    return (index - within) * s->workers[factor] + within;
}

/* The invocation's terms of one factor over a chunk's depth, by position along K. */
static void read_terms(tiled *s, vm_operand factor, vkmat_value buffer, uint32_t k,
                       vkmat_value terms[LONGEST_CHUNK][VM_MAX_PART])
{
    vkmat_builder *b = s->stage.kernel->b;
    bool along_k = s->stage.tile[factor].along == VM_DEPTH;
    for (uint32_t depth = 0; depth < (along_k ? 1 : s->chunk_terms); depth++) {
        for (uint32_t i = 0; i < s->part[factor]; i += s->neighbours[factor]) {
            vkmat_value chunk =
                vkmat_ir_load(b, vm_staged_chunk(&s->stage, factor, buffer, s->first[factor],
                                                 offset_of(s, factor, i), k + depth));
            for (uint32_t t = 0; t < s->chunk_terms; t++)
                *(along_k ? &terms[t][i] : &terms[depth][i + t]) =
                    vm_decode_at(b, chunk, s->term, t);
        }
    }
}

static vkmat_value multiply_add(const tiled *s, vkmat_value x, vkmat_value y, vkmat_value sum)
{
    vkmat_builder *b = s->stage.kernel->b;
    const vm_staged_tile *tile = s->stage.tile;
    if (s->term_depth == 1)
        return vkmat_ir_fma(b, x, y, sum);
    return ir_add(b, sum, vkmat_ir_dot_packed(b, x, tile[VM_A].type, y, tile[VM_B].type));
}

static void multiply(void *context, vkmat_value buffer)
{
    tiled *s = context;
    vm_kernel *kernel = s->stage.kernel;
    vm_sums_load(kernel->b, &s->sums);
    for (uint32_t k = 0; k < kernel->key->tiling.k; k += s->chunk_terms * s->term_depth) {
        vkmat_value terms[2][LONGEST_CHUNK][VM_MAX_PART] = {{{{0}}}};
        read_terms(s, VM_A, buffer, k, terms[VM_A]);
        read_terms(s, VM_B, buffer, k, terms[VM_B]);
        for (uint32_t t = 0; t < s->chunk_terms; t++) {
            vkmat_value *sum = s->sums.value;
            for (uint32_t i = 0; i < s->part[VM_A]; i++)
                for (uint32_t j = 0; j < s->part[VM_B]; j++, sum++)
                    *sum = multiply_add(s, terms[VM_A][t][i], terms[VM_B][t][j], *sum);
        }
    }
    vm_sums_store(kernel->b, &s->sums);
}

static void arrange(tiled *s, vm_operand factor, vkmat_value worker)
{
    vm_kernel *kernel = s->stage.kernel;
    const vm_layout *layout = &kernel->key->layout[factor];
    vm_staged_tile *tile = &s->stage.tile[factor];
    s->part[factor] = kernel->tile[factor] / s->workers[factor];
    bool dot = s->term_depth > 1;
    tile->type = !dot ? s->term : vm_type(layout->type)->is_signed ? VKMAT_I8 : VKMAT_U8;
    tile->along = dot || s->part[factor] % s->chunk_terms ? VM_DEPTH : layout->fast_axis;
    s->neighbours[factor] = tile->along == VM_DEPTH ? 1 : s->chunk_terms;
    s->first[factor] = ir_mul_u32(kernel->b, worker, s->neighbours[factor]);
}

static void store(tiled *s)
{
    vm_kernel *kernel = s->stage.kernel;
    vkmat_builder *b = kernel->b;
    vkmat_value row = ir_add(b, s->stage.origin[VM_A], s->first[VM_A]);
    vkmat_value column = ir_add(b, s->stage.origin[VM_B], s->first[VM_B]);
    vm_sums_load(b, &s->sums);
    for (uint32_t i = 0; i < s->part[VM_A]; i++)
        for (uint32_t j = 0; j < s->part[VM_B]; j += s->neighbours[VM_B])
            vm_store_sums(kernel, ir_add_u32(b, row, offset_of(s, VM_A, i)),
                          ir_add_u32(b, column, offset_of(s, VM_B, j)),
                          &s->sums.value[i * s->part[VM_B] + j], s->neighbours[VM_B]);
}

vkmat_status vm_emit_tiled(vm_kernel *kernel)
{
    vkmat_builder *b = kernel->b;
    const vm_tiling *tiling = &kernel->key->tiling;
    bool dot = tiling->family == VM_DOT;
    tiled s = {
        .stage = {kernel, .chunk_bits = 128},
        .term = dot ? VKMAT_U32 : kernel->key->sum,
        .term_depth = dot ? 4 : 1,
        .workers = {tiling->rows, tiling->columns},
    };
    s.chunk_terms = s.stage.chunk_bits / vm_type(s.term)->bits;
    vkmat_value invocation = vkmat_ir_builtin(b, VKMAT_IR_LOCAL_INDEX, 0);
    arrange(&s, VM_A, ir_div_u32(b, invocation, tiling->columns));
    arrange(&s, VM_B, ir_rem_u32(b, invocation, tiling->columns));
    VM_TRY(vm_stage_declare(&s.stage));
    vm_sums_declare(b, &s.sums, vkmat_ir_scalar(kernel->key->sum), s.part[VM_A] * s.part[VM_B]);
    vm_stage_loop(&s.stage, multiply, &s);
    store(&s);
    return VKMAT_OK;
}
