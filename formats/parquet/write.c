#include "formats/parquet/write.h"

#include <endian.h>

#include "base/big.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/util.h"
#include "formats/parquet/format.h"
#include "formats/parquet/thrift.h"

enum { WIDEST_VALUE = 16 };

void parquet_add_start(struct buf *out)
{
    buf_add_string(out, PARQUET_MAGIC);
}

static enum physical_type physical_of(struct column_type type)
{
    static const enum physical_type TYPES[] = {
        [COLUMN_TEXT] = PHYSICAL_BYTES,      [COLUMN_INTEGER] = PHYSICAL_INT64,
        [COLUMN_DECIMAL] = PHYSICAL_INT64,   [COLUMN_FLOAT] = PHYSICAL_DOUBLE,
        [COLUMN_BOOLEAN] = PHYSICAL_BOOLEAN, [COLUMN_DATE] = PHYSICAL_INT32,
        [COLUMN_TIME] = PHYSICAL_INT64};
    return type.kind == COLUMN_DECIMAL && type.is_wide ? PHYSICAL_FIXED : TYPES[type.kind];
}

/* Of a value; for text, of its length. */
static size_t width_of(struct column_type type)
{
    const enum physical_type physical = physical_of(type);
    return physical == PHYSICAL_BOOLEAN                               ? 1
           : physical == PHYSICAL_FIXED                               ? WIDEST_VALUE
           : physical == PHYSICAL_INT32 || physical == PHYSICAL_BYTES ? 4
                                                                      : 8;
}

uint64_t parquet_values_size(struct column_type type, uint64_t values, uint64_t text_bytes)
{
    if (type.kind == COLUMN_BOOLEAN)
        return (values + 7) / 8;
    return values * width_of(type) + (type.kind == COLUMN_TEXT ? text_bytes : 0);
}

static void add_word(struct buf *out, uint32_t word)
{
    buf_add(out, &(uint32_t){htole32(word)}, sizeof word);
}

void parquet_add_page_head(struct buf *out, struct column_type type, const struct profile *profile,
                           uint64_t rows)
{
    const uint64_t values = profile_count(profile, type);
    const uint64_t bits = values && values < rows ? (rows + 7) / 8 : 0;
    struct buf run = {0};
    varint_add(&run, bits ? bits << 1 | 1 : rows << 1);
    if (!bits)
        buf_add_char(&run, (char)(values > 0));
    const int64_t size = (int64_t)(sizeof(uint32_t) + run.len + bits +
                                   parquet_values_size(type, values, profile->bytes));
    struct thrift_writer writer = {.out = out};
    thrift_open(&writer, 0);
    thrift_put_integer(&writer, HEADER_TYPE, THRIFT_I32, PAGE_DATA);
    thrift_put_integer(&writer, HEADER_SIZE, THRIFT_I32, size);
    thrift_put_integer(&writer, HEADER_PACKED_SIZE, THRIFT_I32, size);
    thrift_open(&writer, HEADER_DATA);
    thrift_put_integer(&writer, DATA_VALUES, THRIFT_I32, (int64_t)rows);
    thrift_put_integer(&writer, DATA_ENCODING, THRIFT_I32, ENCODING_PLAIN);
    thrift_put_integer(&writer, DATA_DEFINITION_ENCODING, THRIFT_I32, ENCODING_RLE);
    thrift_put_integer(&writer, DATA_REPETITION_ENCODING, THRIFT_I32, ENCODING_RLE);
    thrift_close(&writer, 2);
    add_word(out, (uint32_t)(run.len + bits));
    buf_add(out, run.data, run.len);
    out->failed |= run.failed;
    buf_free(&run);
}

static void add_bit(struct bit_writer *bits, bool is_set)
{
    if (bits->count % 8 == 0)
        buf_add_char(bits->out, 0);
    if (!bits->out->failed)
        ((uint8_t *)bits->out->data)[bits->out->len - 1] |= (uint8_t)(is_set << bits->count % 8);
    bits->count++;
}

void parquet_add_presence(struct bit_writer *bits, struct column_type type,
                          const struct cell *cells, const uint32_t *rows, uint32_t count)
{
    union typed value;
    for (uint32_t i = 0; i < count; i++)
        add_bit(bits, type.kind == COLUMN_TEXT ? !cell_is_null(cells[rows[i]])
                                               : typed_read(type, cells[rows[i]], &value));
}

