#include "index/memo.h"

#include "index/volume.h"

void memo_keep(struct store *store, const struct digest *name, const struct buf *origin,
               const void *value, size_t size)
{
    struct error ignored;
    struct volume_writer *writer = volume_begin(store, name);
    volume_set_origin(writer, origin);
    volume_put(writer, 0, value, size);
    volume_commit(writer, &ignored);
}

bool memo_recall(struct store *store, const struct digest *name, void *value, size_t size)
{
    struct volume *volume = volume_open(store, name);
    if (!volume)
        return false;
    struct text stored;
    bool found = volume_get(volume, 0, &stored) && stored.len == size;
    if (found)
        memcpy(value, stored.data, size);
    volume_close(volume);
    return found;
}
