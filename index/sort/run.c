/* Sorts a pile of entries: a radix sort from the most significant bit in which keys differ. */
#include <stdlib.h>

#include "base/util.h"
#include "index/sort/run.h"

enum { FEW_ITEMS = 24, BUCKETS = 256 };

struct item {
    uint64_t word; /* of the key, at the depth that the sort has reached */
    const char *entry;
};

_Static_assert(2 * sizeof(struct item) <= PILE_SORT_OVERHEAD, "the overhead is counted");

static bool precedes(struct item a, struct item b)
{
    return a.word != b.word ? a.word < b.word
                            : key_precedes(entry_key(a.entry), entry_key(b.entry));
}

static void sort_by_insertion(struct item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct item item = items[i];
        size_t at = i;
        for (; at && precedes(item, items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

/* False if no key is that long. */
static bool load_words(struct item *items, size_t count, size_t depth)
{
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        struct text key = entry_key(items[i].entry);
        items[i].word = key_word(key, depth);
        any |= key.len > depth;
    }
    return any;
}

static uint64_t differing_bits(const struct item *items, size_t count)
{
    uint64_t bits = 0;
    for (size_t i = 1; i < count; i++)
        bits |= items[i].word ^ items[0].word;
    return bits;
}

/* By the eight bits from the highest of `bits`. Gives the fullest bucket. */
static unsigned distribute(struct item *items, struct item *spare, size_t count, uint64_t bits,
                           uint32_t starts[BUCKETS + 1])
{
    int shift = MAX(0, 56 - __builtin_clzll(bits));
    memset(starts, 0, (BUCKETS + 1) * sizeof *starts);
    for (size_t i = 0; i < count; i++)
        starts[(uint8_t)(items[i].word >> shift)]++;
    unsigned fullest = 0;
    for (uint32_t bucket = 0, end = 0, most = 0; bucket <= BUCKETS; bucket++) {
        fullest = starts[bucket] > most ? bucket : fullest;
        most = MAX(most, starts[bucket]);
        starts[bucket] = end += starts[bucket];
    }
    for (size_t i = count; i--;)
        spare[--starts[(uint8_t)(items[i].word >> shift)]] = items[i];
    memcpy(items, spare, count * sizeof *items);
    return fullest;
}

/* It loops on the fullest bucket, so each call that it makes has at most half of the items. */
static void sort_items(struct item *items, struct item *spare, size_t count, size_t depth)
{
    while (count > FEW_ITEMS) {
        uint64_t bits = differing_bits(items, count);
        if (!bits) {
            if (!load_words(items, count, depth += sizeof bits))
                break;
            continue;
        }
        uint32_t starts[BUCKETS + 1];
        unsigned fullest = distribute(items, spare, count, bits, starts);
        for (unsigned b = 0; b < BUCKETS; b++)
            if (starts[b + 1] - starts[b] > 1 && b != fullest)
                sort_items(items + starts[b], spare, starts[b + 1] - starts[b], depth);
        items += starts[fullest];
        count = starts[fullest + 1] - starts[fullest];
    }
    sort_by_insertion(items, count);
}

static int gather(const struct item *items, size_t count, struct sorted_run *run,
                  struct text *last_key, struct error *err)
{
    char *out = run->bytes = malloc(run->size + PADDING);
    if (!out)
        return fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (i + 8 < count) {
            __builtin_prefetch(items[i + 8].entry);
            __builtin_prefetch(items[i + 8].entry + PADDING);
        }
        size_t size = entry_size(items[i].entry);
        *last_key = entry_key(memcpy(out, items[i].entry, size));
        out += size;
    }
    return 0;
}

int pile_sort(const char *pile, size_t count, uint64_t most, struct sorted_run *run,
              struct text *last_key, struct error *err)
{
    struct item *items = malloc(2 * count * sizeof *items);
    if (!items)
        return fail_memory(err);
    *run = (struct sorted_run){0};
    for (size_t i = 0; i < count; i++) {
        const char *entry = pile + run->size;
        items[i] = (struct item){key_word(entry_key(entry), 0), entry};
        run->size += entry_size(entry);
    }
    sort_items(items, items + count, count, 0);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (i < most)
            kept++;
        else
            run->size -= entry_size(items[i].entry);
    }
    int rc = gather(items, kept, run, last_key, err);
    free(items);
    return rc;
}

/* Finds a bound when no one run has `most` entries. Every `stride`th key of a run is a mark, which
 * stands for that many entries at or before it; so the lowest MOST_MARKS stand for `most`. */

static struct text bound_text(const struct sort_bound *bound)
{
    return (struct text){bound->bytes, bound->len};
}

void sort_bound_set(struct sort_bound *bound, struct text key)
{
    bound->len = MIN(key.len, sizeof bound->bytes);
    memcpy(bound->bytes, key.data, bound->len);
}

/* False if the key is not among the lowest. */
static bool add_mark(struct sort_marks *marks, struct text key)
{
    struct sort_bound *lowest = marks->lowest;
    size_t at = marks->count;
    while (at && key_precedes(key, bound_text(&lowest[at - 1])))
        at--;
    if (at == MOST_MARKS)
        return false;
    marks->count += marks->count < MOST_MARKS;
    memmove(lowest + at + 1, lowest + at, (marks->count - at - 1) * sizeof *lowest);
    sort_bound_set(&lowest[at], key);
    return true;
}

struct text marks_add_run(struct sort_marks *marks, const struct sorted_run *run, uint64_t most)
{
    uint64_t stride = most / MOST_MARKS + 1, seen = 0;
    for (uint64_t at = 0; stride <= run->size && at < run->size; at += entry_size(run->bytes + at))
        if (++seen % stride == 0 && !add_mark(marks, entry_key(run->bytes + at)))
            break;
    return bound_text(&marks->lowest[MOST_MARKS - 1]);
}
