#include "array.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t byte_limit = DEFAULT_ARRAY_LIMIT;

void array_set_limit(uint64_t bytes)
{
    /* Low enough that a count of bits cannot overflow, nor a size_t. */
    uint64_t most = SIZE_MAX < (UINT64_MAX >> 8) ? SIZE_MAX / 2 : UINT64_MAX >> 8;
    byte_limit = bytes < most ? bytes : most;
}

uint64_t array_limit(void)
{
    return byte_limit;
}

outcome array_size(const vkmat_view *array, uint64_t *bytes)
{
    /* An empty array's other dimensions are held to the limit too, as loops run over them. */
    uint64_t bits = vkmat_type_bits(array->type);
    bool empty = false;
    for (uint32_t i = 0; i < array->rank; i++) {
        uint64_t extent = (uint64_t)array->shape[i];
        empty |= extent == 0;
        if (extent && bits > byte_limit * 8 / extent)
            return bad_input("a %s array of %s is past the limit of %" PRIu64
                             " bytes, which --max-bytes sets",
                             shape_text(array).chars, vkmat_type_name(array->type), byte_limit);
        bits *= extent ? extent : 1;
    }
    *bytes = empty ? 0 : (bits + 7) / 8;
    return SUCCESS;
}

uint64_t array_count(const vkmat_view *array)
{
    uint64_t count = 1;
    for (uint32_t i = 0; i < array->rank; i++)
        count *= (uint64_t)array->shape[i];
    return count;
}

uint64_t array_bytes(const vkmat_view *array)
{
    return (array_count(array) * vkmat_type_bits(array->type) + 7) / 8;
}

outcome array_allocate(const vkmat_view *like, vkmat_view *array)
{
    uint64_t bytes = 0;
    TRY(array_size(like, &bytes));
    void *data = calloc(bytes ? (size_t)bytes : 1, 1);
    if (!data)
        return fail(SYSTEM_FAILED, "out of memory for a %s array of %s", shape_text(like).chars,
                    vkmat_type_name(like->type));
    *array = vkmat_host_array(data, like->type, like->rank, like->shape);
    array->host = data;
    return SUCCESS;
}

outcome array_convert(const vkmat_view *source, vkmat_type type, vkmat_view *array)
{
    vkmat_view converted = *source;
    converted.type = type;
    TRY(array_allocate(&converted, &converted));
    outcome result = from_library(vkmat_convert(source, &converted));
    if (result == SUCCESS)
        *array = converted;
    else
        array_release(&converted);
    return result;
}

void array_release(vkmat_view *array)
{
    free(array->host);
    *array = (vkmat_view){0};
}

void array_flatten(vkmat_view *array)
{
    if (array->rank != 2 || (array->shape[0] != 1 && array->shape[1] != 1))
        return;
    int64_t count = (int64_t)array_count(array);
    *array = vkmat_host_array(array->host, array->type, 1, &count);
}

vkmat_view array_parts(const vkmat_view *array)
{
    int64_t count = (int64_t)array_count(array) * (type_is_complex(array->type) ? 2 : 1);
    return vkmat_host_array(array->host, vkmat_type_real(array->type), 1, &count);
}

static int64_t element_offset(const vkmat_view *array, uint64_t index)
{
    int64_t offset = array->offset;
    for (uint32_t axis = array->rank; axis-- > 0;) {
        offset += (int64_t)(index % (uint64_t)array->shape[axis]) * array->stride[axis];
        index /= (uint64_t)array->shape[axis];
    }
    return offset;
}

uint64_t array_bits(const vkmat_view *array, uint64_t index)
{
    int64_t at = element_offset(array, index);
    switch (vkmat_type_bits(array->type)) {
    case 4:
        return ((const uint8_t *)array->host)[at / 2] >> (at % 2 * 4) & 15;
    case 8:
        return ((const uint8_t *)array->host)[at];
    case 16:
        return ((const uint16_t *)array->host)[at];
    case 32:
        return ((const uint32_t *)array->host)[at];
    default:
        return ((const uint64_t *)array->host)[at];
    }
}

void array_set_bits(const vkmat_view *array, uint64_t index, uint64_t bits)
{
    uint8_t *bytes = array->host;
    unsigned shift = index % 2 * 4;
    switch (vkmat_type_bits(array->type)) {
    case 4:
        bytes[index / 2] = (uint8_t)((bytes[index / 2] & ~(15U << shift)) | (bits & 15) << shift);
        break;
    case 8:
        bytes[index] = (uint8_t)bits;
        break;
    case 16:
        ((uint16_t *)array->host)[index] = (uint16_t)bits;
        break;
    case 32:
        ((uint32_t *)array->host)[index] = (uint32_t)bits;
        break;
    default:
        ((uint64_t *)array->host)[index] = bits;
    }
}

bool type_is_signed_integer(vkmat_type type)
{
    return vkmat_type_name(type)[0] == 'i';
}

bool type_is_complex(vkmat_type type)
{
    return vkmat_type_real(type) != type;
}

int64_t array_integer(const vkmat_view *array, uint64_t index)
{
    uint64_t sign =
        type_is_signed_integer(array->type) ? UINT64_C(1) << (vkmat_type_bits(array->type) - 1) : 0;
    return (int64_t)((array_bits(array, index) ^ sign) - sign);
}

