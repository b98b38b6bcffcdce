/* Finding a table's delimiter, and cutting it up. */
#include "cells.h"

#include "formats.h"
#include "number.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define BLANKS " \t"
/* In order of precedence: beside any of the others, a comma is part of a number. */
#define DELIMITERS ";|\t ,"

/* Excel's errors look like NumPy's comments: #N/A, #DIV/0! or #NAME?, in any language. */
static bool is_spreadsheet_error(const char *text)
{
    size_t length = strcspn(text, ",;|\t \n");
    bool is_missing =
        starts_with_folded(text, "#n/") || (length == 3 && starts_with_folded(text, "#nv"));
    if (is_missing || (*text == '#' && length > 3 && strchr("!?", text[length - 1])))
        return true;
    /* A column too narrow for its number. */
    size_t hashes = strspn(text, "#");
    return hashes > 2 && text[hashes] && strchr(",;\t", text[hashes]);
}

static bool is_comment(const char *line)
{
    line += strspn(line, BLANKS);
    return (*line == '#' || *line == '%') && !is_spreadsheet_error(line);
}

bool cell_is_missing(const char *cell)
{
    static const char *const words[] = {"na", "<na>", "n/a", "null", "none", "?", "-"};
    for (size_t i = 0; i < COUNT(words); i++)
        if (equals_folded(cell, words[i]))
            return true;
    return is_spreadsheet_error(cell);
}

bool cell_is_data(const char *cell)
{
    if (is_number(cell) || is_truth_value(cell) || cell_is_missing(cell))
        return true;
    /* It starts like a number and has no word in it. */
    const char *start = cell + strspn(cell, "+-.,([$' ");
    size_t letters = 0;
    for (const char *c = start; *c; c++)
        letters += (*c | 32) >= 'a' && (*c | 32) <= 'z' && (*c | 32) != 'e';
    return strspn(start, DIGITS) > 0 && letters < 2;
}

bool cell_is_digits(const char *cell)
{
    return *cell && !cell[strspn(cell, DIGITS)];
}

static bool spells(const char *cell, size_t value)
{
    return cell_is_digits(cell) && strtoull(cell, NULL, 10) == value;
}

size_t row_first_filled(const table_row *row)
{
    size_t column = 0;
    while (!*row->cells[column])
        column++;
    return column;
}

bool row_counts_from(const table_row *row, size_t first_column, size_t start)
{
    for (size_t column = first_column; column < row->count; column++)
        if (!spells(row->cells[column], start + column - first_column))
            return false;
    return true;
}

bool column_counts_from(const table_grid *grid, size_t column, size_t start)
{
    for (size_t i = 0; i < grid->row_count; i++)
        if (!spells(grid->rows[i].cells[column], start + i))
            return false;
    return true;
}

/* What stands between the values of one line, outside quotes. */
static char line_delimiter(const char *line, decimal_mark decimal)
{
    bool has[256] = {false};
    bool quoted = false;
    char last = '\0'; /* the latest character that is not blank */
    for (const char *c = line; *c && *c != '\n'; c++) {
        quoted ^= *c == '"';
        bool blank = *c == ' ' || *c == '\t';
        bool follows_gap = last && (c[-1] == ' ' || c[-1] == '\t');
        if (!blank && follows_gap && (!quoted || *c == '"') && !strchr(",;|", *c) &&
            !strchr(",;|", last)) {
            has[' '] = true;
            for (const char *gap = c - 1; *gap == ' ' || *gap == '\t'; gap--)
                has['\t'] |= *gap == '\t';
        }
        has[(unsigned char)*c] |= !quoted && !blank;
        if (!blank)
            last = *c;
    }
    has[','] &= decimal != DECIMAL_COMMA;
    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++)
        if (has[(unsigned char)*delimiter])
            return *delimiter;
    /* Beside a single value, a tab stands for an empty cell. */
    return line[strcspn(line, "\t\n")] == '\t' ? '\t' : '\0';
}

static const char *after_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line != '\0');
}

static bool has_only_numbers(const char *line)
{
    char end = line[strspn(line, BLANKS DIGITS "\"+-.,;|eEdDnNaAiIfFj()")];
    /* Those letters also spell words, but a word does not start as a number does. */
    const char *first = line + strspn(line, BLANKS "\"+-.,;|(");
    bool starts_well = strspn(first, DIGITS) || starts_with_folded(first, "nan") ||
                       starts_with_folded(first, "inf");
    return (!end || end == '\n') && starts_well;
}

