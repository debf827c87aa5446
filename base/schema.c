#include "base/schema.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/suggest.h"

enum { FEWEST_INDEXED = 16 };

/* A hash table with open addressing, never more than half full. The first field of each name lies
 * under the hash of that name, and the first of each other spelling under the hash of its bytes.
 *
 * Copies of a schema share it, as they share the fields. One copy may grow while the others are
 * searched, so each takes a position past its own count for an empty place. */
struct name_index {
    const struct field *fields;
    uint32_t count, mask;
    _Atomic uint32_t places[]; /* positions, or UINT32_MAX */
};

static const struct field *field_in(const struct schema *schema, _Atomic uint32_t *place)
{
    uint32_t position = atomic_load_explicit(place, memory_order_relaxed);
    return position < schema->count ? &schema->fields[position] : NULL;
}

/* The place of the field that matches, or else an empty one. */
static _Atomic uint32_t *probe(const struct schema *schema, struct text name, uint64_t hash,
                               bool (*matches)(struct text, struct text))
{
    for (;; hash++) {
        _Atomic uint32_t *place = &schema->index->places[hash & schema->index->mask];
        const struct field *field = field_in(schema, place);
        if (!field || matches(text_of(field->name), name))
            return place;
    }
}

/* Also gives the first field that has the name in any spelling. */
static _Atomic uint32_t *place_of_spelling(const struct schema *schema, struct text name,
                                           const struct field **first)
{
    _Atomic uint32_t *place = probe(schema, name, text_name_hash(name), text_same_name);
    *first = field_in(schema, place);
    return !*first || text_equal(text_of((*first)->name), name)
               ? place
               : probe(schema, name, XXH3_64bits(name.data, name.len), text_equal);
}

/* Brings the index up to date with a field that was just added. */
static bool index_last(struct schema *schema, struct arena *arena)
{
    struct name_index *index = schema->index;
    if (!index || index->fields != schema->fields || index->count != schema->count - 1) {
        size_t size = FEWEST_INDEXED;
        while (size < 2 * (size_t)schema->count)
            size *= 2;
        if (!(index = arena_alloc(arena, sizeof *index + size * sizeof *index->places)))
            return false;
        *index = (struct name_index){schema->fields, .mask = (uint32_t)size - 1};
        for (size_t i = 0; i < size; i++)
            atomic_init(&index->places[i], UINT32_MAX);
        schema->index = index;
    }
    for (; index->count < schema->count; index->count++) {
        const struct field *first;
        _Atomic uint32_t *place =
            place_of_spelling(schema, text_of(schema->fields[index->count].name), &first);
        if (!field_in(schema, place))
            atomic_store_explicit(place, index->count, memory_order_relaxed);
    }
    return true;
}

int schema_add_like(struct schema *schema, struct arena *arena, const struct field *field,
                    uint32_t slot, struct error *err)
{
    /* The fields move whenever their count passes a power of two, and so the index grows too. */
    struct schema grown = {arena_extend(arena, schema->fields, schema->count, sizeof *field),
                           schema->count + 1, schema->index};
    if (!grown.fields || !field->name)
        return fail_memory(err);
    grown.fields[schema->count] = (struct field){field->name, slot, field->type, field->origin};
    if (grown.count > FEWEST_INDEXED && !index_last(&grown, arena))
        return fail_memory(err);
    *schema = grown;
    return 0;
}

int schema_add(struct schema *schema, struct arena *arena, const char *name, uint32_t slot,
               struct error *err)
{
    return schema_add_like(schema, arena, &(struct field){.name = name}, slot, err);
}

const struct field *schema_find(const struct schema *schema, struct text name)
{
    if (schema->index && schema->index->fields == schema->fields) {
        const struct field *first,
            *exact = field_in(schema, place_of_spelling(schema, name, &first));
        return exact ? exact : first;
    }
    for (uint32_t i = 0; i < schema->count; i++)
        if (text_equal(text_of(schema->fields[i].name), name))
            return &schema->fields[i];
    for (uint32_t i = 0; i < schema->count; i++)
        if (text_same_name(text_of(schema->fields[i].name), name))
            return &schema->fields[i];
    return NULL;
}

const struct field *schema_find_near(const struct schema *schema, const char *name,
                                     uint32_t position)
{
    if (position < schema->count &&
        text_same_name(text_of(schema->fields[position].name), text_of(name)))
        return &schema->fields[position];
    return schema_find(schema, text_of(name));
}

int schema_require(const struct schema *schema, struct text name, const struct field **field,
                   struct error *err)
{
    *field = schema_find(schema, name);
    if (*field)
        return 0;
    struct suggestion suggestion = suggestion_for(name);
    for (uint32_t i = 0; i < schema->count; i++)
        suggestion_offer(&suggestion, schema->fields[i].name);
    return fail(err, EINVAL, "no column '%s'%s%s", text_shown(name).string, suggestion.hint,
                schema_delimiter_hint(schema));
}

/* Open addressing, never more than half full. */
struct name_set {
    struct taken {
        const char *name;
        uint32_t copies;
        const struct field *first; /* that has the name as written */
    } * entries;
    size_t size;
};

static struct taken *place_of(const struct name_set *set, const char *name)
{
    size_t at = text_name_hash(text_of(name)) % set->size;
    while (set->entries[at].name && !text_same_name(text_of(set->entries[at].name), text_of(name)))
        at = (at + 1) % set->size;
    return &set->entries[at];
}

static const char *fresh_name(const struct name_set *set, struct arena *arena, const char *stem)
{
    struct taken *first = place_of(set, stem);
    struct taken *place = first;
    const char *name = stem;
    while (place->name) {
        name = arena_printf(arena, "%s_%u", stem, ++first->copies);
        if (!name)
            return NULL;
        place = place_of(set, name);
    }
    *place = (struct taken){name, 1, NULL};
    return name;
}

int schema_copy(struct schema *schema, struct arena *arena, struct error *err)
{
    const struct schema from = *schema;
    *schema = (struct schema){0};
    int rc = 0;
    for (uint32_t i = 0; !rc && i < from.count; i++)
        rc = schema_add_like(schema, arena, &from.fields[i], from.fields[i].slot, err);
    return rc;
}

int schema_make_unique(struct schema *schema, struct arena *arena, struct error *err)
{
    const struct schema from = *schema;
    struct name_set set = {.size = 2 * (size_t)from.count + 1};
    set.entries = calloc(set.size, sizeof *set.entries);
    if (!set.entries)
        return fail_memory(err);
    /* Names as written go first, so that a made-up one never takes theirs. */
    for (uint32_t i = 0; i < from.count; i++) {
        const char *name = from.fields[i].name;
        struct taken *place = place_of(&set, name);
        if (text_trim(text_of(name)).len && !place->name)
            *place = (struct taken){name, 1, &from.fields[i]};
    }
    *schema = (struct schema){0};
    int rc = 0;
    for (uint32_t i = 0; !rc && i < from.count; i++) {
        struct field field = from.fields[i];
        if (place_of(&set, field.name)->first != &from.fields[i]) {
            if (!text_trim(text_of(field.name)).len)
                field.name = arena_printf(arena, "column%u", i + 1);
            field.name = field.name ? fresh_name(&set, arena, field.name) : NULL;
        }
        rc = schema_add_like(schema, arena, &field, field.slot, err);
    }
    free(set.entries);
    return rc;
}
