/* The names that a table's file gives its fields, in any format, and what the policy makes of them.
 */
#pragma once

#include "base/schema.h"
#include "formats/spec.h"

struct headings {
    const char **names; /* one for each field, as written */
    uint32_t count;
    const struct column_type *types; /* likewise; NULL unless the source has them */
    bool are_nested;                 /* `a.b` is a part of `a` */
};

/* The fields that each row of a block names, in its own order. Only JSON's rows do that. */
struct row_keys {
    const struct row_key {
        uint32_t field : 31;
        uint32_t is_literal : 1; /* its value is no string */
    } * items;
    const uint32_t *starts; /* by row, and one more */
};

/* Whether a heading is `@label` or `NAME@label`; then `*column` is NAME, or empty. */
bool heading_is_label(struct text heading, struct text *column);
/* All but the label columns, with unique names. A column's slot is its field's number. */
int headings_columns(struct headings headings, struct arena *arena, struct schema *columns,
                     struct error *err);
/* Whether a name in the policy means this column. It covers duplicates, which were renamed. */
bool headings_name_means(struct headings headings, const struct field *column, struct text name);
