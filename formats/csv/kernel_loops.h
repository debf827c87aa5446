/* The loops of a kernel. They take 64 bytes at a time, as masks with a bit for each byte.
 *
 * The file of an instruction set includes this after it has defined:
 *
 *   TARGET, INLINE         attributes for its functions
 *   struct lanes           64 bytes, from chunk_load()
 *   chunk_equal()          the mask of one byte value
 *   chunk_high()           the mask of bytes from 0x80 up
 *   prefix_xor()           sets each bit to the parity of the bits up to and including it
 *   put_positions()        stores base + the number of each set bit, and junk within MARK_SLACK */
#pragma once

#include <string.h>

#include "formats/csv/kernel.h"

enum { CHUNK = 64 };
#define ALL_BITS UINT64_MAX

/* The last `len` bytes, fewer than CHUNK, and then zeros. */
INLINE struct lanes load_tail(const char *data, size_t len)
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
    uint64_t inside, close, border, backslash, line;
};
#define AT_ROW_START                                                                               \
    {                                                                                              \
        .border = 1, .line = 1                                                                     \
    }

struct quoting {
    uint64_t all; /* the quotes that open, close or are doubled */
    uint64_t inside;
    uint64_t doubled; /* the second quote of each pair */
    uint64_t bare;    /* those within unquoted cells */
    uint64_t faults;  /* where the text stops being simple */
};

/* A chunk, and where it lies. */
struct scan_place {
    struct lanes chunk;
    const char *data;
    size_t at;
    uint64_t valid;
};

INLINE struct scan_place whole_chunk(const char *data, size_t at)
{
    return (struct scan_place){chunk_load(data + at), data, at, ALL_BITS};
}

INLINE struct scan_place last_chunk(const char *data, size_t at, size_t len)
{
    return (struct scan_place){load_tail(data + at, len - at), data, at, low_bits(len - at)};
}

/* Whether only spaces come before the byte at `at` in its cell. */
INLINE bool follows_only_spaces(const char *data, size_t at, char separator)
{
    while (at > 0 && data[at - 1] == ' ' && separator != ' ')
        at--;
    return at == 0 || data[at - 1] == separator || data[at - 1] == '\n' || data[at - 1] == '\r';
}

/* A doubled quote counts as closing and opening again. So a quote opens only after a delimiter or a
 * quote, and only a delimiter or a quote follows one that closes. The first that would open
 * elsewhere is bare, and the chunk is read again without it. */
INLINE struct quoting read_quotes(struct scan_place place, uint64_t quotes, uint64_t delimiters,
                                  char separator, struct quote_carries *carry)
{
    for (uint64_t bare = 0;;) {
        struct quote_carries next = *carry;
        uint64_t inside = between(quotes, &next.inside);
        uint64_t borders = quotes | delimiters;
        uint64_t after_close = following(quotes & ~inside, &next.close);
        uint64_t misplaced = quotes & inside & ~following(borders, &next.border);
        uint64_t faults = misplaced | (after_close & ~borders);
        uint64_t first = faults & (0 - faults);
        if (__builtin_expect(!faults, 1) || !(first & misplaced) ||
            follows_only_spaces(place.data, place.at + (size_t)__builtin_ctzll(first), separator)) {
            *carry = next;
            return (struct quoting){quotes, inside, quotes & after_close, bare, faults};
        }
        bare |= first;
        quotes ^= first;
    }
}

INLINE uint64_t quotes_of(struct lanes chunk, struct syntax syntax)
{
    return syntax.quote ? chunk_equal(chunk, syntax.quote) : 0;
}

/* The bytes that a backslash may escape, and those that may begin a comment. */
INLINE uint64_t dialect_faults(struct lanes chunk, struct syntax syntax,
                               struct quote_carries *carry)
{
    uint64_t faults = 0;
    if (syntax.has_backslashes) {
        uint64_t backslashes = chunk_equal(chunk, '\\');
        faults = following(backslashes, &carry->backslash) &
                 (backslashes | quotes_of(chunk, syntax) | chunk_equal(chunk, syntax.separator));
    }
    if (syntax.comment)
        faults |= following(chunk_equal(chunk, '\n') | chunk_equal(chunk, '\r'), &carry->line) &
                  chunk_equal(chunk, syntax.comment);
    return faults;
}

