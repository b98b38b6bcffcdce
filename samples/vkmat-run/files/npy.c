/* NumPy's .npy: a magic string, a version, a Python dictionary, and the elements. */
#include "formats.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAGIC_SIZE = sizeof NPY_MAGIC - 1, HEADER_LIMIT = 1 << 20, ALIGNMENT = 64 };

static const char *const codes[] = {
    [VKMAT_F64] = "f8", [VKMAT_F32] = "f4",   [VKMAT_F16] = "f2", [VKMAT_I64] = "i8",
    [VKMAT_U64] = "u8", [VKMAT_I32] = "i4",   [VKMAT_U32] = "u4", [VKMAT_I16] = "i2",
    [VKMAT_U16] = "u2", [VKMAT_I8] = "i1",    [VKMAT_U8] = "u1",  [VKMAT_BOOL] = "b1",
    [VKMAT_C64] = "c8", [VKMAT_C128] = "c16",
};

typedef struct npy_header {
    const char *start, *next;
    const read_options *options;
    vkmat_view array;
    bool big_endian, fortran_order;
} npy_header;

static outcome expected(const npy_header *header, const char *what)
{
    return bad_input("character %td of the .npy header: expected %s, found '%.16s'",
                     header->next - header->start + 1, what, header->next);
}

static bool take(npy_header *header, const char *token)
{
    header->next += strspn(header->next, " \t\r\n");
    if (strncmp(header->next, token, strlen(token)) != 0)
        return false;
    header->next += strlen(token);
    return true;
}

static outcome take_string(npy_header *header, short_text *string)
{
    if (!take(header, "'") && !take(header, "\""))
        return expected(header, "a string");
    const char *end = strchr(header->next, header->next[-1]);
    if (!end)
        return expected(header, "a closing quote");
    snprintf(string->chars, sizeof string->chars, "%.*s", (int)(end - header->next), header->next);
    header->next = end + 1;
    return SUCCESS;
}

/* ml_dtypes saves e5m2 as f1, and its other types as so many bytes, with one value in each. */
static outcome parse_ml_dtype(npy_header *header, const char *descr, const char *code)
{
    vkmat_type type = header->options->type;
    bool is_byte = type == VKMAT_E4M3 || type == VKMAT_E5M2 || type == VKMAT_E8M0 ||
                   vkmat_type_bits(type) == 4;
    bool is_pair = strcmp(code, "V2") == 0;
    if (strcmp(code, "f1") == 0) {
        header->array.type = VKMAT_E5M2;
        return SUCCESS;
    }
    if (!is_pair && strcmp(code, "V1") != 0)
        return bad_input("its type is '%s', %s", descr,
                         code[0] == 'O' ? "pickled Python objects; save an array of numbers"
                                        : "which is not a number type that vkmat has");
    if (is_pair ? type != VKMAT_BF16 : !is_byte)
        return bad_input("its type is '%s', which does not say what its bytes mean; name it with "
                         "--type %s, or save bf16 and narrower types in a safetensors file",
                         descr, is_pair ? "bf16" : "e4m3, e8m0, e2m1, i4 or u4");
    if (!header->options->round)
        remark(header->options, "it does not say what its bytes mean; took them as %s",
               vkmat_type_name(type));
    header->array.type = type;
    return SUCCESS;
}

static outcome parse_descr(npy_header *header)
{
    if (take(header, "["))
        return bad_input("it holds records with named fields; save one field as an array");
    short_text descr;
    TRY(take_string(header, &descr));
    bool has_order = descr.chars[0] && strchr("<>|=", descr.chars[0]);
    const char *code = descr.chars + has_order;
    header->big_endian = descr.chars[0] == '>';
    for (size_t type = 0; type < COUNT(codes); type++) {
        if (!codes[type] || strcmp(code, codes[type]) != 0)
            continue;
        if (vkmat_type_bits((vkmat_type)type) > 8 && descr.chars[0] != '<' && descr.chars[0] != '>')
            return bad_input("its type '%s' does not give a byte order", descr.chars);
        header->array.type = (vkmat_type)type;
        return SUCCESS;
    }
    return parse_ml_dtype(header, descr.chars, code);
}

static outcome parse_order(npy_header *header)
{
    header->fortran_order = take(header, "True");
    return header->fortran_order || take(header, "False") ? SUCCESS
                                                          : expected(header, "True or False");
}

static outcome parse_shape(npy_header *header)
{
    if (!take(header, "("))
        return expected(header, "a shape in brackets");
    for (bool more = true; !take(header, ")"); more = take(header, ",")) {
        char *end = NULL;
        errno = 0;
        int64_t extent = strtoll(header->next, &end, 10);
        if (!more || !isdigit((unsigned char)*header->next) || errno)
            return expected(header, more ? "a dimension" : "',' or ')'");
        if (header->array.rank == VKMAT_MAX_RANK)
            return bad_input("it has more than %d axes", VKMAT_MAX_RANK);
        header->array.shape[header->array.rank++] = extent;
        header->next = end + (*end == 'L'); /* as Python 2 wrote them */
    }
    return SUCCESS;
}

