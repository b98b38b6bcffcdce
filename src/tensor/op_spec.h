/* A ready-made operation's arguments, checked and in one block that holds no pointer to them. */
#ifndef VM_TENSOR_OP_SPEC_H
#define VM_TENSOR_OP_SPEC_H

#include "tensor/expression.h"

#include <vkmat/ops.h>

typedef struct vm_op_spec vm_op_spec;

/* Fills in the spec's output, and what else its kind uses. */
typedef vkmat_status vm_op_rule(const vkmat_op_args *args, vm_op_spec *spec);

/* What one kind of operation takes. */
typedef struct vm_op_rules {
    const char *name;
    vm_op_rule *infer;
    uint32_t least_inputs, most_inputs;
    uint32_t replaceable; /* how many of its first inputs the output may be */
    const char *roles[3]; /* what messages call its inputs; default: by number */
    /* For a kind whose input VM_INDICES holds indices: checks them, once they are on the host. They
     * are checked even if the output is empty. */
    vkmat_status (*check_indices)(const vm_op_spec *spec);
    bool takes_complex;
} vm_op_rules;

/* What a row operation reads or writes. A row too long for one workgroup, or for the memory budget,
 * is done in stages: see kernels/ops/statistics.h. */
typedef enum vm_row_form { VM_ROW_ITSELF, VM_ROW_SUMMARIES, VM_ROW_COEFFICIENTS } vm_row_form;

/* The inputs of a comparison, a map or a norm are broadcast to the output's shape, and a map's are
 * only its arrays. Those of a matrix operation are
 * broadcast to its batch, and a vector has become a matrix of one row or column, so that every
 * product is [..., R, K] times [..., K, C]. */
struct vm_op_spec {
    vkmat_op_kind kind;
    const vm_op_rules *rules;
    vkmat_workspace *workspace;
    vkmat_view output;
    int64_t list[2 * VKMAT_MAX_RANK]; /* perm, start, multiples or padding */
    double value;
    uint32_t axis;
    uint32_t fastmath;
    vkmat_rounding rounding;
    bool saturate;
    vkmat_format format; /* of the first input */
    vkmat_cmpf cmpf;
    vkmat_cmpi cmpi;
    vkmat_rmw rmw;
    bool rounds;           /* so the check has a bound, and does not ask for the very bits */
    vkmat_type arithmetic; /* of a map, a softmax or a norm */
    vm_formula formula;
    double epsilon;
    vm_row_form reads, writes;
    /* No memory, only offsets: the place that each of a gather's indices has among the caller's, or
     * that an argmax's first element has in its row. */
    vkmat_view positions;
    uint32_t input_count;
    vkmat_view inputs[];
};

enum { VM_DESTINATION, VM_INDICES, VM_UPDATES }; /* the inputs of a scatter */
enum { VM_TABLE };                               /* and of a gather, before its indices */

/* Room for a spec of any kind but concat. */
typedef union vm_op_spec_room {
    vm_op_spec spec;
    char bytes[sizeof(vm_op_spec) + VM_EXPRESSION_OPERANDS * sizeof(vkmat_view)];
} vm_op_spec_room;

static inline size_t vm_op_spec_size(uint32_t input_count)
{
    return sizeof(vm_op_spec) + input_count * sizeof(vkmat_view);
}

/* Checks types and shapes, but nothing about memory. `args` has passed vm_read_options. The spec's
 * output is the caller's, or without `with_output` the dense view that it must fit. Free the spec.
 */
vkmat_status vm_op_resolve(const vm_op_rules *rules, const vkmat_op_args *args, bool with_output,
                           vm_op_spec **spec);

/* Into the first axis of the first input. */
vkmat_status vm_op_check_indices(const vm_op_spec *spec);

const char *vm_op_rmw_name(vkmat_rmw kind);

/* "concat: input 2", for messages. Operand `input_count` is the output. */
typedef struct vm_op_label {
    char text[64];
} vm_op_label;
vm_op_label vm_op_operand(const vm_op_spec *spec, uint32_t operand);

/* Whether the output is the very memory of an input that it may replace element for element. */
bool vm_op_in_place(const vm_op_spec *spec, uint32_t input);

/* Each kind's rule. */
vm_op_rule vm_infer_transpose, vm_infer_reverse, vm_infer_slice, vm_infer_tile, vm_infer_concat,
    vm_infer_pad, vm_infer_reshape, vm_infer_copy;
vm_op_rule vm_infer_product, vm_infer_scaling, vm_infer_cast, vm_infer_comparison, vm_infer_reduce,
    vm_infer_scatter, vm_infer_map;
vm_op_rule vm_infer_softmax, vm_infer_norm, vm_infer_argmax, vm_infer_gather;
vkmat_status vm_op_take_axis(const vkmat_op_args *args, vm_op_spec *spec);
/* For a cast or a gather: the first input's format, and the rounding. Gives the shape and the type
 * of that input's values. */
vkmat_status vm_op_take_conversion(const vkmat_op_args *args, vm_op_spec *spec, vkmat_view *values);
vkmat_status vm_op_same_type(const vm_op_spec *spec, uint32_t input);
vkmat_status vm_op_set_result(vm_op_spec *spec, vkmat_type type, uint32_t rank,
                              const int64_t *shape);

#endif
