#include "fs/janitor.h"

#include <semaphore.h>
#include <stdlib.h>

#include "base/thread.h"

#define INTERVAL (30 * SECOND)

struct janitor {
    struct engine *engine;
    struct cache *cache;
    pthread_t thread;
    sem_t closing;
};

static void *run(void *argument)
{
    struct janitor *janitor = argument;
    for (;;) {
        struct timespec due = timespec_of(clock_now() + INTERVAL);
        if (sem_clockwait(&janitor->closing, CLOCK_MONOTONIC, &due) == 0)
            return NULL;
        cache_drop_outdated(janitor->cache);
        engine_forget(janitor->engine);
    }
}

int janitor_open(struct engine *engine, struct cache *cache, struct janitor **janitor,
                 struct error *err)
{
    struct janitor *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct janitor){.engine = engine, .cache = cache};
    sem_init(&made->closing, 0, 0);
    engine_forget(engine);
    int code = thread_start_masked(&made->thread, run, made);
    if (code) {
        free(made);
        return fail(err, code, "cannot start a thread");
    }
    *janitor = made;
    return 0;
}

void janitor_close(struct janitor *janitor)
{
    if (!janitor)
        return;
    sem_post(&janitor->closing);
    pthread_join(janitor->thread, NULL);
    sem_destroy(&janitor->closing);
    free(janitor);
}