/* Loops are compiled apart for the usual syntax, so that it pays nothing for the others. */
INLINE bool is_usual(struct syntax syntax)
{
    return syntax.quote == '"' && !syntax.comment && !syntax.has_backslashes;
}

INLINE struct syntax usual(char separator)
{
    return (struct syntax){.separator = separator, .quote = '"'};
}

struct tally {
    struct quote_carries quote_carries;
    uint64_t cr_carry, special_carry;
    uint64_t faults, enclosed, commas, crs, loose; /* not 0 once seen */
    uint32_t fields, rows, quotes, doubled, crlfs, enclosed_lines, must_quote, written_twice;
};

/* How many of the cells that end in this chunk hold a byte of `special`. A cell is a run of ones
 * in ~ends, so adding any of its bits to it carries into its end, once. */
INLINE uint32_t count_cells_with(uint64_t special, uint64_t ends, uint64_t *carry)
{
    uint64_t sum;
    *carry = __builtin_add_overflow(~ends, special | *carry, &sum);
    return count_bits(sum & ends);
}

/* Without `with_quotes`, the text has no `"`, and no other quote. */
INLINE void tally_chunk(struct tally *tally, struct scan_place place, struct syntax syntax,
                        char out_separator, bool with_quotes, bool with_cr)
{
    const struct lanes chunk = place.chunk;
    uint64_t crs = with_cr ? chunk_equal(chunk, '\r') : 0;
    uint64_t lfs = chunk_equal(chunk, '\n');
    uint64_t delimiters = (chunk_equal(chunk, syntax.separator) & place.valid) | crs | lfs;
    struct quoting quoting = {0};
    if (with_quotes)
        quoting = read_quotes(place, quotes_of(chunk, syntax), delimiters, syntax.separator,
                              &tally->quote_carries);
    bool is_ours = syntax.quote == '"';
    uint64_t held = is_ours ? quoting.doubled | quoting.bare : chunk_equal(chunk, '"');

    uint64_t crlfs = with_cr ? lfs & following(crs, &tally->cr_carry) : 0;
    uint64_t lines = (crs | lfs) & ~crlfs;
    uint64_t ends = delimiters & ~crlfs & ~quoting.inside;
    uint64_t commas = chunk_equal(chunk, out_separator) & place.valid & ~ends;
    uint64_t special = commas | (lines & quoting.inside) | held;

    tally->faults |= quoting.faults | dialect_faults(chunk, syntax, &tally->quote_carries);
    tally->enclosed |= delimiters & quoting.inside;
    tally->commas |= commas;
    tally->crs |= crs & ends;
    tally->fields += count_bits(ends);
    tally->rows += count_bits(lines & ends);
    tally->enclosed_lines += count_bits(lines & quoting.inside);
    tally->quotes += count_bits(quoting.all);
    tally->doubled += count_bits(quoting.doubled);
    tally->crlfs += count_bits(crlfs & ~quoting.inside);
    tally->must_quote += count_cells_with(special, ends, &tally->special_carry);
    if (!is_ours || __builtin_expect(quoting.bare != 0, 0)) {
        tally->loose |= quoting.bare | held;
        tally->written_twice += count_bits(is_ours ? quoting.bare : held);
    }
}

INLINE struct survey survey_as(const char *data, size_t len, struct syntax syntax,
                               char out_separator, bool with_quotes, bool with_cr)
{
    struct tally tally = {.quote_carries = AT_ROW_START};
    size_t at = 0;
    for (; at + CHUNK <= len; at += CHUNK)
        tally_chunk(&tally, whole_chunk(data, at), syntax, out_separator, with_quotes, with_cr);
    tally_chunk(&tally, last_chunk(data, at, len), syntax, out_separator, with_quotes, with_cr);

    uint64_t quoted = tally.quotes / 2 - tally.doubled;
    uint64_t dropped = tally.crlfs + 2 * quoted + (syntax.quote == '"' ? 0 : tally.doubled);
    return (struct survey){
        .is_simple = !tally.faults && !tally.quote_carries.inside,
        .shape = (quoted ? SHAPE_QUOTES : 0) | (quoted == tally.fields ? SHAPE_ALL_QUOTED : 0) |
                 (tally.doubled ? SHAPE_DOUBLED : 0) | (tally.enclosed ? SHAPE_ENCLOSED : 0) |
                 (tally.commas ? SHAPE_COMMA : 0) | (tally.crs ? SHAPE_CR : 0) |
                 (quoted == tally.must_quote ? SHAPE_TERSE : 0) | (tally.loose ? SHAPE_LOOSE : 0),
        .fields = tally.fields,
        .rows = tally.rows,
        .lines = tally.rows + tally.enclosed_lines,
        .written_size = len - dropped + tally.written_twice + 2 * (uint64_t)tally.must_quote,
    };
}

