/* A text table cut into rows of cells, and the spelling of the numbers in them. */
#ifndef RUN_CELLS_H
#define RUN_CELLS_H

#include "files.h"

#define EMPTY_CELL "the cell is empty; write 0 or nan"

/* Lines that are no rows. */
typedef enum line_kind {
    BLANK_LINE,
    EMPTY_CELLS_LINE,
    COMMENT_LINE,
    COMMENT_OR_LABEL_LINE, /* no space follows the mark, as in "#1" or "%change" */
    LINE_KINDS
} line_kind;

typedef struct table_row {
    char **cells; /* without quotes or surrounding spaces; the last is not empty */
    size_t count;
    size_t width;  /* with the empty cells at its end */
    size_t quoted; /* how many cells were in quotes */
    size_t spaces; /* in the whole line */
    size_t line;
    size_t skipped_above[LINE_KINDS]; /* the first such line since the row before, or 0 */
    bool starts_quoted;               /* its first cell, but not its second, was in quotes */
    bool is_indented;
} table_row;

typedef struct table_grid {
    table_row *rows; /* one more than row_count, for the lines skipped at the end */
    size_t row_count;
    char **cells;
    char delimiter; /* a space stands for any run of spaces and tabs */
} table_grid;

/* The cells point into `text`. Release the grid whether or not this succeeds. */
outcome grid_split(char *text, const read_options *options, table_grid *grid);
void grid_release(table_grid *grid);

/* Whether the cell is a number, or was meant as one: a mistyped number or a mark for a missing one
 * must not pass for a heading. */
bool cell_is_data(const char *cell);
bool cell_is_missing(const char *cell);
bool cell_is_digits(const char *cell);

size_t row_first_filled(const table_row *row);
/* Whether the cells from `first_column` on are `start`, `start` + 1 and so on. */
bool row_counts_from(const table_row *row, size_t first_column, size_t start);
bool column_counts_from(const table_grid *grid, size_t column, size_t start);

/* Rewrites the numbers from `first_column` on with a decimal point and no thousands separators.
 * Fails where the table does not settle what a point or a comma means. */
outcome grid_settle_marks(table_grid *grid, size_t first_column, decimal_mark decimal);

/* Puts the cell's place in front of the message. */
outcome cell_failure(outcome result, const table_row *row, size_t column);

#endif
