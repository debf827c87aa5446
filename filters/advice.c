#include "filters/advice.h"

#include "base/util.h"
#include "filters/scan.h"

enum { ROWS_LOOKED_AT = 4096 };

struct search {
    const struct scan *scan;
    const struct fault *fault;
    struct job *job;
    uint32_t field, rows_left;
    bool is_found;
};

static int search_block(struct search *search, uint64_t block, struct arena *arena,
                        struct error *err)
{
    const struct scan *scan = search->scan;
    struct text text;
    struct passage passage;
    int rc = opened_read(&scan->opened, block, arena, &text, err);
    if (rc || (rc = gate_pass(&scan->gate, block, text, 0, scan->opened.table->blocks[block].size,
                              search->job, arena, &passage, err)))
        return rc;
    uint32_t count = MIN(passage.count, search->rows_left);
    struct column column = {ARENA_NEW(arena, struct cell, passage.size), NULL};
    rc = column.cells ? gate_column(&passage, search->field, passage.rows, count, &column, err)
                      : fail_memory(err);
    for (uint32_t i = 0; !rc && !search->is_found && i < count; i++) {
        struct cell cell = column.cells[passage.rows[i]];
        search->is_found = !cell_is_null(cell) && search->fault->reads(cell);
    }
    search->rows_left -= count;
    return rc;
}

bool advice_offers_null(const struct batch *batch, const struct fault *fault)
{
    const struct scan *scan = fault->reads && fault->column ? scan_of_batch(batch) : NULL;
    const struct field *field = scan && scan->source.replays
                                    ? schema_find(&scan->gate.schema, text_of(fault->column))
                                    : NULL;
    if (!field)
        return false;
    struct search search = {scan, fault, batch->job, field->slot, ROWS_LOOKED_AT, false};
    struct arena scratch = {0};
    struct error err;
    for (uint64_t block = 0; block < scan->opened.table->facts.block_count; block++) {
        if (search_block(&search, block, &scratch, &err) || search.is_found || !search.rows_left)
            break;
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return search.is_found;
}
