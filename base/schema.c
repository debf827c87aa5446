#include "base/schema.h"

#include <stdlib.h>

#include "base/suggest.h"

int schema_add(struct schema *schema, struct arena *arena, const char *name, uint32_t slot,
               struct error *err)
{
    struct field *fields = arena_extend(arena, schema->fields, schema->count, sizeof *fields);
    if (!fields || !name)
        return fail_memory(err);
    fields[schema->count++] = (struct field){name, .slot = slot};
    schema->fields = fields;
    return 0;
}

int schema_add_like(struct schema *schema, struct arena *arena, const struct field *field,
                    uint32_t slot, struct error *err)
{
    int rc = schema_add(schema, arena, field->name, slot, err);
    if (!rc)
        schema->fields[schema->count - 1] =
            (struct field){field->name, slot, field->type, field->origin};
    return rc;
}

const struct field *schema_find(const struct schema *schema, struct text name)
{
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
    if (schema_copy(schema, arena, err))
        return ENOMEM;
    struct name_set set = {.size = 2 * (size_t)schema->count + 1};
    set.entries = calloc(set.size, sizeof *set.entries);
    if (!set.entries)
        return fail_memory(err);
    /* Names as written go first, so that a made-up one never takes theirs. */
    for (uint32_t i = 0; i < schema->count; i++) {
        const char *name = schema->fields[i].name;
        if (text_trim(text_of(name)).len && !place_of(&set, name)->name)
            *place_of(&set, name) = (struct taken){name, 1, &schema->fields[i]};
    }
    int rc = 0;
    for (uint32_t i = 0; i < schema->count && !rc; i++) {
        const char *name = schema->fields[i].name;
        if (place_of(&set, name)->first == &schema->fields[i])
            continue;
        if (!text_trim(text_of(name)).len)
            name = arena_printf(arena, "column%u", i + 1);
        name = name ? fresh_name(&set, arena, name) : NULL;
        if (name)
            schema->fields[i].name = name;
        else
            rc = fail_memory(err);
    }
    free(set.entries);
    return rc;
}
