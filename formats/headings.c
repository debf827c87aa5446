#include "formats/headings.h"

bool heading_is_label(struct text heading, struct text *column)
{
    heading = text_trim(heading);
    if (!text_ends_with(heading, "@label"))
        return false;
    *column = text_trim((struct text){heading.data, heading.len - strlen("@label")});
    return true;
}

bool headings_name_means(struct headings headings, const struct field *column, struct text name)
{
    return text_same_name(text_of(headings.names[column->slot]), name) ||
           text_same_name(text_of(column->name), name);
}

int headings_columns(struct headings headings, struct arena *arena, struct schema *columns,
                     struct error *err)
{
    *columns = (struct schema){0};
    int rc = 0;
    for (uint32_t field = 0; !rc && field < headings.count; field++)
        if (!heading_is_label(text_of(headings.names[field]), &(struct text){0}))
            rc = schema_add_like(columns, arena,
                                 &(struct field){headings.names[field],
                                                 .type = headings.types ? headings.types[field]
                                                                        : (struct column_type){0}},
                                 field, err);
    return rc ? rc : schema_make_unique(columns, arena, err);
}
