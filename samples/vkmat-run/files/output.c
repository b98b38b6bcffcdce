/* Writing an array in the format that the file's extension names. */
#include "packed.h"

#include <string.h>

typedef struct output_format {
    const char *extension;
    array_writer *write;
    vkmat_type (*stored_type)(vkmat_type type);
    uint32_t most_axes;
    char delimiter;
    /* Of a format that names its arrays. */
    outcome (*count_arrays)(const byte_source *source, size_t *count);
} output_format;

static const output_format output_formats[] = {
    {".npy", npy_write, npy_stored_type, VKMAT_MAX_RANK},
    {".npz", npy_write, npy_stored_type, VKMAT_MAX_RANK, .count_arrays = zip_count_members},
    {".safetensors", safetensors_write, safetensors_stored_type, VKMAT_MAX_RANK,
     .count_arrays = safetensors_count_tensors},
    {".mtx", matrix_market_write, npy_stored_type, 2},
    {".csv", table_write, npy_stored_type, 2, ','},
    {".tsv", table_write, npy_stored_type, 2, '\t'},
    {".txt", table_write, npy_stored_type, 2, ' '},
};

typedef struct output_file {
    file_name name;
    const output_format *format;
    bool is_zip, is_gzip;
    write_job job;
} output_file;

static outcome choose_format(output_file *output)
{
    const char *path = output->name.path;
    if (strcmp(path, "-") == 0)
        return bad_input("name a file; without -o, the result goes to stdout");
    const char *dot = strrchr(path, '.');
    output->format = !dot || strpbrk(dot, "/\\") ? &output_formats[0] : NULL;
    output->is_gzip = has_extension(path, ".gz");
    output->is_zip = has_extension(path, ".npz");
    for (const output_format *format = output_formats;
         format < output_formats + COUNT(output_formats); format++)
        if (names_format(path, format->extension) && !(output->is_gzip && format->count_arrays))
            output->format = format;
    if (!output->format)
        return bad_input("the extension must be .npy, .mtx, .csv, .tsv or .txt, each with or "
                         "without .gz, or else .npz or .safetensors");
    return output->is_zip || output->is_gzip ? packing_is_available() : SUCCESS;
}

/* What could not be read back is not written. */
static outcome check_holds(const output_format *format, const vkmat_view *array)
{
    if (array->rank > format->most_axes)
        return bad_input("a text file holds one matrix, and this array is %s; use .npy",
                         shape_text(array).chars);
    if (format->delimiter && array_count(array) == 0)
        return bad_input("a table cannot show the shape of an empty array, and this one is %s; "
                         "use .npy or .mtx",
                         shape_text(array).chars);
    if (!format->stored_type(array->type))
        return bad_input("%s has no type that holds %s; use .npy", format->extension,
                         vkmat_type_name(array->type));
    return SUCCESS;
}

/* MODEL.safetensors:NAME looks like a way to change one tensor, and would destroy the model. */
static outcome check_replaceable(const output_format *format, const char *path)
{
    byte_source source;
    size_t count = 0;
    if (!format->count_arrays || !is_regular_file(path) || source_open(path, &source) != SUCCESS)
        return SUCCESS;
    outcome counted = format->count_arrays(&source, &count);
    source_close(&source);
    if (counted == SUCCESS && count > 1)
        return bad_input("it holds %zu tensors, and writing would leave only the new one; choose "
                         "another file",
                         count);
    return SUCCESS;
}

static outcome check_output(output_file *output, const vkmat_view *array)
{
    TRY(choose_format(output));
    TRY(check_holds(output->format, array));
    TRY(check_replaceable(output->format, output->name.path));
    return can_write(output->name.path);
}

outcome array_can_write(const char *name, const vkmat_view *array)
{
    output_file output;
    TRY(split_name(name, &output.name));
    return in_context(check_output(&output, array), output.name.path);
}

static bool put_in_file(void *file, const void *data, size_t bytes)
{
    return fwrite(data, 1, bytes, file) == bytes;
}

static outcome write_output(FILE *file, const void *context)
{
    const output_file *output = context;
    byte_sink sink = {.put = put_in_file, .target = file};
    if (!output->is_zip && !output->is_gzip)
        return output->format->write(&sink, &output->job);
    char member[256];
    if (snprintf(member, sizeof member, "%s.npy", output->job.tensor) >= (int)sizeof member)
        return bad_input("the name '%.40s...' is too long", output->job.tensor);
    return packed_write(&sink, output->is_zip ? member : NULL, output->format->write, &output->job);
}

static bool is_row_major(const vkmat_view *array)
{
    vkmat_view dense = vkmat_host_array(array->host, array->type, array->rank, array->shape);
    return array->offset == 0 &&
           memcmp(dense.stride, array->stride, array->rank * sizeof *dense.stride) == 0;
}

outcome array_write(const char *name, const vkmat_view *array)
{
    output_file output;
    TRY(split_name(name, &output.name));
    TRY(in_context(check_output(&output, array), output.name.path));
    output.job = (write_job){.array = *array,
                             .tensor = output.name.tensor ? output.name.tensor : "result",
                             .delimiter = output.format->delimiter};
    vkmat_type stored = output.format->stored_type(array->type);
    bool needs_copy = stored != array->type || !is_row_major(array);
    if (needs_copy)
        TRY(array_convert(array, stored, &output.job.array));
    outcome result = write_whole(output.name.path, write_output, &output);
    if (needs_copy)
        array_release(&output.job.array);
    return in_context(result, output.name.path);
}
