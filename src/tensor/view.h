/* Checking and walking views. Every function but vm_view_check takes a view that passed it. */
#ifndef VM_TENSOR_VIEW_H
#define VM_TENSOR_VIEW_H

#include <vkmat/view.h>

static inline bool vm_view_present(const vkmat_view *view)
{
    return view->type != VKMAT_TYPE_DEFAULT || view->buffer || view->host;
}

/* Type, rank, shape and strides make sense, and no count or bit offset overflows. Says nothing
 * about the memory, which may be missing. Messages start with `name`. */
vkmat_status vm_view_check(const char *name, const vkmat_view *view);
/* The same, and the view is in host memory (or has no elements). */
vkmat_status vm_view_check_host(const char *name, const vkmat_view *view);

int64_t vm_view_count(const vkmat_view *view);

/* The lowest element offset that a view touches, and one past the highest; equal when empty. */
typedef struct vm_span {
    int64_t first, end;
} vm_span;
vm_span vm_view_span(const vkmat_view *view);

/* `count` indices from `start` along one axis. */
vkmat_view vm_view_narrow(vkmat_view view, uint32_t axis, int64_t start, int64_t count);

/* The same elements, with that axis after the others. */
vkmat_view vm_view_with_axis_last(vkmat_view view, uint32_t axis);

/* The real parts of a complex view, or for `part` 1 the imaginary ones. */
vkmat_view vm_view_part(vkmat_view view, int64_t part);
/* Any view's real parts: a real view is its own. */
vkmat_view vm_view_real(vkmat_view view);
/* Makes a complex view a real one with a last axis of its two parts, and leaves any other as it is.
 * It checks the view first. */
vkmat_status vm_view_split_complex(const char *name, vkmat_view *view);
/* Refuses a complex type, and says how to view the parts. `user` is what needs real numbers. */
vkmat_status vm_require_real(const char *name, vkmat_type type, const char *user);

/* The offset of the element with this row-major position. */
int64_t vm_view_offset_at(const vkmat_view *view, int64_t position);

/* Visits a view's offsets in row-major order, without the divisions of vm_view_offset_at. */
typedef struct vm_cursor {
    const vkmat_view *view;
    int64_t offset;
    int64_t index[VKMAT_MAX_RANK];
} vm_cursor;

static inline vm_cursor vm_cursor_begin(const vkmat_view *view)
{
    return (vm_cursor){.view = view, .offset = view->offset};
}

static inline void vm_cursor_next(vm_cursor *cursor)
{
    const vkmat_view *view = cursor->view;
    for (uint32_t axis = view->rank; axis-- > 0;) {
        if (cursor->index[axis] + 1 < view->shape[axis]) {
            cursor->index[axis]++;
            cursor->offset += view->stride[axis];
            return;
        }
        cursor->offset -= cursor->index[axis] * view->stride[axis];
        cursor->index[axis] = 0;
    }
}

/* The index, one entry an axis, of the element with this row-major position. */
void vm_view_index_at(const vkmat_view *view, int64_t position, int64_t *index);

bool vm_views_same_shape(const vkmat_view *x, const vkmat_view *y);

/* Whether two indices may name one element, which an output must not allow. */
bool vm_view_overlaps_itself(const vkmat_view *view);
/* Whether some element between the view's lowest and highest is not its own. */
bool vm_view_has_gaps(const vkmat_view *view);
/* Whether two views may share an element. Blocks of one matrix that only interleave do not. */
bool vm_views_overlap(const vkmat_view *x, const vkmat_view *y);
/* The same elements in the same order. */
bool vm_views_identical(const vkmat_view *x, const vkmat_view *y);

/* An element's bits in host memory, at an offset that includes the view's own. Not for c128. */
uint64_t vm_element_bits(const vkmat_view *view, int64_t offset);
void vm_element_set_bits(const vkmat_view *view, int64_t offset, uint64_t bits);
/* The same for the real part (0) or the imaginary part (1) of an element of any type. A real
 * element's imaginary part has no bits set, and cannot be set. */
uint64_t vm_part_bits(const vkmat_view *view, int64_t offset, int part);
void vm_part_set_bits(const vkmat_view *view, int64_t offset, int part, uint64_t bits);
/* Between host views of one type and shape; leaves the destination's padding alone. */
void vm_view_copy(const vkmat_view *source, const vkmat_view *destination);

/* "3x4", or "scalar", for messages: vm_shape_of(view).text */
typedef struct vm_shape_text {
    char text[VKMAT_MAX_RANK * 22 + 3];
} vm_shape_text;
vm_shape_text vm_shape_of(const vkmat_view *view);
/* "[2, 0]" */
vm_shape_text vm_index_text(const int64_t *index, uint32_t rank);

#endif
