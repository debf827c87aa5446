/* A list of column names and patterns, as `public` gives it. Testing a name takes logarithmic time
 * in the plain names, so a table may list thousands. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

struct column_set {
    const char **items; /* as written */
    size_t count;
    /* The rest is the set's own. */
    struct hashed_name *names; /* in order of their hashes */
    const char **patterns;
    size_t pattern_count;
};

/* Makes a set that has its `items` ready for use. */
int column_set_prepare(struct column_set *set, struct arena *arena, struct error *err);
/* Letter case and outer spaces are ignored. */
bool column_set_has(const struct column_set *set, struct text name);
/* The same, but no pattern counts. */
bool column_set_names(const struct column_set *set, struct text name);