static TARGET struct survey survey(const char *data, size_t len, struct syntax syntax,
                                   char out_separator)
{
    if (!is_usual(syntax))
        return survey_as(data, len, syntax, out_separator, true, true);
    syntax = usual(syntax.separator);
    bool with_cr = memchr(data, '\r', len);
    if (memchr(data, '"', len))
        return with_cr ? survey_as(data, len, syntax, out_separator, true, true)
                       : survey_as(data, len, syntax, out_separator, true, false);
    return with_cr ? survey_as(data, len, syntax, out_separator, false, true)
                   : survey_as(data, len, syntax, out_separator, false, false);
}

struct end_carries {
    struct quote_carries quotes;
    uint64_t cr;
};

INLINE uint64_t field_ends(struct scan_place place, struct syntax syntax, uint32_t shape,
                           struct end_carries *carry)
{
    uint64_t lfs = chunk_equal(place.chunk, '\n'), ends = lfs;
    if (shape & SHAPE_CR) {
        uint64_t crs = chunk_equal(place.chunk, '\r');
        ends = crs | (lfs & ~following(crs, &carry->cr));
    }
    ends = (ends | chunk_equal(place.chunk, syntax.separator)) & place.valid;
    if (!(shape & SHAPE_ENCLOSED))
        return ends;
    uint64_t quotes = chunk_equal(place.chunk, syntax.quote);
    if (shape & SHAPE_LOOSE)
        return ends &
               ~read_quotes(place, quotes, ends | lfs, syntax.separator, &carry->quotes).inside;
    return ends & ~between(quotes, &carry->quotes.inside);
}

INLINE bool mark_as(const char *data, size_t len, struct syntax syntax, uint32_t shape,
                    uint32_t *ends, size_t count)
{
    struct end_carries carry = {.quotes = AT_ROW_START};
    const uint32_t *limit = ends + count;
    size_t at = 0;
    for (; at + CHUNK <= len; at += CHUNK) {
        uint64_t mask = field_ends(whole_chunk(data, at), syntax, shape, &carry);
        put_positions(ends, (uint32_t)at, mask);
        ends += count_bits(mask);
        if (ends > limit)
            return false;
    }
    uint64_t mask = field_ends(last_chunk(data, at, len), syntax, shape, &carry);
    put_positions(ends, (uint32_t)at, mask);
    return ends + count_bits(mask) == limit;
}

static TARGET bool mark(const char *data, size_t len, struct syntax syntax, uint32_t shape,
                        uint32_t *ends, size_t count)
{
    if ((shape & SHAPE_ENCLOSED) && (shape & SHAPE_LOOSE))
        return mark_as(data, len, syntax, SHAPE_ENCLOSED | SHAPE_CR | SHAPE_LOOSE, ends, count);
    switch (shape & (SHAPE_ENCLOSED | SHAPE_CR)) {
    case 0:
        return mark_as(data, len, syntax, 0, ends, count);
    case SHAPE_CR:
        return mark_as(data, len, syntax, SHAPE_CR, ends, count);
    case SHAPE_ENCLOSED:
        return mark_as(data, len, syntax, SHAPE_ENCLOSED, ends, count);
    default:
        return mark_as(data, len, syntax, SHAPE_ENCLOSED | SHAPE_CR, ends, count);
    }
}

