/* No cell of a table is dropped, shifted or taken as layout without a word. These only speak: a
 * doubt changes nothing in how the table is read. */
#include "layout.h"

#include "formats.h"

#include <stdlib.h>
#include <string.h>

static const table_row *end_of(const table_layout *layout)
{
    return layout->data.rows + layout->data.row_count;
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void remark_on_headings(const table_layout *layout, const read_options *options)
{
    const table_row *first = layout->data.rows;
    if (layout->headings)
        remark(options, "took the text above line %zu as headings (%zu row%s, down to '%.40s')%s",
               first->line, layout->headings, plural(layout->headings),
               first[-1].cells[row_first_filled(first - 1)],
               options->header_rows.given ? "" : "; --header-rows N overrides that");
    if (layout->labels)
        remark(options, "took %zu column%s as labels%s", layout->labels, plural(layout->labels),
               options->label_columns.given ? "" : "; --label-columns N overrides that");
}

/* Layout in a spreadsheet, but NaNs from pandas. */
static void remark_on_empty_columns(const table_layout *layout, const read_options *options)
{
    if (layout->first_column > layout->labels)
        remark(options, "skipped the first column%s, whose cells are all empty",
               plural(layout->first_column - layout->labels));
    for (const table_row *row = layout->data.rows; row < end_of(layout); row++) {
        if (row->width > layout->end_column) {
            remark(options, "skipped the empty cells after column %zu, the first on line %zu",
                   layout->end_column, row->line);
            return;
        }
    }
}

static void remark_on_skipped_lines(const table_layout *layout, const read_options *options)
{
    size_t first[LINE_KINDS] = {0};
    for (const table_row *row = layout->data.rows; row <= end_of(layout); row++) {
        for (size_t kind = 0; kind < LINE_KINDS; kind++) {
            bool is_preamble = kind == COMMENT_LINE && row == layout->data.rows && !layout->labels;
            if (!first[kind] && !is_preamble)
                first[kind] = row->skipped_above[kind];
        }
    }
    if (first[EMPTY_CELLS_LINE])
        remark(options, "skipped rows whose cells are all empty, the first on line %zu",
               first[EMPTY_CELLS_LINE]);
    if (first[BLANK_LINE] && layout->end_column == 1)
        remark(options,
               "skipped blank lines, the first on line %zu; in a single column they may "
               "be missing values",
               first[BLANK_LINE]);
    if (first[COMMENT_OR_LABEL_LINE])
        remark(options,
               "skipped line %zu and any like it as comments; if they are rows whose labels start "
               "with # or %%, say --label-columns 1",
               first[COMMENT_OR_LABEL_LINE]);
    if (first[COMMENT_LINE])
        remark(options, "skipped lines that start with # or %% as comments, the first on line %zu",
               first[COMMENT_LINE]);
}

/* With one space as the delimiter, an empty cell shows only as a space too many, and then every
 * line has as many. Octave and MATLAB indent too, but write exponents. */
static void remark_on_spare_spaces(const table_layout *layout, const read_options *options)
{
    const table_row *first = layout->data.rows;
    if ((layout->data.delimiter != ' ' && layout->end_column > 1) || first->spaces < first->count ||
        first->spaces > 2 * first->count)
        return;
    for (const table_row *row = first; row < end_of(layout); row++)
        if (row->spaces != first->spaces || (row->is_indented && strpbrk(row->cells[0], "eE")))
            return;
    remark(options, "took the spare spaces in each line as padding, and not as empty cells");
}

/* Whether the cells from here on, rightwards and down, are all written as floats. */
static bool floats_from(const table_layout *layout, const table_row *first, size_t first_column)
{
    for (const table_row *row = first; row < end_of(layout); row++)
        for (size_t column = first_column; column < row->count; column++)
            if (cell_is_digits(row->cells[column] + (*row->cells[column] == '-')))
                return false;
    return true;
}

static bool may_be_header(const table_layout *layout)
{
    const table_row *row = layout->data.rows;
    if (layout->data.row_count < 2)
        return false;
    size_t start = strtoul(row->cells[layout->first_column], NULL, 10);
    bool may_be_years = start >= 1000 && row->count > layout->first_column + 1;
    if (row_counts_from(row, layout->first_column, may_be_years ? start : 0) ||
        (row->quoted == row->count && row[1].quoted == 0))
        return true;
    for (size_t column = layout->first_column; column < row->count; column++)
        if (!cell_is_digits(row->cells[column]))
            return false;
    return floats_from(layout, row + 1, layout->first_column);
}

static bool may_be_labels(const table_layout *layout)
{
    const table_grid *data = &layout->data;
    size_t column = layout->first_column;
    if (layout->labels || column + 1 == layout->end_column)
        return false;
    bool quoted = true, whole = true;
    for (const table_row *row = data->rows; row < end_of(layout); row++) {
        quoted &= row->starts_quoted;
        whole &= cell_is_digits(row->cells[column]);
    }
    size_t names = layout->headings ? data->rows[-1].count : 0;
    bool lacks_name = names && names + 1 == layout->end_column && (whole || names > 1);
    bool counts = column_counts_from(data, column, 0) || column_counts_from(data, column, 1);
    return quoted || lacks_name ||
           (whole && ((counts && layout->headings + data->row_count > 1) ||
                      floats_from(layout, data->rows, column + 1)));
}

/* One column of decimal commas, such as 1,25 and 2,5e-07, is also two without a point. */
static bool may_be_decimal_commas(const table_layout *layout)
{
    const table_row *first = layout->data.rows;
    if (layout->data.delimiter != ',' || layout->end_column != 2 ||
        (layout->headings && first[-1].count > 1))
        return false;
    bool likely = layout->headings;
    for (const table_row *row = first; row < end_of(layout); row++) {
        const char *whole = row->cells[0] + (*row->cells[0] == '-');
        const char *rest = row->count < 2 ? "" : row->cells[1];
        size_t digits = strspn(rest, "0123456789");
        if (!cell_is_digits(whole) || !digits || strchr(rest, '.'))
            return false;
        likely |= strlen(rest) > strlen(whole);
    }
    return likely;
}

static void remark_on_doubts(const table_layout *layout, const read_options *options)
{
    if (!options->header_rows.given && !layout->headings && may_be_header(layout))
        remark(options,
               "read line %zu as data, but it could be a header, such as the column "
               "numbers that pandas writes; --header-rows 1 skips it, and --header-rows 0 keeps it",
               layout->data.rows->line);
    if (!options->label_columns.given && may_be_labels(layout))
        remark(options,
               "read column %zu as data, but it could be an index or row names; "
               "--label-columns %zu skips it, and --label-columns 0 keeps it",
               layout->first_column + 1, layout->first_column + 1);
    if (options->decimal == DECIMAL_AUTO && may_be_decimal_commas(layout))
        remark(options, "read two columns, but they could be one with decimal commas; --decimal "
                        "comma reads one, and --decimal point two");
    const char *corner = layout->data.rows->cells[layout->data.rows->count - 1];
    if (options->decimal == DECIMAL_AUTO && layout->labels && !layout->headings &&
        layout->data.delimiter == ' ' && strchr(corner, ','))
        remark(options,
               "read '%.40s' as one number, but the label could go on to the comma; --decimal "
               "comma keeps that, and --decimal point cuts at the comma",
               corner);
}

void layout_remark(const table_layout *layout, const read_options *options)
{
    if (options->has_stated_shape)
        return;
    remark_on_headings(layout, options);
    remark_on_empty_columns(layout, options);
    remark_on_skipped_lines(layout, options);
    remark_on_spare_spaces(layout, options);
    remark_on_doubts(layout, options);
}
