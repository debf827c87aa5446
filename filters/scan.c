#include "filters/scan.h"

#include <stdio.h>

#include "base/util.h"
#include "filters/stages.h"
#include "filters/usage.h"
#include "query/identity.h"

struct origin {
    const struct scan *scan;
    struct passage *passage;
};

static struct scan *scan_of(struct source *source)
{
    return CONTAINER_OF(source, struct scan, source);
}

static uint32_t field_of(const struct scan *scan, uint32_t slot)
{
    return scan->fields ? scan->fields[slot] : slot;
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    (void)job, (void)err;
    *supply = secure_has_more(scan_of(source)->secure) ? SUPPLY_READY : SUPPLY_ENDED;
    return 0;
}

static void fetch(const struct scan *scan, struct task *task)
{
    struct ticket ticket = {task->place.block, task->place.first, task->place.count};
    struct passage *passage;
    struct error err;
    if (secure_fetch(scan->secure, ticket, task->batch.arena, &passage, &err))
        task->fault = err;
    else
        task->carried = passage;
}

static bool claim(struct source *source, struct task *task)
{
    struct scan *scan = scan_of(source);
    struct wanted wanted = {scan->hints->items, scan->hints->count, scan->fields, scan->slots,
                            scan->constants};
    struct ticket ticket;
    if (!secure_claim(scan->secure, &wanted, task->batch.job, &ticket))
        return false;
    task->place =
        (struct place){.block = ticket.number, .first = ticket.first, .count = ticket.count};
    if (scan->facts->is_sequential)
        fetch(scan, task);
    return true;
}

static int fill(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err)
{
    const struct scan *scan = scan_of(source);
    struct batch *batch = &task->batch;
    if (!task->carried && !task->fault.code)
        fetch(scan, task);
    if (task->fault.code)
        return (*err = task->fault).code;
    struct origin *origin = ARENA_NEW(batch->arena, struct origin, 1);
    if (!origin)
        return fail_memory(err);
    *origin = (struct origin){scan, task->carried};
    int rc = pipeline_begin_batch(pipeline, task, 0, err);
    if (rc || (rc = secure_select(origin->passage, batch, err)))
        return rc;
    batch->origin = origin;
    if (!batch->labeller || (rc = batch_add_labels(batch, &batch->row_labels, err)))
        return rc;
    return gate_row_labels(origin->passage, label_memo_of(batch), batch->row_labels, err);
}

static int make_column(const struct producer *producer, struct batch *batch, uint32_t slot,
                       struct column *column, struct error *err)
{
    (void)producer;
    struct origin *origin = batch->origin;
    uint32_t field = field_of(origin->scan, slot);
    if (field == NO_FIELD) {
        batch_fill(batch, origin->scan->constants ? origin->scan->constants[slot].cell : EMPTY_CELL,
                   column->cells);
        return 0;
    }
    int rc = gate_column(origin->passage, field, batch->rows, batch->count, column, err);
    if (rc || !batch->labeller)
        return rc;
    return gate_cell_labels(origin->passage, field, label_memo_of(batch), &column->labels, err);
}

static int make_numbers(const struct producer *producer, struct batch *batch, uint32_t slot,
                        const struct numbers **numbers, struct error *err)
{
    (void)producer;
    struct origin *origin = batch->origin;
    uint32_t field = field_of(origin->scan, slot);
    return field == NO_FIELD ? 0 : gate_numbers(origin->passage, field, batch, numbers, err);
}

static int make_dictionary(const struct producer *producer, struct batch *batch, uint32_t slot,
                           const struct dictionary **dictionary, struct error *err)
{
    (void)producer;
    struct origin *origin = batch->origin;
    uint32_t field = field_of(origin->scan, slot);
    return field == NO_FIELD ? 0 : gate_dictionary(origin->passage, field, batch, dictionary, err);
}

const struct producer SCAN_PRODUCER = {make_column, false, make_numbers, make_dictionary};

/* NO_FIELD if something else makes the slot. */
static uint32_t field_behind(const struct batch *batch, uint32_t slot)
{
    if (batch->producers[slot]->make != make_column)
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
           gate_may_span(origin->passage, first + run))
        run++;
    *width = MAX(run, 1);
    *span = NULL;
    if (run < 2)
        return 0;
    struct column *column = ARENA_NEW(batch->arena, struct column, 1);
    if (!column)
        return fail_memory(err);
    int rc = gate_span(origin->passage, first, run, separator, batch->rows, batch->count,
                       &column->cells, err);
    *span = column->cells ? column : NULL;
    return rc;
}

static int make_subjects(const struct producer *producer, struct batch *batch, uint32_t slot,
                         struct column *column, struct error *err)
{
    (void)producer, (void)slot;
    struct origin *origin = batch->origin;
    return gate_subjects(origin->passage, batch->rows, batch->count, column->cells, err);
}

int scan_add_subject(struct pipeline *pipeline, struct error *err)
{
    static const struct producer SUBJECTS = {.make = make_subjects};
    pipeline->has_subject = true;
    return pipeline_add_slot(pipeline, &SUBJECTS, &pipeline->subject, err);
}

