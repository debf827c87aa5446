#include "index/table_cache.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/util.h"

/* Each holds a descriptor and a mapping. */
enum { PLACES = 24 };
/* How often the store hears that a table is in use. */
#define TOUCH_PERIOD (100 * MILLISECOND)
enum { RETRY_SECONDS = 600 };

struct cache_place {
    struct table *table;
    int64_t current_at; /* it was the file's version at some moment after this */
    uint64_t used;
    int64_t touched_at;
};

struct table_cache {
    struct store *store;
    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t claim_ended;
    struct cache_place places[PLACES];
    struct claim *claims;
    uint64_t uses;
};

int table_cache_open(struct store *store, struct table_cache **cache, struct error *err)
{
    *cache = malloc(sizeof **cache);
    if (!*cache)
        return fail_memory(err);
    **cache = (struct table_cache){
        .store = store, .lock = PTHREAD_MUTEX_INITIALIZER, .claim_ended = PTHREAD_COND_INITIALIZER};
    return 0;
}

void table_cache_close(struct table_cache *cache)
{
    for (size_t i = 0; cache && i < PLACES; i++)
        table_release(cache->places[i].table);
    free(cache);
}

static void digest_read_settings(struct digester *digester, const struct read_settings *read)
{
    const uint64_t numbers[] = {(uint8_t)read->delimiter,
                                (uint8_t)read->decimal,
                                (uint8_t)read->quote,
                                read->escape,
                                read->skip.is_set,
                                read->skip.lines,
                                read->skip_after.is_set,
                                read->skip_after.lines,
                                read->footer.is_set,
                                read->footer.lines,
                                read->years_from,
                                read->header,
                                read->dates,
                                read->missing_count,
                                read->skip_malformed};
    digest_add(digester, numbers, sizeof numbers);
    digest_add_string(digester, read->encoding);
    digest_add_string(digester, read->comment);
    digest_add_string(digester, read->rows);
    for (size_t i = 0; i < read->missing_count; i++)
        digest_add_string(digester, read->missing[i]);
}

/* They decide whether a table is guarded, and whether a half-written last line is withheld. */
static void digest_purposes(struct digester *digester, const struct table_spec *spec)
{
    digest_add_string(digester, spec->purposes_count ? spec->subject : NULL);
    digest_add_number(digester, spec->purposes_count);
    for (size_t list = 0; list < spec->purposes_count; list++) {
        for (size_t i = 0; i < spec->purposes[list].count; i++) {
            const struct table_purpose *purpose = &spec->purposes[list].items[i];
            for (size_t m = 0; m < purpose->mask_count; m++)
                digest_add_string(digester, purpose->masks[m].column);
        }
    }
    digest_add_string(digester, NULL);
}

static void digest_names(struct digester *digester, const char **names, size_t count)
{
    digest_add_number(digester, count);
    for (size_t i = 0; i < count; i++)
        digest_add_string(digester, names[i]);
}

struct digest table_cache_name(const char *data, const char *path, const char *file,
                               const struct table_spec *spec)
{
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, data);
    digest_add_string(&digester, file);
    digest_add_string(&digester, path);
    digest_read_settings(&digester, &spec->read);
    digest_add_number(&digester, spec->list_count);
    for (size_t i = 0; i < spec->list_count; i++)
        digest_names(&digester, spec->lists[i].items, spec->lists[i].count);
    digest_names(&digester, spec->label_columns.items, spec->label_columns.count);
    digest_add_number(&digester, spec->column_count);
    for (size_t i = 0; i < spec->column_count; i++) {
        digest_add_string(&digester, spec->columns[i].name);
        digest_add_number(&digester, spec->columns[i].mask.text != NULL);
    }
    digest_add_number(&digester, spec->tag_count);
    for (size_t i = 0; i < spec->tag_count; i++) {
        digest_names(&digester, spec->tags[i].columns.items, spec->tags[i].columns.count);
        digest_add_number(&digester, spec->tags[i].rule.mask.text != NULL);
    }
    digest_purposes(&digester, spec);
    digest_add_number(&digester, spec->is_append_only); /* so that taking it back mends all */
    if (spec->rule_day) /* the index holds the labels that its rules gave on that day */
        digest_add_number(&digester, (uint64_t)spec->rule_day);
    for (size_t i = 0; i < spec->rule_count; i++) {
        const struct row_rule *rule = &spec->rules[i];
        digest_add_string(&digester, rule->where);
        digest_add_string(&digester, rule->label);
        digest_names(&digester, rule->columns, rule->column_count);
    }
    return digest_end(&digester);
}

