/* Large steps take turns, so that together they stay within the memory budget. */
#include <criterion/criterion.h>
#include <sched.h>

#include "base/pool.h"

enum { JOBS = 6, STEPS = 40, STEP_BYTES = 2 * ARENA_LARGE };

static atomic_int running, most_running, finished;

struct worker {
    struct job job;
    atomic_int steps;
};

static bool large_step(void *context, struct arena *scratch)
{
    struct worker *worker = context;
    if (worker->steps++ >= STEPS)
        return false;
    cr_assert_not_null(arena_alloc(scratch, STEP_BYTES));
    int now = ++running;
    for (int most = most_running; most < now;)
        atomic_compare_exchange_weak(&most_running, &most, now);
    sched_yield();
    running--;
    finished++;
    return true;
}

static void work(void *context)
{
    job_spread(&((struct worker *)context)->job, large_step, context);
}

Test(room, steps_that_do_not_fit_together_all_run_one_at_a_time, .timeout = 120)
{
    static struct worker workers[JOBS];
    struct budget memory = {.limit = STEP_BYTES};
    struct pool *pool;
    struct error err;
    cr_assert_eq(pool_open(4, &pool, &err), 0);
    for (int i = 0; i < JOBS; i++) {
        workers[i].job = (struct job){.pool = pool, .memory = &memory, .user = (uid_t)i};
        cr_assert_eq(job_start(&workers[i].job, work, &workers[i], &err), 0);
    }
    pool_close(pool);
    cr_assert_eq(finished, JOBS * STEPS);
    cr_assert_eq(most_running, 1);
}
