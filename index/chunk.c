#include "index/chunk.h"

#include <zstd.h>

#include "base/hash.h"
#include "base/isa.h"
#include "base/moment.h"
#include "base/util.h"

enum chunk_type { TYPE_NONE, TYPE_NUMBER, TYPE_DATE, TYPE_TIME };
enum { WIDEST_CODE = 56, FLAG_BITS = 2, DATE_LEN = 10, TIME_LEN = 19, TYPE_SAMPLE = 32 };
#define KEPT_FLAGS ((uint32_t)(CELL_BARE | CELL_MISSING))
_Static_assert(KEPT_FLAGS < 1 << FLAG_BITS, "an entry's flags lie below its end");

static unsigned width_of(uint64_t most)
{
    return most ? 64 - (unsigned)__builtin_clzll(most) : 0;
}

static char *put_pair(char *out, unsigned number, char after)
{
    out[0] = (char)('0' + number / 10);
    out[1] = (char)('0' + number % 10);
    out[2] = after;
    return out + 3;
}

/* `room` has SHORT_TEXT_SIZE. A date is in days, and a time in seconds. */
static inline struct cell write_value(const struct chunk_head *head, int64_t value, uint32_t scale,
                                      char *room)
{
    if (head->type == TYPE_NUMBER) {
        char *end = room + SHORT_TEXT_SIZE, *start = numbers_write(value, scale, head->mark, end);
        return (struct cell){start, (uint32_t)(end - start), head->mark == ',' ? 0 : CELL_BARE};
    }
    int64_t seconds = head->type == TYPE_DATE ? value * DAY_SECONDS : value;
    struct date date = moment_date((struct moment){.seconds = seconds});
    char *out = put_pair(room, (unsigned)date.year / 100, 0) - 1;
    out = put_pair(put_pair(out, (unsigned)date.year % 100, '-'), (unsigned)date.month, '-');
    out = put_pair(out, (unsigned)date.day, head->mark);
    if (head->type == TYPE_DATE)
        return (struct cell){room, DATE_LEN, CELL_BARE};
    unsigned clock = (unsigned)((seconds % DAY_SECONDS + DAY_SECONDS) % DAY_SECONDS);
    put_pair(put_pair(put_pair(out, clock / 3600, ':'), clock / 60 % 60, ':'), clock % 60, 'Z');
    return (struct cell){room, TIME_LEN + head->has_zone, CELL_BARE};
}

/* False unless write_value() would give the cell's text back. */
static bool read_value(const struct chunk_head *head, struct cell cell, int64_t *value,
                       uint8_t *scale)
{
    struct short_number number = {0};
    struct moment moment;
    if (head->type == TYPE_NUMBER) {
        if (!number_read_short(cell, &number))
            return false;
    } else if (head->type == TYPE_NONE || cell.len > TIME_LEN + 1 || cell_is_null(cell) ||
               !moment_read_iso(cell_text(cell), &moment)) {
        return false;
    } else {
        number.units = head->type == TYPE_DATE ? moment.seconds / DAY_SECONDS : moment.seconds;
    }
    *value = number.units;
    *scale = (uint8_t)number.scale;
    char room[SHORT_TEXT_SIZE + PADDING];
    return key_matches(cell_text(write_value(head, *value, *scale, room)), cell_text(cell));
}

/* The type of the first cell in a sample that has one. */
static struct chunk_head choose_type(const struct cell *cells, uint32_t count)
{
    for (uint32_t row = 0; row < count; row += count / TYPE_SAMPLE + 1) {
        struct cell cell = cells[row];
        const struct chunk_head heads[] = {
            {.type = TYPE_NUMBER, .mark = cell.flags & CELL_DECIMAL_COMMA ? ',' : '.'},
            {.type = TYPE_DATE},
            {.type = TYPE_TIME,
             .mark = cell.len > DATE_LEN && cell.text[DATE_LEN] == ' ' ? ' ' : 'T',
             .has_zone = cell.len > TIME_LEN}};
        for (size_t i = 0; i < COUNT_OF(heads); i++)
            if (read_value(&heads[i], cell, &(int64_t){0}, &(uint8_t){0}))
                return heads[i];
    }
    return (struct chunk_head){.type = TYPE_NONE};
}

