/* Advice for the owner: columns that look personal. It is only ever a hint, and hides nothing. */
#pragma once

#include "policy/catalog.h"

/* As a table's label, it says that nobody has looked at the table yet. */
#define UNREVIEWED "unreviewed"

/* Appends a line for each column that is served with no label, and looks personal by its name or
 * by the first rows. It quotes no cell. */
void personal_advise(const struct reader *reader, const struct table_entry *table,
                     struct buf *report);
