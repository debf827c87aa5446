#include "index/table.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/each.h"
#include "formats/csv/cutter.h"
#include "index/store_files.h"

struct table *table_new(const struct digest *name)
{
    struct table *table = calloc(1, sizeof *table);
    if (table) {
        table->references = 1;
        table->blooms.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        table->columns_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        table->columns = -1;
        table->name = *name;
    }
    return table;
}

struct table *table_hold(struct table *table)
{
    table->references++;
    return table;
}

static void release(void *object)
{
    struct table *table = object;
    if (!table || --table->references)
        return;
    volume_close(table->volume);
    volume_close(table->blooms.volume);
    if (table->columns >= 0)
        close(table->columns);
    arena_free(&table->arena);
    free(table);
}

void table_release(struct table *table)
{
    release(table);
}

int table_release_with(struct table *table, struct arena *arena, struct error *err)
{
    return arena_defer(arena, release, table, err);
}

static void *load_array(struct table *table, uint64_t key, size_t size)
{
    void *array = arena_alloc(&table->arena, size);
    return array && volume_copy(table->volume, key, array, size) ? array : NULL;
}

/* A run of strings, each with its NUL. */
static const char **load_strings(struct table *table, uint64_t key, size_t count)
{
    struct text value;
    if (!volume_get(table->volume, key, &value) || count > value.len)
        return NULL;
    const char **strings = ARENA_NEW(&table->arena, const char *, count);
    const char *copy = arena_copy(&table->arena, value.data, value.len);
    for (size_t i = 0, at = 0; strings && i < count; i++) {
        if (!copy || at >= value.len)
            return NULL;
        strings[i] = copy + at;
        at += strlen(strings[i]) + 1;
    }
    return strings;
}

static bool load_parts(struct table *table)
{
    struct table_facts *facts = &table->facts;
    struct layout *layout = &table->layout;
    if (!volume_copy(table->volume, KEY_FACTS, facts, sizeof *facts) ||
        !volume_copy(table->volume, KEY_FORM, &layout->form, sizeof layout->form))
        return false;
    layout->headings = load_strings(table, KEY_HEADINGS, layout->form.dialect.fields);
    const char **labels = load_strings(table, KEY_LABELS, facts->label_count);
    table->labels = ARENA_NEW(&table->arena, struct text, facts->label_count);
    if (!layout->headings || !labels || !table->labels)
        return false;
    for (uint32_t i = 0; i < facts->label_count; i++)
        table->labels[i] = text_of(labels[i]);
    size_t fields = layout->form.dialect.fields;
    table->clues = load_array(table, KEY_CLUES, fields * sizeof *table->clues);
    table->spellings = load_array(table, KEY_SPELLINGS, fields * sizeof *table->spellings);
    table->blocks = load_array(table, KEY_BLOCKS, facts->block_count * sizeof *table->blocks);
    if (layout->form.is_typed)
        layout->types = load_array(table, KEY_TYPES, fields * sizeof *layout->types);
    return table->clues && table->spellings && table->blocks &&
           (layout->types || !layout->form.is_typed);
}

struct table *table_load(struct store *store, const struct digest *name)
{
    struct table *table = table_new(name);
    if (!table)
        return NULL;
    table->store = store;
    table->volume = volume_open(store, name);
    if (load_parts(table))
        return table;
    table_release(table);
    return NULL;
}

static int put_strings(const struct table *table, struct volume_writer *writer, struct error *err)
{
    struct buf strings = {0};
    for (uint32_t i = 0; i < table->layout.form.dialect.fields; i++)
        buf_add(&strings, table->layout.headings[i], strlen(table->layout.headings[i]) + 1);
    volume_put(writer, KEY_HEADINGS, strings.data, strings.len);
    strings.len = 0;
    for (uint32_t i = 0; i < table->facts.label_count; i++)
        buf_add(&strings, table->labels[i].data, table->labels[i].len + 1);
    volume_put(writer, KEY_LABELS, strings.data, strings.len);
    int rc = buf_check(&strings, err);
    buf_free(&strings);
    return rc;
}

