/* The bar's thread wakes ten times a second, and at once when the step ends. */
#include "cli/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

#define WIPE_LINE "\r\033[K"

static void draw(const struct progress *progress)
{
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

static void *draw_until_done(void *argument)
{
    struct progress *progress = argument;
    struct timespec next;
    do {
        draw(progress);
        clock_gettime(CLOCK_REALTIME, &next);
        next = timespec_of(nanoseconds_of(next) + 100 * MILLISECOND);
    } while (pthread_mutex_timedlock(&progress->running, &next));
    pthread_mutex_unlock(&progress->running);
    fputs(WIPE_LINE, stderr);
    return NULL;
}

void progress_begin_step(struct progress *progress, const char *name, uint64_t size)
{
    progress->name = name;
    progress->size = size;
    progress->counter_at_start = atomic_load(progress->counter);
    pthread_mutex_init(&progress->running, NULL);
    pthread_mutex_lock(&progress->running);
    progress->drawing = isatty(STDERR_FILENO) &&
                        pthread_create(&progress->thread, NULL, draw_until_done, progress) == 0;
}

void progress_end_step(struct progress *progress)
{
    pthread_mutex_unlock(&progress->running);
    if (progress->drawing)
        pthread_join(progress->thread, NULL);
    pthread_mutex_destroy(&progress->running);
    progress->done += progress->size;
}
