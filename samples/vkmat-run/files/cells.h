/* A text table cut into rows of cells, and the spelling of the numbers in them. */
#ifndef RUN_CELLS_H
#define RUN_CELLS_H

#include "files.h"

#define EMPTY_CELL "the cell is empty; write 0 or nan"

typedef struct table_row {
    char **cells; /* without quotes or surrounding spaces; the last is not empty */
    size_t count;
    size_t line;
    size_t empty_line_above; /* a skipped line of delimiters since the row before, or 0 */
    bool has_delimiter;
    bool starts_quoted; /* its first cell, but not its second, was in quotes */
} table_row;

typedef struct table_grid {
    table_row *rows; /* without comments and blank rows */
    size_t row_count;
    char **cells;
    char delimiter; /* a space stands for any run of spaces and tabs */
} table_grid;

/* The cells point into `text`. Release the grid whether or not this succeeds. */
outcome grid_split(char *text, decimal_mark decimal, table_grid *grid);
void grid_release(table_grid *grid);

/* Whether the cell is a number, or was meant as one: a mistyped number or a mark for a missing one
 * must not pass for a heading. */
bool cell_is_data(const char *cell);

/* Rewrites the numbers from `first_column` on with a decimal point and no thousands separators.
 * Fails where the table does not settle what a point or a comma means. */
outcome grid_settle_marks(table_grid *grid, size_t first_column, decimal_mark decimal);

/* Puts the cell's place in front of the message. */
outcome cell_failure(outcome result, const table_row *row, size_t column);

#endif
