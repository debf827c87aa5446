#include "filters/scan.h"

#include "base/util.h"
#include "filters/stages.h"
#include "filters/usage.h"
#include "gate/clearance.h"
#include "gate/visibility.h"
#include "policy/policy.h"

/* Short rows of a wide table are padded, which must not take memory without bound. */
enum { MOST_BATCH_CELLS = 1 << 19 };

struct origin {
    const struct scan *scan;
    struct passage passage;
};

static struct scan *scan_of(struct source *source)
{
    return CONTAINER_OF(source, struct scan, source);
}

static uint32_t field_of(const struct scan *scan, uint32_t slot)
{
    return scan->fields ? scan->fields[slot] : slot;
}

static struct label_memo *memo_of(const struct batch *batch)
{
    return CONTAINER_OF(batch->labeller, struct label_memo, labeller);
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    (void)job, (void)err;
    *supply = scan_of(source)->next < scan_of(source)->end ? SUPPLY_READY : SUPPLY_ENDED;
    return 0;
}

struct slot_zones {
    struct zone_source zones;
    const struct scan *scan;
    const struct zone_source *by_field;
};

static const struct zone *zone_at(const struct zone_source *source, uint32_t slot)
{
    const struct slot_zones *zones = CONTAINER_OF(source, struct slot_zones, zones);
    if (slot >= zones->scan->slots)
        return NULL;
    uint32_t field = field_of(zones->scan, slot);
    return field == NO_FIELD ? &ZONE_OF_NULLS : zones->by_field->zone_at(zones->by_field, field);
}

static bool may_hold(const struct zone_source *source, uint32_t slot, struct text text)
{
    const struct slot_zones *zones = CONTAINER_OF(source, struct slot_zones, zones);
    return zones->by_field->may_hold(zones->by_field, field_of(zones->scan, slot), text);
}

static bool may_matter(const struct scan *scan, uint64_t block)
{
    if (!scan->hints->count && !scan->gate.raw.sources.guarded)
        return true;
    struct visibility visibility;
    gate_visibility(&scan->gate, block, &visibility);
    struct slot_zones zones = {{zone_at, may_hold}, scan, &visibility.zones};
    for (size_t i = 0; !visibility.is_blank && i < scan->hints->count; i++)
        if (!expr_may_pass(scan->hints->items[i], &zones.zones))
            return false;
    return !visibility.is_blank;
}

static void read_block(const struct scan *scan, struct task *task)
{
    struct error err;
    struct text *text = task->carried = ARENA_NEW(task->batch.arena, struct text, 1);
    if (text ? opened_read(&scan->opened, task->place.block, task->batch.arena, text, &err)
             : fail_memory(&err))
        task->fault = err;
}

static bool claim(struct source *source, struct task *task)
{
    struct scan *scan = scan_of(source);
    uint64_t from = scan->next;
    while (scan->next < scan->end && scan->next_row == 0 && !may_matter(scan, scan->next))
        scan->next++;
    if (scan->next > from)
        task->batch.job->metrics->blocks_skipped += scan->next - from;
    if (scan->next >= scan->end)
        return false;
    uint32_t left = scan->opened.table->blocks[scan->next].size - scan->next_row;
    uint32_t count = MIN(left, MOST_BATCH_CELLS / MAX(scan->slots, 1));
    task->place = (struct place){.block = scan->next, .first = scan->next_row, .count = count};
    scan->next_row = count == left ? 0 : scan->next_row + count;
    scan->next += count == left;
    if (input_is_sequential(&scan->opened.input))
        read_block(scan, task);
    return true;
}

static int fill(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err)
{
    const struct scan *scan = scan_of(source);
    const struct place *place = &task->place;
    struct batch *batch = &task->batch;
    if (!task->carried)
        read_block(scan, task);
    if (task->fault.code)
        return (*err = task->fault).code;
    struct origin *origin = ARENA_NEW(batch->arena, struct origin, 1);
    if (!origin)
        return fail_memory(err);
    origin->scan = scan;
    int rc = gate_pass(&scan->gate, place->block, *(struct text *)task->carried, place->first,
                       place->count, batch->job, batch->arena, &origin->passage, err);
    if (rc || (rc = pipeline_begin_batch(pipeline, task, 0, err)))
        return rc;
    batch->size = origin->passage.size;
    batch->count = origin->passage.count;
    batch->rows = origin->passage.rows;
    batch->origin = origin;
    if (!batch->labeller || (rc = batch_add_labels(batch, &batch->row_labels, err)))
        return rc;
    return gate_row_labels(&origin->passage, memo_of(batch), batch->row_labels, err);
}

int scan_make_column(const struct producer *producer, struct batch *batch, uint32_t slot,
                     struct column *column, struct error *err)
{
    (void)producer;
    struct origin *origin = batch->origin;
    uint32_t field = field_of(origin->scan, slot);
    if (field == NO_FIELD) {
        for (uint32_t i = 0; i < batch->count; i++)
            column->cells[batch->rows[i]] = EMPTY_CELL;
        return 0;
    }
    int rc = gate_column(&origin->passage, field, batch->rows, batch->count, column, err);
    if (rc || !batch->labeller)
        return rc;
    return gate_cell_labels(&origin->passage, field, memo_of(batch), &column->labels, err);
}

/* NO_FIELD if something else makes the slot. */
static uint32_t field_behind(const struct batch *batch, uint32_t slot)
{
    if (batch->producers[slot]->make != scan_make_column)
        return NO_FIELD;
    return field_of(((const struct origin *)batch->origin)->scan, slot);
}

