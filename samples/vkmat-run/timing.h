/* Timing as --repeat asks: a warm-up, then the median of the timed runs. */
#ifndef RUN_TIMING_H
#define RUN_TIMING_H

#include "session.h"

/* Does the work once, and says how long the part that counts took. */
typedef outcome timed_work(void *context, double *seconds);

/* Without --repeat the work is timed once, after a warm-up only if it is brief. */
outcome time_work(session *session, timed_work *work, void *context, double *seconds);
/* From submit to completion. The plan runs more than once, so it must not read what it writes. */
outcome time_plan(session *session, const vkmat_plan *plan, double *seconds);

/* A monotonic clock. */
double seconds_now(void);

#endif
