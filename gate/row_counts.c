/* Counts the rows that a reader sees in each block, so that `part=` can go straight to its own.
 * Where the index cannot tell, the blocks are read once, and the counts are kept in a volume. */
#include <stdlib.h>

#include "base/each.h"
#include "gate/state.h"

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

static struct digest row_counts_name(const struct secure_scan *scan)
{
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, "row counts");
    digest_add_number(&digester, scan->facts.edition);
    entry_digest(scan->entry, &digester);
    context_digest(&scan->gate.context, &digester);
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
    size_t size = scan->facts.numbers * sizeof **counts;
    uint32_t *rows = secure_array(scan, sizeof *rows, err);
    if (!(*counts = rows))
        return ENOMEM;
    bool known = true;
    for (uint64_t block = 0; block < scan->facts.numbers; block++) {
        struct visibility visibility;
        gate_visibility(&scan->gate, block, &visibility);
        if (!visibility_rows(&visibility, &rows[block]))
            rows[block] = UNCOUNTED, known = false;
    }
    if (known)
        return 0;
    struct costly costly = {row_counts_name(scan), rows, size, count_blocks,
                            &(struct row_counts){scan, job, rows}};
    return engine_recall(scan->opened->engine, &costly, job, err);
}
