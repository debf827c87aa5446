/* The vectors of a column that the index has stored. They hold nothing of a hidden row or cell: a
 * chunk's own codes and entries stay beneath the gate. */
#include <stdlib.h>

#include "base/isa.h"
#include "base/util.h"
#include "gate/gate.h"

enum { FEWEST_ROWS = 64, KNOWN_BITS = 14, CODE_BITS = 13 };
_Static_assert(MOST_INTERNED <= 1 << CODE_BITS && 2 * MOST_INTERNED <= 1 << KNOWN_BITS, "they fit");

/* The dictionary of one field, for one scan. Only cells that show are ever added. */
struct field_dictionary {
    struct budget *budget;
    struct interner *interner;
    /* So that a typed cell need not be written out to be found. Each is a value, its form and its
     * code; or 0. Near values have near places, and one may take the place of another. */
    _Atomic uint64_t known[1 << KNOWN_BITS];
};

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

static void free_dictionary(struct field_dictionary *dictionary)
{
    if (!dictionary)
        return;
    budget_give(dictionary->budget, sizeof *dictionary);
    interner_free(dictionary->interner);
    free(dictionary);
}

void gate_free_dictionaries(void *object)
{
    const struct secure_scan *scan = object;
    for (uint32_t field = 0; field < scan->facts.fields; field++)
        free_dictionary(scan->dictionaries[field]);
}

/* NULL if there is no room for one. */
static struct field_dictionary *dictionary_of(const struct secure_scan *scan, uint32_t field)
{
    struct budget *budget = &scan->opened->engine->dictionaries;
    struct field_dictionary *found = scan->dictionaries[field], *made;
    if (found || !budget_take(budget, sizeof *made))
        return found;
    if (!(made = calloc(1, sizeof *made))) {
        budget_give(budget, sizeof *made);
        return NULL;
    }
    made->budget = budget;
    if ((made->interner = interner_new(budget)) &&
        atomic_compare_exchange_strong(&scan->dictionaries[field], &found, made))
        return made;
    free_dictionary(made);
    return found;
}

static __attribute__((noinline)) bool intern(struct interner *interner, const struct chunk *chunk,
                                             uint64_t own, uint16_t *code)
{
    char room[SHORT_TEXT_SIZE + PADDING];
    return interner_add(interner, chunk_cell(chunk, own, room), code);
}

/* For one of the chunk's own codes that is no entry. */
static inline bool find_value(struct field_dictionary *dictionary, const struct chunk *chunk,
                              uint64_t own, uint64_t value, uint64_t form, uint16_t *code)
{
    const int spare = CHUNK_FORM_BITS + CODE_BITS;
    const uint64_t key = value << spare | form << CODE_BITS;
    const bool fits = (int64_t)key >> spare == (int64_t)value;
    _Atomic uint64_t *pair =
        &dictionary->known[2 * (value + (value >> CODE_BITS) * 0x9E3779B1U) % (1 << KNOWN_BITS)];
    uint64_t first = pair[0] ^ key, second = pair[1] ^ key, found = MIN(first, second);
    if (__builtin_expect(fits && found < 1 << CODE_BITS, 1)) {
        *code = (uint16_t)found;
        return true;
    }
    bool is_added = intern(dictionary->interner, chunk, own, code);
    if (is_added && fits)
        pair[first != key] = key | *code;
    return is_added;
}

/* False if the dictionary is full. `of_entry` is zeroed, and gets 1 + the code of each entry. */
FOR_EACH_ISA static bool find_codes(struct field_dictionary *dictionary, const struct chunk *chunk,
                                    const struct batch *shown, uint16_t *restrict of_entry,
                                    uint16_t *restrict codes)
{
    const struct chunk copy = *chunk; /* which stays in registers */
    const uint64_t offset = chunk_offset(chunk), form = chunk_form(chunk);
    for (uint32_t i = 0, count = shown->count, *rows = shown->rows; i < count; i++) {
        uint32_t row = rows[i];
        uint64_t own = chunk_code(&copy, row);
        if (own >= copy.head.entries) {
            if (!find_value(dictionary, chunk, own, own + offset, form, &codes[row]))
                return false;
            continue;
        }
        if (__builtin_expect(!of_entry[own], 0)) {
            if (!intern(dictionary->interner, chunk, own, &of_entry[own]))
                return false;
            of_entry[own]++;
        }
        codes[row] = of_entry[own] - 1;
    }
    return true;
}

int gate_dictionary(struct passage *passage, uint32_t field, struct batch *batch,
                    const struct dictionary **made, struct error *err)
{
    const struct chunk *chunk;
    struct field_dictionary *shared;
    struct batch shown;
    int rc = find_chunk(passage, field, batch, &chunk, err);
    if (rc || !chunk || batch->count < FEWEST_ROWS ||
        !(shared = dictionary_of(passage->scan, field)) || interner_is_full(shared->interner) ||
        (rc = find_shown(passage, field, &shown, err)))
        return rc;
    struct dictionary *dictionary = dictionary_new(batch, shared->interner);
    uint16_t *of_entry = ARENA_NEW(batch->arena, uint16_t, chunk->head.entries);
    if (!dictionary || !of_entry)
        return fail_memory(err);
    if (shown.count < batch->count)
        memset(dictionary->codes + batch->first, 0,
               (batch->size - batch->first) * sizeof(uint16_t));
    if (find_codes(shared, chunk, &shown, of_entry, dictionary->codes))
        *made = dictionary;
    dictionary->count = interner_count(shared->interner);
    return 0;
}