/* Whether a space parts two numbers, rather than two groups of one number's digits. */
static bool has_parting_space(const char *line)
{
    for (const char *c = line; *c && *c != '\n'; c++) {
        if (strchr(BLANKS, *c) || c[1] != ' ')
            continue;
        const char *next = c + 1 + strspn(c + 1, " ");
        bool in_number = next == c + 2 && strchr(DIGITS, *c) && strspn(next, DIGITS) == 3;
        if (*next > ' ' && !in_number)
            return true;
    }
    return false;
}

/* Whether some comma, outside quotes and comments, cannot be part of a number. */
static bool has_parting_comma(const char *text, decimal_mark decimal)
{
    for (const char *line = text; *line; line = after_line(line)) {
        bool quoted = false;
        for (const char *c = is_comment(line) ? "" : line; *c && *c != '\n'; c++) {
            quoted ^= *c == '"';
            if (*c != ',' || quoted)
                continue;
            size_t digits = strspn(c + 1, DIGITS);
            bool is_decimal =
                decimal != DECIMAL_POINT && c[1 + digits] != '.' && c[1 + digits] != ',';
            if (c == line || !strchr(DIGITS, c[-1]) || !digits || (!is_decimal && digits != 3))
                return true;
        }
    }
    return false;
}

/* A label may have spaces in it: "run 1,5" is 5 under ",a", but 1.5 under "V1". */
static char labelled_delimiter(const char *text, const char *last, decimal_mark decimal)
{
    char delimiter = line_delimiter(last, decimal);
    if (delimiter != ' ' || decimal == DECIMAL_COMMA || last[strcspn(last, ",\n")] != ',')
        return delimiter;
    return has_parting_comma(text, decimal) ? ',' : ' ';
}

static char stronger(char one, char other)
{
    if (one && (!other || strchr(DELIMITERS, one) < strchr(DELIMITERS, other)))
        return one;
    return other;
}

/* The lines of numbers decide, since headings may hold any punctuation. Where every line has some
 * text, such as a label, the last line does. */
static char find_delimiter(const char *text, decimal_mark decimal)
{
    const char *last = "";
    bool found_numbers = false;
    bool spaced = false;
    for (const char *line = text; *line; line = after_line(line))
        if (line[strspn(line, BLANKS "\",;|")] > '\n' && !is_comment(line))
            last = line;
    char delimiter = '\0';
    for (const char *line = text; *line; line = after_line(line)) {
        if (!has_only_numbers(line))
            continue;
        found_numbers = true;
        spaced |= has_parting_space(line);
        delimiter = stronger(delimiter, line_delimiter(line, decimal));
    }
    if (!found_numbers)
        delimiter = labelled_delimiter(text, last, decimal);
    if (delimiter == '\t' && spaced)
        return ' ';
    if (delimiter)
        return delimiter;
    return '|'; /* a single column */
}

typedef struct cell_cutter {
    char *next;
    size_t line;
    char delimiter;
} cell_cutter;

static bool ends_cell(const cell_cutter *cutter, char c)
{
    return !c || c == '\n' || c == cutter->delimiter || (cutter->delimiter == ' ' && c == '\t');
}

static void skip_blanks(cell_cutter *cutter)
{
    cutter->next += strspn(cutter->next, cutter->delimiter == '\t' ? " " : BLANKS);
}

/* Copies what is between the quotes to `*out`. It may span lines. */
static outcome unquote(cell_cutter *cutter, char **out)
{
    size_t line = cutter->line;
    char *in = cutter->next + 1;
    for (; *in != '"' || in[1] == '"'; in++) {
        if (!*in)
            return bad_input("line %zu: a quote is never closed", line);
        in += *in == '"';
        cutter->line += *in == '\n';
        *(*out)++ = *in;
    }
    cutter->next = in + 1;
    return SUCCESS;
}

