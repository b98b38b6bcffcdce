/* Everything that the tool needs of the operating system beyond standard C. Arguments, paths and
 * variables go through here too, since standard C does not give them in UTF-8 on Windows. */
#ifndef RUN_SYSTEM_H
#define RUN_SYSTEM_H

#include "outcome.h"

#include <stdio.h>

/* Comes first in main. Makes the arguments and the terminal UTF-8 where they are not. */
outcome system_start(int *argc, char ***argv);

/* "" if it is not set or cannot be read. It lasts until the next call. */
const char *environment_variable(const char *name);

/* Bytes to read from: a file, or memory when `file` is NULL. */
typedef struct byte_source {
    FILE *file;
    const void *memory;
    uint64_t size;
} byte_source;

/* A pipe is read into memory, up to the array limit. */
outcome source_open(const char *path, byte_source *source);
void source_close(byte_source *source);
outcome source_read(const byte_source *source, uint64_t offset, void *data, uint64_t bytes);
/* A copy of part of it with a NUL added. The caller frees it. */
outcome source_text(const byte_source *source, uint64_t offset, uint64_t bytes, char **text);

/* Need not check its writes to `file`: the caller does. */
typedef outcome file_writer(FILE *file, const void *context);

/* Writes beside `path` and then renames, so that a failure leaves what was there before. */
outcome write_whole(const char *path, file_writer *write, const void *context);
outcome write_bytes(const char *path, const void *data, size_t bytes);
outcome can_write(const char *path);

/* What follows the last folder. */
const char *base_name(const char *path);
bool is_regular_file(const char *path);
bool stderr_is_terminal(void);
/* A monotonic clock. */
double seconds_now(void);

#endif
