/* Cells as bytes that memcmp() puts in the order of `sort`: numbers, dates, times of day and then
 * text, or the reverse; and missing values last either way. No key is the start of another, so keys
 * for several columns may be put end to end. */
#pragma once

#include "base/reading.h"

/* How one column's keys are made, and what its cells have been so far. */
struct sort_keying {
    bool descends;
    bool text_is_null;
    struct mix mix;
};

/* The most bytes that sort_key_put() writes. */
static inline size_t sort_key_room(struct cell cell)
{
    return 2 * (size_t)cell.len + 16;
}

/* Gives the key's end, or NULL if the cell is a fault or its reading is in doubt. */
char *sort_key_put(struct cell cell, struct sort_keying *keying, char *out);

/* Gives the first eight bytes of each row's key, with zeros after a shorter one, as a number of the
 * same order. Stops at a cell that has no key, and returns how many rows it did. */
uint32_t sort_key_ranks(const struct cell *cells, const uint32_t *rows, uint32_t count,
                        struct sort_keying *keying, uint64_t *ranks);

#define SORT_RANK_MISSING (UINT64_C(0xFF) << 56)
