/* The scheduler, on a clock that the tests move by hand. */
#include <criterion/criterion.h>

#include "base/runqueue.h"
#include "base/util.h"

#define BLOCK (MILLISECOND / 2)

struct worker {
    struct runner runner;
    struct job job;
    int64_t ran, left_at, longest_wait;
};

/* A core, which looks to the queue after each block. */
struct core {
    struct worker *holder;
    struct tenure tenure;
};

static struct runqueue queue;
static struct worker workers[64];
static struct core cores[2];
static size_t worker_count;
static int64_t now;

static void setup(void)
{
    runqueue_init(&queue);
    now = SECOND;
}

TestSuite(runqueue, .init = setup);

/* Work that never ends. Its deadline is `within` from now, or none for 0. */
static struct worker *arrive(uid_t user, int64_t within)
{
    struct worker *worker = &workers[worker_count++];
    *worker = (struct worker){.runner.job = &worker->job,
                              .job = {.user = user, .deadline = within ? now + within : 0},
                              .left_at = now};
    runqueue_add(&queue, &worker->runner, now);
    return worker;
}

static struct worker *take(struct core *core)
{
    struct worker *next =
        CONTAINER_OF(runqueue_take(&queue, now, &core->tenure), struct worker, runner);
    next->longest_wait = MAX(next->longest_wait, now - next->left_at);
    return core->holder = next;
}

static bool is_displaced(const struct core *core)
{
    return runqueue_displaces(&queue, &core->holder->job, &core->tenure, now);
}

static void run(size_t core_count, int64_t duration)
{
    for (int64_t end = now + duration; now < end; now += BLOCK) {
        for (struct core *core = cores; core < cores + core_count; core++) {
            if (core->holder && is_displaced(core)) {
                runqueue_charge(&queue, &core->tenure, now);
                runqueue_add(&queue, &core->holder->runner, now);
                core->holder->left_at = now;
                core->holder = NULL;
            }
            if (core->holder || (queue.count && take(core)))
                core->holder->ran += BLOCK;
        }
    }
}

static int64_t time_of(uid_t user)
{
    int64_t total = 0;
    for (size_t i = 0; i < worker_count; i++)
        total += workers[i].job.user == user ? workers[i].ran : 0;
    return total;
}

static void expect_near(int64_t got, int64_t wanted, int64_t margin)
{
    cr_assert(got >= wanted - margin && got <= wanted + margin, "%lld ns, not about %lld",
              (long long)got, (long long)wanted);
}

Test(runqueue, the_nearest_deadline_goes_first_and_equals_in_the_order_of_asking)
{
    const int64_t seconds[] = {0, 3, 1, 0, 2, 1};
    const size_t order[] = {2, 5, 4, 1, 0, 3};
    for (size_t i = 0; i < COUNT_OF(seconds); i++)
        arrive(1, seconds[i] * SECOND);
    for (size_t i = 0; i < COUNT_OF(order); i++)
        cr_assert_eq(take(cores), &workers[order[i]], "place %zu", i);
    cr_assert(queue.count == 0 && queue.nearest == NO_DEADLINE);
}

Test(runqueue, only_a_nearer_deadline_takes_a_core_at_once)
{
    arrive(1, 0);
    take(cores);
    arrive(2, 0);
    cr_assert_not(is_displaced(cores));
    struct worker *urgent = arrive(2, 2 * SECOND);
    cr_assert(is_displaced(cores));
    cr_assert_eq(take(cores), urgent);
    arrive(3, 2 * SECOND);
    arrive(3, 3 * SECOND);
    now += 2 * RUNQUEUE_QUANTUM;
    cr_assert_not(is_displaced(cores));
    arrive(3, SECOND);
    cr_assert(is_displaced(cores));
}

Test(runqueue, users_share_alike_however_many_reads_they_start)
{
    for (int i = 0; i < 40; i++)
        arrive(1, 0);
    for (int i = 0; i < 3; i++)
        arrive(2, 0);
    arrive(3, 0);
    run(2, 3 * SECOND);
    for (uid_t user = 1; user <= 3; user++)
        expect_near(time_of(user), 2 * SECOND, 4 * RUNQUEUE_QUANTUM);
    for (int i = 0; i < 40; i++)
        expect_near(workers[i].ran, 2 * SECOND / 40, 2 * RUNQUEUE_QUANTUM);
}

Test(runqueue, nobody_starves_beside_endless_work_with_deadlines)
{
    for (int i = 0; i < 4; i++)
        arrive(1, SECOND);
    struct worker *patient[] = {arrive(1, 0), arrive(2, 0), arrive(3, 0)};
    run(2, 10 * SECOND);
    cr_assert_gt(time_of(1), 19 * SECOND);
    for (size_t i = 0; i < COUNT_OF(patient); i++) {
        cr_assert_geq(patient[i]->ran, 100 * MILLISECOND);
        cr_assert_leq(patient[i]->longest_wait, 4 * RUNQUEUE_HUNGER);
    }
}

