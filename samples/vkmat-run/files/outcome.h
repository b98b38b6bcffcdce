/* How everything in the tool and its file formats fails: an exit code and one message. */
#ifndef RUN_OUTCOME_H
#define RUN_OUTCOME_H

#include <vkmat/core.h>

#if defined(__MINGW32__)
/* To gcc there, "printf" is Microsoft's old one, but C11 programs are given MinGW's own. */
#include <stdio.h>
#define PRINTF_LIKE(string, first) __attribute__((format(__MINGW_PRINTF_FORMAT, string, first)))
#elif defined(__GNUC__)
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#else
#define PRINTF_LIKE(string, first)
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* The values are vkmat-run's exit codes. */
typedef enum outcome {
    SUCCESS = 0,
    CHECK_FAILED = 1,
    BAD_INPUT = 2,
    UNSUPPORTED = 3,
    SYSTEM_FAILED = 4,
} outcome;

/* Replaces the message. An argument may be failure_message() itself, to add context to it. */
void set_failure_message(const char *format, ...) PRINTF_LIKE(1, 2);
const char *failure_message(void);
/* Messages quote files, whose control characters must not reach a terminal. */
void make_printable(char *text);

#define fail(code, ...) (set_failure_message(__VA_ARGS__), (code))
#define bad_input(...) fail(BAD_INPUT, __VA_ARGS__)
#define out_of_memory() fail(SYSTEM_FAILED, "out of memory")

/* The outcome of a call into vkmat, whose message it takes over. */
outcome from_library(vkmat_status status);

/* Whether the latest status given to from_library was VKMAT_ERROR_MEMORY. */
bool library_lacked_memory(void);

/* Passes `result` on. If it is a failure, its message gains "`context`: " in front. */
outcome in_context(outcome result, const char *context);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        outcome tried = (call);                                                                    \
        if (tried != SUCCESS)                                                                      \
            return tried;                                                                          \
    } while (0)
#define TRY_LIBRARY(call) TRY(from_library(call))

#endif
