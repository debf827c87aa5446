#include "filters/opened.h"

#include <unistd.h>

#include "index/shelf.h"

static void close_opened(void *object)
{
    struct opened *opened = object;
    table_release(opened->table);
    input_end(&opened->input);
    close(opened->input.fd);
}

static struct digest index_name(const struct engine *engine, const struct table_entry *entry)
{
    return shelf_name(site_data_path(engine->site), entry->path, entry->file, &entry->spec);
}

int opened_index(struct engine *engine, const struct table_entry *entry, struct input *input,
                 struct job *job, struct table **table, struct error *err)
{
    if (entry->staged) {
        *table = table_hold(entry->staged->table);
        return 0;
    }
    struct table_request request = {index_name(engine, entry), entry->path, entry->file, input,
                                    &entry->spec};
    return shelf_get(engine->shelf, &request, job, table, err);
}

int opened_get(struct opened *opened, struct arena *arena, struct engine *engine,
               const struct reader *reader, struct table_entry *entry, struct job *job,
               struct error *err)
{
    *opened =
        (struct opened){.engine = engine,
                        .input = {.metrics = &engine->metrics, .memory = engine->memory.limit / 2}};
    int rc = catalog_open(reader, entry, &opened->input.fd, err);
    if (!rc)
        rc = arena_defer(arena, close_opened, opened, err);
    if (rc)
        return rc;
    rc = opened_index(engine, entry, &opened->input, job, &opened->table, err);
    if (rc)
        return rc;
    entry->stamp = opened->table->facts.stamp;
    return input_begin(&opened->input, entry->stamp.size, &opened->table->facts.coding, err);
}

bool opened_is_indexed(struct engine *engine, const struct table_entry *entry)
{
    struct digest name = index_name(engine, entry);
    return shelf_has(engine->shelf, &name, &entry->stamp);
}

int opened_read(const struct opened *opened, uint64_t block, struct arena *arena, struct text *text,
                struct error *err)
{
    const struct table *table = opened->table;
    opened->engine->metrics.blocks_read++;
    int rc = block_read(&table->blocks[block], &opened->input, arena, text, err);
    struct stamp now;
    struct error ignored;
    if (rc == SOURCE_CHANGED && !input_stamp(&opened->input, &now, &ignored) &&
        stamp_equal(&now, &table->facts.stamp))
        shelf_forget(opened->engine->shelf, table);
    return rc ? rc : input_to_utf8(&opened->input, arena, text, err);
}
