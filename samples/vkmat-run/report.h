/* What the tool says. Each fact goes both into the text on stdout and into the --json object, and
 * only one of the two is printed. */
#ifndef RUN_REPORT_H
#define RUN_REPORT_H

#include "session.h"

/* Text for people: nothing under --json. */
void say(const session *session, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same as one line, with the label in a column of its own. */
void say_line(const session *session, const char *label, const char *format, ...) PRINTF_LIKE(3, 4);
/* A remark on stderr. */
void notice(const char *format, ...) PRINTF_LIKE(1, 2);

/* Sets a key of the JSON result, and takes over `value`. NULL counts as a failed allocation. */
void report_json(session *session, const char *key, json_t *value);
/* Any bytes as a JSON string, and any double as a number or "nan", "inf" or "-inf". */
json_t *json_text(const char *text);
json_t *json_double(double value);

/* A line and a JSON string under one name. */
void report_text(session *session, const char *key, const char *text);
/* "seconds", and "gflops" or "gigabytes_per_second" where the count is not 0. */
void report_speed(session *session, double seconds, double operations, double bytes);
/* "check". Returns CHECK_FAILED unless it passed. */
outcome report_check(session *session, const vkmat_report *report);
/* Prints a small array and summarises a large one. The JSON has its type and shape, and its values
 * or their summary. */
outcome report_array(session *session, const char *key, const vkmat_view *array);
/* Saves the array if there is an -o, and otherwise reports it as "result". */
outcome report_result(session *session, const vkmat_view *array);

/* Honours --emit, if it was given. `module` is NULL where no shader ran. */
outcome emit_module(session *session, const vkmat_module *module);

/* A vkmat_progress_fn that draws on stderr when that is a terminal and the work takes a while. */
void show_progress(void *unused, const char *activity, double fraction);
void clear_progress(void);

#endif
