/* What is made of the cases' records. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "measure.h"

/* vkmat first, then the others; NULL-terminated. */
struct library_name {
    const char *key, *title;
};
extern const struct library_name library_names[];

/* `results` has "libraries", an object with the key of each one that is present. */
void table_print_heading(const json_t *results);
void table_print_case(const json_t *results, const json_t *record);

/* The project's speed targets for this kind of device, each with its worst case. */
json_t *targets_judge(const json_t *results);
void targets_print(const json_t *verdicts);

void chart_write(const json_t *results, FILE *svg);

#endif