void parquet_add_booleans(struct bit_writer *bits, const struct cell *cells, const uint32_t *rows,
                          uint32_t count)
{
    union typed value;
    for (uint32_t i = 0; i < count; i++)
        if (typed_read((struct column_type){.kind = COLUMN_BOOLEAN}, cells[rows[i]], &value))
            add_bit(bits, value.units);
}

/* It may write up to WIDEST_VALUE, and gives the value's end. */
static inline char *put_typed(char *out, struct column_type type, const union typed *value)
{
    uint64_t word = (uint64_t)value->units;
    if (type.kind == COLUMN_FLOAT) {
        memcpy(&word, &value->real, sizeof word);
    } else if (type.kind == COLUMN_DATE) {
        word = (uint64_t)(value->moment.seconds / DAY_SECONDS);
    } else if (type.kind == COLUMN_TIME) {
        const int64_t tick = type.is_wide ? 1 : 1000;
        word =
            (uint64_t)(value->moment.seconds * (SECOND / tick) + value->moment.nanoseconds / tick);
    } else if (type.is_wide) {
        const uint64_t halves[] = {htobe64((uint64_t)(value->units >> 64)), htobe64(word)};
        return mempcpy(out, halves, sizeof halves);
    }
    memcpy(out, &(uint64_t){htole64(word)}, sizeof word);
    return out + width_of(type);
}

void parquet_add_values(struct buf *out, struct column_type type, const struct cell *cells,
                        const uint32_t *rows, uint32_t count)
{
    size_t size = count * width_of(type);
    for (uint32_t i = 0; type.kind == COLUMN_TEXT && i < count; i++)
        size += cells[rows[i]].len;
    char *at = buf_reserve(out, size + 1);
    for (uint32_t i = 0; at && i < count; i++) {
        const struct cell cell = cells[rows[i]];
        union typed value;
        if (type.kind == COLUMN_TEXT && !cell_is_null(cell))
            at = text_copy_padded(mempcpy(at, &(uint32_t){htole32(cell.len)}, 4), cell_text(cell));
        else if (type.kind != COLUMN_TEXT && typed_read(type, cell, &value))
            at = put_typed(at, type, &value);
    }
    if (at)
        out->len = (size_t)(at - out->data);
}

bool parquet_takes_numbers(struct column_type type)
{
    return type.kind == COLUMN_INTEGER || (type.kind == COLUMN_DECIMAL && !type.is_wide);
}

void parquet_add_numbers(struct buf *out, struct column_type type, const struct numbers *numbers,
                         const uint32_t *rows, uint32_t count)
{
    char *at = buf_reserve(out, count * sizeof(int64_t) + 1);
    for (uint32_t i = 0; at && i < count; i++) {
        const uint8_t scale = numbers->scales[rows[i]];
        if (scale > type.scale) /* NO_NUMBER */
            continue;
        const uint64_t units =
            (uint64_t)numbers->units[rows[i]] * (uint64_t)SHORT_POWERS[type.scale - scale];
        at = mempcpy(at, &(uint64_t){htole64(units)}, sizeof units);
    }
    if (at)
        out->len = (size_t)(at - out->data);
}

void parquet_add_dates(struct buf *out, const struct dictionary *dictionary, _Atomic int32_t *days,
                       const uint32_t *rows, uint32_t count)
{
    enum { NO_DATE = 1, BIAS = 1 << 30 };
    char *at = buf_reserve(out, count * sizeof(int32_t) + 1);
    for (uint32_t i = 0; at && i < count; i++) {
        const uint16_t code = dictionary->codes[rows[i]];
        int32_t day = days[code];
        union typed value;
        if (!day)
            days[code] = day = typed_read((struct column_type){.kind = COLUMN_DATE},
                                          dictionary->entries[code], &value)
                                   ? BIAS + (int32_t)(value.moment.seconds / DAY_SECONDS)
                                   : NO_DATE;
        if (day != NO_DATE)
            at = mempcpy(at, &(uint32_t){htole32((uint32_t)(day - BIAS))}, sizeof day);
    }
    if (at)
        out->len = (size_t)(at - out->data);
}

static void put_empty(struct thrift_writer *writer, int id)
{
    thrift_open(writer, id);
    thrift_close(writer, 1);
}