/* Cuts out one cell, and says whether the row goes on. */
static outcome cut_cell(cell_cutter *cutter, char **cell, bool *more)
{
    char *start = cutter->next;
    char *out = start;
    if (*start == '"')
        TRY(unquote(cutter, &out));
    while (!ends_cell(cutter, *cutter->next))
        *out++ = *cutter->next++;
    char end = *cutter->next;
    cutter->next += end != '\0';
    cutter->line += end == '\n';
    *more = end && end != '\n';
    while (out > start && (out[-1] == ' ' || out[-1] == '\t'))
        out--;
    *out = '\0';
    *cell = start + strspn(start, BLANKS);
    return SUCCESS;
}

static outcome cut_row(cell_cutter *cutter, table_row *row)
{
    row->line = cutter->line;
    row->is_indented = *cutter->next == ' ';
    for (const char *c = cutter->next; *c && *c != '\n'; c++)
        row->spaces += *c == ' ';
    for (bool more = true; more; row->count++) {
        skip_blanks(cutter);
        row->quoted += *cutter->next == '"';
        if (row->count < 2)
            row->starts_quoted =
                row->count ? row->starts_quoted && *cutter->next != '"' : *cutter->next == '"';
        TRY(cut_cell(cutter, &row->cells[row->count], &more));
    }
    /* How pandas writes a missing value in a single column. */
    if (row->count == 1 && row->starts_quoted && !*row->cells[0])
        return cell_failure(bad_input(EMPTY_CELL), row, 0);
    row->width = row->count;
    while (row->count && !*row->cells[row->count - 1])
        row->count--;
    if (cutter->delimiter == ' ')
        row->width = row->count;
    return SUCCESS;
}

static outcome allocate_grid(const char *text, table_grid *grid)
{
    cell_cutter cutter = {.delimiter = grid->delimiter};
    size_t rows = 2;
    size_t cells = 1;
    for (const char *c = text; *c; c++) {
        rows += *c == '\n';
        cells += ends_cell(&cutter, *c);
    }
    grid->rows = calloc(rows, sizeof *grid->rows);
    grid->cells = (char **)calloc(cells, sizeof *grid->cells);
    return grid->rows && grid->cells ? SUCCESS : out_of_memory();
}

/* Leaves the row's place to the next, which remembers it. */
static void skip_row(table_row *row, line_kind kind)
{
    table_row next = {0};
    memcpy(next.skipped_above, row->skipped_above, sizeof next.skipped_above);
    if (!next.skipped_above[kind])
        next.skipped_above[kind] = row->line;
    *row = next;
}

static outcome cut_rows(cell_cutter *cutter, bool has_labels, table_grid *grid)
{
    for (char **cells = grid->cells; *cutter->next;) {
        table_row *row = &grid->rows[grid->row_count];
        const char *start = cutter->next + strspn(cutter->next, BLANKS);
        bool may_be_label = !strchr(BLANKS "\n", start[strspn(start, "#%")]);
        if (is_comment(start) && !(has_labels && may_be_label)) {
            cutter->next += after_line(cutter->next) - cutter->next;
            row->line = cutter->line++;
            skip_row(row, may_be_label ? COMMENT_OR_LABEL_LINE : COMMENT_LINE);
            continue;
        }
        row->cells = cells;
        TRY(cut_row(cutter, row));
        cells += row->count;
        if (row->count)
            grid->row_count++;
        else
            skip_row(row, row->width > 1 || (row->spaces && cutter->delimiter == ' ')
                              ? EMPTY_CELLS_LINE
                              : BLANK_LINE);
    }
    return SUCCESS;
}

outcome grid_split(char *text, const read_options *options, table_grid *grid)
{
    cell_cutter cutter = {.line = 1};
    cutter.next = text;
    *grid = (table_grid){0};
    /* Excel's way of naming the delimiter. */
    if (starts_with_folded(text, "sep=") && text[4] && strchr(",;|\t", text[4])) {
        cutter.delimiter = text[4];
        cutter.next += after_line(text) - text;
        cutter.line++;
    } else {
        cutter.delimiter = find_delimiter(text, options->decimal);
    }
    grid->delimiter = cutter.delimiter;
    TRY(allocate_grid(text, grid));
    return cut_rows(&cutter, options->label_columns.count != 0, grid);
}

void grid_release(table_grid *grid)
{
    free(grid->rows);
    free((void *)grid->cells);
}

outcome cell_failure(outcome result, const table_row *row, size_t column)
{
    return fail(result, "line %zu, column %zu: %s", row->line, column + 1, failure_message());
}
