/* Parquet as CSV, beneath a head (formats/exact.h). The fields of a struct are columns of their
 * own, and a list or a map is one cell of JSON, which is put together from its leaves' levels. */
#include <stdlib.h>

#include "base/limits.h"
#include "base/util.h"
#include "formats/converter.h"
#include "formats/exact.h"
#include "formats/parquet/leaf.h"
#include "formats/parquet/render.h"
#include "formats/writers.h"

struct parquet_reader {
    struct converter converter;
    struct arena arena;
    struct parquet_footer footer;
    struct leaf_room room;
    struct leaf *leaves;
    struct column_chunk *chunks;
    const struct element **columns;
    uint32_t leaf_count, column_count;
    uint64_t rows_left; /* in the row group */
    struct buf json;
};

static int fail_uneven(struct error *err)
{
    return fail_damaged(err, "its columns have different numbers of rows");
}

static int fail_long_row(struct error *err)
{
    return fail(err, E2BIG, "a row is longer than %d MiB", MAX_ROW_BYTES >> 20);
}

/* `*entry` is NULL at the end of the row group. */
static inline int peek(struct leaf *leaf, const struct leaf_entry **entry, struct error *err)
{
    int rc = leaf->next == leaf->end ? leaf_fill(leaf, err) : 0;
    *entry = rc || leaf->next == leaf->end ? NULL : leaf->next;
    return rc;
}

static inline int require(struct leaf *leaf, const struct leaf_entry **entry, struct error *err)
{
    int rc = peek(leaf, entry, err);
    return rc || *entry ? rc : fail_uneven(err);
}

/* If the element has no value here, each of its leaves has one entry for that, which is taken. */
static int is_absent(struct parquet_reader *reader, const struct element *element, bool *is,
                     struct error *err)
{
    struct leaf *leaves = &reader->leaves[element->first_leaf];
    const struct leaf_entry *entry;
    int rc = require(leaves, &entry, err);
    *is = !rc && entry->definition < element->definition;
    for (uint32_t i = 0; !rc && *is && i < element->leaf_count; i++)
        if (!(rc = require(&leaves[i], &entry, err)))
            leaf_take(&leaves[i]);
    return rc;
}

typedef int json_maker(struct parquet_reader *reader, const struct element *element,
                       struct error *err);
static json_maker add_field, add_present;

static int add_repeats(struct parquet_reader *reader, const struct element *element,
                       const char brackets[2], json_maker *add_item, struct error *err)
{
    const struct leaf_entry *entry;
    bool is_done;
    int rc = is_absent(reader, element, &is_done, err);
    buf_add_char(&reader->json, brackets[0]);
    while (!rc && !is_done && !(rc = add_item(reader, element, err)) &&
           !(rc = peek(&reader->leaves[element->first_leaf], &entry, err))) {
        is_done = !entry || entry->repeats < element->repeats;
        buf_add(&reader->json, ",", !is_done);
        if (reader->json.len > MAX_ROW_BYTES || reader->json.failed)
            return reader->json.failed ? fail_memory(err) : fail_long_row(err);
    }
    buf_add_char(&reader->json, brackets[1]);
    return rc;
}

static int add_only_child(struct parquet_reader *reader, const struct element *element,
                          struct error *err)
{
    return add_field(reader, element + 1, err);
}

/* JSON's keys are strings, and a map's need not be. */
static int add_pair(struct parquet_reader *reader, const struct element *pair, struct error *err)
{
    struct buf *json = &reader->json, key = {0};
    const size_t start = json->len;
    int rc = add_field(reader, pair + 1, err);
    if (!rc && !json->failed && json->data[start] != '"') {
        buf_add(&key, json->data + start, json->len - start);
        json->len = start;
        const char *bytes = buf_string(&key);
        json_add_string(json, (struct text){bytes, key.failed ? 0 : key.len});
        json->failed |= key.failed;
        buf_free(&key);
    }
    buf_add_string(json, pair->child_count == 2 ? ":" : ":null");
    return rc || pair->child_count < 2 ? rc : add_field(reader, pair + 1 + pair[1].size, err);
}

/* In the older forms of a list, what repeats is the item itself, and no wrapper of one. */
static bool wraps_item(const struct element *repeated)
{
    return repeated->child_count == 1 && repeated[1].repetition != REPEATED &&
           !text_equal(repeated->name, text_of("array")) &&
           !text_ends_with(repeated->name, "_tuple");
}

