#include "operand.h"

#include "files/formats.h"
#include "report.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RANDOM "random:"

/* SplitMix64, so that a seed gives the same operands on every platform. */
static uint64_t next_random(uint64_t *state)
{
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

static outcome fill_floats(const vkmat_view *array, uint64_t state)
{
    double values[4096];
    uint64_t count = array_count(array);
    for (uint64_t done = 0; done < count; done += COUNT(values)) {
        int64_t part = (int64_t)(count - done < COUNT(values) ? count - done : COUNT(values));
        for (int64_t i = 0; i < part; i++)
            values[i] = (double)(next_random(&state) >> 11) * 0x1p-52 - 1;
        for (int64_t i = 0; array->type == VKMAT_F32 && i < part; i++)
            ((float *)array->host)[done + (uint64_t)i] = (float)values[i];
        vkmat_view from = vkmat_host_matrix(values, VKMAT_F64, 1, part);
        vkmat_view to = vkmat_host_matrix(array->host, array->type, 1, part);
        to.offset = (int64_t)done;
        if (array->type != VKMAT_F32)
            TRY_LIBRARY(vkmat_convert(&from, &to));
        show_progress(NULL, "making an operand", (double)done / (double)count);
    }
    return SUCCESS;
}

/* Wide types get 8-bit values too, so that sums and products of them mean something. */
static void fill_integers(const vkmat_view *array, uint64_t state)
{
    uint64_t mask = array->type == VKMAT_BOOL ? 1 : 255;
    uint64_t bias = type_is_signed_integer(array->type) ? 128 : 0;
    uint64_t count = array_count(array);
    for (uint64_t i = 0; i < count; i++)
        array_set_bits(array, i, (next_random(&state) >> 32 & mask) - bias);
}

/* Random bits, but for each block's factors, which bring its values to within about 1 of zero. */
static void fill_blocks(const vkmat_view *array, vkmat_format format, uint64_t state)
{
    /* Where the f16 factors lie, and the exponent of each that there is. */
    static const struct {
        uint8_t at;
        int8_t exponent[2];
    } factors[] = {
        [VKMAT_Q4_0] = {0, {-4}},     [VKMAT_Q4_1] = {0, {-5, -2}},  [VKMAT_Q5_0] = {0, {-5}},
        [VKMAT_Q5_1] = {0, {-6, -2}}, [VKMAT_Q8_0] = {0, {-8}},      [VKMAT_Q2_K] = {80, {-7, -6}},
        [VKMAT_Q3_K] = {108, {-8}},   [VKMAT_Q4_K] = {0, {-11, -8}}, [VKMAT_Q5_K] = {0, {-12, -8}},
        [VKMAT_Q6_K] = {208, {-13}},  [VKMAT_IQ4_NL] = {0, {-8}},    [VKMAT_MXFP4] = {0},
    };
    uint8_t *bytes = array->host;
    uint64_t count = array_count(array);
    uint32_t block_bytes = format_info(format).block_bytes;
    fill_integers(array, state);
    for (uint8_t *block = bytes; block < bytes + count; block += block_bytes) {
        if (format == VKMAT_MXFP4)
            block[0] = (uint8_t)(123 + block[0] % 2);
        for (int i = 0; i < 2 && factors[format].exponent[i]; i++) {
            uint8_t *high = &block[factors[format].at + 2 * i + 1];
            *high = (uint8_t)((*high & 0x83) | (15 + factors[format].exponent[i]) << 2);
        }
    }
}

static outcome parse_random_type(const char *name, vkmat_type *type, vkmat_format *format)
{
    vkmat_format named = VKMAT_FORMAT_NONE;
    if (vkmat_format_parse(name, &named) != VKMAT_OK) {
        bool looks_like_one = format && strpbrk(name, "qQx_");
        return looks_like_one ? from_library(VKMAT_ERROR_INVALID) : parse_type(name, type);
    }
    if (!format)
        return bad_input("this operand cannot be in a block format");
    *format = named;
    *type = VKMAT_U4;
    return SUCCESS;
}

static outcome fill_random(const vkmat_view *array, vkmat_format format, uint64_t state)
{
    if (format) {
        fill_blocks(array, format, state);
    } else if (type_is_complex(array->type)) {
        vkmat_view parts = array_parts(array);
        return fill_floats(&parts, state);
    } else if (array->type == VKMAT_E8M0) { /* from an eighth to 1 */
        for (uint64_t i = 0; i < array_count(array); i++)
            array_set_bits(array, i, 124 + next_random(&state) % 4);
    } else if (vkmat_type_is_float(array->type) && array->type != VKMAT_E2M1) {
        return fill_floats(array, state);
    } else {
        fill_integers(array, state);
    }
    return SUCCESS;
}

static outcome make_random(tool_session *session, const char *description, vkmat_type type,
                           vkmat_view *array, vkmat_format *format)
{
    vkmat_view like = {.type = type ? type : VKMAT_F32};
    size_t length = strcspn(description, ":");
    if (description[length])
        TRY(parse_random_type(description + length + 1, &like.type, format));
    char *shape = session_allocate(session, length + 1);
    if (!shape)
        return SYSTEM_FAILED;
    memcpy(shape, description, length);
    TRY(shape_parse(shape, &like));
    if (format && *format)
        TRY(array_as_blocks(*format, &like));
    TRY(operand_allocate(session, &like, array));
    uint64_t state = session->options.seed;
    state = next_random(&state) + session->random_operands++;
    return fill_random(array, format ? *format : VKMAT_FORMAT_NONE, next_random(&state));
}

bool operand_is_random(const char *operand)
{
    return strncmp(operand, RANDOM, strlen(RANDOM)) == 0;
}

static void print_remark(const char *path, const char *text)
{
    notice("%s: %s", path, text);
}

/* Part `index` of `to`'s parts, before it was converted. */
static double original_part(const vkmat_view *from, const vkmat_view *to, uint64_t index)
{
    if (!type_is_complex(to->type))
        return array_value(from, index);
    return (index % 2 ? array_imaginary : array_value)(from, index / 2);
}

/* The check starts from the converted operand, so it would not show this. */
outcome remark_on_overflow(const char *operand, const vkmat_view *from, const vkmat_view *to)
{
    vkmat_view parts = array_parts(to);
    if (from->type == to->type || !vkmat_type_is_float(parts.type) || parts.type == VKMAT_F64)
        return SUCCESS;
    double values[4096];
    /* The narrowest types lose small values as a matter of course. */
    bool said_large = false, said_small = vkmat_type_bits(parts.type) < 16;
    uint64_t count = array_count(&parts);
    for (uint64_t done = 0; done < count; done += COUNT(values)) {
        uint64_t part = count - done < COUNT(values) ? count - done : COUNT(values);
        vkmat_view narrow = vkmat_host_matrix(parts.host, parts.type, 1, (int64_t)part);
        vkmat_view wide = vkmat_host_matrix(values, VKMAT_F64, 1, (int64_t)part);
        narrow.offset = (int64_t)done;
        TRY_LIBRARY(vkmat_convert(&narrow, &wide));
        for (uint64_t i = 0; i < part; i++) {
            bool *said = values[i] == 0 ? &said_small : &said_large;
            if (*said || isnormal(values[i]))
                continue;
            double original = original_part(from, to, done + i);
            *said = isfinite(original) && original != 0;
            if (*said)
                notice("%s: %g is beyond the range of %s, and becomes %s", operand, original,
                       vkmat_type_name(to->type),
                       values[i] == 0     ? "0"
                       : isnan(values[i]) ? "NaN"
                                          : "infinite");
        }
    }
    return SUCCESS;
}

outcome operand_read_blocks(tool_session *session, const char *operand, vkmat_type type,
                            unsigned how, vkmat_view *array, vkmat_format *format)
{
    bool is_text = false;
    if (format)
        *format = VKMAT_FORMAT_NONE;
    read_options options = {
        .format = format,
        .is_text = &is_text,
        .type = type,
        .round = type && how & READ_CONVERTED,
        .vector = how & READ_VECTOR,
        .decimal = (decimal_mark)session->options.decimal,
        .header_rows = session->options.header_rows,
        .label_columns = session->options.label_columns,
        .remark = print_remark,
    };
    if (operand_is_random(operand)) {
        TRY(in_context(make_random(session, operand + strlen(RANDOM), type, array, format),
                       operand));
    } else {
        TRY(array_read(operand, &options, array));
        TRY(session_keep(session, array->host, free));
    }
    if (!options.round || (format && *format)) {
        session->f32_text =
            is_text && vkmat_type_real(array->type) == VKMAT_F32 ? operand : session->f32_text;
        return SUCCESS;
    }
    vkmat_view original = *array;
    TRY(in_context(operand_convert(session, type, array), operand));
    return remark_on_overflow(operand, &original, array);
}

outcome operand_read(tool_session *session, const char *operand, vkmat_type type, unsigned how,
                     vkmat_view *array)
{
    return operand_read_blocks(session, operand, type, how, array, NULL);
}

outcome operand_load(tool_session *session, const char *operand, vkmat_type type, vkmat_view *array)
{
    return operand_read(session, operand, type, 0, array);
}

outcome operand_convert(tool_session *session, vkmat_type type, vkmat_view *array)
{
    if (!type || type == array->type)
        return SUCCESS;
    TRY(array_convert(array, type, array));
    return session_keep(session, array->host, free);
}

outcome operand_load_as(tool_session *session, const char *operand, vkmat_type type,
                        vkmat_view *array)
{
    return operand_read(session, operand, type, READ_CONVERTED, array);
}

outcome operand_load_indices(tool_session *session, const char *operand, int64_t limit,
                             vkmat_view *array)
{
    TRY(operand_read(session, operand, VKMAT_I32, READ_VECTOR, array));
    /* The operation refuses complex indices. */
    if (!operand_is_random(operand) || limit < 1 || vkmat_type_real(array->type) != array->type)
        return SUCCESS;
    uint64_t state = session->options.seed;
    uint64_t positive = UINT64_MAX >> (65 - vkmat_type_bits(array->type));
    for (uint64_t i = 0; i < array_count(array); i++)
        array_set_bits(array, i, (next_random(&state) & positive) % (uint64_t)limit);
    return SUCCESS;
}

outcome operand_read_term(tool_session *session, const char *operand, vkmat_type type, unsigned how,
                          vkmat_view *array)
{
    optional_number number = {0};
    if (parse_number(operand, &number) != SUCCESS)
        return operand_read(session, operand, type, how, array);
    TRY(operand_allocate(session, &(vkmat_view){.type = VKMAT_F64}, array));
    *(double *)array->host = number.value;
    return SUCCESS;
}

/* FILE:TENSOR and random: are not files, though a file's name may have a colon too. */
static bool names_array(const char *operand)
{
    return names_format(operand, ".npy") || names_format(operand, ".npz") ||
           names_format(operand, ".safetensors") || names_format(operand, ".gguf") ||
           (strchr(operand, ':') && !is_regular_file(operand));
}

static outcome read_whole(tool_session *session, const byte_source *source, vkmat_view *array)
{
    if (!source->size)
        return bad_input("the file is empty");
    vkmat_view like = vkmat_host_array(NULL, VKMAT_U8, 1, &(int64_t){(int64_t)source->size});
    TRY(operand_allocate(session, &like, array));
    TRY(source_read(source, 0, array->host, source->size));
    if (source->size < strlen(NPY_MAGIC) || memcmp(array->host, NPY_MAGIC, strlen(NPY_MAGIC)) != 0)
        return SUCCESS;
    TRY(source_read_array(source, NULL, &(read_options){.path = ""}, array));
    return session_keep(session, array->host, free);
}

outcome operand_load_bytes(tool_session *session, const char *operand, vkmat_type type,
                           vkmat_view *array)
{
    if (names_array(operand))
        return operand_read_blocks(session, operand, type ? type : VKMAT_U8, 0, array,
                                   &(vkmat_format){VKMAT_FORMAT_NONE});
    byte_source source;
    TRY(in_context(source_open(operand, &source), operand));
    outcome result = read_whole(session, &source, array);
    source_close(&source);
    return in_context(result, operand);
}

outcome operand_allocate(tool_session *session, const vkmat_view *like, vkmat_view *array)
{
    TRY(array_allocate(like, array));
    return session_keep(session, array->host, free);
}

static void release_buffer(void *buffer)
{
    vkmat_buffer_destroy(buffer);
}

outcome operand_upload(tool_session *session, const vkmat_view *host, vkmat_view *resident)
{
    vkmat_view uploaded = {0};
    if (host->type) {
        TRY_LIBRARY(vkmat_upload(session->device, host, &uploaded));
        TRY(session_keep(session, uploaded.buffer, release_buffer));
    }
    *resident = uploaded;
    return SUCCESS;
}

outcome operand_upload_term(tool_session *session, const vkmat_view *host, vkmat_view *resident)
{
    if (host->rank > 0)
        return operand_upload(session, host, resident);
    *resident = *host;
    return SUCCESS;
}

outcome operand_save(const char *path, const vkmat_view *array)
{
    return array_write(path, array);
}

outcome operand_can_save(const char *path, const vkmat_view *array)
{
    return array_can_write(path, array);
}
