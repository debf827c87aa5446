/* Threads, and the cores that they share.
 *
 * A job is straight-line code on a thread of its own. It may compute only while it holds one of
 * the pool's cores, and offers that core to others between blocks, so a slow job holds up nobody.
 * While cores are free, job_spread() lends it more threads. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/budget.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/metrics.h"

/* How long a thread keeps its core while it waits for another of its job. After that, the other
 * may well be in line for this very core. */
#define JOB_GRACE (2 * MILLISECOND)

enum { MOST_RESERVATIONS = 16, WHOLE_SHARE = 1000 };

struct pool;

/* Whose work this is, and what it may draw on. It owns nothing. */
struct job {
    struct pool *pool;
    struct budget *memory;
    struct metrics *metrics;
    uid_t user;
    unsigned reservations; /* a bit for each of pool_reserve()'s that is its user's */
    /* By clock_now(); 0 for none. They order the work. Change them only with job_hurry(),
     * job_relax() and job_lend(), once the job has started. */
    atomic_llong deadline, lent_deadline;
    bool expires;          /* at its deadline, job_check() gives ETIME */
    atomic_bool cancelled; /* any thread may set it */
    /* The pool's own: the room that its large steps have now, and that the latest one needed. */
    uint64_t room;
    atomic_ullong room_lately;
};

int pool_open(unsigned cores, struct pool **pool, struct error *err);
/* Waits for all work that was started. */
void pool_close(struct pool *pool);
/* Sets aside these parts of WHOLE_SHARE, which add up to less, for the jobs that have their bits.
 */
void pool_reserve(struct pool *pool, const unsigned *parts, unsigned count);
/* How many wait for a core. */
unsigned pool_depth(const struct pool *pool);
unsigned pool_cores(const struct pool *pool);
/* Whether no job holds a core. */
bool pool_is_idle(struct pool *pool);

/* Has `work(argument)` run on another thread, holding a core. Never waits. It runs even if the job
 * is cancelled first, and it may free the job. */
int job_start(struct job *job, void (*work)(void *), void *argument, struct error *err);

/* Take a core, and give it back: around work on a thread that is not the pool's, and the other way
 * round around a long wait. */
void job_enter(struct job *job);
void job_leave(struct job *job);

/* Brings the job's deadline forward to this, if it is later or has none. */
void job_hurry(struct job *job, int64_t deadline);
/* Takes its own deadline away. */
void job_relax(struct job *job);
/* For a job that another waits on: it runs by the waiter's deadlines too. NULL takes back all that
 * was lent; do that when a waiter leaves, or a deadline long past goes ahead of every other. */
void job_lend(struct job *job, const struct job *waiter);
/* ETIME, and what the reader can do about it. */
int fail_deadline(struct error *err);

/* ECANCELED if nobody wants the result any more. Cheap enough for each row of slow work. */
int job_check(const struct job *job, struct error *err);
/* As job_check(), after letting others have the core if it is their turn. */
int job_yield(struct job *job, struct error *err);

/* An empty arena for one step of work, on a thread that holds a core. A step that outgrows
 * ARENA_LARGE waits there, in order of arrival, until the large steps of other jobs leave it room
 * within the size of the job's memory budget. It never fails for that, and so it must not wait for
 * another job while it has the memory. */
struct arena job_scratch(struct job *job);

/* Calls `step` over and over, on this thread and on those that can be spared, until one call
 * returns false; then waits for the rest. A step is about a block of work, and looks to
 * job_check() itself. `scratch` is an empty job_scratch() at each call. After a large step, only as
 * many run at once as there is room for. */
void job_spread(struct job *job, bool (*step)(void *context, struct arena *scratch), void *context);
