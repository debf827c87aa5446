/* The loops of a kernel. They take 64 bytes at a time, as masks with a bit for each byte.
 *
 * The file of an instruction set includes this after it has defined:
 *
 *   TARGET, INLINE         attributes for its functions
 *   struct chunk           64 bytes, from chunk_load()
 *   chunk_equal()          the mask of one byte value
 *   chunk_high()           the mask of bytes from 0x80 up
 *   prefix_xor()           sets each bit to the parity of the bits up to and including it
 *   put_positions()        stores base + the number of each set bit, and junk within MARK_SLACK */
#pragma once

#include <string.h>

#include "index/csv/kernel.h"

enum { CHUNK = 64 };
#define ALL_BITS UINT64_MAX

/* The last `len` bytes, fewer than CHUNK, and then zeros. */
INLINE struct chunk load_tail(const char *data, size_t len)
{
    char copy[CHUNK] = {0};
    if (len)
        memcpy(copy, data, len);
    return chunk_load(copy);
}

INLINE uint64_t low_bits(size_t count)
{
    return (UINT64_C(1) << count) - 1;
}

INLINE uint32_t count_bits(uint64_t mask)
{
    return (uint32_t)__builtin_popcountll(mask);
}

/* The bytes that come right after those of `mask`. `carry` passes from chunk to chunk. */
INLINE uint64_t following(uint64_t mask, uint64_t *carry)
{
    uint64_t shifted = mask << 1 | *carry;
    *carry = mask >> 63;
    return shifted;
}

/* The bytes from each opening quote up to, but without, its closing quote. */
INLINE uint64_t between(uint64_t quotes, uint64_t *carry)
{
    uint64_t inside = prefix_xor(quotes) ^ *carry;
    *carry = 0 - (inside >> 63);
    return inside;
}

struct quote_carries {
    uint64_t inside, close, border;
};
#define AT_ROW_START                                                                               \
    {                                                                                              \
        .border = 1                                                                                \
    }

struct quoting {
    uint64_t inside;
    uint64_t doubled; /* the second quote of each pair */
    uint64_t faults;  /* where counting quotes stops telling the truth */
};

/* A doubled quote counts as closing and opening again. So in strict text a quote opens only after
 * a delimiter or a quote, and only a delimiter or a quote follows one that closes. */
INLINE struct quoting read_quotes(uint64_t quotes, uint64_t delimiters, struct quote_carries *carry)
{
    uint64_t inside = between(quotes, &carry->inside);
    uint64_t borders = quotes | delimiters;
    uint64_t after_close = following(quotes & ~inside, &carry->close);
    uint64_t after_border = following(borders, &carry->border);
    return (struct quoting){
        .inside = inside,
        .doubled = quotes & after_close,
        .faults = (quotes & inside & ~after_border) | (after_close & ~borders),
    };
}

struct tally {
    struct quote_carries quote_carries;
    uint64_t cr_carry, special_carry;
    uint64_t faults, enclosed, commas, crs; /* not 0 once seen */
    uint32_t fields, rows, quotes, doubled, crlfs, enclosed_lines, must_quote;
};

/* How many of the cells that end in this chunk hold a byte of `special`. A cell is a run of ones
 * in ~ends, so adding any of its bits to it carries into its end, once. */
INLINE uint32_t count_cells_with(uint64_t special, uint64_t ends, uint64_t *carry)
{
    uint64_t sum;
    *carry = __builtin_add_overflow(~ends, special | *carry, &sum);
    return count_bits(sum & ends);
}

