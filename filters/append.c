/* `union`: the rows of one pipeline and then those of another, with columns matched by name. */
#include "base/limits.h"
#include "base/util.h"
#include "filters/relay.h"
#include "filters/stages.h"
#include "filters/types.h"
#include "filters/usage.h"

struct append_side {
    struct stage pack;
    struct relay relay;
    struct pipeline *rows;
    struct record_shape shape;
    uint32_t *from, *to; /* for each cell of a record: its slot there, and here */
};

struct append {
    struct source source;
    struct pipeline *output;
    struct append_side sides[2], *side;
    const char *name;
    size_t claimed;
};

/* The label of a side's table or view goes with its rows. */
static int pack(struct stage *stage, struct task *task, struct error *err)
{
    const struct append_side *side = CONTAINER_OF(stage, struct append_side, pack);
    struct batch *batch = &task->batch;
    int rc = side->rows->label ? batch_add_labels(batch, &batch->row_labels, err) : 0;
    for (uint32_t i = 0; !rc && side->rows->label && i < batch->count; i++) {
        label_id *label = &batch->row_labels[batch->rows[i]];
        *label = labels_join(batch->labeller, *label, side->rows->label);
    }
    return rc ? rc : relay_pack(&side->shape, side->from, task, err);
}

static void keep_used(struct append_side *side, const struct pipeline *output)
{
    uint32_t kept = 0;
    for (uint32_t c = 0; c < side->shape.count; c++) {
        if (output->used[side->to[c]]) {
            side->rows->used[side->from[kept] = side->from[c]] = true;
            side->to[kept++] = side->to[c];
        }
    }
    side->shape.count = kept;
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct append *append = CONTAINER_OF(source, struct append, source);
    for (int i = 0; !append->side && i < 2; i++)
        keep_used(&append->sides[i], append->output);
    append->side = append->side ? append->side : append->sides;
    append->claimed = 0;
    int rc = relay_run(&append->side->relay, job, supply, err);
    if (!rc && *supply == SUPPLY_ENDED && append->side == append->sides)
        rc = relay_run(&(++append->side)->relay, job, supply, err);
    return rc && append->side != append->sides
               ? fail_within(err, "union: %s", text_shown(text_of(append->name)).string)
               : rc;
}

static bool claim(struct source *source, struct task *task)
{
    struct append *append = CONTAINER_OF(source, struct append, source);
    return (task->carried = (void *)relay_chunk(&append->side->relay, append->claimed++));
}

static int fill(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err)
{
    const struct relay_chunk *chunk = task->carried;
    const char **records = arena_alloc(task->batch.arena, chunk->count * sizeof *records);
    task->carried = NULL;
    if (!records)
        return fail_memory(err);
    for (uint64_t row = 0; row < chunk->count; row++)
        records[row] = relay_record(chunk, row);
    return records_fill(&CONTAINER_OF(source, struct append, source)->side->shape, records,
                        (uint32_t)chunk->count, pipeline, task, err);
}

/* Gives the column of `all` that a side's own goes to. */
static int match_column(struct pipeline *output, struct schema *all, const struct field *own,
                        uint32_t position, uint32_t *slot, struct error *err)
{
    const struct field *known = schema_find_near(all, own->name, position);
    if (known && memcmp(&known->type, &own->type, sizeof own->type) != 0)
        all->fields[known - all->fields].type = (struct column_type){0};
    if (known)
        return *slot = known->slot, 0;
    if (all->count == MAX_COLUMNS)
        return fail(err, E2BIG, "more than %d columns", MAX_COLUMNS);
    int rc = pipeline_add_slot(output, &output->source->producer, slot, err);
    return rc ? rc : schema_add_like(all, output->arena, own, *slot, err);
}

static int add_side(struct plan *plan, struct pipeline *output, struct append_side *side,
                    struct error *err)
{
    struct schema own = side->rows->schema;
    const struct schema *calls = &side->rows->calls;
    const uint32_t count = own.count + calls->count;
    side->pack.run = pack;
    side->from = ARENA_NEW(&plan->arena, uint32_t, count);
    side->to = ARENA_NEW(&plan->arena, uint32_t, count);
    side->shape = (struct record_shape){count, side->to, plan->labels != NULL};
    int rc =
        side->from && side->to ? schema_make_unique(&own, &plan->arena, err) : fail_memory(err);
    for (uint32_t c = 0; !rc && c < count; c++) {
        const struct field *field = c < own.count ? &own.fields[c] : &calls->fields[c - own.count];
        side->from[c] = field->slot;
        if (!(rc = match_column(output, c < own.count ? &output->schema : &output->calls, field, c,
                                &side->to[c], err)))
            rc = usage_carry(plan, side->rows, &field->slot, output, side->to[c], 1, err);
    }
    if (plan->labels)
        output->absence_label =
            label_both(plan->labels, output->absence_label,
                       label_both(plan->labels, side->rows->label, side->rows->absence_label));
    pipeline_add_stage(side->rows, &side->pack);
    return rc ? rc : relay_open(&side->relay, plan, side->rows, err);
}

int append_add(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
               struct error *err)
{
    const struct shown name = text_shown(text_of(node->join.name));
    struct pipeline *ours = *pipeline, *theirs;
    plan_step(plan, "go on with these rows:");
    if (plan_wire(plan, node->branches[0], &theirs, err))
        return fail_within(err, "%s", name.string);
    plan_step(plan, "(end of the rows of %s)", name.string);
    if (!ours->slots || !theirs->slots) /* an empty file */
        return *pipeline = ours->slots ? ours : theirs, 0;
    struct append *append = ARENA_NEW(&plan->arena, struct append, 1);
    if (!append)
        return fail_memory(err);
    *append = (struct append){{refill, claim, fill, .producer = RECORD_PRODUCER},
                              .sides = {{.rows = ours}, {.rows = theirs}},
                              .name = node->join.name};
    int rc = pipeline_open(&plan->arena, plan->labels, &append->source, 0, &append->output, err);
    for (int i = 0; !rc && i < 2; i++)
        rc = add_side(plan, append->output, &append->sides[i], err);
    if (rc)
        return rc;
    types_forget_origins(&append->output->schema);
    append->output->is_lines = ours->is_lines && theirs->is_lines;
    *pipeline = append->output;
    return 0;
}
