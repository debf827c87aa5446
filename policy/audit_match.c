/* A colon may be part of a table's name or of a column's, so each one is tried. */
#include "policy/audit_match.h"

static struct text text_at(const json_t *array, size_t index)
{
    const char *string = json_string_value(json_array_get(array, index));
    return text_of(string ? string : "");
}

/* Whether `path` is `table`, or that followed by one of `marks`. */
static bool starts_with(struct text path, struct text table, const char *marks)
{
    return table.len && path.len >= table.len && memcmp(path.data, table.data, table.len) == 0 &&
           (path.len == table.len || strchr(marks, path.data[table.len]) ||
            table.data[table.len - 1] == '/');
}

static bool is_view_of(const struct audit_entry *entry, struct text table)
{
    return entry->view && starts_with(text_of(entry->view), table, "?@/");
}

static bool lists_table(const struct audit_entry *entry, struct text table)
{
    for (size_t i = 0; i < json_array_size(entry->tables); i++)
        if (starts_with(text_at(entry->tables, i), table, "/"))
            return true;
    return false;
}

bool audit_tells_of_table(const struct audit_entry *entry, const char *table)
{
    return lists_table(entry, text_of(table)) || is_view_of(entry, text_of(table));
}

/* `owner` is what stands before a colon in `columns`. An empty `table` is any. */
static bool is_owner(const struct audit_entry *entry, struct text owner, struct text table)
{
    bool is_whole_folder = text_equal(owner, text_of("*")) || text_ends_with(owner, "/*");
    if (is_whole_folder)
        return !table.len || lists_table(entry, table);
    return (!table.len || starts_with(owner, table, "/")) && lists_table(entry, owner);
}

static bool lists_column(const struct audit_entry *entry, struct text table, struct text column)
{
    for (size_t i = 0; i < json_array_size(entry->columns); i++) {
        const char *item = text_at(entry->columns, i).data;
        for (const char *colon = item; (colon = strchr(colon, ':')); colon++)
            if (text_same_name(text_of(colon + 1), column) &&
                is_owner(entry, (struct text){item, (size_t)(colon - item)}, table))
                return true;
    }
    return false;
}

bool audit_tells_of_column(const struct audit_entry *entry, const char *table, const char *column)
{
    /* A named view has no columns of its own. */
    bool is_source = table && lists_table(entry, text_of(table));
    if (lists_column(entry, text_of(is_source ? table : ""), text_of(column)))
        return true;
    for (const char *colon = column; (colon = strchr(colon, ':')); colon++)
        if (lists_column(entry, (struct text){column, (size_t)(colon - column)},
                         text_of(colon + 1)))
            return true;
    return false;
}

bool audit_lacks_columns(const struct audit_entry *entry)
{
    return !entry->columns &&
           (strcmp(entry->event, "open") == 0 || strcmp(entry->event, "compute") == 0 ||
            strcmp(entry->event, "stat") == 0);
}
