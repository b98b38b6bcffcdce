/* D = expression(activation(alpha A B + beta C + bias), ...) */
#ifndef VKMAT_GEMM_H
#define VKMAT_GEMM_H

#include <vkmat/check.h>

typedef enum vkmat_activation {
    VKMAT_ACTIVATION_NONE = 0,
    VKMAT_ACTIVATION_RELU = 1,
    VKMAT_ACTIVATION_GELU = 2, /* the erf form */
    VKMAT_ACTIVATION_SILU = 3,
} vkmat_activation;

/* How a checkpoint packs unsigned 4-bit weights, eight to an i32 or u32. Values that simply follow
 * each other in memory need none of these: they are a VKMAT_U4, VKMAT_I4 or VKMAT_E2M1 view. */
typedef enum vkmat_packing {
    VKMAT_PACKING_NONE = 0,
    VKMAT_PACKING_GPTQ = 1,    /* B is [K / 8, N], and b_zero [blocks, N / 8], each less one */
    VKMAT_PACKING_GPTQ_V2 = 2, /* the same, with the zero points as they are */
    VKMAT_PACKING_AWQ = 3,     /* B is [K, N / 8], and b_zero too, in the order 0 2 4 6 1 3 5 7 */
} vkmat_packing;

/* Flags that say what matrix an operand stands for. They describe the view as it is given, so
 * transposing a view turns VKMAT_LOWER into VKMAT_UPPER. */
typedef enum vkmat_structure {
    /* The matrix is square, and nothing outside this triangle is read or written. A factor is zero
     * there, unless it is mirrored. D's triangle is also C's. */
    VKMAT_LOWER = 1,
    VKMAT_UPPER = 2,
    /* The triangle is mirrored. A Hermitian diagonal is real: its imaginary parts are taken as zero
     * in A, B and C, and written as zero in D. */
    VKMAT_SYMMETRIC = 4,
    VKMAT_HERMITIAN = 8,
    VKMAT_UNIT_DIAGONAL = 16, /* a triangular factor has ones there, which are not read */
    VKMAT_CONJUGATE = 32,     /* any factor */
    /* The triangular solve. With it on A, D solves A D = alpha B; on B, D B = alpha A. No inverse
     * is formed, and there is no C. A zero on the diagonal gives infinities or NaNs. */
    VKMAT_INVERSE = 64,
    /* A symmetric or Hermitian D is P + P' + beta C, where P is alpha A B, and P' its transpose or
     * its conjugate transpose. */
    VKMAT_RANK_2K = 128,
} vkmat_structure;

/* A is [..., M, K], B is [..., K, N] and D is [..., M, N]; the leading axes of the inputs broadcast
 * to D's. A zeroed view is an absent operand. With beta 0, C is not read; with alpha 0, A and B are
 * not read. D may be C itself, or an operand of the expression, and overlaps no other input.
 *
 * As in NumPy's matmul, A or B may be a vector [K]. D then lacks M or N, and so do C, the bias and
 * the expression's operands, which broadcast to D as it is. That factor's scale and positions may
 * be vectors too.
 *
 * Integer A and B without scales or zeros into an integer D make an integer product: it is summed
 * in i32, alpha and beta are integers, and the only activation is relu. Every other product is a
 * float product, rounded to D's type once, at the end.
 *
 * A product with a complex operand or a vkmat_structure is alpha A B + beta C and no more, of plain
 * float or complex operands. If one factor is triangular, D may be the other factor itself. */