struct encoder {
    struct chunk_head head;
    int64_t *values; /* by row: a value; or with NO_NUMBER for its scale, an entry's number */
    uint8_t *scales;
    struct cell *entries;
    uint32_t most_entries;
    uint32_t *buckets, mask; /* 1 + an entry's number */
    uint64_t seed;
    size_t text_size;
};

/* False if there are too many. */
static bool find_entry(struct encoder *encoder, struct cell cell, int64_t *number)
{
    uint32_t at = key_hash(cell_text(cell), encoder->seed), *bucket;
    for (; *(bucket = &encoder->buckets[at & encoder->mask]); at++) {
        struct cell *entry = &encoder->entries[ *number = *bucket - 1];
        if (key_matches(cell_text(*entry), cell_text(cell)) &&
            !((entry->flags ^ cell.flags) & CELL_MISSING))
            return true;
    }
    if (encoder->head.entries == encoder->most_entries)
        return false;
    encoder->entries[ *number = encoder->head.entries] = cell;
    encoder->text_size += cell.len;
    *bucket = ++encoder->head.entries;
    return true;
}

/* Gives each row a value or an entry, and completes the head. False if there can be no chunk. */
static bool survey(struct encoder *encoder, const struct cell *cells, uint32_t count)
{
    struct chunk_head *head = &encoder->head;
    int64_t least = INT64_MAX, most = INT64_MIN;
    uint8_t least_scale = NO_NUMBER, most_scale = 0;
    for (uint32_t row = 0; row < count; row++) {
        int64_t *value = &encoder->values[row];
        uint8_t *scale = &encoder->scales[row];
        if (read_value(head, cells[row], value, scale)) {
            least = MIN(least, *value);
            most = MAX(most, *value);
            least_scale = MIN(least_scale, *scale);
            most_scale = MAX(most_scale, *scale);
        } else if (*scale = NO_NUMBER, !find_entry(encoder, cells[row], value)) {
            return false;
        }
    }
    head->limit = head->entries;
    if (head->type != TYPE_NONE) {
        head->least = least;
        head->scale = least_scale;
        head->scale_width = (uint8_t)width_of(most_scale - least_scale);
        if (width_of((uint64_t)(most - least)) + head->scale_width >= WIDEST_CODE)
            return false;
        head->limit += (uint64_t)(most - least + 1) << head->scale_width;
    }
    head->width = (uint8_t)width_of(head->limit - 1);
    return true;
}

static size_t codes_size(const struct chunk_head *head, uint32_t count)
{
    return ((size_t)count * head->width + 7) / 8;
}

static char *put_codes(const struct encoder *encoder, uint32_t count, char *out)
{
    const struct chunk_head *head = &encoder->head;
    uint64_t bits = 0;
    unsigned filled = 0;
    for (uint32_t row = 0; row < count; row++) {
        uint64_t code = (uint64_t)encoder->values[row];
        if (encoder->scales[row] != NO_NUMBER)
            code = head->entries + ((code - (uint64_t)head->least) << head->scale_width |
                                    (uint64_t)(encoder->scales[row] - head->scale));
        bits |= code << filled;
        filled += head->width;
        memcpy(out, &(uint64_t){htole64(bits)}, sizeof bits);
        out += filled / 8;
        bits >>= filled / 8 * 8;
        filled %= 8;
    }
    return out + (filled > 0);
}

