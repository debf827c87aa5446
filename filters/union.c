/* Several tables as one, with their columns matched by name. */
#include "base/limits.h"
#include "filters/scan.h"

/* Tables mostly agree, so the same position is tried first. */
static const struct field *find_column(const struct schema *all, const char *name,
                                       uint32_t position)
{
    if (position < all->count && text_same_name(text_of(all->fields[position].name), text_of(name)))
        return &all->fields[position];
    return schema_find(all, text_of(name));
}

int union_add(struct schema *all, struct arena *arena, const struct scan *scan, struct error *err)
{
    const struct schema *own = &scan->facts->schema;
    bool is_first = all->count == 0;
    int rc = 0;
    for (uint32_t i = 0; !rc && i < own->count; i++) {
        const char *name = own->fields[i].name;
        if (!is_first && find_column(all, name, i))
            continue;
        if (all->count == MAX_COLUMNS)
            return fail(err, E2BIG, "the folder's tables have more than %d columns", MAX_COLUMNS);
        rc = schema_add(all, arena, arena_string(arena, name), all->count, err);
    }
    return rc;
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
        const struct field *column = find_column(all, own->fields[i].name, i);
        if (column)
            fields[column->slot] = own->fields[i].slot;
        else
            *stranger = own->fields[i].name;
    }
    scan->fields = fields;
    scan->slots = all->count;
    scan->hints = hints;
    return 0;
}
