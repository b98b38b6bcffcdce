/* Reading an array in the format that the file's content shows. */
#include "packed.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define SAFETENSORS ".safetensors"
#define GGUF ".gguf"

enum { NAMES_SIZE = 12000 };

bool has_extension(const char *path, const char *extension)
{
    size_t length = strlen(path);
    return length >= strlen(extension) &&
           equals_folded(path + length - strlen(extension), extension);
}

bool names_format(const char *path, const char *extension)
{
    char packed[32];
    snprintf(packed, sizeof packed, "%s.gz", extension);
    return has_extension(path, extension) || has_extension(path, packed);
}

void remark(const read_options *options, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    make_printable(text);
    if (options->remark)
        options->remark(options->path, text);
}

/* A model may have more names than a message holds, so those that contain `wanted` come first. */
outcome list_tensors(const char *const *names, size_t count, const char *wanted,
                     const char *extension)
{
    char text[NAMES_SIZE] = "";
    size_t length = 0;
    size_t left_out = 0;
    for (int similar = 1; similar >= 0; similar--) {
        for (const char *const *name = names; name < names + count; name++) {
            if ((wanted && strstr(*name, wanted)) != similar)
                continue;
            if (length + strlen(*name) + 64 > sizeof text)
                left_out++;
            else
                length += (size_t)snprintf(text + length, sizeof text - length, "\n  %s", *name);
        }
    }
    if (left_out)
        snprintf(text + length, sizeof text - length, "\n  and %zu more", left_out);
    if (wanted)
        return bad_input("it has no tensor '%s'; it has:%s", wanted, text);
    return bad_input("name one of its %zu tensors, as in FILE%s:NAME:%s", count, extension, text);
}

static bool starts_tensor_name(const char *text)
{
    static const char *const containers[] = {SAFETENSORS, GGUF, ".npz", ".zip"};
    for (size_t i = 0; i < COUNT(containers); i++) {
        if (!starts_with_folded(text, containers[i]))
            continue;
        const char *rest = text + strlen(containers[i]);
        return *rest == ':' || starts_with_folded(rest, ".gz:");
    }
    return false;
}

outcome split_name(const char *name, file_name *split)
{
    const char *end = name;
    while (*end && !starts_tensor_name(end))
        end++;
    split->tensor = *end ? strchr(end, ':') + 1 : NULL;
    size_t length = split->tensor ? (size_t)(split->tensor - 1 - name) : strlen(name);
    if (length >= sizeof split->path)
        return bad_input("the file name '%.40s...' is too long", name);
    memcpy(split->path, name, length);
    split->path[length] = '\0';
    return SUCCESS;
}

