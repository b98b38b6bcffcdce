/* What the manual's fragments of C take for granted. */
#ifndef CALLER_H
#define CALLER_H

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <vkmat/vkmat.h>

static inline void check(vkmat_status status)
{
    if (status == VKMAT_OK)
        return;
    fprintf(stderr, "%s\n", vkmat_error_message());
    exit(EXIT_FAILURE);
}

#endif