/* Both ways, for old readers and new. The older has no time that is not in UTC. */
static void put_meaning(struct thrift_writer *writer, struct column_type type)
{
    const int precision = type.is_wide ? MAX_DIGITS : SHORT_DIGITS;
    if (type.kind == COLUMN_TEXT || type.kind == COLUMN_DATE) {
        const bool is_text = type.kind == COLUMN_TEXT;
        thrift_put_integer(writer, ELEMENT_CONVERTED, THRIFT_I32,
                           is_text ? CONVERTED_UTF8 : CONVERTED_DATE);
        thrift_open(writer, ELEMENT_LOGICAL);
        thrift_open(writer, is_text ? LOGICAL_STRING : LOGICAL_DATE);
        thrift_close(writer, 2);
    } else if (type.kind == COLUMN_DECIMAL) {
        thrift_put_integer(writer, ELEMENT_CONVERTED, THRIFT_I32, CONVERTED_DECIMAL);
        thrift_put_integer(writer, ELEMENT_SCALE, THRIFT_I32, type.scale);
        thrift_put_integer(writer, ELEMENT_PRECISION, THRIFT_I32, precision);
        thrift_open(writer, ELEMENT_LOGICAL);
        thrift_open(writer, LOGICAL_DECIMAL);
        thrift_put_integer(writer, 1, THRIFT_I32, type.scale);
        thrift_put_integer(writer, 2, THRIFT_I32, precision);
        thrift_close(writer, 2);
    } else if (type.kind == COLUMN_TIME) {
        if (type.has_zone && !type.is_wide)
            thrift_put_integer(writer, ELEMENT_CONVERTED, THRIFT_I32, CONVERTED_TIMESTAMP_MICROS);
        thrift_open(writer, ELEMENT_LOGICAL);
        thrift_open(writer, LOGICAL_TIMESTAMP);
        thrift_put_bool(writer, 1, type.has_zone);
        thrift_open(writer, 2);
        put_empty(writer, type.is_wide ? UNIT_NANOS : UNIT_MICROS);
        thrift_close(writer, 3);
    }
}

static void put_schema(struct thrift_writer *writer, const struct schema *columns)
{
    thrift_put_list(writer, FILE_SCHEMA, THRIFT_STRUCT, 1 + (uint64_t)columns->count);
    thrift_open(writer, 0);
    thrift_put_binary(writer, ELEMENT_NAME, text_of("schema"));
    thrift_put_integer(writer, ELEMENT_CHILDREN, THRIFT_I32, columns->count);
    thrift_close(writer, 1);
    for (const struct field *field = columns->fields; field < columns->fields + columns->count;
         field++) {
        thrift_open(writer, 0);
        thrift_put_integer(writer, ELEMENT_TYPE, THRIFT_I32, physical_of(field->type));
        if (physical_of(field->type) == PHYSICAL_FIXED)
            thrift_put_integer(writer, ELEMENT_LENGTH, THRIFT_I32, WIDEST_VALUE);
        thrift_put_integer(writer, ELEMENT_REPETITION, THRIFT_I32, OPTIONAL);
        thrift_put_binary(writer, ELEMENT_NAME, text_of(field->name));
        put_meaning(writer, field->type);
        thrift_close(writer, 1);
    }
}

/* The start of a text that may go on, cut at a letter's end. As an upper bound, its last ASCII
 * letter is then raised. Empty if there is none. */
static struct text text_bound(const uint8_t prefix[PROFILE_PREFIX], bool is_upper, char *room)
{
    size_t len = strnlen(memcpy(room, prefix, PROFILE_PREFIX), PROFILE_PREFIX);
    if (len < PROFILE_PREFIX)
        return (struct text){room, len};
    while (len && (uint8_t)room[len - 1] >= 0x7F)
        len--;
    if (len && is_upper)
        room[len - 1]++;
    return (struct text){room, len};
}

static void put_statistics(struct thrift_writer *writer, struct column_type type,
                           const struct profile *profile, uint64_t rows)
{
    char rooms[2][MAX(WIDEST_VALUE, PROFILE_PREFIX)];
    struct text least = {rooms[0], 0}, most = {rooms[1], 0};
    union typed low = {0}, high = {0};
    if (type.kind == COLUMN_TEXT && profile->values) {
        least = text_bound(profile->least, false, rooms[0]);
        most = text_bound(profile->most, true, rooms[1]);
    } else if (type.kind != COLUMN_TEXT && profile_range(profile, type, &low, &high)) {
        least.len = (size_t)(put_typed(rooms[0], type, &low) - rooms[0]);
        most.len = (size_t)(put_typed(rooms[1], type, &high) - rooms[1]);
    }
    thrift_open(writer, METADATA_STATISTICS);
    thrift_put_integer(writer, STATISTICS_NULLS, THRIFT_I64,
                       (int64_t)(rows - profile_count(profile, type)));
    if (most.len) {
        thrift_put_binary(writer, STATISTICS_MAX, most);
        thrift_put_binary(writer, STATISTICS_MIN, least);
    }
    thrift_close(writer, 1);
}