static bool is_collection(const struct element *element)
{
    return element->child_count == 1 && element[1].repetition == REPEATED &&
           (element->logical == LOGICAL_LIST ||
            (element->logical == LOGICAL_MAP && element[1].child_count - 1 < 2));
}

static int add_present(struct parquet_reader *reader, const struct element *element,
                       struct error *err)
{
    struct leaf *leaf = &reader->leaves[element->first_leaf];
    const struct element *child = element + 1;
    const struct leaf_entry *entry;
    int rc = 0;
    if (!element->child_count) {
        if ((rc = require(leaf, &entry, err)) || entry->definition < element->definition)
            return rc ? rc : fail_uneven(err);
        struct text value = leaf_take(leaf);
        buf_add(&reader->json, value.data, value.len);
        return 0;
    }
    if (is_collection(element))
        return element->logical == LOGICAL_MAP
                   ? add_repeats(reader, child, "{}", add_pair, err)
                   : add_repeats(reader, child, "[]",
                                 wraps_item(child) ? add_only_child : add_present, err);
    for (uint32_t i = 0; !rc && i < element->child_count; i++, child += child->size) {
        buf_add_char(&reader->json, i ? ',' : '{');
        json_add_string(&reader->json, child->name);
        buf_add_char(&reader->json, ':');
        rc = add_field(reader, child, err);
    }
    buf_add_char(&reader->json, '}');
    return rc;
}

static int add_field(struct parquet_reader *reader, const struct element *element,
                     struct error *err)
{
    if (element->repetition == REPEATED)
        return add_repeats(reader, element, "[]", add_present, err);
    bool is_null;
    int rc = is_absent(reader, element, &is_null, err);
    if (is_null)
        buf_add_string(&reader->json, "null");
    return rc || is_null ? rc : add_present(reader, element, err);
}

static bool is_flat(const struct element *column)
{
    return !column->child_count && column->repetition != REPEATED;
}

/* Its leaves must all stand at the start of a row, or one row's values would go to another. */
static int add_nested(struct parquet_reader *reader, const struct element *column, struct buf *csv,
                      struct error *err)
{
    struct element whole = *column;
    const struct leaf_entry *entry;
    int rc = 0;
    for (uint32_t i = 0; !rc && i < column->leaf_count; i++)
        if (!(rc = require(&reader->leaves[column->first_leaf + i], &entry, err)) && entry->repeats)
            rc = fail_uneven(err);
    bool is_null = false;
    whole.definition -= column->repetition == REPEATED;
    reader->json.len = 0;
    if (rc || (rc = is_absent(reader, &whole, &is_null, err)) || is_null ||
        (rc = add_field(reader, column, err)))
        return rc;
    converted_add_cell(csv, (struct text){reader->json.data, reader->json.len});
    return buf_check(&reader->json, err);
}

static int add_row(struct parquet_reader *reader, struct buf *csv, struct error *err)
{
    const size_t start = csv->len;
    for (uint32_t c = 0; c < reader->column_count; c++) {
        const struct element *column = reader->columns[c];
        struct leaf *leaf = &reader->leaves[column->first_leaf];
        const struct leaf_entry *entry;
        int rc =
            is_flat(column) ? require(leaf, &entry, err) : add_nested(reader, column, csv, err);
        if (rc)
            return rc;
        const struct text cell = is_flat(column) ? leaf_take(leaf) : cell_text(EMPTY_CELL);
        char *room = csv->len + cell.len < csv->capacity ? csv->data + csv->len
                                                         : buf_reserve(csv, cell.len + 1);
        if (!room)
            return fail_memory(err);
        *text_copy_padded(room, cell) = ',';
        if ((csv->len += cell.len + 1) - start > MAX_ROW_BYTES)
            return fail_long_row(err);
    }
    exact_end_row(csv, start, reader->column_count);
    return 0;
}

