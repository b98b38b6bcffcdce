/* The parsers of options' values. */
#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

outcome parse_flag(const char *text, void *field)
{
    (void)text;
    *(bool *)field = true;
    return SUCCESS;
}

outcome parse_text(const char *text, void *field)
{
    *(const char **)field = text;
    return SUCCESS;
}

outcome parse_texts(const char *text, void *field)
{
    text_list *list = field;
    if (list->count == LIST_LIMIT)
        return bad_input("it is given more than %d times", LIST_LIMIT);
    list->items[list->count++] = text;
    return SUCCESS;
}

outcome parse_number(const char *text, void *field)
{
    char *end = NULL;
    errno = 0;
    double value = strtod(text, &end);
    if (end == text || *end)
        return bad_input("'%s' is not a number", text);
    if (errno && (isinf(value) || value == 0))
        return bad_input("%s is beyond the range of f64", text);
    char digits[32];
    snprintf(digits, sizeof digits, "%.0f", value);
    bool rounded = fabs(value) >= 0x1p53 && strcmp(digits, text) != 0;
    *(optional_number *)field = (optional_number){value, true, rounded};
    return SUCCESS;
}

static bool take_unsigned(const char *text, char **end, uint64_t *value)
{
    errno = 0;
    *value = strtoull(text, end, 10);
    return isdigit((unsigned char)*text) && !errno;
}

outcome parse_unsigned(const char *text, void *field)
{
    char *end = NULL;
    if (!take_unsigned(text, &end, field) || *end)
        return bad_input("'%s' is not a whole number from 0 to 2^64 - 1", text);
    return SUCCESS;
}

outcome parse_bytes(const char *text, void *field)
{
    static const char units[] = "KMGT";
    char *end = NULL;
    uint64_t value = 0;
    bool valid = take_unsigned(text, &end, &value);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (!valid || end[unit != NULL] || value == 0 || value > UINT64_MAX >> shift)
        return bad_input("'%s' is not a size such as 65536, 64K, 512M or 2G", text);
    *(uint64_t *)field = value << shift;
    return SUCCESS;
}

outcome parse_count(const char *text, void *field)
{
    char *end = NULL;
    uint64_t value = 0;
    if (!take_unsigned(text, &end, &value) || *end || value < 1 || value > INT32_MAX)
        return bad_input("'%s' is not a whole number from 1 to %d", text, INT32_MAX);
    *(uint32_t *)field = (uint32_t)value;
    return SUCCESS;
}

outcome parse_optional_count(const char *text, void *field)
{
    char *end = NULL;
    uint64_t value = 0;
    if (!take_unsigned(text, &end, &value) || *end || value > INT32_MAX)
        return bad_input("'%s' is not a whole number from 0 to %d", text, INT32_MAX);
    *(optional_count *)field = (optional_count){(uint32_t)value, true};
    return SUCCESS;
}

outcome parse_integers(const char *text, void *field)
{
    integer_list *list = field;
    *list = (integer_list){.given = true};
    char *end = NULL;
    for (const char *next = text; !end || *end; next = end + 1) {
        if (list->count == LIST_LIMIT)
            return bad_input("it has more than %d entries", LIST_LIMIT);
        errno = 0;
        list->items[list->count++] = strtoll(next, &end, 10);
        if (end == next || errno || (*end && *end != ',' && *end != 'x'))
            return bad_input("'%s' is not a list of whole numbers such as 2,0,1", text);
    }
    return SUCCESS;
}

outcome parse_integer(const char *text, void *field)
{
    integer_list list;
    if (parse_integers(text, &list) != SUCCESS || list.count != 1 || list.items[0] < INT32_MIN ||
        list.items[0] > INT32_MAX)
        return bad_input("'%s' is not a whole number of 32 bits", text);
    *(int32_t *)field = (int32_t)list.items[0];
    return SUCCESS;
}

outcome parse_type(const char *text, void *field)
{
    return from_library(vkmat_type_parse(text, field));
}

outcome parse_choice(const char *text, const char *const *names, size_t count, int *choice)
{
    for (size_t i = 0; i < count; i++) {
        if (names[i] && strcmp(text, names[i]) == 0) {
            *choice = (int)i;
            return SUCCESS;
        }
    }
    set_failure_message("'%s' is not one of", text);
    for (size_t i = 0; i < count; i++)
        if (names[i])
            set_failure_message("%s %s", failure_message(), names[i]);
    return BAD_INPUT;
}
