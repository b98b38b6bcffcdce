/* A ready-made operation's arguments, checked and in one block that holds no pointer to them. */
#ifndef VM_TENSOR_OP_SPEC_H
#define VM_TENSOR_OP_SPEC_H

#include <vkmat/ops.h>

/* A comparison's inputs are broadcast to the output's shape. Those of a matrix operation are
 * broadcast to its batch, and a vector has become a matrix of one row or column, so that every
 * product is [..., R, K] times [..., K, C]. */
typedef struct vm_op_spec {
    vkmat_op_kind kind;
    vkmat_view output;
    int64_t list[2 * VKMAT_MAX_RANK]; /* perm, start, multiples or padding */
    double value;
    uint32_t axis;
    uint32_t fastmath;
    vkmat_rounding rounding;
    bool saturate;
    vkmat_cmpf cmpf;
    vkmat_cmpi cmpi;
    vkmat_rmw rmw;
    uint32_t input_count;
    vkmat_view inputs[];
} vm_op_spec;

enum { VM_DESTINATION, VM_INDICES, VM_UPDATES }; /* the inputs of a scatter */

static inline size_t vm_op_spec_size(uint32_t input_count)
{
    return sizeof(vm_op_spec) + input_count * sizeof(vkmat_view);
}

/* Checks types and shapes, but nothing about memory. The spec's output is the dense view that the
 * caller's must fit. Free the spec. */
vkmat_status vm_op_infer(const vkmat_op_args *args, vm_op_spec **spec);
/* The same, with the caller's output checked and put in. */
vkmat_status vm_op_resolve(const vkmat_op_args *args, vm_op_spec **spec);

/* Of a scatter whose indices are in host memory. */
vkmat_status vm_op_check_indices(const vm_op_spec *spec);

const char *vm_op_name(vkmat_op_kind kind);
const char *vm_op_rmw_name(vkmat_rmw kind);

/* "concat: input 2", for messages. Operand `input_count` is the output. */
typedef struct vm_op_label {
    char text[64];
} vm_op_label;
vm_op_label vm_op_operand(const vm_op_spec *spec, uint32_t operand);

/* Whether the output is the very memory of an input that it may replace element for element. */
bool vm_op_in_place(const vm_op_spec *spec, uint32_t input);

/* Each kind's rules, for op_spec.c. They fill in the spec's output and what else the kind uses. */
typedef vkmat_status vm_op_rule(const vkmat_op_args *args, vm_op_spec *spec);
vm_op_rule vm_infer_transpose, vm_infer_reverse, vm_infer_slice, vm_infer_tile, vm_infer_concat,
    vm_infer_pad, vm_infer_reshape, vm_infer_copy;
vm_op_rule vm_infer_product, vm_infer_scaling, vm_infer_cast, vm_infer_comparison, vm_infer_reduce,
    vm_infer_scatter;
vkmat_status vm_op_take_axis(const vkmat_op_args *args, vm_op_spec *spec);
vkmat_status vm_op_same_type(const vm_op_spec *spec, uint32_t input);
vkmat_status vm_op_set_result(vm_op_spec *spec, vkmat_type type, uint32_t rank,
                              const int64_t *shape);

#endif
