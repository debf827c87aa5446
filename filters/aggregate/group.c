/* `group` and `agg`: the last stage of one pipeline, and the source of the next. The aggregates
 * that only `having` calls have slots there too, but no headings. */
#include "base/util.h"
#include "filters/aggregate/min_group.h"
#include "filters/aggregate/time_buckets.h"
#include "filters/scan.h"
#include "filters/stages.h"

struct group {
    struct stage stage;
    struct source source;
    struct pipeline *input;
    struct quota *disk;
    struct group_layout layout;
    struct schema schema;      /* of the output */
    struct schema calls;       /* of `having`, each named by its text */
    struct grouping *grouping; /* whose records are being read; gone at the next refill */
    bool has_run;
    uint32_t own_slots;                /* of the output; min_group adds more */
    struct time_buckets *time_buckets; /* these two only if it follows */
    struct timing timing;
    uint32_t timed_key; /* the output's slot for the bucket */
};

static int take_rows(struct stage *stage, struct task *task, struct error *err)
{
    struct group *group = CONTAINER_OF(stage, struct group, stage);
    int rc = grouping_prepare(&group->layout, &task->batch, err);
    return rc ? rc : grouping_add(group->grouping, task, err);
}

static void close_grouping(void *context)
{
    struct group *group = context;
    grouping_close(group->grouping);
    group->grouping = NULL;
}

/* Whether it only counts all the rows of a table, which the index has done. */
static bool only_counts(const struct group *group)
{
    const struct group_layout *layout = &group->layout;
    bool does = !layout->key_count && !layout->labels && scan_of_pipeline(group->input) &&
                group->input->stages == &group->stage;
    for (uint32_t a = 0; does && a < layout->aggregate_count; a++)
        does = layout->aggregates[a].slot == NO_SLOT;
    return does;
}

static int take_input(struct group *group, struct job *job, struct error *err)
{
    struct pipeline *input = group->input;
    uint64_t rows;
    int rc = 0;
    if (!input->ended && only_counts(group))
        return (rc = input->source->count(input->source, job, &rows, err))
                   ? rc
                   : grouping_add_count(group->grouping, rows, err);
    while (!rc && !input->ended)
        rc = pipeline_run(input, job, err);
    return rc;
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct group *group = CONTAINER_OF(source, struct group, source);
    *supply = group->has_run ? SUPPLY_ENDED : SUPPLY_READY;
    if (group->has_run) {
        close_grouping(group);
        return 0;
    }
    group->has_run = true;
    int rc = grouping_open(&group->layout, group->disk, job->memory, &group->grouping, err);
    if (!rc)
        rc = take_input(group, job, err);
    if (!rc)
        rc = grouping_finish(group->grouping, 0, NULL, job, err);
    if (rc)
        close_grouping(group);
    return rc;
}

static int refill_time_buckets(struct source *source, struct job *job, enum supply *supply,
                               struct error *err)
{
    struct group *group = CONTAINER_OF(source, struct group, source);
    close_grouping(group);
    return time_buckets_next(group->time_buckets, job, &group->grouping, supply, err);
}

static bool claim(struct source *source, struct task *task)
{
    struct group *group = CONTAINER_OF(source, struct group, source);
    const char **records = NULL;
    int rc = grouping_take(group->grouping, task->batch.arena, &records, &task->place.count,
                           &task->fault);
    task->carried = records;
    return rc || task->place.count;
}

static int fill(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err)
{
    struct record_shape shape = grouping_shape(&CONTAINER_OF(source, struct group, source)->layout);
    return records_fill(&shape, task->carried, task->place.count, pipeline, task, err);
}

static bool is_position(struct text item)
{
    uint64_t position;
    return text_to_count(item, &position);
}