int table_save(struct table *table, struct store *store, struct volume_writer *writer,
               struct error *err)
{
    volume_put(writer, KEY_FACTS, &table->facts, sizeof table->facts);
    volume_put(writer, KEY_FORM, &table->layout.form, sizeof table->layout.form);
    size_t fields = table->layout.form.dialect.fields;
    volume_put(writer, KEY_CLUES, table->clues, fields * sizeof *table->clues);
    volume_put(writer, KEY_SPELLINGS, table->spellings, fields * sizeof *table->spellings);
    if (table->layout.types)
        volume_put(writer, KEY_TYPES, table->layout.types, fields * sizeof *table->layout.types);
    volume_put(writer, KEY_BLOCKS, table->blocks, table->facts.block_count * sizeof(struct block));
    int rc = put_strings(table, writer, err);
    if (rc) {
        volume_abandon(writer);
        return rc;
    }
    if ((rc = volume_commit(writer, err)))
        return rc;
    if (table->facts.lineage == table->facts.build_id)
        store_remove_columns(store, &table->name);
    table->store = store;
    /* Another process may have put its own build there meanwhile. */
    struct volume *volume = volume_open(store, &table->name);
    struct table_facts stored;
    if (volume_copy(volume, KEY_FACTS, &stored, sizeof stored) &&
        stored.build_id == table->facts.build_id)
        table->volume = volume;
    else
        volume_close(volume);
    return 0;
}

uint64_t table_text_size(const struct table *table)
{
    const uint64_t count = table->facts.block_count;
    return count ? table->blocks[count - 1].offset + table->blocks[count - 1].len : 0;
}

/* A line of JSON may be far shorter than its row, which has a cell for every key of the table. */
enum { FEW_KEYS = 16, MOST_KEYED_CELLS = 1 << 19 };

void table_begin_cutter(const struct table *table, const struct input *input, struct input *rows,
                        struct cutter *cutter)
{
    const struct form *form = &table->layout.form;
    const struct footer *footer = &table->facts.footer;
    *rows = *input;
    rows->end = footer->end ? footer->start : input->end;
    *cutter = (struct cutter){.input = rows,
                              .dialect = form->is_keyed ? &LINES_DIALECT : &form->dialect,
                              .most_lines = form->is_keyed && form->dialect.fields > FEW_KEYS
                                                ? MOST_KEYED_CELLS / form->dialect.fields
                                                : 0,
                              .offset = form->rows_start,
                              .is_done = !form->dialect.fields ||
                                         (footer->end && footer->start <= form->rows_start)};
}

int block_read(const struct block *block, const struct input *input, struct arena *arena,
               struct text *bytes, struct error *err)
{
    /* Whole cache lines are copied and scanned fastest. */
    char *memory = arena_alloc(arena, (size_t)block->len + 64);
    if (!memory)
        return fail_memory(err);
    bytes->data = memory += -(uintptr_t)memory & 63;
    int rc = input_read(input, block->offset, block->len, memory, &bytes->len, err);
    if (rc == EIO || (!rc && block_checksum(memory, bytes->len) != block->checksum))
        return fail_changed(err);
    return rc;
}

struct verification {
    const struct block *blocks;
    const struct input *input;
};

static int verify_block(void *context, uint64_t number, struct arena *scratch, struct error *err)
{
    const struct verification *check = context;
    struct text bytes;
    return block_read(&check->blocks[number], check->input, scratch, &bytes, err);
}

int verify_blocks(const struct block *blocks, uint64_t count, const struct input *input,
                  struct job *job, struct error *err)
{
    return job_each(job, count, input_is_sequential(input), verify_block,
                    &(struct verification){blocks, input}, err);
}

bool table_copy_layout(struct table *table, const struct layout *from)
{
    struct arena *arena = &table->arena;
    struct layout *layout = &table->layout;
    const size_t fields = from->form.dialect.fields;
    memcpy(&layout->form, &from->form, sizeof layout->form);
    layout->types =
        from->types ? (void *)arena_copy(arena, from->types, fields * sizeof *from->types) : NULL;
    bool is_whole = (layout->headings = ARENA_NEW(arena, const char *, fields)) &&
                    (layout->types || !from->types);
    for (size_t field = 0; is_whole && field < fields; field++)
        is_whole = (layout->headings[field] = arena_string(arena, from->headings[field]));
    return is_whole;
}

int table_assume_spellings(struct table *table, const struct read_settings *read, struct error *err)
{
    uint32_t fields = table->layout.form.dialect.fields;
    table->clues = ARENA_NEW(&table->arena, clues, fields);
    if (!table->clues || !(table->spellings = ARENA_NEW(&table->arena, uint32_t, fields)))
        return fail_memory(err);
    spelling_settle(&table->layout, read, table->clues, table->spellings);
    return 0;
}
