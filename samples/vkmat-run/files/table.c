/* Text tables: telling the numbers from the headings and labels around them. */
#include "cells.h"
#include "formats.h"
#include "number.h"

#include <stdlib.h>
#include <string.h>

typedef struct table_layout {
    size_t headings;     /* rows above the numbers */
    size_t first_column; /* after empty columns and labels */
    size_t end_column;
    bool has_labels;
} table_layout;

static size_t first_filled(const table_row *row)
{
    size_t column = 0;
    while (!*row->cells[column])
        column++;
    return column;
}

static size_t count_data(const table_row *row)
{
    size_t count = 0;
    for (size_t column = 0; column < row->count; column++)
        count += cell_is_data(row->cells[column]);
    return count;
}

/* Whether the cells from `first` on are 0, 1, 2 and so on, as pandas names columns. */
static bool counts_from_zero(const table_row *row, size_t first)
{
    for (size_t column = first; column < row->count; column++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", column - first);
        if (strcmp(row->cells[column], number) != 0)
            return false;
    }
    return true;
}

/* A row with numbers in it is a heading only if it cannot be a row of data with a slip in it. */
static bool is_heading(const table_grid *grid, size_t index)
{
    const table_row *row = &grid->rows[index];
    const table_row *last = &grid->rows[grid->row_count - 1];
    size_t data = count_data(row);
    if (data == 0)
        return true;
    if (row == last)
        return false;
    if (!*row->cells[0] && *last->cells[0])
        return counts_from_zero(row, 1) && strcmp(row[1].cells[0], "0") == 0;
    if (cell_is_data(row->cells[first_filled(row)]))
        return false;
    /* A title, such as "Weights of layer 3". */
    return row->count != last->count ||
           (row->count - data >= 2 && count_data(last) == last->count && grid->delimiter == ' ');
}

/* pandas and R leave the corner above their row labels empty, or leave it out. */
static bool has_labels(const table_row *header, const table_row *data, size_t column)
{
    if (header->count == data->count)
        return first_filled(header) == column + 1;
    return column == 0 && header->count + 1 == data->count && data->starts_quoted;
}

static outcome find_layout(const table_grid *grid, table_layout *layout)
{
    *layout = (table_layout){.first_column = SIZE_MAX};
    while (layout->headings < grid->row_count && is_heading(grid, layout->headings))
        layout->headings++;
    if (grid->row_count == 0)
        return bad_input("it has no numbers, only blank lines and comments");
    if (layout->headings == grid->row_count) {
        const table_row *last = &grid->rows[grid->row_count - 1];
        return bad_input("it has no row of numbers; line %zu starts with '%.40s'", last->line,
                         last->cells[first_filled(last)]);
    }
    const table_row *first = &grid->rows[layout->headings];
    layout->end_column = first->count;
    for (const table_row *row = first; row < grid->rows + grid->row_count; row++)
        if (first_filled(row) < layout->first_column)
            layout->first_column = first_filled(row);
    layout->has_labels = layout->headings && has_labels(first - 1, first, layout->first_column);
    layout->first_column += layout->has_labels;
    return SUCCESS;
}

static outcome check_rectangular(const table_grid *data, const table_layout *layout)
{
    for (const table_row *row = data->rows; row < data->rows + data->row_count; row++) {
        if (row->count == layout->end_column)
            continue;
        size_t start = first_filled(row);
        if (count_data(row) == 0)
            return cell_failure(bad_input("'%.40s' is not a number; text may only stand above the "
                                          "table, or on a line that starts with #",
                                          row->cells[start]),
                                row, start);
        return bad_input("line %zu has %zu values, but line %zu has %zu", row->line, row->count,
                         data->rows->line, layout->end_column);
    }
    return SUCCESS;
}

/* pandas writes its column numbers without a point, and every float with one. */
static outcome check_not_numbered(const table_grid *data)
{
    if (data->row_count < 2 || data->rows->count < 2 || data->delimiter == ' ' ||
        !counts_from_zero(data->rows, 0))
        return SUCCESS;
    for (const table_row *row = data->rows + 1; row < data->rows + data->row_count; row++)
        for (size_t column = 0; column < row->count; column++)
            if (!strpbrk(row->cells[column], ".e"))
                return SUCCESS;
    return bad_input("line %zu could be data, or the column numbers that pandas writes; remove it, "
                     "or write its first value as 0.0",
                     data->rows->line);
}

static outcome store_cells(const table_grid *data, const table_layout *layout,
                           number_reader *numbers)
{
    uint64_t index = 0;
    for (const table_row *row = data->rows; row < data->rows + data->row_count; row++) {
        for (size_t column = layout->first_column; column < row->count; column++) {
            const char *cell = row->cells[column];
            show_count("reading", index, array_count(&numbers->array));
            outcome result =
                *cell ? number_store(numbers, cell, false, index++) : bad_input(EMPTY_CELL);
            if (result != SUCCESS)
                return cell_failure(result, row, column);
        }
    }
    return SUCCESS;
}

static void remark_on_layout(const table_grid *data, const table_layout *layout,
                             const read_options *options)
{
    if (layout->headings)
        remark(options, "took the text above line %zu as headings%s", data->rows->line,
               layout->has_labels ? ", and the first column as labels" : "");
    /* A blank row in a spreadsheet, but a row of NaNs from pandas. */
    for (size_t i = 1; i < data->row_count; i++) {
        if (data->rows[i].empty_line_above) {
            remark(options, "skipped rows whose cells are all empty, the first on line %zu",
                   data->rows[i].empty_line_above);
            break;
        }
    }
}

static outcome read_grid(const table_grid *whole, const read_options *options, vkmat_view *array)
{
    table_layout layout;
    TRY(find_layout(whole, &layout));
    table_grid data = *whole;
    data.rows += layout.headings;
    data.row_count -= layout.headings;
    TRY(check_rectangular(&data, &layout));
    TRY(grid_settle_marks(&data, layout.first_column, options->decimal));
    if (!layout.headings)
        TRY(check_not_numbered(&data));
    vkmat_view like = {
        .type = options->type ? options->type : VKMAT_F32,
        .rank = 2,
        .shape = {(int64_t)data.row_count, (int64_t)(layout.end_column - layout.first_column)},
    };
    TRY(array_allocate(&like, array));
    number_reader numbers = {.array = *array, .round = options->round};
    TRY(store_cells(&data, &layout, &numbers));
    remark_on_layout(&data, &layout, options);
    number_remark(&numbers, options);
    return SUCCESS;
}

outcome table_read(char *text, const read_options *options, vkmat_view *array)
{
    table_grid grid;
    outcome result = grid_split(text, options->decimal, &grid);
    if (result == SUCCESS)
        result = read_grid(&grid, options, array);
    grid_release(&grid);
    return result;
}

outcome table_write(FILE *file, const void *context)
{
    const write_job *job = context;
    uint64_t count = array_count(&job->array);
    uint64_t columns = job->array.rank == 2 ? (uint64_t)job->array.shape[1] : 1;
    for (uint64_t i = 0; i < count && !ferror(file); i++) {
        show_count("writing", i, count);
        short_text text = element_text(&job->array, i);
        /* A first row of 0, 1, 2 would look like column numbers when it is read again. */
        bool bare_zero = i == 0 && vkmat_type_is_float(job->array.type) && !strcmp(text.chars, "0");
        fprintf(file, "%s%c", bare_zero ? "0.0" : text.chars,
                (i + 1) % columns ? job->delimiter : '\n');
    }
    return SUCCESS;
}
