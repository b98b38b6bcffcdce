/* Progress of long work. */
#ifndef RUN_PROGRESS_H
#define RUN_PROGRESS_H

#include <stdint.h>

/* A vkmat_progress_fn that draws on stderr when that is a terminal and the work takes a while.
 * A negative fraction is an unknown one. */
#define PROGRESS_INTERVAL_NS 200000000
void show_progress(void *unused, const char *activity, double fraction);
void clear_progress(void);

/* For a loop over elements: cheap enough to call for each. */
void show_count(const char *activity, uint64_t done, uint64_t total);

#endif
