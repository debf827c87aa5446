#include "index/label_names.h"

/* The text from `start` up to the next dot, or to the end. */
static struct text part_at(struct text name, size_t start)
{
    const char *dot = memchr(name.data + start, '.', name.len - start);
    return (struct text){name.data + start, (dot ? (size_t)(dot - name.data) : name.len) - start};
}

/* A name is hashed a part at a time, so one pass gives the hashes of all that enclose it. */
static uint32_t hash_on(uint32_t hash, struct text part)
{
    return (uint32_t)((hash + text_name_hash(part) + 1) * 0x9E3779B97F4A7C15U >> 32);
}

static uint32_t hash_of(struct text name)
{
    uint32_t hash = 0;
    struct text part;
    for (size_t start = 0; start <= name.len; start += part.len + 1)
        hash = hash_on(hash, part = part_at(name, start));
    return hash;
}

struct matches {
    struct name_match *items; /* NULL while they are only counted */
    size_t count;
};

static void add(struct matches *matches, struct name_match match)
{
    if (matches->items)
        matches->items[matches->count] = match;
    matches->count++;
}

static void add_nested(struct matches *matches, const struct field *column, struct text heading)
{
    uint32_t hash = 0;
    struct text part;
    for (size_t start = 0; start <= heading.len; start += part.len + 1) {
        hash = hash_on(hash, part = part_at(heading, start));
        if (start)
            add(matches, (struct name_match){column, NAMES_A_PART, hash_of(part), .name = part});
        if (start + part.len < heading.len)
            add(matches, (struct name_match){column, ENCLOSES_IT, hash,
                                             .name = {heading.data, start + part.len}});
    }
}

static void add_columns(struct matches *matches, struct headings headings,
                        const struct schema *columns)
{
    matches->count = 0;
    for (uint32_t i = 0; i < columns->count; i++) {
        const struct field *column = &columns->fields[i];
        const struct text heading = text_of(headings.names[column->slot]);
        const struct text name = text_of(column->name);
        add(matches, (struct name_match){column, NAMES_IT, hash_of(heading), .name = heading});
        if (!text_same_name(name, heading))
            add(matches, (struct name_match){column, NAMES_IT, hash_of(name), .name = name});
        if (headings.are_nested)
            add_nested(matches, column, heading);
    }
}

int label_names_make(struct label_names *index, struct arena *arena, struct headings headings,
                     const struct schema *columns, struct error *err)
{
    struct matches matches = {0};
    add_columns(&matches, headings, columns);
    matches.items = ARENA_NEW(arena, struct name_match, matches.count);
    *index = (struct label_names){ARENA_NEW(arena, const struct name_match *, matches.count),
                                  matches.count};
    if (!matches.items || !index->buckets)
        return fail_memory(err);
    add_columns(&matches, headings, columns);
    for (size_t i = index->bucket_count; i--;) {
        const struct name_match **bucket =
            &index->buckets[matches.items[i].hash % index->bucket_count];
        matches.items[i].next = *bucket;
        *bucket = &matches.items[i];
    }
    return 0;
}

static const struct name_match *search(const struct name_match *match, uint32_t hash,
                                       struct text name, unsigned bearings)
{
    while (match && !(match->hash == hash && (match->bearing & bearings) &&
                      text_same_name(match->name, name)))
        match = match->next;
    return match;
}

const struct name_match *label_names_first(const struct label_names *index, struct text name,
                                           unsigned bearings)
{
    if (!index->bucket_count)
        return NULL;
    const uint32_t hash = hash_of(name);
    return search(index->buckets[hash % index->bucket_count], hash, name, bearings);
}

const struct name_match *label_names_next(const struct name_match *match, unsigned bearings)
{
    return search(match->next, match->hash, match->name, bearings);
}
