/* zip and gzip. Without libarchive, each of these fails as UNSUPPORTED. */
#ifndef RUN_PACKED_H
#define RUN_PACKED_H

#include "formats.h"

/* These unpack into memory, up to the array limit. Close `unpacked` whether or not they succeed. */
outcome gzip_unpack(const byte_source *source, byte_source *unpacked);
/* The member called `name` or NAME.npy. `name` may be NULL if there is only one. */
outcome zip_unpack(const byte_source *source, const char *name, byte_source *unpacked);
outcome zip_count_members(const byte_source *source, size_t *count);

outcome packing_is_available(void);
/* Writes the job as a zip archive whose one member is `member`, or as gzip if that is NULL. */
outcome packed_write(byte_sink *file, const char *member, array_writer *write,
                     const write_job *job);

#endif
