#include "formats/parquet/thrift.h"

#include "base/limits.h"

static void give_up(struct bytes *bytes)
{
    bytes_take(bytes, UINT64_MAX);
}

static uint8_t take_byte(struct bytes *bytes)
{
    const char *byte = bytes_take(bytes, 1);
    return byte ? (uint8_t)*byte : 0;
}

uint64_t bytes_varint(struct bytes *bytes)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = take_byte(bytes);
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    give_up(bytes);
    return 0;
}

int64_t bytes_zigzag(struct bytes *bytes)
{
    uint64_t number = bytes_varint(bytes);
    return (int64_t)(number >> 1 ^ -(number & 1));
}

bool thrift_next(struct bytes *bytes, struct thrift_field *field)
{
    uint8_t head = take_byte(bytes);
    field->type = head & 0xF;
    if (field->type != THRIFT_STOP)
        field->id = head >> 4 ? field->id + (head >> 4) : (int16_t)bytes_zigzag(bytes);
    return field->type != THRIFT_STOP;
}

int64_t thrift_integer(struct bytes *bytes, struct thrift_field field)
{
    if (field.type == THRIFT_TRUE || field.type == THRIFT_FALSE)
        return field.type == THRIFT_TRUE;
    if (field.type == THRIFT_BYTE)
        return (int8_t)take_byte(bytes);
    if (field.type > THRIFT_I64)
        give_up(bytes);
    return bytes_zigzag(bytes);
}

struct text thrift_binary(struct bytes *bytes, struct thrift_field field)
{
    uint64_t len = field.type == THRIFT_BINARY ? bytes_varint(bytes) : UINT64_MAX;
    const char *start = bytes_take(bytes, len);
    return start ? (struct text){start, len} : text_of("");
}

/* Every item takes a byte at least. */
static uint64_t take_list(struct bytes *bytes, enum thrift_type *of)
{
    uint8_t head = take_byte(bytes);
    uint64_t count = head >> 4 == 0xF ? bytes_varint(bytes) : head >> 4;
    *of = head & 0xF;
    if (count > (uint64_t)(bytes->end - bytes->at))
        give_up(bytes);
    return bytes->failed ? 0 : count;
}

uint64_t thrift_structs(struct bytes *bytes, struct thrift_field field)
{
    enum thrift_type of;
    uint64_t count = take_list(bytes, &of);
    if (field.type != THRIFT_LIST || (count && of != THRIFT_STRUCT))
        give_up(bytes);
    return bytes->failed ? 0 : count;
}

bool thrift_enter(struct bytes *bytes, struct thrift_field field)
{
    if (field.type != THRIFT_STRUCT)
        give_up(bytes);
    return !bytes->failed;
}

static void skip(struct bytes *bytes, enum thrift_type type, unsigned depth);

/* In a list, a boolean has a byte of its own. */
static void skip_item(struct bytes *bytes, enum thrift_type type, unsigned depth)
{
    skip(bytes, type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_BYTE : type, depth + 1);
}

static void skip(struct bytes *bytes, enum thrift_type type, unsigned depth)
{
    struct thrift_field field = {.type = type};
    if (depth > MAX_NESTING || type == THRIFT_STOP || type > THRIFT_STRUCT) {
        give_up(bytes);
    } else if (type <= THRIFT_I64) {
        thrift_integer(bytes, field);
    } else if (type == THRIFT_DOUBLE) {
        bytes_take(bytes, sizeof(double));
    } else if (type == THRIFT_BINARY) {
        thrift_binary(bytes, field);
    } else if (type == THRIFT_STRUCT) {
        while (thrift_next(bytes, &field))
            skip(bytes, field.type, depth + 1);
    } else if (type == THRIFT_MAP) {
        uint64_t count = bytes_varint(bytes);
        for (uint8_t types = count ? take_byte(bytes) : 0; !bytes->failed && count; count--) {
            skip_item(bytes, types >> 4, depth);
            skip_item(bytes, types & 0xF, depth);
        }
    } else {
        for (uint64_t count = take_list(bytes, &type); !bytes->failed && count; count--)
            skip_item(bytes, type, depth);
    }
}

void thrift_skip(struct bytes *bytes, struct thrift_field field)
{
    skip(bytes, field.type, 0);
}

void varint_add(struct buf *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        buf_add_char(out, (char)(number | 0x80));
    buf_add_char(out, (char)number);
}

/* No struct that is written here skips fifteen ids. */
static void put_head(struct thrift_writer *writer, int id, enum thrift_type type)
{
    int *last = &writer->last_ids[writer->depth];
    if (!id)
        return;
    buf_add_char(writer->out, (char)((id - *last) << 4 | (int)type));
    *last = id;
}

void thrift_put_bool(struct thrift_writer *writer, int id, bool holds)
{
    put_head(writer, id, holds ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_put_integer(struct thrift_writer *writer, int id, enum thrift_type type, int64_t value)
{
    put_head(writer, id, type);
    varint_add(writer->out, (uint64_t)value << 1 ^ -(uint64_t)(value < 0));
}

void thrift_put_binary(struct thrift_writer *writer, int id, struct text value)
{
    put_head(writer, id, THRIFT_BINARY);
    varint_add(writer->out, value.len);
    buf_add(writer->out, value.data, value.len);
}

void thrift_put_list(struct thrift_writer *writer, int id, enum thrift_type of, uint64_t count)
{
    put_head(writer, id, THRIFT_LIST);
    buf_add_char(writer->out, (char)((count < 0xF ? count : 0xF) << 4 | of));
    if (count >= 0xF)
        varint_add(writer->out, count);
}

void thrift_open(struct thrift_writer *writer, int id)
{
    put_head(writer, id, THRIFT_STRUCT);
    writer->last_ids[++writer->depth] = 0;
}

void thrift_close(struct thrift_writer *writer, int count)
{
    for (; count--; writer->depth--)
        buf_add_char(writer->out, THRIFT_STOP);
}
