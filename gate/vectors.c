/* The vectors of a column that the index has stored. They hold nothing of a hidden row or cell: a
 * chunk's own codes and entries stay beneath the gate. */
#include "base/util.h"
#include "gate/gate.h"

enum { MOST_ENTRIES = 1 << 14 };

/* The field's chunk, unless its cells are hidden by more than label sources. */
static int find_chunk(struct passage *passage, uint32_t field, const struct batch *batch,
                      const struct chunk **chunk, struct error *err)
{
    const struct exposure *exposure = &passage->scan->exposures[field];
    *chunk = NULL;
    int rc = gate_narrow(passage, batch->rows, batch->count, err);
    if (rc || exposure->is_closed || exposure->mask || exposure->is_optional)
        return rc;
    return row_group_chunk(&passage->group, field, chunk, err);
}

/* The selected rows whose cell of the field shows. */
static int find_shown(struct passage *passage, uint32_t field, struct batch *shown,
                      struct error *err)
{
    const struct field_labels *sources = &passage->scan->sources->fields[field];
    *shown = *passage->raw;
    for (size_t m = 0; m < sources->source_count; m++) {
        const uint8_t *shows;
        int rc = gate_judge(passage, sources->sources[m], &shows, err);
        if (rc)
            return rc;
        if (shows && shown->rows == passage->raw->rows &&
            !(shown->rows = (void *)arena_copy(passage->arena, shown->rows,
                                               shown->count * sizeof *shown->rows)))
            return fail_memory(err);
        if (shows)
            keep_rows(shown, shows);
    }
    return 0;
}

int gate_numbers(struct passage *passage, uint32_t field, struct batch *batch,
                 const struct numbers **made, struct error *err)
{
    const struct chunk *chunk;
    struct batch shown;
    struct numbers *numbers;
    int rc = find_chunk(passage, field, batch, &chunk, err);
    if (rc || !chunk || !chunk_has_numbers(chunk) || (rc = numbers_new(batch, &numbers, err)) ||
        (rc = find_shown(passage, field, &shown, err)))
        return rc;
    if (!chunk_numbers(chunk, shown.rows, shown.count, numbers))
        return 0;
    for (uint32_t i = 0, next = 0; shown.count < batch->count && i < batch->count; i++) {
        uint32_t row = batch->rows[i];
        if (next < shown.count && shown.rows[next] == row) {
            next++;
            continue;
        }
        numbers->units[row] = 0;
        numbers->scale = numbers->scales[row] = NO_NUMBER;
    }
    *made = numbers;
    return 0;
}

/* A chunk's codes, numbered afresh from 1 as they come in the rows that show. */
struct renumbering {
    uint16_t *buckets; /* open addressing; there are 2^bits */
    unsigned bits;
    uint64_t *old_codes; /* these two by new code */
    uint32_t *first_rows;
    uint32_t count, most;
};

/* False if there are too many. Only the rows that show have a say in that. */
static bool renumber(struct renumbering *made, struct chunk chunk, const struct batch *shown,
                     uint16_t *restrict codes)
{
    const struct renumbering table = *made;
    const uint64_t mask = ~(UINT64_MAX << table.bits);
    for (uint32_t i = 0, count = shown->count, *rows = shown->rows; i < count; i++) {
        uint64_t old = chunk_code(&chunk, rows[i]), at = old + (old >> table.bits) * 0x9E3779B1;
        uint16_t code;
        while ((code = table.buckets[at & mask]) && table.old_codes[code] != old)
            at++;
        if (__builtin_expect(!code, 0)) {
            if (made->count == table.most)
                return false;
            code = table.buckets[at & mask] = (uint16_t)++made->count;
            table.old_codes[code] = old;
            table.first_rows[code] = rows[i];
        }
        codes[rows[i]] = code;
    }
    return true;
}

/* Entry 0 is the empty cell, for those that are hidden. */
static int read_entries(const struct renumbering *table, const struct chunk *chunk,
                        const struct batch *batch, struct dictionary *dictionary, struct error *err)
{
    struct cell *by_row = batch_array(batch, sizeof *by_row);
    dictionary->count = table->count + 1;
    if (!by_row || !(dictionary->entries = ARENA_NEW(batch->arena, struct cell, dictionary->count)))
        return fail_memory(err);
    int rc = chunk_cells(chunk, table->first_rows + 1, table->count, batch->arena, by_row, err);
    dictionary->entries[0] = EMPTY_CELL;
    for (uint32_t code = 1; !rc && code <= table->count; code++)
        dictionary->entries[code] = by_row[table->first_rows[code]];
    return rc;
}

int gate_dictionary(struct passage *passage, uint32_t field, struct batch *batch,
                    const struct dictionary **made, struct error *err)
{
    const struct chunk *chunk;
    struct batch shown;
    int rc = find_chunk(passage, field, batch, &chunk, err);
    if (rc || !chunk || (rc = find_shown(passage, field, &shown, err)))
        return rc;
    struct arena *arena = batch->arena;
    uint32_t most = (uint32_t)MIN(MIN(batch->count / 4 * 3, MOST_ENTRIES), chunk->head.limit);
    unsigned bits = 33 - (unsigned)__builtin_clz(most | 1);
    struct renumbering table = {ARENA_NEW(arena, uint16_t, 1U << bits),
                                bits,
                                arena_alloc(arena, (most + 1) * sizeof(uint64_t)),
                                arena_alloc(arena, (most + 1) * sizeof(uint32_t)),
                                0,
                                most};
    struct dictionary *dictionary = ARENA_NEW(arena, struct dictionary, 1);
    if (!table.buckets || !table.old_codes || !table.first_rows || !dictionary ||
        !(dictionary->codes = batch_array(batch, sizeof(uint16_t))))
        return fail_memory(err);
    if (shown.count < batch->count)
        memset(dictionary->codes + batch->first, 0,
               (batch->size - batch->first) * sizeof(uint16_t));
    if (!renumber(&table, *chunk, &shown, dictionary->codes))
        return 0;
    rc = read_entries(&table, chunk, batch, dictionary, err);
    *made = rc ? NULL : dictionary;
    return rc;
}
