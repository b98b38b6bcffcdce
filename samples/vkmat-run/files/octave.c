/* Octave's own text format looks like a table under comments, but the comments say what the numbers
 * mean: they may be triplets, a diagonal, a range, or several variables. */
#include "formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What follows the first comment line that starts with `key`; NULL if there is none. */
static const char *find_field(const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, "\n ");
        if ((*line == '#' || *line == '%') && starts_with_folded(line + 1, key))
            return line + 1 + strlen(key);
    }
    return NULL;
}

bool is_octave_text(const char *text)
{
    const char *name = find_field(text, " name: ");
    const char *end = name ? strchr(name, '\n') : NULL;
    return end && end[1] && starts_with_folded(end + 2, " type: ");
}

static outcome check_is_table(const char *text)
{
    static const char *const tables[] = {"matrix", "float matrix", "bool", "bool matrix"};
    const char *field = find_field(text, " type: ");
    if (!field || find_field(field, " name: "))
        return bad_input("Octave saved several variables in it, or a struct or a cell array; save "
                         "one matrix");
    field += starts_with_folded(field, "global ") ? strlen("global ") : 0;
    char type[48];
    int length = (int)strcspn(field, "\n");
    while (length && strchr(" \t", field[length - 1]))
        length--;
    snprintf(type, sizeof type, "%.*s", length, field);
    bool is_table = has_extension(type, "scalar") && !strstr(type, "complex");
    for (size_t i = 0; i < COUNT(tables); i++)
        is_table |= strcmp(type, tables[i]) == 0;
    bool has_axes = find_field(text, " ndims: ") != NULL;
    if (is_table && !has_axes)
        return SUCCESS;
    return bad_input("this is Octave's '%s'%s, which it does not save as a table; write it with "
                     "csvwrite(FILE, full(A))",
                     type, is_table ? " with ndims" : "");
}

static int64_t stated_extent(const char *text, const char *key)
{
    const char *field = find_field(text, key);
    return field ? strtoll(field, NULL, 10) : 1;
}

outcome octave_read(char *text, const read_options *options, vkmat_view *array)
{
    TRY(check_is_table(text));
    int64_t rows = stated_extent(text, " rows: "), columns = stated_extent(text, " columns: ");
    /* Nothing about the layout is in doubt. */
    read_options known = *options;
    known.header_rows = known.label_columns = (optional_count){.given = true};
    known.decimal = DECIMAL_POINT;
    known.has_stated_shape = true;
    TRY(table_read(text, &known, array));
    if (array->shape[0] != rows || array->shape[1] != columns)
        return bad_input("its comments say %" PRId64 "x%" PRId64 ", but its numbers are %s", rows,
                         columns, shape_text(array).chars);
    return SUCCESS;
}