typedef struct vkmat_gemm_args {
    size_t struct_size;
    vkmat_view a, b, c, d;
    const double *alpha; /* default 1 */
    const double *beta;  /* default 1 with C, else 0 */
    vkmat_view bias;     /* [N] */
    /* Float factors of A and B: a_scale is [..., M or 1, blocks] and b_scale [..., blocks, N or 1],
     * where blocks is 1, or K / scale_block rounded up. */
    vkmat_view a_scale, b_scale;
    int64_t scale_block;
    /* When present, A is 2:4 sparse as vkmat_sparse_compress writes it: `a` holds the values. */
    vkmat_view a_positions;
    const char *kernel; /* a family ("coopmat", "tiled", ...) or a full name; default "auto" */
    /* The least precision to sum in. Default: f64 with an f64 or c128 operand, i32 for integers,
     * else f32. */
    vkmat_type accumulator;
    vkmat_activation activation;
    /* Integer products: clamp the exact A B + C once instead of wrapping. Float products: a result
     * past D's range becomes its largest value, as it always does for an integer D. */
    uint32_t saturate;
    uint32_t subgroup_size;     /* require this size; default: the device's option, else any */
    vkmat_workspace *workspace; /* for scratch memory; default: the plan's own, or the stream's */
    /* The last step of the epilogue, such as "silu(x) * a + b". `x` is the value so far, and a, b,
     * c, ... are `with`: each broadcasts to D, or is a scalar if it has rank 0 and is in host
     * memory. It is computed in floats, and an integer D is rounded and clamped. */
    const char *expression;
    const vkmat_view *with;
    uint32_t with_count;
    /* Give each row of D the same bits however many rows or matrices are multiplied with it. */
    uint32_t batch_invariant;
    /* The factor is in this block format: u8, with its K axis in bytes and of stride 1. Weights
     * stored as [N, K] are given transposed. Its scale, if it has one, has one block. */
    vkmat_format a_format, b_format;
    /* Zero points, integers or floats that broadcast to the shape of the scales. A value is
     * (stored - zero) * scale. */
    vkmat_view a_zero, b_zero;
    /* An element of b_scale or b_zero also covers this many columns; their last axis has N divided
     * by it, rounded up. */
    int64_t scale_block_n;
    vkmat_packing b_packing; /* also that of b_zero, if it is i32 or u32 */
    /* By default a product is that of the exact stored values. VKMAT_F16 or VKMAT_BF16 allows a
     * factor to be rounded to that type, after its block scales, for the matrix units. VKMAT_I8
     * allows floats that multiply integers or a block format to be rounded to 8 bits, with a scale
     * for each 32 along K, for integer dot products. */
    vkmat_type compute;
    uint32_t a_structure, b_structure, d_structure; /* vkmat_structure flags */
    uint32_t reserved;
    double alpha_imaginary, beta_imaginary; /* `alpha` and `beta` are the real parts */
} vkmat_gemm_args;
#define VKMAT_GEMM_ARGS(...)                                                                       \
    {                                                                                              \
        .struct_size = sizeof(vkmat_gemm_args), __VA_ARGS__                                        \
    }

/* Computes D and waits for it. Each view may be in host or device memory. */
VKMAT_API vkmat_status vkmat_gemm(vkmat_device *device, const vkmat_gemm_args *args);

/* Every view but a scalar must be in device memory. The arguments are copied. */
VKMAT_API vkmat_status vkmat_gemm_plan(vkmat_device *device, const vkmat_gemm_args *args,
                                       vkmat_plan **plan);

/* Records the product on a stream, with no plan to keep. Every view must be in device memory. It
 * may compile, and grow the workspace. If the arguments are refused, the stream is as it was. */
VKMAT_API vkmat_status vkmat_stream_gemm(vkmat_stream *stream, const vkmat_gemm_args *args);

/* Compiles, for the life of the device, the kernels of every product from `least` to `most`, and
 * grows most->workspace for them. Shapes, strides and offsets move evenly from one end to the other
 * as a size goes up by one; all else is taken from `most`. `least` may be NULL, for one product. */
VKMAT_API vkmat_status vkmat_gemm_compile(vkmat_device *device, const vkmat_gemm_args *least,
                                          const vkmat_gemm_args *most);

/* The dense view, without memory, that D must fit: its shape, and args->d.type or else the
 * accumulator's type. That is f32 for an expression of integers, and complex if an input is. */
VKMAT_API vkmat_status vkmat_gemm_result(const vkmat_gemm_args *args, vkmat_view *d);

/* Checks D against the CPU reference. Every view must be in host memory, and each input must hold
 * what it held before the product. `options` may be NULL. */
VKMAT_API vkmat_status vkmat_gemm_check(const vkmat_gemm_args *args,
                                        const vkmat_check_options *options, vkmat_report *report);

/* Runs one product on cooperative-matrix tuple `index` of the device's target, checks it and times
 * it, in billions of operations a second. */
VKMAT_API vkmat_status vkmat_tuple_verify(vkmat_device *device, uint32_t index,
                                          vkmat_report *report, double *gflops);
/* Measures the mantissa bits that the tuple's sums keep, beside those of its result's type, which
 * the error bound assumes: 23 for f32. Both are 0 for integers, which the call above checks
 * exactly. */
VKMAT_API vkmat_status vkmat_tuple_sum_bits(vkmat_device *device, uint32_t index, uint32_t *kept,
                                            uint32_t *assumed);

/* 2:4 sparsity, on host views. With G = K / 4 rounded up, a dense [..., M, K] becomes `values`,
 * [..., M, 2 G] of the same type, and `positions`, [..., M, G] of VKMAT_U4: two 2-bit positions for
 * each four along K, the first in the low bits. Compression writes distinct positions. If the two
 * are equal the second value wins, and a position at or past K is ignored.
 *
 * A group with more than two non-zeros is refused with its place, unless `prune` keeps the two of
 * largest magnitude. */
VKMAT_API vkmat_status vkmat_sparse_compress(const vkmat_view *dense, bool prune,
                                             const vkmat_view *values, const vkmat_view *positions);
VKMAT_API vkmat_status vkmat_sparse_decompress(const vkmat_view *values,
                                               const vkmat_view *positions,
                                               const vkmat_view *dense);

#endif
