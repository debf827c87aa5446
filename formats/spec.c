#include "formats/spec.h"

#include <stdlib.h>

#include "base/wildcard.h"

/* A set has one of these for each item, and after those one for each pattern, under the hash of its
 * anchor: the plain text at its start, or that at its end if it is longer. */
struct hashed_name {
    uint64_t hash;
    struct text name;
};

/* So few patterns are all tried. */
enum { FEW_PATTERNS = 8 };

/* An anchor's hash is the sum of its letters, each times the next power of the base. So a letter
 * can be added at its end, or taken off its start, in one step. */
#define ANCHOR_BASE UINT64_C(0x9E3779B97F4A7C15)
#define ANCHOR_BASE_INVERSE UINT64_C(0xF1DE83E19937733D)

static uint64_t next_letter(struct text *text)
{
    return unicode_lower(unicode_upper(utf8_next(text)));
}

static uint64_t anchor_hash(struct text pattern)
{
    size_t first = strcspn(pattern.data, "*?[\\"), last = pattern.len;
    while (last && !strchr("*?[]\\", pattern.data[last - 1]))
        last--;
    struct text anchor = first >= pattern.len - last
                             ? (struct text){pattern.data, first}
                             : (struct text){pattern.data + last, pattern.len - last};
    uint64_t hash = 0;
    for (uint64_t power = 1; anchor.len; power *= ANCHOR_BASE)
        hash += next_letter(&anchor) * power;
    return hash;
}

static int compare_names(const void *left, const void *right)
{
    const struct hashed_name *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

int column_set_prepare(struct column_set *set, struct arena *arena, struct error *err)
{
    set->names = ARENA_NEW(arena, struct hashed_name, 2 * set->count);
    set->patterns = ARENA_NEW(arena, const char *, set->count);
    if (!set->names || !set->patterns)
        return fail_memory(err);
    struct hashed_name *anchors = set->names + set->count;
    for (size_t i = 0; i < set->count; i++) {
        struct text name = text_of(set->items[i]);
        set->names[i] = (struct hashed_name){text_name_hash(name), name};
        if (strpbrk(set->items[i], "*?[\\")) {
            anchors[set->pattern_count] = (struct hashed_name){anchor_hash(name), name};
            set->patterns[set->pattern_count++] = set->items[i];
        }
    }
    qsort(set->names, set->count, sizeof *set->names, compare_names);
    qsort(anchors, set->pattern_count, sizeof *anchors, compare_names);
    return 0;
}

/* Tries those of a sorted list that have the wanted hash. */
static bool any_matches(const struct hashed_name *list, size_t count, struct hashed_name wanted,
                        bool (*matches)(struct text item, struct text name))
{
    const struct hashed_name *at = bsearch(&wanted, list, count, sizeof wanted, compare_names);
    while (at && at > list && at[-1].hash == wanted.hash)
        at--;
    for (; at && at < list + count && at->hash == wanted.hash; at++)
        if (matches(at->name, wanted.name))
            return true;
    return false;
}

bool column_set_names(const struct column_set *set, struct text name)
{
    return any_matches(set->names, set->count, (struct hashed_name){text_name_hash(name), name},
                       text_same_name);
}

/* Tries only the patterns whose anchor is one of the name's starts or ends. */
static bool matches_by_anchor(const struct column_set *set, struct text name)
{
    const struct hashed_name *anchors = set->names + set->count;
    struct hashed_name wanted = {0, name};
    struct text rest = name;
    for (uint64_t power = 1; rest.len; power *= ANCHOR_BASE) {
        wanted.hash += next_letter(&rest) * power;
        if (any_matches(anchors, set->pattern_count, wanted, wildcard_matches))
            return true;
    }
    for (rest = name; rest.len;) {
        wanted.hash = (wanted.hash - next_letter(&rest)) * ANCHOR_BASE_INVERSE;
        if (rest.len && any_matches(anchors, set->pattern_count, wanted, wildcard_matches))
            return true;
    }
    return any_matches(anchors, set->pattern_count, (struct hashed_name){0, name},
                       wildcard_matches);
}

static bool set_covers(const struct column_set *set, struct text name)
{
    if (set->pattern_count > FEW_PATTERNS)
        return column_set_names(set, name) || matches_by_anchor(set, text_trim(name));
    for (size_t i = 0; i < set->pattern_count; i++)
        if (wildcard_matches(text_of(set->patterns[i]), text_trim(name)))
            return true;
    return column_set_names(set, name);
}

bool spec_is_public(const struct table_spec *spec, struct text name)
{
    for (size_t list = 0; list < spec->list_count; list++)
        if (set_covers(&spec->lists[list], name))
            return true;
    return spec->list_count == 0;
}

bool tag_covers(const struct tag *tag, struct text heading, bool is_nested)
{
    for (size_t start = 0, at = 0; is_nested && at <= heading.len; at++) {
        if (at < heading.len && heading.data[at] != '.')
            continue;
        if (set_covers(&tag->columns, (struct text){heading.data, at}) ||
            set_covers(&tag->columns, (struct text){heading.data + start, at - start}))
            return true;
        start = at + 1;
    }
    return set_covers(&tag->columns, heading);
}

bool spec_has_tag_for(const struct table_spec *spec, struct text heading, bool is_nested)
{
    for (size_t i = 0; i < spec->tag_count; i++)
        if (tag_covers(&spec->tags[i], heading, is_nested))
            return true;
    return false;
}

const struct partition *spec_find_partition(const struct table_spec *spec, struct text name)
{
    for (size_t i = 0; i < spec->partition_count; i++)
        if (text_same_name(text_of(spec->partitions[i].name), name))
            return &spec->partitions[i];
    return NULL;
}
