#include "formats/parquet/leaf.h"

#include <zlib.h>

#include "base/budget.h"
#include "base/limits.h"
#include "base/util.h"
#include "formats/parquet/codec.h"
#include "formats/parquet/render.h"

enum { SHORT_QUEUE_BYTES = 16 << 10 };

static void give_back(struct leaf *leaf)
{
    if (leaf->room->budget)
        budget_give(leaf->room->budget, leaf->held);
    leaf->room->held -= leaf->held;
    leaf->held = 0;
}

static void drop_pages(struct leaf *leaf)
{
    give_back(leaf);
    buf_free(&leaf->page);
    buf_free(&leaf->dictionary);
    buf_free(&leaf->dictionary_ends);
    buf_free(&leaf->values.value);
    leaf->has_page = leaf->has_dictionary = false;
}

/* Whether the leaf may keep what it has read. */
static bool pay_for_pages(struct leaf *leaf)
{
    struct leaf_room *room = leaf->room;
    const uint64_t size =
        leaf->page.capacity + leaf->dictionary.capacity + leaf->dictionary_ends.capacity;
    if (size == leaf->held)
        return true;
    give_back(leaf);
    if (room->held + size > room->file->memory / 2 ||
        (room->budget && !budget_take(room->budget, size)))
        return false;
    room->held += leaf->held = size;
    return true;
}

void leaf_close(struct leaf *leaf)
{
    drop_pages(leaf);
    buf_free(&leaf->entries);
    buf_free(&leaf->text);
}

void leaf_start(struct leaf *leaf, struct column_chunk chunk)
{
    leaf->chunk = chunk;
    leaf->dictionary_offset = leaf->page_values = leaf->page_taken = 0;
    leaf->has_page = leaf->has_dictionary = false;
}

/* The levels of a second-version page are never compressed. */
static int unpack_page(struct leaf *leaf, const struct page_header *header, struct text packed,
                       struct error *err)
{
    const size_t levels = (size_t)header->repetition_bytes + header->definition_bytes;
    if (header->has_crc && crc32(0, (const Bytef *)packed.data, (uInt)packed.len) != header->crc)
        return fail_damaged(err, "a page fails its checksum");
    if (levels > MIN(packed.len, header->size))
        return fail_damaged(err, "a page claims more than it holds");
    leaf->page.len = 0;
    char *room = buf_reserve(&leaf->page, (size_t)header->size + 1);
    if (!room)
        return fail_memory(err);
    leaf->page.len = header->size;
    /* Arrow before 2.0 marked the pages that it had packed as unpacked. */
    const bool is_unpacked = header->is_unpacked && packed.len == header->size;
    return codec_unpack(is_unpacked ? CODEC_NONE : leaf->chunk.codec,
                        (struct text){packed.data + levels, packed.len - levels},
                        mempcpy(room, packed.data, levels), header->size - levels, err);
}

static int read_page(struct leaf *leaf, uint64_t offset, struct page_header *header,
                     struct bytes *page, struct error *err)
{
    const struct input *file = leaf->room->file;
    int rc = page_header_read(header, file, &offset, err);
    if (rc)
        return rc;
    if (MAX(header->size, header->packed_size) > parquet_most_bytes(file))
        return fail(err, E2BIG, "a page of the Parquet file claims %u MiB, too much for --memory",
                    MAX(header->size, header->packed_size) >> 20);
    struct buf packed = {0};
    char *room = buf_reserve(&packed, (size_t)header->packed_size + 1);
    rc = room ? input_read_file(file, offset, header->packed_size, room, err) : fail_memory(err);
    if (!rc && !(rc = unpack_page(leaf, header, (struct text){room, header->packed_size}, err)))
        *page = (struct bytes){leaf->page.data, leaf->page.data + leaf->page.len, false};
    buf_free(&packed);
    return rc;
}

static int fail_short(const struct leaf *leaf, struct error *err)
{
    return leaf->values.value.failed ? fail_memory(err)
                                     : fail_damaged(err, "a page claims more than it holds");
}