/* Gives the slot and heading of one item of `group`. A heading wins over any other reading. */
static int find_key(struct plan *plan, struct pipeline *pipeline, const struct query_term *term,
                    struct field *key, struct error *err)
{
    const struct field *field;
    if (cols_find(pipeline, term->whole, &field, err) == 0) {
        *key = *field;
        return 0;
    }
    if (!term->whole.len || is_position(term->whole))
        return error_code(err->code);
    key->name = term->name ? term->name : term->expression;
    return let_slot(plan, pipeline, term->expression, &key->slot, err);
}

static int append_key(struct group *group, uint32_t slot, struct error *err)
{
    struct group_layout *layout = &group->layout;
    layout->keys =
        arena_extend(group->input->arena, layout->keys, layout->key_count, sizeof(uint32_t));
    if (!layout->keys)
        return fail_memory(err);
    layout->keys[layout->key_count++] = slot;
    group->input->used[slot] = true;
    return 0;
}

static int add_key(struct plan *plan, struct group *group, const struct query_term *term,
                   struct error *err)
{
    struct field key = {0};
    int rc = find_key(plan, group->input, term, &key, err);
    if (rc || (rc = append_key(group, key.slot, err)))
        return rc;
    return schema_add_like(&group->schema, &plan->arena, &key, group->schema.count, err);
}

/* Whether the slot holds a call of bucket(), or the bucket of a group before this one. */
static bool find_timing(const struct pipeline *pipeline, uint32_t slot, struct timing *timing)
{
    *timing = (struct timing){.slot = slot, .call = let_expression(pipeline, slot)};
    if (timing->call)
        return expr_is_bucket(timing->call, &timing->width);
    if (pipeline->source->refill != refill_time_buckets)
        return false;
    const struct group *inner = CONTAINER_OF(pipeline->source, struct group, source);
    timing->width = inner->timing.width;
    return slot == inner->timed_key;
}

/* The start of each row's bucket becomes one more key, which has no heading. */
static int add_time_buckets(struct plan *plan, struct group *group, struct error *err)
{
    struct group_layout *layout = &group->layout;
    while (group->timed_key < layout->key_count &&
           !find_timing(group->input, layout->keys[group->timed_key], &group->timing))
        group->timed_key++;
    if (group->timed_key == layout->key_count)
        return fail(err, EINVAL,
                    "follow needs a group on a time bucket of fixed width, as in "
                    "group=bucket(at,'1m'); no other group is ever complete");
    layout->is_timed = true;
    group->source.refill = refill_time_buckets;
    uint32_t slot;
    int rc = time_buckets_add(plan, group->input, layout, &group->timing, &group->time_buckets,
                              &slot, err);
    return rc ? rc : append_key(group, slot, err);
}

/* A formula gets its slot once there is a pipeline of groups. */
static int add_aggregate(struct plan *plan, struct group *group, const struct query_aggregate *call,
                         struct error *err)
{
    struct aggregate aggregate;
    if (call->function == AGG_FORMULA)
        return schema_add(&group->schema, &plan->arena, call->heading, NO_SLOT, err);
    int rc = aggregate_bind(plan, group->input, call, &aggregate, err);
    if (rc || (rc = layout_add(&group->layout, group->input, aggregate, err)))
        return rc;
    uint32_t slot = grouping_shape(&group->layout).count - 1;
    return call->heading ? schema_add(&group->schema, &plan->arena, call->heading, slot, err)
                         : schema_add(&group->calls, &plan->arena, call->call, slot, err);
}

/* Whether some item of `agg` is this one, or is a formula that calls it. */
static bool is_in_agg(const struct query_aggregates *aggregates, size_t number)
{
    while (number < aggregates->count && !aggregates->items[number].heading)
        number++;
    return number < aggregates->count;
}

