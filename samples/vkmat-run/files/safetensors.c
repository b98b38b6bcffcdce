/* safetensors: the length of a JSON header, that header, and the tensors' bytes. */
#include "formats.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* The header's limit is the format's own. */
enum { LENGTH_SIZE = 8, HEADER_LIMIT = 100000000 };
#define METADATA "__metadata__"

static const char *const dtypes[] = {
    [VKMAT_F64] = "F64",   [VKMAT_F32] = "F32",      [VKMAT_F16] = "F16",
    [VKMAT_BF16] = "BF16", [VKMAT_E4M3] = "F8_E4M3", [VKMAT_E5M2] = "F8_E5M2",
    [VKMAT_I64] = "I64",   [VKMAT_U64] = "U64",      [VKMAT_I32] = "I32",
    [VKMAT_U32] = "U32",   [VKMAT_I16] = "I16",      [VKMAT_U16] = "U16",
    [VKMAT_I8] = "I8",     [VKMAT_U8] = "U8",        [VKMAT_BOOL] = "BOOL",
    [VKMAT_E2M1] = "F4",   [VKMAT_E8M0] = "F8_E8M0", [VKMAT_C64] = "C64",
};

static outcome read_header(const byte_source *source, json_t **header, uint64_t *data_offset)
{
    unsigned char start[LENGTH_SIZE];
    TRY(source_read(source, 0, start, sizeof start));
    uint64_t length = little_endian(start, sizeof start);
    if (length > HEADER_LIMIT)
        return bad_input("not a safetensors file: its header claims %" PRIu64
                         " bytes, past the limit of %d",
                         length, HEADER_LIMIT);
    char *text = NULL;
    TRY(source_text(source, LENGTH_SIZE, length, &text));
    json_error_t error;
    *header = json_loadb(text, (size_t)length, JSON_REJECT_DUPLICATES, &error);
    free(text);
    if (!*header)
        return bad_input("byte %d of the safetensors header: %s", error.position, error.text);
    *data_offset = LENGTH_SIZE + length;
    json_object_del(*header, METADATA);
    return SUCCESS;
}

static outcome list_names(json_t *header, const char *wanted)
{
    const char **names = calloc(json_object_size(header), sizeof *names);
    if (!names)
        return out_of_memory();
    size_t count = 0;
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at))
        names[count++] = json_object_iter_key(at);
    outcome result = list_tensors(names, count, wanted, ".safetensors");
    free((void *)names);
    return result;
}

static outcome parse_layout(const char *dtype, const json_t *shape, vkmat_view *array)
{
    for (size_t type = 0; type < COUNT(dtypes); type++)
        if (dtypes[type] && strcmp(dtype, dtypes[type]) == 0)
            array->type = (vkmat_type)type;
    if (!array->type)
        return bad_input("its dtype is '%s', which vkmat does not have", dtype);
    if (!json_is_array(shape) || json_array_size(shape) > VKMAT_MAX_RANK)
        return bad_input("its shape is not a list of at most %d dimensions", VKMAT_MAX_RANK);
    array->rank = (uint32_t)json_array_size(shape);
    for (uint32_t i = 0; i < array->rank; i++) {
        const json_t *extent = json_array_get(shape, i);
        array->shape[i] = json_integer_value(extent);
        if (!json_is_integer(extent) || array->shape[i] < 0)
            return bad_input("dimension %" PRIu32 " of its shape is not a count", i);
    }
    return SUCCESS;
}

static outcome read_tensor(const byte_source *source, uint64_t data_offset, json_t *entry,
                           vkmat_view *array)
{
    const char *dtype = NULL;
    json_t *shape = NULL;
    json_int_t begin = 0;
    json_int_t end = 0;
    json_error_t error;
    if (json_unpack_ex(entry, &error, 0, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape,
                       "data_offsets", &begin, &end))
        return bad_input("its entry needs a dtype, a shape and two data_offsets: %s", error.text);
    uint64_t bytes = 0;
    TRY(parse_layout(dtype, shape, array));
    TRY(array_size(array, &bytes));
    if (begin < 0 || end < begin || (uint64_t)(end - begin) != bytes)
        return bad_input("a %s array of %s takes %" PRIu64 " bytes, but its data_offsets are "
                         "%lld to %lld",
                         shape_text(array).chars, vkmat_type_name(array->type), bytes,
                         (long long)begin, (long long)end);
    if ((uint64_t)end > source->size - data_offset)
        return bad_input("truncated: it ends at byte %lld of the data, and the file has %" PRIu64,
                         (long long)end, source->size - data_offset);
    return binary_read(source, data_offset + (uint64_t)begin, false, array);
}

static outcome read_named(const byte_source *source, uint64_t data_offset, json_t *header,
                          const char *tensor, vkmat_view *array)
{
    if (json_object_size(header) == 0)
        return bad_input("its header lists no tensors");
    if (!tensor && json_object_size(header) == 1)
        tensor = json_object_iter_key(json_object_iter(header));
    json_t *entry = tensor ? json_object_get(header, tensor) : NULL;
    if (!entry)
        return list_names(header, tensor);
    outcome result = read_tensor(source, data_offset, entry, array);
    return result == SUCCESS ? SUCCESS : fail(result, "tensor '%s': %s", tensor, failure_message());
}

outcome safetensors_read(const byte_source *source, const char *tensor, vkmat_view *array)
{
    json_t *header = NULL;
    uint64_t data_offset = 0;
    TRY(read_header(source, &header, &data_offset));
    outcome result = read_named(source, data_offset, header, tensor, array);
    json_decref(header);
    return result;
}

outcome safetensors_count_tensors(const byte_source *source, size_t *count)
{
    json_t *header = NULL;
    uint64_t data_offset = 0;
    TRY(read_header(source, &header, &data_offset));
    *count = json_object_size(header);
    json_decref(header);
    return SUCCESS;
}

/* Other readers refuse an F4 tensor that ends within a byte, so it is written as f32. */
vkmat_type safetensors_stored_type(vkmat_type type)
{
    if (type == VKMAT_C128)
        return VKMAT_TYPE_DEFAULT;
    return type < COUNT(dtypes) && dtypes[type] && type != VKMAT_E2M1 ? type
                                                                      : npy_stored_type(type);
}

outcome safetensors_write(byte_sink *sink, const write_job *job)
{
    const vkmat_view *array = &job->array;
    const char *tensor = job->tensor;
    uint64_t bytes = 0;
    TRY(array_size(array, &bytes));
    json_t *shape = json_array();
    int failed = 0;
    for (uint32_t i = 0; i < array->rank; i++)
        failed |= json_array_append_new(shape, json_integer(array->shape[i]));
    json_error_t error;
    json_t *header =
        json_pack_ex(&error, 0, "{s:{s:s, s:o, s:[iI]}}", tensor, "dtype", dtypes[array->type],
                     "shape", shape, "data_offsets", 0, (json_int_t)bytes);
    bool bad_name = strcmp(tensor, METADATA) == 0 ||
                    (!header && json_error_code(&error) == json_error_invalid_utf8);
    char *text = failed || bad_name ? NULL : json_dumps(header, JSON_COMPACT);
    json_decref(header);
    if (!text)
        return bad_name ? bad_input("'%s' cannot name a tensor", tensor) : out_of_memory();
    size_t padding = (LENGTH_SIZE - strlen(text) % LENGTH_SIZE) % LENGTH_SIZE;
    sink_little_endian(sink, strlen(text) + padding, LENGTH_SIZE);
    sink_text(sink, text);
    sink_write(sink, "       ", padding);
    free(text);
    binary_write(sink, array);
    return SUCCESS;
}
