/* The cost of a stage, found by running its view on one thread. */
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "cli/plan.h"
#include "cli/workspace.h"
#include "engine/access.h"

enum { TIMED_RUNS = 3 };

struct trial {
    struct invocation call;
    const char *folder, *name;
    int64_t worst;
};

/* Only a mount caches results, so each run computes the view whole. */
static int run_once(struct workspace *workspace, struct view *view, struct error *err)
{
    struct result *result;
    int rc = view_compute(view, &workspace->job, &result, err);
    if (!rc)
        result_release(result);
    return rc;
}

/* The first run brings the index up to date, and is not timed. */
static int time_runs(struct workspace *workspace, struct trial *trial, struct view *view,
                     struct error *err)
{
    if (view_follows(view))
        return fail(err, EINVAL, "a view that follows never ends, so it has no cost to measure");
    int rc = run_once(workspace, view, err);
    for (int run = 0; !rc && run < TIMED_RUNS; run++) {
        int64_t start = clock_now();
        rc = run_once(workspace, view, err);
        int64_t time = clock_now() - start;
        trial->worst = MAX(trial->worst, time);
    }
    return rc;
}

static int run_trial(struct workspace *workspace, struct error *err)
{
    struct trial *trial = CONTAINER_OF(workspace->call, struct trial, call);
    uid_t uid = workspace->reader->uid;
    struct view *view = NULL;
    int rc =
        view_find(workspace->engine, workspace->reader, trial->folder, trial->name, &view, err);
    struct access access = {.event = AUDIT_OPEN,
                            .uid = uid,
                            .is_assumed = uid != geteuid(),
                            .folder = trial->folder,
                            .name = trial->name,
                            .view = view};
    if (!rc && !(rc = time_runs(workspace, trial, view, err)))
        rc = access_log_now(workspace->engine, &access, &workspace->job, err);
    if (rc) {
        access.event = AUDIT_REFUSE;
        access.code = rc;
        access_log(workspace->engine, &access, NULL);
    }
    view_release(view);
    return rc;
}

/* `path`, as seen from the folder of `file`. */
static const char *beside(const char *file, const char *path, struct arena *arena)
{
    const char *slash = strrchr(file, '/');
    if (!slash || *path == '/')
        return path;
    return arena_printf(arena, "%.*s/%s", (int)(slash - file), file, path);
}

int plan_measure(const struct invocation *call, struct step *stage, struct arena *arena,
                 struct error *err)
{
    const char *path = stage->view + strspn(stage->view, "/"), *slash = strrchr(path, '/');
    struct trial trial = {
        .call = *call,
        .folder = arena_copy(arena, path, slash ? (size_t)(slash - path) : 0),
        .name = slash ? slash + 1 : path,
        .worst = 1,
    };
    struct engine_options *engine = &trial.call.engine;
    engine->threads = 1;
    engine->data = beside(call->args[0], stage->data, arena);
    engine->config = stage->config ? beside(call->args[0], stage->config, arena) : NULL;
    if (!trial.folder || !engine->data || (stage->config && !engine->config))
        return fail_memory(err);
    int rc = workspace_run(&trial.call, run_trial, err);
    stage->cost = trial.worst;
    return rc;
}
