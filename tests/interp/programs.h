/* Seeded random programs from the builder, with nothing undefined in them. */
#ifndef TESTS_INTERP_PROGRAMS_H
#define TESTS_INTERP_PROGRAMS_H

#include "support/support.h"

enum { PROGRAM_LANES = 32, PROGRAM_VARIABLES = 4 };

/* Binding 0 holds f32 from -1 to 1 and binding 1 holds u32, PROGRAM_VARIABLES for each invocation.
 * The program reads both and writes them back. */
vkmat_module *random_program(uint64_t seed, const vkmat_builder_options *options, bool subgroups);

#endif
