/* Counts the rows that a reader sees in each block, so that `part=` can go straight to its own.
 * Where the index cannot tell, the blocks are read once, and the counts are kept in a volume. */
#include "base/each.h"
#include "filters/identity.h"
#include "filters/scan.h"
#include "index/memo.h"
#include "index/shelf.h"
#include "policy/sight.h"

#define UNCOUNTED UINT32_MAX

struct census {
    const struct scan *scan;
    struct job *job;
    uint32_t *rows;
};

static int count_block(void *context, uint64_t block, struct arena *scratch, struct error *err)
{
    struct census *census = context;
    if (census->rows[block] != UNCOUNTED)
        return 0;
    struct text text;
    struct passage passage = {0};
    int rc = opened_read(&census->scan->opened, block, scratch, &text, err);
    if (!rc)
        rc = gate_pass(&census->scan->gate, block, text, 0, UINT32_MAX, census->job, scratch,
                       &passage, err);
    census->rows[block] = passage.count;
    return rc;
}

/* What decides the counts: this build of the table, and what the gate lets through. */
static struct digest census_name(const struct scan *scan)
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

int census_take(struct scan *scan, struct job *job, const uint32_t **counts, struct error *err)
{
    size_t size = scan->end * sizeof **counts;
    uint32_t *rows = arena_alloc(scan->arena, size);
    if (!(*counts = rows))
        return fail_memory(err);
    bool known = true;
    for (uint64_t block = 0; block < scan->end; block++) {
        struct sight sight;
        gate_sight(&scan->gate, block, &sight);
        if (!sight_rows(&sight, &rows[block]))
            rows[block] = UNCOUNTED, known = false;
    }
    if (known)
        return 0;
    struct engine *engine = scan->opened.engine;
    struct claim claim = {.name = census_name(scan)};
    int rc = shelf_claim(engine->shelf, &claim, job, err);
    if (rc)
        return rc;
    if (!memo_recall(engine->store, &claim.name, rows, size)) {
        rc = job_each(job, scan->end, input_is_sequential(&scan->opened.input), count_block,
                      &(struct census){scan, job, rows}, err);
        struct buf origin = {0};
        origin_add_table(engine->site, scan->entry, &origin);
        if (!rc)
            memo_keep(engine->store, &claim.name, &origin, rows, size);
        buf_free(&origin);
    }
    shelf_unclaim(engine->shelf, &claim);
    return rc;
}
