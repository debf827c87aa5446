/* The columns that can be named at one point of a view, in order, and the slots that hold them. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "base/type.h"

struct plan_node;

/* Where a column was made: see filters/types.h. */
struct column_origin {
    const struct plan_node *node;
    uint32_t position;
};

struct field {
    const char *name;
    uint32_t slot;
    struct column_type type; /* that its source gives it, if any */
    struct column_origin origin;
};

/* It may be copied by value, and searched by many threads. Whoever moves or renames fields in place
 * must call schema_copy() or schema_make_unique() before the next search. */
struct schema {
    struct field *fields;
    uint32_t count;
    struct name_index *index; /* schema_add() keeps one for a wide schema; NULL will do too */
};

int schema_add(struct schema *schema, struct arena *arena, const char *name, uint32_t slot,
               struct error *err);
/* Adds a field's name, type and origin, for another slot. */
int schema_add_like(struct schema *schema, struct arena *arena, const struct field *field,
                    uint32_t slot, struct error *err);
/* In any letter case and without outer spaces; an exact match wins. NULL if there is none. */
const struct field *schema_find(const struct schema *schema, struct text name);
/* Likewise, but tables mostly agree, so that position is tried first. */
const struct field *schema_find_near(const struct schema *schema, const char *name,
                                     uint32_t position);
/* As schema_find(), but no match is EINVAL, with a "did you mean". */
int schema_require(const struct schema *schema, struct text name, const struct field **field,
                   struct error *err);
/* Gives it fields of its own, to change while others may still be looking at the old ones. */
int schema_copy(struct schema *schema, struct arena *arena, struct error *err);
/* In such a copy, renames empty names to `column3`, and repeated ones to `name_2`. */
int schema_make_unique(struct schema *schema, struct arena *arena, struct error *err);

/* To end a message about a missing column: a lone one may be several that were not told apart. */
static inline const char *schema_delimiter_hint(const struct schema *schema)
{
    return schema->count == 1
               ? " (there is just one; if there should be more, set `read: {delimiter: ...}`)"
               : "";
}