INLINE void tally_chunk(struct tally *tally, struct chunk chunk, uint64_t valid, char separator,
                        char out_separator, bool with_quotes, bool with_cr)
{
    uint64_t quotes = with_quotes ? chunk_equal(chunk, '"') : 0;
    uint64_t crs = with_cr ? chunk_equal(chunk, '\r') : 0;
    uint64_t lfs = chunk_equal(chunk, '\n');
    uint64_t delimiters = (chunk_equal(chunk, separator) & valid) | crs | lfs;
    struct quoting quoting = {0};
    if (with_quotes)
        quoting = read_quotes(quotes, delimiters, &tally->quote_carries);

    uint64_t crlfs = with_cr ? lfs & following(crs, &tally->cr_carry) : 0;
    uint64_t lines = (crs | lfs) & ~crlfs;
    uint64_t ends = delimiters & ~crlfs & ~quoting.inside;
    uint64_t commas = chunk_equal(chunk, out_separator) & valid & ~ends;
    uint64_t special = commas | (lines & quoting.inside) | quoting.doubled;

    tally->faults |= quoting.faults;
    tally->enclosed |= delimiters & quoting.inside;
    tally->commas |= commas;
    tally->crs |= crs & ends;
    tally->fields += count_bits(ends);
    tally->rows += count_bits(lines & ends);
    tally->enclosed_lines += count_bits(lines & quoting.inside);
    tally->quotes += count_bits(quotes);
    tally->doubled += count_bits(quoting.doubled);
    tally->crlfs += count_bits(crlfs & ~quoting.inside);
    tally->must_quote += count_cells_with(special, ends, &tally->special_carry);
}

INLINE struct survey survey_as(const char *data, size_t len, char separator, char out_separator,
                               bool with_quotes, bool with_cr)
{
    struct tally tally = {.quote_carries = AT_ROW_START};
    size_t at = 0;
    for (; at + CHUNK <= len; at += CHUNK)
        tally_chunk(&tally, chunk_load(data + at), ALL_BITS, separator, out_separator, with_quotes,
                    with_cr);
    tally_chunk(&tally, load_tail(data + at, len - at), low_bits(len - at), separator,
                out_separator, with_quotes, with_cr);

    uint64_t quoted = tally.quotes / 2 - tally.doubled;
    return (struct survey){
        .strict = !tally.faults && !tally.quote_carries.inside,
        .shape = (quoted ? SHAPE_QUOTES : 0) | (quoted == tally.fields ? SHAPE_ALL_QUOTED : 0) |
                 (tally.doubled ? SHAPE_DOUBLED : 0) | (tally.enclosed ? SHAPE_ENCLOSED : 0) |
                 (tally.commas ? SHAPE_COMMA : 0) | (tally.crs ? SHAPE_CR : 0) |
                 (quoted == tally.must_quote ? SHAPE_TERSE : 0),
        .fields = tally.fields,
        .rows = tally.rows,
        .lines = tally.rows + tally.enclosed_lines,
        .written_size = len - tally.crlfs - 2 * quoted + 2 * (uint64_t)tally.must_quote,
    };
}

static TARGET struct survey survey(const char *data, size_t len, char separator, char out_separator)
{
    bool with_cr = memchr(data, '\r', len);
    if (memchr(data, '"', len))
        return with_cr ? survey_as(data, len, separator, out_separator, true, true)
                       : survey_as(data, len, separator, out_separator, true, false);
    return with_cr ? survey_as(data, len, separator, out_separator, false, true)
                   : survey_as(data, len, separator, out_separator, false, false);
}

struct end_carries {
    uint64_t inside, cr;
};

INLINE uint64_t field_ends(struct chunk chunk, char separator, uint32_t shape,
                           struct end_carries *carry)
{
    uint64_t ends = chunk_equal(chunk, '\n');
    if (shape & SHAPE_CR) {
        uint64_t crs = chunk_equal(chunk, '\r');
        ends = crs | (ends & ~following(crs, &carry->cr));
    }
    ends |= chunk_equal(chunk, separator);
    if (shape & SHAPE_ENCLOSED)
        ends &= ~between(chunk_equal(chunk, '"'), &carry->inside);
    return ends;
}

INLINE bool mark_as(const char *data, size_t len, char separator, uint32_t shape, uint32_t *ends,
                    size_t count)
{
    struct end_carries carry = {0};
    const uint32_t *limit = ends + count;
    size_t at = 0;
    for (; at + CHUNK <= len; at += CHUNK) {
        uint64_t mask = field_ends(chunk_load(data + at), separator, shape, &carry);
        put_positions(ends, (uint32_t)at, mask);
        ends += count_bits(mask);
        if (ends > limit)
            return false;
    }
    uint64_t mask = field_ends(load_tail(data + at, len - at), separator, shape, &carry);
    mask &= low_bits(len - at);
    put_positions(ends, (uint32_t)at, mask);
    return ends + count_bits(mask) == limit;
}