static outcome parse_header(npy_header *header)
{
    static const struct {
        const char *name;
        outcome (*parse)(npy_header *header);
    } keys[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    bool seen[COUNT(keys)] = {false};
    if (!take(header, "{"))
        return expected(header, "'{'");
    for (bool more = true; !take(header, "}"); more = take(header, ",")) {
        short_text name;
        TRY(more ? take_string(header, &name) : expected(header, "',' or '}'"));
        size_t key = 0;
        while (key < COUNT(keys) && strcmp(name.chars, keys[key].name) != 0)
            key++;
        if (key == COUNT(keys) || seen[key])
            return bad_input("the .npy header has an unknown or repeated key '%s'", name.chars);
        seen[key] = true;
        TRY(take(header, ":") ? keys[key].parse(header) : expected(header, "':'"));
    }
    for (size_t key = 0; key < COUNT(keys); key++)
        if (!seen[key])
            return bad_input("the .npy header lacks '%s'", keys[key].name);
    return SUCCESS;
}

static outcome read_header(const byte_source *source, npy_header *header, uint64_t *data_offset)
{
    unsigned char start[MAGIC_SIZE + 6];
    TRY(source_read(source, 0, start, MAGIC_SIZE + 2));
    unsigned major = start[MAGIC_SIZE];
    if (major < 1 || major > 3 || start[MAGIC_SIZE + 1] != 0)
        return bad_input("it is .npy version %u.%u, and the known ones are 1.0, 2.0 and 3.0", major,
                         start[MAGIC_SIZE + 1]);
    size_t width = major == 1 ? 2 : 4;
    size_t offset = MAGIC_SIZE + 2 + width;
    TRY(source_read(source, 0, start, offset));
    uint64_t length = little_endian(start + MAGIC_SIZE + 2, width);
    if (length > HEADER_LIMIT)
        return bad_input("its header claims %" PRIu64 " bytes, past the limit of %d", length,
                         HEADER_LIMIT);
    char *text = NULL;
    TRY(source_text(source, offset, length, &text));
    header->start = header->next = text;
    outcome result = parse_header(header);
    free(text);
    *data_offset = offset + length;
    return result;
}

static outcome reorder_from_fortran(vkmat_view *array)
{
    vkmat_view stored = *array;
    for (uint32_t i = 0; i < stored.rank; i++)
        stored.stride[i] = i ? stored.stride[i - 1] * stored.shape[i - 1] : 1;
    TRY(array_convert(&stored, stored.type, array));
    array_release(&stored);
    return SUCCESS;
}

/* Each byte holds one 4-bit value, in its low bits. */
static outcome pack_nibbles(vkmat_type type, vkmat_view *array)
{
    const uint8_t *bytes = array->host;
    *array = vkmat_host_array(array->host, type, array->rank, array->shape);
    for (uint64_t i = 0; i < array_count(array); i++) {
        if (bytes[i] > 15)
            return bad_input("it has the byte %u, which is no value of %s", bytes[i],
                             vkmat_type_name(type));
        array_set_bits(array, i, bytes[i]);
    }
    return SUCCESS;
}

outcome npy_read(const byte_source *source, const read_options *options, vkmat_view *array)
{
    npy_header header = {.options = options};
    uint64_t offset = 0;
    uint64_t bytes = 0;
    TRY(read_header(source, &header, &offset));
    vkmat_type type = header.array.type;
    if (vkmat_type_bits(type) == 4)
        header.array.type = VKMAT_U8;
    TRY(array_size(&header.array, &bytes));
    uint64_t present = source->size - offset;
    if (present != bytes)
        return bad_input(
            "%s: a %s array of %s takes %" PRIu64 " bytes, but %" PRIu64 " follow the header",
            present < bytes ? "truncated" : "more than one array, or damaged",
            shape_text(&header.array).chars, vkmat_type_name(header.array.type), bytes, present);
    *array = header.array;
    TRY(binary_read(source, offset, header.big_endian, array));
    if (header.fortran_order && bytes)
        TRY(reorder_from_fortran(array));
    return type == array->type ? SUCCESS : pack_nibbles(type, array);
}

vkmat_type npy_stored_type(vkmat_type type)
{
    if (type < COUNT(codes) && codes[type])
        return type;
    return vkmat_type_is_float(type) ? VKMAT_F32 : type == VKMAT_I4 ? VKMAT_I8 : VKMAT_U8;
}

outcome npy_write(byte_sink *sink, const write_job *job)
{
    const vkmat_view *array = &job->array;
    char text[256];
    size_t length =
        (size_t)snprintf(text, sizeof text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                         vkmat_type_bits(array->type) == 8 ? '|' : '<', codes[array->type]);
    for (uint32_t i = 0; i < array->rank; i++)
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%" PRId64, i ? ", " : "",
                                   array->shape[i]);
    length += (size_t)snprintf(text + length, sizeof text - length, "%s), }",
                               array->rank == 1 ? "," : "");
    size_t before = MAGIC_SIZE + 4;
    size_t padded = (before + length + ALIGNMENT) / ALIGNMENT * ALIGNMENT - before;
    sink_text(sink, NPY_MAGIC);
    sink_little_endian(sink, 1, 2);
    sink_little_endian(sink, padded, 2);
    memset(text + length, ' ', padded - length);
    text[padded - 1] = '\n';
    sink_write(sink, text, padded);
    binary_write(sink, array);
    return SUCCESS;
}
