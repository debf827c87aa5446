/* Turns an access into a record. */
#include "engine/access.h"

#include <semaphore.h>
#include <unistd.h>

#include "base/util.h"
#include "filters/usage.h"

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

static bool is_read(const struct access *access)
{
    return access->event == AUDIT_OPEN || access->event == AUDIT_COMPUTE ||
           access->event == AUDIT_STAT;
}

static int describe_read(const struct access *access, struct audit_record *record,
                         struct error *err)
{
    record->reads = audit_reads_hold(access->reads);
    if (!access->view)
        return 0;
    const struct request *request = view_request(access->view);
    record->auths = &request->target.auths;
    record->policy = &request->reader->policy_digest;
    return record->reads ? 0 : usage_of_request(request, &record->reads, err);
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
        .purpose = access->view ? request_purpose(&view_request(access->view)->target)
                                : purpose_of_name(&arena, access->name),
        .code = access->code,
        .program = access->program,
    };
    struct error ignored;
    if (record.view && !(is_read(access) && describe_read(access, &record, &ignored)))
        audit_add(engine->audit, &record, waiter);
    else
        audit_lose(engine->audit, waiter);
    audit_reads_release(record.reads);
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

static struct audit_waiter *lie_down(struct sleeper *sleeper)
{
    *sleeper = (struct sleeper){.waiter = {wake}};
    sem_init(&sleeper->woken, 0, 0);
    return &sleeper->waiter;
}

static int await_line(struct sleeper *sleeper, struct job *job, struct error *err)
{
    if (sem_trywait(&sleeper->woken)) {
        job_leave(job);
        while (sem_wait(&sleeper->woken))
            continue;
        job_enter(job);
    }
    sem_destroy(&sleeper->woken);
    if (sleeper->err.code)
        *err = sleeper->err;
    return sleeper->err.code;
}

int access_log_now(struct engine *engine, const struct access *access, struct job *job,
                   struct error *err)
{
    struct access whole = *access;
    bool must_ask = is_read(access) && access->view && !access->reads;
    whole.reads = must_ask ? view_reads(access->view, job) : audit_reads_hold(access->reads);
    struct sleeper sleeper;
    access_log(engine, &whole, lie_down(&sleeper));
    audit_reads_release(whole.reads);
    return await_line(&sleeper, job, err);
}

int access_log_more(const struct plan *plan, struct audit_reads *reads, struct job *job,
                    struct error *err)
{
    const struct reader *reader = plan->latest;
    struct audit_record record = {.event = AUDIT_OPEN,
                                  .uid = reader->uid,
                                  .is_assumed =
                                      plan->engine->assumes_users && reader->uid != geteuid(),
                                  .view = plan->request.path,
                                  .purpose = request_purpose(&plan->request.target),
                                  .auths = &plan->request.target.auths,
                                  .policy = &reader->policy_digest,
                                  .reads = reads};
    struct sleeper sleeper;
    audit_add(plan->engine->audit, &record, lie_down(&sleeper));
    return await_line(&sleeper, job, err);
}
