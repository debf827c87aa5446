/* cridfs plan: whether periodic analytics meet their deadlines. */
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/util.h"
#include "cli/workspace.h"
#include "deadlines/workload.h"
#include "policy/root.h"

enum { TIMED_RUNS = 3, MAX_FILE_BYTES = 4 << 20 };

static struct shown time_shown(int64_t time)
{
    static const struct {
        const char *name;
        int64_t worth;
    } units[] = {{"h", 3600 * SECOND}, {"s", SECOND}, {"ms", MILLISECOND}, {"us", 1000}, {"ns", 1}};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && llabs(time) < units[unit].worth)
        unit++;
    struct shown shown = {"unbounded"};
    if (time != UNBOUNDED)
        snprintf(shown.string, sizeof shown.string, "%.6g%s",
                 (double)time / (double)units[unit].worth, time ? units[unit].name : "");
    return shown;
}

static struct shown name_shown(const struct analytic *analytic)
{
    return text_shown(text_of(analytic->name));
}

static void print_stages(const struct analytic *analytic, int width)
{
    for (size_t i = 0; i < analytic->stage_count; i++) {
        const struct step *stage = analytic->stages[i];
        printf("%-*s %5zu %5u %5u %10s %10s %10s%s%s\n", width, name_shown(analytic).string, i + 1,
               stage->line, stage->core, time_shown(stage->cost).string,
               time_shown(stage->jitter).string, time_shown(stage->response).string,
               stage->is_pinned ? "" : "  core chosen", stage->view ? "  cost measured" : "");
    }
}

static void print_verdict(const struct analytic *analytic, int width)
{
    printf("%-*s %10s %10s %10s  ", width, name_shown(analytic).string,
           time_shown(analytic->response).string, time_shown(analytic->deadline).string,
           analytic->response == UNBOUNDED
               ? "-"
               : time_shown(analytic->deadline - analytic->response).string);
    const struct step *late = analytic_late_stage(analytic);
    if (late)
        printf("broken by stage %zu (line %u, core %u)\n",
               late->number - analytic->stages[0]->number + 1, late->line, late->core);
    else
        puts("met");
}

static void plan_print_tables(const struct workload *workload)
{
    int width = (int)strlen("analytic");
    for (size_t i = 0; i < workload->analytic_count; i++)
        width = MAX(width, (int)strlen(name_shown(&workload->analytics[i]).string));
    printf("%-*s %5s %5s %5s %10s %10s %10s\n", width, "analytic", "stage", "line", "core", "cost",
           "jitter", "response");
    for (size_t i = 0; i < workload->analytic_count; i++)
        print_stages(&workload->analytics[i], width);
    printf("\n%-*s %10s %10s %10s\n", width, "analytic", "response", "deadline", "slack");
    for (size_t i = 0; i < workload->analytic_count; i++)
        print_verdict(&workload->analytics[i], width);
    printf("\nThe plan is %s on %u core%s. Utilisation: %.4Lg. Bound on cores: %.0f.\n",
           workload_misses(workload) ? "not feasible" : "feasible", workload->cores,
           plural(workload->cores), workload_utilisation(workload), workload_cores_bound(workload));
}

static json_t *seconds(int64_t time)
{
    return time == UNBOUNDED ? json_null() : json_real((double)time / SECOND);
}

/* Each of these gives NULL if memory is out, and jansson passes that on. */
static json_t *stages_json(const struct analytic *analytic)
{
    json_t *stages = json_array();
    const struct step *late = analytic_late_stage(analytic);
    for (size_t i = 0; i < analytic->stage_count; i++) {
        const struct step *stage = analytic->stages[i];
        json_t *item = json_pack("{si si so sb so so sb}", "line", (int)stage->line, "core",
                                 (int)stage->core, "cost_s", seconds(stage->cost), "measured",
                                 stage->view != NULL, "jitter_s", seconds(stage->jitter),
                                 "response_s", seconds(stage->response), "breaks", stage == late);
        if (json_array_append_new(stages, item)) {
            json_decref(stages);
            return NULL;
        }
    }
    return stages;
}

static json_t *analytics_json(const struct workload *workload)
{
    json_t *analytics = json_object();
    for (size_t i = 0; i < workload->analytic_count; i++) {
        const struct analytic *each = &workload->analytics[i];
        int64_t slack = each->response == UNBOUNDED ? UNBOUNDED : each->deadline - each->response;
        json_t *item =
            json_pack("{sb so so so so}", "feasible", analytic_is_feasible(each), "response_s",
                      seconds(each->response), "deadline_s", seconds(each->deadline), "slack_s",
                      seconds(slack), "stages", stages_json(each));
        if (json_object_set_new(analytics, each->name, item)) {
            json_decref(analytics);
            return NULL;
        }
    }
    return analytics;
}

static int plan_print_json(const struct workload *workload, struct error *err)
{
    double bound = workload_cores_bound(workload);
    json_t *plan = json_pack("{sb si sf so so}", "feasible", !workload_misses(workload), "cores",
                             (int)workload->cores, "utilisation",
                             (double)workload_utilisation(workload), "cores_bound",
                             bound < 0x1p63 ? json_integer((json_int_t)bound) : json_real(bound),
                             "analytics", analytics_json(workload));
    char *text = plan ? json_dumps(plan, JSON_INDENT(2) | JSON_REAL_PRECISION(15)) : NULL;
    json_decref(plan);
    if (!text)
        return fail_memory(err);
    puts(text);
    free(text);
    return 0;
}

struct trial {
    struct invocation call;
    const char *folder, *name;
    int64_t worst;
};

/* Only a mount caches results, so each run computes the view whole. */
static int run_once(struct cli_workspace *workspace, struct view *view, struct error *err)
{
    struct result *result;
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

static int plan(const struct invocation *call, struct arena *arena, struct error *err)
{
    struct workload workload;
    int rc = read_workload(call->args[0], arena, &workload, err);
    if (rc)
        return rc;
    for (size_t i = 0; i < workload.stage_count; i++) {
        struct step *stage = workload.stages[i];
        if (stage->view && plan_measure(call, stage, arena, err))
            return fail_within(err, "%s:%u", call->args[0], stage->line);
    }
    if ((rc = placement_choose(&workload, arena, err)))
        return rc;
    if (call->options[OPTION_JSON])
        rc = plan_print_json(&workload, err);
    else
        plan_print_tables(&workload);
    size_t misses = workload_misses(&workload);
    if (!rc && misses)
        return fail(err, ETIME, "not feasible: %zu of %zu deadline%s may be missed", misses,
                    workload.analytic_count, plural(workload.analytic_count));
    return rc;
}

int command_plan(const struct invocation *call, struct error *err)
{
    struct arena arena = {0};
    int rc = plan(call, &arena, err);
    arena_free(&arena);
    return rc;
}
