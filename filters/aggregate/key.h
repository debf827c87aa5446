/* A group's key: the text of its key cells as one run of bytes. Null is empty. */
#pragma once

#include "filters/aggregate/entry.h"

/* Finds or makes the entry of each selected row. `keys` has the cells of each key column, by row
 * number, with no fault among them. */
int keys_find(const struct cell *const *keys, const struct task *task, uint64_t seed,
              struct entry_set *set, struct entry **entries, struct error *err);
/* The key cells of the group's first row. They point into the entry. */
void key_cells(const struct layout *layout, struct entry *entry, struct cell *cells);
