#include "sink.h"

#include <string.h>

void sink_write(byte_sink *sink, const void *data, size_t bytes)
{
    if (bytes && !sink->failed)
        sink->failed = !sink->put(sink->target, data, bytes);
}

void sink_text(byte_sink *sink, const char *text)
{
    sink_write(sink, text, strlen(text));
}

void sink_little_endian(byte_sink *sink, uint64_t value, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        sink_write(sink, &(unsigned char){(unsigned char)(value >> 8 * i)}, 1);
}
