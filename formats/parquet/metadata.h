/* A Parquet file's footer: its schema, and where each column of each row group lies. Its statistics
 * and its other metadata are never read. */
#pragma once

#include "formats/input.h"
#include "formats/parquet/format.h"
#include "formats/parquet/thrift.h"

#define fail_damaged(err, what) fail(err, EIO, "the Parquet file is damaged: %s", what)

/* A field of the schema. They lie in one array, each group just before its children. */
struct element {
    struct text name;
    uint32_t size; /* of its subtree, with itself */
    uint32_t child_count;
    uint32_t first_leaf, leaf_count;
    uint32_t length; /* of PHYSICAL_FIXED */
    uint8_t physical, repetition, logical, unit, scale;
    uint8_t definition, repeats; /* the levels of a value that it has */
    bool is_unsigned, has_zone, is_interval;
};

struct parquet_footer {
    struct buf bytes;
    struct element *root;
    struct bytes row_groups; /* those that are yet to be read */
    uint64_t row_groups_left;
};

/* The most that one page, or the footer, may take. */
uint64_t parquet_most_bytes(const struct input *file);

/* The schema lives in `arena`. The caller frees the bytes, even after a failure. */
int footer_read(struct parquet_footer *footer, const struct input *file, struct arena *arena,
                struct error *err);

struct column_chunk {
    uint64_t offset; /* of its first page */
    uint64_t values;
    uint32_t codec;
};

/* Fills a chunk for each leaf. */
int footer_next_row_group(struct parquet_footer *footer, struct column_chunk *chunks,
                          uint64_t *rows, struct error *err);

struct page_header {
    uint32_t type, encoding, definition_encoding, repetition_encoding;
    uint32_t values, size, packed_size, definition_bytes, repetition_bytes, crc;
    bool has_crc, is_unpacked;
};

/* Moves `*offset` past the header, to the page's bytes. */
int page_header_read(struct page_header *header, const struct input *file, uint64_t *offset,
                     struct error *err);
