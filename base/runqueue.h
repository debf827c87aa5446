/* Whose turn it is for a core. It has no lock and reads no clock: the pool brings both.
 *
 * The cores are divided into shares: one for each reservation, and a common one, which is
 * everybody's. The turn goes to the share that has had the least time for its size, among those
 * that want one. A share with a deadline may run RUNQUEUE_ADVANCE ahead, and pays that back later.
 * The deadlines of a job with a reservation count only there.
 *
 * Within a share, the nearest deadline goes first. Work with none goes to the user who has had the
 * least time, in the order of asking, and gets a turn every RUNQUEUE_HUNGER even beside work with
 * deadlines. */
#pragma once

#include <sys/queue.h>

#include "base/clock.h"
#include "base/pool.h"

/* How long a core is held before equals get a turn. */
#define RUNQUEUE_QUANTUM (2 * MILLISECOND)
#define RUNQUEUE_HUNGER (50 * MILLISECOND)
#define RUNQUEUE_ADVANCE (50 * MILLISECOND)
#define NO_DEADLINE INT64_MAX

/* Users whose uids are the same modulo this count as one. */
enum { RUNQUEUE_USERS = 1021 };

enum { COMMON_SHARE = 0 };

struct runner {
    TAILQ_ENTRY(runner) link;
    struct job *job;
};

/* A runner's time on a core. */
struct tenure {
    int64_t since;
    uid_t user;
    unsigned share;

    bool is_urgent; /* it was given for a deadline */
    bool is_alms;   /* it went ahead of a deadline, and keeps the core for a quantum */
};

struct core_share {
    unsigned part; /* of WHOLE_SHARE */
    int64_t time;  /* that it has had, weighted by that */
    int64_t used[RUNQUEUE_USERS], floor;
    int64_t hungry_at;
};

struct runqueue {
    TAILQ_HEAD(, runner) waiting;
    struct core_share shares[1 + MOST_RESERVATIONS];
    int64_t floor;
    /* The rest may be read without the lock. */
    atomic_uint share_count;
    atomic_uint count;
    atomic_llong nearest;   /* deadline among those who wait */
    atomic_llong hungry_at; /* when one without a deadline must have a turn */
};

/* The nearer of its own and the one that it was lent, or NO_DEADLINE. */
int64_t runqueue_deadline(const struct job *job);

void runqueue_init(struct runqueue *queue);
/* As pool_reserve(). */
void runqueue_reserve(struct runqueue *queue, const unsigned *parts, unsigned count);
void runqueue_add(struct runqueue *queue, struct runner *runner, int64_t now);
void runqueue_remove(struct runqueue *queue, struct runner *runner);
/* After a job's deadline has changed. */
void runqueue_review(struct runqueue *queue, int64_t now);
/* Takes the next out of a queue that is not empty. */
struct runner *runqueue_take(struct runqueue *queue, int64_t now, struct tenure *tenure);
void runqueue_charge(struct runqueue *queue, const struct tenure *tenure, int64_t now);
/* Whether a job that holds a core should give it up. It needs no lock. */
bool runqueue_displaces(const struct runqueue *queue, const struct job *job,
                        const struct tenure *tenure, int64_t now);