static void put_chunk(struct thrift_writer *writer, const struct field *field,
                      const struct parquet_page *page, uint64_t rows)
{
    thrift_open(writer, 0);
    thrift_put_integer(writer, CHUNK_OFFSET, THRIFT_I64, 0);
    thrift_open(writer, CHUNK_METADATA);
    thrift_put_integer(writer, METADATA_TYPE, THRIFT_I32, physical_of(field->type));
    thrift_put_list(writer, METADATA_ENCODINGS, THRIFT_I32, 2);
    thrift_put_integer(writer, 0, THRIFT_I32, ENCODING_PLAIN);
    thrift_put_integer(writer, 0, THRIFT_I32, ENCODING_RLE);
    thrift_put_list(writer, METADATA_PATH, THRIFT_BINARY, 1);
    thrift_put_binary(writer, 0, text_of(field->name));
    thrift_put_integer(writer, METADATA_CODEC, THRIFT_I32, CODEC_NONE);
    thrift_put_integer(writer, METADATA_VALUES, THRIFT_I64, (int64_t)rows);
    thrift_put_integer(writer, METADATA_SIZE, THRIFT_I64, (int64_t)page->size);
    thrift_put_integer(writer, METADATA_PACKED_SIZE, THRIFT_I64, (int64_t)page->size);
    thrift_put_integer(writer, METADATA_DATA_OFFSET, THRIFT_I64, (int64_t)page->offset);
    put_statistics(writer, field->type, &page->profile, rows);
    thrift_close(writer, 2);
}

static void put_row_group(struct thrift_writer *writer, const struct schema *columns,
                          const struct parquet_page *pages, uint64_t rows)
{
    uint64_t size = 0;
    thrift_open(writer, 0);
    thrift_put_list(writer, ROW_GROUP_CHUNKS, THRIFT_STRUCT, columns->count);
    for (uint32_t c = 0; c < columns->count; size += pages[c++].size)
        put_chunk(writer, &columns->fields[c], &pages[c], rows);
    thrift_put_integer(writer, ROW_GROUP_SIZE, THRIFT_I64, (int64_t)size);
    thrift_put_integer(writer, ROW_GROUP_ROWS, THRIFT_I64, (int64_t)rows);
    thrift_close(writer, 1);
}

void parquet_add_footer(struct buf *out, const struct parquet_contents *contents)
{
    const struct schema *columns = &contents->columns;
    const size_t start = out->len;
    struct thrift_writer writer = {.out = out};
    uint64_t rows = 0;
    for (uint64_t g = 0; g < contents->group_count; g++)
        rows += contents->group_rows[g];
    thrift_open(&writer, 0);
    thrift_put_integer(&writer, FILE_VERSION, THRIFT_I32, 1);
    put_schema(&writer, columns);
    thrift_put_integer(&writer, FILE_ROWS, THRIFT_I64, (int64_t)rows);
    thrift_put_list(&writer, FILE_ROW_GROUPS, THRIFT_STRUCT, contents->group_count);
    for (uint64_t g = 0; g < contents->group_count; g++)
        put_row_group(&writer, columns, contents->pages + g * columns->count,
                      contents->group_rows[g]);
    thrift_put_binary(&writer, FILE_CREATED_BY, text_of("cridfs version 1 (build 1)"));
    /* Without an order, readers may not use the statistics. */
    thrift_put_list(&writer, FILE_COLUMN_ORDERS, THRIFT_STRUCT, columns->count);
    for (uint32_t c = 0; c < columns->count; c++) {
        thrift_open(&writer, 0);
        thrift_open(&writer, 1);
        thrift_close(&writer, 2);
    }
    thrift_close(&writer, 1);
    add_word(out, (uint32_t)(out->len - start));
    buf_add_string(out, PARQUET_MAGIC);
}
