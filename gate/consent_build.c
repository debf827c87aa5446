/* The records are sorted by subject, so that the last of each is found, and the shards are made one
 * at a time, in bounded memory. */
#include "gate/consent_build.h"

#include <endian.h>
#include <stdlib.h>

#include "base/util.h"
#include "index/origin.h"
#include "index/sort/sorter.h"
#include "index/table_cache.h"
#include "index/volume.h"
#include "policy/consent_file.h"

enum { SHARD_RECORDS = 32768, ATTEMPTS = 4 };

struct build {
    const struct consent_source *source;
    struct job *job;
    struct consent_facts facts;
    struct sorter *sorter;
    struct volume_writer *writer;
    uint64_t count;
    struct buf shard, lapses;
    uint64_t shards_written;
};

struct keyed {
    uint64_t high;
    uint32_t low, zero;
    uint64_t number;
};

static int take_records(void *context, const struct consent_record *records, uint32_t count,
                        struct arena *scratch, struct error *err)
{
    struct build *build = context;
    struct sort_entry *entries = ARENA_NEW(scratch, struct sort_entry, count);
    struct consent *consents = ARENA_NEW(scratch, struct consent, count);
    struct keyed *keys = ARENA_NEW(scratch, struct keyed, count);
    if (!entries || !consents || !keys)
        return fail_memory(err);
    uint32_t kept = 0;
    for (const struct consent_record *record = records; record < records + count; record++) {
        if (!record->subject.len ||
            !text_same_name(record->purpose, text_of(build->source->purpose)))
            continue;
        struct consent *consent = &consents[kept];
        *consent =
            (struct consent){.until = record->until,
                             .optional = consent_record_optional(record, &build->source->optional)};
        consent_hash(&build->facts, record->subject, consent);
        keys[kept] = (struct keyed){htobe64(consent->high), htobe32(consent->low), 0,
                                    htobe64(build->count++)};
        entries[kept] = (struct sort_entry){{(const char *)&keys[kept], sizeof *keys},
                                            {(const char *)consent, sizeof *consent}};
        build->facts.has_unreadable |= record->fault != NULL;
        kept++;
    }
    return kept ? sorter_add(build->sorter, build->job, entries, kept, err) : 0;
}

static int write_shard(struct build *build, struct error *err)
{
    const struct consent *consents = (const void *)build->shard.data;
    size_t count = build->shard.len / sizeof *consents, places = count + count / 2 + 1;
    struct consent *table = calloc(places, sizeof *table);
    if (!table)
        return fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        size_t at = consent_place(&consents[i], places);
        while (table[at].until)
            at = (at + 1) % places;
        table[at] = consents[i];
        if (consents[i].until && consents[i].until != NEVER_LAPSES)
            buf_add(&build->lapses, &consents[i].until, sizeof consents[i].until);
    }
    volume_put(build->writer, CONSENT_FIRST_SHARD + build->shards_written++, table,
               places * sizeof *table);
    free(table);
    build->shard.len = 0;
    return buf_check(&build->shard, err);
}

