/* A chunk: the cells of one column in one block, compressed.
 *
 * Each row has a code, in as few bits as the largest needs. The lowest codes stand for the entries
 * of a dictionary. The rest count up from the block's least number, date or time. A cell has such a
 * code only if writing the value out gives its very text, so `007` and `1e3` are entries. Rows with
 * the same code have the same cell, and any row can be read without the others. */
#pragma once

#include "base/buf.h"
#include "base/vector.h"

/* Stored as it stands. Then come the codes, where each entry ends, and the entries' text. */
struct chunk_head {
    int64_t least;
    uint64_t limit; /* all codes are below it */
    uint32_t entries;
    uint8_t type, width;
    uint8_t scale, scale_width; /* a number's scale, less this least, is in its code's low bits */
    char mark;                  /* the decimal mark, or what lies between a date and its time */
    bool has_zone;              /* times end in Z */
    uint8_t unused[6];
    uint32_t packed, unpacked; /* the size of what follows, with Zstandard and without; or both 0 */
};

struct chunk {
    struct chunk_head head;
    const char *codes, *ends, *text;
    uint32_t spelling; /* flags for every cell that is not empty */
};

/* Makes the chunk of `count` cells in an empty buffer. If they are too unlike, the source is
 * quicker to read than any chunk, so there is none; unless `takes_any`, when their text is
 * compressed. */
int chunk_encode(const struct cell *cells, uint32_t count, bool takes_any, struct arena *scratch,
                 struct buf *bytes, struct error *err);
/* `bytes` are those that chunk_encode() gave, with PADDING. */
int chunk_open(struct chunk *chunk, const char *bytes, uint32_t count, uint32_t spelling,
               struct arena *arena, struct error *err);

/* These fill arrays by row number, for some rows. */
int chunk_cells(const struct chunk *chunk, const uint32_t *rows, uint32_t count,
                struct arena *arena, struct cell *cells, struct error *err);
bool chunk_has_numbers(const struct chunk *chunk);
/* False if one of the rows has something else. It may set the scales of rows between them too. */
bool chunk_numbers(const struct chunk *chunk, const uint32_t *rows, uint32_t count,
                   struct numbers *numbers);

/* The cell of one code. `room` has SHORT_TEXT_SIZE and PADDING. */
struct cell chunk_cell(const struct chunk *chunk, uint64_t code, char *room);

/* For the codes that are no entries: adding this gives a number that stands for the same cell in
 * every chunk of the column that has the same form. */
static inline uint64_t chunk_offset(const struct chunk *chunk)
{
    return ((uint64_t)chunk->head.least << chunk->head.scale_width) - chunk->head.entries;
}

static inline uint64_t chunk_form(const struct chunk *chunk)
{
    const struct chunk_head *head = &chunk->head;
    return head->type | head->has_zone << 2 | (head->mark == ' ') << 3 | head->scale << 4 |
           head->scale_width << 9;
}
enum { CHUNK_FORM_BITS = 12 };

static inline uint64_t chunk_code(const struct chunk *chunk, uint32_t row)
{
    uint64_t bit = (uint64_t)row * chunk->head.width;
    return word_at(chunk->codes + bit / 8) >> bit % 8 & ~(UINT64_MAX << chunk->head.width);
}
