#include "op_names.h"

#include <stdio.h>
#include <string.h>
#include <vkmat/gemm.h>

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

/* Adds the flags that a comma list names to those in `field`. */
static outcome parse_flags(const char *text, const char *const *names, const uint32_t *flags,
                           size_t count, uint32_t *field)
{
    do {
        char name[32];
        int length = (int)strcspn(text, ",");
        int choice = 0;
        snprintf(name, sizeof name, "%.*s", length, text);
        TRY(parse_choice(name, names, count, &choice));
        *field |= flags[choice];
        text += length;
    } while (*text++);
    return SUCCESS;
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
    return parse_flags(text, names, flags, COUNT(names), field);
}

static const char *const structures[] = {"lower", "upper",     "symmetric", "hermitian",
                                         "unit",  "conjugate", "inverse",   "rank-2k"};
static const uint32_t structure_flags[] = {
    VKMAT_LOWER,         VKMAT_UPPER,     VKMAT_SYMMETRIC, VKMAT_HERMITIAN,
    VKMAT_UNIT_DIAGONAL, VKMAT_CONJUGATE, VKMAT_INVERSE,   VKMAT_RANK_2K,
};

outcome parse_structure(const char *text, void *field)
{
    return parse_flags(text, structures, structure_flags, COUNT(structures), field);
}

short_text structure_text(uint32_t flags)
{
    short_text text = {""};
    size_t length = 0;
    for (size_t i = 0; i < COUNT(structures); i++)
        if (flags & structure_flags[i])
            length += (size_t)snprintf(text.chars + length, sizeof text.chars - length, "%s%s",
                                       length ? "," : "", structures[i]);
    return text;
}
