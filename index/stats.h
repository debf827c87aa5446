/* What the index knows of one block beyond its place: the labels in it, and its columns' zones. */
#pragma once

#include "base/buf.h"
#include "base/zone.h"
#include "index/raw.h"
#include "index/table.h"

/* Zones for more columns would outweigh the block. */
enum { ZONED_FIELDS = 128 };
/* In place of a label source's number: the conjunction of all the label sources on rows. */
#define WHOLE_ROW UINT32_MAX

struct label_use {
    uint32_t source;
    uint32_t label; /* in the table's list; while building, in the pool */
    uint32_t rows;
};

/* A class: the rows of a block that have the same label. Where there are several, each that has
 * this many rows gets statistics of its own, in which no other row has a say. It needs more where
 * rows are so short that its zones would pass a tenth of their size. */
enum { FEWEST_CLASS_ROWS = 32 };

struct stats {
    bool labels_known; /* false if there were too many to list */
    uint32_t use_count, zone_count;
    struct label_use *uses; /* every label of WHOLE_ROW, and of each label source on cells */
    const char *zones;      /* not aligned */
    /* For each label source in `uses`, in their order: which of its uses each row has, as a plane
     * of words for each bit of that number. Empty if they would take too much room. */
    struct text choices;
    uint32_t fewest_class_rows;
    uint32_t class_count;    /* how many have zones */
    const char *class_zones; /* theirs, in the order of `uses` */
    uint32_t **class_rows;   /* likewise; these two only while building */
    struct row_sets classes; /* all of them, with zones or not */
};

static inline bool use_has_statistics(const struct stats *stats, const struct label_use *use)
{
    return use->source == WHOLE_ROW && use->rows >= stats->fewest_class_rows;
}

/* With the zones of a class that has them, by its number among those. */
static inline struct stats stats_of_class(struct stats stats, uint32_t number)
{
    stats.zones = stats.class_zones + (size_t)number * stats.zone_count * sizeof(struct zone);
    return stats;
}

/* Labels are interned in `pool`, if there is one, and `found` gains each field's clues. All of it
 * lives in the batch's arena. */
int stats_gather(struct stats *stats, struct raw_block *block, struct label_pool *pool,
                 clues *found, struct error *err);
/* Only adds to `found`. */
int stats_find_clues(const struct raw_block *block, clues *found, struct error *err);
void stats_encode(const struct stats *stats, struct buf *record);

/* `uses` is the caller's, with room for MOST_USES. False if there are no statistics. */
enum { MOST_USES = 128 };
bool stats_load(const struct table *table, uint64_t block, struct label_use *uses,
                struct stats *stats);
/* Sets a bit for each of a block's `size` rows whose label is one of the `uses` that show. False if
 * the statistics do not say which label of that label source each row has. */
bool stats_judge_rows(const struct stats *stats, uint32_t source, const bool *use_shows,
                      uint32_t size, uint64_t *bits);
/* A class of cells: those of one label source that have the same label, in rows that have the same
 * label. There is one for each such pair of uses, though it may be empty. */
struct cell_classes {
    uint32_t source, count;
    uint32_t first_use, uses, first_row_use;
};

/* False if there are too many. */
bool stats_cell_classes(const struct stats *stats, uint32_t source, struct cell_classes *classes);
/* The places in `uses` of the label on a class's cells, and of that on its rows. */
static inline uint32_t cell_class_use(const struct cell_classes *classes, uint32_t number)
{
    return classes->first_use + number % classes->uses;
}
static inline uint32_t cell_class_row_use(const struct cell_classes *classes, uint32_t number)
{
    return classes->first_row_use + number / classes->uses;
}
/* As stats_judge_rows(), for the rows of one class. `bits` has twice the room. */
bool stats_find_cell_class(const struct stats *stats, const struct cell_classes *classes,
                           uint32_t number, uint32_t size, uint64_t *bits);
/* How many bytes more the index may spend on a block. No cell's content has a say. */
size_t stats_room_left(const struct raw_block *block);
/* False if the field has none. */
bool stats_zone(const struct stats *stats, uint32_t field, struct zone *zone);
