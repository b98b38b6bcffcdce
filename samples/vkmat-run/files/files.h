/* Reading and writing arrays: .npy, .npz, safetensors, GGUF, Matrix Market and text tables.
 * docs/files.md says what each format accepts. */
#ifndef RUN_FILES_H
#define RUN_FILES_H

#include "array.h"

typedef enum decimal_mark { DECIMAL_AUTO, DECIMAL_POINT, DECIMAL_COMMA } decimal_mark;

typedef struct optional_count {
    uint32_t count;
    bool given;
} optional_count;

/* How text is read. Binary formats have a type of their own, but for .npy from ml_dtypes. */
typedef struct read_options {
    vkmat_type type; /* default: f32 or c64, or for Matrix Market integers i32 or i64 */
    bool round;      /* the user chose `type`: round a number to it, instead of refusing it */
    bool vector;     /* read a single row or column as 1-D, which text has no way to say */
    decimal_mark decimal;
    optional_count header_rows, label_columns; /* of a table; by default its content decides */
    bool has_stated_shape; /* the caller checks the table's shape, so its layout needs no remark */
    /* Hears of what was read in a way that the user may not expect. May be NULL. */
    void (*remark)(const char *path, const char *text);
    /* Set to the block format of a GGUF tensor, or to none. If NULL, a block format is refused. */
    vkmat_format *format;
    bool *is_text;    /* set if the file is text. May be NULL */
    const char *path; /* for remarks; set by array_read */
} read_options;

/* `name` is a path, or PATH:TENSOR for safetensors, GGUF and .npz. The caller releases the array,
 * which is row-major. `options` may be NULL. */
outcome array_read(const char *name, const read_options *options, vkmat_view *array);

/* Writes the file whole or not at all, in the format that its extension names. */
outcome array_write(const char *name, const vkmat_view *array);
/* Whether that could work. It reads only the array's type and shape. */
outcome array_can_write(const char *name, const vkmat_view *array);

/* Whether `path` ends in `extension`, in either case. */
bool has_extension(const char *path, const char *extension);
/* The same, but .gz may follow. */
bool names_format(const char *path, const char *extension);

#endif