static int check_value(struct text value, struct error *err)
{
    return value.len > MAX_ROW_BYTES
               ? fail(err, E2BIG, "a value is longer than %d MiB", MAX_ROW_BYTES >> 20)
               : 0;
}

/* Its entries are made text once. */
static int read_dictionary(struct leaf *leaf, struct error *err)
{
    struct page_header header;
    struct bytes page = {0};
    int rc = read_page(leaf, leaf->dictionary_offset, &header, &page, err);
    if (rc || (rc = values_begin(&leaf->values, leaf->element, ENCODING_PLAIN, page, err)))
        return rc;
    leaf->dictionary.len = leaf->dictionary_ends.len = 0;
    buf_add(&leaf->dictionary_ends, &(uint32_t){0}, sizeof(uint32_t));
    for (uint32_t i = 0; i < header.values; i++) {
        struct text value = values_next(&leaf->values);
        if ((rc = value.data ? check_value(value, err) : fail_short(leaf, err)))
            return rc;
        render_value(leaf->element, value, leaf->as_json, &leaf->dictionary);
        buf_add(&leaf->dictionary_ends, &(uint32_t){(uint32_t)leaf->dictionary.len},
                sizeof(uint32_t));
        if (leaf->dictionary.len + leaf->dictionary_ends.len >
            MIN(2 * parquet_most_bytes(leaf->room->file), INT32_MAX))
            return fail(err, E2BIG, "a dictionary of the Parquet file is too large for --memory");
    }
    leaf->has_dictionary = buf_reserve(&leaf->dictionary, 1) && !leaf->dictionary_ends.failed;
    return leaf->has_dictionary ? 0 : fail_memory(err);
}

static void begin_levels(struct runs *runs, const struct page_header *header, struct bytes *page,
                         uint32_t most, uint32_t encoding, uint32_t v2_len)
{
    const uint32_t width = most ? 32 - (uint32_t)__builtin_clz(most) : 0;
    uint32_t len = v2_len;
    if (header->type == PAGE_DATA && width && encoding == ENCODING_BIT_PACKED) {
        runs_begin_packed(runs, page, width, header->values);
        return;
    }
    if (header->type == PAGE_DATA && width) {
        const char *head = bytes_take(page, sizeof len);
        len = head ? (uint32_t)word_at(head) : 0;
    }
    const char *start = bytes_take(page, len);
    runs_begin(runs, (struct bytes){start, start ? start + len : NULL, !start}, width);
    runs->left = width ? 0 : UINT64_MAX;
}

static int open_page(struct leaf *leaf, struct error *err)
{
    const struct element *element = leaf->element;
    struct page_header header;
    struct bytes page;
    int rc = leaf->uses_dictionary && !leaf->has_dictionary && leaf->dictionary_offset
                 ? read_dictionary(leaf, err)
                 : 0;
    if (rc || (rc = read_page(leaf, leaf->page_offset, &header, &page, err)))
        return rc;
    begin_levels(&leaf->repetitions, &header, &page, element->repeats, header.repetition_encoding,
                 header.repetition_bytes);
    begin_levels(&leaf->definitions, &header, &page, element->definition,
                 header.definition_encoding, header.definition_bytes);
    leaf->has_page = true;
    if (!leaf->uses_dictionary)
        return values_begin(&leaf->values, element, header.encoding, page, err);
    const char *width = bytes_take(&page, 1);
    runs_begin(&leaf->codes, page, width ? (uint8_t)*width : 0);
    return 0;
}

static int find_next_page(struct leaf *leaf, struct error *err)
{
    for (struct page_header header;;) {
        const uint64_t offset = leaf->chunk.offset;
        int rc = page_header_read(&header, leaf->room->file, &leaf->chunk.offset, err);
        if (rc)
            return rc;
        leaf->chunk.offset += header.packed_size;
        if (header.type == PAGE_DICTIONARY && leaf->dictionary_offset)
            return fail_damaged(err, "a column claims more values than its pages hold");
        if (header.type == PAGE_DICTIONARY)
            leaf->dictionary_offset = offset;
        if ((header.type != PAGE_DATA && header.type != PAGE_DATA_V2) || !header.values)
            continue;
        leaf->page_offset = offset;
        leaf->page_values = header.values;
        leaf->page_taken = leaf->has_page = 0;
        leaf->uses_dictionary = header.encoding == ENCODING_PLAIN_DICTIONARY ||
                                header.encoding == ENCODING_RLE_DICTIONARY;
        return header.values > leaf->chunk.values
                   ? fail_damaged(err, "a page claims more values than its column")
                   : 0;
    }
}

