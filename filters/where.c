/* `where` and `having`. A row that cannot be judged goes on with a doubt, since a later condition
 * may drop it yet: so conditions give the same answer in any order. */
#include "base/util.h"
#include "filters/stages.h"

struct where {
    struct stage stage;
    struct expr *condition;
};

static int filter(struct stage *stage, struct task *task, struct error *err)
{
    const struct expr *condition = CONTAINER_OF(stage, struct where, stage)->condition;
    int rc = expr_filter(condition, &task->batch, err);
    for (uint32_t i = 0; !rc && i < condition->slot_count; i++)
        rc = batch_label_rows(&task->batch, condition->slots[i], err);
    return rc;
}

int where_add(struct plan *plan, const struct plan_node *node, struct pipeline **rows,
              struct error *err)
{
    struct pipeline *pipeline = *rows;
    struct where *where = ARENA_NEW(pipeline->arena, struct where, 1);
    if (!where)
        return fail_memory(err);
    struct expr_scope scope = plan_scope(plan, pipeline);
    if (node->kind == PLAN_HAVING)
        scope.calls = group_calls(pipeline);
    int rc = expr_parse_condition(pipeline->arena, node->condition, &scope, &where->condition, err);
    if (rc)
        return rc;
    where->stage.run = filter;
    where->stage.takes_deferred_errors = true;
    pipeline_use(pipeline, where->condition);
    pipeline_add_stage(pipeline, &where->stage);
    return pipeline_hint(pipeline, where->condition, err);
}
