#include "gate/scan.h"

#include "base/util.h"
#include "gate/state.h"

/* Short rows of a wide table are padded, which must not take memory without bound. */
enum { MOST_BATCH_CELLS = 1 << 19 };

int secure_open(const struct opened *opened, const struct security_context *context,
                const struct consent_uses *consents, struct table_entry *entry, struct arena *arena,
                struct job *job, struct secure_scan **made, struct error *err)
{
    struct secure_scan *scan = *made = ARENA_NEW(arena, struct secure_scan, 1);
    if (!scan)
        return fail_memory(err);
    *scan = (struct secure_scan){.opened = opened, .entry = entry, .arena = arena};
    const struct table *table = opened->table;
    const struct consent_terms *terms;
    int rc = context_admit(context, entry, err);
    if (rc ||
        (rc = context_get_consents(opened->engine, context, consents, entry, job, &terms, err)) ||
        (rc = gate_open(&scan->gate, arena, opened, entry, context, terms, err)))
        return rc;
    bool may_hide = scan->gate.sources->guarded;
    bool is_sequential = input_is_sequential(&opened->input);
    scan->facts = (struct scan_facts){.schema = scan->gate.schema,
                                      .fields = scan->gate.reader->headings.count,
                                      .is_lines = scan->gate.reader->is_lines,
                                      .may_hide = may_hide,
                                      .is_empty = !opened->blocks && !may_hide,
                                      .is_sequential = is_sequential,
                                      .replays = !is_sequential && !opened->is_stretch,
                                      .numbers = opened->blocks,
                                      .edition = table->facts.build_id,
                                      .verbatim = may_hide ? NULL : table};
    return 0;
}

const struct scan_facts *secure_facts(const struct secure_scan *scan)
{
    return &scan->facts;
}

void secure_add_notes(const struct secure_scan *scan, const char *prefix, struct buf *notes)
{
    const struct table *table = scan->opened->table;
    scan->gate.reader->format->add_remarks(table, prefix, notes);
    /* A view that follows stops short of such a line, and waits for the rest. */
    if (scan->opened->blocks == table->facts.block_count && gate_doubts_tail(&scan->gate))
        buf_printf(notes,
                   "%sthe last line has no line end, so what a rule on its last field may cover is "
                   "withheld\n",
                   prefix);
}

label_id secure_table_label(const struct secure_scan *scan, struct label_pool *pool)
{
    return gate_table_label(&scan->gate, pool);
}

struct slot_zones {
    struct zone_source zones;
    const struct wanted *wanted;
    const struct zone_source *by_field;
};

static uint32_t field_of(const struct wanted *wanted, uint32_t slot)
{
    return wanted->fields ? wanted->fields[slot] : slot;
}

static const struct zone *zone_at(const struct zone_source *source, uint32_t slot)
{
    const struct slot_zones *zones = CONTAINER_OF(source, struct slot_zones, zones);
    if (slot >= zones->wanted->slots)
        return NULL;
    uint32_t field = field_of(zones->wanted, slot);
    return field == NO_FIELD ? &ZONE_OF_NULLS : zones->by_field->zone_at(zones->by_field, field);
}

static bool may_hold(const struct zone_source *source, uint32_t slot, struct text text)
{
    const struct slot_zones *zones = CONTAINER_OF(source, struct slot_zones, zones);
    return zones->by_field->may_hold(zones->by_field, field_of(zones->wanted, slot), text);
}

static bool may_matter(const struct secure_scan *scan, const struct wanted *wanted, uint64_t block)
{
    if (!wanted->condition_count && !scan->facts.may_hide)
        return true;
    struct visibility visibility;
    gate_visibility(&scan->gate, block, &visibility);
    struct slot_zones zones = {{zone_at, may_hold}, wanted, &visibility.zones};
    for (size_t i = 0; !visibility.is_blank && i < wanted->condition_count; i++)
        if (!expr_may_pass(wanted->conditions[i], &zones.zones))
            return false;
    return !visibility.is_blank;
}

bool secure_has_more(const struct secure_scan *scan)
{
    return scan->next < scan->opened->blocks;
}

bool secure_claim(struct secure_scan *scan, const struct wanted *wanted, struct job *job,
                  struct ticket *ticket)
{
    uint64_t from = scan->next;
    while (secure_has_more(scan) && scan->next_row == 0 && !may_matter(scan, wanted, scan->next))
        scan->next++;
    if (scan->next > from)
        job->metrics->blocks_skipped += scan->next - from;
    if (!secure_has_more(scan))
        return false;
    uint32_t left = scan->opened->table->blocks[scan->next].size - scan->next_row;
    uint32_t count = MIN(left, MOST_BATCH_CELLS / MAX(wanted->slots, 1));
    *ticket = (struct ticket){scan->next, scan->next_row, count};
    scan->next_row = count == left ? 0 : scan->next_row + count;
    scan->next += count == left;
    return true;
}

int secure_fetch(const struct secure_scan *scan, struct ticket ticket, struct arena *arena,
                 struct passage **passage, struct error *err)
{
    return gate_fetch(&scan->gate, scan->opened, ticket, arena, passage, err);
}

uint64_t secure_skip(struct secure_scan *scan, const uint32_t *rows, uint64_t most)
{
    uint64_t skipped = 0;
    while (secure_has_more(scan) && skipped + rows[scan->next] <= most)
        skipped += rows[scan->next++];
    return skipped;
}

/* Takes the rows that it has looked at from `*left`. */
static int search_block(const struct secure_scan *scan, uint64_t block, uint32_t field,
                        bool (*test)(struct cell cell), struct batch *batch, uint32_t *left,
                        bool *is_found)
{
    struct passage *passage;
    struct error err;
    if (secure_fetch(scan, WHOLE_BLOCK(block), batch->arena, &passage, &err) ||
        secure_select(passage, batch, &err))
        return err.code;
    uint32_t count = MIN(batch->count, *left);
    struct column column = {ARENA_NEW(batch->arena, struct cell, batch->size), NULL};
    int rc = column.cells ? gate_column(passage, field, batch->rows, count, &column, &err) : ENOMEM;
    for (uint32_t i = 0; !rc && !*is_found && i < count; i++) {
        struct cell cell = column.cells[batch->rows[i]];
        *is_found = !cell_is_null(cell) && test(cell);
    }
    *left -= count;
    return rc;
}

bool secure_search(const struct secure_scan *scan, uint32_t field, bool (*test)(struct cell cell),
                   uint32_t most, struct job *job)
{
    struct arena scratch = job_scratch(job);
    struct batch batch = {.job = job, .arena = &scratch};
    bool is_found = false;
    for (uint64_t block = 0; scan->facts.replays && block < scan->opened->blocks; block++) {
        if (search_block(scan, block, field, test, &batch, &most, &is_found) || is_found || !most)
            break;
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return is_found;
}

bool verbatim_piece(const struct table *table, uint64_t number, struct verbatim_piece *piece)
{
    if (number >= table->facts.block_count)
        return false;
    const struct block *block = &table->blocks[number];
    *piece = (struct verbatim_piece){{number, 0, block->size}, block->written, block->short_rows};
    return true;
}
