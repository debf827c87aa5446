/* A table's file of columns, in the index folder. It holds chunks (index/chunk.h) as reads make
 * them.
 *
 * The file is sparse. Each block has a region, at half its place in the source, so a table that
 * grows keeps what it has. A region starts with a directory, which says where each field's chunk
 * lies. Directories and chunks are checksummed one by one, together with the block's own checksum.
 * So whatever is damaged, stale, half written or overwritten by another process is merely absent,
 * and is made again. Any thread may use it. */
#pragma once

#include "base/buf.h"
#include "base/metrics.h"
#include "index/table.h"

struct chunk_place {
    uint32_t at, len; /* both 0 if the chunk is yet to be made; `len` alone if it never will be */
};

struct region {
    struct table *table;
    struct metrics *metrics;
    uint64_t offset, size, seed;
    struct chunk_place *places; /* by field */
};

/* In place of a field, for the profiles of them all (gate/profiles.c). */
static inline uint32_t region_profiles_field(const struct region *region)
{
    return region->table->layout.form.dialect.fields;
}

/* Whether the table is one that has columns. Call it before a scan; it finds the file. */
bool columns_attach(struct table *table);
/* For `cridfs index`: columns that this process has not used give way to those of such a table. */
void columns_make_room(const struct table *table);
void columns_drop(const struct table *table);
/* Whether the block is one that has a region. */
bool columns_cover(const struct table *table, uint64_t block);

/* Reads the block's directory into the arena. */
int region_open(struct region *region, struct table *table, uint64_t block, struct metrics *metrics,
                struct arena *arena, struct error *err);
/* `*bytes` is NULL if the field has no sound chunk. */
int region_read(const struct region *region, uint32_t field, struct arena *arena,
                const char **bytes, struct error *err);
/* Whether a chunk of the field would be kept, as far as is known. */
bool region_wants(const struct region *region, uint32_t field);
/* With no bytes, it notes that the field has no chunk. A failure only leaves it absent. */
void region_write(struct region *region, uint32_t field, struct buf *bytes);
