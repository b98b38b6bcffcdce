/* Arrays in host memory. Each is a vkmat_view whose `host` came from malloc. */
#ifndef RUN_ARRAY_H
#define RUN_ARRAY_H

#include "outcome.h"

#include <vkmat/view.h>

/* No array is larger, so a damaged header is refused before anything is allocated. */
#define DEFAULT_ARRAY_LIMIT (UINT64_C(1) << 34)
void array_set_limit(uint64_t bytes);
uint64_t array_limit(void);

/* The bytes that the array takes when dense; an error past the limit. */
outcome array_size(const vkmat_view *array, uint64_t *bytes);
uint64_t array_count(const vkmat_view *array);
/* As array_size, for an array that exists. */
uint64_t array_bytes(const vkmat_view *array);

/* A new row-major array of zeros with the type and shape of `like`. */
outcome array_allocate(const vkmat_view *like, vkmat_view *array);
/* A new row-major copy in `type`, rounded to nearest even. */
outcome array_convert(const vkmat_view *source, vkmat_type type, vkmat_view *array);
void array_release(vkmat_view *array);
/* Makes a row-major single row or column 1-D. Other arrays stay as they are. */
void array_flatten(vkmat_view *array);

/* A row-major array as a vector of real numbers, in which a complex element is two. */
vkmat_view array_parts(const vkmat_view *array);

/* The bits of the element that is `index`-th in row-major order. Only array_bits takes any view.
 * Neither takes a complex type. */
uint64_t array_bits(const vkmat_view *array, uint64_t index);
void array_set_bits(const vkmat_view *array, uint64_t index, uint64_t bits);
/* Its value, or its real part. A 64-bit integer is rounded. */
double array_value(const vkmat_view *array, uint64_t index);
/* 0 unless it is complex. */
double array_imaginary(const vkmat_view *array, uint64_t index);
/* Its value if it is an integer; a u64 past INT64_MAX wraps. */
int64_t array_integer(const vkmat_view *array, uint64_t index);

bool type_is_signed_integer(vkmat_type type);
bool type_is_complex(vkmat_type type);

/* Of a format that exists. */
vkmat_format_info format_info(vkmat_format format);
/* Turns the shape of an array of values into the u8 view, without memory, of their blocks. */
outcome array_as_blocks(vkmat_format format, vkmat_view *array);

/* Text returned by value, so that it can be an argument: shape_text(&array).chars */
typedef struct short_text {
    char chars[160];
} short_text;

/* "3x4", or "scalar" at rank 0. */
short_text shape_text(const vkmat_view *array);
/* Reads "3x4" or "3,4" into the rank and shape of `array`, and makes its strides row-major. */
outcome shape_parse(const char *text, vkmat_view *array);

/* The element that is `index`-th in row-major order, in digits that read back as the same value.
 * A complex one is as Python writes it: 1.5-2j. */
short_text element_text(const vkmat_view *array, uint64_t index);

#endif
