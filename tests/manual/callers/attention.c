/* The fragment of docs/attention.md. */
#include "caller.h"

static vkmat_buffer *queries, *keys, *values, *result;
#include "cache.c"

int main(void)
{
    /* With equal scores, each query gets the mean of the values that it sees. */
    static float rows[2][9][64];
    static uint16_t cache[2 + 2][3][64];
    vkmat_device *device;
    vkmat_stream *stream;
    check(vkmat_device_open(NULL, &device));
    check(vkmat_stream_create(device, &stream));
    check(vkmat_buffer_create(device, sizeof rows, &queries));
    check(vkmat_buffer_create(device, sizeof rows, &result));
    check(vkmat_buffer_create(device, sizeof cache, &keys));
    check(vkmat_buffer_create(device, sizeof cache, &values));
    check(vkmat_buffer_write(queries, 0, rows, sizeof rows));
    check(vkmat_buffer_write(keys, 0, cache, sizeof cache));
    cache[3][1][0] = 0x4400; /* 4 */
    check(vkmat_buffer_write(values, 0, cache, sizeof cache));

    check(attend(stream, 2, 2));
    check(vkmat_stream_submit(stream));
    check(vkmat_stream_wait(stream, VKMAT_WAIT_FOREVER));
    check(vkmat_buffer_read(result, 0, rows, sizeof rows));
    assert(rows[0][3][0] == 0 && rows[1][2][0] == 0 && fabsf(rows[1][3][0] - 1) < 1e-3f);

    vkmat_stream_destroy(stream);
    vkmat_buffer_destroy(queries);
    vkmat_buffer_destroy(keys);
    vkmat_buffer_destroy(values);
    vkmat_buffer_destroy(result);
    vkmat_device_close(device);
}
