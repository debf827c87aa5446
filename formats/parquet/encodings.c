#include "formats/parquet/encodings.h"

#include "base/util.h"

void runs_begin(struct runs *runs, struct bytes bytes, uint32_t width)
{
    *runs = (struct runs){.bytes = bytes, .width = MIN(width, 32)};
    if (width > 32)
        bytes_take(&runs->bytes, UINT64_MAX);
}

void runs_begin_packed(struct runs *runs, struct bytes *page, uint32_t width, uint32_t count)
{
    const char *packed = bytes_take(page, ((uint64_t)count * width + 7) / 8);
    *runs = (struct runs){
        .width = width, .left = packed ? count : 0, .packed = packed, .is_high_first = true};
}

/* The last packed run may claim more than its bytes hold, since it counts in eights. */
static void start_run(struct runs *runs)
{
    struct bytes *bytes = &runs->bytes;
    uint64_t head = bytes_varint(bytes), count = MIN(head >> 1, UINT32_MAX);
    if (head & 1) {
        uint64_t len = MIN(count * runs->width, (uint64_t)(bytes->end - bytes->at));
        runs->packed = bytes_take(bytes, len);
        runs->left = runs->width ? len * 8 / runs->width : count * 8;
        runs->bit = 0;
        return;
    }
    const char *value = bytes_take(bytes, (runs->width + 7) / 8);
    runs->packed = NULL;
    runs->value = value ? (uint32_t)word_prefix(value, (runs->width + 7) / 8) : 0;
    runs->left = value ? count : 0;
}

uint32_t runs_next_slowly(struct runs *runs)
{
    uint32_t value = 0;
    if (runs->is_high_first && runs->left) {
        for (uint32_t i = 0; i < runs->width; i++, runs->bit++)
            value = value << 1 | ((uint8_t)runs->packed[runs->bit / 8] >> (7 - runs->bit % 8) & 1);
        runs->left--;
        return value;
    }
    runs->bytes.failed |= runs->is_high_first;
    while (!runs->left && !runs->bytes.failed)
        start_run(runs);
    return runs->bytes.failed ? 0 : runs_next(runs);
}

static void deltas_begin(struct deltas *deltas, struct bytes bytes)
{
    const uint64_t block_size = bytes_varint(&bytes), miniblocks = bytes_varint(&bytes);
    *deltas = (struct deltas){.miniblocks = miniblocks, .miniblock = miniblocks, .is_first = true};
    deltas->left = bytes_varint(&bytes);
    deltas->value = (uint64_t)bytes_zigzag(&bytes);
    deltas->in_miniblock = deltas->miniblock_size = miniblocks ? block_size / miniblocks : 0;
    if (!deltas->miniblock_size || deltas->miniblock_size % 8 || block_size > INT32_MAX)
        bytes_take(&bytes, UINT64_MAX);
    deltas->bytes = bytes;
}

static uint32_t delta_width(const struct deltas *deltas)
{
    return (uint8_t)deltas->widths[deltas->miniblock - 1];
}

/* The last one is padded to its full size, though not by every writer. */
static void start_miniblock(struct deltas *deltas)
{
    struct bytes *bytes = &deltas->bytes;
    if (deltas->miniblock == deltas->miniblocks) {
        deltas->least = (uint64_t)bytes_zigzag(bytes);
        deltas->widths = bytes_take(bytes, deltas->miniblocks);
        deltas->miniblock = 0;
    }
    deltas->miniblock++;
    deltas->in_miniblock = 0;
    const uint64_t width = bytes->failed ? UINT8_MAX : delta_width(deltas);
    const uint64_t needed = (MIN(deltas->left, deltas->miniblock_size) * width + 7) / 8;
    const uint64_t padded =
        MIN(deltas->miniblock_size * width / 8, (uint64_t)(bytes->end - bytes->at));
    deltas->packed = bytes_take(bytes, width > 64 ? UINT64_MAX : MAX(needed, padded));
}

static uint64_t deltas_next(struct deltas *deltas)
{
    deltas->bytes.failed |= !deltas->left;
    if (!deltas->bytes.failed && !deltas->is_first &&
        deltas->in_miniblock == deltas->miniblock_size)
        start_miniblock(deltas);
    if (deltas->bytes.failed)
        return 0;
    deltas->left--;
    if (deltas->is_first) {
        deltas->is_first = false;
        return deltas->value;
    }
    const uint64_t width = delta_width(deltas), bit = deltas->in_miniblock++ * width;
    const char *at = deltas->packed + bit / 8;
    unsigned __int128 bits = ((unsigned __int128)word_at(at + 8) << 64 | word_at(at)) >> bit % 8;
    return deltas->value +=
           deltas->least + (uint64_t)(bits & (((unsigned __int128)1 << width) - 1));
}

/* What follows them. */
static struct bytes after_deltas(struct deltas deltas)
{
    deltas.left -= deltas.left > 0;
    while (deltas.left && !deltas.bytes.failed) {
        start_miniblock(&deltas);
        deltas.left -= MIN(deltas.left, deltas.miniblock_size);
    }
    return deltas.bytes;
}

