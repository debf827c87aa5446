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

static struct constant *empty_constants(struct arena *arena, uint32_t count)
{
    struct constant *constants = arena_alloc(arena, count * sizeof *constants);
    for (uint32_t slot = 0; constants && slot < count; slot++)
        constants[slot] = (struct constant){EMPTY_CELL, ZONE_OF_NULLS};
    return constants;
}

/* `filled` may be NULL, and otherwise has a place for each slot. */
static void set_constants(const struct schema *all, const struct table_spec *spec,
                          struct constant *constants, uint32_t *filled, uint32_t *count)
{
    for (size_t i = spec->partition_count; i--;) {
        const struct field *field = schema_find(all, text_of(spec->partitions[i].name));
        if (!field || !spec->partitions[i].is_shown)
            continue;
        struct constant *constant = &constants[field->slot];
        if (filled && constant->cell.text == EMPTY_CELL.text)
            filled[(*count)++] = field->slot;
        constant->cell = spec->partitions[i].value;
        zone_of(&spec->partitions[i].value, 1, &constant->zone);
    }
}

int union_constants(const struct schema *all, const struct table_entry *entry, struct arena *arena,
                    const struct constant **made, struct error *err)
{
    struct constant *constants = empty_constants(arena, all->count);
    if (!(*made = constants))
        return fail_memory(err);
    set_constants(all, &entry->spec, constants, NULL, NULL);
    return 0;
}

static bool empty_map(struct union_map *map, uint32_t slots, bool needs_constants)
{
    while (map->filled_count) {
        const uint32_t slot = map->filled[--map->filled_count];
        map->fields[slot] = NO_FIELD;
        if (map->constants)
            map->constants[slot] = (struct constant){EMPTY_CELL, ZONE_OF_NULLS};
    }
    if (!map->fields) {
        /* A slot may be filled both by a field and by a folder's name. */
        if (!(map->filled = arena_alloc(map->arena, 2 * sizeof *map->filled * slots)) ||
            !(map->fields = arena_alloc(map->arena, slots * sizeof *map->fields)))
            return false;
        memset(map->fields, 0xFF, slots * sizeof *map->fields); /* NO_FIELD */
    }
    return !needs_constants || map->constants ||
           (map->constants = empty_constants(map->arena, slots));
}

int union_rebind(struct union_map *map, const struct schema *all, struct hints *hints,
                 struct scan *scan, const char **stranger, struct error *err)
{
    const struct schema *own = &scan->facts->schema;
    const struct table_spec *spec = &scan->entry->spec;
    if (!empty_map(map, all->count, spec->partition_count))
        return fail_memory(err);
    *stranger = NULL;
    for (uint32_t i = own->count; i--;) {
        const struct field *column = schema_find_near(all, own->fields[i].name, i);
        if (!column) {
            *stranger = own->fields[i].name;
            continue;
        }
        if (map->fields[column->slot] == NO_FIELD)
            map->filled[map->filled_count++] = column->slot;
        map->fields[column->slot] = own->fields[i].slot;
    }
    set_constants(all, spec, map->constants, map->filled, &map->filled_count);
    scan->fields = map->fields;
    scan->constants = spec->partition_count ? map->constants : NULL;
    scan->slots = all->count;
    scan->hints = hints;
    return 0;
}

int union_bind(const struct schema *all, struct hints *hints, struct scan *scan,
               const char **stranger, struct error *err)
{
    return union_rebind(&(struct union_map){.arena = scan->arena}, all, hints, scan, stranger, err);
}
