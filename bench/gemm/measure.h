/* Times one case on every contender, interleaved, and checks each one's result. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "cases.h"
#include "contender.h"

struct field {
    struct contender *contenders; /* NULL-terminated by `library` */
    struct contender baseline;    /* a second vkmat */
    int rounds;                   /* at least this many */
    double seconds;               /* and more, until a case has taken this long */
};

/* The case's record. Its "entries" have a "library", a "setting" and a "status": "ok", "wrong",
 * "unsupported", "absent" or "failed". Those that are ok have "seconds", the median. */
json_t *measure(struct field *field, const struct bench_case *bench_case);

/* A library's fastest right entry, else its first, else NULL. */
const json_t *best_entry(const json_t *record, const char *library);

#endif
