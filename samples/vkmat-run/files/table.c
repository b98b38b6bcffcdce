/* Text tables. */
#include "formats.h"
#include "layout.h"
#include "number.h"

#include <string.h>

static bool has_complex_cell(const table_layout *layout)
{
    const table_grid *data = &layout->data;
    for (const table_row *row = data->rows; row < data->rows + data->row_count; row++)
        for (size_t column = layout->first_column; column < row->count; column++)
            if (is_complex_number(row->cells[column]))
                return true;
    return false;
}

/* A bad cell at the table's edge may be a heading or a label that was not recognised. */
static outcome advise(outcome result, const table_layout *layout, const table_row *row,
                      size_t column)
{
    const char *cell = column < row->count ? row->cells[column] : "";
    if (cell_is_missing(cell))
        set_failure_message("%s; write a missing value as nan", failure_message());
    if (is_truth_value(cell))
        set_failure_message("%s; --type bool reads it", failure_message());
    else if (column == 0 && row == layout->data.rows && !is_number(cell))
        set_failure_message("%s; --header-rows N skips a header, and --label-columns N row names",
                            failure_message());
    return cell_failure(result, row, column);
}

static outcome store_cells(const table_layout *layout, number_reader *numbers)
{
    const table_grid *data = &layout->data;
    uint64_t index = 0;
    for (const table_row *row = data->rows; row < data->rows + data->row_count; row++) {
        for (size_t column = layout->first_column; column < layout->end_column; column++) {
            show_count("reading", index, array_count(&numbers->array));
            outcome result = column < row->count && *row->cells[column]
                                 ? number_store(numbers, row->cells[column], false, index++)
                                 : bad_input(EMPTY_CELL);
            if (result != SUCCESS)
                return advise(result, layout, row, column);
        }
    }
    return SUCCESS;
}

static outcome read_grid(const table_grid *grid, const read_options *options, vkmat_view *array)
{
    table_layout layout;
    TRY(layout_find(grid, options, &layout));
    layout_remark(&layout, options);
    TRY(grid_settle_marks(&layout.data, layout.first_column, options->decimal));
    vkmat_view like = {
        .rank = 2,
        .shape = {(int64_t)layout.data.row_count,
                  (int64_t)(layout.end_column - layout.first_column)},
    };
    TRY(number_type(options, has_complex_cell(&layout) ? VKMAT_C64 : VKMAT_F32, &like.type));
    TRY(array_allocate(&like, array));
    number_reader numbers = {.array = *array, .round = options->round};
    TRY(store_cells(&layout, &numbers));
    number_remark(&numbers, options);
    return SUCCESS;
}

outcome table_read(char *text, const read_options *options, vkmat_view *array)
{
    table_grid grid;
    outcome result = grid_split(text, options, &grid);
    if (result == SUCCESS)
        result = read_grid(&grid, options, array);
    grid_release(&grid);
    return result;
}

outcome table_write(byte_sink *sink, const write_job *job)
{
    uint64_t count = array_count(&job->array);
    uint64_t columns = job->array.rank == 2 ? (uint64_t)job->array.shape[1] : 1;
    for (uint64_t i = 0; i < count && !sink->failed; i++) {
        show_count("writing", i, count);
        short_text text = element_text(&job->array, i);
        sink_text(sink, text.chars);
        /* With a point in the corner, neither edge can be mistaken for a header or an index. */
        if (i == 0 && vkmat_type_is_float(job->array.type) && cell_is_digits(text.chars))
            sink_text(sink, ".0");
        sink_write(sink, (i + 1) % columns ? &job->delimiter : "\n", 1);
    }
    return SUCCESS;
}
