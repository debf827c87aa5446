#include "formats/spec.h"

#include <stdlib.h>

#include "base/wildcard.h"

struct hashed_name {
    uint64_t hash;
    struct text name;
};

static int compare_names(const void *left, const void *right)
{
    const struct hashed_name *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

int column_set_prepare(struct column_set *set, struct arena *arena, struct error *err)
{
    set->names = ARENA_NEW(arena, struct hashed_name, set->count);
    set->patterns = ARENA_NEW(arena, const char *, set->count);
    if (!set->names || !set->patterns)
        return fail_memory(err);
    for (size_t i = 0; i < set->count; i++) {
        struct text name = text_of(set->items[i]);
        set->names[i] = (struct hashed_name){text_name_hash(name), name};
        if (strpbrk(set->items[i], "*?[\\"))
            set->patterns[set->pattern_count++] = set->items[i];
    }
    qsort(set->names, set->count, sizeof *set->names, compare_names);
    return 0;
}

bool column_set_names(const struct column_set *set, struct text name)
{
    const struct hashed_name wanted = {text_name_hash(name), name}, *end = set->names + set->count;
    const struct hashed_name *at =
        bsearch(&wanted, set->names, set->count, sizeof wanted, compare_names);
    while (at && at > set->names && at[-1].hash == wanted.hash)
        at--;
    for (; at && at < end && at->hash == wanted.hash; at++)
        if (text_same_name(at->name, name))
            return true;
    return false;
}

static bool set_covers(const struct column_set *set, struct text name)
{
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
