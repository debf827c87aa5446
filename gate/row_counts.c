/* Counts the rows that a reader sees in each block, so that `part=` can go straight to its own.
 * Where the index cannot tell, the blocks are read once, and the counts are kept in a volume. */
#include "base/each.h"
#include "filters/scan.h"
#include "gate/visibility.h"
#include "index/memo.h"
#include "index/table_cache.h"
#include "query/identity.h"

#define UNCOUNTED UINT32_MAX

struct row_counts {
    const struct scan *scan;
    struct job *job;
    uint32_t *rows;
};

static int count_block(void *context, uint64_t block, struct arena *scratch, struct error *err)
{
    struct row_counts *row_counts = context;
    if (row_counts->rows[block] != UNCOUNTED)
        return 0;
    struct text text;
    struct passage passage = {0};
    int rc = opened_read(&row_counts->scan->opened, block, scratch, &text, err);
    if (!rc)
        rc = gate_pass(&row_counts->scan->gate, block, text, 0, UINT32_MAX, row_counts->job,
                       scratch, &passage, err);
    row_counts->rows[block] = passage.count;
    return rc;
}

/* What decides the counts: this build of the table, and what the gate lets through. */
static struct digest row_counts_name(const struct scan *scan)
{
    const struct gate *gate = &scan->gate;
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, "census");
    digest_add_number(&digester, gate->table->facts.build_id);
    digest_add(&digester, &scan->entry->settings, sizeof scan->entry->settings);
    auths_digest(gate->auths, &digester);
    const struct clearance *clearance = &gate->clearance;
    digest_add_string(&digester, clearance->purpose ? clearance->purpose->name : NULL);
    digest_add(&digester, &scan->key_digest, sizeof scan->key_digest);
    if (clearance->terms) {
        struct consent_version version =
            consents_version(clearance->terms->consents, clearance->terms->now);
        digest_add(&digester, &version.stamp, sizeof version.stamp);
        digest_add_number(&digester, version.last_lapse);
    }
    return digest_end(&digester);
}

int row_counts_take(struct scan *scan, struct job *job, const uint32_t **counts, struct error *err)
{
    size_t size = scan->end * sizeof **counts;
    uint32_t *rows = arena_alloc(scan->arena, size);
    if (!(*counts = rows))
        return fail_memory(err);
    bool known = true;
    for (uint64_t block = 0; block < scan->end; block++) {
        struct visibility visibility;
        gate_visibility(&scan->gate, block, &visibility);
        if (!visibility_rows(&visibility, &rows[block]))
            rows[block] = UNCOUNTED, known = false;
    }
    if (known)
        return 0;
    struct engine *engine = scan->opened.engine;
    struct claim claim = {.name = row_counts_name(scan)};
    int rc = table_cache_claim(engine->table_cache, &claim, job, err);
    if (rc)
        return rc;
    if (!memo_recall(engine->store, &claim.name, rows, size)) {
        rc = job_each(job, scan->end, input_is_sequential(&scan->opened.input), count_block,
                      &(struct row_counts){scan, job, rows}, err);
        struct buf origin = {0};
        origin_add_table(engine->site, scan->entry, &origin);
        if (!rc)
            memo_keep(engine->store, &claim.name, &origin, rows, size);
        buf_free(&origin);
    }
    table_cache_unclaim(engine->table_cache, &claim);
    return rc;
}
