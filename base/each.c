#include "base/each.h"

struct each {
    struct job *job;
    uint64_t count;
    each_body *body;
    void *context;
    atomic_ullong next;
    atomic_bool failed;
    struct error *err;
};

static bool step(void *context, struct arena *scratch)
{
    struct each *each = context;
    uint64_t number = each->next++;
    if (number >= each->count)
        return false;
    struct error err;
    if (!job_check(each->job, &err) && !each->body(each->context, number, scratch, &err))
        return true;
    if (!atomic_exchange(&each->failed, true))
        *each->err = err;
    return false;
}

int job_each(struct job *job, uint64_t count, bool in_order, each_body *body, void *context,
             struct error *err)
{
    struct each each = {.job = job, .count = count, .body = body, .context = context, .err = err};
    if (in_order) {
        struct arena scratch = job_scratch(job);
        for (struct error ignored; step(&each, &scratch); job_yield(job, &ignored))
            arena_reset(&scratch);
        arena_free(&scratch);
    } else {
        job_spread(job, step, &each);
    }
    return each.failed ? err->code : 0;
}