int scan_make_span(struct batch *batch, const struct schema *fields, char separator,
                   const struct column **span, uint32_t *width, struct error *err)
{
    const struct origin *origin = batch->origin;
    const uint32_t first = field_behind(batch, fields->fields[0].slot);
    uint32_t run = 0;
    while (first != NO_FIELD && run < fields->count &&
           field_behind(batch, fields->fields[run].slot) == first + run &&
           gate_may_span(&origin->passage, first + run, separator))
        run++;
    if (!(*width = run < 2 ? 0 : run))
        return 0;
    struct column *column = ARENA_NEW(batch->arena, struct column, 1);
    if (!column || !(column->cells = arena_alloc(batch->arena, batch->size * sizeof(struct cell))))
        return fail_memory(err);
    gate_span(&origin->passage, first, run, batch->rows, batch->count, column->cells);
    *span = column;
    return 0;
}

static int make_subjects(const struct producer *producer, struct batch *batch, uint32_t slot,
                         struct column *column, struct error *err)
{
    (void)producer, (void)slot;
    struct origin *origin = batch->origin;
    return gate_subjects(&origin->passage, batch->rows, batch->count, column->cells, err);
}

int scan_add_subject(struct pipeline *pipeline, struct error *err)
{
    static const struct producer SUBJECTS = {.make = make_subjects};
    pipeline->has_subject = true;
    return pipeline_add_slot(pipeline, &SUBJECTS, &pipeline->subject, err);
}

int hints_add(struct hints *hints, struct arena *arena, const struct expr *condition,
              struct error *err)
{
    hints->items = arena_extend(arena, hints->items, hints->count, sizeof(void *));
    if (!hints->items)
        return fail_memory(err);
    hints->items[hints->count++] = condition;
    return 0;
}

static int hint(struct source *source, const struct expr *condition, struct error *err)
{
    return hints_add(scan_of(source)->hints, scan_of(source)->arena, condition, err);
}

static int count(struct source *source, struct job *job, uint64_t *rows, struct error *err)
{
    struct scan *scan = scan_of(source);
    int rc = row_counts_take(scan, job, &scan->row_counts, err);
    *rows = 0;
    for (uint64_t block = 0; !rc && block < scan->end; block++)
        *rows += scan->row_counts[block];
    return rc;
}

static int narrow(struct source *source, struct job *job, uint64_t first, uint64_t *left_out,
                  struct error *err)
{
    (void)job, (void)err;
    struct scan *scan = scan_of(source);
    for (*left_out = 0;
         scan->next < scan->end && *left_out + scan->row_counts[scan->next] <= first;)
        *left_out += scan->row_counts[scan->next++];
    return 0;
}

int scan_over(struct plan *plan, const struct opened *opened, const struct target *target,
              struct arena *arena, struct table_entry *entry, struct job *job, struct scan **made,
              struct error *err)
{
    struct scan *scan = *made = ARENA_NEW(arena, struct scan, 1);
    if (!scan || !(scan->hints = ARENA_NEW(arena, struct hints, 1)))
        return fail_memory(err);
    const struct table *table = opened->table;
    scan->opened = *opened;
    scan->source = (struct source){refill,
                                   claim,
                                   fill,
                                   hint,
                                   count,
                                   narrow,
                                   {.make = scan_make_column},
                                   .replays = !input_is_sequential(&scan->opened.input)};
    scan->arena = arena;
    scan->entry = entry;
    scan->slots = table->layout.form.dialect.fields;
    scan->end = table->facts.block_count;
    scan->key_digest = plan->reader->policy->key_digest;
    struct clearance clearance;
    int rc = clearance_get(plan, target, entry, job, &clearance, err);
    return rc ? rc : gate_open(&scan->gate, arena, table, &entry->spec, &clearance, err);
}

int scan_new(struct plan *plan, const struct target *target, struct arena *arena,
             struct table_entry *entry, struct job *job, struct scan **scan, struct error *err)
{
    struct opened *opened = ARENA_NEW(arena, struct opened, 1);
    int rc = opened ? opened_get(opened, arena, plan->engine, plan->reader, entry, job, err)
                    : fail_memory(err);
    if (!rc && opened->table->facts.fault.code)
        return (*err = opened->table->facts.fault).code;
    return rc ? rc : scan_over(plan, opened, target, arena, entry, job, scan, err);
}

struct scan *scan_of_pipeline(const struct pipeline *pipeline)
{
    return pipeline->source->fill == fill ? scan_of(pipeline->source) : NULL;
}

const struct scan *scan_of_batch(const struct batch *batch)
{
    const struct origin *origin = batch->origin;
    return origin && batch->producers[0]->make == scan_make_column ? origin->scan : NULL;
}

int scan_open(struct plan *plan, struct table_entry *entry, struct pipeline **pipeline,
              struct error *err)
{
    struct scan *scan;
    int rc = scan_new(plan, plan->target, &plan->arena, entry, plan->job, &scan, err);
    if (rc ||
        (rc = pipeline_open(&plan->arena, plan->labels, &scan->source, scan->slots, pipeline, err)))
        return rc;
    (*pipeline)->schema = scan->gate.schema;
    (*pipeline)->label = plan->labels ? gate_table_label(&scan->gate, plan->labels) : LABEL_PUBLIC;
    (*pipeline)->is_lines = scan->opened.table->layout.form.dialect.is_lines;
    plan->verbatim = scan->gate.raw.sources.guarded ? NULL : scan->opened.table;
    scan_add_notes(scan, NULL, plan);
    plan_step(plan, "read %s, keeping the rows and cells that you may see", entry->path);
    struct members members = {0};
    rc = usage_add_member(plan, &members, NULL, scan, err);
    return rc ? rc : usage_add_source(plan, *pipeline, &members, err);
}
