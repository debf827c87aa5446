#include "index/record_index.h"

#include <stdlib.h>

#include "index/volume.h"

enum { ATTEMPTS = 4, APPENDED_SHARE = 16 };

int record_build_each(struct record_build *build,
                      int (*add)(void *context, const char *payload, struct error *err),
                      void *context, struct error *err)
{
    struct arena scratch = {0};
    int rc = sorter_finish(build->sorter, build->job, err);
    for (uint32_t count = 1; !rc && count; arena_reset(&scratch)) {
        const char **payloads;
        if (!(rc = job_yield(build->job, err)))
            rc = sorter_take(build->sorter, &scratch, &payloads, &count, err);
        for (uint32_t i = 0; !rc && i < count; i++)
            rc = add(context, payloads[i], err);
    }
    arena_free(&scratch);
    return rc;
}

static struct digest part_name(const struct record_source *source, bool is_later)
{
    struct digester digester;
    digest_begin(&digester);
    digest_add(&digester, &source->name, sizeof source->name);
    digest_add_number(&digester, is_later);
    return digest_end(&digester);
}

static int write_volume(struct record_build *build, struct store *store, bool is_later,
                        struct error *err)
{
    const struct record_source *source = build->source;
    struct digest name = part_name(source, is_later);
    build->writer = volume_begin(store, &name);
    int rc = source->kind->write(build, err);
    if (rc) {
        volume_abandon(build->writer);
        return rc;
    }
    volume_put(build->writer, RECORD_FACTS, &build->facts, sizeof build->facts);
    struct buf origin = {0};
    origin_add_start(&origin, source->file, &build->facts.stamp, build->facts.bookmark.rows);
    volume_set_origin(build->writer, &origin);
    buf_free(&origin);
    return volume_commit(build->writer, err);
}

/* Of what was appended to `earlier`; or with NULL, of the whole file. Sets `*stamp`. */
static int build_part(const struct record_source *source, const struct record_facts *earlier,
                      struct quota *disk, struct job *job, struct stamp *stamp, struct error *err)
{
    struct record_build build = {.source = source, .job = job};
    struct record_reading reading = {source->file, source->columns, source->kind->take, &build,
                                     .job = job};
    if (earlier) {
        memcpy(build.facts.secret, earlier->secret, sizeof build.facts.secret);
        reading.bookmark = earlier->bookmark;
    } else {
        randombytes_buf(build.facts.secret, sizeof build.facts.secret);
    }
    int rc = sorter_open(disk, job->memory, UINT64_MAX, &build.sorter, err);
    if (!rc && !(rc = records_read(&reading, err))) {
        *stamp = build.facts.stamp = reading.stamp;
        if (!earlier)
            build.facts.bookmark = reading.bookmark;
        rc = write_volume(&build, disk->store, earlier, err);
    }
    sorter_close(build.sorter);
    return rc;
}

static void close_part(struct record_part *part)
{
    volume_close(part->volume);
    free(part->loaded);
    *part = (struct record_part){0};
}

void record_index_release(struct record_index *index)
{
    if (!index || --index->references)
        return;
    close_part(&index->parts[0]);
    close_part(&index->parts[1]);
    free(index);
}

/* False unless the store has a sound volume for it. */
static bool open_part(struct record_index *index, const struct record_source *source,
                      struct store *store, bool is_later)
{
    struct record_part *part = &index->parts[is_later];
    struct digest name = part_name(source, is_later);
    close_part(part);
    part->volume = volume_open(store, &name);
    index->part_count = 1 + is_later;
    return volume_copy(part->volume, RECORD_FACTS, &part->facts, sizeof part->facts) &&
           (!source->kind->load || (part->loaded = source->kind->load(part->volume)));
}

static bool open_later_part(struct record_index *index, const struct record_source *source,
                            struct store *store)
{
    const struct record_facts *first = &index->parts[0].facts, *later = &index->parts[1].facts;
    return open_part(index, source, store, true) && stamp_equal(&later->stamp, &index->stamp) &&
           memcmp(later->secret, first->secret, sizeof first->secret) == 0;
}

