/* The kernels behind the ready-made operations. Each emitter takes the key that is named with it.
 *
 * A dispatch covers the points of a grid, and a point names a place in every operand. Operand 0 is
 * the output; an operand's number is its binding. The push constants are all u32: the kernel's own,
 * then the count of points, the points for each workgroup, each operand's first offset, and for
 * each axis from the innermost its size and each operand's stride, unless the key leaves that out.
 * Offsets count elements. */
#ifndef VM_KERNELS_OPS_KERNELS_H
#define VM_KERNELS_OPS_KERNELS_H

#include "target/target.h"
#include "tensor/op_spec.h"

enum { VM_OP_OPERANDS = 1 + VM_EXPRESSION_OPERANDS, VM_OP_PUSH_WORDS = 32 };

/* The start of every key. Keys hold only 32-bit fields, so they have no padding. */
typedef struct vm_walk_key {
    uint32_t local_size;
    uint32_t loops; /* an invocation may have several points */
    uint32_t rank;
    uint32_t run; /* along the innermost axis, a point is this many strides from the next */
    uint32_t operand_count;
    uint32_t binding_count; /* any further operands share the last binding, or have no memory */
    uint32_t in_place;      /* the output is also an input */
    uint32_t fastmath;
    vkmat_type type[VM_OP_OPERANDS];
    uint32_t still[VM_OP_OPERANDS]; /* a bit for each axis whose stride is 0, and is not pushed */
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
enum { VM_MATRIX_OPERANDS = 3 };
typedef struct vm_matrix_layout {
    uint32_t rows, columns;
    uint32_t run; /* above 1: the elements are dense, and aligned to this many */
    uint32_t column_major;
} vm_matrix_layout;
typedef struct vm_matrix_key {
    vm_walk_key walk;
    vkmat_op_kind kind;
    vm_matrix_layout layout[VM_MATRIX_OPERANDS];
} vm_matrix_key;
vm_op_emitter vm_emit_matrix;

/* A cast, a comparison or a map. A point is a run of the output's elements. A map pushes its
 * scalars. */
enum { VM_LONGEST_RUN = 8 };
typedef struct vm_elementwise_key {
    vm_walk_key walk;
    uint32_t repeated; /* a bit for each input that has one element for the whole run */
    uint32_t spread;   /* and for each whose run is not dense and aligned */
    vkmat_rounding rounding;
    uint32_t saturate;
    vkmat_cmpf cmpf;
    vkmat_cmpi cmpi;
    vkmat_type arithmetic;
    vm_expression form;
} vm_elementwise_key;
vm_op_emitter vm_emit_cast, vm_emit_comparison, vm_emit_map;

/* A point combines some groups of `width` elements, loaded `run` at a time. It pushes the count of
 * groups and the elements' stride. */
enum { VM_REDUCE_FAN_IN = 32 };
typedef struct vm_reduce_key {
    vm_walk_key walk;
    vkmat_rmw rmw;
    uint32_t width, run;
} vm_reduce_key;
vm_op_emitter vm_emit_reduce;

/* A point is a row, which a team of invocations shares. The operands are the output, the row, and
 * then a norm's weight and bias, or an argmax's first position. */
enum { VM_ROW_OPERANDS = 4, VM_LONGEST_ROW_BLOCK = 32 };
typedef struct vm_rows_push {
    uint32_t length;                  /* in elements, or in summaries */
    uint32_t team_shift;              /* a team has 2 to this power invocations */
    uint32_t lane_shift;              /* and their numbers are 2 to this power apart */
    uint32_t stride[VM_ROW_OPERANDS]; /* along the row */
    uint32_t root_of_epsilon[2];      /* the bits of an f32 or an f64 */
} vm_rows_push;
typedef struct vm_rows_key {
    vm_walk_key walk;
    vkmat_op_kind kind;
    vkmat_type arithmetic;
    vm_row_form reads, writes;
    uint32_t
        run; /* neighbouring elements that an invocation takes: 1, 2 or 4. It divides the row */
    uint32_t block;        /* elements that an invocation summarises at once: 8, 16 or 32 */
    uint32_t whole_runs;   /* a bit for each operand whose row is dense, in aligned runs */
    uint32_t one_subgroup; /* is the whole workgroup, so a team needs no shared memory */
} vm_rows_key;
vm_op_emitter vm_emit_rows;

/* A point is a run of the output's elements. The other operands are a window of the
 * table's rows, the indices and their positions, and the fault word is bound after them. */
enum { VM_GATHER_OPERANDS = 4 };
typedef struct vm_gather_push {
    uint32_t rows, first_row, window_rows, row_stride;
} vm_gather_push;
vm_op_emitter vm_emit_gather;

/* The key of a gather, and of a cast from a block format. With a format, the innermost axis counts
 * the runs of one block, and the input's offset is that of the block. */
typedef struct vm_fetch_key {
    vm_walk_key walk;
    vkmat_format format;
    uint32_t alignment; /* of every block, in bytes */
    vkmat_rounding rounding;
    uint32_t saturate;
} vm_fetch_key;
vm_op_emitter vm_emit_expand;
/* its key is a vm_walk_key */

/* How a term of a blend is multiplied. Only the last two are pushed, as one or two numbers. The
 * others take no arithmetic, so an infinity does not meet a zero. */
typedef enum vm_scaling { VM_BY_ONE, VM_BY_I, VM_BY_MINUS_I, VM_BY_REAL, VM_BY_COMPLEX } vm_scaling;

/* A point is an element of alpha (X + y_scaling Y) + beta C, where any term may be absent. After
 * the operands that are present comes a counter, of the column less the row. */
typedef enum vm_blended { VM_BLEND_OUT, VM_BLEND_X, VM_BLEND_Y, VM_BLEND_C, VM_BLENDED } vm_blended;
typedef struct vm_blend_key {
    vm_walk_key walk;
    vkmat_type arithmetic;
    uint32_t operand[VM_BLENDED]; /* each one's place; 0 for an input that is absent */
    /* vkmat_structure. If X is mirrored, or the result is of rank 2k, Y is X transposed. Otherwise
     * VKMAT_CONJUGATE is for Y too. */
    uint32_t x_structure, structure;
    vm_scaling alpha, beta, y_scaling;
} vm_blend_key;
vm_op_emitter vm_emit_blend;

/* A point solves for one column of X, in place, with a small lower triangle. */
enum { VM_SOLVED_BLOCK_BYTES = 128 }; /* the part of a column that is in registers at a time */
typedef struct vm_substitute_push {
    uint32_t rows, x_stride, row_stride, column_stride;
} vm_substitute_push;
typedef struct vm_substitute_key {
    vm_walk_key walk;
    uint32_t structure; /* VKMAT_UNIT_DIAGONAL and VKMAT_CONJUGATE */
} vm_substitute_key;
vm_op_emitter vm_emit_substitute;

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
