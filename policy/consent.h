/* Who has consented to one purpose, by one version of a file of records.
 *
 * They are kept in a volume, as hash tables that are searched where they lie. A subject is known by
 * 96 bits of a hash with a secret of the volume's own. Any thread may use them. */
#pragma once

#include <pthread.h>

#include "base/batch.h"
#include "formats/spec.h"
#include "formats/stamp.h"
#include "index/store.h"

enum { CONSENT_SECRET_BYTES = 192, CONSENTS_CACHED = 32 };
#define NEVER_LAPSES UINT32_MAX

/* Stored as it stands. */
struct consent {
    uint64_t high; /* its top bits choose the shard */
    uint32_t low;
    uint32_t until;    /* in seconds since 1970; 0 in a free place, and for no consent */
    uint64_t optional; /* a bit for each of the purpose's optional columns */
};

/* Likewise. */
struct consent_facts {
    struct stamp stamp;
    uint8_t secret[CONSENT_SECRET_BYTES];
    uint32_t shard_bits;
    bool has_unreadable;
};

enum { CONSENT_FACTS, CONSENT_LAPSES /* every `until`, in order */, CONSENT_FIRST_SHARD };

struct consents {
    atomic_uint references;
    struct digest name;
    struct consent_facts facts;
    struct volume *volume;
    struct text lapses, shards[];
};

/* What a view's version covers of them. */
struct consent_version {
    enum { CONSENTS_UNUSED, CONSENTS_UNREAD, CONSENTS_KNOWN } state;
    struct stamp stamp;
    uint32_t last_lapse;
};

/* `optional` are the purpose's optional columns. */
struct digest consents_name(const char *file, const char *purpose,
                            const struct column_names *optional);
/* NULL unless the store has them, sound and of that version. */
struct consents *consents_load(struct store *store, const struct digest *name,
                               const struct stamp *stamp);
void consents_release(struct consents *consents);
struct consent_version consents_version(const struct consents *consents, int64_t now);

/* Sets `high` and `low`. Outer spaces do not count. */
void consent_hash(const struct consent_facts *facts, struct text subject, struct consent *consent);

static inline uint64_t consent_shard(const struct consent_facts *facts,
                                     const struct consent *consent)
{
    return consent->high >> 1 >> (63 - facts->shard_bits);
}

/* Where the search for it starts, in a shard with that many places. */
static inline size_t consent_place(const struct consent *consent, size_t places)
{
    return (size_t)((uint64_t)consent->low * places >> 32);
}

/* Narrows a batch to the rows whose subjects consent at `now`, and sets `optional[row]`. */
int consents_filter(const struct consents *consents, int64_t now, const struct cell *subjects,
                    struct batch *batch, uint64_t *optional, struct error *err);

/* Those in recent use. */
struct consent_cache {
    pthread_mutex_t lock; /* guards all below */
    struct consents *items[CONSENTS_CACHED];
    unsigned next;
};

/* Held for the caller; or NULL. */
struct consents *consent_cache_get(struct consent_cache *cache, const struct digest *name,
                                   const struct stamp *stamp);
void consent_cache_put(struct consent_cache *cache, struct consents *consents);
/* Lets go of those whose volumes the store has lost. */
void consent_cache_drop_removed(struct consent_cache *cache, struct store *store);
void consent_cache_empty(struct consent_cache *cache);
