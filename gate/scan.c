/* Opening a secure scan, and choosing the blocks that it reads. */
#include <stdlib.h>

#include "base/each.h"
#include "base/util.h"
#include "gate/gate.h"

/* Short rows of a wide table are padded, which must not take memory without bound. */
enum { MOST_BATCH_CELLS = 1 << 19 };
/* Nor must a batch's own pool of labels, where each row may have a long one. */
enum { MOST_LABELLED_ROWS = 4096 };

int secure_open(const struct opened *opened, const struct security_context *context,
                const struct consent_uses *consents, struct table_entry *entry, struct arena *arena,
                struct job *job, struct secure_scan **made, struct error *err)
{
    struct secure_scan *scan = *made = ARENA_NEW(arena, struct secure_scan, 1);
    if (!scan)
        return fail_memory(err);
    const struct table *table = opened->table;
    *scan = (struct secure_scan){
        .opened = opened, .table = table, .entry = entry, .context = *context, .arena = arena};
    int rc = context_admit(context, entry, err);
    if (rc ||
        (rc = context_get_consents(opened->engine, context, consents, entry, job, &scan->terms,
                                   err)) ||
        (rc = opened_bind(opened, entry, context->reader->uid, arena, &scan->sources, err)) ||
        (rc = table_reader_open(table, &entry->spec, scan->sources, arena, &scan->reader, err)))
        return rc;
    if (!(scan->groups = ARENA_NEW(arena, struct row_groups, 1)))
        return fail_memory(err);
    if ((rc = row_groups_open(scan->groups, opened, scan->reader, arena, err)))
        return rc;
    bool may_hide = scan->sources->guarded;
    bool is_sequential = input_is_sequential(&opened->input);
    scan->facts = (struct scan_facts){.fields = scan->reader->headings.count,
                                      .is_lines = scan->reader->is_lines,
                                      .is_keyed = scan->reader->is_keyed,
                                      .may_hide = may_hide,
                                      .is_empty = !opened->blocks && !may_hide,
                                      .is_sequential = is_sequential,
                                      .replays = !is_sequential && !opened->is_stretch,
                                      .numbers = opened->blocks,
                                      .edition = table->facts.build_id,
                                      .verbatim = may_hide ? NULL : table};
    if (scan->groups->producers) {
        scan->dictionaries = arena_zeroed(arena, scan->facts.fields * sizeof(void *));
        rc = scan->dictionaries ? arena_defer(arena, gate_free_dictionaries, scan, err)
                                : fail_memory(err);
    }
    if (rc || (rc = gate_expose(scan, err)))
        return rc;
    return scan->reader->is_keyed ? gate_order_keys(scan, job, err) : 0;
}

const struct scan_facts *secure_facts(const struct secure_scan *scan)
{
    return &scan->facts;
}

static bool tests_field(const struct label_source *source, uint32_t field)
{
    for (size_t c = 0; c < source->condition_count; c++)
        for (uint32_t i = 0; i < source->conditions[c]->slot_count; i++)
            if (source->conditions[c]->slots[i] == field)
                return true;
    return false;
}

/* Whether the table's last line may be hidden from the reader for want of a line end. It goes by
 * the rules and the reader's authorisations, and not by what the line holds. */
static bool doubts_tail(const struct secure_scan *scan)
{
    const struct label_sources *sources = scan->sources;
    uint32_t last = scan->facts.fields - 1;
    for (uint32_t m = 0; scan->table->facts.tail_in_doubt && m < sources->count; m++)
        if (!scan->rule_is_clear[m] && tests_field(&sources->list[m], last))
            return true;
    return false;
}

void secure_add_notes(const struct secure_scan *scan, const char *prefix, struct buf *notes)
{
    const struct table *table = scan->table;
    scan->reader->format->add_remarks(table, prefix, notes);
    /* A view that follows stops short of such a line, and waits for the rest. */
    if (scan->opened->blocks == table->facts.block_count && doubts_tail(scan))
        buf_printf(notes,
                   "%sthe last line has no line end, so what a rule on its last field may cover is "
                   "withheld\n",
                   prefix);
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
    if (field != NO_FIELD)
        return zones->by_field->zone_at(zones->by_field, field);
    return zones->wanted->constants ? &zones->wanted->constants[slot].zone : &ZONE_OF_NULLS;
}

static bool may_hold(const struct zone_source *source, uint32_t slot, struct text text)
{
    const struct slot_zones *zones = CONTAINER_OF(source, struct slot_zones, zones);
    const uint32_t field = field_of(zones->wanted, slot);
    return field == NO_FIELD || zones->by_field->may_hold(zones->by_field, field, text);
}

