/* Removes from a store what it holds of files that have been deleted or rewritten.
 *
 * A volume is judged by its origin alone, so it does not matter which process, DATA or policy made
 * it. Any thread may use a purge. */
#pragma once

#include "index/store.h"

struct purge;

/* `memory` is the most that unpacking a source may take. */
int purge_open(struct store *store, uint64_t memory, struct purge **purge, struct error *err);
void purge_close(struct purge *purge);
/* If nothing has changed since the last time, it costs one look at each source. */
void purge_run(struct purge *purge);
