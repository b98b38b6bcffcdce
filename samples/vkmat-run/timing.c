#include "timing.h"

#include "report.h"

#include <stdlib.h>

/* Drivers finish compiling during the first run, which matters only to a run shorter than this. */
static const double brief_seconds = 2;

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

outcome time_work(tool_session *session, timed_work *work, void *context, double *seconds)
{
    uint32_t runs = session->options.repeat;
    TRY(work(context, seconds));
    if (runs == 0)
        return *seconds < brief_seconds && !session_is_simulated(session) ? work(context, seconds)
                                                                          : SUCCESS;
    double *times = session_allocate(session, runs * sizeof *times);
    if (!times)
        return SYSTEM_FAILED;
    for (uint32_t i = 0; i < runs; i++) {
        show_progress(NULL, "timing", (double)i / runs);
        TRY(work(context, &times[i]));
    }
    qsort(times, runs, sizeof *times, compare_times);
    *seconds = (times[(runs - 1) / 2] + times[runs / 2]) / 2;
    return SUCCESS;
}

typedef struct plan_run {
    vkmat_stream *stream;
    const vkmat_plan *plan;
} plan_run;

outcome time_submission(vkmat_stream *stream, const vkmat_plan *plan, double *seconds)
{
    TRY_LIBRARY(vkmat_stream_record(stream, plan));
    double start = seconds_now();
    TRY_LIBRARY(vkmat_stream_submit(stream));
    vkmat_status status = VKMAT_ERROR_TIMEOUT;
    while ((status = vkmat_stream_wait(stream, PROGRESS_INTERVAL_NS)) == VKMAT_ERROR_TIMEOUT)
        show_progress(NULL, "running", -1);
    *seconds = seconds_now() - start;
    return from_library(status);
}

static outcome run_plan(void *context, double *seconds)
{
    const plan_run *run = context;
    return time_submission(run->stream, run->plan, seconds);
}

outcome time_plan(tool_session *session, const vkmat_plan *plan, double *seconds)
{
    plan_run run = {.plan = plan};
    TRY_LIBRARY(vkmat_stream_create(session->device, &run.stream));
    outcome result = time_work(session, run_plan, &run, seconds);
    vkmat_stream_destroy(run.stream);
    return result;
}