static inline bool add_entry_of_dictionary(struct leaf *leaf, struct buf *text)
{
    const uint32_t *ends = (const uint32_t *)leaf->dictionary_ends.data;
    const uint64_t code = runs_next(&leaf->codes);
    if (!leaf->has_dictionary || code + 1 >= leaf->dictionary_ends.len / sizeof *ends ||
        leaf->codes.bytes.failed)
        return false;
    const struct text entry = {leaf->dictionary.data + ends[code], ends[code + 1] - ends[code]};
    char *room = !text                                     ? NULL
                 : text->len + entry.len <= text->capacity ? text->data + text->len
                                                           : buf_reserve(text, entry.len);
    if (room)
        text->len = (size_t)(text_copy_padded(room, entry) - text->data);
    return true;
}

/* With no `text`, the value is passed over. */
static inline int read_entry(struct leaf *leaf, struct leaf_entry *entry, struct buf *text,
                             struct error *err)
{
    const struct element *element = leaf->element;
    const uint32_t repeats = runs_next(&leaf->repetitions),
                   definition = runs_next(&leaf->definitions);
    if (repeats > element->repeats || definition > element->definition ||
        leaf->repetitions.bytes.failed || leaf->definitions.bytes.failed)
        return fail_short(leaf, err);
    *entry = (struct leaf_entry){0, (uint8_t)definition, (uint8_t)repeats};
    if (definition < element->definition)
        return 0;
    if (leaf->uses_dictionary)
        return add_entry_of_dictionary(leaf, text) ? 0 : fail_short(leaf, err);
    struct text value = values_next(&leaf->values);
    int rc = value.data ? check_value(value, err) : fail_short(leaf, err);
    if (!rc && text)
        render_value(element, value, leaf->as_json, text);
    return rc;
}

static int find_place(struct leaf *leaf, struct error *err)
{
    int rc = leaf->page_taken == leaf->page_values ? find_next_page(leaf, err) : 0;
    if (rc || leaf->has_page || (rc = open_page(leaf, err)))
        return rc;
    for (uint32_t i = 0; !rc && i < leaf->page_taken; i++)
        rc = read_entry(leaf, &(struct leaf_entry){0}, NULL, err);
    return rc;
}

int leaf_fill(struct leaf *leaf, struct error *err)
{
    int rc = leaf->chunk.values ? find_place(leaf, err) : 0;
    if (rc || !leaf->chunk.values)
        return rc;
    const bool keeps_pages = pay_for_pages(leaf);
    const size_t most = MIN(leaf->room->queue_bytes, keeps_pages ? SHORT_QUEUE_BYTES : SIZE_MAX);
    const size_t count = MIN(leaf->page_values - leaf->page_taken, most / sizeof *leaf->next / 2);
    struct leaf_entry *first = (void *)buf_reserve(&leaf->entries, (count + 1) * sizeof *first);
    leaf->text.len = 0;
    if (!first || !buf_reserve(&leaf->text, 1))
        return fail_memory(err);
    struct leaf_entry *entry = first;
    for ((entry++)->end = 0; !rc && entry <= first + count && leaf->text.len < most; entry++) {
        rc = read_entry(leaf, entry, &leaf->text, err);
        entry->end = (uint32_t)leaf->text.len;
    }
    leaf->next = first + 1;
    leaf->end = entry;
    leaf->page_taken += (uint32_t)(entry - leaf->next);
    leaf->chunk.values -= (uint64_t)(entry - leaf->next);
    if (!keeps_pages)
        drop_pages(leaf);
    return rc ? rc : buf_check(&leaf->text, err);
}
