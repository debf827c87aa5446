/* The consents that scans go by. A file of records is turned into a volume for each purpose: they
 * are sorted by subject, so that the last of each is found, and the shards are made one at a time,
 * in bounded memory. */
#include <endian.h>
#include <stdlib.h>

#include "base/util.h"
#include "gate/gate.h"
#include "index/origin.h"
#include "index/sort/sorter.h"
#include "index/table_cache.h"
#include "policy/consent_file.h"

enum { SHARD_RECORDS = 32768, ATTEMPTS = 4 };

struct consent_source {
    const char *file, *purpose;
    struct column_names optional;
    struct digest name;
};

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

/* Sets `*stamp` to the file's, as it stands now. */
static struct consents *find_cached(struct site *site, const struct consent_source *source,
                                    struct stamp *stamp)
{
    stamp_at(source->file, stamp);
    return consent_cache_get(site_consents(site), &source->name, stamp);
}

static int refresh(struct engine *engine, const struct consent_source *source, struct job *job,
                   struct consents **consents, struct error *err)
{
    struct stamp stamp;
    if ((*consents = find_cached(engine->site, source, &stamp)))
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
    consent_cache_put(site_consents(engine->site), *consents);
    return 0;
}

/* As the file stands now: from the cache, from the store, or built. The caller releases them. */
static int consents_get(struct engine *engine, const struct consent_source *source, struct job *job,
                        struct consents **consents, struct error *err)
{
    if ((*consents = find_cached(engine->site, source, &(struct stamp){0})))
        return 0;
    struct claim claim = {.name = source->name};
    int rc = table_cache_claim(engine->table_cache, &claim, job, err);
    if (rc)
        return rc;
    rc = refresh(engine, source, job, consents, err);
    table_cache_unclaim(engine->table_cache, &claim);
    if (!rc || rc == ENOMEM || job_check(job, err))
        return rc ? error_code(err->code) : 0;
    /* Even a line's number would count other people's records. */
    engine_log(engine, source->file, err->message);
    return fail(err, EIO, "the table's consents cannot be read; `cridfs check` says why");
}

struct consent_use {
    struct consent_use *next;
    struct engine *engine;
    struct buf *notes;
    struct consent_source source;
    struct consent_terms terms;
    bool is_read_once;
};

/* The source has copies, since a table that is followed may outlive its policy. */
static int describe(const struct purpose *purpose, const struct table_spec *spec,
                    struct arena *arena, struct consent_source *source, struct error *err)
{
    int rc = purposes_optional(spec, purpose, arena, &source->optional, err);
    for (size_t i = 0; !rc && i < source->optional.count; i++)
        if (!(source->optional.items[i] = arena_string(arena, source->optional.items[i])))
            return fail_memory(err);
    if (rc || !(source->file = arena_string(arena, spec->consents)))
        return rc ? rc : fail_memory(err);
    source->purpose = purpose->name;
    source->name = consents_name(source->file, source->purpose, &source->optional);
    return 0;
}

int context_peek_consents(const struct security_context *context, struct table_entry *entry,
                          struct error *err)
{
    if (!purposes_need_consent(&entry->spec, context->purpose))
        return 0;
    struct arena scratch = {0};
    struct consent_source source;
    struct stamp stamp;
    int rc = describe(context->purpose, &entry->spec, &scratch, &source, err);
    if (!rc) {
        struct consents *known = find_cached(context->reader->site, &source, &stamp);
        entry->consents = known ? consents_version(known, clock_date())
                                : (struct consent_version){CONSENTS_UNREAD, stamp, 0};
        consents_release(known);
    }
    arena_free(&scratch);
    return rc;
}

static void release_use(void *use)
{
    consents_release(((struct consent_use *)use)->terms.consents);
}

static int renew(struct consent_use *use, struct job *job, struct error *err)
{
    struct consents *consents;
    int rc = consents_get(use->engine, &use->source, job, &consents, err);
    if (rc)
        return rc;
    if (consents->facts.has_unreadable && !use->terms.consents)
        buf_add_string(use->notes, "some consent records cannot be read, and grant nothing\n");
    consents_release(use->terms.consents);
    use->terms = (struct consent_terms){consents, clock_date(), use->source.optional};
    return 0;
}

static int find_use(struct engine *engine, const struct purpose *purpose,
                    const struct consent_uses *uses, const struct table_spec *spec, struct job *job,
                    struct consent_use **found, struct error *err)
{
    struct arena scratch = {0};
    struct consent_source source;
    int rc = describe(purpose, spec, &scratch, &source, err);
    arena_free(&scratch);
    for (*found = *uses->first; !rc && *found; *found = (*found)->next)
        if (digest_equal(&(*found)->source.name, &source.name))
            return 0;
    struct consent_use *use = *found = rc ? NULL : ARENA_NEW(uses->arena, struct consent_use, 1);
    if (!use)
        return rc ? rc : fail_memory(err);
    *use = (struct consent_use){.engine = engine, .notes = uses->notes};
    if ((rc = describe(purpose, spec, uses->arena, &use->source, err)) ||
        (rc = arena_defer(uses->arena, release_use, use, err)) || (rc = renew(use, job, err)))
        return rc;
    use->next = *uses->first;
    *uses->first = use;
    return 0;
}

int context_get_consents(struct engine *engine, const struct security_context *context,
                         const struct consent_uses *uses, struct table_entry *entry,
                         struct job *job, const struct consent_terms **terms, struct error *err)
{
    *terms = NULL;
    if (!purposes_need_consent(&entry->spec, context->purpose))
        return 0;
    struct consent_use *use;
    int rc = find_use(engine, context->purpose, uses, &entry->spec, job, &use, err);
    /* A withdrawal that came before these rows holds for them. */
    if (rc || (uses->follows && (rc = consent_uses_renew(*uses->first, job, err))))
        return rc;
    use->is_read_once |= !uses->follows;
    *terms = &use->terms;
    entry->consents = consents_version(use->terms.consents, use->terms.now);
    return 0;
}

int consent_uses_renew(struct consent_use *first, struct job *job, struct error *err)
{
    for (struct consent_use *use = first; use; use = use->next) {
        struct consent_version before = consents_version(use->terms.consents, use->terms.now);
        int rc = renew(use, job, err);
        if (rc)
            return rc;
        struct consent_version after = consents_version(use->terms.consents, use->terms.now);
        if (use->is_read_once &&
            (!stamp_equal(&before.stamp, &after.stamp) || before.last_lapse != after.last_lapse))
            return fail(err, EACCES, "the consents of a joined table have changed; open it again");
    }
    return 0;
}
