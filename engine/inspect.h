/* The owner's look at a table, for `cridfs index` and `cridfs check`. It names lines and may quote
 * cells, so none of it is ever for a reader. Call these while holding a core. */
#pragma once

#include "base/buf.h"
#include "engine/engine.h"
#include "policy/catalog.h"

/* Builds or refreshes the table's index. Progress shows in the engine's scanned_bytes. */
int inspect_index(struct engine *engine, const struct reader *reader, struct table_entry *table,
                  struct job *job, struct error *err);

/* Reads the whole table, and appends lines that say what it holds and name each fault, as
 * `FILE:LINE: cause`. Returns how many faults there were. */
uint64_t inspect_check(struct engine *engine, const struct reader *reader,
                       struct table_entry *table, struct job *job, struct buf *report);
/* Computes each named view for one who sees every cell. Likewise. */
uint64_t inspect_views(struct engine *engine, struct job *job, struct buf *report);
uint64_t inspect_consents(const struct reader *reader, struct job *job, struct buf *report);
