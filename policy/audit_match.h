/* Whether a line of the audit log tells of a table, or of a column. */
#pragma once

#include "policy/audit_read.h"

/* `table` may be a folder or a named view too. */
bool audit_tells_of_table(const struct audit_entry *entry, const char *table);
/* `column` is `NAME` or `TABLE:NAME`. If the line's tables include `table`, which may be NULL, a
 * bare name must be a column of that. */
bool audit_tells_of_column(const struct audit_entry *entry, const char *table, const char *column);
/* Whether it is of a read, and does not say which columns were used. */
bool audit_lacks_columns(const struct audit_entry *entry);
