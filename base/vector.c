#include "base/vector.h"

/* Stand for a vector that was asked for in vain. */
static const struct numbers NO_NUMBERS, UNREADABLE;
static const struct dictionary NO_DICTIONARY;

/* A slice must not ask its source for anything. */
static bool may_ask(const struct batch *batch, uint32_t slot)
{
    return !batch->labeller && batch->producers[slot] != batch->sealed;
}

int batch_numbers(struct batch *batch, uint32_t slot, const struct numbers **numbers,
                  struct error *err)
{
    const struct producer *producer = batch->producers[slot];
    struct column *column = &batch->columns[slot];
    *numbers = column->numbers;
    if (!*numbers && producer->make_numbers && may_ask(batch, slot)) {
        int rc = producer->make_numbers(producer, batch, slot, numbers, err);
        if (rc)
            return rc;
        column->numbers = *numbers ? *numbers : &NO_NUMBERS;
    }
    if (*numbers && !(*numbers)->units)
        *numbers = NULL;
    return 0;
}

int batch_dictionary(struct batch *batch, uint32_t slot, const struct dictionary **dictionary,
                     struct error *err)
{
    const struct producer *producer = batch->producers[slot];
    struct column *column = &batch->columns[slot];
    *dictionary = column->dictionary;
    if (!*dictionary && producer->make_dictionary && may_ask(batch, slot)) {
        int rc = producer->make_dictionary(producer, batch, slot, dictionary, err);
        if (rc)
            return rc;
        column->dictionary = *dictionary ? *dictionary : &NO_DICTIONARY;
    }
    if (*dictionary == &NO_DICTIONARY)
        *dictionary = NULL;
    return 0;
}

int numbers_new(struct batch *batch, struct numbers **made, struct error *err)
{
    int rc = batch_grow(batch, (batch->size - batch->first) * (sizeof(int64_t) + 1), err);
    if (rc)
        return rc;
    struct numbers *numbers = *made = ARENA_NEW(batch->arena, struct numbers, 1);
    if (!numbers || !(numbers->units = batch_array(batch, sizeof *numbers->units)) ||
        !(numbers->scales = batch_array(batch, sizeof *numbers->scales)))
        return fail_memory(err);
    numbers->scale = NO_NUMBER;
    return 0;
}

struct dictionary *dictionary_new(struct batch *batch, struct interner *interner)
{
    struct dictionary *dictionary = ARENA_NEW(batch->arena, struct dictionary, 1);
    uint16_t *codes = batch_array(batch, sizeof *codes);
    if (dictionary)
        *dictionary = (struct dictionary){codes, interner, interner_cells(interner), 0};
    return codes ? dictionary : NULL;
}

int batch_read_numbers(struct batch *batch, uint32_t slot, const struct numbers **numbers,
                       struct error *err)
{
    const struct column *column;
    struct numbers *read;
    int rc = batch_numbers(batch, slot, numbers, err);
    if (rc || *numbers || batch->labeller || batch->columns[slot].numbers == &UNREADABLE ||
        (rc = batch_column(batch, slot, &column, err)) || (rc = numbers_new(batch, &read, err)))
        return rc;
    batch->columns[slot].numbers = &UNREADABLE;
    for (uint32_t i = 0, count = batch->count; i < count; i++) {
        uint32_t row = batch->rows[i];
        if (!numbers_take(column->cells[row], &read->units[row], &read->scales[row]))
            return 0;
    }
    *numbers = batch->columns[slot].numbers = read;
    return 0;
}
