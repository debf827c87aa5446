#include "formats/parquet/metadata.h"

#include "base/limits.h"
#include "base/number.h"
#include "base/util.h"

uint64_t parquet_most_bytes(const struct input *file)
{
    return MAX(file->memory, 2 * (uint64_t)MAX_ROW_BYTES);
}

/* Fails the reader if it is negative, or above `most`. */
static uint64_t take_count(struct bytes *bytes, struct thrift_field field, uint64_t most)
{
    uint64_t count = (uint64_t)thrift_integer(bytes, field);
    if (count > most)
        bytes_take(bytes, UINT64_MAX);
    return bytes->failed ? 0 : count;
}

static void set_converted(struct element *element, int64_t converted)
{
    enum { CONVERTED_INTERVAL = 21 };
    if (converted == CONVERTED_MAP || converted == CONVERTED_MAP_KEY_VALUE)
        element->logical = LOGICAL_MAP;
    else if (converted == CONVERTED_LIST)
        element->logical = LOGICAL_LIST;
    else if (converted == CONVERTED_DECIMAL)
        element->logical = LOGICAL_DECIMAL;
    else if (converted == CONVERTED_DATE)
        element->logical = LOGICAL_DATE;
    else if (converted >= CONVERTED_TIME_MILLIS && converted <= CONVERTED_TIMESTAMP_MICROS)
        element->logical = converted <= CONVERTED_TIME_MICROS ? LOGICAL_TIME : LOGICAL_TIMESTAMP;
    element->unit = converted == CONVERTED_TIME_MILLIS || converted == CONVERTED_TIMESTAMP_MILLIS
                        ? UNIT_MILLIS
                        : UNIT_MICROS;
    element->has_zone = element->logical == LOGICAL_TIMESTAMP;
    element->is_unsigned = converted >= CONVERTED_UINT_8 && converted <= CONVERTED_UINT_64;
    element->is_interval = converted == CONVERTED_INTERVAL;
}

static void read_unit(struct bytes *bytes, struct element *element)
{
    for (struct thrift_field field = {0}; thrift_next(bytes, &field); thrift_skip(bytes, field))
        element->unit = (uint8_t)field.id;
}

static void read_logical_details(struct bytes *bytes, struct element *element)
{
    const bool is_time = element->logical == LOGICAL_TIME || element->logical == LOGICAL_TIMESTAMP;
    for (struct thrift_field field = {0}; thrift_next(bytes, &field);) {
        if (element->logical == LOGICAL_DECIMAL && field.id == 1)
            element->scale = (uint8_t)take_count(bytes, field, NUMBER_MAX_PLACES);
        else if (element->logical == LOGICAL_INTEGER && field.id == 2)
            element->is_unsigned = !thrift_integer(bytes, field);
        else if (is_time && field.id == 1)
            element->has_zone = thrift_integer(bytes, field);
        else if (is_time && field.id == 2 && thrift_enter(bytes, field))
            read_unit(bytes, element);
        else
            thrift_skip(bytes, field);
    }
}

static void read_logical(struct bytes *bytes, struct element *element)
{
    for (struct thrift_field field = {0};
         thrift_next(bytes, &field) && thrift_enter(bytes, field);) {
        element->logical = field.id <= LOGICAL_FLOAT16 ? (uint8_t)field.id : LOGICAL_NONE;
        read_logical_details(bytes, element);
    }
}

/* Some writers give a column that is no decimal the scale -1. */
static uint8_t scale_of(int64_t scale)
{
    return (uint8_t)MIN((uint64_t)scale, UINT8_MAX);
}

