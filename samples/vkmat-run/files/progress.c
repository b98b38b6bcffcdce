/* One line of progress on a terminal, redrawn in place. */
#include "progress.h"

#include "system.h"

enum { BAR_WIDTH = 24 };
static const double patience_seconds = 0.5;

static double started, drawn_at;
static bool visible;

void show_progress(void *unused, const char *activity, double fraction)
{
    (void)unused;
    double now = seconds_now();
    if (started == 0)
        started = now;
    if (now - started < patience_seconds || now - drawn_at < PROGRESS_INTERVAL_NS * 0.5e-9)
        return;
    drawn_at = now;
    if (!stderr_is_terminal())
        return;
    fflush(stdout);
    fprintf(stderr, "\r%.36s ", activity);
    if (fraction >= 0) {
        fputc('[', stderr);
        for (int i = 0; i < BAR_WIDTH; i++)
            fputc(i + 1 <= fraction * BAR_WIDTH ? '#' : ' ', stderr);
        fprintf(stderr, "] %3.0f%% ", fraction * 100);
    }
    fprintf(stderr, "%.0f s\033[K", now - started);
    visible = true;
}

void show_count(const char *activity, uint64_t done, uint64_t total)
{
    if (done % 65536 == 0)
        show_progress(NULL, activity, (double)done / (double)total);
}

void clear_progress(void)
{
    if (visible)
        fputs("\r\033[K", stderr);
    visible = false;
    started = 0;
}
