/* The entries of a dictionary (base/vector.h), which all batches of a scan share. It only grows, so
 * a code keeps its meaning, and what is worked out for it once can be remembered. Code 0 is the
 * empty cell. Any thread may use it, and only adding a new cell takes a lock. */
#pragma once

#include "base/batch.h"

enum { MOST_INTERNED = 8192 };

struct interner;

/* For one user of an interner: what it has made of each code, or 0. */
struct memo {
    _Atomic uint16_t of_code[MOST_INTERNED];
    struct interner *results; /* if it was asked for */
};

/* These two give NULL if the budget, which may be NULL, has no room. They are then done without. */
struct interner *interner_new(struct budget *budget);
/* The same one for each `owner`. It lasts as long as the interner. */
struct memo *interner_memo(struct interner *interner, const void *owner, bool has_results);
void interner_free(struct interner *interner);

/* Finds the cell, which is no fault, or adds a copy. False once there are too many. */
bool interner_add(struct interner *interner, struct cell cell, uint16_t *code);
bool interner_is_full(const struct interner *interner);
/* Every code that has been given is below the count. */
uint32_t interner_count(const struct interner *interner);
struct cell *interner_cells(struct interner *interner);
