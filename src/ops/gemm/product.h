/* A GEMM as the kernels see it: operands of three axes, with the small or contiguous side of D
 * where the kernels want it. */
#ifndef VM_OPS_GEMM_PRODUCT_H
#define VM_OPS_GEMM_PRODUCT_H

#include "kernels/gemm/key.h"

typedef enum vm_dimension { VM_DIM_BATCH, VM_DIM_M, VM_DIM_N, VM_DIM_K, VM_DIM_COUNT } vm_dimension;

typedef struct vm_product {
    vkmat_view view[VM_OPERAND_COUNT];
    int64_t size[VM_DIM_COUNT];
    int64_t scale_block[2], scale_phase; /* as in vm_gemm_key */
    double alpha, beta;
    vm_operand sparse_factor;
    vkmat_type accumulator; /* the least precision that the caller accepts */
    vkmat_type sum, arithmetic;
    vkmat_activation activation;
    bool saturate;
} vm_product;

/* Batch axes that no single stride can describe repeat the product at other offsets. */
typedef struct vm_repeats {
    int64_t count;
    vkmat_view offsets[VM_OPERAND_COUNT];
} vm_repeats;

/* D has elements. */
void vm_product_of(const vm_gemm_spec *spec, vm_product *product, vm_repeats *repeats);
vm_product vm_product_repeated(const vm_product *product, const vm_repeats *repeats, int64_t index);

static inline bool vm_product_has(const vm_product *product, vm_operand operand)
{
    return product->view[operand].type != VKMAT_TYPE_DEFAULT;
}

/* What one multiply-add counts for in the work budget. Most GPUs have few f64 units. */
static inline int64_t vm_product_cost(const vm_product *product, const vkmat_target *target)
{
    return product->sum == VKMAT_F64 && vkmat_target_kind(target) != VKMAT_DEVICE_SOFTWARE ? 8 : 1;
}

vm_dimension vm_dimension_of(const vm_product *product, vm_operand operand, vm_axis axis);

/* Keeps up to `count` indices from `start`. Along a sparse K, `start` is a multiple of 4. */
void vm_product_narrow(vm_product *product, vm_dimension dimension, int64_t start, int64_t count);

/* The axis, of the last two, along which the elements lie closest. */
vm_axis vm_fast_axis(const vkmat_view *view);

/* The view with each broadcast axis cut to one element. */
vkmat_view vm_without_broadcasts(vkmat_view view);
/* What the view's distinct elements take. */
int64_t vm_distinct_bytes(const vkmat_view *view);

#endif