/* The bytes of a chunk that lie outside quotes and before any fault. Sets `*stops` at a fault. */
INLINE uint64_t simple_bytes(struct scan_place place, uint64_t delimiters, struct syntax syntax,
                             struct quote_carries *carry, bool *stops)
{
    struct quoting quoting =
        read_quotes(place, quotes_of(place.chunk, syntax), delimiters, syntax.separator, carry);
    uint64_t faults = quoting.faults | dialect_faults(place.chunk, syntax, carry);
    *stops = faults != 0;
    return ~quoting.inside & (faults - 1) & ~faults & place.valid;
}

/* Moves `*whole` past the last row that ends in the chunk. False at a fault. */
INLINE bool pass_rows(struct scan_place place, struct syntax syntax, struct quote_carries *carry,
                      size_t *whole)
{
    bool stops;
    uint64_t lines = chunk_equal(place.chunk, '\n') | chunk_equal(place.chunk, '\r');
    uint64_t delimiters = lines | chunk_equal(place.chunk, syntax.separator);
    uint64_t rows = lines & simple_bytes(place, delimiters, syntax, carry, &stops);
    size_t end = place.at + CHUNK - (size_t)__builtin_clzll(rows | 1);
    /* Whether a row ends here cannot be predicted, so this must not become a branch. */
    end &= 0 - (size_t)(rows != 0);
    *whole = end > *whole ? end : *whole;
    return !stops;
}

INLINE size_t simple_rows_as(const char *data, size_t len, struct syntax syntax)
{
    struct quote_carries carry = AT_ROW_START;
    size_t whole = 0, at = 0;
    for (; at + CHUNK <= len; at += CHUNK)
        if (!pass_rows(whole_chunk(data, at), syntax, &carry, &whole))
            return whole;
    pass_rows(last_chunk(data, at, len), syntax, &carry, &whole);
    return whole;
}

static TARGET size_t simple_rows(const char *data, size_t len, struct syntax syntax)
{
    return is_usual(syntax) ? simple_rows_as(data, len, usual(syntax.separator))
                            : simple_rows_as(data, len, syntax);
}

struct listing {
    struct end_carries carry;
    struct row_end *next;
    uint32_t fields;
};

/* False at a fault. Most chunks end one row or none, so one entry is written, needed or not. */
INLINE bool list_chunk(struct listing *listing, struct scan_place place, struct syntax syntax)
{
    bool stops;
    uint64_t crs = chunk_equal(place.chunk, '\r'), lfs = chunk_equal(place.chunk, '\n');
    uint64_t delimiters = crs | lfs | chunk_equal(place.chunk, syntax.separator);
    uint64_t ends = delimiters & ~(lfs & following(crs, &listing->carry.cr)) &
                    simple_bytes(place, delimiters, syntax, &listing->carry.quotes, &stops);
    uint64_t rows = ends & (crs | lfs);
    struct row_end *out = listing->next;
    listing->next += count_bits(rows);
    do {
        *out++ = (struct row_end){(uint32_t)place.at +
                                      (uint32_t)__builtin_ctzll(rows | UINT64_C(1) << 63),
                                  listing->fields + count_bits(ends & (rows ^ (rows - 1)))};
        rows &= rows - 1;
    } while (rows);
    listing->fields += count_bits(ends);
    return !stops;
}

INLINE size_t list_rows_as(const char *data, size_t len, struct syntax syntax, struct row_end *rows,
                           size_t wanted)
{
    struct listing listing = {.carry.quotes = AT_ROW_START, .next = rows};
    size_t at = 0;
    for (; at + CHUNK <= len; at += CHUNK)
        if (!list_chunk(&listing, whole_chunk(data, at), syntax) || listing.next >= rows + wanted)
            return (size_t)(listing.next - rows);
    list_chunk(&listing, last_chunk(data, at, len), syntax);
    return (size_t)(listing.next - rows);
}

static TARGET size_t list_rows(const char *data, size_t len, struct syntax syntax,
                               struct row_end *rows, size_t wanted)
{
    return is_usual(syntax) ? list_rows_as(data, len, usual(syntax.separator), rows, wanted)
                            : list_rows_as(data, len, syntax, rows, wanted);
}

INLINE uint64_t not_ascii(struct lanes chunk)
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
    .survey = survey, .mark = mark, .simple_rows = simple_rows, .list_rows = list_rows,            \
    .ascii_prefix = plain_prefix, .is_utf8 = is_sound_utf8
