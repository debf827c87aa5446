/* Turns an access into a record. */
#include "filters/access.h"

#include <semaphore.h>

#include "base/util.h"
#include "filters/query.h"

#define PURPOSE_KEY "purpose="

/* A query with a fault keeps the keys that came before it. */
static const char *purpose_in(struct arena *arena, const char *keys)
{
    struct query query = {0};
    struct error ignored;
    if (keys)
        query_parse(arena, keys, &query, &ignored);
    return query.purpose;
}

static const char *purpose_of_name(struct arena *arena, const char *name)
{
    const char *keys = strpbrk(name, "?@");
    if (!keys)
        return NULL;
    const char *purpose = purpose_in(arena, keys);
    for (const char *at = keys; !purpose && (at = strstr(at + 1, PURPOSE_KEY));)
        if (strchr("?@&", at[-1]))
            purpose =
                purpose_in(arena, arena_printf(arena, "%c%s", at[-1] == '&' ? *keys : at[-1], at));
    return purpose;
}

void access_log(struct engine *engine, const struct access *access, struct audit_waiter *waiter)
{
    if (!audit_is_on(engine->audit)) {
        if (waiter)
            waiter->done(waiter, NULL);
        return;
    }
    struct arena arena = {0};
    struct audit_record record = {
        .event = access->event,
        .uid = access->uid,
        .is_assumed = access->is_assumed,
        .view = arena_printf(&arena, "%s%s%s", access->folder, *access->folder ? "/" : "",
                             access->name),
        .purpose =
            access->view ? view_purpose(access->view) : purpose_of_name(&arena, access->name),
        .code = access->code,
    };
    if (record.view)
        audit_add(engine->audit, &record, waiter);
    else
        audit_lose(engine->audit, waiter);
    arena_free(&arena);
}

struct sleeper {
    struct audit_waiter waiter;
    sem_t woken;
    struct error err;
};

static void wake(struct audit_waiter *waiter, const struct error *failure)
{
    struct sleeper *sleeper = CONTAINER_OF(waiter, struct sleeper, waiter);
    if (failure)
        sleeper->err = *failure;
    sem_post(&sleeper->woken);
}

int access_log_now(struct engine *engine, const struct access *access, struct job *job,
                   struct error *err)
{
    struct sleeper sleeper = {.waiter = {wake}};
    sem_init(&sleeper.woken, 0, 0);
    access_log(engine, access, &sleeper.waiter);
    if (sem_trywait(&sleeper.woken)) {
        job_leave(job);
        while (sem_wait(&sleeper.woken))
            continue;
        job_enter(job);
    }
    sem_destroy(&sleeper.woken);
    if (sleeper.err.code)
        *err = sleeper.err;
    return sleeper.err.code;
}
