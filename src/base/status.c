#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Fixed, so that reporting a failed allocation needs no allocation. */
enum { MESSAGE_SIZE = 8192 };
static _Thread_local char message[MESSAGE_SIZE];

/* No struct comes near this, so a larger size is an uninitialised one. */
enum { LARGEST_STRUCT = 65536 };

void vm_set_message(const char *format, ...)
{
    char composed[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(composed, sizeof composed, format, arguments);
    va_end(arguments);
    if (length >= MESSAGE_SIZE)
        memcpy(composed + MESSAGE_SIZE - sizeof "...", "...", sizeof "...");
    memcpy(message, composed, strlen(composed) + 1);
}

const char *vkmat_error_message(void)
{
    return message;
}

const char *vkmat_status_name(vkmat_status status)
{
    static const char *const names[] = {
        [VKMAT_OK] = "ok",
        [VKMAT_ERROR_INVALID] = "invalid",
        [VKMAT_ERROR_UNSUPPORTED] = "unsupported",
        [VKMAT_ERROR_MEMORY] = "out of memory",
        [VKMAT_ERROR_DEVICE] = "device failure",
        [VKMAT_ERROR_DEVICE_LOST] = "device lost",
        [VKMAT_ERROR_TIMEOUT] = "timeout",
        [VKMAT_ERROR_IO] = "input/output failure",
        [VKMAT_ERROR_FINDING] = "finding",
        [VKMAT_ERROR_CANCELLED] = "cancelled",
        [VKMAT_ERROR_NOT_COMPILED] = "not compiled",
    };
    return (size_t)status < VM_COUNT(names) ? names[status] : "unknown status";
}

#define QUOTED(x) #x
#define DOTTED(major, minor, patch) QUOTED(major) "." QUOTED(minor) "." QUOTED(patch)

const char *vkmat_version(void)
{
    return DOTTED(VKMAT_VERSION_MAJOR, VKMAT_VERSION_MINOR, VKMAT_VERSION_PATCH);
}

void vkmat_free(void *text)
{
    free(text);
}

static vkmat_status given_size(const char *name, const void *given, size_t *size)
{
    memcpy(size, given, sizeof *size);
    if (*size < sizeof *size || *size > LARGEST_STRUCT)
        return vm_invalid("%s: struct_size is %zu; set it to sizeof(%s)", name, *size, name);
    return VKMAT_OK;
}

vkmat_status vm_read_options(const char *name, const void *given, void *ours, size_t our_size)
{
    memset(ours, 0, our_size);
    if (given) {
        size_t size = 0;
        VM_TRY(given_size(name, given, &size));
        for (size_t i = our_size; i < size; i++)
            if (((const unsigned char *)given)[i])
                return vm_unsupported("%s sets a field that vkmat %s does not know", name,
                                      vkmat_version());
        memcpy(ours, given, size < our_size ? size : our_size);
    }
    memcpy(ours, &our_size, sizeof our_size);
    return VKMAT_OK;
}

vkmat_status vm_write_result(const char *name, const void *ours, size_t our_size, void *given)
{
    if (!given)
        return vm_invalid("the %s to fill is NULL", name);
    size_t size = 0;
    VM_TRY(given_size(name, given, &size));
    memset(given, 0, size);
    memcpy(given, ours, size < our_size ? size : our_size);
    memcpy(given, &size, sizeof size);
    return VKMAT_OK;
}

static _Thread_local bool *cancelled; /* of the innermost callback that is running */

void vkmat_cancel(void)
{
    if (cancelled)
        *cancelled = true;
}

vkmat_status vm_progress(vkmat_progress_fn progress, void *user, const char *activity,
                         double fraction)
{
    if (!progress)
        return VKMAT_OK;
    bool stop = false, *outer = cancelled;
    cancelled = &stop;
    progress(user, activity, fraction);
    cancelled = outer;
    return stop ? vm_fail(VKMAT_ERROR_CANCELLED, "cancelled while %s", activity) : VKMAT_OK;
}

static _Thread_local vm_pulse *beating;

vm_pulse *vm_pulse_swap(vm_pulse *pulse)
{
    vm_pulse *before = beating;
    beating = pulse;
    return before;
}

vkmat_status vm_pulse_beat(double work)
{
    if (!beating || (beating->work += work) < 0x1p25)
        return VKMAT_OK;
    /* What the callback itself computes is not part of this work. */
    vm_pulse *pulse = vm_pulse_swap(NULL);
    pulse->work = 0;
    vkmat_status status = pulse->report(pulse->context);
    vm_pulse_swap(pulse);
    return status;
}

void vkmat_set_error_message(const char *text)
{
    vm_set_message("%s", text ? text : "");
}
