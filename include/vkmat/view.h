/* Views: the one description of every operand. */
#ifndef VKMAT_VIEW_H
#define VKMAT_VIEW_H

#include <vkmat/core.h>

#define VKMAT_MAX_RANK 6

/* Element (i, j, ...) lies `offset + i * stride[0] + j * stride[1] + ...` elements from the start
 * of `buffer`, or of `host` when there is no buffer. Transposes, leading dimensions, batches and
 * broadcasts (stride 0) are all strides, which may be negative. A view owns nothing. */
typedef struct vkmat_view {
    vkmat_buffer *buffer;
    void *host;
    int64_t offset;
    vkmat_type type;
    uint32_t rank;
    int64_t shape[VKMAT_MAX_RANK];
    int64_t stride[VKMAT_MAX_RANK];
} vkmat_view;

/* Dense row-major views. They cannot fail: a bad rank or shape is reported where it is used. */
VKMAT_API vkmat_view vkmat_host_matrix(const void *data, vkmat_type type, int64_t rows,
                                       int64_t columns);
VKMAT_API vkmat_view vkmat_host_array(const void *data, vkmat_type type, uint32_t rank,
                                      const int64_t *shape);
VKMAT_API vkmat_view vkmat_buffer_matrix(vkmat_buffer *buffer, vkmat_type type, int64_t rows,
                                         int64_t columns);
VKMAT_API vkmat_view vkmat_buffer_array(vkmat_buffer *buffer, vkmat_type type, uint32_t rank,
                                        const int64_t *shape);

/* The same elements with the last two axes swapped. A view of rank below 2 is unchanged. */
VKMAT_API vkmat_view vkmat_transposed(vkmat_view view);

/* The bytes that a dense array of this view's type and shape takes. */
VKMAT_API vkmat_status vkmat_view_dense_size(const vkmat_view *view, uint64_t *bytes);

/* Layout operations that move no data. `result` may be `view`. Reshape is refused where the
 * strides cannot express it; broadcast follows NumPy's rule. */
VKMAT_API vkmat_status vkmat_view_permute(const vkmat_view *view, const int64_t *perm,
                                          uint32_t count, vkmat_view *result);
VKMAT_API vkmat_status vkmat_view_reverse(const vkmat_view *view, int32_t axis, vkmat_view *result);
VKMAT_API vkmat_status vkmat_view_slice(const vkmat_view *view, const int64_t *start,
                                        const int64_t *size, uint32_t count, vkmat_view *result);
VKMAT_API vkmat_status vkmat_view_reshape(const vkmat_view *view, const int64_t *shape,
                                          uint32_t count, vkmat_view *result);
VKMAT_API vkmat_status vkmat_view_broadcast(const vkmat_view *view, const int64_t *shape,
                                            uint32_t count, vkmat_view *result);

/* Copies between two host views of one shape that do not overlap. Where the types differ each value
 * is rounded to nearest even. One that then lies outside the range of an integer or of e2m1, or
 * that e8m0 does not hold exactly, is an error naming its place, and nothing is written. So is an
 * imaginary part other than 0 for a real destination. */
VKMAT_API vkmat_status vkmat_convert(const vkmat_view *source, const vkmat_view *destination);

#endif
