/* The volumes that stay in memory, because a file would cost more than working them out again. Past
 * a limit, those that were used longest ago are dropped. Any thread may use them. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "base/buf.h"
#include "base/digest.h"
#include "base/text.h"

struct resident {
    struct digest name; /* first, so that a name can stand for a resident in a search */
    atomic_uint references;
    atomic_bool is_removed;
    TAILQ_ENTRY(resident) link;
    struct text entries, origin;
    char bytes[];
};

struct residents {
    pthread_mutex_t lock; /* guards all below */
    void *by_name;
    TAILQ_HEAD(, resident) by_use;
    uint64_t bytes, limit;
    atomic_ullong arrivals;
};

void residents_init(struct residents *all);
void residents_free(struct residents *all);
/* Replaces any of that name. False if memory is out. */
bool residents_add(struct residents *all, const struct digest *name, const struct buf *entries,
                   const struct buf *origin);
/* NULL if there is none. The caller releases it. */
struct resident *residents_find(struct residents *all, const struct digest *name);
void resident_release(struct resident *resident);
void residents_remove(struct residents *all, const struct digest *name);
/* As store_keep_only(). */
bool residents_keep_only(struct residents *all, bool (*is_kept)(void *context, struct text origin),
                         void *context);

/* A resident's entries lie end to end, in the order in which they were added. */
void resident_entry_add(struct buf *entries, uint64_t key, const void *value, size_t len);
/* Takes the first one off `rest`. False if there is none. */
bool resident_entry_next(struct text *rest, uint64_t *key, struct text *value);