static bool may_matter(const struct secure_scan *scan, const struct wanted *wanted, uint64_t block)
{
    if (!wanted->condition_count && !scan->facts.may_hide)
        return true;
    struct visibility visibility;
    gate_visibility(scan, block, &visibility);
    struct slot_zones zones = {{zone_at, may_hold}, wanted, &visibility.zones};
    while (visibility_next_class(&visibility)) {
        size_t met = 0;
        while (met < wanted->condition_count &&
               expr_may_pass(wanted->conditions[met], &zones.zones))
            met++;
        if (met == wanted->condition_count)
            return true;
    }
    return false;
}

bool secure_has_more(const struct secure_scan *scan)
{
    return scan->next < scan->opened->blocks;
}

/* Without unpacking the file from its start. */
static bool can_fetch_again(const struct secure_scan *scan, uint64_t block)
{
    return !scan->facts.is_sequential || scan->table->blocks[block].len <= INPUT_KEPT_BYTES;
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
    uint32_t left = scan->table->blocks[scan->next].size - scan->next_row;
    uint32_t count = MIN(left, MOST_BATCH_CELLS / MAX(wanted->slots, 1));
    if (scan->context.tracks_labels && scan->sources->count && can_fetch_again(scan, scan->next))
        count = MIN(count, MOST_LABELLED_ROWS);
    *ticket = (struct ticket){scan->next, scan->next_row, count};
    scan->next_row = count == left ? 0 : scan->next_row + count;
    scan->next += count == left;
    return true;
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
    struct column column = {.cells = ARENA_NEW(batch->arena, struct cell, batch->size)};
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

/* Counts of the rows that a reader sees in each block let `part=` go straight to its own. Where the
 * index cannot tell, the blocks are read once, and the counts are kept in a volume. */

#define UNCOUNTED UINT32_MAX

struct row_counts {
    const struct secure_scan *scan;
    struct job *job;
    uint32_t *rows;
};

static int count_block(void *context, uint64_t block, struct arena *scratch, struct error *err)
{
    struct row_counts *row_counts = context;
    if (row_counts->rows[block] != UNCOUNTED)
        return 0;
    struct passage *passage;
    struct batch batch = {.job = row_counts->job, .arena = scratch};
    int rc = secure_fetch(row_counts->scan, WHOLE_BLOCK(block), scratch, &passage, err);
    if (!rc)
        rc = secure_select(passage, &batch, err);
    row_counts->rows[block] = batch.count;
    return rc;
}

static int count_blocks(void *context, struct buf *origin, struct error *err)
{
    const struct row_counts *row_counts = context;
    const struct secure_scan *scan = row_counts->scan;
    origin_add_table(scan->opened->engine->site, scan->entry, origin);
    return job_each(row_counts->job, scan->facts.numbers, scan->facts.is_sequential, count_block,
                    context, err);
}

struct digest gate_memo_name(const struct secure_scan *scan, const char *what)
{
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, what);
    digest_add_number(&digester, scan->facts.edition);
    entry_digest(scan->entry, &digester);
    context_digest(&scan->context, &digester);
    return digest_end(&digester);
}

void *secure_array(const struct secure_scan *scan, size_t item_size, struct error *err)
{
    void *items = calloc(scan->facts.numbers + 1, item_size);
    int rc = items ? arena_defer(scan->arena, free, items, err) : fail_memory(err);
    return rc ? NULL : items;
}

int secure_count(const struct secure_scan *scan, struct job *job, const uint32_t **counts,
                 struct error *err)
{
    uint32_t *rows = secure_array(scan, sizeof *rows, err);
    if (!(*counts = rows))
        return ENOMEM;
    bool known = true;
    for (uint64_t block = 0; block < scan->facts.numbers; block++) {
        struct visibility visibility;
        rows[block] = scan->table->blocks[block].rows;
        if (!scan->facts.may_hide)
            continue;
        gate_visibility(scan, block, &visibility);
        if (!visibility_rows(&visibility, &rows[block]))
            rows[block] = UNCOUNTED, known = false;
    }
    if (known)
        return 0;
    struct costly costly = {gate_memo_name(scan, "row counts"), rows,
                            scan->facts.numbers * sizeof *rows, count_blocks,
                            &(struct row_counts){scan, job, rows}};
    return engine_recall(scan->opened->engine, &costly, job, err);
}
