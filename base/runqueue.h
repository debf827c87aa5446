/* Whose turn it is for a core. It has no lock and reads no clock: the pool brings both.
 *
 * The nearest deadline goes first. Work with none goes to the user who has had the least time, in
 * the order of asking, and gets a turn every RUNQUEUE_HUNGER even beside work with deadlines. */
#pragma once

#include <sys/queue.h>

#include "base/clock.h"
#include "base/pool.h"

/* How long a core is held before equals get a turn. */
#define RUNQUEUE_QUANTUM (2 * MILLISECOND)
#define RUNQUEUE_HUNGER (50 * MILLISECOND)
#define NO_DEADLINE INT64_MAX

/* Users whose uids are the same modulo this count as one. */
enum { RUNQUEUE_USERS = 1021 };

struct runner {
    TAILQ_ENTRY(runner) link;
    struct job *job;
};

/* A runner's time on a core. */
struct tenure {
    int64_t since;
    uid_t user;
    bool is_urgent; /* it was given for a deadline */
    bool is_alms;   /* it went ahead of a deadline, and keeps the core for a quantum */
};

struct runqueue {
    TAILQ_HEAD(, runner) waiting;
    int64_t used[RUNQUEUE_USERS], floor;
    /* These three may be read without the lock. */
    atomic_uint count;
    atomic_llong nearest;   /* deadline among those who wait */
    atomic_llong hungry_at; /* when one without a deadline must have a turn */
};

/* The nearer of its own and the one that it was lent, or NO_DEADLINE. */
int64_t runqueue_deadline(const struct job *job);

void runqueue_init(struct runqueue *queue);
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
