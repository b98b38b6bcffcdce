/* Telling a table's numbers from the headings and labels around them. */
#include "layout.h"

#include "formats.h"
#include "number.h"

#include <ctype.h>
#include <string.h>

static size_t count_data(const table_row *row)
{
    size_t count = 0;
    for (size_t column = 0; column < row->count; column++)
        count += cell_is_data(row->cells[column]);
    return count;
}

/* A row with numbers in it is a heading only if it cannot be a row of data with a slip in it. */
static bool is_heading(const table_grid *grid, size_t index)
{
    const table_row *row = &grid->rows[index];
    const table_row *last = &grid->rows[grid->row_count - 1];
    size_t data = count_data(row);
    if (data == 0)
        return true;
    if (!*row->cells[0] && (row == last || *last->cells[0])) /* pandas numbers its columns */
        return row_counts_from(row, 1, 0);
    if (row == last || cell_is_data(row->cells[row_first_filled(row)]))
        return false;
    /* A title, such as "Weights of layer 3". */
    return row->count != last->count ||
           (row->count - data >= 2 && count_data(last) == last->count && grid->delimiter == ' ');
}

static outcome find_headings(const table_grid *grid, optional_count given, size_t *headings)
{
    if (grid->row_count == 0)
        return bad_input("it has no numbers, only blank lines and comments");
    *headings = given.count;
    while (!given.given && *headings < grid->row_count && is_heading(grid, *headings))
        ++*headings;
    if (*headings < grid->row_count)
        return SUCCESS;
    if (given.given)
        return bad_input("it has %zu rows, so --header-rows leaves none", grid->row_count);
    const table_row *last = &grid->rows[grid->row_count - 1];
    return bad_input("it has no row of numbers; line %zu starts with '%.40s'", last->line,
                     last->cells[row_first_filled(last)]);
}

static bool has_number_in(const char *cell)
{
    for (const char *word = cell; *word; word += strspn(word, " ")) {
        while (*word && !isalnum((unsigned char)*word)) /* a sign, or a currency */
            word++;
        if (isdigit((unsigned char)*word))
            return true;
        word += strcspn(word, " ");
    }
    return false;
}

/* Under the name of a single column, "about 1.5" is a bad value as likely as a second heading. */
static outcome check_second_headings(const table_grid *grid, const table_layout *layout)
{
    for (size_t i = 1; i < layout->headings && layout->data.rows->count == 1; i++)
        if (has_number_in(grid->rows[i].cells[0]))
            return cell_failure(bad_input("'%.40s' is not a number; if it is a heading, say "
                                          "--header-rows %zu",
                                          grid->rows[i].cells[0], layout->headings),
                                &grid->rows[i], 0);
    return SUCCESS;
}

/* Empty columns at either side are a margin, unless the header names them. */
static void find_columns(const table_row *header, table_layout *layout)
{
    const table_row *first = layout->data.rows;
    layout->first_column = SIZE_MAX;
    for (const table_row *row = first; row < first + layout->data.row_count; row++) {
        if (row_first_filled(row) < layout->first_column)
            layout->first_column = row_first_filled(row);
        if (row->count > layout->end_column && row->count <= first->width)
            layout->end_column = row->count;
    }
    if (!header || header->count < layout->end_column || header->count > first->width)
        return;
    /* Quoted row names, as R writes them, have no cell in the header. */
    bool is_short =
        first->starts_quoted && header->width == header->count && header->count + 1 == first->width;
    layout->end_column = header->count + is_short;
    if (row_first_filled(header) < layout->first_column)
        layout->first_column = row_first_filled(header);
}

/* R leaves the corner above its row names out. A title can be one cell short by chance, so the
 * column has to look like names too. */
static bool has_row_names(const table_row *header, const table_grid *data)
{
    bool named = true, whole = header->count > 1 && data->delimiter != ' ';
    for (const table_row *row = data->rows; row < data->rows + data->row_count; row++) {
        named &= row->starts_quoted || (*row->cells[0] && !cell_is_data(row->cells[0]));
        whole &= cell_is_digits(row->cells[0]);
    }
    return named || whole ||
           (data->row_count + header->count > 2 &&
            (column_counts_from(data, 0, 0) || column_counts_from(data, 0, 1)));
}

static size_t count_labels(const table_row *header, const table_layout *layout)
{
    if (header->count == layout->end_column) /* pandas leaves the corner empty */
        return row_first_filled(header) - layout->first_column;
    return layout->first_column == 0 && header->count + 1 == layout->end_column &&
           has_row_names(header, &layout->data);
}

static outcome check_rectangular(const table_layout *layout)
{
    const table_grid *data = &layout->data;
    for (const table_row *row = data->rows; row < data->rows + data->row_count; row++) {
        if (row->count <= layout->end_column && row->width >= layout->end_column)
            continue;
        size_t start = row_first_filled(row);
        if (count_data(row) == 0)
            return cell_failure(bad_input("'%.40s' is not a number; text may only stand above the "
                                          "table, or on a line that starts with #",
                                          row->cells[start]),
                                row, start);
        return bad_input("line %zu has %zu values, but line %zu has %zu%s", row->line, row->count,
                         data->rows->line, layout->end_column,
                         row == data->rows + 1 ? "; if that is a header, say --header-rows" : "");
    }
    return SUCCESS;
}

outcome layout_find(const table_grid *grid, const read_options *options, table_layout *layout)
{
    *layout = (table_layout){.data = *grid};
    TRY(find_headings(grid, options->header_rows, &layout->headings));
    layout->data.rows += layout->headings;
    layout->data.row_count -= layout->headings;
    if (!options->header_rows.given)
        TRY(check_second_headings(grid, layout));
    const table_row *header = layout->headings ? layout->data.rows - 1 : NULL;
    find_columns(header, layout);
    TRY(check_rectangular(layout));
    if (options->label_columns.given && options->label_columns.count) {
        layout->first_column = 0;
        layout->labels = options->label_columns.count;
    } else if (header && !options->label_columns.given) {
        layout->labels = count_labels(header, layout);
    }
    layout->first_column += layout->labels;
    if (layout->first_column >= layout->end_column)
        return bad_input("it has %zu columns, so --label-columns leaves none", layout->end_column);
    return SUCCESS;
}
