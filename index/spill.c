/* Spill files. They have no name, so nothing is left of them however the process ends. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/util.h"
#include "formats/input.h"
#include "index/store.h"
#include "index/store_files.h"

struct spill {
    struct quota *disk;
    int fd;
    atomic_ullong size; /* others may read while one appends */
};

int spill_open(struct quota *disk, struct spill **spill, struct error *err)
{
    struct spill *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(err);
    made->disk = disk;
    int code = store_create_nameless(disk->store, &made->fd, err);
    if (code)
        free(made);
    else
        *spill = made;
    return code;
}

/* Has the spill's quota pay for a file of the size `to`, in place of one of the size `from`. */
static int charge(struct spill *spill, uint64_t from, uint64_t to, struct error *err)
{
    struct quota *disk = spill->disk;
    uint64_t paid = store_room_for(disk->store, from), due = store_room_for(disk->store, to);
    if (due > paid)
        return store_take(disk->store, &disk->budget, due - paid, err);
    budget_give(&disk->budget, paid - due);
    return 0;
}

static int write_at(struct spill *spill, uint64_t offset, const void *bytes, size_t len,
                    struct error *err)
{
    while (!write_fully(spill->fd, bytes, len, offset)) {
        int cause = errno;
        if (!store_relieve_disk(spill->disk->store, cause, 0))
            return store_write_failure(cause, err);
    }
    return 0;
}

int spill_append(struct spill *spill, const void *bytes, size_t len, struct error *err)
{
    uint64_t size = spill->size;
    if (charge(spill, size, size + len, err))
        return err->code;
    int code = write_at(spill, size, bytes, len, err);
    if (code) {
        (void)!ftruncate(spill->fd, (off_t)size);
        charge(spill, size + len, size, err);
        return code;
    }
    spill->size += len;
    return 0;
}

int spill_add(struct quota *disk, struct spill **spill, const void *bytes, size_t len,
              uint64_t *offset, struct error *err)
{
    if (!*spill && spill_open(disk, spill, err))
        return err->code;
    *offset = (*spill)->size;
    return spill_append(*spill, bytes, len, err);
}

int spill_resize(struct spill *spill, uint64_t size, struct error *err)
{
    uint64_t most = MAX(size, spill->size);
    if (charge(spill, spill->size, most, err))
        return err->code;
    int code = ftruncate(spill->fd, (off_t)size) == 0 ? 0 : store_write_failure(errno, err);
    if (!code)
        spill->size = size;
    charge(spill, most, spill->size, err);
    return code;
}

int spill_write(struct spill *spill, uint64_t offset, const void *bytes, size_t len,
                struct error *err)
{
    if (offset == spill->size)
        return spill_append(spill, bytes, len, err);
    if (len && offset + len > spill->size && spill_resize(spill, offset + len, err))
        return err->code;
    return write_at(spill, offset, bytes, len, err);
}

int spill_fd(const struct spill *spill)
{
    return spill->fd;
}

int spill_read(const struct spill *spill, uint64_t offset, void *bytes, size_t len,
               struct error *err)
{
    uint64_t size = spill->size;
    if (offset > size || len > size - offset)
        return fail(err, EIO, "cannot read past the end of a spill file");
    return read_fully(spill->fd, bytes, len, offset) ? 0
                                                     : fail_system(err, "cannot read a spill file");
}

uint64_t spill_size(const struct spill *spill)
{
    return spill->size;
}

void spill_close(struct spill *spill)
{
    if (!spill)
        return;
    close(spill->fd);
    budget_give(&spill->disk->budget, store_room_for(spill->disk->store, spill->size));
    free(spill);
}

static int append_any(void *disk, void **file, const void *bytes, size_t len, struct error *err)
{
    struct spill *spill = *file;
    int code = spill_add(disk, &spill, bytes, len, &(uint64_t){0}, err);
    *file = spill;
    return code;
}

static int read_any(const void *file, uint64_t offset, void *bytes, size_t len, struct error *err)
{
    return spill_read(file, offset, bytes, len, err);
}

static void close_any(void *file)
{
    spill_close(file);
}

const struct overflow_files SPILL_FILES = {append_any, read_any, close_any};