/* Files that people are likely to try, and what to do instead. */
static const struct {
    const char *magic, *advice;
} foreign[] = {
    {"PK\x03\x04", "a zip archive within an archive; unpack the outer one first"},
    {"\x1f\x8b", "compressed with gzip within an archive; unpack that first"},
    {"BZh91AY", "compressed with bzip2; decompress it, or use gzip"},
    {"\xfd"
     "7zXZ",
     "compressed with xz; decompress it, or use gzip"},
    {"\x28\xb5\x2f\xfd", "compressed with Zstandard; decompress it, or use gzip"},
    {"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
    {"Octave-1-", "Octave's binary format; save the matrix with csvwrite"},
    {"MATLAB 5.0 MAT", "a MATLAB .mat file; save the matrix with writematrix"},
    {"MATLAB 7.3 MAT", "a MATLAB .mat file; save the matrix with writematrix"},
    {"\x89HDF", "an HDF5 file; save the array as .npy"},
    {"version https://git-lfs", "a Git LFS pointer; fetch the file itself with git lfs pull"},
};

static outcome read_text(const byte_source *source, const read_options *options, vkmat_view *array)
{
    char *text = NULL;
    TRY(text_read(source, &text));
    const char *start = text + strspn(text, " \t\n");
    /* A damaged banner must not pass for a comment above a table. */
    bool has_banner = starts_with_folded(start + strspn(start, "% "), "matrixmarket");
    outcome result = has_banner || names_format(options->path, ".mtx")
                         ? matrix_market_read(text, options, array)
                         : (is_octave_text(text) ? octave_read : table_read)(text, options, array);
    free(text);
    if (options->is_text)
        *options->is_text = true;
    if (result == SUCCESS && options->vector)
        array_flatten(array);
    return result;
}

typedef struct file_start {
    char bytes[264]; /* up to tar's magic */
} file_start;

static outcome read_start(const byte_source *source, file_start *start)
{
    *start = (file_start){0};
    if (source->size == 0)
        return bad_input("the file is empty");
    return source_read(source, 0, start->bytes,
                       source->size < sizeof *start ? source->size : sizeof *start);
}

static bool is_safetensors(const file_start *start)
{
    return start->bytes[8] == '{' && little_endian((const unsigned char *)start->bytes + 4, 4) == 0;
}

/* The length of a safetensors header can begin with any magic bytes. */
static bool has_magic(const file_start *start, const char *magic)
{
    return strncmp(start->bytes, magic, strlen(magic)) == 0 && !is_safetensors(start);
}

static outcome read_plain(const byte_source *source, const char *tensor,
                          const read_options *options, vkmat_view *array)
{
    file_start start;
    TRY(read_start(source, &start));
    for (size_t i = 0; i < COUNT(foreign); i++)
        if (has_magic(&start, foreign[i].magic))
            return bad_input("this is %s", foreign[i].advice);
    /* A table may start with the same four letters, but its next four bytes hold no zero. */
    bool is_gguf = has_magic(&start, GGUF_MAGIC) && !start.bytes[5];
    if (!is_safetensors(&start) && (is_gguf || names_format(options->path, GGUF)))
        return gguf_read_array(source, tensor, options, array);
    if (is_safetensors(&start) || names_format(options->path, SAFETENSORS))
        return safetensors_read(source, tensor, array);
    if (has_magic(&start, NPY_MAGIC))
        return npy_read(source, options, array);
    if (names_format(options->path, ".npy") || names_format(options->path, ".npz"))
        return bad_input("not a .npy file: it does not start with \\x93NUMPY");
    if (!start.bytes[256] && strncmp(start.bytes + 257, "ustar", 5) == 0)
        return bad_input("this is a tar archive; unpack it first");
    return read_text(source, options, array);
}

static outcome read_unzipped(const byte_source *source, const char *tensor,
                             const read_options *options, vkmat_view *array)
{
    file_start start;
    TRY(read_start(source, &start));
    if (has_magic(&start, "PK\x05\x06"))
        return bad_input("the archive is empty");
    if (!has_magic(&start, "PK\x03\x04")) {
        if (tensor && (names_format(options->path, ".npz") || names_format(options->path, ".zip")))
            return bad_input("it is not a zip archive, so it has no '%s'", tensor);
        return read_plain(source, tensor, options, array);
    }
    byte_source member = {0};
    outcome result = zip_unpack(source, tensor, &member);
    if (result == SUCCESS)
        result = read_plain(&member, NULL, options, array);
    source_close(&member);
    return result;
}

static outcome read_by_content(const byte_source *source, const char *tensor,
                               const read_options *options, vkmat_view *array)
{
    file_start start;
    TRY(read_start(source, &start));
    if (!has_magic(&start, "\x1f\x8b"))
        return read_unzipped(source, tensor, options, array);
    byte_source unpacked = {0};
    outcome result = gzip_unpack(source, &unpacked);
    if (result == SUCCESS)
        result = read_unzipped(&unpacked, tensor, options, array);
    source_close(&unpacked);
    return result;
}

outcome source_read_array(const byte_source *source, const char *tensor,
                          const read_options *options, vkmat_view *array)
{
    vkmat_view read = {0};
    if (options->format)
        *options->format = VKMAT_FORMAT_NONE;
    outcome result = read_by_content(source, tensor, options, &read);
    if (result == SUCCESS)
        *array = read;
    else
        array_release(&read);
    return result;
}

outcome array_read(const char *name, const read_options *options, vkmat_view *array)
{
    file_name split;
    TRY(split_name(name, &split));
    read_options named = options ? *options : (read_options){0};
    named.path = split.path;
    byte_source source;
    TRY(in_context(source_open(split.path, &source), split.path));
    outcome result = source_read_array(&source, split.tensor, &named, array);
    source_close(&source);
    return in_context(result, split.path);
}
