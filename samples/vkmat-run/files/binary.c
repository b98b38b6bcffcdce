/* Elements as the binary formats store them. */
#include "formats.h"

#include <string.h>

static bool host_is_big_endian(void)
{
    const uint16_t one = 1;
    return *(const unsigned char *)&one == 0;
}

static void swap_bytes(unsigned char *data, uint64_t bytes, size_t width)
{
    for (uint64_t at = 0; at < bytes; at += width) {
        for (size_t i = 0; i < width / 2; i++) {
            unsigned char low = data[at + i];
            data[at + i] = data[at + width - 1 - i];
            data[at + width - 1 - i] = low;
        }
    }
}

outcome binary_read(const byte_source *source, uint64_t offset, bool big_endian, vkmat_view *array)
{
    TRY(array_allocate(array, array));
    uint64_t bytes = array_bytes(array);
    unsigned char *data = array->host;
    TRY(source_read(source, offset, data, bytes));
    if (big_endian != host_is_big_endian())
        swap_bytes(data, bytes, vkmat_type_bits(vkmat_type_real(array->type)) / 8);
    for (uint64_t i = 0; array->type == VKMAT_BOOL && i < bytes; i++)
        data[i] = data[i] != 0;
    return SUCCESS;
}

void binary_write(byte_sink *sink, const vkmat_view *array)
{
    uint64_t bytes = array_bytes(array);
    unsigned char chunk[65536];
    for (uint64_t at = 0; at < bytes && !sink->failed; at += sizeof chunk) {
        size_t count = bytes - at < sizeof chunk ? (size_t)(bytes - at) : sizeof chunk;
        memcpy(chunk, (const unsigned char *)array->host + at, count);
        if (host_is_big_endian())
            swap_bytes(chunk, count, vkmat_type_bits(vkmat_type_real(array->type)) / 8);
        sink_write(sink, chunk, count);
    }
}

uint64_t little_endian(const unsigned char *bytes, size_t count)
{
    uint64_t value = 0;
    while (count-- > 0)
        value = value << 8 | bytes[count];
    return value;
}
