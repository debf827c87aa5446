/* What a plan comes to, as tables or as JSON. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "cli/plan/plan.h"

struct shown time_shown(int64_t time)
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

void plan_print_tables(const struct workload *workload)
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

int plan_print_json(const struct workload *workload, struct error *err)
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
