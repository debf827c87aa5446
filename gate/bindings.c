/* A policy's rules, compiled for a table's headings. There may be thousands, and they depend on no
 * reader. So all scans under the same settings and headings share one copy, for as long as any of
 * them lasts. It is charged to the user who needed it first. */
#include <stdlib.h>

#include "gate/opened.h"

struct shared_binding {
    LIST_ENTRY(shared_binding) link;
    struct engine *engine;
    struct digest name;
    size_t users;
    struct share *payer;
    struct arena arena;
    struct label_sources sources;
};

/* With a new user; or NULL. */
static struct shared_binding *take(struct engine *engine, const struct digest *name)
{
    pthread_mutex_lock(&engine->bindings_lock);
    struct shared_binding *binding = LIST_FIRST(&engine->bindings);
    while (binding && !digest_equal(&binding->name, name))
        binding = LIST_NEXT(binding, link);
    if (binding)
        binding->users++;
    pthread_mutex_unlock(&engine->bindings_lock);
    return binding;
}

static void release(void *object)
{
    struct shared_binding *binding = object;
    struct engine *engine = binding->engine;
    pthread_mutex_lock(&engine->bindings_lock);
    bool is_last = --binding->users == 0;
    if (is_last)
        LIST_REMOVE(binding, link);
    pthread_mutex_unlock(&engine->bindings_lock);
    if (!is_last)
        return;
    budget_give(&binding->payer->buffers, binding->arena.size);
    arena_free(&binding->arena);
    free(binding);
}

/* Compiling is done outside the lock, so another job may be done first. */
static int make(struct shared_binding blank, struct headings headings,
                const struct table_spec *spec, struct shared_binding **made, struct error *err)
{
    struct shared_binding *binding = malloc(sizeof *binding);
    if (!binding)
        return fail_memory(err);
    *binding = blank;
    int rc = label_sources_bind(&binding->sources, &binding->arena, headings, spec, err);
    if (rc || (*made = take(blank.engine, &blank.name)) ||
        (rc = share_take_buffers(blank.payer, binding->arena.size, err))) {
        arena_free(&binding->arena);
        free(binding);
        return rc;
    }
    pthread_mutex_lock(&blank.engine->bindings_lock);
    LIST_INSERT_HEAD(&blank.engine->bindings, binding, link);
    pthread_mutex_unlock(&blank.engine->bindings_lock);
    *made = binding;
    return 0;
}

int opened_bind(const struct opened *opened, const struct table_entry *entry, uid_t user,
                struct arena *arena, const struct label_sources **sources, struct error *err)
{
    struct engine *engine = opened->engine;
    struct headings headings = layout_headings(&opened->table->layout);
    struct digester digester;
    digest_begin(&digester);
    digest_add(&digester, &entry->settings, sizeof entry->settings);
    for (uint32_t field = 0; field < headings.count; field++)
        digest_add_string(&digester, headings.names[field]);
    digest_add_number(&digester, headings.are_nested);
    digest_add(&digester, headings.types,
               headings.types ? headings.count * sizeof *headings.types : 0);
    digest_add_number(&digester, entry->spec.partition_count);
    for (size_t i = 0; i < entry->spec.partition_count; i++)
        digest_add_string(&digester, entry->spec.partitions[i].name);
    struct shared_binding blank = {.engine = engine,
                                   .name = digest_end(&digester),
                                   .users = 1,
                                   .payer = engine_share(engine, user)};
    struct shared_binding *binding = take(engine, &blank.name);
    int rc = binding ? 0 : make(blank, headings, &entry->spec, &binding, err);
    if (rc)
        return rc;
    *sources = &binding->sources;
    return arena_defer(arena, release, binding, err);
}
