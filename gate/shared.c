#include "gate/shared.h"

#include "formats/decoder.h"
#include "index/purge.h"
#include "index/record_index.h"
#include "index/store.h"
#include "index/table_cache.h"

static void log_for_store(void *engine, const char *topic, const char *message)
{
    engine_log(engine, topic, message);
}

static void close_removed(void *context)
{
    struct engine *engine = context;
    table_cache_forget(engine->table_cache, NULL);
    record_cache_drop_removed(site_records(engine->site), engine->store);
}

/* The cached results that hold buffers are those that keep their tables open. */
static bool drop_result(void *context)
{
    const struct budget *buffers = &((struct engine *)context)->buffers;
    return buffers->reclaim && buffers->reclaim(buffers->context, buffers);
}

int engine_open_index(struct engine *engine, struct error *err)
{
    store_set_host(engine->store, (struct store_host){engine->memory.limit / 8, log_for_store,
                                                      close_removed, drop_result, engine});
    decoder_forget(engine->memory.limit / 8);
    pthread_mutex_init(&engine->bindings_lock, NULL);
    int rc = table_cache_open(engine->store, &engine->table_cache, err);
    return rc ? rc : purge_open(engine->store, engine->memory.limit / 2, &engine->purge, err);
}

void engine_close_index(struct engine *engine)
{
    purge_close(engine->purge);
    table_cache_close(engine->table_cache);
}

void engine_forget(struct engine *engine)
{
    purge_run(engine->purge);
    close_removed(engine);
    decoder_forget(engine->memory.limit / 8);
}

int engine_recall(struct engine *engine, const struct costly *costly, struct job *job,
                  struct error *err)
{
    struct claim claim = {.name = costly->name};
    int rc = table_cache_claim(engine->table_cache, &claim, job, err);
    if (rc)
        return rc;
    struct buf origin = {0};
    if (!memo_recall(engine->store, &costly->name, costly->value, costly->size) &&
        !(rc = costly->work_out(costly->context, &origin, err)))
        memo_keep(engine->store, &costly->name, &origin, costly->value, costly->size);
    buf_free(&origin);
    table_cache_unclaim(engine->table_cache, &claim);
    return rc;
}

int engine_records(struct engine *engine, const struct record_source *source, struct job *job,
                   struct record_index **index, struct error *err)
{
    struct record_cache *cache = site_records(engine->site);
    if ((*index = record_cache_find(cache, source, &(struct stamp){0})))
        return 0;
    struct claim claim = {.name = source->name};
    int rc = table_cache_claim(engine->table_cache, &claim, job, err);
    if (rc)
        return rc;
    rc = record_cache_get(cache, source, &engine_share(engine, job->user)->disk, job, index, err);
    table_cache_unclaim(engine->table_cache, &claim);
    return rc;
}

void engine_log(const struct engine *engine, const char *topic, const char *message)
{
    if (engine->log)
        engine->log(topic, message);
}

struct share *engine_share(struct engine *engine, uid_t user)
{
    return &engine->shares[user % SHARES_OF_USERS];
}

int share_take_files(struct share *share, uint64_t count, struct error *err)
{
    if (budget_take(&share->files, count))
        return 0;
    return fail(err, E2BIG, "too many views are open at once; close some, or raise --memory");
}

int share_take_buffers(struct share *share, uint64_t bytes, struct error *err)
{
    if (budget_take(&share->buffers, bytes))
        return 0;
    return fail(err, E2BIG, "your open files hold too much memory; close some, or raise --memory");
}

int share_spill(struct share *share, struct spill **spill, const struct buf *bytes,
                uint64_t *offset, struct error *err)
{
    if (!*spill && share_take_files(share, 1, err))
        return err->code;
    int rc = spill_add(&share->disk, spill, bytes->data, bytes->len, offset, err);
    budget_give(&share->files, !*spill);
    return rc;
}

void engine_job(struct engine *engine, uid_t user, struct job *job)
{
    *job = (struct job){.pool = engine->pool,
                        .memory = &engine_share(engine, user)->memory,
                        .metrics = &engine->metrics,
                        .user = user,
                        .reservations = site_reservations(engine->site, user)};
}
