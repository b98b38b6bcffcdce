/* Leaves out what a triangle makes needless, for every family alike: see vm_needed_terms.
 *
 *     margin = the greatest weight . (m, n, 0) + constant within the tile;
 *     if (the triangle is D's) { if (margin < 0) return; }
 *     else keep the steps along K that hold a k with weight_k * k + margin >= 0, and at least one;
 */
#include "kernels/gemm/kernel.h"

#include <stdlib.h>

enum { ALONG_K = 2 };

static vkmat_value greatest_margin(vm_kernel *kernel, vkmat_value constant)
{
    vkmat_builder *b = kernel->b;
    vkmat_value origin[2];
    vm_tile_origin(kernel, origin);
    vkmat_value margin = constant;
    for (vm_operand factor = VM_A; factor <= VM_B; factor++) {
        int8_t weight = kernel->key->needed_weight[factor];
        vkmat_value line = ir_add_u32(b, origin[factor], weight > 0 ? kernel->tile[factor] - 1 : 0);
        margin = ir_add(b, margin, ir_mul_u32(b, line, (uint32_t)(int32_t)weight));
    }
    return ir_named(b, margin, "margin");
}

/* A signed value over a small power of two, rounded down, and at least 0. */
static vkmat_value place_along_k(vkmat_builder *b, vkmat_value value, int8_t weight)
{
    return ir_div_u32(b, vkmat_ir_combine(b, VKMAT_RMW_MAXS, value, ir_u32(b, 0)),
                      (uint32_t)abs(weight));
}

void vm_skip_terms(vm_kernel *kernel, vkmat_value constant)
{
    vkmat_builder *b = kernel->b;
    vkmat_value margin = greatest_margin(kernel, constant);
    int8_t weight = kernel->key->needed_weight[ALONG_K];
    uint32_t step = kernel->key->tiling.k;
    if (weight == 0) {
        vkmat_ir_return_if(b, vkmat_ir_cmpi(b, VKMAT_CMPI_SLT, margin, ir_u32(b, 0)));
    } else if (weight < 0) {
        vkmat_value last =
            vkmat_ir_combine(b, VKMAT_RMW_MAXU, place_along_k(b, margin, weight), kernel->k_first);
        vkmat_value end = ir_add_u32(b, vm_align_down(b, last, step), step);
        kernel->k_end = ir_named(b, ir_min(b, end, kernel->k_end), "needed_end");
    } else {
        vkmat_value first = ir_min(b, place_along_k(b, ir_sub(b, ir_u32(b, 0), margin), weight),
                                   ir_sub_u32(b, kernel->k_end, 1));
        kernel->k_first = ir_named(
            b, vkmat_ir_combine(b, VKMAT_RMW_MAXU, vm_align_down(b, first, step), kernel->k_first),
            "needed_first");
    }
}
