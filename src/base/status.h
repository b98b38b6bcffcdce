/* Failing with a message. */
#ifndef VM_BASE_STATUS_H
#define VM_BASE_STATUS_H

#include <vkmat/core.h>

#if defined(__MINGW32__)
/* To gcc there, "printf" is Microsoft's old one, but C11 programs are given MinGW's own. */
#include <stdio.h>
#define VM_PRINTF(format_index)                                                                    \
    __attribute__((format(__MINGW_PRINTF_FORMAT, format_index, (format_index) + 1)))
#elif defined(__GNUC__)
#define VM_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#else
#define VM_PRINTF(format_index)
#endif

#define VM_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Sets this thread's message. An argument may be the current message, to add context to it. */
void vm_set_message(const char *format, ...) VM_PRINTF(1);

/* Macros, so that static analysis sees which status comes back. */
#define vm_fail(status, ...) (vm_set_message(__VA_ARGS__), (status))
#define vm_invalid(...) vm_fail(VKMAT_ERROR_INVALID, __VA_ARGS__)
#define vm_unsupported(...) vm_fail(VKMAT_ERROR_UNSUPPORTED, __VA_ARGS__)
#define vm_out_of_memory() vm_fail(VKMAT_ERROR_MEMORY, "out of host memory")

#define VM_TRY(call)                                                                               \
    do {                                                                                           \
        vkmat_status tried_ = (call);                                                              \
        if (tried_ != VKMAT_OK)                                                                    \
            return tried_;                                                                         \
    } while (0)

/* Refuses a NULL argument by its name. */
#define VM_REQUIRE(pointer)                                                                        \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return vm_invalid("%s: %s is NULL", __func__, #pointer);                               \
    } while (0)

/* Copies a caller's struct that starts with its size into ours. What an older caller lacks is
 * zero, what a newer one adds must be zero, and NULL gives all defaults. */
vkmat_status vm_read_options(const char *name, const void *given, void *ours, size_t our_size);

/* The reverse, for a struct that the library fills: writes no more than the caller's size. */
vkmat_status vm_write_result(const char *name, const void *ours, size_t our_size, void *given);

/* Calls the callback, which may be NULL. VKMAT_ERROR_CANCELLED if that called vkmat_cancel. */
vkmat_status vm_progress(vkmat_progress_fn progress, void *user, const char *activity,
                         double fraction);

/* One step of a plan can take hours on "cpu" or "emu:". While its thread has a pulse, the loops of
 * the reference and the interpreter report through that, and so can be cancelled. */
typedef struct vm_pulse {
    vkmat_status (*report)(const void *context);
    const void *context;
    double work; /* since the last report */
} vm_pulse;
/* `pulse` may be NULL. Returns the one before, which the caller puts back. */
vm_pulse *vm_pulse_swap(vm_pulse *pulse);
/* Counts work, in about the time of a multiply-add, and reports now and then. */
vkmat_status vm_pulse_beat(double work);

#endif
