/* Which cells of a text table are its numbers. */
#ifndef RUN_LAYOUT_H
#define RUN_LAYOUT_H

#include "cells.h"

typedef struct table_layout {
    size_t headings;     /* rows above the numbers */
    size_t labels;       /* columns of labels, which end at first_column */
    size_t first_column; /* after empty columns and labels */
    size_t end_column;
    table_grid data; /* the rows below the headings, none of which is too long or too short */
} table_layout;

outcome layout_find(const table_grid *grid, const read_options *options, table_layout *layout);
/* Tells the user of every cell that is left out, and of those that are read as numbers but may be
 * something else. Call it before the cells are rewritten. */
void layout_remark(const table_layout *layout, const read_options *options);

#endif
