#include "gate/opened.h"

#include <unistd.h>

#include "index/table_cache.h"

/* About what a decoder holds. Zstandard adds a window, which is this large at its default level. */
enum { DECODER_BYTES = 512 << 10, ZSTD_WINDOW = 2 << 20 };

static void close_opened(void *object)
{
    struct opened *opened = object;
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

struct charge {
    struct share *share;
    uint64_t bytes;
};

static void refund(void *object)
{
    const struct charge *charge = object;
    budget_give(&charge->share->buffers, charge->bytes);
}

static int charge_decoder(struct share *share, const struct coding *coding, struct arena *arena,
                          struct error *err)
{
    struct charge *charge = ARENA_NEW(arena, struct charge, 1);
    if (!charge)
        return fail_memory(err);
    *charge =
        (struct charge){share, DECODER_BYTES + (coding->packing == PACKING_ZSTD ? ZSTD_WINDOW : 0)};
    int rc = share_take_buffers(share, charge->bytes, err);
    return rc ? rc : arena_defer(arena, refund, charge, err);
}

int opened_get(struct opened *opened, struct arena *arena, struct engine *engine,
               const struct reader *reader, struct table_entry *entry, struct job *job,
               struct error *err)
{
    *opened = (struct opened){.engine = engine, .input = source_input(engine, -1)};
    int rc = catalog_open(reader, entry, &opened->input.fd, err);
    if (!rc)
        rc = arena_defer(arena, close_opened, opened, err);
    if (rc)
        return rc;
    rc = opened_index(engine, entry, &opened->input, job, &opened->table, err);
    if (rc)
        return rc;
    opened->blocks = opened->table->facts.block_count;
    entry->stamp = opened->table->facts.stamp;
    const struct coding *coding = &opened->table->facts.coding;
    rc = input_begin(&opened->input, entry->stamp.size, coding, err);
    if (rc || !input_is_sequential(&opened->input))
        return rc;
    return charge_decoder(engine_share(engine, reader->uid), coding, arena, err);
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
    opened->engine->metrics.blocks_read++;
    int rc = reader->format->fetch(reader, &opened->input, block, arena, text, err);
    struct stamp now;
    struct error ignored;
    if (rc == SOURCE_CHANGED && !input_stamp(&opened->input, &now, &ignored) &&
        stamp_equal(&now, &table->facts.stamp))
        table_cache_forget(opened->engine->table_cache, table);
    return rc;
}
