/* Arrays in host memory. Each is a vkmat_view whose `host` came from malloc. */
#ifndef RUN_ARRAY_H
#define RUN_ARRAY_H

#include "outcome.h"

#include <vkmat/view.h>

/* No array is larger, so a damaged header is refused before anything is allocated. */
#define ARRAY_BYTE_LIMIT (UINT64_C(1) << 36)

/* The bytes that the array takes when dense; an error past ARRAY_BYTE_LIMIT. */
outcome array_size(const vkmat_view *array, uint64_t *bytes);
uint64_t array_count(const vkmat_view *array);

/* A new row-major array of zeros with the type and shape of `like`. */
outcome array_allocate(const vkmat_view *like, vkmat_view *array);
/* A new row-major copy in `type`, rounded to nearest even. */
outcome array_convert(const vkmat_view *source, vkmat_type type, vkmat_view *array);
void array_release(vkmat_view *array);

/* Text returned by value, so that it can be an argument: shape_text(&array).chars */
typedef struct short_text {
    char chars[160];
} short_text;

/* "3x4", or "scalar" at rank 0. */
short_text shape_text(const vkmat_view *array);
/* Reads "3x4" or "3,4" into the rank and shape of `array`, and makes its strides row-major. */
outcome shape_parse(const char *text, vkmat_view *array);

/* The element that is `index`-th in row-major order, in digits that read back as the same value. */
short_text element_text(const vkmat_view *array, uint64_t index);

#endif
