/* cridfs index: brings the index of every table up to date. */
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/util.h"
#include "cli/workspace.h"
#include "gate/owner.h"

#define WIPE_LINE "\r\033[K"

/* A bar on standard error, if that is a terminal. It watches a counter of bytes. */
struct progress {
    const atomic_ullong *counter;
    uint64_t total, done; /* of all tables, and of the earlier ones */
    const char *name;
    uint64_t size, counter_at_start;
};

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

static bool index_table(struct cli_workspace *workspace, struct table_entry *table,
                        struct progress *progress)
{
    struct error err;
    struct ticker drawer = {.interval = 100 * MILLISECOND, .tick = draw, .argument = progress};
    progress->name = table->path;
    progress->size = table->stamp.size;
    progress->counter_at_start = *progress->counter;
    bool is_drawn = isatty(STDERR_FILENO);
    if (is_drawn) {
        draw(progress);
        ticker_start(&drawer, &err); /* If it fails, the bar only stands still. */
    }
    int rc = inspect_index(workspace->engine, workspace->reader, table, &workspace->job, &err);
    ticker_stop(&drawer);
    fputs(is_drawn ? WIPE_LINE : "", stderr);
    progress->done += progress->size;
    if (rc && !strstr(err.message, table->path))
        error_prefix(&err, "%s", text_shown(text_of(table->path)).string);
    if (rc)
        fprintf(stderr, "cridfs: %s\n", err.message);
    return rc == 0;
}

static int index_tables(struct cli_workspace *workspace, struct error *err)
{
    struct table_entry *tables;
    size_t count, failed = 0;
    int rc = catalog_walk(workspace->reader, NULL, "", &workspace->arena, &tables, &count, err);
    if (rc)
        return rc;
    struct progress progress = {.counter = &workspace->engine->metrics.scanned_bytes};
    for (size_t i = 0; i < count; i++)
        progress.total += tables[i].stamp.size;
    for (size_t i = 0; i < count; i++)
        failed += !index_table(workspace, &tables[i], &progress);
    engine_forget(workspace->engine); /* last, since a file that grew builds on its old index */
    if (failed)
        return fail(err, EIO, "%zu of %zu table%s could not be indexed; 'cridfs check' tells more",
                    failed, count, plural(count));
    printf("%zu table%s indexed, %.1f MB\n", count, plural(count), (double)progress.total / 1e6);
    return 0;
}

int command_index(const struct invocation *call, struct error *err)
{
    return workspace_run(call, index_tables, err);
}
