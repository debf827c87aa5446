/* Several tables as one, with their columns matched by name. */
#include "base/limits.h"
#include "filters/scan.h"

static int add_column(struct schema *all, struct arena *arena, struct field field,
                      struct error *err)
{
    if (all->count == MAX_COLUMNS)
        return fail(err, E2BIG, "the folder's tables have more than %d columns", MAX_COLUMNS);
    field.name = arena_string(arena, field.name);
    return schema_add_like(all, arena, &field, all->count, err);
}

int union_add(struct schema *all, struct arena *arena, const struct scan *scan, struct error *err)
{
    const struct schema *own = &scan->facts->schema;
    bool is_first = all->count == 0;
    int rc = 0;
    for (uint32_t i = 0; !rc && i < own->count; i++) {
        const char *name = own->fields[i].name;
        struct field *known = is_first ? NULL : (struct field *)schema_find_near(all, name, i);
        if (known && memcmp(&known->type, &own->fields[i].type, sizeof known->type) != 0)
            known->type = (struct column_type){0};
        if (known)
            continue;
        rc = add_column(all, arena, own->fields[i], err);
    }
    return rc;
}

int union_add_partitions(struct schema *all, struct arena *arena, const struct table_entry *entry,
                         struct error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < entry->spec.partition_count; i++) {
        const struct partition *partition = &entry->spec.partitions[i];
        if (partition->is_shown && !schema_find(all, text_of(partition->name)))
            rc = add_column(all, arena, (struct field){.name = partition->name}, err);
    }
    return rc;
}

int union_constants(const struct schema *all, const struct table_entry *entry, struct arena *arena,
                    const struct constant **made, struct error *err)
{
    const struct table_spec *spec = &entry->spec;
    struct constant *constants =
        spec->partition_count ? ARENA_NEW(arena, struct constant, all->count) : NULL;
    if (!(*made = constants))
        return spec->partition_count ? fail_memory(err) : 0;
    for (uint32_t slot = 0; slot < all->count; slot++)
        constants[slot] = (struct constant){EMPTY_CELL, ZONE_OF_NULLS};
    for (size_t i = spec->partition_count; i--;) {
        const struct field *field = schema_find(all, text_of(spec->partitions[i].name));
        if (field && spec->partitions[i].is_shown) {
            constants[field->slot].cell = spec->partitions[i].value;
            zone_of(&spec->partitions[i].value, 1, &constants[field->slot].zone);
        }
    }
    return 0;
}

int union_bind(const struct schema *all, struct hints *hints, struct scan *scan,
               const char **stranger, struct error *err)
{
    const struct schema *own = &scan->facts->schema;
    uint32_t *fields = arena_alloc(scan->arena, all->count * sizeof *fields);
    if (!fields)
        return fail_memory(err);
    memset(fields, 0xFF, all->count * sizeof *fields); /* NO_FIELD */
    *stranger = NULL;
    for (uint32_t i = own->count; i--;) {
        const struct field *column = schema_find_near(all, own->fields[i].name, i);
        if (column)
            fields[column->slot] = own->fields[i].slot;
        else
            *stranger = own->fields[i].name;
    }
    scan->fields = fields;
    scan->slots = all->count;
    scan->hints = hints;
    return union_constants(all, scan->entry, scan->arena, &scan->constants, err);
}