static int list_columns(struct parquet_reader *reader, const struct element *group,
                        struct buf *path, struct buf *head, struct error *err)
{
    const size_t prefix = path->len;
    const struct element *child = group + 1;
    int rc = 0;
    for (uint32_t i = 0; !rc && i < group->child_count; i++, child += child->size) {
        path->len = prefix;
        buf_add(path, child->name.data, child->name.len);
        if (child->child_count && child->repetition != REPEATED && !is_collection(child)) {
            buf_add_char(path, '.');
            rc = list_columns(reader, child, path, head, err);
            continue;
        }
        reader->columns[reader->column_count++] = child;
        for (uint32_t k = 0; k < child->leaf_count; k++)
            reader->leaves[child->first_leaf + k].as_json = !is_flat(child);
        const char *name = buf_string(path);
        if (path->failed)
            break;
        rc = exact_add_heading(
            head, (struct text){name, path->len},
            is_flat(child) ? render_type(child) : (struct column_type){.kind = COLUMN_TEXT}, err);
    }
    return rc ? rc : buf_check(path, err);
}

static int begin(struct parquet_reader *reader, struct buf *csv, struct error *err)
{
    enum { LEAST_QUEUE_BYTES = 256, MOST_QUEUE_BYTES = 4 << 20 };
    struct arena *arena = &reader->arena;
    const struct input *file = reader->room.file;
    int rc = footer_read(&reader->footer, file, arena, err);
    if (rc)
        return rc;
    const struct element *root = reader->footer.root;
    reader->leaves = ARENA_NEW(arena, struct leaf, root->leaf_count);
    reader->chunks = ARENA_NEW(arena, struct column_chunk, root->leaf_count);
    reader->columns = ARENA_NEW(arena, const struct element *, root->leaf_count);
    if (!reader->leaves || !reader->chunks || !reader->columns)
        return fail_memory(err);
    for (const struct element *element = root + 1; element < root + root->size; element++)
        if (!element->child_count)
            reader->leaves[reader->leaf_count++] = (struct leaf){element, .room = &reader->room};
    reader->room.budget = file->overflow.memory;
    reader->room.queue_bytes = MIN(
        MAX(file->memory / 8 / MAX(reader->leaf_count, 1), LEAST_QUEUE_BYTES), MOST_QUEUE_BYTES);
    struct buf path = {0};
    rc = list_columns(reader, root, &path, csv, err);
    exact_end_head(csv);
    buf_free(&path);
    return rc;
}

static int check_all_taken(const struct parquet_reader *reader, struct error *err)
{
    for (const struct leaf *leaf = reader->leaves; leaf < reader->leaves + reader->leaf_count;
         leaf++)
        if (leaf->next != leaf->end || leaf->chunk.values)
            return fail_uneven(err);
    return 0;
}

static int next_row_group(struct parquet_reader *reader, struct error *err)
{
    int rc = footer_next_row_group(&reader->footer, reader->chunks, &reader->rows_left, err);
    for (uint32_t i = 0; !rc && i < reader->leaf_count; i++)
        leaf_start(&reader->leaves[i], reader->chunks[i]);
    return rc;
}

static int convert(struct converter *converter, const struct input *source, struct buf *csv,
                   struct error *err)
{
    struct parquet_reader *reader = CONTAINER_OF(converter, struct parquet_reader, converter);
    const size_t enough = csv->len + CONVERTED_STEP;
    reader->room.file = source;
    if (!reader->footer.root)
        return begin(reader, csv, err);
    int rc = 0;
    while (!rc && reader->column_count && csv->len < enough) {
        if (reader->rows_left) {
            reader->rows_left--;
            rc = add_row(reader, csv, err);
        } else if ((rc = check_all_taken(reader, err)) || !reader->footer.row_groups_left) {
            break;
        } else {
            rc = next_row_group(reader, err);
        }
    }
    return rc;
}

static void close_reader(struct converter *converter)
{
    struct parquet_reader *reader = CONTAINER_OF(converter, struct parquet_reader, converter);
    for (uint32_t i = 0; i < reader->leaf_count; i++)
        leaf_close(&reader->leaves[i]);
    buf_free(&reader->footer.bytes);
    buf_free(&reader->json);
    arena_free(&reader->arena);
    free(reader);
}

struct converter *parquet_converter(const char *part)
{
    (void)part;
    struct parquet_reader *reader = calloc(1, sizeof *reader);
    if (reader)
        reader->converter = (struct converter){convert, close_reader};
    return reader ? &reader->converter : NULL;
}
