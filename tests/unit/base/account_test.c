/* Work that cannot spill gets its memory, however much of the budget others have. */
#include "base/account.h"

#include <criterion/criterion.h>

enum { LIMIT = 8 << 20, JOBS = 8, PARTS = 4 };

static struct budget memory = {.limit = LIMIT};
static struct pool *pool;
static atomic_int holding, most_holding, finished;

static void open_pool(void)
{
    struct error err;
    cr_assert_eq(pool_open(4, &pool, &err), 0);
}

TestSuite(account, .init = open_pool, .timeout = 120);

static void grow(void *job)
{
    struct account account = {&memory, job, .used = 0};
    struct error err;
    for (int part = 0; part < PARTS; part++) {
        cr_assert(account_charge(&account, LIMIT / 2 / PARTS));
        if (part == 0 && ++holding > 1)
            most_holding = holding;
        job_yield(job, &err);
    }
    holding--;
    account_close(&account);
    finished++;
}

Test(account, all_get_their_turn_when_the_budget_has_nothing_left)
{
    static struct job jobs[JOBS];
    struct error err;
    cr_assert(budget_take(&memory, LIMIT));
    for (int i = 0; i < JOBS; i++) {
        jobs[i] = (struct job){.pool = pool, .memory = &memory, .user = (uid_t)i};
        cr_assert_eq(job_start(&jobs[i], grow, &jobs[i], &err), 0);
    }
    pool_close(pool);
    cr_expect_eq(finished, JOBS);
    cr_expect_eq(most_holding, 0, "several borrowed at once");
    cr_expect_eq(memory.used, LIMIT);
}

Test(account, is_refused_what_no_wait_would_bring)
{
    struct job job = {.pool = pool, .memory = &memory};
    struct account first = {&memory, &job, .used = 0}, second = first;
    job_enter(&job);
    cr_expect_not(account_charge(&first, LIMIT + 1));
    account_close(&first);
    cr_assert(budget_take(&memory, LIMIT));
    cr_expect(account_charge(&first, LIMIT / 2));
    cr_expect_not(account_charge(&second, 1), "an idle account has the loan");
    account_close(&second);
    account_close(&first);
    cr_expect(account_charge(&second, 1));
    account_close(&second);
    job_leave(&job);
    pool_close(pool);
}
