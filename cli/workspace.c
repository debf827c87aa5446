/* An engine, a reader and a job that last for one command. */
#include "cli/workspace.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "policy/policy.h"
#include "query/request.h"

int workspace_run(const struct invocation *call,
                  int (*work)(struct cli_workspace *workspace, struct error *err),
                  struct error *err)
{
    struct cli_workspace workspace = {.call = call};
    uid_t uid = geteuid();
    int rc = call->options[OPTION_AS] ? user_find(call->options[OPTION_AS], &uid, err) : 0;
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

int workspace_read(struct cli_workspace *workspace, const char *folder, const char *name,
                   view_user *use, struct error *err)
{
    uid_t uid = workspace->reader->uid;
    struct view *view = NULL;
    workspace->began = clock_now();
    int rc = view_find(workspace->engine, workspace->reader, folder, name, &view, err);
    struct access access = {AUDIT_OPEN, uid, uid != geteuid(), folder, name, .view = view};
    if (rc || (rc = use(workspace, view, &access, err))) {
        access.event = AUDIT_REFUSE;
        access.code = rc;
        access_log(workspace->engine, &access, NULL);
    }
    view_release(view);
    return rc;
}

int workspace_resolve(const struct reader *reader, struct arena *arena, const char *path,
                      struct request *request, struct error *err)
{
    const struct purposes *purposes = &reader->policy->purposes;
    int rc = request_resolve(request, arena, reader, "", path, err);
    for (size_t i = 0; rc == EACCES && i < purposes->count; i++) {
        const char *name = arena_printf(arena, "%s?purpose=%s", path, purposes->items[i].name);
        rc = name ? request_resolve(request, arena, reader, "", name, err) : fail_memory(err);
    }
    return rc;
}

void print_remarks(const char *kind, const char *lines)
{
    while (*lines) {
        size_t len = strcspn(lines, "\n");
        fprintf(stderr, "cridfs: %s: %.*s\n", kind, (int)len, lines);
        lines += len + (lines[len] == '\n');
    }
}
