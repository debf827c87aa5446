/* Deadlines change while their jobs wait, so the queue is searched, not kept in order. */
#include "base/runqueue.h"

#include <assert.h>
#include <string.h>

#include "base/util.h"

int64_t runqueue_deadline(const struct job *job)
{
    int64_t own = job->deadline, lent = job->lent_deadline;
    return MIN(own ? own : NO_DEADLINE, lent ? lent : NO_DEADLINE);
}

/* A bit for each share that the job may draw on. */
static unsigned shares_of(const struct runqueue *queue, const struct job *job)
{
    return (job->reservations << 1 | 1U << COMMON_SHARE) & ((1U << queue->share_count) - 1);
}

static int64_t deadline_within(const struct runqueue *queue, const struct job *job, unsigned share)
{
    const bool has_own = shares_of(queue, job) != 1U << COMMON_SHARE;
    return share == COMMON_SHARE && has_own ? NO_DEADLINE : runqueue_deadline(job);
}

static int64_t *used_by(struct core_share *share, uid_t user)
{
    return &share->used[user % RUNQUEUE_USERS];
}

static int64_t weighted(const struct core_share *share, int64_t time)
{
    return time * WHOLE_SHARE / share->part;
}

void runqueue_init(struct runqueue *queue)
{
    memset(queue, 0, sizeof *queue);
    TAILQ_INIT(&queue->waiting);
    queue->nearest = NO_DEADLINE;
    queue->hungry_at = INT64_MAX;
    for (unsigned s = 0; s <= MOST_RESERVATIONS; s++)
        queue->shares[s].hungry_at = INT64_MAX;
    runqueue_reserve(queue, NULL, 0);
}

void runqueue_reserve(struct runqueue *queue, const unsigned *parts, unsigned count)
{
    queue->shares[COMMON_SHARE].part = WHOLE_SHARE;
    for (unsigned i = 0; i < count; i++)
        queue->shares[COMMON_SHARE].part -= queue->shares[i + 1].part = parts[i];
    queue->share_count = count + 1;
}

/* Who would be next within one share. */
struct candidates {
    struct runner *urgent, *patient;
};

static struct candidates candidates_of(struct runqueue *queue, unsigned number)
{
    struct core_share *share = &queue->shares[number];
    struct candidates found = {0};
    for (struct runner *runner = TAILQ_FIRST(&queue->waiting); runner;
         runner = TAILQ_NEXT(runner, link)) {
        const struct job *job = runner->job;
        if (!(shares_of(queue, job) >> number & 1))
            continue;
        const int64_t deadline = deadline_within(queue, job, number);
        if (deadline != NO_DEADLINE &&
            (!found.urgent || deadline < runqueue_deadline(found.urgent->job)))
            found.urgent = runner;
        if (deadline == NO_DEADLINE &&
            (!found.patient ||
             *used_by(share, job->user) < *used_by(share, found.patient->job->user)))
            found.patient = runner;
    }
    return found;
}

void runqueue_review(struct runqueue *queue, int64_t now)
{
    int64_t nearest = NO_DEADLINE, hungry_at = INT64_MAX;
    for (unsigned s = 0; s < queue->share_count; s++) {
        struct core_share *share = &queue->shares[s];
        const struct candidates next = candidates_of(queue, s);
        if (next.urgent)
            nearest = MIN(nearest, runqueue_deadline(next.urgent->job));
        share->hungry_at = next.patient ? MIN(share->hungry_at, now + RUNQUEUE_HUNGER) : INT64_MAX;
        hungry_at = MIN(hungry_at, share->hungry_at);
    }
    queue->nearest = nearest;
    queue->hungry_at = hungry_at;
}

/* A user or a share that has been away has saved up no more than one turn. */
void runqueue_add(struct runqueue *queue, struct runner *runner, int64_t now)
{
    const struct job *job = runner->job;
    for (unsigned s = 0; s < queue->share_count; s++) {
        struct core_share *share = &queue->shares[s];
        if (!(shares_of(queue, job) >> s & 1))
            continue;
        int64_t *used = used_by(share, job->user);
        *used = MAX(*used, share->floor - RUNQUEUE_QUANTUM);
        share->time = MAX(share->time, queue->floor - weighted(share, RUNQUEUE_QUANTUM));
        if (deadline_within(queue, job, s) == NO_DEADLINE)
            share->hungry_at = MIN(share->hungry_at, now + RUNQUEUE_HUNGER);
        queue->hungry_at = MIN(queue->hungry_at, share->hungry_at);
    }
    TAILQ_INSERT_TAIL(&queue->waiting, runner, link);
    queue->count++;
    queue->nearest = MIN(queue->nearest, runqueue_deadline(job));
}

void runqueue_remove(struct runqueue *queue, struct runner *runner)
{
    TAILQ_REMOVE(&queue->waiting, runner, link);
    queue->count--;
}

static unsigned choose_share(struct runqueue *queue, struct candidates *chosen)
{
    unsigned number = COMMON_SHARE;
    int64_t least = INT64_MAX, floor = INT64_MAX;
    for (unsigned s = 0; s < queue->share_count; s++) {
        const struct core_share *share = &queue->shares[s];
        const struct candidates next = candidates_of(queue, s);
        if (!next.urgent && !next.patient)
            continue;
        const int64_t time = share->time - (next.urgent ? weighted(share, RUNQUEUE_ADVANCE) : 0);
        floor = MIN(floor, share->time);
        if (time < least) {
            least = time;
            number = s;
            *chosen = next;
        }
    }
    queue->floor = MAX(queue->floor, floor);
    return number;
}

struct runner *runqueue_take(struct runqueue *queue, int64_t now, struct tenure *tenure)
{
    struct candidates next = {0};
    const unsigned number = choose_share(queue, &next);
    struct core_share *share = &queue->shares[number];
    const bool is_urgent = next.urgent && !(next.patient && now >= share->hungry_at);
    struct runner *runner = is_urgent ? next.urgent : next.patient;
    assert(runner);
    if (!is_urgent) {
        share->floor = MAX(share->floor, *used_by(share, runner->job->user));
        share->hungry_at = INT64_MAX;
    }
    runqueue_remove(queue, runner);
    runqueue_review(queue, now);
    *tenure = (struct tenure){now, runner->job->user, number, is_urgent,
                              queue->nearest < runqueue_deadline(runner->job)};
    return runner;
}

/* A debt is capped, so that one who had the cores alone is not shut out when another comes. Work
 * with a deadline is free to its user, or it would starve the same user's work with none. */
void runqueue_charge(struct runqueue *queue, const struct tenure *tenure, int64_t now)
{
    struct core_share *share = &queue->shares[tenure->share];
    int64_t *used = used_by(share, tenure->user);
    if (!tenure->is_urgent)
        *used = MIN(*used + now - tenure->since, share->floor + RUNQUEUE_HUNGER);
    share->time += weighted(share, MIN(now - tenure->since, RUNQUEUE_HUNGER));
}

bool runqueue_displaces(const struct runqueue *queue, const struct job *job,
                        const struct tenure *tenure, int64_t now)
{
    int64_t deadline = runqueue_deadline(job);
    bool has_had_turn = now - tenure->since >= RUNQUEUE_QUANTUM;
    if (queue->nearest < deadline && (!tenure->is_alms || has_had_turn))
        return true;
    return queue->count && has_had_turn &&
           (deadline == NO_DEADLINE || now >= queue->hungry_at || queue->share_count > 1);
}
