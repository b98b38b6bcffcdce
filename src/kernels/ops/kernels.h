/* The kernels behind the ready-made operations. Each emitter takes the key that is named with it.
 *
 * A dispatch covers the points of a grid, and a point names a place in every operand. Operand 0 is
 * the output; an operand's number is its binding. The push constants are all u32: the kernel's own,
 * then the count of points, the points for each workgroup, each operand's first offset, and for
 * each axis from the innermost its size and each operand's stride. Offsets count elements. */
#ifndef VM_KERNELS_OPS_KERNELS_H
#define VM_KERNELS_OPS_KERNELS_H

#include "target/target.h"

#include <vkmat/ops.h>

enum { VM_OP_OPERANDS = 3, VM_OP_PUSH_WORDS = 32 };

/* The start of every key. Keys hold only 32-bit fields, so they have no padding. */
typedef struct vm_walk_key {
    uint32_t local_size;
    uint32_t rank;
    uint32_t operand_count;
    uint32_t fixed;    /* a bit for each operand whose strides are all zero */
    uint32_t in_place; /* the output is also an input */
    uint32_t fastmath;
    vkmat_type type[VM_OP_OPERANDS];
} vm_walk_key;

typedef vkmat_status vm_op_emitter(const vkmat_target *target, const void *key,
                                   vkmat_module **module);

/* The programs in shaders/, where their own four push constants are described. */
typedef enum vm_shader { VM_COPY, VM_FILL, VM_TRANSPOSE_TILES, VM_TRANSPOSE_BLOCKS } vm_shader;
enum { VM_SHADER_AXES = 8, VM_SHADER_PUSHES = 4, VM_TILE_SIDE = 32, VM_BLOCKED_SIDE = 64 };
typedef struct vm_shader_key {
    vm_walk_key walk;
    vm_shader shader;
    uint32_t run;
    uint32_t by_elements;
    uint32_t odd_rows;
} vm_shader_key;
vm_op_emitter vm_emit_shader;

/* A point is one matrix operation. Each operand pushes its row and column strides, and after them
 * come the two words of a scalar. */
typedef struct vm_matrix_layout {
    uint32_t rows, columns;
    uint32_t run; /* above 1: the elements are dense, and aligned to this many */
    uint32_t column_major;
} vm_matrix_layout;
typedef struct vm_matrix_key {
    vm_walk_key walk;
    vkmat_op_kind kind;
    vm_matrix_layout layout[VM_OP_OPERANDS];
} vm_matrix_key;
vm_op_emitter vm_emit_matrix;

/* A cast or a comparison. A point is `run` neighbouring elements. */
enum { VM_LONGEST_RUN = 8 };
typedef struct vm_elementwise_key {
    vm_walk_key walk;
    vkmat_op_kind kind;
    uint32_t run;
    uint32_t repeated; /* a bit for each input that has one element for the whole run */
    vkmat_rounding rounding;
    uint32_t saturate;
    vkmat_cmpf cmpf;
    vkmat_cmpi cmpi;
} vm_elementwise_key;
vm_op_emitter vm_emit_elementwise;

/* A point combines some groups of `width` elements, loaded `run` at a time. It pushes the count of
 * groups and the elements' stride. */
enum { VM_REDUCE_FAN_IN = 32 };
typedef struct vm_reduce_key {
    vm_walk_key walk;
    vkmat_rmw rmw;
    uint32_t width, run;
} vm_reduce_key;
vm_op_emitter vm_emit_reduce;

/* The stages of a scatter, with their bindings. The first makes the indices u32 rows. The others
 * see a window of the output's rows and a chunk of the updates. */
typedef enum vm_scatter_stage {
    VM_SCATTER_ROWS,   /* rows, indices; the fault word */
    VM_SCATTER_ATOMIC, /* output, updates, rows; the fault word */
    VM_SCATTER_CLEAR,  /* rows; the lists */
    VM_SCATTER_LINK,   /* rows; the fault word, the lists */
    VM_SCATTER_LISTS,  /* output, updates, rows; the lists */
} vm_scatter_stage;
/* `first_update` is the first point's position among the indices, or in later stages its row's
 * offset. */
typedef struct vm_scatter_push {
    uint32_t first_row, rows, row_stride, update_stride, first_update;
} vm_scatter_push;
typedef struct vm_scatter_key {
    vm_walk_key walk;
    vm_scatter_stage stage;
    vkmat_rmw rmw;
} vm_scatter_key;
vm_op_emitter vm_emit_scatter;

#endif