static struct cache_place *find_place(struct table_cache *cache, const struct digest *name)
{
    for (struct cache_place *place = cache->places; place < cache->places + PLACES; place++)
        if (place->table && digest_equal(&place->table->name, name))
            return place;
    return NULL;
}

/* For a table that lacks a part of its index. The room may be short for reasons that the store
 * cannot see, such as a quota, so it is not indexed again at every read. */
static bool is_worth_another_try(const struct table_cache *cache, const struct table *table)
{
    return llabs(clock_date() - table->facts.built_on) > RETRY_SECONDS ||
           store_room(cache->store) > table->facts.room + table->facts.room / 8;
}

static bool may_be_mended(struct table_cache *cache, struct cache_place *place)
{
    const int64_t now = clock_now();
    if (place->table->volume && now - place->touched_at < TOUCH_PERIOD)
        return false;
    place->touched_at = now;
    return !table_touch(place->table) && is_worth_another_try(cache, place->table);
}

static struct cache_place take(struct table_cache *cache, const struct digest *name)
{
    struct cache_place taken = {0};
    struct table *dropped = NULL;
    pthread_mutex_lock(&cache->lock);
    struct cache_place *place = find_place(cache, name);
    if (place && may_be_mended(cache, place)) {
        dropped = place->table;
        *place = (struct cache_place){0};
    } else if (place) {
        place->used = ++cache->uses;
        taken = *place;
        table_hold(taken.table);
    }
    pthread_mutex_unlock(&cache->lock);
    table_release(dropped);
    return taken;
}

static void put(struct table_cache *cache, struct table *table, int64_t current_at)
{
    pthread_mutex_lock(&cache->lock);
    struct cache_place *place = find_place(cache, &table->name);
    if (!place) {
        place = cache->places;
        for (size_t i = 1; i < PLACES; i++)
            if (cache->places[i].used < place->used)
                place = &cache->places[i];
    }
    struct table *replaced = place->table;
    *place = (struct cache_place){table_hold(table), current_at, ++cache->uses, clock_now()};
    pthread_mutex_unlock(&cache->lock);
    table_release(replaced);
}

static struct job *claimant(const struct table_cache *cache, const struct digest *name)
{
    for (const struct claim *claim = cache->claims; claim; claim = claim->next)
        if (digest_equal(&claim->name, name))
            return claim->job;
    return NULL;
}

void table_cache_unclaim(struct table_cache *cache, const struct claim *claim)
{
    pthread_mutex_lock(&cache->lock);
    struct claim **link = &cache->claims;
    while (*link != claim)
        link = &(*link)->next;
    *link = claim->next;
    job_lend(claim->job, NULL);
    pthread_cond_broadcast(&cache->claim_ended);
    pthread_mutex_unlock(&cache->lock);
}

/* A loan ends when its lender gives up, or loses a loan of its own. Other waiters renew theirs. */
static int await_claim(struct table_cache *cache, const struct digest *name, struct job *job,
                       struct error *err)
{
    int64_t borrowed = 0;
    for (struct job *other; (other = claimant(cache, name));) {
        int rc = job_check(job, err);
        if (rc || (borrowed && borrowed != job->lent_deadline))
            job_lend(other, NULL);
        if (rc)
            return rc;
        borrowed = job->lent_deadline;
        job_lend(other, job);
        struct timespec until = timespec_of(clock_now() + 5 * MILLISECOND);
        pthread_cond_clockwait(&cache->claim_ended, &cache->lock, CLOCK_MONOTONIC, &until);
    }
    return 0;
}