/* BOOKMARK_IS_STALE unless the store has the start of the file, and little has been appended. */
static int extend(struct record_index *index, const struct record_source *source,
                  struct quota *disk, struct job *job, struct error *err)
{
    const struct record_facts *first = &index->parts[0].facts;
    if (!open_part(index, source, disk->store, false))
        return BOOKMARK_IS_STALE;
    if (stamp_equal(&first->stamp, &index->stamp) || open_later_part(index, source, disk->store))
        return 0;
    uint64_t end = first->bookmark.rows.end;
    if (!end || index->stamp.size < end || index->stamp.size - end > end / APPENDED_SHARE)
        return BOOKMARK_IS_STALE;
    int rc = build_part(source, first, disk, job, &index->stamp, err);
    return rc == SOURCE_CHANGED || (!rc && !open_later_part(index, source, disk->store))
               ? BOOKMARK_IS_STALE
               : rc;
}

static int rebuild(struct record_index *index, const struct record_source *source,
                   struct quota *disk, struct job *job, struct error *err)
{
    close_part(&index->parts[1]);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        int rc = build_part(source, NULL, disk, job, &index->stamp, err);
        if (rc && rc != SOURCE_CHANGED)
            return rc;
        if (!rc && open_part(index, source, disk->store, false) &&
            stamp_equal(&index->parts[0].facts.stamp, &index->stamp))
            return 0;
    }
    return fail(err, EIO, "the file keeps changing, or does not fit in --index-size");
}

static struct record_index **place_of(struct record_cache *cache, const struct digest *name)
{
    for (size_t i = 0; i < RECORD_INDEXES_CACHED; i++)
        if (cache->items[i] && digest_equal(&cache->items[i]->name, name))
            return &cache->items[i];
    return NULL;
}

struct record_index *record_cache_find(struct record_cache *cache,
                                       const struct record_source *source, struct stamp *stamp)
{
    stamp_at(source->file, stamp);
    pthread_mutex_lock(&cache->lock);
    struct record_index **place = place_of(cache, &source->name);
    struct record_index *found = place && stamp_equal(&(*place)->stamp, stamp) ? *place : NULL;
    if (found)
        found->references++;
    pthread_mutex_unlock(&cache->lock);
    return found;
}

static void keep(struct record_cache *cache, struct record_index *index)
{
    index->references++;
    pthread_mutex_lock(&cache->lock);
    struct record_index **place = place_of(cache, &index->name);
    place = place ? place : &cache->items[cache->next++ % RECORD_INDEXES_CACHED];
    struct record_index *replaced = *place;
    *place = index;
    pthread_mutex_unlock(&cache->lock);
    record_index_release(replaced);
}

int record_cache_get(struct record_cache *cache, const struct record_source *source,
                     struct quota *disk, struct job *job, struct record_index **found,
                     struct error *err)
{
    struct stamp stamp;
    if ((*found = record_cache_find(cache, source, &stamp)))
        return 0;
    struct record_index *index = malloc(sizeof *index);
    if (!index)
        return fail_memory(err);
    *index = (struct record_index){.references = 1, .name = source->name, .stamp = stamp};
    int rc = extend(index, source, disk, job, err);
    if (rc == BOOKMARK_IS_STALE)
        rc = rebuild(index, source, disk, job, err);
    if (rc) {
        record_index_release(index);
        return rc;
    }
    for (uint32_t i = 0; i < index->part_count; i++)
        index->has_unreadable |= index->parts[i].facts.has_unreadable;
    keep(cache, *found = index);
    return 0;
}

static bool has_lost_a_part(const struct record_index *index, struct store *store)
{
    for (uint32_t i = 0; index && i < index->part_count; i++)
        if (volume_is_removed(store, index->parts[i].volume))
            return true;
    return false;
}

void record_cache_drop_removed(struct record_cache *cache, struct store *store)
{
    for (size_t i = 0; i < RECORD_INDEXES_CACHED; i++) {
        struct record_index *dropped = NULL;
        pthread_mutex_lock(&cache->lock);
        if (has_lost_a_part(cache->items[i], store)) {
            dropped = cache->items[i];
            cache->items[i] = NULL;
        }
        pthread_mutex_unlock(&cache->lock);
        record_index_release(dropped);
    }
}

void record_cache_empty(struct record_cache *cache)
{
    for (size_t i = 0; i < RECORD_INDEXES_CACHED; i++) {
        record_index_release(cache->items[i]);
        cache->items[i] = NULL;
    }
}