static int add_consent(struct build *build, const char *payload, struct error *err)
{
    struct consent consent;
    memcpy(&consent, payload, sizeof consent);
    int rc = 0;
    while (!rc && build->shards_written < consent_shard(&build->facts, &consent))
        rc = write_shard(build, err);
    const struct consent *last =
        build->shard.len ? (const void *)(build->shard.data + build->shard.len - sizeof consent)
                         : NULL;
    if (last && last->high == consent.high && last->low == consent.low)
        build->shard.len -= sizeof consent;
    buf_add(&build->shard, &consent, sizeof consent);
    return rc;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static int write_volume(struct build *build, struct error *err)
{
    while (build->count >> build->facts.shard_bits > SHARD_RECORDS)
        build->facts.shard_bits++;
    struct arena scratch = {0};
    int rc = sorter_finish(build->sorter, build->job, err);
    for (uint32_t count = 1; !rc && count; arena_reset(&scratch)) {
        const char **payloads;
        if (!(rc = job_yield(build->job, err)))
            rc = sorter_take(build->sorter, &scratch, &payloads, &count, err);
        for (uint32_t i = 0; !rc && i < count; i++)
            rc = add_consent(build, payloads[i], err);
    }
    arena_free(&scratch);
    while (!rc && build->shards_written >> build->facts.shard_bits == 0)
        rc = write_shard(build, err);
    buf_string(&build->lapses);
    if (rc || (rc = buf_check(&build->lapses, err)))
        return rc;
    qsort(build->lapses.data, build->lapses.len / sizeof(uint32_t), sizeof(uint32_t),
          compare_times);
    volume_put(build->writer, CONSENT_LAPSES, build->lapses.data, build->lapses.len);
    volume_put(build->writer, CONSENT_FACTS, &build->facts, sizeof build->facts);
    struct buf origin = {0};
    origin_add(&origin, NULL, build->source->file, &build->facts.stamp, NULL);
    volume_set_origin(build->writer, &origin);
    buf_free(&origin);
    return 0;
}

static int build_volume(struct engine *engine, const struct consent_source *source, struct job *job,
                        struct stamp *stamp, struct error *err)
{
    struct build build = {.source = source, .job = job};
    randombytes_buf(build.facts.secret, sizeof build.facts.secret);
    struct quota *disk = &engine_share(engine, job->user)->disk;
    int rc = sorter_open(disk, job->memory, UINT64_MAX, &build.sorter, err);
    if (rc)
        return rc;
    if (!(rc = consent_file_read(source->file, job, &build.facts.stamp, take_records, &build,
                                 err))) {
        build.writer = volume_begin(engine->store, &source->name);
        if ((rc = write_volume(&build, err)))
            volume_abandon(build.writer);
        else
            rc = volume_commit(build.writer, err);
    }
    *stamp = build.facts.stamp;
    sorter_close(build.sorter);
    buf_free(&build.shard);
    buf_free(&build.lapses);
    return rc;
}

static struct stamp stamp_now(const char *file)
{
    struct stamp stamp;
    stamp_at(file, &stamp);
    return stamp;
}

static int refresh(struct engine *engine, const struct consent_source *source, struct job *job,
                   struct consents **consents, struct error *err)
{
    struct consent_cache *cache = site_consents(engine->site);
    struct stamp stamp = stamp_now(source->file);
    if ((*consents = consent_cache_get(cache, &source->name, &stamp)))
        return 0;
    *consents = consents_load(engine->store, &source->name, &stamp);
    for (int attempt = 0; !*consents; attempt++) {
        if (attempt == ATTEMPTS)
            return fail(err, EIO, "they keep changing, or do not fit in --index-size");
        int rc = build_volume(engine, source, job, &stamp, err);
        if (rc && rc != SOURCE_CHANGED)
            return rc;
        *consents = rc ? NULL : consents_load(engine->store, &source->name, &stamp);
    }
    consent_cache_put(cache, *consents);
    return 0;
}

int consents_get(struct engine *engine, const struct consent_source *source, struct job *job,
                 struct consents **consents, struct error *err)
{
    struct stamp stamp = stamp_now(source->file);
    if ((*consents = consent_cache_get(site_consents(engine->site), &source->name, &stamp)))
        return 0;
    struct claim claim = {.name = source->name};
    int rc = table_cache_claim(engine->table_cache, &claim, job, err);
    if (rc)
        return rc;
    rc = refresh(engine, source, job, consents, err);
    table_cache_unclaim(engine->table_cache, &claim);
    if (!rc || rc == ENOMEM || job_check(job, err))
        return rc ? err->code : 0;
    /* Even a line's number would count other people's records. */
    engine_log(engine, source->file, err->message);
    return fail(err, EIO, "the table's consents cannot be read; `cridfs check` says why");
}

struct consent_version consents_peek(struct site *site, const struct consent_source *source)
{
    struct stamp stamp = stamp_now(source->file);
    struct consents *consents = consent_cache_get(site_consents(site), &source->name, &stamp);
    struct consent_version version = {CONSENTS_UNREAD, stamp, 0};
    if (consents)
        version = consents_version(consents, clock_date());
    consents_release(consents);
    return version;
}
