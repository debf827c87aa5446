/* A table whose rows name their own fields, as JSON's do. Which keys there are, and in which order,
 * is told by hidden rows too. So beyond those that the policy lists, a reader's columns are the
 * keys of their own rows, in the order in which they meet them. */
#include <stdlib.h>

#include "base/util.h"
#include "gate/gate.h"

struct key_search {
    const struct secure_scan *scan;
    struct job *job;
    uint32_t *ranks; /* by field: from 1, once it is found */
    uint32_t found, left;
    uint64_t block; /* the next to be searched */
};

static bool is_sought(const struct key_search *search, uint32_t field)
{
    const struct secure_scan *scan = search->scan;
    return field >= scan->reader->listed_fields && !search->ranks[field] &&
           !scan->exposures[field].is_closed;
}

static int cell_shows(struct passage *passage, uint32_t field, uint32_t row, bool *does,
                      struct error *err)
{
    const struct field_labels *labels = &passage->scan->sources->fields[field];
    int rc = 0;
    *does = true;
    for (size_t m = 0; *does && m < labels->source_count; m++) {
        const uint8_t *shows;
        rc = gate_judge(passage, labels->sources[m], &shows, err);
        *does = !rc && (!shows || shows[row]);
    }
    return rc;
}

static int search_block(struct key_search *search, struct batch *batch, struct error *err)
{
    struct passage *passage;
    struct row_keys keys;
    int rc = secure_fetch(search->scan, WHOLE_BLOCK(search->block), batch->arena, &passage, err);
    if (rc || (rc = secure_select(passage, batch, err)) || !batch->count ||
        (rc = row_group_keys(&passage->group, &keys, err)))
        return rc;
    for (const uint32_t *row = batch->rows; search->left && row < batch->rows + batch->count;
         row++) {
        for (uint32_t i = keys.starts[*row]; i < keys.starts[*row + 1]; i++) {
            const uint32_t field = keys.items[i].field;
            bool is_new = is_sought(search, field);
            if (is_new && (rc = cell_shows(passage, field, *row, &is_new, err)))
                return rc;
            search->ranks[field] = is_new ? ++search->found : search->ranks[field];
            search->left -= is_new;
        }
    }
    return 0;
}

static int search_until(struct key_search *search, uint64_t end, struct error *err)
{
    struct arena scratch = job_scratch(search->job);
    int rc = 0;
    for (; !rc && search->left && search->block < end; search->block++, arena_reset(&scratch))
        if (!(rc = job_yield(search->job, err)))
            rc = search_block(search, &(struct batch){.job = search->job, .arena = &scratch}, err);
    arena_free(&scratch);
    return rc;
}

static int search_rest(void *context, struct buf *origin, struct error *err)
{
    struct key_search *search = context;
    origin_add_table(search->scan->opened->engine->site, search->scan->entry, origin);
    return search_until(search, search->scan->opened->blocks, err);
}

/* As a rule the first block has them all. What takes longer is kept in the index. */
static int rank_keys(struct key_search *search, struct error *err)
{
    enum { BRIEF_BLOCKS = 4 };
    const struct secure_scan *scan = search->scan;
    const uint64_t blocks = scan->opened->blocks;
    for (uint32_t field = 0; field < scan->facts.fields; field++)
        search->left += is_sought(search, field);
    int rc =
        search_until(search, scan->opened->is_stretch ? blocks : MIN(blocks, BRIEF_BLOCKS), err);
    if (rc || !search->left || search->block == blocks)
        return rc;
    struct costly costly = {gate_memo_name(scan, "keys"), search->ranks,
                            scan->facts.fields * sizeof *search->ranks, search_rest, search};
    return engine_recall(scan->opened->engine, &costly, search->job, err);
}

static int by_rank(const void *a, const void *b, void *ranks)
{
    const uint32_t x = ((const struct field *)a)->slot, y = ((const struct field *)b)->slot;
    const uint32_t *of = ranks;
    return of[x] != of[y] ? (int)of[x] - (int)of[y] : (int)x - (int)y;
}

/* The keys within a masked object are a part of what the mask hides. */
static void close_within_masks(struct secure_scan *scan)
{
    for (uint32_t field = scan->reader->listed_fields; field < scan->facts.fields; field++)
        scan->exposures[field].is_closed |=
            scan->exposures[field].mask && scan->sources->fields[field].is_within;
}

/* One that is malformed, or has only nulls, may have brought keys that no row has. */
static bool has_lines_without_rows(const struct secure_scan *scan)
{
    for (uint64_t block = 0; block < scan->opened->blocks; block++)
        if (scan->table->blocks[block].lines > scan->table->blocks[block].size)
            return true;
    return false;
}

int gate_order_keys(struct secure_scan *scan, struct job *job, struct error *err)
{
    if (!scan->facts.may_hide && !has_lines_without_rows(scan))
        return 0;
    scan->facts.verbatim = NULL;
    close_within_masks(scan);
    struct key_search search = {scan, job,
                                .ranks = ARENA_NEW(scan->arena, uint32_t, scan->facts.fields)};
    struct schema *schema = &scan->facts.schema;
    int rc = search.ranks ? rank_keys(&search, err) : fail_memory(err);
    if (rc || !schema->count)
        return rc;
    uint32_t kept = 0;
    for (const struct field *field = schema->fields; field < schema->fields + schema->count;
         field++)
        if (field->slot < scan->reader->listed_fields || search.ranks[field->slot])
            schema->fields[kept++] =
                (struct field){scan->reader->headings.names[field->slot], .slot = field->slot};
    qsort_r(schema->fields, schema->count = kept, sizeof *schema->fields, by_rank, search.ranks);
    return schema_make_unique(schema, scan->arena, err);
}

void secure_keep_literals(struct secure_scan *scan)
{
    scan->keeps_literals = scan->groups->needs_source = scan->reader->is_keyed;
}

int gate_mark_literals(struct passage *passage, uint32_t field, const uint32_t *rows,
                       uint32_t count, struct cell *cells, struct error *err)
{
    const size_t size = passage->raw->size;
    if (!passage->is_literal) {
        struct row_keys keys;
        int rc = row_group_keys(&passage->group, &keys, err);
        if (rc || !(passage->is_literal =
                        ARENA_NEW(passage->arena, bool, size * passage->scan->facts.fields)))
            return rc ? rc : fail_memory(err);
        for (size_t row = 0; row < size; row++)
            for (uint32_t i = keys.starts[row]; i < keys.starts[row + 1]; i++)
                passage->is_literal[keys.items[i].field * size + row] = keys.items[i].is_literal;
    }
    for (uint32_t i = 0; i < count; i++)
        cells[rows[i]].flags |= passage->is_literal[field * size + rows[i]] ? CELL_NUMBER : 0;
    return 0;
}
