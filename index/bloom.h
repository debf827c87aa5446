/* Bloom filters over a block's columns of keys, so that a lookup passes most blocks by.
 *
 * They have a volume of their own, which only a lookup opens. How large one is depends on no column
 * that could be hidden from somebody who sees its own. */
#pragma once

#include "index/stats.h"
#include "index/tokens.h"
#include "labels/auths.h"

/* Appends the block's record. Its zones are known. */
int blooms_make(struct raw_block *block, const struct stats *stats, struct buf *record,
                struct error *err);

struct digest blooms_name(const struct table *table);
/* Commits the volume that has the table's records. */
void blooms_save(const struct table *table, struct volume_writer *writer);
/* False if the block has none. */
bool blooms_load(const struct table *table, uint64_t block, struct text *record);
/* False only if no cell of the field has exactly this text, in the class of that number. Where
 * every class has statistics of its own, there are none for ALL_CLASSES. */
enum { ALL_CLASSES = UINT16_MAX };
bool blooms_may_hold(struct text record, uint32_t class, uint32_t field, struct text text);

/* The first few fields that have one label source also have a zone, and perhaps a Bloom filter, for
 * each class of their cells (index/stats.h). False if there is none. */
enum { FIRST_CELL_CLASS = MOST_USES };
bool blooms_zone(struct text record, uint32_t class, uint32_t field, struct zone *zone);
/* For a block whose labels are not listed: how many rows a label source lets a reader see. */
enum admission blooms_admit(struct text record, uint32_t source, const struct auths *auths);

enum { BLOOMS_BUILD, BLOOMS_FIRST_PACK };
