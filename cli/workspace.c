/* An engine, a reader and a job that last for one command. */
#include "cli/workspace.h"

#include <stdio.h>
#include <unistd.h>

int workspace_run(const struct invocation *call,
                  int (*work)(struct workspace *workspace, struct error *err), struct error *err)
{
    struct workspace workspace = {.call = call};
    uid_t uid = geteuid();
    int rc = call->as_user ? user_find(call->as_user, &uid, err) : 0;
    if (!rc)
        rc = engine_open(&call->engine, &workspace.engine, err);
    if (rc)
        return rc;
    rc = site_reader(workspace.engine->site, uid, &workspace.reader, err);
    if (!rc) {
        engine_job(workspace.engine, uid, &workspace.job);
        job_enter(&workspace.job);
        rc = work(&workspace, err);
        job_leave(&workspace.job);
        arena_free(&workspace.arena);
        reader_release(workspace.reader);
    }
    engine_close(workspace.engine);
    return rc;
}

int workspace_tables(struct workspace *workspace, struct table_entry **tables, size_t *count,
                     struct error *err)
{
    return catalog_walk(workspace->reader, NULL, "", &workspace->arena, tables, count, err);
}

void print_remarks(const char *kind, const char *lines)
{
    while (*lines) {
        size_t len = strcspn(lines, "\n");
        fprintf(stderr, "cridfs: %s: %.*s\n", kind, (int)len, lines);
        lines += len + (lines[len] == '\n');
    }
}