static void read_element(struct bytes *bytes, struct element *element)
{
    *element = (struct element){.name = text_of(""), .physical = PHYSICAL_NONE};
    for (struct thrift_field field = {0}; thrift_next(bytes, &field);) {
        if (field.id == ELEMENT_TYPE)
            element->physical = (uint8_t)take_count(bytes, field, PHYSICAL_FIXED);
        else if (field.id == ELEMENT_LENGTH)
            element->length = (uint32_t)thrift_integer(bytes, field);
        else if (field.id == ELEMENT_REPETITION)
            element->repetition = (uint8_t)take_count(bytes, field, REPEATED);
        else if (field.id == ELEMENT_NAME)
            element->name = thrift_binary(bytes, field);
        else if (field.id == ELEMENT_CHILDREN)
            element->child_count = (uint32_t)take_count(bytes, field, INT32_MAX);
        else if (field.id == ELEMENT_CONVERTED)
            set_converted(element, thrift_integer(bytes, field));
        else if (field.id == ELEMENT_SCALE)
            element->scale = scale_of(thrift_integer(bytes, field));
        else if (field.id == ELEMENT_LOGICAL && thrift_enter(bytes, field))
            read_logical(bytes, element);
        else
            thrift_skip(bytes, field);
    }
}

/* Works out the levels and the leaves of a subtree, which has `room` elements at most. */
static int link_element(struct element *element, uint64_t room, unsigned depth, struct error *err)
{
    if (depth > MAX_NESTING)
        return fail(err, E2BIG, "the Parquet file's columns are nested more than %d deep",
                    MAX_NESTING);
    element->size = 1;
    element->leaf_count = depth && !element->child_count;
    if (element->leaf_count &&
        (element->physical == PHYSICAL_NONE ||
         (element->logical == LOGICAL_DECIMAL && element->scale > NUMBER_MAX_PLACES) ||
         (element->physical == PHYSICAL_FIXED && element->length - 1 >= MAX_ROW_BYTES)))
        return fail_damaged(err, "a column has no sound type");
    for (uint32_t i = 0; i < element->child_count; i++) {
        struct element *child = element + element->size;
        if (element->size == room)
            return fail_damaged(err, "its schema is cut short");
        child->definition = element->definition + (child->repetition != REQUIRED);
        child->repeats = element->repeats + (child->repetition == REPEATED);
        child->first_leaf = element->first_leaf + element->leaf_count;
        int rc = link_element(child, room - element->size, depth + 1, err);
        if (rc)
            return rc;
        element->size += child->size;
        element->leaf_count += child->leaf_count;
    }
    return 0;
}

static int read_schema(struct parquet_footer *footer, struct bytes *bytes, uint64_t count,
                       struct arena *arena, struct error *err)
{
    if (count > 4 * (uint64_t)MAX_COLUMNS)
        return fail(err, E2BIG, "the table has more than %d columns", MAX_COLUMNS);
    if (!(footer->root = ARENA_NEW(arena, struct element, count)))
        return fail_memory(err);
    for (uint64_t i = 0; i < count; i++)
        read_element(bytes, &footer->root[i]);
    if (bytes->failed || !count)
        return fail_damaged(err, "its schema cannot be read");
    int rc = link_element(footer->root, count, 0, err);
    if (!rc && footer->root->leaf_count > MAX_COLUMNS)
        return fail(err, E2BIG, "the table has more than %d columns", MAX_COLUMNS);
    return rc;
}

static int fail_encrypted(struct error *err)
{
    return fail(err, EIO, "the Parquet file is encrypted, which is not supported");
}

static int parse_footer(struct parquet_footer *footer, struct arena *arena, struct error *err)
{
    struct bytes bytes = {footer->bytes.data, footer->bytes.data + footer->bytes.len, false};
    bool has_row_groups = false;
    int rc = 0;
    for (struct thrift_field field = {0}; !rc && thrift_next(&bytes, &field);) {
        if (field.id == FILE_ENCRYPTION)
            return fail_encrypted(err);
        if (field.id == FILE_ROW_GROUPS) {
            footer->row_groups = bytes;
            footer->row_groups_left = thrift_structs(&footer->row_groups, field);
            has_row_groups = !footer->row_groups.failed;
        }
        if (field.id == FILE_SCHEMA && !footer->root)
            rc = read_schema(footer, &bytes, thrift_structs(&bytes, field), arena, err);
        else
            thrift_skip(&bytes, field);
    }
    return !rc && (bytes.failed || !footer->root || !has_row_groups)
               ? fail_damaged(err, "its footer cannot be read")
               : rc;
}

