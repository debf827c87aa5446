#include "base/account.h"

#include <unistd.h>

#include "base/util.h"

enum { STEP = 64 << 10, POLL_MICROSECONDS = 10000, IDLE_POLLS = 100, MOST_POLLS = 6000 };

static struct budget *whole_of(const struct account *account)
{
    return account->budget->whole ? account->budget->whole : account->budget;
}

static bool draw(struct account *account, size_t bytes)
{
    struct budget *whole = whole_of(account);
    if (account->borrowed && budget_take(account->budget, account->borrowed)) {
        account->borrowed = 0;
        whole->has_lent = false;
    }
    if (!budget_take(account->budget, bytes)) {
        if (account->borrowed + bytes > whole->limit / 2 ||
            (!account->borrowed && atomic_exchange(&whole->has_lent, true)))
            return false;
        account->borrowed += bytes;
    }
    account->drawn += bytes;
    return true;
}

/* Once no job has run for a second, none is going to give memory back. A busy mount is given a
 * minute. */
static bool draw_in_turn(struct account *account, size_t bytes)
{
    struct job *job = account->job;
    struct error ignored;
    bool has_drawn = false;
    job_leave(job);
    for (int idle = 0, polls = 0;
         !has_drawn && idle < IDLE_POLLS && polls < MOST_POLLS && !job_check(job, &ignored);
         polls++) {
        usleep(POLL_MICROSECONDS);
        idle = pool_is_idle(job->pool) ? idle + 1 : 0;
        has_drawn = draw(account, bytes);
    }
    job_enter(job);
    return has_drawn;
}

static size_t next_draw(const struct account *account)
{
    return MAX(account->used - account->drawn, STEP);
}

bool account_is_too_large(const struct account *account)
{
    return account->drawn + next_draw(account) > account->budget->limit - account->budget->reserve;
}

bool account_charge(struct account *account, size_t bytes)
{
    account->used += bytes;
    if (account->used <= account->drawn)
        return true;
    return !account_is_too_large(account) &&
           (draw(account, next_draw(account)) || draw_in_turn(account, next_draw(account)));
}

static void give_back(struct account *account, size_t bytes)
{
    size_t repaid = MIN(bytes, account->borrowed);
    if (repaid && !(account->borrowed -= repaid))
        whole_of(account)->has_lent = false;
    budget_give(account->budget, bytes - repaid);
    account->drawn -= bytes;
}

void account_refund(struct account *account, size_t bytes)
{
    account->used -= bytes;
    if (account->drawn > account->used + 2 * (size_t)STEP)
        give_back(account, account->drawn - account->used - STEP);
}

void account_close(struct account *account)
{
    give_back(account, account->drawn);
    account->used = 0;
}
