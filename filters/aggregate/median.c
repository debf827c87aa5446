#include "filters/aggregate/median.h"

#include <stdlib.h>

#include "base/util.h"

/* A word is a number's units at the largest scale, and below them its own scale. So words are in
 * the order of their numbers, with 1.5 before 1.50. */
enum { SCALE_BITS = 3, LARGEST_SCALE = (1 << SCALE_BITS) - 1, DIGIT_BITS = 11 };

/* The runs of one batch, end to end. */
struct median_slab {
    struct median_slab *next;
    size_t size;
    char runs[];
};

static bool word_of(int64_t units, uint32_t scale, int64_t *word)
{
    if (scale > LARGEST_SCALE ||
        __builtin_mul_overflow(units, SHORT_POWERS[LARGEST_SCALE - scale] << SCALE_BITS, word))
        return false;
    *word |= scale;
    return true;
}

struct short_number median_number(int64_t word)
{
    uint32_t scale = word & LARGEST_SCALE;
    return (struct short_number){(word >> SCALE_BITS) / SHORT_POWERS[LARGEST_SCALE - scale], scale};
}

static size_t run_size(uint64_t count, size_t key_len)
{
    return sizeof(struct median_run) + count * sizeof(int64_t) + whole_words(key_len);
}

/* Counts each group's numbers in its state, which is the batch's own.  Adds up the size of their
 * runs. False if one has no word. */
static bool count_words(const struct feed *feed, int64_t *words, size_t *total_size)
{
    const struct aggregate aggregate = *feed->aggregate;
    const struct numbers numbers = *feed->numbers;
    const uint32_t *rows = feed->task->batch.rows;
    size_t size = 0;
    for (uint32_t i = 0, count = feed->task->batch.count; i < count; i++) {
        if (numbers.scales[rows[i]] == NO_NUMBER)
            continue;
        if (!word_of(numbers.units[rows[i]], numbers.scales[rows[i]], &words[i]))
            return false;
        struct median *median = state_of(feed->entries[i], &aggregate);
        size +=
            sizeof *words + (median->middle.units++ ? 0 : run_size(0, feed->entries[i]->key_len));
    }
    *total_size = size;
    return true;
}

static struct median_slab *new_slab(struct median_runs *runs, size_t size)
{
    pthread_mutex_lock(&runs->lock);
    struct median_slab *slab = NULL;
    if (runs->held + size <= runs->most && budget_take(runs->memory, size)) {
        runs->held += size;
        if ((slab = malloc(sizeof *slab + size + PADDING))) {
            *slab = (struct median_slab){runs->slabs, size};
            runs->slabs = slab;
        }
    }
    pthread_mutex_unlock(&runs->lock);
    return slab;
}

/* Takes its room from `*at`. */
static struct median_run *begin_run(struct median *median, uint32_t aggregate, struct text key,
                                    char **at)
{
    uint32_t count = (uint32_t)median->middle.units;
    struct median_run *run = (struct median_run *)*at;
    *median = (struct median){.first = run, .last = run};
    *run = (struct median_run){NULL, aggregate, (uint32_t)key.len, 0};
    memcpy(run->words + count, key.data, key.len);
    *at += run_size(count, key.len);
    return run;
}

bool median_add(struct median_runs *runs, const struct group_layout *layout,
                const struct feed *feed)
{
    const struct aggregate aggregate = *feed->aggregate;
    const struct batch *batch = &feed->task->batch;
    const uint8_t *scales = feed->numbers->scales;
    int64_t *words = arena_alloc(batch->arena, batch->count * sizeof *words);
    size_t size;
    struct median_slab *slab =
        words && count_words(feed, words, &size) ? new_slab(runs, size) : NULL;
    for (uint32_t i = 0; !slab && i < batch->count; i++)
        *(struct median *)state_of(feed->entries[i], &aggregate) = (struct median){0};
    if (!slab)
        return false;
    char *free_room = slab->runs;
    for (uint32_t i = 0, count = batch->count; i < count; i++) {
        struct median *median = state_of(feed->entries[i], &aggregate);
        if (scales[batch->rows[i]] == NO_NUMBER)
            continue;
        struct median_run *run = median->first;
        if (!run)
            run = begin_run(median, (uint32_t)(feed->aggregate - layout->aggregates),
                            entry_key(layout, feed->entries[i]), &free_room);
        run->words[run->count++] = words[i];
    }
    return true;
}

