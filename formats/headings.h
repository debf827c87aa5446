/* The names that a table's file gives its fields, in any format, and what the policy makes of them.
 */
#pragma once

#include "base/schema.h"
#include "formats/spec.h"

struct headings {
    const char **names; /* one for each field, as written */
    uint32_t count;
};

/* Whether a heading is `@label` or `NAME@label`; then `*column` is NAME, or empty. */
bool heading_is_label(struct text heading, struct text *column);
/* All but the label columns, with unique names. A column's slot is its field's number. */
int headings_columns(struct headings headings, struct arena *arena, struct schema *columns,
                     struct error *err);
/* Whether a name in the policy means this column. It covers duplicates, which were renamed. */
bool headings_name_means(struct headings headings, const struct field *column, struct text name);
