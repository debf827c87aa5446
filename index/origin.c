#include "index/origin.h"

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
