/* The columns that can be named at one point of a view, in order, and the slots that hold them. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

struct field {
    const char *name;
    uint32_t slot;
};

struct schema {
    struct field *fields;
    uint32_t count;
};

int schema_add(struct schema *schema, struct arena *arena, const char *name, uint32_t slot,
               struct error *err);
/* In any letter case and without outer spaces; an exact match wins. NULL if there is none. */
const struct field *schema_find(const struct schema *schema, struct text name);
/* As schema_find(), but no match is EINVAL, with a "did you mean". */
int schema_require(const struct schema *schema, struct text name, const struct field **field,
                   struct error *err);
/* Renames empty names to `column3`, and repeated ones to `name_2`. */
int schema_make_unique(struct schema *schema, struct arena *arena, struct error *err);
/* The same, in a copy of the fields, which others may still be looking at. */
int schema_rename_repeats(struct schema *schema, struct arena *arena, struct error *err);
