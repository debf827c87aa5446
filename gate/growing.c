/* Keeps the tables of a growing file beneath the gate; index/growth.c finds their rows. */
#include <stdlib.h>

#include "gate/opened.h"
#include "index/growth.h"

/* A smaller file is read before its index could help. */
enum { WORTH_AN_INDEX = 1 << 20 };

struct growing {
    struct engine *engine;
    const struct table_entry *entry;
    struct input input;
    struct growth growth;
    struct table *indexed; /* to be given next; or NULL */
};

struct growing *growing_new(struct engine *engine, uid_t user)
{
    struct growing *growing = calloc(1, sizeof *growing);
    if (growing)
        *growing = (struct growing){.engine = engine, .input = source_input(engine, user, -1)};
    return growing;
}

static void drop_index(struct growing *growing)
{
    table_release(growing->indexed);
    growing->indexed = NULL;
}

void growing_rewind(struct growing *growing)
{
    drop_index(growing);
    growth_end(&growing->growth);
}

void growing_free(struct growing *growing)
{
    if (!growing)
        return;
    growing_rewind(growing);
    input_end(&growing->input);
    free(growing);
}

void growing_attach(struct growing *growing, const struct table_entry *entry, int fd)
{
    growing->entry = entry;
    growing->input.fd = fd;
    growing->growth.request = (struct table_request){
        .path = entry->path, .file = entry->file, .input = &growing->input, .spec = &entry->spec};
}

bool growing_may_have_more(const struct growing *growing, const struct stamp *stamp)
{
    return growing->growth.has_more || !stamp_equal(&growing->growth.stamp, stamp);
}

int growing_look(struct growing *growing, bool *is_at_top, struct error *err)
{
    drop_index(growing);
    int rc = growth_look(&growing->growth, err);
    *is_at_top = !growing->growth.known;
    return rc;
}

int growing_use_index(struct growing *growing, struct job *job, bool *will, struct error *err)
{
    *will = false;
    if (growing->growth.known || growing->growth.stamp.size < WORTH_AN_INDEX)
        return 0;
    struct table *table;
    int rc = opened_index(growing->engine, growing->entry, &growing->input, job, &table, err);
    if ((*will = !rc))
        growing->indexed = table;
    return rc == EIO || rc == SOURCE_CHANGED ? 0 : rc; /* the steps find any fault again */
}

int growing_next(struct growing *growing, bool is_last, struct arena *arena, struct job *job,
                 const struct opened **made, struct error *err)
{
    *made = NULL;
    struct table *table = NULL;
    uint64_t blocks = 0;
    int rc = growing->indexed ? growth_adopt(&growing->growth, growing->indexed, &blocks, err) : 0;
    if (!rc && blocks)
        table = table_hold(growing->indexed);
    drop_index(growing);
    if (!rc && !table)
        rc = growth_step(&growing->growth, is_last, job, &table, err);
    if (rc || !table || (rc = table_release_with(table, arena, err)))
        return rc;
    struct opened *opened = ARENA_NEW(arena, struct opened, 1);
    if (!(*made = opened))
        return fail_memory(err);
    *opened = (struct opened){growing->engine, growing->input, table,
                              blocks ? blocks : table->facts.block_count, .is_stretch = true};
    return 0;
}