int footer_read(struct parquet_footer *footer, const struct input *file, struct arena *arena,
                struct error *err)
{
    char start[4] = "", end[8] = "";
    const uint64_t frame = sizeof start + sizeof end;
    int rc = input_read_file(file, 0, MIN(file->size, sizeof start), start, err);
    if (!rc && file->size >= frame)
        rc = input_read_file(file, file->size - sizeof end, sizeof end, end, err);
    if (rc || memcmp(start, "PARE", sizeof start) == 0)
        return rc ? rc : fail_encrypted(err);
    if (memcmp(start, PARQUET_MAGIC, sizeof start) != 0)
        return fail(err, EIO, "the file is not Parquet, although its name says so");
    const uint64_t size = (uint32_t)word_at(end);
    if (memcmp(end + 4, PARQUET_MAGIC, 4) != 0 || size > file->size - frame)
        return fail(err, EIO, "the Parquet file is cut short, or is still being written");
    if (size > parquet_most_bytes(file))
        return fail(err, E2BIG, "the Parquet file's footer is too large for --memory");
    char *room = buf_reserve(&footer->bytes, size + 1);
    rc = room ? input_read_file(file, file->size - sizeof end - size, size, room, err)
              : fail_memory(err);
    footer->bytes.len = size;
    return rc ? rc : parse_footer(footer, arena, err);
}

/* Some writers give 0 for a page that a chunk does not have. */
static void read_chunk_metadata(struct bytes *bytes, struct column_chunk *chunk)
{
    for (struct thrift_field field = {0}; thrift_next(bytes, &field);) {
        if (field.id == METADATA_CODEC) {
            chunk->codec = (uint32_t)take_count(bytes, field, INT32_MAX);
        } else if (field.id == METADATA_VALUES) {
            chunk->values = take_count(bytes, field, INT64_MAX);
        } else if (field.id == METADATA_DATA_OFFSET || field.id == METADATA_DICTIONARY_OFFSET) {
            int64_t offset = thrift_integer(bytes, field);
            chunk->offset = offset > 0 ? MIN(chunk->offset, (uint64_t)offset) : chunk->offset;
        } else {
            thrift_skip(bytes, field);
        }
    }
}

static int read_chunk(struct bytes *bytes, struct column_chunk *chunk, struct error *err)
{
    *chunk = (struct column_chunk){.offset = INT64_MAX};
    for (struct thrift_field field = {0}; thrift_next(bytes, &field);) {
        if (field.id == CHUNK_METADATA && thrift_enter(bytes, field))
            read_chunk_metadata(bytes, chunk);
        else if (field.id != CHUNK_FILE)
            thrift_skip(bytes, field);
        else if (thrift_binary(bytes, field).len)
            return fail(err, EIO,
                        "the Parquet file's columns lie in other files, which is not supported");
    }
    return 0;
}

int footer_next_row_group(struct parquet_footer *footer, struct column_chunk *chunks,
                          uint64_t *rows, struct error *err)
{
    struct bytes *bytes = &footer->row_groups;
    uint64_t count = 0;
    int rc = 0;
    *rows = 0;
    footer->row_groups_left--;
    for (struct thrift_field field = {0}; !rc && thrift_next(bytes, &field);) {
        if (field.id == ROW_GROUP_ROWS)
            *rows = take_count(bytes, field, INT64_MAX);
        else if (field.id != ROW_GROUP_CHUNKS)
            thrift_skip(bytes, field);
        else if ((count = thrift_structs(bytes, field)) != footer->root->leaf_count)
            break;
        for (uint64_t i = 0; !rc && field.id == ROW_GROUP_CHUNKS && i < count; i++)
            rc = read_chunk(bytes, &chunks[i], err);
    }
    return !rc && (bytes->failed || count != footer->root->leaf_count)
               ? fail_damaged(err, "a row group does not fit its schema")
               : rc;
}