Test(runqueue, a_turn_ahead_of_a_deadline_lasts_one_quantum_even_if_it_is_lent_one)
{
    struct worker *patient = arrive(1, 0);
    arrive(2, SECOND);
    now += RUNQUEUE_HUNGER;
    cr_assert_eq(take(cores), patient);
    cr_assert_not(is_displaced(cores));
    now += RUNQUEUE_QUANTUM;
    cr_assert(is_displaced(cores));
    patient->job.lent_deadline = now + 5 * SECOND;
    cr_assert(is_displaced(cores));
}

Test(runqueue, a_newcomer_goes_next_and_has_saved_nothing_up)
{
    for (int i = 0; i < 8; i++)
        arrive(1, 0);
    run(1, 5 * SECOND);
    struct worker *newcomer = arrive(2, 0);
    run(1, SECOND);
    cr_assert_leq(newcomer->longest_wait, 2 * RUNQUEUE_QUANTUM);
    expect_near(newcomer->ran, SECOND / 2, 2 * RUNQUEUE_QUANTUM);
}

Test(runqueue, one_who_had_the_core_alone_is_not_shut_out_for_it)
{
    struct worker *first = arrive(1, 0);
    run(1, 5 * SECOND);
    struct worker *second = arrive(2, 0);
    run(1, SECOND);
    cr_assert_leq(first->longest_wait, RUNQUEUE_HUNGER + 2 * RUNQUEUE_QUANTUM);
    expect_near(second->ran, SECOND / 2, RUNQUEUE_HUNGER);
}

Test(runqueue, a_lent_deadline_counts_until_it_is_taken_back)
{
    struct worker *holder = arrive(1, 2 * SECOND);
    take(cores);
    struct worker *other = arrive(2, 3 * SECOND), *borrower = arrive(3, 0);
    borrower->job.lent_deadline = now + SECOND;
    runqueue_review(&queue, now);
    cr_assert(cores->holder == holder && is_displaced(cores));
    cr_assert_eq(take(cores), borrower);
    cr_assert_not(is_displaced(cores));
    borrower->job.lent_deadline = 0;
    cr_assert(is_displaced(cores));
    cr_assert_eq(take(cores), other);
}

static void arrive_reserved(uid_t user, int64_t within, unsigned reservations)
{
    struct worker *worker = arrive(user, within);
    runqueue_remove(&queue, &worker->runner);
    worker->job.reservations = reservations;
    runqueue_add(&queue, &worker->runner, now);
}

Test(runqueue, a_reservation_comes_on_top_of_a_fair_part_of_the_rest)
{
    runqueue_reserve(&queue, (unsigned[]){500}, 1);
    for (uid_t user = 1; user <= 10; user++)
        for (int i = 0; i < 2; i++)
            arrive_reserved(user, 0, user == 1);
    run(2, 5 * SECOND);
    expect_near(time_of(1), 5500 * MILLISECOND, 100 * MILLISECOND);
    for (uid_t user = 2; user <= 10; user++)
        expect_near(time_of(user), 500 * MILLISECOND, 50 * MILLISECOND);
}

Test(runqueue, a_share_that_is_not_wanted_goes_to_the_others_and_is_not_saved_up)
{
    runqueue_reserve(&queue, (unsigned[]){600, 300}, 2);
    arrive(1, 0);
    run(1, SECOND);
    cr_assert_eq(time_of(1), SECOND);
    arrive_reserved(2, 0, 2);
    run(1, SECOND);
    expect_near(time_of(2), 875 * MILLISECOND, 60 * MILLISECOND);
}

Test(runqueue, deadlines_come_first_only_within_a_share)
{
    runqueue_reserve(&queue, (unsigned[]){300, 300}, 2);
    for (int i = 0; i < 2; i++) {
        arrive(1, 3600 * SECOND);
        arrive_reserved(2, 0, 1);
        arrive_reserved(3, 60 * SECOND, 2);
    }
    run(2, 5 * SECOND);
    expect_near(time_of(1), 4 * SECOND, 300 * MILLISECOND);
    cr_assert_geq(time_of(2), 2950 * MILLISECOND);
    expect_near(time_of(3), 3 * SECOND, 300 * MILLISECOND);
}

Test(runqueue, a_short_deadline_runs_ahead_of_its_small_share)
{
    runqueue_reserve(&queue, (unsigned[]){100}, 1);
    arrive(1, 0);
    run(1, SECOND);
    arrive_reserved(2, SECOND, 1);
    run(1, RUNQUEUE_ADVANCE * 4 / 5);
    cr_assert_eq(time_of(2), RUNQUEUE_ADVANCE * 4 / 5);
}
