#include "outcome.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Fixed, so that reporting a failed allocation needs no allocation. */
enum { MESSAGE_SIZE = 16384 };
static char message[MESSAGE_SIZE];

void make_printable(char *text)
{
    for (char *c = text; *c; c++)
        if (((unsigned char)*c < ' ' && *c != '\n' && *c != '\t') || *c == '\x7f')
            *c = '?';
}

void set_failure_message(const char *format, ...)
{
    char composed[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(composed, sizeof composed, format, arguments);
    va_end(arguments);
    make_printable(composed);
    memcpy(message, composed, strlen(composed) + 1);
}

const char *failure_message(void)
{
    return message;
}

static vkmat_status latest_status;

bool library_lacked_memory(void)
{
    return latest_status == VKMAT_ERROR_MEMORY;
}

outcome from_library(vkmat_status status)
{
    latest_status = status;
    if (status == VKMAT_OK)
        return SUCCESS;
    set_failure_message("%s", vkmat_error_message());
    switch (status) {
    case VKMAT_ERROR_FINDING:
        return CHECK_FAILED;
    case VKMAT_ERROR_INVALID:
    case VKMAT_ERROR_IO: /* a path that the user gave */
        return BAD_INPUT;
    case VKMAT_ERROR_UNSUPPORTED:
    case VKMAT_ERROR_NOT_COMPILED:
        return UNSUPPORTED;
    default: /* a failure of memory or the device, or work that was stopped */
        return SYSTEM_FAILED;
    }
}

outcome in_context(outcome result, const char *context)
{
    if (result != SUCCESS)
        set_failure_message("%s: %s", context, message);
    return result;
}