static TARGET bool mark(const char *data, size_t len, char separator, uint32_t shape,
                        uint32_t *ends, size_t count)
{
    switch (shape & (SHAPE_ENCLOSED | SHAPE_CR)) {
    case 0:
        return mark_as(data, len, separator, 0, ends, count);
    case SHAPE_CR:
        return mark_as(data, len, separator, SHAPE_CR, ends, count);
    case SHAPE_ENCLOSED:
        return mark_as(data, len, separator, SHAPE_ENCLOSED, ends, count);
    default:
        return mark_as(data, len, separator, SHAPE_ENCLOSED | SHAPE_CR, ends, count);
    }
}

/* Moves `*whole` past the last row that ends in the chunk at `at`. False at a fault. */
INLINE bool pass_rows(struct chunk chunk, size_t at, char separator, struct quote_carries *carry,
                      size_t *whole)
{
    uint64_t lines = chunk_equal(chunk, '\n') | chunk_equal(chunk, '\r');
    struct quoting quoting =
        read_quotes(chunk_equal(chunk, '"'), lines | chunk_equal(chunk, separator), carry);
    uint64_t before_fault = (quoting.faults - 1) & ~quoting.faults;
    uint64_t rows = lines & ~quoting.inside & before_fault;
    size_t end = at + CHUNK - (size_t)__builtin_clzll(rows | 1);
    /* Whether a row ends here cannot be predicted, so this must not become a branch. */
    end &= 0 - (size_t)(rows != 0);
    *whole = end > *whole ? end : *whole;
    return !quoting.faults;
}

static TARGET size_t strict_rows(const char *data, size_t len, char separator)
{
    struct quote_carries carry = AT_ROW_START;
    size_t whole = 0, at = 0;
    for (; at + CHUNK <= len; at += CHUNK)
        if (!pass_rows(chunk_load(data + at), at, separator, &carry, &whole))
            return whole;
    pass_rows(load_tail(data + at, len - at), at, separator, &carry, &whole);
    return whole;
}

INLINE uint64_t not_ascii(struct chunk chunk)
{
    return chunk_high(chunk) | chunk_equal(chunk, '\0');
}

static TARGET size_t plain_prefix(const char *data, size_t len)
{
    size_t at = 0;
    for (; at + CHUNK <= len; at += CHUNK) {
        uint64_t mask = not_ascii(chunk_load(data + at));
        if (mask)
            return at + (size_t)__builtin_ctzll(mask);
    }
    /* The zeros after the tail stop it at `len`. */
    return at + (size_t)__builtin_ctzll(not_ascii(load_tail(data + at, len - at)));
}

/* Not 0 if a byte cannot come after the three before it. With no branch, a loop over it becomes
 * vector instructions. */
INLINE uint8_t breaks_utf8(const uint8_t *at)
{
    const uint8_t byte = at[0], last = at[-1];
    const uint8_t must_continue = (last >= 0xC0) | (at[-2] >= 0xE0) | (at[-3] >= 0xF0);
    const uint8_t is_overlong =
        ((byte | 1) == 0xC1) | ((last == 0xE0) & (byte < 0xA0)) | ((last == 0xF0) & (byte < 0x90));
    const uint8_t is_no_character =
        (byte > 0xF4) | ((last == 0xED) & (byte >= 0xA0)) | ((last == 0xF4) & (byte >= 0x90));
    return (must_continue ^ ((byte & 0xC0) == 0x80)) | is_overlong | is_no_character | (byte == 0);
}

static TARGET bool is_sound_utf8(const char *data, size_t len)
{
    const size_t edge = len < 3 ? len : 3;
    uint8_t head[] = "      ", tail[] = "    ", faults = 0;
    memcpy(head + 3, data, edge);
    memcpy(tail + 3 - edge, data + len - edge, edge);
    for (size_t at = 0; at < edge; at++)
        faults |= breaks_utf8(head + 3 + at);
    for (size_t at = 3; at < len; at++)
        faults |= breaks_utf8((const uint8_t *)data + at);
    return !faults && !breaks_utf8(tail + 3);
}

#define KERNEL_LOOPS                                                                               \
    .survey = survey, .mark = mark, .strict_rows = strict_rows, .ascii_prefix = plain_prefix,      \
    .is_utf8 = is_sound_utf8
