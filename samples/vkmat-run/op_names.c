#include "op_names.h"

#include <stdio.h>
#include <string.h>

/* Each list is in the order of its enumeration, whose values are permanent. */

outcome parse_rounding(const char *text, void *field)
{
    static const char *const names[] = {"to_nearest_even", "downward", "upward", "toward_zero",
                                        "to_nearest_away"};
    return parse_choice(text, names, COUNT(names), field);
}

outcome parse_rmw(const char *text, void *field)
{
    static const char *const names[] = {
        "addf",     "addi",    "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu",
        "minimumf", "minnumf", "mins", "minu",   "mulf",     "muli",    "ori",  "xori"};
    return parse_choice(text, names, COUNT(names), field);
}

outcome parse_cmpf(const char *text, void *field)
{
    static const char *const names[] = {"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
                                        "ueq",   "ugt", "uge", "ult", "ule", "une", "uno", "true"};
    return parse_choice(text, names, COUNT(names), field);
}

outcome parse_cmpi(const char *text, void *field)
{
    static const char *const names[] = {"eq",  "ne",  "slt", "sle", "sgt",
                                        "sge", "ult", "ule", "ugt", "uge"};
    return parse_choice(text, names, COUNT(names), field);
}

outcome parse_fastmath(const char *text, void *field)
{
    static const char *const names[] = {"none", "reassoc",  "nnan", "ninf", "nsz",
                                        "arcp", "contract", "afn",  "fast"};
    static const uint32_t flags[] = {
        VKMAT_FASTMATH_NONE,     VKMAT_FASTMATH_REASSOC, VKMAT_FASTMATH_NNAN,
        VKMAT_FASTMATH_NINF,     VKMAT_FASTMATH_NSZ,     VKMAT_FASTMATH_ARCP,
        VKMAT_FASTMATH_CONTRACT, VKMAT_FASTMATH_AFN,     VKMAT_FASTMATH_FAST,
    };
    do {
        char name[32];
        int length = (int)strcspn(text, ",");
        int choice = 0;
        snprintf(name, sizeof name, "%.*s", length, text);
        TRY(parse_choice(name, names, COUNT(names), &choice));
        *(uint32_t *)field |= flags[choice];
        text += length;
    } while (*text++);
    return SUCCESS;
}
