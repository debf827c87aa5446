/* Finds the few patterns among many that may match a path. A search can give too many, so its
 * caller still tests each. It never gives too few, and it cannot fail. */
#pragma once

#include "policy/glob.h"

struct glob_key {
    const char *outline;
    uint32_t number;
};

/* All zeros is an empty one. It holds patterns or paths, but not both. */
struct glob_index {
    struct glob_key *keys;
    size_t count;
    size_t end; /* above every number */
};

/* The numbers are the caller's own, and may repeat. Sort the index before any search. */
int glob_index_add(struct glob_index *index, struct arena *arena, const struct glob *glob,
                   size_t number, struct error *err);
int glob_index_add_path(struct glob_index *index, struct arena *arena, const char *path,
                        size_t number, struct error *err);
void glob_index_sort(struct glob_index *index);

enum { MOST_CANDIDATES = 256 };

/* Starts as all zeros, and adds up what several searches find. */
struct candidates {
    size_t all_below; /* where too many were found, every number below this one counts */
    size_t count, taken;
    uint32_t numbers[MOST_CANDIDATES];
};

/* These add the patterns for which glob_matches() or glob_may_match_beneath() may hold. */
void glob_index_find(const struct glob_index *index, const char *path, struct candidates *found);
void glob_index_find_beneath(const struct glob_index *index, const char *folder,
                             struct candidates *found);
/* Gives each number once, in rising order. */
bool candidates_next(struct candidates *found, size_t *number);

/* For an index of paths: the keys, side by side, of those that a pattern may match. */
const struct glob_key *glob_index_paths(const struct glob_index *index, const struct glob *glob,
                                        size_t *count);