static int encode(const struct cell *cells, uint32_t count, struct chunk_head type, uint32_t most,
                  struct arena *scratch, struct buf *bytes, struct error *err)
{
    uint32_t buckets = 2U << width_of(most);
    struct encoder encoder = {type,
                              arena_alloc(scratch, count * sizeof(int64_t)),
                              arena_alloc(scratch, count),
                              arena_alloc(scratch, most * sizeof(struct cell)),
                              most,
                              ARENA_NEW(scratch, uint32_t, buckets),
                              buckets - 1,
                              .seed = key_seed()};
    if (!encoder.values || !encoder.scales || !encoder.entries || !encoder.buckets)
        return fail_memory(err);
    const struct chunk_head *head = &encoder.head;
    if (!survey(&encoder, cells, count))
        return 0;
    size_t size = sizeof *head + codes_size(head, count) + (head->entries + 1) * sizeof(uint32_t) +
                  encoder.text_size;
    char *out = buf_reserve(bytes, size + sizeof(uint64_t));
    if (!out)
        return fail_memory(err);
    out = put_codes(&encoder, count, mempcpy(out, head, sizeof *head));
    out = mempcpy(out, &(uint32_t){0}, sizeof(uint32_t));
    for (uint32_t i = 0, end = 0; i < head->entries; i++) {
        end += encoder.entries[i].len;
        uint32_t word = end << FLAG_BITS | (encoder.entries[i].flags & KEPT_FLAGS);
        out = mempcpy(out, &word, sizeof word);
    }
    for (uint32_t i = 0; i < head->entries; i++)
        out = mempcpy(out, encoder.entries[i].text, encoder.entries[i].len);
    bytes->len += size;
    return 0;
}

static int pack(struct buf *bytes, struct arena *scratch, struct error *err)
{
    struct chunk_head head;
    memcpy(&head, bytes->data, sizeof head);
    head.unpacked = (uint32_t)(bytes->len - sizeof head);
    size_t room = ZSTD_compressBound(head.unpacked);
    char *packed = arena_alloc(scratch, room);
    size_t size =
        packed ? ZSTD_compress(packed, room, bytes->data + sizeof head, head.unpacked, 1) : 0;
    if (!packed || ZSTD_isError(size))
        return fail_memory(err);
    head.packed = (uint32_t)size;
    bytes->len = 0;
    buf_add(bytes, &head, sizeof head);
    buf_add(bytes, packed, size);
    return buf_check(bytes, err);
}

int chunk_encode(const struct cell *cells, uint32_t count, bool takes_any, struct arena *scratch,
                 struct buf *bytes, struct error *err)
{
    int rc = encode(cells, count, choose_type(cells, count), count / 2 + 1, scratch, bytes, err);
    if (rc || bytes->len || !takes_any)
        return rc;
    rc = encode(cells, count, (struct chunk_head){.type = TYPE_NONE}, count, scratch, bytes, err);
    return rc || !bytes->len ? rc : pack(bytes, scratch, err);
}

int chunk_open(struct chunk *chunk, const char *bytes, uint32_t count, uint32_t spelling,
               struct arena *arena, struct error *err)
{
    const struct chunk_head *head = memcpy(&chunk->head, bytes, sizeof *head);
    chunk->codes = bytes + sizeof *head;
    if (head->packed) {
        char *room = arena_alloc(arena, head->unpacked);
        if (!room ||
            ZSTD_decompress(room, head->unpacked, chunk->codes, head->packed) != head->unpacked)
            return fail_memory(err);
        chunk->codes = room;
    }
    chunk->ends = chunk->codes + codes_size(head, count);
    chunk->text = chunk->ends + (head->entries + 1) * sizeof(uint32_t);
    chunk->spelling = spelling;
    return 0;
}

static inline struct cell entry_at(const struct chunk *chunk, uint64_t code)
{
    uint32_t words[2];
    memcpy(words, chunk->ends + code * sizeof *words, sizeof words);
    uint32_t start = words[0] >> FLAG_BITS;
    return (struct cell){chunk->text + start, (words[1] >> FLAG_BITS) - start,
                         (words[1] & KEPT_FLAGS) | chunk->spelling};
}

static inline int64_t value_at(const struct chunk_head *head, uint64_t code, uint8_t *scale)
{
    code -= head->entries;
    *scale = (uint8_t)(head->scale + (code & ~(UINT64_MAX << head->scale_width)));
    return head->least + (int64_t)(code >> head->scale_width);
}

inline struct cell chunk_cell(const struct chunk *chunk, uint64_t code, char *room)
{
    if (code < chunk->head.entries)
        return entry_at(chunk, code);
    uint8_t scale;
    int64_t value = value_at(&chunk->head, code, &scale);
    struct cell cell = write_value(&chunk->head, value, scale, room);
    cell.flags |= chunk->spelling;
    return cell;
}

