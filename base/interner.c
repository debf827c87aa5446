#include "base/interner.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"

enum { BUCKETS = 2 * MOST_INTERNED, TEXT_BYTES = 640 << 10 };

struct owned_memo {
    struct owned_memo *next;
    const void *owner;
    struct memo memo;
};

struct interner {
    struct budget *budget;
    uint64_t seed;
    atomic_uint count;
    atomic_bool is_full;
    _Atomic uint16_t buckets[BUCKETS]; /* a code is put here only once its cell is whole */
    pthread_mutex_t lock;              /* over adding */
    struct owned_memo *memos;
    size_t text_len;
    struct cell cells[MOST_INTERNED]; /* these two are not zeroed */
    char text[TEXT_BYTES];
};

static void *take(struct budget *budget, size_t size, size_t zeroed)
{
    if (budget && !budget_take(budget, size))
        return NULL;
    void *memory = malloc(size);
    if (!memory && budget)
        budget_give(budget, size);
    return memory ? memset(memory, 0, zeroed) : NULL;
}

static void give(struct budget *budget, void *memory, size_t size)
{
    if (budget)
        budget_give(budget, size);
    free(memory);
}

struct interner *interner_new(struct budget *budget)
{
    struct interner *interner = take(budget, sizeof *interner, offsetof(struct interner, cells));
    if (!interner)
        return NULL;
    interner->budget = budget;
    interner->seed = key_seed();
    interner->count = 1;
    interner->cells[0] = EMPTY_CELL;
    pthread_mutex_init(&interner->lock, NULL);
    return interner;
}

void interner_free(struct interner *interner)
{
    for (struct owned_memo *owned; interner && (owned = interner->memos);) {
        interner->memos = owned->next;
        interner_free(owned->memo.results);
        give(interner->budget, owned, sizeof *owned);
    }
    if (interner)
        give(interner->budget, interner, sizeof *interner);
}

struct memo *interner_memo(struct interner *interner, const void *owner, bool has_results)
{
    pthread_mutex_lock(&interner->lock);
    struct owned_memo *owned = interner->memos;
    while (owned && owned->owner != owner)
        owned = owned->next;
    if (!owned && (owned = take(interner->budget, sizeof *owned, sizeof *owned))) {
        owned->owner = owner;
        owned->memo.results = has_results ? interner_new(interner->budget) : NULL;
        owned->next = interner->memos;
        interner->memos = owned;
    }
    pthread_mutex_unlock(&interner->lock);
    return owned && (!has_results || owned->memo.results) ? &owned->memo : NULL;
}

/* Gives the cell's code; or 0, with `*at` on the free bucket where it belongs. */
static uint16_t find(struct interner *interner, struct cell cell, uint32_t *at)
{
    for (uint16_t code; (code = interner->buckets[ *at %= BUCKETS]); ++*at)
        if (interner->cells[code].flags == cell.flags &&
            text_equal(cell_text(interner->cells[code]), cell_text(cell)))
            return code;
    return 0;
}

/* Each text has room after it, so that reading past its end meets no other thread's writing. */
static uint16_t append(struct interner *interner, struct cell cell, uint32_t at)
{
    uint32_t code = interner->count;
    if (code == MOST_INTERNED || interner->text_len + cell.len + PADDING > TEXT_BYTES) {
        interner->is_full = true;
        return 0;
    }
    cell.text = memcpy(interner->text + interner->text_len, cell.text, cell.len);
    interner->text_len += cell.len + PADDING;
    interner->cells[code] = cell;
    interner->count = code + 1;
    interner->buckets[at] = (uint16_t)code;
    return (uint16_t)code;
}

bool interner_add(struct interner *interner, struct cell cell, uint16_t *code)
{
    uint32_t at = key_hash(cell_text(cell), interner->seed);
    if (!(*code = cell.len ? find(interner, cell, &at) : 0) && cell.len) {
        pthread_mutex_lock(&interner->lock);
        if (!(*code = find(interner, cell, &at)))
            *code = append(interner, cell, at);
        pthread_mutex_unlock(&interner->lock);
    }
    return *code || !cell.len;
}

bool interner_is_full(const struct interner *interner)
{
    return interner->is_full;
}

uint32_t interner_count(const struct interner *interner)
{
    return interner->count;
}

struct cell *interner_cells(struct interner *interner)
{
    return interner->cells;
}
