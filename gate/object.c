/* A checksum is kept for each piece of a raw object, so that what is read again is of the same
 * version, or an error. */
#include <unistd.h>

#include "base/limits.h"
#include "base/util.h"
#include "gate/opened.h"

enum { PIECE_BYTES = 256 << 10 };

struct object {
    struct input input;
    struct stamp stamp;
    struct block *blocks; /* one has no length until it is first read */
    uint64_t count;
};

static void close_object(void *object)
{
    close(((struct object *)object)->input.fd);
}

int object_open(struct engine *engine, const struct reader *reader, struct table_entry *entry,
                struct arena *arena, struct object **made, uint64_t *pieces, struct error *err)
{
    if (!entry->is_raw)
        return fail(err, EACCES, "a table cannot be read as bytes");
    struct object *object = *made = ARENA_NEW(arena, struct object, 1);
    if (!object)
        return fail_memory(err);
    object->input = source_input(engine, -1);
    int rc = catalog_open(reader, entry, &object->input.fd, err);
    if (rc || (rc = arena_defer(arena, close_object, object, err)) ||
        (rc = input_settled_stamp(&object->input, &object->stamp, err)))
        return rc;
    entry->stamp = object->stamp;
    object->input.size = object->stamp.size;
    *pieces = object->count = (object->stamp.size + PIECE_BYTES - 1) / PIECE_BYTES;
    object->blocks = ARENA_NEW(arena, struct block, object->count);
    return object->blocks ? 0 : fail_memory(err);
}

int object_read(struct object *object, uint64_t piece, struct buf *output, struct error *err)
{
    struct block *block = &object->blocks[piece];
    uint64_t offset = piece * PIECE_BYTES;
    uint32_t len = (uint32_t)MIN(object->stamp.size - offset, PIECE_BYTES);
    char *bytes = buf_reserve(output, len);
    int rc = bytes ? input_read_file(&object->input, offset, len, bytes, err) : fail_memory(err);
    if (rc)
        return rc;
    uint64_t checksum = block_checksum(bytes, output->len = len);
    if (block->len == 0)
        *block = (struct block){offset, checksum, .len = len};
    return block->checksum == checksum ? 0 : fail_changed(err);
}

/* If the file was written meanwhile, what was read is one version only if it all still stands. */
int object_verify(const struct object *object, struct job *job, struct error *err)
{
    struct stamp now;
    int rc = input_stamp(&object->input, &now, err);
    return rc || stamp_equal(&now, &object->stamp)
               ? rc
               : verify_blocks(object->blocks, object->count, &object->input, job, err);
}
