#include "gate/opened.h"

#include <unistd.h>

#include "base/util.h"
#include "index/table_cache.h"

/* About what a decoder holds. Zstandard adds a window, which is this large at its default level. */
static uint64_t decoder_bytes(const struct table *table)
{
    enum { DECODER_BYTES = 512 << 10, ZSTD_WINDOW = 2 << 20 };
    return DECODER_BYTES + (table->facts.coding.packing == PACKING_ZSTD ? ZSTD_WINDOW : 0);
}

static void close_opened(void *object)
{
    struct opened *opened = object;
    if (opened->payer)
        budget_give(&opened->payer->buffers, decoder_bytes(opened->table));
    table_release(opened->table);
    input_end(&opened->input);
    close(opened->input.fd);
}

static struct digest index_name(const struct engine *engine, const struct table_entry *entry)
{
    return table_cache_name(site_data_path(engine->site), entry->path, entry->file, &entry->spec);
}

int opened_index(struct engine *engine, const struct table_entry *entry, struct input *input,
                 struct job *job, struct table **table, struct error *err)
{
    if (entry->staged) {
        *table = table_hold(entry->staged->table);
        return 0;
    }
    struct table_request request = {
        index_name(engine, entry),   entry->path, entry->file, input, &entry->spec,
        site_data_path(engine->site)};
    return table_cache_get(engine->table_cache, &request, job, table, err);
}

int opened_file(struct opened *opened, struct arena *arena, struct engine *engine,
                const struct reader *reader, struct table_entry *entry, struct error *err)
{
    *opened = (struct opened){.engine = engine, .input = source_input(engine, reader->uid, -1)};
    int rc = catalog_open(reader, entry, &opened->input.fd, err);
    return rc ? rc : arena_defer(arena, close_opened, opened, err);
}

int opened_get(struct opened *opened, struct arena *arena, struct engine *engine,
               const struct reader *reader, struct table_entry *entry, struct job *job,
               struct error *err)
{
    int64_t asked_at = clock_now();
    int rc = opened_file(opened, arena, engine, reader, entry, err);
    if (rc || (rc = opened_index(engine, entry, &opened->input, job, &opened->table, err)))
        return rc;
    opened->is_fresh = opened->table->built_at >= asked_at;
    opened->blocks = opened->table->facts.block_count;
    entry->stamp = opened->table->facts.stamp;
    rc = input_begin(&opened->input, entry->stamp.size, &opened->table->facts.coding, err);
    struct share *share = engine_share(engine, reader->uid);
    if (!rc && input_is_sequential(&opened->input) &&
        !(rc = share_take_buffers(share, decoder_bytes(opened->table), err)))
        opened->payer = share;
    return rc;
}

int secure_table_open(struct engine *engine, const struct reader *reader, struct table_entry *entry,
                      struct arena *arena, struct job *job, const struct opened **table,
                      struct error *err)
{
    struct opened *opened = ARENA_NEW(arena, struct opened, 1);
    int rc = opened ? opened_get(opened, arena, engine, reader, entry, job, err) : fail_memory(err);
    *table = opened;
    return rc || !opened->table->facts.fault.code ? rc : (*err = opened->table->facts.fault).code;
}

bool opened_is_indexed(struct engine *engine, const struct table_entry *entry)
{
    struct digest name = index_name(engine, entry);
    return table_cache_has(engine->table_cache, &name, &entry->stamp);
}

int opened_read(const struct opened *opened, const struct table_reader *reader, uint64_t block,
                struct arena *arena, struct text *text, struct error *err)
{
    const struct table *table = opened->table;
    int rc = reader->format->fetch(reader, &opened->input, block, arena, text, err);
    struct stamp now;
    struct error ignored;
    if (rc == SOURCE_CHANGED && !input_stamp(&opened->input, &now, &ignored) &&
        stamp_equal(&now, &table->facts.stamp))
        table_cache_forget(opened->engine->table_cache, table);
    return rc;
}

enum { PIECE_BYTES = 256 << 10 };

/* A checksum is kept for each piece of a raw object, so that what is read again is of the same
 * version, or an error. */
struct object {
    struct opened file;
    struct stamp stamp;
    struct block *blocks; /* one has no length until it is first read */
    uint64_t count;
};

int object_open(struct engine *engine, const struct reader *reader, struct table_entry *entry,
                struct arena *arena, struct object **made, uint64_t *pieces, struct error *err)
{
    if (!entry->is_raw)
        return fail(err, EACCES, "a table cannot be read as bytes");
    struct object *object = *made = ARENA_NEW(arena, struct object, 1);
    if (!object)
        return fail_memory(err);
    int rc = opened_file(&object->file, arena, engine, reader, entry, err);
    if (rc || (rc = input_settled_stamp(&object->file.input, &object->stamp, err)))
        return rc;
    entry->stamp = object->stamp;
    object->file.input.size = object->stamp.size;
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
    int rc =
        bytes ? input_read_file(&object->file.input, offset, len, bytes, err) : fail_memory(err);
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
    int rc = input_stamp(&object->file.input, &now, err);
    return rc || stamp_equal(&now, &object->stamp)
               ? rc
               : verify_blocks(object->blocks, object->count, &object->file.input, job, err);
}