/* For the usual chunk of numbers: it has no entries and one scale, and each has at most 8 digits.
 */
static bool has_small_numbers(const struct chunk_head *head)
{
    return head->type == TYPE_NUMBER && !head->entries && !head->scale_width && head->scale < 8 &&
           head->least >= 0 && (uint64_t)head->least + head->limit <= 100000000;
}

/* Each is written as eight digits, with the mark put among them; its cell starts after the zeros.
 */
enum { SMALL_TEXT_SIZE = 9 };
FOR_EACH_ISA static void write_small_numbers(struct chunk chunk, const uint32_t *rows,
                                             uint32_t count, char *restrict room,
                                             struct cell *restrict cells)
{
    const unsigned scale = chunk.head.scale, whole = 8 - scale, width = 8 + (scale > 0);
    const uint32_t flags = chunk.spelling | (chunk.head.mark == ',' ? 0 : CELL_BARE);
    for (uint32_t i = 0; i < count; i++, room += SMALL_TEXT_SIZE) {
        uint64_t digits =
            eight_digits((uint32_t)(chunk.head.least + (int64_t)chunk_code(&chunk, rows[i])));
        unsigned zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 8 * (whole - 1)) / 8;
        put_digits(digits, room + 8);
        if (scale) {
            put_digits(digits >> 8 * whole, room + whole + 1 + 8);
            room[whole] = chunk.head.mark;
        }
        cells[rows[i]] = (struct cell){room + zeros, width - zeros, flags};
    }
}

FOR_EACH_ISA int chunk_cells(const struct chunk *shared, const uint32_t *rows, uint32_t count,
                             struct arena *arena, struct cell *cells, struct error *err)
{
    const struct chunk chunk = *shared; /* so that no store can seem to change it */
    const bool is_small = has_small_numbers(&chunk.head);
    const size_t step = is_small                       ? SMALL_TEXT_SIZE
                        : chunk.head.type == TYPE_NONE ? 0
                                                       : SHORT_TEXT_SIZE;
    char *room = arena_alloc(arena, count * step + SHORT_TEXT_SIZE);
    if (!room)
        return fail_memory(err);
    if (is_small) {
        write_small_numbers(chunk, rows, count, room, cells);
        return 0;
    }
    for (size_t i = 0; i < count; i++)
        cells[rows[i]] = chunk_cell(&chunk, chunk_code(&chunk, rows[i]), room + i * step);
    return 0;
}

bool chunk_has_numbers(const struct chunk *chunk)
{
    return chunk->head.type == TYPE_NUMBER;
}

/* For the usual chunk, which has no entries and one scale. */
FOR_EACH_ISA static void plain_numbers(struct chunk chunk, const uint32_t *rows, uint32_t count,
                                       struct numbers *numbers)
{
    int64_t *restrict units = numbers->units;
    const uint32_t first = rows[0], end = rows[count - 1] + 1;
    if (end - first == count) {
        for (uint32_t row = first; row < end; row++)
            units[row] = chunk.head.least + (int64_t)chunk_code(&chunk, row);
    } else {
        for (uint32_t i = 0; i < count; i++)
            units[rows[i]] = chunk.head.least + (int64_t)chunk_code(&chunk, rows[i]);
    }
    memset(numbers->scales + first, numbers->scale = chunk.head.scale, end - first);
}

FOR_EACH_ISA bool chunk_numbers(const struct chunk *shared, const uint32_t *rows, uint32_t count,
                                struct numbers *made)
{
    const struct chunk chunk = *shared;
    const struct numbers numbers = *made;
    if (count && !chunk.head.entries && !chunk.head.scale_width) {
        plain_numbers(chunk, rows, count, made);
        return true;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = rows[i];
        uint64_t code = chunk_code(&chunk, row);
        if (__builtin_expect(code >= chunk.head.entries, 1))
            numbers.units[row] = value_at(&chunk.head, code, &numbers.scales[row]);
        else if (!numbers_take(entry_at(&chunk, code), &numbers.units[row], &numbers.scales[row]))
            return false;
    }
    return true;
}
