/* The encodings of a Parquet page's levels and values. Each is read a value at a time, and one that
 * runs out has `bytes.failed` set and gives zeros. A page's bytes have PADDING. */
#pragma once

#include "base/word.h"
#include "formats/parquet/metadata.h"

/* Runs of one small number, and runs of them packed into bits. */
struct runs {
    struct bytes bytes;
    uint32_t width;
    uint32_t value;
    uint64_t left;      /* in this run */
    const char *packed; /* NULL in a run of one number */
    uint64_t bit;
    bool is_high_first; /* ENCODING_BIT_PACKED */
};

void runs_begin(struct runs *runs, struct bytes bytes, uint32_t width);
/* For ENCODING_BIT_PACKED, which is one run. It takes its bytes from `page`. */
void runs_begin_packed(struct runs *runs, struct bytes *page, uint32_t width, uint32_t count);
uint32_t runs_next_slowly(struct runs *runs);

static inline uint32_t runs_next(struct runs *runs)
{
    if (__builtin_expect(!runs->left || runs->is_high_first, 0))
        return runs_next_slowly(runs);
    runs->left--;
    if (!runs->packed)
        return runs->value;
    uint64_t bit = (runs->bit += runs->width) - runs->width;
    return (uint32_t)(word_at(runs->packed + bit / 8) >> bit % 8 & ~(UINT64_MAX << runs->width));
}

/* Differences between integers, in blocks. */
struct deltas {
    struct bytes bytes;
    uint64_t left, value, least;
    uint64_t miniblocks, miniblock_size;
    const char *widths, *packed;
    uint64_t miniblock, in_miniblock;
    bool is_first;
};

/* The values of a page that has no dictionary's numbers. */
struct page_values {
    uint32_t encoding, width; /* of each; 0 for PHYSICAL_BYTES */
    bool is_boolean;
    struct bytes bytes;
    uint64_t index, count; /* of plain booleans, and of split streams */
    struct runs runs;
    struct deltas lengths, prefixes;
    struct buf value; /* the caller frees it, once no page is left */
};

int values_begin(struct page_values *values, const struct element *leaf, uint32_t encoding,
                 struct bytes bytes, struct error *err);
/* As ENCODING_PLAIN has it, but a boolean is a byte, and no length comes first. It lasts until the
 * next call. `data` is NULL if the page has no more, or if `value` has failed. */
struct text values_next(struct page_values *values);
