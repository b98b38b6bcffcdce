/* A library at one setting, and the worker process that runs it. */
#ifndef BENCH_CONTENDER_H
#define BENCH_CONTENDER_H

#include "channel.h"

#include <string.h>
#include <sys/types.h>

struct contender {
    const char *library;
    const char *setting;
    const char *variables[4]; /* NAME=VALUE */
    bool has_coopmat;
    bool runs_models; /* it has attention and the block formats */
    bool is_blas;     /* it has complex numbers, SYRK and TRSM */
    bool absent;
    pid_t process;
    FILE *requests, *replies;
};

/* How the benchmark was started, which is how its workers are. */
extern const char *contender_program;

/* Each of these returns the worker's reply. A worker that died has the status "failed", and the
 * next `start` replaces it. With `cold_cache`, an empty folder, nothing compiled earlier is used.
 */
json_t *contender_start(struct contender *contender, const char *cold_cache);
json_t *contender_load(struct contender *contender, const struct operands *operands);
json_t *contender_run(struct contender *contender, int count);
json_t *contender_read(struct contender *contender, const struct operands *into);
void contender_stop(struct contender *contender);

static inline bool status_is(const json_t *reply, const char *status)
{
    return !strcmp(text_of(reply, "status"), status);
}

#endif
