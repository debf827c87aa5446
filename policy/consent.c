#include "policy/consent.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/util.h"
#include "index/volume.h"

enum { MOST_SHARD_BITS = 20, LOOK_AHEAD = 16 };

struct digest consents_name(const char *file, const char *purpose,
                            const struct column_names *optional)
{
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, "consents");
    digest_add_string(&digester, file);
    digest_add_string(&digester, purpose);
    for (size_t i = 0; i < optional->count; i++)
        digest_add_string(&digester, optional->items[i]);
    return digest_end(&digester);
}

static struct consents *load(struct volume *volume, const struct stamp *stamp)
{
    struct consent_facts facts;
    struct text value;
    if (!volume_get(volume, CONSENT_FACTS, &value) || value.len != sizeof facts)
        return NULL;
    memcpy(&facts, value.data, sizeof facts);
    if (!stamp_equal(&facts.stamp, stamp) || facts.shard_bits > MOST_SHARD_BITS)
        return NULL;
    size_t shards = (size_t)1 << facts.shard_bits;
    struct consents *consents = calloc(1, sizeof *consents + shards * sizeof(struct text));
    bool is_whole = consents && volume_get(volume, CONSENT_LAPSES, &consents->lapses);
    for (size_t i = 0; is_whole && i < shards; i++)
        is_whole = volume_get(volume, CONSENT_FIRST_SHARD + i, &consents->shards[i]);
    if (!is_whole) {
        free(consents);
        return NULL;
    }
    consents->facts = facts;
    return consents;
}

struct consents *consents_load(struct store *store, const struct digest *name,
                               const struct stamp *stamp)
{
    struct volume *volume = volume_open(store, name);
    struct consents *consents = volume ? load(volume, stamp) : NULL;
    if (!consents) {
        if (volume)
            volume_close(volume);
        return NULL;
    }
    consents->references = 1;
    consents->name = *name;
    consents->volume = volume;
    return consents;
}

void consents_release(struct consents *consents)
{
    if (!consents || --consents->references)
        return;
    volume_close(consents->volume);
    free(consents);
}

struct consent_version consents_version(const struct consents *consents, int64_t now)
{
    struct consent_version version = {CONSENTS_KNOWN, consents->facts.stamp, 0};
    for (size_t low = 0, high = consents->lapses.len / sizeof(uint32_t); low < high;) {
        size_t middle = (low + high) / 2;
        uint32_t until;
        memcpy(&until, consents->lapses.data + middle * sizeof until, sizeof until);
        if (until > now) {
            high = middle;
        } else {
            version.last_lapse = until;
            low = middle + 1;
        }
    }
    return version;
}

void consent_hash(const struct consent_facts *facts, struct text subject, struct consent *consent)
{
    if (subject.len &&
        ((int8_t)subject.data[0] <= ' ' || (int8_t)subject.data[subject.len - 1] <= ' '))
        subject = text_trim(subject);
    XXH128_hash_t hash =
        XXH3_128bits_withSecret(subject.data, subject.len, facts->secret, sizeof facts->secret);
    consent->high = hash.high64;
    consent->low = (uint32_t)hash.low64;
}

static const char *first_place(const struct consents *consents, const struct consent *wanted,
                               struct text *shard)
{
    *shard = consents->shards[consent_shard(&consents->facts, wanted)];
    return shard->data + consent_place(wanted, shard->len / sizeof *wanted) * sizeof *wanted;
}

/* Every shard has a free place. */
static struct consent find(const struct consents *consents, const struct consent *wanted)
{
    struct text shard;
    struct consent found;
    for (const char *at = first_place(consents, wanted, &shard);; at += sizeof found) {
        at = at == shard.data + shard.len ? shard.data : at;
        memcpy(&found, at, sizeof found);
        if (!found.until || (found.high == wanted->high && found.low == wanted->low))
            return found;
    }
}

int consents_filter(const struct consents *consents, int64_t now, const struct cell *subjects,
                    struct batch *batch, uint64_t *optional, struct error *err)
{
    const uint32_t count = batch->count;
    struct consent *wanted = ARENA_NEW(batch->arena, struct consent, count + LOOK_AHEAD);
    if (!wanted)
        return fail_memory(err);
    for (uint32_t i = 0; i < count; i++)
        consent_hash(&consents->facts, cell_text(subjects[batch->rows[i]]), &wanted[i]);
    batch->count = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct text shard;
        const char *ahead = first_place(consents, &wanted[i + LOOK_AHEAD], &shard);
        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + 64);
        struct consent found = find(consents, &wanted[i]);
        uint32_t row = batch->rows[batch->count] = batch->rows[i];
        optional[row] = found.optional;
        batch->count += found.until > now && !cell_is_null(subjects[row]);
    }
    return 0;
}

static struct consents **place_of(struct consent_cache *cache, const struct digest *name)
{
    for (size_t i = 0; i < CONSENTS_CACHED; i++)
        if (cache->items[i] && digest_equal(&cache->items[i]->name, name))
            return &cache->items[i];
    return NULL;
}

struct consents *consent_cache_get(struct consent_cache *cache, const struct digest *name,
                                   const struct stamp *stamp)
{
    pthread_mutex_lock(&cache->lock);
    struct consents **place = place_of(cache, name);
    struct consents *found = place && stamp_equal(&(*place)->facts.stamp, stamp) ? *place : NULL;
    if (found)
        found->references++;
    pthread_mutex_unlock(&cache->lock);
    return found;
}

void consent_cache_put(struct consent_cache *cache, struct consents *consents)
{
    consents->references++;
    pthread_mutex_lock(&cache->lock);
    struct consents **place = place_of(cache, &consents->name);
    place = place ? place : &cache->items[cache->next++ % CONSENTS_CACHED];
    struct consents *replaced = *place;
    *place = consents;
    pthread_mutex_unlock(&cache->lock);
    consents_release(replaced);
}

void consent_cache_drop_removed(struct consent_cache *cache, struct store *store)
{
    for (size_t i = 0; i < CONSENTS_CACHED; i++) {
        struct consents *dropped = NULL;
        pthread_mutex_lock(&cache->lock);
        if (cache->items[i] && volume_is_removed(store, cache->items[i]->volume)) {
            dropped = cache->items[i];
            cache->items[i] = NULL;
        }
        pthread_mutex_unlock(&cache->lock);
        consents_release(dropped);
    }
}

void consent_cache_empty(struct consent_cache *cache)
{
    for (size_t i = 0; i < CONSENTS_CACHED; i++) {
        consents_release(cache->items[i]);
        cache->items[i] = NULL;
    }
}
