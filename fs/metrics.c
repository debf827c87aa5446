/* Counts are read one by one, with no lock. A histogram's count is the sum of its buckets as they
 * were read, so the two always agree. */
#include "fs/metrics.h"

#include "base/util.h"
#include "fs/fs.h"

#define READY "view_ready_seconds"

enum { NANOS_PER_MICRO = 1000, MICROS_PER_SECOND = 1000000 };

/* In microseconds. */
static const int64_t BOUNDS[LATENCY_BOUNDS] = {
    100,    250,    500,     1000,    2500,    5000,     10000,    25000,    50000,    100000,
    250000, 500000, 1000000, 2500000, 5000000, 10000000, 25000000, 50000000, 100000000};

void metrics_count_ready(struct mount_metrics *metrics, int64_t took, bool has_deadline)
{
    struct histogram *histogram =
        has_deadline ? &metrics->with_deadline : &metrics->without_deadline;
    size_t bucket = 0;
    while (bucket < LATENCY_BOUNDS && took > BOUNDS[bucket] * NANOS_PER_MICRO)
        bucket++;
    histogram->counts[bucket]++;
    histogram->microseconds += (uint64_t)(took + NANOS_PER_MICRO / 2) / NANOS_PER_MICRO;
    if (has_deadline)
        metrics->deadlines_met++;
}

static void write_head(struct buf *text, const char *name, const char *type, const char *help)
{
    buf_printf(text, "# HELP cridfs_%s %s\n# TYPE cridfs_%s %s\n", name, help, name, type);
}

static void write_histogram(struct buf *text, const char *label, const struct histogram *histogram)
{
    unsigned long long count = 0, sum = histogram->microseconds;
    for (size_t i = 0; i < LATENCY_BOUNDS; i++) {
        count += histogram->counts[i];
        buf_printf(text, "cridfs_" READY "_bucket{%s,le=\"%g\"} %llu\n", label,
                   (double)BOUNDS[i] / MICROS_PER_SECOND, count);
    }
    count += histogram->counts[LATENCY_BOUNDS];
    buf_printf(text, "cridfs_" READY "_bucket{%s,le=\"+Inf\"} %llu\n", label, count);
    buf_printf(text, "cridfs_" READY "_sum{%s} %llu.%06llu\n", label, sum / MICROS_PER_SECOND,
               sum % MICROS_PER_SECOND);
    buf_printf(text, "cridfs_" READY "_count{%s} %llu\n", label, count);
}

static void write_numbers(struct fs *fs, struct buf *text)
{
    const struct engine *engine = fs->engine;
    const struct mount_metrics *mount = &fs->metrics;
    const struct {
        const char *name, *help;
        unsigned long long value;
    } numbers[] = {
        {"scanned_bytes_total", "Source bytes read.", engine->metrics.scanned_bytes},
        {"column_bytes_total", "Bytes read from the index's columns.",
         engine->metrics.column_bytes},
        {"blocks_read_total", "Blocks read, from sources or columns.", engine->metrics.blocks_read},
        {"blocks_skipped_total", "Blocks that the index ruled out.",
         engine->metrics.blocks_skipped},
        {"names_resolved_total", "Times that a name was resolved to a view.", mount->resolved},
        {"views_computed_total", "Views computed.", mount->computed},
        {"views_opened_total", "Views opened.", mount->opened},
        {"views_refused_total", "Requests for views that failed.", mount->refused},
        {"queue_depth", "Tasks that wait for a core.", pool_depth(engine->pool)},
        {"deadlines_met_total", "Requests whose view was ready in time.", mount->deadlines_met},
        {"deadlines_missed_total", "Requests that got ETIME.", mount->deadlines_missed},
        {"activations_total", "Times that a periodic view fell due for a user.",
         mount->activations},
        {"activations_missed_total", "Those that were not ready by their deadline.",
         mount->activations_missed},
        {"cache_hits_total", "Requests that found their result kept.", mount->cache_hits},
        {"cache_misses_total", "Requests that found no result kept.", mount->cache_misses},
        {"cached_views", "Results in the view cache.", cache_count(fs->cache)},
        {"nodes", "Files and folders known to the kernel.", nodes_count(fs->nodes)},
        {"memory_bytes", "Memory held by results and stages.", engine->memory.used},
        {"memory_limit_bytes", "Memory allowed for results and stages.", engine->memory.limit},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const char *name = numbers[i].name;
        write_head(text, name, text_ends_with(text_of(name), "_total") ? "counter" : "gauge",
                   numbers[i].help);
        buf_printf(text, "cridfs_%s %llu\n", name, numbers[i].value);
    }
}

void metrics_write(struct fs *fs, struct buf *text)
{
    write_numbers(fs, text);
    write_head(text, READY, "histogram", "Time from lookup until a view is ready.");
    write_histogram(text, "deadline=\"no\"", &fs->metrics.without_deadline);
    write_histogram(text, "deadline=\"yes\"", &fs->metrics.with_deadline);
}
