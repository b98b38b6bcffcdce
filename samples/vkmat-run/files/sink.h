/* Where a writer's bytes go: to a file, or through a packer to one. */
#ifndef RUN_SINK_H
#define RUN_SINK_H

#include "outcome.h"

typedef struct byte_sink {
    bool (*put)(void *target, const void *data, size_t bytes);
    void *target;
    bool failed; /* then nothing more is put. Whoever made the sink reports it */
} byte_sink;

void sink_write(byte_sink *sink, const void *data, size_t bytes);
void sink_text(byte_sink *sink, const char *text);
void sink_little_endian(byte_sink *sink, uint64_t value, size_t bytes);

#endif
