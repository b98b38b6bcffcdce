/* Forward substitution with a small lower triangle, which is backward stable. An upper one is given
 * with its rows and columns reversed.
 *
 *     for (each of this invocation's columns of X)
 *         for (each block of rows) {                  // only the first may be partial
 *             number x[rows of a block] = X[block];   // in registers, so loops over i are unrolled
 *             for (j before the block)
 *                 for (i in the block)
 *                     x[i] -= A[i][j] * X[j];
 *             for (i in the block)
 *                 X[i] = x[i] = (x[i] - sum(j < i in the block) A[i][j] * x[j]) / A[i][i];
 *         }
 */
#include "kernels/emit.h"
#include "kernels/ops/complex.h"
#include "kernels/ops/walk.h"
#include "tensor/gemm_spec.h"

enum { X, TRIANGLE };

typedef struct substitution {
    vm_walk walk;
    uint32_t structure, block_rows;
    vkmat_type part;
    vkmat_value x_stride, row_stride, column_stride;
    vkmat_value first, count;                            /* the block's rows */
    vm_complex x[VM_SOLVED_BLOCK_BYTES / sizeof(float)]; /* variables */
} substitution;

static vm_complex coefficient(substitution *s, vkmat_value index)
{
    vm_complex a = vm_complex_load(&s->walk.array[TRIANGLE], index, s->part);
    return s->structure & VKMAT_CONJUGATE ? vm_conjugate(s->walk.b, a) : a;
}

static vkmat_value x_index(const substitution *s, vkmat_value row)
{
    return ir_add(s->walk.b, s->walk.offset[X], ir_mul(s->walk.b, row, s->x_stride));
}

static vkmat_value triangle_index(const substitution *s, vkmat_value row, vkmat_value column)
{
    vkmat_builder *b = s->walk.b;
    vkmat_value start = ir_add(b, s->walk.offset[TRIANGLE], ir_mul(b, row, s->row_stride));
    return ir_add(b, start, ir_mul(b, column, s->column_stride));
}

/* Rows past the end of a partial block repeat its last, and are never stored. */
static void load_block(substitution *s)
{
    vkmat_builder *b = s->walk.b;
    vkmat_value last = ir_sub_u32(b, s->count, 1);
    for (uint32_t i = 0; i < s->block_rows; i++) {
        vkmat_value row = ir_add(b, s->first, ir_min(b, ir_u32(b, i), last));
        s->x[i] =
            vm_complex_variable(b, vm_complex_load(&s->walk.array[X], x_index(s, row), s->part));
    }
}

static void subtract_solved_rows(substitution *s)
{
    vkmat_builder *b = s->walk.b;
    vkmat_value j = vkmat_ir_for(b, ir_u32(b, 0), s->first, ir_u32(b, 1));
    {
        vm_complex minus_x =
            vm_complex_negate(b, vm_complex_load(&s->walk.array[X], x_index(s, j), s->part));
        vkmat_value index = triangle_index(s, s->first, j);
        for (uint32_t i = 0; i < s->block_rows; i++) {
            vm_complex rest = vm_complex_get(b, s->x[i]);
            vm_complex_set(b, s->x[i], vm_complex_fma(b, coefficient(s, index), minus_x, rest));
            index = ir_add(b, index, s->row_stride);
        }
    }
    vkmat_ir_end(b);
}

static void solve_row(substitution *s, uint32_t i)
{
    vkmat_builder *b = s->walk.b;
    vkmat_value row = ir_add_u32(b, s->first, i);
    vkmat_value index = triangle_index(s, row, s->first);
    vm_complex rest = vm_complex_get(b, s->x[i]);
    for (uint32_t j = 0; j < i; j++) {
        vm_complex minus_a = vm_complex_negate(b, coefficient(s, index));
        rest = vm_complex_fma(b, minus_a, vm_complex_get(b, s->x[j]), rest);
        index = ir_add(b, index, s->column_stride);
    }
    if (!(s->structure & VKMAT_UNIT_DIAGONAL))
        rest = vm_complex_divide(b, rest, coefficient(s, index));
    ir_named(b, rest.real, "x_%u", i);
    vm_complex_store(&s->walk.array[X], x_index(s, row), rest);
    vm_complex_set(b, s->x[i], rest);
}

static void solve_block(substitution *s)
{
    vkmat_builder *b = s->walk.b;
    load_block(s);
    subtract_solved_rows(s);
    for (uint32_t i = 0; i < s->block_rows; i++) {
        vkmat_ir_if(b, ir_less(b, ir_u32(b, i), s->count));
        solve_row(s, i);
    }
    for (uint32_t i = 0; i < s->block_rows; i++)
        vkmat_ir_end(b);
}

vkmat_status vm_emit_substitute(const vkmat_target *target, const void *key, vkmat_module **module)
{
    const vm_substitute_key *k = key;
    substitution s = {.structure = k->structure,
                      .block_rows = VM_SOLVED_BLOCK_BYTES * 8 / vkmat_type_bits(k->walk.type[X]),
                      .part = vkmat_type_real(k->walk.type[X])};
    VM_TRY(vm_walk_create(target, &k->walk, &s.walk));
    vkmat_builder *b = s.walk.b;
    vkmat_value rows = ir_push_u32(b, "rows");
    s.x_stride = ir_push_u32(b, "x_stride");
    s.row_stride = ir_push_u32(b, "row_stride");
    s.column_stride = ir_push_u32(b, "column_stride");
    vm_walk_begin(&s.walk);
    {
        vkmat_value whole = ir_u32(b, s.block_rows);
        vkmat_value last = ir_rem_u32(b, ir_sub_u32(b, rows, 1), s.block_rows);
        last = vkmat_ir_for(b, last, rows, whole);
        {
            vkmat_value end = ir_add_u32(b, last, 1);
            s.count = ir_min(b, end, whole);
            s.first = ir_sub(b, end, s.count);
            solve_block(&s);
        }
        vkmat_ir_end(b);
    }
    return vm_walk_finish(&s.walk, module);
}
