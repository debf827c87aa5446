#include "gate/shared.h"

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

void engine_job(struct engine *engine, uid_t user, struct job *job)
{
    *job = (struct job){.pool = engine->pool,
                        .memory = &engine_share(engine, user)->memory,
                        .metrics = &engine->metrics,
                        .user = user};
}