static void read_page_details(struct bytes *bytes, bool is_v2, struct page_header *header)
{
    uint32_t *const first[] = {[DATA_VALUES] = &header->values,
                               [DATA_ENCODING] = &header->encoding,
                               [DATA_DEFINITION_ENCODING] = &header->definition_encoding,
                               [DATA_REPETITION_ENCODING] = &header->repetition_encoding,
                               [V2_IS_PACKED] = NULL};
    uint32_t *const second[] = {[DATA_VALUES] = &header->values,
                                [V2_ENCODING] = &header->encoding,
                                [V2_DEFINITION_BYTES] = &header->definition_bytes,
                                [V2_REPETITION_BYTES] = &header->repetition_bytes,
                                [V2_IS_PACKED] = NULL};
    for (struct thrift_field field = {0}; thrift_next(bytes, &field);) {
        uint32_t *number =
            (uint64_t)field.id <= V2_IS_PACKED ? (is_v2 ? second : first)[field.id] : NULL;
        if (number)
            *number = (uint32_t)take_count(bytes, field, INT32_MAX);
        else if (is_v2 && field.id == V2_IS_PACKED)
            header->is_unpacked = !thrift_integer(bytes, field);
        else
            thrift_skip(bytes, field);
    }
}

static void parse_page_header(struct bytes *bytes, struct page_header *header)
{
    *header = (struct page_header){0};
    for (struct thrift_field field = {0}; thrift_next(bytes, &field);) {
        if (field.id == HEADER_TYPE) {
            header->type = (uint32_t)take_count(bytes, field, INT32_MAX);
        } else if (field.id == HEADER_SIZE) {
            header->size = (uint32_t)take_count(bytes, field, INT32_MAX);
        } else if (field.id == HEADER_PACKED_SIZE) {
            header->packed_size = (uint32_t)take_count(bytes, field, INT32_MAX);
        } else if (field.id == HEADER_CRC) {
            header->crc = (uint32_t)thrift_integer(bytes, field);
            header->has_crc = true;
        } else if ((field.id == HEADER_DATA || field.id == HEADER_DICTIONARY ||
                    field.id == HEADER_DATA_V2) &&
                   thrift_enter(bytes, field)) {
            read_page_details(bytes, field.id == HEADER_DATA_V2, header);
        } else {
            thrift_skip(bytes, field);
        }
    }
}

/* Nothing says how long a header is, and its statistics may hold whole values. */
int page_header_read(struct page_header *header, const struct input *file, uint64_t *offset,
                     struct error *err)
{
    const uint64_t left = file->size - MIN(*offset, file->size);
    struct buf read = {0};
    struct bytes bytes = {.failed = true};
    int rc = 0;
    for (size_t len = 256; !rc && bytes.failed && read.len < MIN(left, MAX_ROW_BYTES); len *= 16) {
        read.len = 0;
        char *room = buf_reserve(&read, len = MIN(len, left));
        if ((rc = room ? input_read_file(file, *offset, len, room, err) : fail_memory(err)))
            break;
        bytes = (struct bytes){room, room + (read.len = len), false};
        parse_page_header(&bytes, header);
    }
    if (!rc && !bytes.failed)
        *offset += (uint64_t)(bytes.at - read.data);
    buf_free(&read);
    if (!rc && (bytes.failed || header->packed_size > file->size - *offset))
        return fail_damaged(err, "a page's header cannot be read, or the page is cut short");
    return rc;
}
