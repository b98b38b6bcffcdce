/* Forward substitution with a small lower triangle, which is backward stable. An upper one is given
 * with its rows and columns reversed.
 *
 *     for (each of this invocation's columns of X) {
 *         number x[most rows];                        // in registers, so the loops are unrolled
 *         for (i < rows)
 *             X[i] = x[i] = (X[i] - sum(j < i) A[i][j] * x[j]) / A[i][i];
 *     }
 */
#include "kernels/emit.h"
#include "kernels/ops/complex.h"
#include "kernels/ops/walk.h"
#include "tensor/gemm_spec.h"

enum { X, TRIANGLE };

typedef struct substitution {
    vm_walk walk;
    uint32_t structure;
    vkmat_type part;
    vkmat_value x_stride, row_stride, column_stride;
    vm_complex x[VM_SOLVED_BYTES / sizeof(float)];
} substitution;

static vm_complex coefficient(substitution *s, vkmat_value index)
{
    vm_complex a = vm_complex_load(&s->walk.array[TRIANGLE], index, s->part);
    return s->structure & VKMAT_CONJUGATE ? vm_conjugate(s->walk.b, a) : a;
}

static void solve_row(substitution *s, uint32_t row)
{
    vm_walk *walk = &s->walk;
    vkmat_builder *b = walk->b;
    vkmat_value own = ir_add(b, walk->offset[X], ir_mul_u32(b, s->x_stride, row));
    vkmat_value index = ir_add(b, walk->offset[TRIANGLE], ir_mul_u32(b, s->row_stride, row));
    vm_complex rest = vm_complex_load(&walk->array[X], own, s->part);
    for (uint32_t column = 0; column < row; column++) {
        rest = vm_complex_fma(b, vm_complex_negate(b, coefficient(s, index)), s->x[column], rest);
        index = ir_add(b, index, s->column_stride);
    }
    if (!(s->structure & VKMAT_UNIT_DIAGONAL))
        rest = vm_complex_divide(b, rest, coefficient(s, index));
    ir_named(b, rest.real, "x_%u", row);
    vm_complex_store(&walk->array[X], own, rest);
    s->x[row] = rest;
}

vkmat_status vm_emit_substitute(const vkmat_target *target, const void *key, vkmat_module **module)
{
    const vm_substitute_key *k = key;
    substitution s = {.structure = k->structure, .part = vkmat_type_real(k->walk.type[X])};
    VM_TRY(vm_walk_create(target, &k->walk, &s.walk));
    vkmat_builder *b = s.walk.b;
    vkmat_value rows = ir_push_u32(b, "rows");
    s.x_stride = ir_push_u32(b, "x_stride");
    s.row_stride = ir_push_u32(b, "row_stride");
    s.column_stride = ir_push_u32(b, "column_stride");
    uint32_t most_rows = VM_SOLVED_BYTES * 8 / vkmat_type_bits(k->walk.type[X]);
    vm_walk_begin(&s.walk);
    {
        /* Each row's `if` holds the later rows, which need its value. */
        for (uint32_t row = 0; row < most_rows; row++) {
            vkmat_ir_if(b, ir_less(b, ir_u32(b, row), rows));
            solve_row(&s, row);
        }
        for (uint32_t row = 0; row < most_rows; row++)
            vkmat_ir_end(b);
    }
    return vm_walk_finish(&s.walk, module);
}
