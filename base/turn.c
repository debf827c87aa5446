#include "base/turn.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* The one ahead is usually less than a block from done, which is quicker than a sleep. */
#define SPIN (MILLISECOND / 10)

/* Whether the turn came before `until`, which is NULL for never. */
static bool sleep_for_turn(struct turn *turn, unsigned number, const struct timespec *until)
{
    bool is_late = false;
    turn->sleepers++;
    for (unsigned next; !is_late && (next = turn->next) != number;)
        is_late = syscall(SYS_futex, &turn->next, FUTEX_WAIT_BITSET_PRIVATE, next, until, NULL,
                          FUTEX_BITSET_MATCH_ANY) != 0 &&
                  errno == ETIMEDOUT;
    turn->sleepers--;
    return turn->next == number;
}

void turn_wait(struct turn *turn, uint64_t number, struct job *job)
{
    if (turn->next == (unsigned)number)
        return;
    int64_t started = clock_now();
    while (clock_now() < started + SPIN)
        if (turn->next == (unsigned)number)
            return;
    struct timespec until = timespec_of(started + JOB_GRACE);
    if (sleep_for_turn(turn, (unsigned)number, &until))
        return;
    job_leave(job);
    sleep_for_turn(turn, (unsigned)number, NULL);
    job_enter(job);
}

void turn_pass(struct turn *turn)
{
    turn->next++;
    if (turn->sleepers)
        syscall(SYS_futex, &turn->next, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
