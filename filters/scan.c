#include "filters/scan.h"

#include "base/util.h"
#include "filters/stages.h"
#include "policy/sight.h"

/* Short rows of a wide table are padded, which must not take memory without bound. */
enum { MOST_BATCH_CELLS = 1 << 19 };

static struct scan *scan_of(struct source *source)
{
    return CONTAINER_OF(source, struct scan, source);
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    (void)job, (void)err;
    *supply = scan_of(source)->next < scan_of(source)->end ? SUPPLY_READY : SUPPLY_ENDED;
    return 0;
}

static bool may_matter(const struct scan *scan, uint64_t block)
{
    if (!scan->hint_count && !scan->gate.raw.marks.guarded)
        return true;
    struct sight sight;
    gate_sight(&scan->gate, block, &sight);
    for (size_t i = 0; !sight.is_blank && i < scan->hint_count; i++)
        if (!expr_may_pass(scan->hints[i], &sight.zones))
            return false;
    return !sight.is_blank;
}

static void size_place(const struct scan *scan, struct place *place)
{
    const struct table *table = scan->opened.table;
    place->count = MIN(table->blocks[place->block].size - place->first,
                       MOST_BATCH_CELLS / table->layout.form.dialect.fields);
}

static bool claim(struct source *source, struct pass *pass)
{
    struct scan *scan = scan_of(source);
    uint64_t from = scan->next;
    while (scan->next < scan->end && scan->next_row == 0 && !may_matter(scan, scan->next))
        scan->next++;
    if (scan->next > from)
        pass->batch.job->metrics->blocks_skipped += scan->next - from;
    if (scan->next >= scan->end)
        return false;
    pass->place = (struct place){.block = scan->next, .first = scan->next_row};
    size_place(scan, &pass->place);
    scan->next_row += pass->place.count;
    if (scan->next_row == scan->opened.table->blocks[scan->next].size) {
        scan->next++;
        scan->next_row = 0;
    }
    return true;
}

int scan_pass(const struct scan *scan, const struct place *place, struct job *job,
              struct arena *arena, struct passage *passage, struct error *err)
{
    char *data;
    int rc = opened_read(&scan->opened, place->block, arena, &data, err);
    if (rc)
        return rc;
    return gate_pass(&scan->gate, place->block, data, place->first, place->count, job, arena,
                     passage, err);
}

static int fill(struct source *source, const struct flow *flow, struct pass *pass,
                struct error *err)
{
    struct batch *batch = &pass->batch;
    struct passage *passage = ARENA_NEW(batch->arena, struct passage, 1);
    if (!passage)
        return fail_memory(err);
    int rc = scan_pass(scan_of(source), &pass->place, batch->job, batch->arena, passage, err);
    if (rc || (rc = flow_begin_batch(flow, pass, 0, err)))
        return rc;
    batch->size = passage->size;
    batch->count = passage->count;
    batch->rows = passage->rows;
    batch->origin = passage;
    return 0;
}

static int make_column(const struct maker *maker, struct batch *batch, uint32_t slot,
                       struct column *column, struct error *err)
{
    (void)maker;
    return gate_column(batch->origin, slot, batch->rows, batch->count, column, err);
}

static int hint(struct source *source, const struct expr *condition, struct error *err)
{
    struct scan *scan = scan_of(source);
    scan->hints = arena_extend(scan->arena, scan->hints, scan->hint_count, sizeof(void *));
    if (!scan->hints)
        return fail_memory(err);
    scan->hints[scan->hint_count++] = condition;
    return 0;
}

static int count(struct source *source, struct job *job, uint64_t *rows, struct error *err)
{
    struct scan *scan = scan_of(source);
    int rc = census_take(scan, job, &scan->census, err);
    *rows = 0;
    for (uint64_t block = 0; !rc && block < scan->end; block++)
        *rows += scan->census[block];
    return rc;
}

static uint64_t narrow(struct source *source, uint64_t first, uint64_t end)
{
    struct scan *scan = scan_of(source);
    uint64_t left_out = 0;
    while (scan->next < scan->end && left_out + scan->census[scan->next] <= first)
        left_out += scan->census[scan->next++];
    uint64_t block = scan->next;
    for (uint64_t rows = left_out; block < scan->end && rows < end;)
        rows += scan->census[block++];
    scan->end = block;
    return left_out;
}

static void add_notes(struct plan *plan, const struct table *table)
{
    bool left_out = false;
    for (uint64_t block = 0; block < table->facts.block_count; block++)
        left_out |= table->blocks[block].rows < table->blocks[block].size;
    if (left_out)
        buf_add_string(&plan->notes, "rows with the wrong number of fields are withheld\n");
    if (table->facts.tail_withheld)
        buf_add_string(&plan->notes, "the last line is withheld until it has a line end\n");
}

int scan_open(struct plan *plan, struct table_entry *entry, struct flow **flow, struct error *err)
{
    struct arena *arena = &plan->arena;
    struct scan *scan = ARENA_NEW(arena, struct scan, 1);
    if (!scan)
        return fail_memory(err);
    scan->source =
        (struct source){refill, claim, fill, hint, count, narrow, {.make = make_column}, true};
    scan->arena = arena;
    scan->entry = entry;
    int rc = opened_get(&scan->opened, arena, plan->engine, plan->reader, entry, plan->job, err);
    const struct table *table = scan->opened.table;
    if (!rc)
        rc = gate_open(&scan->gate, arena, table, &entry->spec, &plan->request.auths, err);
    if (!rc)
        rc = flow_open(arena, &scan->source, table->layout.form.dialect.fields, flow, err);
    if (rc)
        return rc;
    scan->end = table->facts.block_count;
    (*flow)->schema = scan->gate.schema;
    plan->verbatim = scan->gate.raw.marks.guarded ? NULL : table;
    plan->hides |= scan->gate.raw.marks.guarded;
    add_notes(plan, table);
    plan_step(plan, "read %s, keeping the rows and cells that you may see", entry->path);
    return 0;
}