static int add_items(struct plan *plan, struct group *group, const struct plan_group *items,
                     struct error *err)
{
    for (size_t i = 0; i < items->key_count; i++)
        if (add_key(plan, group, &items->keys[i], err))
            return fail_within(err, "group");
    if (plan->target->follows && add_time_buckets(plan, group, err))
        return error_code(err->code);
    for (size_t i = 0; i < items->aggregates.count; i++)
        if (add_aggregate(plan, group, &items->aggregates.items[i], err))
            return fail_within(err, "%s", is_in_agg(&items->aggregates, i) ? "agg" : "having");
    group->own_slots = grouping_shape(&group->layout).count;
    if (plan->target->min_group && min_group_count(plan, group->input, &group->layout, err))
        return error_code(err->code);
    return schema_make_unique(&group->schema, &plan->arena, err);
}

/* Each can use the keys, and the items before it. */
static int add_formulas(struct plan *plan, const struct group *group,
                        const struct plan_group *items, struct pipeline *groups, struct error *err)
{
    struct schema before = groups->schema;
    before.count = (uint32_t)items->key_count;
    struct expr_scope scope = plan_scope(plan, groups);
    scope.schema = &before;
    scope.calls = group->calls;
    for (size_t i = 0; i < items->aggregates.count; i++) {
        const struct query_aggregate *item = &items->aggregates.items[i];
        if (item->function == AGG_FORMULA &&
            let_slot_in(&scope, groups, item->call, &before.fields[before.count].slot, err))
            return fail_within(err, "agg");
        before.count += item->heading != NULL;
    }
    return 0;
}

static struct group *new_group(struct plan *plan, struct pipeline *input)
{
    struct group *group = ARENA_NEW(&plan->arena, struct group, 1);
    if (group)
        *group = (struct group){
            .stage.run = take_rows,
            .source = {.refill = refill, .claim = claim, .fill = fill, .producer = RECORD_PRODUCER},
            .input = input,
            .disk = &engine_share(plan->engine, plan->reader->uid)->disk,
            .layout = {.labels = input->labels,
                       .label = input->label,
                       .bad_is_null = plan->target->bad_is_null}};
    return group;
}

static int open_groups(struct plan *plan, struct group *group, struct pipeline **pipeline,
                       struct error *err)
{
    struct pipeline *input = group->input;
    layout_settle(&group->layout);
    if (input->labels && !group->layout.key_count) /* it has a row even for no rows */
        group->layout.label = label_both(input->labels, input->label, input->absence_label);
    int rc = arena_defer(&plan->arena, close_grouping, group, err);
    if (rc || (rc = pipeline_open(&plan->arena, input->labels, &group->source,
                                  grouping_shape(&group->layout).count, pipeline, err)))
        return rc;
    if (!group->time_buckets)
        pipeline_add_stage(input, &group->stage);
    (*pipeline)->schema = group->schema;
    (*pipeline)->label = input->label;
    (*pipeline)->absence_label = input->absence_label;
    return 0;
}

int group_add(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
              struct error *err)
{
    struct group *group = new_group(plan, *pipeline);
    if (!group)
        return fail_memory(err);
    group->layout.has_min_group = plan->target->min_group != 0;
    int rc = add_items(plan, group, &node->group, err);
    if (rc || (rc = open_groups(plan, group, pipeline, err)) ||
        (plan->target->min_group &&
         (rc = min_group_require(plan, *pipeline, &group->layout, group->own_slots, err))))
        return rc;
    return add_formulas(plan, group, &node->group, *pipeline, err);
}

int group_totals(struct plan *plan, const struct aggregate *aggregates, uint32_t count,
                 struct pipeline **pipeline, struct error *err)
{
    struct group *group = new_group(plan, *pipeline);
    int rc = group ? 0 : fail_memory(err);
    for (uint32_t a = 0; !rc && a < count; a++)
        rc = layout_add(&group->layout, group->input, aggregates[a], err);
    return rc ? rc : open_groups(plan, group, pipeline, err);
}

struct schema group_calls(const struct pipeline *groups)
{
    return CONTAINER_OF(groups->source, struct group, source)->calls;
}
