/* cridfs index: brings the index of every table up to date. */
#include <stdio.h>

#include "base/util.h"
#include "cli/progress.h"
#include "cli/workspace.h"
#include "gate/owner.h"

static bool index_table(struct cli_workspace *workspace, struct table_entry *table,
                        struct progress *progress)
{
    struct error err;
    progress_begin_step(progress, table->path, table->stamp.size);
    int rc = inspect_index(workspace->engine, workspace->reader, table, &workspace->job, &err);
    progress_end_step(progress);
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
