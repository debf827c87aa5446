/* The parts of a Parquet file, for filters/output/parquet.c to lay out.
 *
 * Each column of a row group is one page, neither compressed nor coded by a dictionary. So its size
 * follows from a profile of its cells, and any run of its values can be made without the rest. A
 * page is a head; then, if only some rows have values, a bit for each row; and then the values. */
#pragma once

#include "base/buf.h"
#include "base/profile.h"
#include "base/schema.h"
#include "base/vector.h"

/* What starts the file. */
void parquet_add_start(struct buf *out);

/* The bytes of that many values, with that much text. */
uint64_t parquet_values_size(struct column_type type, uint64_t values, uint64_t text_bytes);
void parquet_add_page_head(struct buf *out, struct column_type type, const struct profile *profile,
                           uint64_t rows);

/* All zeros but `out` is empty. */
struct bit_writer {
    struct buf *out;
    uint64_t count;
};

void parquet_add_presence(struct bit_writer *bits, struct column_type type,
                          const struct cell *cells, const uint32_t *rows, uint32_t count);
void parquet_add_booleans(struct bit_writer *bits, const struct cell *cells, const uint32_t *rows,
                          uint32_t count);
/* For any other type. */
void parquet_add_values(struct buf *out, struct column_type type, const struct cell *cells,
                        const uint32_t *rows, uint32_t count);
/* The same from a vector, for a type that takes one. */
bool parquet_takes_numbers(struct column_type type);
void parquet_add_numbers(struct buf *out, struct column_type type, const struct numbers *numbers,
                         const uint32_t *rows, uint32_t count);

/* Likewise for dates. `days` has an item for each code of one scan's dictionary, and starts as
 * zeros. */
void parquet_add_dates(struct buf *out, const struct dictionary *dictionary, _Atomic int32_t *days,
                       const uint32_t *rows, uint32_t count);

struct parquet_page {
    uint64_t offset, size; /* with its head */
    struct profile profile;
};

struct parquet_contents {
    struct schema columns; /* with their types, and unique names */
    uint64_t group_count;
    const uint64_t *group_rows;
    const struct parquet_page *pages; /* by row group, then by column */
};

/* What ends the file. */
void parquet_add_footer(struct buf *out, const struct parquet_contents *contents);
