#include "policy/audit_reads.h"

#include <stdlib.h>

#include "policy/audit_line.h"

enum { MOST_BYTES = AUDIT_MAX_TORN_BYTES / 2 };

static void add_name(struct audit_lists *lists, struct audit_names *names, const char *name)
{
    const char **items = arena_extend(&lists->arena, names->items, names->count, sizeof name);
    if ((lists->failed |= !items || !name))
        return;
    names->items = items;
    items[names->count++] = name;
    lists->bytes += strlen(name);
}

void audit_list_table(struct audit_lists *lists, const char *table)
{
    if (lists->bytes <= MOST_BYTES)
        add_name(lists, &lists->tables, arena_string(&lists->arena, table));
}

void audit_list_column(struct audit_lists *lists, const char *table, const char *column)
{
    if (lists->bytes <= MOST_BYTES)
        add_name(lists, &lists->columns, arena_printf(&lists->arena, "%s:%s", table, column));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void add_list(struct buf *fields, const char *key, struct audit_names *names)
{
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, by_name);
    buf_printf(fields, ",\"%s\":[", key);
    for (size_t i = 0; i < names->count; i++) {
        if (i && strcmp(names->items[i], names->items[i - 1]) == 0)
            continue;
        buf_add_string(fields, i ? "," : "");
        audit_line_add_string(fields, text_of(names->items[i]));
    }
    buf_add_char(fields, ']');
}

int audit_reads_make(struct audit_lists *lists, struct audit_reads **reads, struct error *err)
{
    struct audit_reads *made = lists->failed ? NULL : malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct audit_reads){.references = 1};
    add_list(&made->fields, "tables", &lists->tables);
    if (!lists->lacks_columns)
        add_list(&made->fields, "columns", &lists->columns);
    int rc = buf_check(&made->fields, err);
    if (!rc && (lists->bytes > MOST_BYTES || made->fields.len > MOST_BYTES))
        rc = fail(err, E2BIG, "the view reads more tables and columns than the audit log can name");
    if (rc)
        audit_reads_release(made);
    else
        *reads = made;
    return rc;
}

struct audit_reads *audit_reads_hold(struct audit_reads *reads)
{
    if (reads)
        reads->references++;
    return reads;
}

void audit_reads_release(struct audit_reads *reads)
{
    if (!reads || --reads->references)
        return;
    buf_free(&reads->fields);
    free(reads);
}
