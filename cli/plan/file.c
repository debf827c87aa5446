/* The workload of a plan's own file. */
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/util.h"
#include "cli/plan/plan.h"
#include "policy/root.h"

enum { MAX_FILE_BYTES = 4 << 20 };

struct trial {
    struct invocation call;
    const char *folder, *name;
    int64_t worst;
};

/* Only a mount caches results, so each run computes the view whole. */
static int run_once(struct cli_workspace *workspace, struct view *view, struct error *err)
{
    struct result *result;
    engine_drop_recordings(workspace->engine, true);
    int rc = view_compute(view, &workspace->job, &result, err);
    if (!rc)
        result_release(result);
    return rc;
}

/* The first run brings the index up to date, and is not timed. */
static int time_runs(struct cli_workspace *workspace, struct view *view,
                     const struct access *access, struct error *err)
{
    struct trial *trial = CONTAINER_OF(workspace->call, struct trial, call);
    if (view_follows(view))
        return fail(err, EINVAL, "a view that follows never ends, so it has no cost to measure");
    int rc = run_once(workspace, view, err);
    for (int run = 0; !rc && run < TIMED_RUNS; run++) {
        int64_t start = clock_now();
        rc = run_once(workspace, view, err);
        int64_t time = clock_now() - start;
        trial->worst = MAX(trial->worst, time);
    }
    return rc ? rc : access_log_now(workspace->engine, access, &workspace->job, err);
}

static int run_trial(struct cli_workspace *workspace, struct error *err)
{
    const struct trial *trial = CONTAINER_OF(workspace->call, struct trial, call);
    return workspace_read(workspace, trial->folder, trial->name, time_runs, err);
}

/* Finds the cost of a stage by running its view on one thread. */
static int plan_measure(const struct invocation *call, struct step *stage, struct arena *arena,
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
    engine->data = path_beside(arena, call->args[0], stage->data);
    engine->config = stage->config ? path_beside(arena, call->args[0], stage->config) : NULL;
    if (!trial.folder || !engine->data || (stage->config && !engine->config))
        return fail_memory(err);
    int rc = workspace_run(&trial.call, run_trial, err);
    stage->cost = trial.worst;
    return rc;
}

static int read_workload(const char *path, struct arena *arena, struct workload *workload,
                         struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_system(err, "cannot open %s", path);
    struct buf source = {0};
    int rc = read_rest(fd, MAX_FILE_BYTES, &source) ? 0 : fail_system(err, "cannot read %s", path);
    close(fd);
    if (source.len > MAX_FILE_BYTES)
        rc = fail(err, EFBIG, "%s is over 4 MiB, too large for a plan", path);
    const char *text = buf_string(&source);
    if (!rc && !(rc = buf_check(&source, err)))
        rc = workload_parse(arena, path, (struct text){text, source.len}, workload, err);
    buf_free(&source);
    return rc;
}

int plan_of_file(const struct invocation *call, struct arena *arena, struct workload *workload,
                 struct error *err)
{
    if (call->options[OPTION_CONFIG] || call->options[OPTION_THREADS])
        return fail(err, EINVAL,
                    "--config and --threads are for DATA; a plan's file has `config` and `cores`");
    int rc = read_workload(call->args[0], arena, workload, err);
    for (size_t i = 0; !rc && i < workload->stage_count; i++) {
        struct step *stage = workload->stages[i];
        if (stage->view && plan_measure(call, stage, arena, err))
            rc = fail_within(err, "%s:%u", call->args[0], stage->line);
    }
    return rc;
}
