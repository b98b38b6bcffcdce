/* Operands and results. The session owns every array and buffer made here. */
#ifndef RUN_OPERAND_H
#define RUN_OPERAND_H

#include "session.h"

/* Loads a file, FILE:TENSOR or random:SHAPE[:TYPE] as a row-major host array. Where the operand has
 * no type of its own (text, or random without one) it gets `type`, by default f32. */
outcome operand_load(tool_session *session, const char *operand, vkmat_type type,
                     vkmat_view *array);
/* Converts in place, to nearest even. Does nothing if `type` is the default or the array's own. */
outcome operand_convert(tool_session *session, vkmat_type type, vkmat_view *array);
/* Gives a notice if converting `from` to `to` has taken a finite value to infinity or NaN, or a
 * non-zero one to 0. */
outcome remark_on_overflow(const char *operand, const vkmat_view *from, const vkmat_view *to);
/* Loads and converts. Unlike operand_load, it rounds text that an integer `type` cannot hold. */
outcome operand_load_as(tool_session *session, const char *operand, vkmat_type type,
                        vkmat_view *array);
/* The general form of both. `how` is a set of READ_ flags. */
enum {
    READ_CONVERTED = 1, /* as operand_load_as */
    READ_VECTOR = 2,    /* text with a single row or column is 1-D */
};
outcome operand_read(tool_session *session, const char *operand, vkmat_type type, unsigned how,
                     vkmat_view *array);
/* The same, but the operand may be in a block format. Then it is u8 whose last axis counts bytes,
 * and it is not converted. The other functions refuse such an operand. */
outcome operand_read_blocks(tool_session *session, const char *operand, vkmat_type type,
                            unsigned how, vkmat_view *array, vkmat_format *format);
/* Loads indices. Text with a single row or column is 1-D. Random ones lie below `limit`. */
outcome operand_load_indices(tool_session *session, const char *operand, int64_t limit,
                             vkmat_view *array);
/* An operand of --expr: as operand_read, or a plain number, which becomes an f64 of rank 0. */
outcome operand_read_term(tool_session *session, const char *operand, vkmat_type type, unsigned how,
                          vkmat_view *array);
/* An array of any type or block format as it is stored, or else the whole file as u8. A random
 * operand without a type of its own gets `type`. */
outcome operand_load_bytes(tool_session *session, const char *operand, vkmat_type type,
                           vkmat_view *array);
bool operand_is_random(const char *operand);

/* A row-major host array of zeros with the type and shape of `like`. */
outcome operand_allocate(tool_session *session, const vkmat_view *like, vkmat_view *array);
/* A copy in device memory. An absent view stays absent. `resident` may be `host`. */
outcome operand_upload(tool_session *session, const vkmat_view *host, vkmat_view *resident);
/* The same for an operand of --expr. One of rank 0 stays on the host, as a per-call scalar. */
outcome operand_upload_term(tool_session *session, const vkmat_view *host, vkmat_view *resident);

/* Writes the file, whole or not at all, in the format that its name implies. */
outcome operand_save(const char *path, const vkmat_view *array);
/* Fails at once if that could not work, so that no long run is wasted. */
outcome operand_can_save(const char *path, const vkmat_view *array);

#endif
