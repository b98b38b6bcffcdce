/* The words that `op` takes for the library's enumerations. */
#ifndef RUN_OP_NAMES_H
#define RUN_OP_NAMES_H

#include "options.h"

option_parser parse_rounding; /* int, a vkmat_rounding */
option_parser parse_rmw;      /* int, a vkmat_rmw */
option_parser parse_cmpf;     /* int, a vkmat_cmpf */
option_parser parse_cmpi;     /* int, a vkmat_cmpi */
option_parser parse_fastmath; /* uint32_t, from a comma-separated list of flags */

#endif
