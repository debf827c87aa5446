/* A profile: what some cells of a column have in common. It gives the column's type, and the
 * sizes and ranges that a typed file states. Profiles merge to the same in any order and any parts,
 * so they never show where a batch ended. */
#pragma once

#include "base/batch.h"
#include "base/moment.h"
#include "base/number.h"
#include "base/type.h"

enum { PROFILE_PREFIX = 16 };

/* Stored as it stands. All zeros is that of no cells. */
struct profile {
    uint64_t values;   /* cells that are not null */
    uint64_t words;    /* those of them that are missing words, such as NA; unless any is text */
    uint64_t bytes;    /* of their text */
    int64_t low, high; /* in units of `scale`, or in seconds; see profile_range() */
    uint8_t least[PROFILE_PREFIX], most[PROFILE_PREFIX]; /* the starts of the extreme texts */
    uint16_t seen;
    uint8_t scale, whole_digits;
    uint32_t nans; /* those of the words that are `nan`, as a typed source has it */
};

/* A fault counts as null. */
void profile_add(struct profile *profile, const struct cell *cells, const uint32_t *rows,
                 uint32_t count);
void profile_merge(struct profile *profile, const struct profile *other);

/* `declared` is the type that a source gives the column, if any. It holds where the cells fit it.
 */
struct column_type profile_type(const struct profile *profile, struct column_type declared);

/* Whether no more cells could give it any other type. */
bool profile_is_text(const struct profile *profile);

/* Whether it is a word such as NA, which stands for no value in a column that is not text. */
static inline bool cell_is_missing_word(struct cell cell)
{
    return !cell_is_null(cell) && !number_read_short(cell, &(struct short_number){0}) &&
           number_read_any(cell, &(struct number){0}) == READOUT_MISSING;
}

/* How many of the cells have a value, in a column of that type. */
static inline uint64_t profile_count(const struct profile *profile, struct column_type type)
{
    return profile->values - (type.kind == COLUMN_TEXT ? 0 : profile->words) +
           (type_keeps_nan(type) ? profile->nans : 0);
}

/* A cell of a column that is not text. */
union typed {
    __int128 units; /* of an integer, a decimal at its column's scale, or a boolean */
    double real;
    struct moment moment;
};

/* For a cell that went into the profile which gave the type. False if it is null or missing. */
bool typed_read(struct column_type type, struct cell cell, union typed *value);
/* Values that no cell lies beyond. False if they are not known. */
bool profile_range(const struct profile *profile, struct column_type type, union typed *low,
                   union typed *high);
