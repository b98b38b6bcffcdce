#include "runtime/heap.h"

#include <malloc.h>

heap_state heap;

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
void __real_free(void *memory);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *old, size_t size);
void __wrap_free(void *memory);

static bool is_to_fail(void)
{
    heap.allocations++;
    if (!heap.countdown || --heap.countdown)
        return false;
    heap.failed = true;
    return true;
}

static void *tally(void *memory, int sign)
{
    if (memory) {
        heap.live += sign;
        heap.live_bytes += (size_t)sign * malloc_usable_size(memory);
    }
    return memory;
}

void *__wrap_malloc(size_t size)
{
    return is_to_fail() ? NULL : tally(__real_malloc(size), 1);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return is_to_fail() ? NULL : tally(__real_calloc(count, size), 1);
}

void *__wrap_realloc(void *old, size_t size)
{
    if (is_to_fail())
        return NULL;
    void *moved = __real_realloc(tally(old, -1), size);
    tally(moved ? moved : old, 1);
    return moved;
}

void __wrap_free(void *memory)
{
    __real_free(tally(memory, -1));
}
