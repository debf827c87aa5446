/* Finds the columns that a name in the policy, or in a label heading, is about, without a walk
 * through them all. Names match as in text_same_name(). */
#pragma once

#include "formats/headings.h"

/* How a name bears on a column. The last two are for nested headings alone. */
enum bearing {
    NAMES_IT = 1,     /* as in headings_name_means() */
    ENCLOSES_IT = 2,  /* `a` or `a.b`, for `a.b.c` */
    NAMES_A_PART = 4, /* `b` or `c`, for `a.b.c` */
};

struct name_match {
    const struct field *column;
    enum bearing bearing;
    /* The rest is the index's own. */
    uint32_t hash;
    struct text name;
    const struct name_match *next;
};

/* All zeros has no names. */
struct label_names {
    const struct name_match **buckets;
    size_t bucket_count;
};

/* It points to the headings' names and the schema's fields, which must not change. */
int label_names_make(struct label_names *index, struct arena *arena, struct headings headings,
                     const struct schema *columns, struct error *err);
/* The first match with one of these bearings, and the one after a match, in the order of the
 * columns. NULL if there is none. Only NAMES_A_PART can give a column twice. */
const struct name_match *label_names_first(const struct label_names *index, struct text name,
                                           unsigned bearings);
const struct name_match *label_names_next(const struct name_match *match, unsigned bearings);

#define FOR_EACH_MATCH(match, index, name, bearings)                                               \
    for (const struct name_match *(match) = label_names_first(index, name, bearings); (match);     \
         (match) = label_names_next(match, bearings))
