/* Records are sorted by subject, so that the last of each is found, and the shards of a volume are
 * made one at a time, in bounded memory. */
#include "policy/consent.h"

#include <endian.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/moment.h"
#include "base/util.h"
#include "index/volume.h"

enum { SHARD_RECORDS = 32768, MOST_SHARD_BITS = 20, LOOK_AHEAD = 16 };
enum { KEY_SHARD_BITS = RECORD_FIRST_KEY, KEY_LAPSES /* every `until`, in order */, KEY_SHARDS };

/* As an `until`. A withdrawal is kept, since it overrules what the earlier volume has. */
enum { FREE_PLACE, WITHDRAWN };

static const char *HEADINGS[] = {"subject", "purpose", "optional", "until"};
const struct column_names CONSENT_COLUMNS = {HEADINGS, COUNT_OF(HEADINGS)};

/* Stored as it stands. */
struct consent {
    uint64_t high; /* its top bits choose the shard */
    uint32_t low;
    uint32_t until;
    uint64_t optional;
};

/* One volume's. */
struct consent_tables {
    uint32_t shard_bits;
    struct text lapses, shards[];
};

/* Outer spaces do not count. */
static void hash_subject(const struct record_facts *facts, struct text subject,
                         struct consent *consent)
{
    if (subject.len &&
        ((int8_t)subject.data[0] <= ' ' || (int8_t)subject.data[subject.len - 1] <= ' '))
        subject = text_trim(subject);
    XXH128_hash_t hash =
        XXH3_128bits_withSecret(subject.data, subject.len, facts->secret, sizeof facts->secret);
    consent->high = hash.high64;
    consent->low = (uint32_t)hash.low64;
}

static uint64_t shard_of(const struct consent *consent, uint32_t shard_bits)
{
    return consent->high >> 1 >> (63 - shard_bits);
}

/* Where the search for it starts, in a shard with that many places. */
static size_t place_of(const struct consent *consent, size_t places)
{
    return (size_t)((uint64_t)consent->low * places >> 32);
}

/* A bit for each of `names` in a list. They are parted by spaces; one that has a space is in single
 * quotes. */
static uint64_t read_optional(struct text list, const struct column_names *names)
{
    uint64_t bits = 0;
    for (struct text rest = list; (rest = text_trim(rest)).len;) {
        bool is_quoted = *rest.data == '\'';
        const char *start = rest.data + is_quoted, *end = rest.data + rest.len;
        const char *stop = memchr(start, is_quoted ? '\'' : ' ', (size_t)(end - start));
        struct text word = {start, (size_t)((stop ? stop : end) - start)};
        for (size_t i = 0; i < names->count; i++)
            bits |= (uint64_t)text_same_name(word, text_of(names->items[i])) << i;
        rest = stop ? (struct text){stop + 1, (size_t)(end - stop - 1)} : (struct text){end, 0};
    }
    return bits;
}

/* False if the record is about nobody, or another purpose. */
static bool read_consent(struct record_build *build, const struct records *records, uint32_t row,
                         struct consent *consent)
{
    const struct consent_source *source =
        CONTAINER_OF(build->source, struct consent_source, records);
    struct text subject = text_trim(cell_text(records->cells[CONSENT_SUBJECT][row]));
    if (!subject.len ||
        !text_same_name(cell_text(records->cells[CONSENT_PURPOSE][row]), text_of(source->purpose)))
        return false;
    *consent =
        (struct consent){.optional = read_optional(cell_text(records->cells[CONSENT_OPTIONAL][row]),
                                                   &source->optional)};
    hash_subject(&build->facts, subject, consent);
    if (!records->is_unfinished)
        build->facts.has_unreadable |=
            !until_read(records->cells[CONSENT_UNTIL][row], &consent->until);
    consent->until = MAX(consent->until, WITHDRAWN);
    return true;
}

static int take_records(void *context, const struct records *records, struct arena *scratch,
                        struct error *err)
{
    struct record_build *build = context;
    struct keyed {
        uint64_t key[3];
        struct consent consent;
    } *items = arena_alloc(scratch, records->count * sizeof *items), *item = items;
    struct sort_entry *entries = arena_alloc(scratch, records->count * sizeof *entries);
    if (!items || !entries)
        return fail_memory(err);
    for (uint32_t i = 0; i < records->count; i++) {
        if (!read_consent(build, records, records->rows[i], &item->consent))
            continue;
        item->key[0] = htobe64(item->consent.high);
        item->key[1] = htobe64(item->consent.low);
        item->key[2] = htobe64(build->count++);
        entries[item - items] =
            (struct sort_entry){{(const char *)item->key, sizeof item->key},
                                {(const char *)&item->consent, sizeof item->consent}};
        item++;
    }
    return sorter_add(build->sorter, build->job, entries, (uint32_t)(item - items), err);
}

struct shard_writer {
    struct volume_writer *volume;
    uint32_t shard_bits;
    uint64_t written;
    struct buf shard, lapses;
};

static int write_shard(struct shard_writer *writer, struct error *err)
{
    const struct consent *consents = (const void *)writer->shard.data;
    size_t count = writer->shard.len / sizeof *consents, places = count + count / 2 + 1;
    struct consent *table = calloc(places, sizeof *table);
    if (!table)
        return fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        size_t at = place_of(&consents[i], places);
        while (table[at].until != FREE_PLACE)
            at = (at + 1) % places;
        table[at] = consents[i];
    }
    volume_put(writer->volume, KEY_SHARDS + writer->written++, table, places * sizeof *table);
    free(table);
    writer->shard.len = 0;
    return buf_check(&writer->shard, err);
}

