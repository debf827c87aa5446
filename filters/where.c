/* `where` and `having`. A row that cannot be judged goes on with a doubt, since a later condition
 * may drop it yet: so conditions give the same answer in any order. */
#include "base/util.h"
#include "expr/parse.h"
#include "filters/stages.h"

struct where {
    struct stage stage;
    struct expr *condition;
};

static int filter(struct stage *stage, struct task *task, struct error *err)
{
    const struct expr *condition = CONTAINER_OF(stage, struct where, stage)->condition;
    uint32_t count;
    const uint32_t *slots = expr_slots(condition, &count);
    int rc = expr_filter(condition, &task->batch, err);
    for (uint32_t i = 0; !rc && i < count; i++)
        rc = batch_label_rows(&task->batch, slots[i], err);
    return rc;
}

int where_add_with_calls(struct plan *plan, struct pipeline *pipeline, const char *condition,
                         const struct schema *calls, struct error *err)
{
    struct where *where = ARENA_NEW(pipeline->arena, struct where, 1);
    if (!where)
        return fail_memory(err);
    struct expr_scope scope = plan_scope(plan, &pipeline->schema);
    int rc =
        expr_parse_with_calls(pipeline->arena, condition, &scope, calls, &where->condition, err);
    if (rc)
        return rc;
    where->stage.run = filter;
    where->stage.takes_deferred_errors = true;
    pipeline_use(pipeline, where->condition);
    pipeline_add_stage(pipeline, &where->stage);
    return pipeline_hint(pipeline, where->condition, err);
}

int where_add(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
              struct error *err)
{
    return where_add_with_calls(plan, *pipeline, node->condition, NULL, err);
}
