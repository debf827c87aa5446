#include "index/origin.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/util.h"
#include "formats/input.h"

enum { HEAD_BYTES = offsetof(struct origin_file, path) };

void origin_add(struct buf *origin, const char *folder, const char *file, const struct stamp *stamp,
                const struct digest *table)
{
    struct origin_file head = {.stamp = *stamp};
    if (table)
        head.table = *table;
    buf_add(origin, &head, HEAD_BYTES);
    if (folder)
        buf_printf(origin, "%s/", folder);
    buf_add(origin, file, strlen(file) + 1);
}

void origin_add_start(struct buf *origin, const char *path, const struct stamp *stamp,
                      struct checked_range start)
{
    buf_add(origin, &(struct origin_file){.stamp = *stamp, .start = start}, HEAD_BYTES);
    buf_add(origin, path, strlen(path) + 1);
}

bool range_stands(const struct checked_range *range, const struct input *input)
{
    char bytes[32 << 10];
    struct error ignored;
    XXH3_state_t checksum;
    XXH3_INITSTATE(&checksum);
    XXH3_64bits_reset(&checksum);
    for (uint64_t at = range->start; at < range->end; at += sizeof bytes) {
        size_t len = MIN(range->end - at, sizeof bytes);
        if (input_read_file(input, at, len, bytes, &ignored))
            return false;
        XXH3_64bits_update(&checksum, bytes, len);
    }
    return XXH3_64bits_digest(&checksum) == range->checksum;
}

bool origin_next(struct text *rest, struct origin_file *file)
{
    const char *end = rest->len > HEAD_BYTES
                          ? memchr(rest->data + HEAD_BYTES, '\0', rest->len - HEAD_BYTES)
                          : NULL;
    if (!end)
        return false;
    memcpy(file, rest->data, HEAD_BYTES);
    file->path = rest->data + HEAD_BYTES;
    *rest = (struct text){end + 1, rest->len - (size_t)(end + 1 - rest->data)};
    return true;
}

bool origin_stands(struct text origin)
{
    struct stamp now;
    for (struct origin_file file; origin_next(&origin, &file);)
        if (!stamp_at(file.path, &now) || !stamp_equal(&now, &file.stamp))
            return false;
    return true;
}