/* An overruled record's lapse counts too, so that a version is the same in one volume or two. */
static int add_consent(void *context, const char *payload, struct error *err)
{
    struct shard_writer *writer = context;
    struct buf *shard = &writer->shard;
    struct consent consent;
    memcpy(&consent, payload, sizeof consent);
    int rc = 0;
    while (!rc && writer->written < shard_of(&consent, writer->shard_bits))
        rc = write_shard(writer, err);
    const struct consent *last =
        shard->len ? (const void *)(shard->data + shard->len - sizeof consent) : NULL;
    if (last && last->high == consent.high && last->low == consent.low)
        shard->len -= sizeof consent;
    buf_add(shard, &consent, sizeof consent);
    if (consent.until != WITHDRAWN && consent.until != NEVER_LAPSES)
        buf_add(&writer->lapses, &consent.until, sizeof consent.until);
    return rc;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static int write_tables(struct record_build *build, struct error *err)
{
    struct shard_writer writer = {.volume = build->writer};
    struct buf *lapses = &writer.lapses;
    while (build->count >> writer.shard_bits > SHARD_RECORDS)
        writer.shard_bits++;
    int rc = record_build_each(build, add_consent, &writer, err);
    while (!rc && writer.written >> writer.shard_bits == 0)
        rc = write_shard(&writer, err);
    buf_string(lapses);
    if (!rc && !(rc = buf_check(lapses, err))) {
        qsort(lapses->data, lapses->len / sizeof(uint32_t), sizeof(uint32_t), compare_times);
        volume_put(build->writer, KEY_LAPSES, lapses->data, lapses->len);
        volume_put(build->writer, KEY_SHARD_BITS, &writer.shard_bits, sizeof writer.shard_bits);
    }
    buf_free(&writer.shard);
    buf_free(lapses);
    return rc;
}

static void *load_tables(struct volume *volume)
{
    uint32_t bits;
    if (!volume_copy(volume, KEY_SHARD_BITS, &bits, sizeof bits) || bits > MOST_SHARD_BITS)
        return NULL;
    struct consent_tables *tables = calloc(1, sizeof *tables + (sizeof(struct text) << bits));
    bool is_whole = tables && volume_get(volume, KEY_LAPSES, &tables->lapses);
    for (size_t i = 0; is_whole && i >> bits == 0; i++)
        is_whole = volume_get(volume, KEY_SHARDS + i, &tables->shards[i]);
    if (!is_whole) {
        free(tables);
        return NULL;
    }
    tables->shard_bits = bits;
    return tables;
}

void consent_source_bind(struct consent_source *source, const char *file)
{
    static const struct record_kind CONSENTS = {take_records, write_tables, load_tables};
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, "consents");
    digest_add_string(&digester, file);
    digest_add_string(&digester, source->purpose);
    for (size_t i = 0; i < source->optional.count; i++)
        digest_add_string(&digester, source->optional.items[i]);
    source->records =
        (struct record_source){&CONSENTS, file, CONSENT_COLUMNS, digest_end(&digester)};
}

static uint32_t last_lapse(struct text lapses, int64_t now)
{
    uint32_t last = 0;
    for (size_t low = 0, high = lapses.len / sizeof(uint32_t); low < high;) {
        size_t middle = (low + high) / 2;
        uint32_t until;
        memcpy(&until, lapses.data + middle * sizeof until, sizeof until);
        if (until > now) {
            high = middle;
        } else {
            last = until;
            low = middle + 1;
        }
    }
    return last;
}

struct consent_version consents_version(const struct record_index *consents, int64_t now)
{
    struct consent_version version = {CONSENTS_KNOWN, consents->stamp, 0};
    for (uint32_t i = 0; i < consents->part_count; i++) {
        const struct consent_tables *tables = consents->parts[i].loaded;
        version.last_lapse = MAX(version.last_lapse, last_lapse(tables->lapses, now));
    }
    return version;
}

static const char *first_place(const struct consent_tables *tables, const struct consent *wanted,
                               struct text *shard)
{
    *shard = tables->shards[shard_of(wanted, tables->shard_bits)];
    return shard->data + place_of(wanted, shard->len / sizeof *wanted) * sizeof *wanted;
}

/* Every shard has a free place. */
static struct consent find(const struct consent_tables *tables, const struct consent *wanted)
{
    struct text shard;
    struct consent found;
    for (const char *at = first_place(tables, wanted, &shard);; at += sizeof found) {
        at = at == shard.data + shard.len ? shard.data : at;
        memcpy(&found, at, sizeof found);
        if (found.until == FREE_PLACE || (found.high == wanted->high && found.low == wanted->low))
            return found;
    }
}

int consents_filter(const struct record_index *consents, int64_t now, const struct cell *subjects,
                    struct batch *batch, uint64_t *optional, struct error *err)
{
    const struct consent_tables *first = consents->parts[0].loaded;
    const struct consent_tables *later =
        consents->part_count > 1 ? consents->parts[1].loaded : NULL;
    const uint32_t count = batch->count;
    struct consent *wanted = ARENA_NEW(batch->arena, struct consent, count + LOOK_AHEAD);
    if (!wanted)
        return fail_memory(err);
    for (uint32_t i = 0; i < count; i++)
        hash_subject(&consents->parts[0].facts, cell_text(subjects[batch->rows[i]]), &wanted[i]);
    batch->count = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct text shard;
        const char *ahead = first_place(first, &wanted[i + LOOK_AHEAD], &shard);
        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + 64);
        struct consent found = later ? find(later, &wanted[i]) : (struct consent){0};
        if (found.until == FREE_PLACE)
            found = find(first, &wanted[i]);
        uint32_t row = batch->rows[batch->count] = batch->rows[i];
        optional[row] = found.optional;
        batch->count += found.until > now && !cell_is_null(subjects[row]);
    }
    return 0;
}
