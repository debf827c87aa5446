/* The quick way to a median: a group's numbers stay in memory as words, and the middle ones are
 * selected without a sort.
 *
 * It takes only plain numbers of modest size, and only while the budget has room. Any other batch
 * goes to filters/aggregate/values.h, which can spill; the words then follow it there at the end.
 */
#pragma once

#include <pthread.h>

#include "filters/aggregate/entry.h"
#include "filters/aggregate/total.h"

/* One batch's numbers for one group. After the words comes the group's key. */
struct median_run {
    struct median_run *next;
    uint32_t aggregate, key_len, count;
    int64_t words[];
};

/* The aggregate's state. `middle` counts for nothing unless the words have gone to be tallied. */
struct median {
    struct total middle;
    struct median_run *first, *last;
};

/* The memory of a grouping's runs. All zeros but the first three is an empty one. */
struct median_runs {
    struct budget *memory;
    uint64_t most;
    pthread_mutex_t lock; /* guards the rest */
    struct median_slab *slabs;
    uint64_t held;
};

/* False, with nothing done, if the batch must be tallied. Any thread may call it. */
bool median_add(struct median_runs *runs, const struct group_layout *layout,
                const struct feed *feed);
/* Calls `visit` for each run, until it fails. */
int median_each_run(const struct median_runs *runs,
                    int (*visit)(void *context, const struct median_run *run, struct error *err),
                    void *context, struct error *err);
void median_runs_free(struct median_runs *runs);

struct short_number median_number(int64_t word);
void median_merge(void *state, const void *other, struct heap *heap);
/* The total of the one or two numbers at that share, each as often as it weighs. */
struct total median_middle(const struct median *median, struct fraction share);

/* A quantile lies between the number that has `rank` before it and the next. */
struct quantile_place {
    uint64_t rank;
    uint32_t weights[2]; /* 1 and 0, if it is the first itself */
};

static inline struct quantile_place quantile_place(uint64_t count, struct fraction share)
{
    const unsigned __int128 place = (unsigned __int128)(count - 1) * share.above;
    const uint32_t beyond = (uint32_t)(place % share.below);
    return (struct quantile_place){(uint64_t)(place / share.below),
                                   {beyond ? share.below - beyond : 1, beyond}};
}
