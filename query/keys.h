/* What the syntax of names needs of the table of keys. */
#pragma once

#include "query/query.h"

struct format_spelling {
    const char *name;
    const char *ending; /* of its `@` names; the first format with an ending is what that means */
};

/* By `enum query_format`, but for FORMAT_DEFAULT. */
extern const struct format_spelling QUERY_FORMATS[];

/* Takes one decoded key. `value` is NULL without an `=`, and must last as long as the query. */
int query_set(struct arena *arena, struct query *query, const char *name, const char *value,
              struct error *err);
bool query_gives(const struct query *query, const char *name);
