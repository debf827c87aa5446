/* What a mount counts, and the text of `.cridfs/metrics`. Any thread may add to the counts. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

enum { LATENCY_BOUNDS = 19 };

struct histogram {
    atomic_ullong counts[LATENCY_BOUNDS + 1]; /* not cumulative; the last is past every bound */
    atomic_ullong microseconds;
};

struct mount_metrics {
    atomic_ullong computed, opened, refused; /* views */
    atomic_ullong resolved;                  /* names */
    atomic_ullong cache_hits, cache_misses;
    atomic_ullong deadlines_met, deadlines_missed;
    atomic_ullong activations, activations_missed;
    struct histogram with_deadline, without_deadline;
};

struct fs;

/* A request's view is ready, and in time, after this many nanoseconds. */
void metrics_count_ready(struct mount_metrics *metrics, int64_t took, bool has_deadline);
/* The mount's and the engine's, in Prometheus text format. */
void metrics_write(struct fs *fs, struct buf *text);
