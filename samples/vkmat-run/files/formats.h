/* The reader and the writer of each format. */
#ifndef RUN_FORMATS_H
#define RUN_FORMATS_H

#include "files.h"
#include "progress.h"
#include "sink.h"
#include "system.h"

#define NPY_MAGIC "\x93NUMPY"
#define GGUF_MAGIC "GGUF"

typedef struct file_name {
    char path[FILENAME_MAX];
    const char *tensor; /* or NULL */
} file_name;

outcome split_name(const char *name, file_name *split);

/* Picks the reader from the first bytes. `tensor` may be NULL. */
outcome source_read_array(const byte_source *source, const char *tensor,
                          const read_options *options, vkmat_view *array);

/* A reader may leave memory in `array` when it fails, for its caller to release. The text readers
 * take what text_read gives, and overwrite it. */
outcome npy_read(const byte_source *source, const read_options *options, vkmat_view *array);
outcome safetensors_read(const byte_source *source, const char *tensor, vkmat_view *array);
outcome gguf_read_array(const byte_source *source, const char *tensor, const read_options *options,
                        vkmat_view *array);
outcome matrix_market_read(char *text, const read_options *options, vkmat_view *array);
outcome table_read(char *text, const read_options *options, vkmat_view *array);
outcome octave_read(char *text, const read_options *options, vkmat_view *array);
bool is_octave_text(const char *text);

/* Fails, with the names that a file has. `wanted` is NULL if none was asked for. */
outcome list_tensors(const char *const *names, size_t count, const char *wanted,
                     const char *extension);

/* Tells options->remark, if there is one. */
void remark(const read_options *options, const char *format, ...) PRINTF_LIKE(2, 3);

/* The array is row-major, and of a type that the format has. */
typedef struct write_job {
    vkmat_view array;
    const char *tensor;
    char delimiter;
} write_job;

typedef outcome array_writer(byte_sink *sink, const write_job *job);
array_writer npy_write, safetensors_write, matrix_market_write, table_write;

outcome safetensors_count_tensors(const byte_source *source, size_t *count);

/* The narrowest type of the format that holds every value of `type`, if there is one. */
vkmat_type npy_stored_type(vkmat_type type);
vkmat_type safetensors_stored_type(vkmat_type type);

/* Reads the elements of a row-major array that has its type and shape but no memory yet. */
outcome binary_read(const byte_source *source, uint64_t offset, bool big_endian, vkmat_view *array);
/* Little-endian. */
void binary_write(byte_sink *sink, const vkmat_view *array);
uint64_t little_endian(const unsigned char *bytes, size_t count);

/* The whole source as the text readers take it. The caller frees it. */
outcome text_read(const byte_source *source, char **text);
/* Cuts the next line out of `*rest`; NULL at the end. */
char *text_next_line(char **rest);
bool starts_with_folded(const char *text, const char *lowercase);
bool equals_folded(const char *text, const char *lowercase);

#endif
