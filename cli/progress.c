#include "cli/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

#define WIPE_LINE "\r\033[K"

static void draw(void *argument)
{
    const struct progress *progress = argument;
    static const char full[] = "########################";
    const int width = sizeof full - 1;
    uint64_t read = atomic_load(progress->counter) - progress->counter_at_start;
    uint64_t done = progress->done + MIN(read, progress->size);
    double share = (double)done / (double)MAX(progress->total, 1);
    char line[256];
    snprintf(line, sizeof line, "[%-*.*s] %3.0f%% of %.1f MB  %s", width, (int)(share * width),
             full, share * 100, (double)progress->total / 1e6,
             text_shown(text_of(progress->name)).string);
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, WIPE_LINE "%.*s", (window.ws_col ? window.ws_col : 80) - 1, line);
}

void progress_begin_step(struct progress *progress, const char *name, uint64_t size)
{
    struct error ignored; /* the bar then only stands still */
    progress->name = name;
    progress->size = size;
    progress->counter_at_start = *progress->counter;
    progress->drawer = (struct ticker){100 * MILLISECOND, draw, .argument = progress};
    if (!isatty(STDERR_FILENO))
        return;
    draw(progress);
    ticker_start(&progress->drawer, &ignored);
}

void progress_end_step(struct progress *progress)
{
    ticker_stop(&progress->drawer);
    fputs(isatty(STDERR_FILENO) ? WIPE_LINE : "", stderr);
    progress->done += progress->size;
}
