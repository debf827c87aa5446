/* Reads and checks a plan's file. */
#include "deadlines/workload.h"

#include <stdlib.h>

#include "base/units.h"
#include "policy/yaml.h"

enum { MAX_CORES = 65536, ABSENT = -1 };

static int read_time_or_zero(const struct yaml_node *node, void *target, struct error *err)
{
    return yaml_require(node, duration_parse(node->text, target),
                        "a time with its unit, such as 5ms", err);
}

static int read_time(const struct yaml_node *node, void *target, struct error *err)
{
    int rc = read_time_or_zero(node, target, err);
    return rc ? rc : yaml_require(node, *(int64_t *)target != 0, "above zero", err);
}

static int read_cores(const struct yaml_node *node, void *target, struct error *err)
{
    uint64_t count = 0;
    bool is_count = text_to_count(text_of(node->text), &count) && count && count <= MAX_CORES;
    *(unsigned *)target = (unsigned)count;
    return yaml_require(node, is_count, "a number from 1 to 65536", err);
}

static int read_priority(const struct yaml_node *node, void *target, struct error *err)
{
    return yaml_choice(node, (const char *const[]){"deadline", "equal", NULL}, target, err);
}

static int read_share(const struct yaml_node *node, void *target, struct error *err)
{
    char *end;
    double share = *(double *)target = strtod(node->text, &end);
    return yaml_require(node, !*end && share >= 1e-9 && share <= 1, "above 0 and at most 1", err);
}

static yaml_reader read_step;

static int read_parts(const struct yaml_node *node, enum step_kind kind, struct step *step,
                      struct error *err)
{
    step->kind = kind;
    step->part_count = node->count;
    if (!(step->parts = yaml_read_items(node, YAML_LIST, read_step, sizeof *step, err)))
        return error_code(err->code);
    return node->count ? 0 : yaml_fail(node, err, "'%s' needs at least one stage", node->name);
}

static int read_sequence(const struct yaml_node *node, void *target, struct error *err)
{
    return read_parts(node, STEP_SEQUENCE, target, err);
}

static int read_parallel(const struct yaml_node *node, void *target, struct error *err)
{
    return read_parts(node, STEP_PARALLEL, target, err);
}

static const struct yaml_key STEP_KEYS[] = {
    {"cost", read_time, offsetof(struct step, cost), false},
    {"least_cost", read_time_or_zero, offsetof(struct step, least_cost), false},
    {"blocking", read_time_or_zero, offsetof(struct step, blocking), false},
    {"core", read_cores, offsetof(struct step, core), false},
    {"data", yaml_read_text, offsetof(struct step, data), false},
    {"view", yaml_read_text, offsetof(struct step, view), false},
    {"config", yaml_read_text, offsetof(struct step, config), false},
    {"parallel", read_parallel, 0, false},
    {"stages", read_sequence, 0, false},
    {0},
};

static int settle_stage(const struct yaml_node *node, struct step *stage, struct error *err)
{
    if (stage->cost && (stage->data || stage->view || stage->config))
        return yaml_fail(node, err, "a stage has a 'cost' or a view to measure, not both");
    if (!stage->cost && !(stage->data && stage->view))
        return yaml_fail(node, err, "a stage needs a 'cost', or 'data' and 'view'");
    if (stage->view && stage->least_cost != ABSENT)
        return yaml_fail(node, err, "'least_cost' needs a 'cost'");
    if (stage->least_cost > stage->cost)
        return yaml_fail(node, err, "'least_cost' is above 'cost'");
    /* That is 0 for a view, which may come from the cache. */
    if (stage->least_cost == ABSENT)
        stage->least_cost = stage->cost;
    stage->is_pinned = stage->core != 0;
    stage->core_line = stage->is_pinned ? yaml_find(node, "core")->line : 0;
    return 0;
}

static int read_step(const struct yaml_node *node, void *target, struct error *err)
{
    struct step *step = target;
    *step = (struct step){.line = node->line, .least_cost = ABSENT};
    if (node->kind == YAML_LIST)
        return read_sequence(node, step, err);
    int rc = yaml_read_keys(node, STEP_KEYS, step, err);
    if (!rc && step->kind == STEP_STAGE)
        return settle_stage(node, step, err);
    if (!rc && node->count > 1)
        return yaml_fail(node, err, "'%s' can have no other key beside it",
                         step->kind == STEP_PARALLEL ? "parallel" : "stages");
    return rc;
}

static int read_analytic(const struct yaml_node *node, void *target, struct error *err)
{
    static const struct yaml_key keys[] = {
        {"period", read_time, offsetof(struct analytic, period), true},
        {"deadline", read_time, offsetof(struct analytic, deadline), false},
        {"stages", read_sequence, offsetof(struct analytic, root), true},
        {0},
    };
    struct analytic *analytic = target;
    analytic->name = node->key;
    int rc = yaml_read_keys(node, keys, analytic, err);
    if (!analytic->deadline)
        analytic->deadline = analytic->period;
    return rc;
}

static int read_analytics(const struct yaml_node *node, void *target, struct error *err)
{
    struct workload *workload = target;
    workload->analytic_count = node->count;
    workload->analytics =
        yaml_read_items(node, YAML_MAP, read_analytic, sizeof *workload->analytics, err);
    if (!workload->analytics)
        return error_code(err->code);
    return node->count ? 0 : yaml_fail(node, err, "'analytics' needs at least one analytic");
}

/* Ties the steps below `step` to their parents, and lists the stages. */
static int link_step(struct workload *workload, const char *name, struct step *step,
                     struct error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < step->part_count; i++) {
        struct step *part = &step->parts[i];
        part->analytic = step->analytic;
        part->parent = step;
        part->depth = step->depth + 1;
        rc = link_step(workload, name, part, err);
    }
    if (step->kind != STEP_STAGE)
        return rc;
    if (step->core > workload->cores)
        return fail(err, EINVAL, "%s:%u: there is no core %u, since 'cores' is %u", name,
                    step->core_line, step->core, workload->cores);
    if (workload->stage_count == MAX_STAGES)
        return fail(err, EINVAL, "%s:%u: a plan has at most %d stages", name, step->line,
                    MAX_STAGES);
    step->number = workload->stage_count;
    workload->stages[workload->stage_count++] = step;
    step->analytic->stage_count++;
    return 0;
}

int workload_parse(struct arena *arena, const char *name, struct text source,
                   struct workload *workload, struct error *err)
{
    static const struct yaml_key keys[] = {
        {"cores", read_cores, offsetof(struct workload, cores), true},
        {"priority", read_priority, offsetof(struct workload, priority), false},
        {"max_utilisation", read_share, offsetof(struct workload, max_utilisation), false},
        {"analytics", read_analytics, 0, true},
        {0},
    };
    *workload = (struct workload){.max_utilisation = 1};

    struct yaml_node root;
    int rc = yaml_parse(arena, name, source, &root, err);
    if (rc)
        return rc;
    root.key = root.name = "plan";
    rc = yaml_read_keys(&root, keys, workload, err);
    return rc ? rc : workload_link(workload, name, arena, err);
}

int workload_link(struct workload *workload, const char *name, struct arena *arena,
                  struct error *err)
{
    int rc =
        (workload->stages = ARENA_NEW(arena, struct step *, MAX_STAGES)) ? 0 : fail_memory(err);

    for (size_t i = 0; !rc && i < workload->analytic_count; i++) {
        struct analytic *analytic = &workload->analytics[i];
        analytic->root.analytic = analytic;
        analytic->stages = workload->stages + workload->stage_count;
        rc = link_step(workload, name, &analytic->root, err);
    }
    return rc;
}
