/* Every ready-made operation is work on the points of a grid. A grid is cut into pieces that the
 * device can bind and dispatch, and each piece gets the kernel that suits its alignment. */
#ifndef VM_OPS_OP_GRID_H
#define VM_OPS_OP_GRID_H

#include "kernels/ops/kernels.h"
#include "runtime/plan.h"

/* A tile has two for each of a view's, and the parts of complex numbers take one more. */
enum { VM_GRID_AXES = 2 * VKMAT_MAX_RANK + 1 };

typedef struct vm_grid_axis {
    int64_t size;
    int64_t stride[VM_OP_OPERANDS];
} vm_grid_axis;

/* Operand 0 is written. An operand's core is what the first point touches of it. The last may have
 * no buffer, and then only counts: its offset is a number for the kernel. */
typedef struct vm_grid {
    uint32_t rank, operand_count;
    vm_grid_axis axis[VM_GRID_AXES]; /* innermost first */
    vkmat_view core[VM_OP_OPERANDS];
} vm_grid;

typedef struct vm_piece {
    vm_grid grid;
    vm_range range[VM_OP_OPERANDS];
    int64_t first[VM_OP_OPERANDS]; /* each core's offset in its range */
    uint32_t binding_count;
} vm_piece;

/* The plan being built. */
typedef struct vm_op_job {
    vkmat_device *device;
    vkmat_plan *plan;
    uint32_t fastmath;
    /* The main kernel is the one with the most work, among those that compute if there are any. */
    bool main_computes;
    int64_t main_work;
    const vm_pipeline *latest;
} vm_op_job;

/* The first `rank` axes of views that agree in them; the other axes make the cores. */
vm_grid vm_grid_over(const vkmat_view *views, uint32_t count, uint32_t rank);
/* Makes the complex operands real. If all of the first `count` were complex, a new innermost axis
 * goes over their two parts; otherwise only the real parts are left. */
void vm_grid_split_complex(vm_grid *grid, uint32_t count);
/* Takes the points in the memory order of operand `lead`, along as few axes as will do. */
void vm_grid_simplify(vm_grid *grid, uint32_t lead);
int64_t vm_grid_points(const vm_grid *grid);

typedef struct vm_grid_limits {
    uint32_t most_axes;
    int64_t most_points;
    vkmat_status (*visit)(vm_op_job *job, const vm_piece *piece, const void *context);
    const void *context;
} vm_grid_limits;
/* Visits pieces that together hold each point once. */
vkmat_status vm_grid_cut(vm_op_job *job, const vm_grid *grid, const vm_grid_limits *cut);

/* The longest span, in elements of this type, that a core may have. */
int64_t vm_longest_core(const vm_op_job *job, vkmat_type type);
/* False for a piece with no points. */
bool vm_piece_narrow(vm_piece *piece, uint32_t axis, int64_t start, int64_t count);
/* Makes `count` points out of each `group` neighbours along an axis. */
void vm_piece_group(vm_piece *piece, uint32_t axis, int64_t group, int64_t count);
/* The largest power of two, up to `most`, that divides an operand's offset at every point. Axis
 * `except` is taken at its start only. */
uint32_t vm_piece_alignment(const vm_piece *piece, uint32_t operand, uint32_t except,
                            uint32_t most);

#endif
