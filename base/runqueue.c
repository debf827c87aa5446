/* Deadlines change while their jobs wait, so the queue is searched, not kept in order. */
#include "base/runqueue.h"

#include <assert.h>

#include "base/util.h"

int64_t runqueue_deadline(const struct job *job)
{
    int64_t own = job->deadline, lent = job->lent_deadline;
    return MIN(own ? own : NO_DEADLINE, lent ? lent : NO_DEADLINE);
}

static int64_t *used_by(struct runqueue *queue, uid_t user)
{
    return &queue->used[user % RUNQUEUE_USERS];
}

void runqueue_init(struct runqueue *queue)
{
    *queue = (struct runqueue){.nearest = NO_DEADLINE, .hungry_at = INT64_MAX};
    TAILQ_INIT(&queue->waiting);
}

void runqueue_review(struct runqueue *queue, int64_t now)
{
    int64_t nearest = NO_DEADLINE;
    bool has_patient = false;
    for (struct runner *runner = TAILQ_FIRST(&queue->waiting); runner;
         runner = TAILQ_NEXT(runner, link)) {
        int64_t deadline = runqueue_deadline(runner->job);
        nearest = MIN(nearest, deadline);
        has_patient |= deadline == NO_DEADLINE;
    }
    queue->nearest = nearest;
    queue->hungry_at = has_patient ? MIN(queue->hungry_at, now + RUNQUEUE_HUNGER) : INT64_MAX;
}

void runqueue_add(struct runqueue *queue, struct runner *runner, int64_t now)
{
    /* A user who has been away has saved up no more than one turn. */
    int64_t *used = used_by(queue, runner->job->user), deadline = runqueue_deadline(runner->job);
    *used = MAX(*used, queue->floor - RUNQUEUE_QUANTUM);
    TAILQ_INSERT_TAIL(&queue->waiting, runner, link);
    queue->count++;
    queue->nearest = MIN(queue->nearest, deadline);
    if (deadline == NO_DEADLINE)
        queue->hungry_at = MIN(queue->hungry_at, now + RUNQUEUE_HUNGER);
}

void runqueue_remove(struct runqueue *queue, struct runner *runner)
{
    TAILQ_REMOVE(&queue->waiting, runner, link);
    queue->count--;
}

struct runner *runqueue_take(struct runqueue *queue, int64_t now, struct tenure *tenure)
{
    struct runner *urgent = NULL, *patient = NULL;
    for (struct runner *runner = TAILQ_FIRST(&queue->waiting); runner;
         runner = TAILQ_NEXT(runner, link)) {
        int64_t deadline = runqueue_deadline(runner->job);
        if (deadline != NO_DEADLINE && (!urgent || deadline < runqueue_deadline(urgent->job)))
            urgent = runner;
        if (deadline == NO_DEADLINE &&
            (!patient || *used_by(queue, runner->job->user) < *used_by(queue, patient->job->user)))
            patient = runner;
    }
    bool is_due = now >= queue->hungry_at;
    struct runner *next = patient && (!urgent || is_due) ? patient : urgent;
    assert(next);
    *tenure = (struct tenure){now, next->job->user, next == urgent, next == patient && urgent};
    if (next == patient) {
        queue->floor = MAX(queue->floor, *used_by(queue, tenure->user));
        queue->hungry_at = INT64_MAX;
    }
    runqueue_remove(queue, next);
    runqueue_review(queue, now);
    return next;
}

/* A debt is capped, so that one who had the cores alone is not shut out when another comes.
 * Work with a deadline is free, or it would starve the same user's work with none. */
void runqueue_charge(struct runqueue *queue, const struct tenure *tenure, int64_t now)
{
    int64_t *used = used_by(queue, tenure->user);
    if (!tenure->is_urgent)
        *used = MIN(*used + now - tenure->since, queue->floor + RUNQUEUE_HUNGER);
}

bool runqueue_displaces(const struct runqueue *queue, const struct job *job,
                        const struct tenure *tenure, int64_t now)
{
    int64_t deadline = runqueue_deadline(job);
    bool has_had_turn = now - tenure->since >= RUNQUEUE_QUANTUM;
    if (queue->nearest < deadline && (!tenure->is_alms || has_had_turn))
        return true;
    return queue->count && has_had_turn && (deadline == NO_DEADLINE || now >= queue->hungry_at);
}
