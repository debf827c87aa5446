/* Reading an audit log, and checking its chain on the way. */
#pragma once

#include <jansson.h>

#include "policy/audit_line.h"

/* The strings last for the visit, and may hold anything. `view` and `purpose` may be NULL. */
struct audit_entry {
    const char *time, *event, *view, *purpose, *result;
    uid_t uid;
    const json_t *tables, *columns; /* arrays, or NULL */
    const json_t *line;
};

struct audit_summary {
    uint64_t lines; /* whole ones */
    uint64_t torn, first_torn;
    uint64_t lost;
    struct audit_hash continues, last;
    struct error fault; /* `FILE:LINE: cause` for the first bad line; its code is 0 if none is */
};

typedef void audit_visitor(const struct audit_entry *entry, void *context);

/* Visits every line that can be understood, even after a bad one. `visit` may be NULL. Fails only
 * if the file cannot be read. */
int audit_read(const char *path, audit_visitor *visit, void *context, struct audit_summary *summary,
               struct error *err);

/* Whether a line tells of a table, which may be a folder or a named view too. */
bool audit_tells_of_table(const struct audit_entry *entry, const char *table);
/* `column` is `NAME` or `TABLE:NAME`. If the line's tables include `table`, which may be NULL, a
 * bare name must be a column of that. */
bool audit_tells_of_column(const struct audit_entry *entry, const char *table, const char *column);
/* Whether it is of a read, and does not say which columns were used. */
bool audit_lacks_columns(const struct audit_entry *entry);
