/* Counts the library's host allocations, and makes them fail. One thread. It works in the programs
 * that runtime.cmake links with --wrap. */
#ifndef TESTS_RUNTIME_HEAP_H
#define TESTS_RUNTIME_HEAP_H

#include <stdbool.h>
#include <stddef.h>

typedef struct heap_state {
    long allocations; /* ever */
    long live;
    size_t live_bytes;
    long countdown; /* the allocation that brings this to 0 fails */
    bool failed;
} heap_state;
extern heap_state heap;

#endif
