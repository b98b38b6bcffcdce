/* Turning a checked operation on resident views into a plan's steps. */
#ifndef VM_OPS_OP_PLAN_H
#define VM_OPS_OP_PLAN_H

#include "ops/array/grid.h"
#include "tensor/op_spec.h"

/* Its context is a vm_op_spec. */
vm_planner vm_plan_op;

/* Runs it and waits. Host operands are staged, in panels if they exceed the memory budget. */
vkmat_status vm_op_run(vkmat_device *device, const vm_op_spec *spec);

/* ---- One dispatch ---- */

/* One invocation can loop this often well within a watchdog's patience. */
enum { VM_LONGEST_LOOP = 1 << 16 };
enum { VM_SMALLEST_WORKGROUP = 8 };

typedef struct vm_op_kernel {
    const char *name;
    vm_emit_fn emit;
    vm_walk_key *key; /* the start of the whole key; vm_piece_dispatch fills it in */
    size_t key_size;
    const void *push; /* the kernel's own push constants */
    uint32_t push_size;
    const vm_range *ranges; /* the bindings after the operands */
    uint32_t range_count;
    uint32_t run;  /* as in the key; 0 for 1 */
    int64_t cost;  /* of a point, in elements or multiply-adds */
    int64_t delay; /* the work that could be done while its slowest invocation runs */
    bool computes; /* it does more than move bits for another kernel */
    bool in_place;
    /* For a kernel whose invocations share points: how many points a workgroup takes, and if it
     * matters how many invocations it has. */
    uint32_t span, local_size;
    bool one_subgroup; /* of that size */
    bool one_point;  /* for each invocation: they are costly, and too few to share out otherwise */
    bool long_loops; /* a point may take VM_LONGEST_LOOP iterations */
} vm_op_kernel;

vkmat_status vm_piece_dispatch(vm_op_job *job, const vm_piece *piece, const vm_op_kernel *kernel);

/* The limits of a vm_grid_limits for kernels with this cost, operands and push constants. */
int64_t vm_most_points(const vm_op_job *job, int64_t cost, bool long_loops);
uint32_t vm_most_axes(uint32_t operand_count, size_t push_size);
/* For a kernel that computes: as many of the grid's as fit without their zero strides. */
uint32_t vm_most_axes_of(const vm_grid *grid, size_t push_size);

/* ---- What operations are made of ---- */

/* Scratch memory of this type for a view's shape, dense, with the axes in the same memory order. */
vkmat_status vm_op_scratch(vm_op_job *job, const vkmat_view *like, vkmat_type type,
                           vkmat_view *scratch);
/* The same in row-major order. */
vkmat_status vm_op_dense_scratch(vm_op_job *job, const vkmat_view *like, vkmat_view *scratch);

vkmat_status vm_op_copy(vm_op_job *job, const vkmat_view *source, const vkmat_view *target);
/* Operand 1 to operand 0, an element at each point. */
vkmat_status vm_op_copy_grid(vm_op_job *job, vm_grid grid);
/* For a complex target, `bits` are those of a real number. */
vkmat_status vm_op_fill(vm_op_job *job, const vkmat_view *target, uint64_t bits);
/* Zeroes the imaginary parts, if the target has any. */
vkmat_status vm_op_clear_imaginary(vm_op_job *job, const vkmat_view *target);

/* Makes a transpose, reverse, slice, reshape or copy one between two views of one shape. False for
 * any other operation, and for a reshape that the strides of neither side can express. */
bool vm_op_as_copy(const vm_op_spec *spec, vkmat_view *source, vkmat_view *target);
/* Each kind's part in that. The views start as its input and its output. */
typedef bool vm_op_restrider(const vm_op_spec *spec, vkmat_view *source, vkmat_view *target);
vm_op_restrider vm_transpose_as_copy, vm_reverse_as_copy, vm_slice_as_copy, vm_reshape_as_copy;

/* Whether a transpose is one of small float matrices that the device has the instruction for. */
bool vm_op_is_matrix_transpose(const vkmat_target *target, const vm_op_spec *spec);

/* The output has elements, except that indices are always checked. */
typedef vkmat_status vm_op_planner(vm_op_job *job, const vm_op_spec *spec);
vm_op_planner vm_plan_layout, vm_plan_tile, vm_plan_concat, vm_plan_pad, vm_plan_matrix,
    vm_plan_cast, vm_plan_comparison, vm_plan_map, vm_plan_reduce, vm_plan_scatter, vm_plan_rows,
    vm_plan_gather, vm_plan_expand;

/* The map that finishes a softmax or a norm, given each row's coefficients along its axis. */
vkmat_status vm_rows_as_map(const vm_op_spec *spec, const vkmat_view *coefficients,
                            vm_op_spec_room *room);
/* A dense view, without memory, of `count` summaries or one set of coefficients for each row. */
vkmat_view vm_rows_stage(const vm_op_spec *spec, vm_row_form form, int64_t count);

/* Takes the plan's fault word, for indices into the first axis of the first input. */
vkmat_status vm_op_index_fault(vm_op_job *job, const vm_op_spec *spec, vm_range *word);

/* The type of a reduction's partial results. */
vkmat_type vm_partial_type(const vm_op_spec *spec);

#endif
