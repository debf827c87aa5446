#include "base/turn.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* The one ahead is usually less than a block from done, which is quicker than a sleep. */
#define SPIN (MILLISECOND / 10)

void turn_wait(struct turn *turn, uint64_t number)
{
    if (turn->next == (unsigned)number)
        return;
    int64_t sleep_at = clock_now() + SPIN;
    for (unsigned next; (next = turn->next) != (unsigned)number;) {
        if (clock_now() < sleep_at)
            continue;
        turn->sleepers++;
        syscall(SYS_futex, &turn->next, FUTEX_WAIT_PRIVATE, next, NULL, NULL, 0);
        turn->sleepers--;
    }
}

void turn_pass(struct turn *turn)
{
    turn->next++;
    if (turn->sleepers)
        syscall(SYS_futex, &turn->next, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