static double complex_part(const vkmat_view *array, uint64_t index, int part)
{
    int64_t at = 2 * element_offset(array, index) + part;
    return array->type == VKMAT_C64 ? ((const float *)array->host)[at]
                                    : ((const double *)array->host)[at];
}

double array_imaginary(const vkmat_view *array, uint64_t index)
{
    return type_is_complex(array->type) ? complex_part(array, index, 1) : 0;
}

double array_value(const vkmat_view *array, uint64_t index)
{
    if (type_is_complex(array->type))
        return complex_part(array, index, 0);
    if (array->type == VKMAT_U64)
        return (double)array_bits(array, index);
    if (!vkmat_type_is_float(array->type))
        return (double)array_integer(array, index);
    int64_t at = element_offset(array, index);
    if (array->type == VKMAT_F32)
        return ((const float *)array->host)[at];
    if (array->type == VKMAT_F64)
        return ((const double *)array->host)[at];
    double value = 0;
    vkmat_view narrow = vkmat_host_matrix(array->host, array->type, 1, 1);
    vkmat_view wide = vkmat_host_matrix(&value, VKMAT_F64, 1, 1);
    narrow.offset = at;
    return vkmat_convert(&narrow, &wide) == VKMAT_OK ? value : NAN;
}

vkmat_format_info format_info(vkmat_format format)
{
    vkmat_format_info info = VKMAT_FORMAT_INFO();
    (void)vkmat_format_describe(format, &info);
    return info;
}

outcome array_as_blocks(vkmat_format format, vkmat_view *array)
{
    vkmat_format_info info = format_info(format);
    int64_t length = array->rank ? array->shape[array->rank - 1] : 1;
    if (length % info.block_length || length > INT64_MAX / 2)
        return bad_input("its shape is %s, but a row of %s is made of blocks of %" PRIu32 " values",
                         shape_text(array).chars, info.name, info.block_length);
    uint64_t bytes = 0;
    array->type = VKMAT_U8;
    array->shape[array->rank - 1] = length / info.block_length * info.block_bytes;
    TRY(array_size(array, &bytes));
    *array = vkmat_host_array(NULL, VKMAT_U8, array->rank, array->shape);
    return SUCCESS;
}

short_text shape_text(const vkmat_view *array)
{
    short_text text = {"scalar"};
    size_t length = 0;
    for (uint32_t i = 0; i < array->rank; i++)
        length += (size_t)snprintf(text.chars + length, sizeof text.chars - length, "%s%" PRId64,
                                   i ? "x" : "", array->shape[i]);
    return text;
}

outcome shape_parse(const char *text, vkmat_view *array)
{
    vkmat_view parsed = {.type = array->type ? array->type : VKMAT_U4};
    const char *next = text;
    char *end = NULL;
    do {
        if (parsed.rank == VKMAT_MAX_RANK)
            return bad_input("the shape '%s' has more than %d axes", text, VKMAT_MAX_RANK);
        errno = 0;
        parsed.shape[parsed.rank++] = strtoll(next, &end, 10);
        if (!isdigit((unsigned char)*next) || errno || (*end && !strchr("xX,", *end)))
            return bad_input("'%s' is not a shape such as 512x256", text);
        next = end + 1;
    } while (*end);
    uint64_t bytes = 0;
    TRY(array_size(&parsed, &bytes));
    parsed = vkmat_host_array(NULL, parsed.type, parsed.rank, parsed.shape);
    array->rank = parsed.rank;
    memcpy(array->shape, parsed.shape, sizeof parsed.shape);
    memcpy(array->stride, parsed.stride, sizeof parsed.stride);
    return SUCCESS;
}

/* Narrow floats get the digits of the f32 that holds them, which any reader takes exactly. */
static short_text float_text(double value, bool is_f64)
{
    short_text text = {"nan"};
    for (int digits = is_f64 ? 15 : 6; digits <= 17 && !isnan(value); digits++) {
        snprintf(text.chars, sizeof text.chars, "%.*g", digits, value);
        if ((is_f64 ? strtod(text.chars, NULL) : strtof(text.chars, NULL)) == value)
            break;
    }
    return text;
}

short_text element_text(const vkmat_view *array, uint64_t index)
{
    if (vkmat_type_is_float(array->type))
        return float_text(array_value(array, index), array->type == VKMAT_F64);
    short_text text;
    if (type_is_complex(array->type)) {
        short_text real = float_text(array_value(array, index), array->type == VKMAT_C128);
        short_text imaginary = float_text(array_imaginary(array, index), array->type == VKMAT_C128);
        snprintf(text.chars, sizeof text.chars, "%.40s%s%.40sj", real.chars,
                 imaginary.chars[0] == '-' ? "" : "+", imaginary.chars);
        return text;
    }
    if (array->type == VKMAT_U64)
        snprintf(text.chars, sizeof text.chars, "%" PRIu64, array_bits(array, index));
    else
        snprintf(text.chars, sizeof text.chars, "%" PRId64, array_integer(array, index));
    return text;
}
