/* Operands and results. The session owns every array and buffer made here. */
#ifndef RUN_OPERAND_H
#define RUN_OPERAND_H

#include "session.h"

/* Loads a file, FILE.safetensors:NAME or random:SHAPE[:TYPE] as a row-major host array. Where the
 * operand has no type of its own (text, or random without one) it gets `type`, by default f32. */
outcome operand_load(session *session, const char *operand, vkmat_type type, vkmat_view *array);
/* Converts in place, to nearest even. Does nothing if `type` is the default or the array's own. */
outcome operand_convert(session *session, vkmat_type type, vkmat_view *array);

/* A row-major host array of zeros with the type and shape of `like`. */
outcome operand_allocate(session *session, const vkmat_view *like, vkmat_view *array);
/* A copy in device memory. An absent view stays absent. `resident` may be `host`. */
outcome operand_upload(session *session, const vkmat_view *host, vkmat_view *resident);

/* Writes the file, whole or not at all, in the format that its name implies. */
outcome operand_save(const char *path, const vkmat_view *array);
/* Fails at once if that could not work, so that no long run is wasted. */
outcome operand_can_save(const char *path, const vkmat_view *array);

#endif
