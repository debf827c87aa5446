/* cridfs plan: whether periodic analytics meet their deadlines. */
#include "cli/plan/plan.h"

#include <stdio.h>
#include <sys/stat.h>

static int judge(const struct invocation *call, struct workload *workload, struct arena *arena,
                 struct error *err)
{
    int rc = workload->stage_count ? placement_choose(workload, arena, err) : 0;
    if (rc)
        return rc;
    if (call->options[OPTION_JSON])
        rc = plan_print_json(workload, err);
    else if (workload->stage_count)
        plan_print_tables(workload);
    else
        puts("No view has a period, so there is nothing to plan.");
    size_t misses = workload_misses(workload);
    if (!rc && misses)
        return fail(err, ETIME, "not feasible: %zu of %zu deadline%s may be missed", misses,
                    workload->analytic_count, plural(workload->analytic_count));
    return rc;
}

/* Unless it is asked for somebody else, it measures for one who sees every cell. */
static int plan_data(struct cli_workspace *workspace, struct error *err)
{
    const struct invocation *call = workspace->call;
    struct reader *overseer;
    struct workload workload;
    int rc = site_overseer(workspace->engine->site, &overseer, err);
    if (rc)
        return rc;
    const bool is_chosen = call->options[OPTION_AS] || call->options[OPTION_AUTHS];
    rc = plan_of_policy(workspace->engine, is_chosen ? workspace->reader : overseer, 0,
                        &workspace->arena, &workload, err);
    reader_release(overseer);
    if (!rc)
        rc = judge(call, &workload, &workspace->arena, err);
    if (!rc && workload.stage_count && !call->options[OPTION_JSON])
        puts("Each view counts once. Readers with other authorisations add its cost again.");
    return rc;
}

int command_plan(const struct invocation *call, struct error *err)
{
    struct stat status;
    if (stat(call->args[0], &status) == 0 && S_ISDIR(status.st_mode))
        return workspace_run(call, plan_data, err);
    struct arena arena = {0};
    struct workload workload;
    int rc = plan_of_file(call, &arena, &workload, err);
    if (!rc)
        rc = judge(call, &workload, &arena, err);
    arena_free(&arena);
    return rc;
}