int median_each_run(const struct median_runs *runs,
                    int (*visit)(void *context, const struct median_run *run, struct error *err),
                    void *context, struct error *err)
{
    int rc = 0;
    for (const struct median_slab *slab = runs->slabs; slab; slab = slab->next) {
        for (size_t at = 0; !rc && at < slab->size;) {
            const struct median_run *run = (const struct median_run *)(slab->runs + at);
            rc = visit(context, run, err);
            at += run_size(run->count, run->key_len);
        }
    }
    return rc;
}

void median_runs_free(struct median_runs *runs)
{
    for (struct median_slab *slab; (slab = runs->slabs); free(slab))
        runs->slabs = slab->next;
    budget_give(runs->memory, runs->held);
    runs->held = 0;
}

/* Runs stay where they are, even while their entry is spilled. */
void median_merge(void *state, const void *other, struct heap *heap)
{
    struct median *median = state;
    const struct median *more = other;
    total_merge(&median->middle, &more->middle, heap);
    if (!more->first)
        return;
    *(median->first ? &median->last->next : &median->first) = more->first;
    median->last = more->last;
}

/* The words from `low` to `low + span`. */
struct range {
    int64_t low;
    uint64_t span, count;
};

static struct range range_above(const struct median_run *run, int64_t least)
{
    int64_t low = INT64_MAX, high = INT64_MIN;
    uint64_t count = 0;
    for (; run; run = run->next) {
        for (uint32_t i = 0; i < run->count; i++) {
            int64_t word = run->words[i];
            count += word >= least;
            low = MIN(low, word >= least ? word : INT64_MAX);
            high = MAX(high, word);
        }
    }
    return (struct range){low, (uint64_t)high - (uint64_t)low, count};
}

/* Narrows the range, a digit at a time, to the word that has `*rank` before it. `*rank` is then
 * among the words like it. */
static struct range select_word(const struct median_run *first, struct range range, uint64_t *rank)
{
    uint64_t counts[(1 << DIGIT_BITS) + 1];
    const int bits = MIN(DIGIT_BITS, 64 - __builtin_clzll(range.count) + 2);
    while (range.span) {
        const int shift = MAX(64 - __builtin_clzll(range.span) - bits, 0);
        const uint64_t low = (uint64_t)range.low, span = range.span;
        memset(counts, 0, ((span >> shift) + 1) * sizeof *counts);
        for (const struct median_run *run = first; run; run = run->next)
            for (uint32_t i = 0, count = run->count; i < count; i++)
                if ((uint64_t)run->words[i] - low <= span)
                    counts[((uint64_t)run->words[i] - low) >> shift]++;
        uint64_t digit = 0;
        while (*rank >= counts[digit])
            *rank -= counts[digit++];
        range =
            (struct range){(int64_t)(low + (digit << shift)),
                           MIN(span - (digit << shift), (UINT64_C(1) << shift) - 1), counts[digit]};
    }
    return range;
}

/* Two such numbers cannot overflow, so they need no heap. */
static void add_word(struct total *total, int64_t word, uint32_t times)
{
    const struct short_number plain = median_number(word);
    total_add_times(total, &(struct number){.units = plain.units, .scale = (int32_t)plain.scale},
                    times, NULL);
}

struct total median_middle(const struct median *median, struct fraction share)
{
    struct total middle = median->middle;
    if (middle.count || !median->first)
        return middle;
    struct range all = range_above(median->first, INT64_MIN);
    const struct quantile_place place = quantile_place(all.count, share);
    uint64_t rank = place.rank;
    struct range lower = select_word(median->first, all, &rank);
    add_word(&middle, lower.low, place.weights[0]);
    if (place.weights[1]) {
        int64_t upper =
            rank + 1 < lower.count ? lower.low : range_above(median->first, lower.low + 1).low;
        add_word(&middle, upper, place.weights[1]);
    }
    return middle;
}
