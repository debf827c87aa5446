/* A progress bar on standard error, drawn by a thread that watches a counter of bytes. Where that
 * is no terminal, or the thread cannot start, nothing is drawn. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct progress {
    const atomic_ullong *counter;
    uint64_t total; /* of all steps */
    /* The rest starts as zeros. */
    uint64_t done; /* in earlier steps */
    const char *name;
    uint64_t size, counter_at_start;
    pthread_t thread;
    pthread_mutex_t running; /* held for the length of a step */
    bool drawing;
};

void progress_begin_step(struct progress *progress, const char *name, uint64_t size);
/* Wipes the bar, so that lines may be printed between steps. */
void progress_end_step(struct progress *progress);