int table_cache_claim(struct table_cache *cache, struct claim *claim, struct job *job,
                      struct error *err)
{
    pthread_mutex_lock(&cache->lock);
    bool waits = claimant(cache, &claim->name);
    if (waits)
        job_leave(job);
    int rc = await_claim(cache, &claim->name, job, err);
    if (!rc) {
        claim->job = job;
        claim->next = cache->claims;
        cache->claims = claim;
    }
    pthread_mutex_unlock(&cache->lock);
    if (waits)
        job_enter(job);
    return rc;
}

/* NULL also for a table whose Bloom filters are to be made again. */
static struct table *load(struct table_cache *cache, const struct table_request *request)
{
    struct table *table = table_load(cache->store, &request->name);
    if (!table || table_touch(table))
        return table;
    if (!is_worth_another_try(cache, table)) {
        table_warn_of_refusal(cache->store, request->path, NULL);
        return table;
    }
    table_release(table);
    return NULL;
}

/* Another process may have indexed this version, so the store is asked before the source. */
static int refresh(struct table_cache *cache, const struct table_request *request,
                   const struct table *old, const struct stamp *stamp, struct job *job,
                   struct table **table, struct error *err)
{
    int64_t started = clock_now();
    struct table *stored = load(cache, request);
    if (stored && stamp_equal(&stored->facts.stamp, stamp)) {
        put(cache, *table = stored, 0);
        return 0;
    }
    int rc = table_build(request, stored ? stored : old, cache->store, job, table, err);
    table_release(stored);
    if (!rc)
        put(cache, *table, started);
    return rc;
}

/* A file that keeps growing is never indexed at its latest; one as recent as the request will do.
 */
static bool will_do(const struct cache_place *place, const struct stamp *stamp, int64_t asked_at)
{
    return place->table &&
           (stamp_equal(&place->table->facts.stamp, stamp) ||
            (place->current_at > asked_at && place->table->facts.stamp.inode == stamp->inode));
}

int table_cache_get(struct table_cache *cache, const struct table_request *request, struct job *job,
                    struct table **table, struct error *err)
{
    int64_t asked_at = clock_now();
    struct claim claim = {.name = request->name};
    struct stamp stamp;
    int rc = input_stamp(request->input, &stamp, err);
    if (rc)
        return rc;
    struct cache_place place = take(cache, &request->name);
    if (will_do(&place, &stamp, asked_at)) {
        *table = place.table;
        return 0;
    }
    table_release(place.table);
    if ((rc = table_cache_claim(cache, &claim, job, err)))
        return rc;
    place = take(cache, &request->name);
    if (will_do(&place, &stamp, asked_at))
        *table = table_hold(place.table);
    else
        rc = refresh(cache, request, place.table, &stamp, job, table, err);
    table_cache_unclaim(cache, &claim);
    table_release(place.table);
    return rc;
}

bool table_cache_has(struct table_cache *cache, const struct digest *name,
                     const struct stamp *stamp)
{
    struct table *table = take(cache, name).table;
    if (!table && (table = table_load(cache->store, name)) && table_touch(table))
        put(cache, table, 0);
    bool has = table && stamp_equal(&table->facts.stamp, stamp);
    table_release(table);
    return has;
}

static bool has_lost_a_volume(const struct table *table)
{
    const struct volume *blooms = table->blooms.volume;
    return table->volume && (volume_is_removed(table->store, table->volume) ||
                             (blooms && volume_is_removed(table->store, blooms)));
}

void table_cache_forget(struct table_cache *cache, const struct table *false_table)
{
    if (false_table)
        volume_remove(cache->store, &false_table->name);
    for (struct cache_place *place = cache->places; place < cache->places + PLACES; place++) {
        pthread_mutex_lock(&cache->lock);
        struct table *table = place->table;
        bool is_dropped =
            table && ((false_table && digest_equal(&table->name, &false_table->name)) ||
                      has_lost_a_volume(table));
        if (is_dropped)
            *place = (struct cache_place){0};
        pthread_mutex_unlock(&cache->lock);
        if (is_dropped)
            table_release(table);
    }
}
