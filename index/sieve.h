/* Sieves: Bloom filters over a block's columns of keys, so that a lookup passes most blocks by.
 *
 * They have a volume of their own, which only a lookup opens. How large one is depends on no column
 * that could be hidden from somebody who sees its own. */
#pragma once

#include "index/stats.h"

/* Appends the block's record. Its zones are known. */
int sieves_make(const struct raw_block *block, const struct stats *stats, struct buf *record,
                struct error *err);

struct digest sieves_name(const struct table *table);
/* Commits the volume that has the table's records. */
void sieves_save(const struct table *table, struct volume_writer *writer);
/* False if the block has none. */
bool sieves_load(const struct table *table, uint64_t block, struct text *record);
/* False only if no cell of the field has exactly this text. */
bool sieves_may_hold(struct text record, uint32_t field, struct text text);

enum { SIEVES_BUILD, SIEVES_FIRST_PACK };