static uint32_t width_of(const struct element *leaf)
{
    static const uint32_t WIDTHS[] = {
        [PHYSICAL_BOOLEAN] = 1, [PHYSICAL_INT32] = 4,  [PHYSICAL_INT64] = 8, [PHYSICAL_INT96] = 12,
        [PHYSICAL_FLOAT] = 4,   [PHYSICAL_DOUBLE] = 8, [PHYSICAL_BYTES] = 0};
    return leaf->physical == PHYSICAL_FIXED ? leaf->length : WIDTHS[leaf->physical];
}

static bool encoding_suits(uint32_t encoding, enum physical_type physical)
{
    switch (encoding) {
    case ENCODING_RLE:
        return physical == PHYSICAL_BOOLEAN;
    case ENCODING_DELTA:
        return physical == PHYSICAL_INT32 || physical == PHYSICAL_INT64;
    case ENCODING_DELTA_LENGTH:
    case ENCODING_DELTA_BYTES:
        return physical == PHYSICAL_BYTES || physical == PHYSICAL_FIXED;
    case ENCODING_STREAM_SPLIT:
        return physical != PHYSICAL_BOOLEAN && physical != PHYSICAL_BYTES;
    default:
        return encoding == ENCODING_PLAIN;
    }
}

int values_begin(struct page_values *values, const struct element *leaf, uint32_t encoding,
                 struct bytes bytes, struct error *err)
{
    if (!encoding_suits(encoding, leaf->physical))
        return fail(err, EIO,
                    "a page of the Parquet file has encoding %u, which is not supported "
                    "for its type",
                    encoding);
    values->value.len = 0;
    *values = (struct page_values){encoding, width_of(leaf), leaf->physical == PHYSICAL_BOOLEAN,
                                   .value = values->value};
    const uint64_t len = (uint64_t)(bytes.end - bytes.at);
    values->count = values->is_boolean ? 8 * len : len / MAX(values->width, 1);
    if (encoding == ENCODING_RLE) {
        bytes_take(&bytes, sizeof(uint32_t));
        runs_begin(&values->runs, bytes, 1);
    }
    if (encoding == ENCODING_DELTA_BYTES) {
        deltas_begin(&values->prefixes, bytes);
        bytes = after_deltas(values->prefixes);
    }
    if (encoding >= ENCODING_DELTA && encoding <= ENCODING_DELTA_BYTES) {
        deltas_begin(&values->lengths, bytes);
        bytes = encoding == ENCODING_DELTA ? bytes : after_deltas(values->lengths);
    }
    values->bytes = bytes;
    return 0;
}

static struct text boolean_of(bool holds, bool is_there)
{
    static const char BYTES[2 + PADDING] = {0, 1};
    return (struct text){is_there ? &BYTES[holds] : NULL, 1};
}

static struct text next_plain(struct page_values *values)
{
    struct bytes *bytes = &values->bytes;
    if (values->is_boolean) {
        const uint64_t index = values->index++;
        return index < values->count ? boolean_of(bytes->at[index / 8] >> index % 8 & 1, true)
                                     : boolean_of(false, false);
    }
    const char *head = values->width ? NULL : bytes_take(bytes, sizeof(uint32_t));
    const size_t len = head ? (uint32_t)word_at(head) : values->width;
    const char *data = bytes_take(bytes, len);
    return (struct text){bytes->failed ? NULL : data, len};
}

static struct text next_after_prefix(struct page_values *values)
{
    struct buf *value = &values->value;
    const uint32_t kept =
        values->encoding == ENCODING_DELTA_BYTES ? (uint32_t)deltas_next(&values->prefixes) : 0;
    const uint32_t len = (uint32_t)deltas_next(&values->lengths);
    const char *rest = bytes_take(&values->bytes, len);
    if (!rest || kept > value->len || values->prefixes.bytes.failed ||
        values->lengths.bytes.failed || (values->width && kept + len != values->width))
        return (struct text){0};
    value->len = kept;
    buf_add(value, rest, len);
    return (struct text){buf_reserve(value, 1) ? value->data : NULL, value->len};
}

struct text values_next(struct page_values *values)
{
    if (values->encoding == ENCODING_PLAIN)
        return next_plain(values);
    if (values->encoding == ENCODING_RLE) {
        bool holds = runs_next(&values->runs);
        return boolean_of(holds, !values->runs.bytes.failed);
    }
    if (values->encoding == ENCODING_DELTA_LENGTH || values->encoding == ENCODING_DELTA_BYTES)
        return next_after_prefix(values);
    char *room = buf_reserve(&values->value, MAX(values->width, sizeof(uint64_t)));
    if (room && values->encoding == ENCODING_DELTA) {
        memcpy(room, &(uint64_t){htole64(deltas_next(&values->lengths))}, sizeof(uint64_t));
        return (struct text){values->lengths.bytes.failed ? NULL : room, values->width};
    }
    if (!room || values->index == values->count)
        return (struct text){0};
    for (uint32_t i = 0; i < values->width; i++)
        room[i] = values->bytes.at[i * values->count + values->index];
    values->index++;
    return (struct text){room, values->width};
}
