/* Ready-made operations on arrays, other than GEMM. */
#ifndef VKMAT_OPS_H
#define VKMAT_OPS_H

#include <vkmat/check.h>

typedef enum vkmat_op_kind {
    /* Batches of matrices and vectors with 2 to 4 rows and columns, in f16, f32 or f64. Two batches
     * broadcast by NumPy's rule, as do the inputs of a comparison. */
    VKMAT_OP_MATRIX_TIMES_MATRIX = 1,
    VKMAT_OP_MATRIX_TIMES_VECTOR = 2,
    VKMAT_OP_VECTOR_TIMES_MATRIX = 3,
    VKMAT_OP_OUTER_PRODUCT = 4,
    VKMAT_OP_MATRIX_TIMES_SCALAR = 5, /* value */
    /* Layout, for every type, bits unchanged. */
    VKMAT_OP_TRANSPOSE = 6, /* perm; without it, the last two axes swap */
    VKMAT_OP_REVERSE = 7,   /* axis */
    VKMAT_OP_SLICE = 8,     /* start, size */
    VKMAT_OP_TILE = 9,      /* multiples */
    VKMAT_OP_CONCAT = 10,   /* axis; any number of inputs */
    VKMAT_OP_PAD = 11,      /* padding (before and after, per axis), value */
    VKMAT_OP_RESHAPE = 12,  /* shape */
    VKMAT_OP_COPY = 13,
    /* Arithmetic, on real numbers. Only a cast takes or gives complex ones: to a real type it keeps
     * the real part. */
    VKMAT_OP_CAST = 14,    /* to the output's type: rounding, saturate, format */
    VKMAT_OP_CMPF = 15,    /* cmpf */
    VKMAT_OP_CMPI = 16,    /* cmpi */
    VKMAT_OP_REDUCE = 17,  /* rmw, axis; the axis is removed */
    VKMAT_OP_SCATTER = 18, /* rmw; inputs: destination, 1-D indices into its first axis, updates */
    /* Elementwise: `expression`, such as "silu(a) * b", of inputs a to h, which broadcast. An input
     * of rank 0 in host memory is a scalar, copied by the call, so a plan may have one. Any output
     * type; saturate. */
    VKMAT_OP_MAP = 19,
    /* Rows of floats, to any float type. A negative axis counts from the last, which is -1. */
    VKMAT_OP_SOFTMAX = 20,    /* axis; a row that is all minus infinity gives zeros */
    VKMAT_OP_RMS_NORM = 21,   /* epsilon; inputs: x [, weight]; along the last axis */
    VKMAT_OP_LAYER_NORM = 22, /* epsilon; inputs: x [, weight [, bias]]; along the last axis */
    /* Indices, for every type but, in an argmax, the complex ones. */
    VKMAT_OP_GATHER = 23, /* inputs: table, indices of any rank into its first axis; as a cast */
    VKMAT_OP_ARGMAX = 24, /* axis, which is removed; the first of equals, and NaN is greatest */
} vkmat_op_kind;

typedef struct vkmat_list {
    const int64_t *items;
    size_t count;
} vkmat_list;

typedef struct vkmat_op_args {
    size_t struct_size;
    vkmat_op_kind kind;
    uint32_t input_count;
    const vkmat_view *inputs;
    vkmat_view output;
    vkmat_list perm, start, size, multiples, padding, shape;
    double value;
    int32_t axis;
    vkmat_rounding rounding;
    uint32_t saturate;
    vkmat_cmpf cmpf;
    vkmat_cmpi cmpi;
    vkmat_rmw rmw;
    uint32_t fastmath; /* vkmat_fastmath flags */
    uint32_t reserved;
    vkmat_workspace *workspace; /* for scratch memory; default: the plan's own, or the stream's */
    const char *expression;
    const double *epsilon; /* default 1e-5 */
    /* A cast's input or a gather's table is in this block format: u8, with its last axis in bytes.
     * Its values are f32. */
    vkmat_format format;
    uint32_t reserved_2;
} vkmat_op_args;
#define VKMAT_OP_ARGS(...)                                                                         \
    {                                                                                              \
        .struct_size = sizeof(vkmat_op_args), __VA_ARGS__                                          \
    }

/* Computes the output and waits for it. Each view may be in host or device memory.
 *
 * The output must not overlap an input, except that it may be the very same elements as an input of
 * a product, a cast, a comparison or a map, as the x of a softmax or a norm, or as a scatter's
 * destination. */
VKMAT_API vkmat_status vkmat_op(vkmat_device *device, const vkmat_op_args *args);

/* Every view must be in device memory. The arguments are copied. A bad index is reported once the
 * plan has run, and then a scatter has applied no update. */
VKMAT_API vkmat_status vkmat_op_plan(vkmat_device *device, const vkmat_op_args *args,
                                     vkmat_plan **plan);

/* As vkmat_stream_gemm. The wait that completes the operation reports a bad index. */
VKMAT_API vkmat_status vkmat_stream_op(vkmat_stream *stream, const vkmat_op_args *args);
/* As vkmat_gemm_compile. The numbers in the lists move too. */
VKMAT_API vkmat_status vkmat_op_compile(vkmat_device *device, const vkmat_op_args *least,
                                        const vkmat_op_args *most);

/* The dense view, without memory, that the output must fit. A cast reads args->output.type. So
 * do a map, a softmax, a norm, a gather and an argmax, which choose a type if that is 0. */
VKMAT_API vkmat_status vkmat_op_result(const vkmat_op_args *args, vkmat_view *output);

/* Checks the output against the CPU reference. Every view must be in host memory, and the inputs
 * must hold what they held before. `options` may be NULL. */
VKMAT_API vkmat_status vkmat_op_check(const vkmat_op_args *args, const vkmat_check_options *options,
                                      vkmat_report *report);

#endif