static int make_files(const struct producer *producer, struct batch *batch, uint32_t slot,
                      struct column *column, struct error *err)
{
    (void)producer, (void)slot, (void)err;
    const char *path = ((const struct origin *)batch->origin)->scan->entry->path;
    batch_fill(batch, (struct cell){path, (uint32_t)strlen(path), 0}, column->cells);
    return 0;
}

int scan_add_file(struct pipeline *pipeline, struct error *err)
{
    static const struct producer FILES = {.make = make_files};
    uint32_t slot;
    int rc = pipeline_add_slot(pipeline, &FILES, &slot, err);
    return rc ? rc : schema_add(&pipeline->calls, pipeline->arena, FILE_CALL, slot, err);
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
    int rc = secure_count(scan->secure, job, &scan->row_counts, err);
    *rows = 0;
    for (uint64_t number = 0; !rc && number < scan->facts->numbers; number++)
        *rows += scan->row_counts[number];
    return rc;
}

static int narrow(struct source *source, struct job *job, uint64_t first, uint64_t *left_out,
                  struct error *err)
{
    (void)job, (void)err;
    *left_out = secure_skip(scan_of(source)->secure, scan_of(source)->row_counts, first);
    return 0;
}

int scan_over(struct plan *plan, const struct opened *opened, const struct target *target,
              struct arena *arena, struct table_entry *entry, struct job *job, struct scan **made,
              struct error *err)
{
    struct scan *scan = *made = ARENA_NEW(arena, struct scan, 1);
    if (!scan || !(scan->hints = ARENA_NEW(arena, struct hints, 1)))
        return fail_memory(err);
    struct security_context context = target_context(plan->reader, target);
    struct consent_uses consents = {&plan->consents, &plan->arena, &plan->notes, target->follows};
    int rc = secure_open(opened, &context, &consents, entry, arena, job, &scan->secure, err);
    if (rc)
        return rc;
    scan->facts = secure_facts(scan->secure);
    scan->source = (struct source){refill, claim,  fill,          hint,
                                   count,  narrow, SCAN_PRODUCER, .replays = scan->facts->replays};
    scan->arena = arena;
    scan->entry = entry;
    scan->slots = scan->facts->is_keyed && !scan->facts->schema.count ? 0 : scan->facts->fields;
    bool has_renewed = target->follows && entry->consents.state != CONSENTS_UNUSED;
    return has_renewed ? releases_renew(plan, job, err) : 0;
}

int scan_new(struct plan *plan, const struct target *target, struct arena *arena,
             struct table_entry *entry, struct job *job, struct scan **scan, struct error *err)
{
    const struct opened *opened;
    int rc = secure_table_open(plan->engine, plan->reader, entry, arena, job, &opened, err);
    return rc ? rc : scan_over(plan, opened, target, arena, entry, job, scan, err);
}

int clearance_renew(struct plan *plan, struct job *job, struct error *err)
{
    int rc = consent_uses_renew(plan->consents, job, err);
    return rc ? rc : releases_renew(plan, job, err);
}

void scan_add_notes(const struct scan *scan, const char *name, struct plan *plan)
{
    char prefix[sizeof(struct shown) + 2] = "";
    if (name)
        snprintf(prefix, sizeof prefix, "%s: ", text_shown(text_of(name)).string);
    secure_add_notes(scan->secure, prefix, &plan->notes);
    plan->hides |= scan->facts->may_hide;
}

void scan_note_left_out(const char *name, struct plan *plan)
{
    buf_printf(&plan->notes, "%s: left out, since it is plain lines among tables\n",
               text_shown(text_of(name)).string);
}

struct scan *scan_of_pipeline(const struct pipeline *pipeline)
{
    return pipeline->source->fill == fill ? scan_of(pipeline->source) : NULL;
}

const struct scan *scan_of_batch(const struct batch *batch)
{
    const struct origin *origin = batch->origin;
    return origin && batch->producers[0]->make == make_column ? origin->scan : NULL;
}

int scan_open(struct plan *plan, struct table_entry *entry, struct pipeline **pipeline,
              struct error *err)
{
    struct scan *scan;
    int rc = scan_new(plan, plan->target, &plan->arena, entry, plan->job, &scan, err);
    if (rc ||
        (rc = pipeline_open(&plan->arena, plan->labels, &scan->source, scan->slots, pipeline, err)))
        return rc;
    (*pipeline)->schema = scan->facts->schema;
    (*pipeline)->label =
        plan->labels ? secure_table_label(scan->secure, plan->labels) : LABEL_PUBLIC;
    (*pipeline)->is_lines = scan->facts->is_lines;
    plan->verbatim = scan->facts->verbatim;
    scan_add_notes(scan, NULL, plan);
    plan_step(plan, "read %s, keeping the rows and cells that you may see", entry->path);
    struct members members = {0};
    rc = usage_add_member(plan, &members, NULL, scan, err);
    return rc ? rc : usage_add_source(plan, *pipeline, &members, err);
}
