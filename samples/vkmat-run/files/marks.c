/* Decimal marks and thousands separators. "1,234" is a different number in London and in Berlin,
 * so the table as a whole has to show which is meant. */
#include "cells.h"

#include <string.h>

#define DIGITS "0123456789"
#define IN_NUMBERS DIGITS "+-,eEdDij()"
#define ADVICE "; say which with --decimal point or --decimal comma"

static const char *unsigned_part(const char *cell)
{
    return cell + (*cell == '-' || *cell == '+');
}

/* How often `separator` stands between groups of three digits, from the start of the number to its
 * end or its fraction; 0 if that is not how it is used. */
static size_t count_groups(const char *cell, char separator)
{
    const char *next = unsigned_part(cell);
    size_t leading = strspn(next, DIGITS);
    if (leading < 1 || leading > 3 || *next == '0')
        return 0;
    size_t groups = 0;
    for (next += leading; *next == separator && strspn(next + 1, DIGITS) == 3; next += 4)
        groups++;
    bool at_fraction = *next != separator && (*next == '.' || *next == ',');
    return !*next || (at_fraction && !next[1 + strspn(next + 1, DIGITS)]) ? groups : 0;
}

typedef struct sighting {
    const table_row *row;
    size_t column;
} sighting;

/* Indexed by whether the mark is a comma. */
typedef struct mark_evidence {
    sighting decimal[2];  /* as in 0,5 */
    sighting grouping[2]; /* as in 1,234.5 or 1,234,567 */
    sighting either[2];   /* as in 1,234 */
} mark_evidence;

static const char marks[] = ".,";

static void gather(mark_evidence *evidence, const table_row *row, size_t column)
{
    const char *cell = row->cells[column];
    if (cell[strspn(cell, IN_NUMBERS ". '")])
        return;
    for (size_t mark = 0; mark < 2; mark++) {
        if (!strchr(cell, marks[mark]))
            continue;
        size_t groups = count_groups(cell, marks[mark]);
        sighting *seen = &evidence->decimal[mark];
        if (groups)
            seen = groups > 1 || strchr(cell, marks[!mark]) ? &evidence->grouping[mark]
                                                            : &evidence->either[mark];
        if (!seen->row)
            *seen = (sighting){row, column};
    }
}

static const char *cell_of(sighting seen)
{
    return seen.row->cells[seen.column];
}

static sighting first_of(sighting one, sighting other)
{
    return one.row ? one : other;
}

static outcome ambiguous(sighting seen, char mark)
{
    return cell_failure(bad_input("in '%.40s', '%c' could be a decimal mark or a thousands "
                                  "separator" ADVICE,
                                  cell_of(seen), mark),
                        seen.row, seen.column);
}

static outcome decide(const mark_evidence *found, char delimiter, bool *comma)
{
    sighting for_point = first_of(found->decimal[0], found->grouping[1]);
    sighting for_comma = first_of(found->decimal[1], found->grouping[0]);
    /* A cell that calls for both is no number at all, and is refused as such later. */
    if (for_point.row && for_comma.row && cell_of(for_point) != cell_of(for_comma))
        return cell_failure(bad_input("'%.40s' calls for decimal commas, but '%.40s' on line %zu "
                                      "for decimal points",
                                      cell_of(for_comma), cell_of(for_point), for_point.row->line),
                            for_comma.row, for_comma.column);
    *comma = for_comma.row || (!for_point.row && delimiter == ';' && found->either[1].row);
    /* The other mark is taken to separate thousands only where some number proves that it does. */
    size_t other = !*comma;
    if (found->either[other].row && !found->grouping[other].row)
        return ambiguous(found->either[other], marks[other]);
    /* Semicolons come from the places where 1.000 is a thousand. */
    if (delimiter == ';' && !for_point.row && !*comma && found->either[0].row)
        return ambiguous(found->either[0], '.');
    return SUCCESS;
}

/* Unquoted, "3,05" and "1,050" are cut in two, and only the leading zero betrays it. */
static outcome check_not_split(const table_row *row, size_t column)
{
    const char *before = unsigned_part(row->cells[column - 1]);
    const char *cell = row->cells[column];
    size_t digits = strspn(cell, DIGITS);
    bool padded_alike = strlen(row->cells[column - 1]) == strlen(cell);
    if (cell[0] != '0' || digits < 2 || before[strspn(before, DIGITS)] || !*before || padded_alike)
        return SUCCESS;
    return cell_failure(
        bad_input("'%.40s,%.40s' could be one number or two; --decimal point reads two, and "
                  "--decimal comma one, with semicolons between any columns",
                  row->cells[column - 1], cell),
        row, column - 1);
}

static void rewrite(char *cell, bool comma, bool may_have_spaces)
{
    char separator = marks[!comma];
    if (may_have_spaces && count_groups(cell, ' '))
        separator = ' ';
    else if (count_groups(cell, '\''))
        separator = '\'';
    bool grouped = count_groups(cell, separator) != 0;
    /* What is not a number either way stays as it is, for the message to quote. */
    if (!grouped && (!comma || strchr(cell, '.') || cell[strspn(cell, IN_NUMBERS)]))
        return;
    char *out = cell;
    for (const char *in = cell; *in; in++)
        if (!grouped || *in != separator)
            *out++ = (char)(comma && *in == ',' ? '.' : *in);
    *out = '\0';
}

outcome grid_settle_marks(table_grid *grid, size_t first_column, decimal_mark decimal)
{
    const table_row *end = grid->rows + grid->row_count;
    bool comma = decimal == DECIMAL_COMMA;
    mark_evidence found = {0};
    for (const table_row *row = grid->rows; decimal == DECIMAL_AUTO && row < end; row++) {
        for (size_t column = first_column; column < row->count; column++) {
            gather(&found, row, column);
            if (grid->delimiter == ',' && column > first_column)
                TRY(check_not_split(row, column));
        }
    }
    if (decimal == DECIMAL_AUTO)
        TRY(decide(&found, grid->delimiter, &comma));
    /* "1 234;" may be a row of a MATLAB matrix, so only a second column makes it one number. */
    for (const table_row *row = grid->rows; row < end; row++)
        for (size_t column = first_column; column < row->count; column++)
            rewrite(row->cells[column], comma, row->count > 1);
    return SUCCESS;
}
