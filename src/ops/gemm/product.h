/* A GEMM as the kernels see it: operands with the axes of vm_axis, as few batch axes as their
 * strides allow, and the small or contiguous side of D where the kernels want it. */
#ifndef VM_OPS_GEMM_PRODUCT_H
#define VM_OPS_GEMM_PRODUCT_H

#include "kernels/gemm/key.h"

typedef enum vm_dimension {
    VM_DIM_M,
    VM_DIM_N,
    VM_DIM_K,
    VM_DIM_BATCH, /* the first of them */
    VM_DIM_COUNT = VM_DIM_BATCH + VM_BATCH_AXES
} vm_dimension;

typedef struct vm_product {
    vkmat_view view[VM_OPERAND_COUNT];
    int64_t size[VM_DIM_COUNT];
    int64_t scale_block[2], scale_phase; /* as in vm_gemm_key */
    vm_encoding encoding[2];
    int64_t line_phase[2]; /* of each factor's first line, among those that share */
    vkmat_type compute;
    double alpha, beta;
    vm_operand sparse_factor;
    vkmat_type accumulator; /* the least precision that the caller accepts */
    vkmat_type sum, arithmetic;
    const vm_formula *formula; /* the spec's; NULL for none */
    vkmat_type formula_type;
    uint32_t in_place; /* a bit for each input that is D itself, and has no view here */
    bool integer_relu, saturate, invariant;
    int64_t b_line;         /* as in vm_gemm_spec */
    vm_needed_terms needed; /* by vm_dimension */
} vm_product;

/* D has elements. The product lasts as long as the spec. */
void vm_product_of(const vm_gemm_spec *spec, vm_product *product);

/* How many matrices there are in a batch of these sizes. */
static inline int64_t vm_members(const int64_t size[VM_DIM_COUNT])
{
    int64_t members = 1;
    for (vm_dimension dimension = VM_DIM_BATCH; dimension < VM_DIM_COUNT; dimension++)
        members *= size[dimension];
    return members;
}

static inline bool vm_product_has(const vm_product *product, vm_operand operand)
{
    return product->view[operand].type != VKMAT_TYPE_DEFAULT;
}

/* How many neighbours along K share a factor's scale; 0 if it has no scales within a line. */
static inline int64_t vm_scale_group(const vm_product *product, vm_operand factor)
{
    vkmat_format format = product->encoding[factor].format;
    return format ? vm_format(format)->group : product->scale_block[factor];
}

static inline vkmat_type vm_factor_type(const vm_product *product, vm_operand factor)
{
    return vm_unscaled_type(product->view, product->encoding[factor], factor);
}

/* Makes it the product that the caller would have got by asking for this. */
void vm_product_allow(vm_product *product, vkmat_type compute);

/* A power of two. K can be cut only at its multiples. */
int64_t vm_depth_granule(const vm_product *product);

/* What one multiply-add counts for in the work budget. Most GPUs have few f64 units. */
static inline int64_t vm_product_cost(const vm_product *product, const vkmat_target *target)
{
    return product->sum == VKMAT_F64 && vkmat_target_kind(target) != VKMAT_DEVICE_SOFTWARE ? 8 : 1;
}

vm_dimension vm_dimension_of(const vm_product *product, vm_operand operand, vm_axis axis);

/* Keeps up to `count` indices from `start`. Along K, both ends respect vm_depth_granule. */
void vm_product_narrow(vm_product *product, vm_dimension dimension, int64_t start, int64_t count);

/* The axis, of the first two, along which the elements lie closest. */
vm_axis vm_fast_axis(const vkmat_view *view);

/* A view of scratch memory with the axes of `shape`, each row starting at a multiple of `multiple`.
 */
vkmat_view vm_dense_like(const vkmat_view *shape, vkmat_buffer *buffer, vkmat_type type,
                         int64_t multiple);

/* The shape of one matrix for each different member of a factor's batch, decoded. */
vkmat_view vm_distinct_members(const vm_product *product, vm_operand factor);

/* The view with each broadcast axis cut to one element. */
vkmat_view vm_without_broadcasts(vkmat_view view);
/* What the view's distinct elements take. */
int64_t vm_distinct_bytes(const vkmat_view *view);

#endif
