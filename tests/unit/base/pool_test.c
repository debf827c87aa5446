/* The worker pool. Tests wait for events, never for a length of time; a hang is the failure. */
#include <criterion/criterion.h>
#include <semaphore.h>

#include "base/pool.h"
#include "base/turn.h"

TestSuite(pool, .timeout = 120);

static struct job open_job(unsigned cores)
{
    struct pool *pool;
    struct error err;
    cr_assert_eq(pool_open(cores, &pool, &err), 0, "%s", err.message);
    return (struct job){.pool = pool};
}

static void start(struct job *job, void (*work)(void *), void *argument)
{
    struct error err;
    cr_assert_eq(job_start(job, work, argument, &err), 0, "%s", err.message);
}

static void add_one(void *counter)
{
    ++*(atomic_uint *)counter;
}

Test(pool, closing_waits_for_all_work_even_if_cancelled)
{
    struct job job = open_job(3);
    struct error err;
    atomic_uint done = 0;
    cr_assert_eq(job_check(&job, &err), 0);
    job.cancelled = true;
    cr_assert_eq(job_check(&job, &err), ECANCELED);
    for (int i = 0; i < 500; i++)
        start(&job, add_one, &done);
    pool_close(job.pool);
    cr_assert_eq(done, 500);
}

enum { STEPS = 20000 };

struct tally {
    struct job *job;
    atomic_uint next, dirty;
    atomic_uchar taken[STEPS];
};

static bool tally_step(void *context, struct arena *scratch)
{
    struct tally *tally = context;
    unsigned step = tally->next++;
    if (step >= STEPS)
        return false;
    tally->taken[step]++;
    tally->dirty += scratch->cleanups != NULL;
    static atomic_uint released;
    struct error err;
    return arena_defer(scratch, add_one, &released, &err) == 0;
}

static void spread_tally(void *context)
{
    job_spread(((struct tally *)context)->job, tally_step, context);
}

Test(pool, jobs_that_spread_at_once_take_each_step_once)
{
    static struct tally tallies[6];
    struct job job = open_job(4);
    for (int i = 0; i < 6; i++) {
        tallies[i].job = &job;
        start(&job, spread_tally, &tallies[i]);
    }
    pool_close(job.pool);
    unsigned wrong = 0;
    for (int i = 0; i < 6; i++)
        for (int step = 0; step < STEPS; step++)
            wrong += tallies[i].taken[step] != 1 || tallies[i].dirty;
    cr_assert_eq(wrong, 0);
}

static bool until_three_threads(void *threads, struct arena *scratch)
{
    (void)scratch;
    static _Thread_local bool counted;
    *(atomic_uint *)threads += !counted;
    counted = true;
    return *(atomic_uint *)threads < 3;
}

Test(pool, long_work_reaches_every_core)
{
    struct job job = open_job(3);
    atomic_uint threads = 0;
    job_enter(&job);
    job_spread(&job, until_three_threads, &threads);
    job_leave(&job);
    pool_close(job.pool);
    cr_assert_geq(threads, 3);
}

static bool until_counted(void *counter, struct arena *scratch)
{
    (void)scratch;
    return *(atomic_uint *)counter == 0;
}

Test(pool, long_work_lets_other_work_run)
{
    struct job job = open_job(1);
    struct error err;
    atomic_uint first = 0, second = 0;
    job_enter(&job);
    start(&job, add_one, &first);
    job_spread(&job, until_counted, &first);
    start(&job, add_one, &second);
    while (!second && job_yield(&job, &err) == 0)
        continue;
    job_leave(&job);
    pool_close(job.pool);
    cr_assert(first == 1 && second == 1);
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

Test(pool, stuck_work_holds_up_nobody)
{
    struct job job = open_job(1);
    sem_t ran;
    sem_init(&ran, 0, 0);
    job_enter(&job);
    start(&job, post, &ran);
    cr_assert_eq(sem_wait(&ran), 0);
    job_leave(&job);
    pool_close(job.pool);
}

Test(pool, deadlines_only_come_nearer_and_loans_are_passed_on)
{
    struct job job = open_job(1), middle = {.pool = job.pool}, waiter = {.pool = job.pool};
    job_lend(&job, &waiter);
    cr_assert_eq(job.lent_deadline, 0);
    const int64_t asked[] = {30, 20, 0, 40};
    for (int i = 0; i < 4; i++)
        job_hurry(&waiter, asked[i]);
    cr_assert_eq(waiter.deadline, 20);
    job_hurry(&middle, 50);
    job_lend(&middle, &waiter);
    job_lend(&job, &middle);
    job_lend(&middle, NULL);
    job_lend(&job, &middle);
    cr_assert(job.lent_deadline == 20 && job.deadline == 0 && middle.lent_deadline == 0);
    pool_close(job.pool);
}

struct relay {
    struct job *job;
    struct turn turn;
    atomic_uint next;
    unsigned passed, out_of_order;
};

/* Now and then it leaves its core for longer than those behind it keep theirs. */
static bool relay_step(void *context, struct arena *scratch)
{
    (void)scratch;
    struct relay *relay = context;
    unsigned number = relay->next++;
    if (number >= 40)
        return false;
    turn_wait(&relay->turn, number, relay->job);
    if (number % 4 == 3) {
        struct timespec nap = timespec_of(2 * JOB_GRACE);
        job_leave(relay->job);
        nanosleep(&nap, NULL);
        job_enter(relay->job);
    }
    relay->out_of_order += relay->passed++ != number;
    turn_pass(&relay->turn);
    return true;
}

static void spread_relay(void *context)
{
    job_spread(((struct relay *)context)->job, relay_step, context);
}

Test(pool, work_that_leaves_its_core_during_its_turn_stays_in_order)
{
    static struct relay relays[4];
    struct job job = open_job(3);
    for (int i = 0; i < 4; i++) {
        relays[i].job = &job;
        start(&job, spread_relay, &relays[i]);
    }
    pool_close(job.pool);
    for (int i = 0; i < 4; i++)
        cr_assert(relays[i].passed == 40 && relays[i].out_of_order == 0);
}
