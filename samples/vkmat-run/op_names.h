/* The words that `op` and `gemm` take for the library's enumerations. */
#ifndef RUN_OP_NAMES_H
#define RUN_OP_NAMES_H

#include "files/array.h"
#include "options.h"

option_parser parse_rounding; /* int, a vkmat_rounding */
option_parser parse_rmw;      /* int, a vkmat_rmw */
option_parser parse_cmpf;     /* int, a vkmat_cmpf */
option_parser parse_cmpi;     /* int, a vkmat_cmpi */
option_parser parse_fastmath; /* uint32_t, from a comma-separated list of flags */

option_parser parse_structure; /* uint32_t of vkmat_structure, from "lower,unit" */
short_text structure_text(uint32_t flags);

#endif
