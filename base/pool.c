#include "base/pool.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/runqueue.h"
#include "base/util.h"

/* If no core changes hands for this long, its holders are stuck in a slow block or a slow disk,
 * and the next in line runs beside them. */
#define PATIENCE (20 * MILLISECOND)
/* Work shorter than this is not worth waking another thread. */
#define WORTH_SHARING (MILLISECOND / 5)
#define BETWEEN_OFFERS (MILLISECOND / 10)

/* A place in line for a core: for a thread that waits, or for work that has no thread yet. */
struct ticket {
    struct runner runner;
    struct ticket *next; /* once it is ready */
    struct tenure tenure;
    pthread_cond_t *wake;
    bool granted;
    void (*work)(struct ticket *ticket);
};

struct line {
    struct ticket *first, **end;
};

/* A large step takes about this many times its arena: in output, and in copies for a spill. */
enum { ROOM_FACTOR = 3 };

struct applicant {
    TAILQ_ENTRY(applicant) link;
};

struct pool {
    unsigned cores;
    pthread_t watchdog;

    pthread_mutex_t lock;  /* guards all below */
    struct runqueue queue; /* want a core */
    struct line ready;     /* have a core, and want a thread */
    unsigned ready_count, busy_cores, threads, idle_threads;
    uint64_t grants;
    bool closing;
    uint64_t room;                      /* that large steps have */
    TAILQ_HEAD(, applicant) applicants; /* want some */
    pthread_cond_t has_ready, has_queue, has_room, thread_ended;
};

static _Thread_local struct tenure held;
static _Thread_local uint64_t held_room;

static void line_add(struct line *line, struct ticket *ticket)
{
    ticket->next = NULL;
    *line->end = ticket;
    line->end = &ticket->next;
}

static struct ticket *line_take(struct line *line)
{
    struct ticket *ticket = line->first;
    line->first = ticket->next;
    if (!ticket->next)
        line->end = &line->first;
    return ticket;
}

static void *thread_main(void *argument);

/* If this fails, the work waits for one of the threads that exist. */
static bool add_thread(struct pool *pool)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, thread_main, pool) != 0)
        return false;
    pthread_detach(thread);
    pool->threads++;
    pool->idle_threads++;
    return true;
}

static void grant_next(struct pool *pool)
{
    struct tenure tenure;
    struct ticket *ticket =
        CONTAINER_OF(runqueue_take(&pool->queue, clock_now(), &tenure), struct ticket, runner);
    ticket->tenure = tenure;
    pool->busy_cores++;
    pool->grants++;
    ticket->granted = true;
    if (ticket->wake) {
        pthread_cond_signal(ticket->wake);
        return;
    }
    line_add(&pool->ready, ticket);
    if (++pool->ready_count > pool->idle_threads)
        add_thread(pool);
    pthread_cond_signal(&pool->has_ready);
}

static void dispatch(struct pool *pool)
{
    while (pool->queue.count && pool->busy_cores < pool->cores)
        grant_next(pool);
}

static void enqueue(struct pool *pool, struct ticket *ticket)
{
    bool was_empty = !pool->queue.count;
    ticket->granted = false;
    runqueue_add(&pool->queue, &ticket->runner, clock_now());
    dispatch(pool);
    if (was_empty && pool->queue.count)
        pthread_cond_signal(&pool->has_queue);
}

static void give_up_core(struct pool *pool)
{
    runqueue_charge(&pool->queue, &held, clock_now());
    pool->busy_cores--;
}

/* The time that it took to wake is not the holder's. */
static void take_core(const struct ticket *ticket)
{
    held = ticket->tenure;
    held.since = clock_now();
}

static void *thread_main(void *argument)
{
    struct pool *pool = argument;

    pthread_mutex_lock(&pool->lock);
    while (pool->ready.first || (!pool->closing && pool->idle_threads <= pool->cores + 2)) {
        if (!pool->ready.first) {
            pthread_cond_wait(&pool->has_ready, &pool->lock);
            continue;
        }
        struct ticket *ticket = line_take(&pool->ready);
        pool->ready_count--;
        pool->idle_threads--;
        pthread_mutex_unlock(&pool->lock);
        take_core(ticket);
        ticket->work(ticket);
        pthread_mutex_lock(&pool->lock);
        pool->idle_threads++;
        give_up_core(pool);
        dispatch(pool);
    }
    pool->idle_threads--;
    pool->threads--;
    pthread_cond_signal(&pool->thread_ended);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void *watchdog_main(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing || pool->threads) {
        if (!pool->queue.count) {
            pthread_cond_wait(&pool->has_queue, &pool->lock);
            continue;
        }
        uint64_t grants = pool->grants;
        struct timespec until = timespec_of(clock_now() + PATIENCE);
        int rc = pthread_cond_clockwait(&pool->has_queue, &pool->lock, CLOCK_MONOTONIC, &until);
        if (rc == ETIMEDOUT && pool->queue.count && pool->grants == grants)
            grant_next(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

int pool_open(unsigned cores, struct pool **opened, struct error *err)
{
    struct pool *pool = malloc(sizeof *pool);
    if (!pool)
        return fail_memory(err);
    *pool = (struct pool){.cores = cores,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .ready.end = &pool->ready.first,
                          .has_ready = PTHREAD_COND_INITIALIZER,
                          .has_queue = PTHREAD_COND_INITIALIZER,
                          .has_room = PTHREAD_COND_INITIALIZER,
                          .thread_ended = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&pool->applicants);
    runqueue_init(&pool->queue);
    if (pthread_create(&pool->watchdog, NULL, watchdog_main, pool) != 0) {
        free(pool);
        return fail(err, ENOMEM, "cannot start a thread");
    }
    pthread_mutex_lock(&pool->lock);
    bool started = add_thread(pool);
    while (started && pool->threads < MIN(cores, 8) && add_thread(pool))
        continue;
    pthread_mutex_unlock(&pool->lock);
    if (!started) {
        pool_close(pool);
        return fail(err, ENOMEM, "cannot start a thread");
    }
    *opened = pool;
    return 0;
}

void pool_close(struct pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->has_ready);
    while (pool->threads)
        pthread_cond_wait(&pool->thread_ended, &pool->lock);
    pthread_cond_signal(&pool->has_queue);
    pthread_mutex_unlock(&pool->lock);
    pthread_join(pool->watchdog, NULL);
    free(pool);
}

void pool_reserve(struct pool *pool, const unsigned *parts, unsigned count)
{
    pthread_mutex_lock(&pool->lock);
    runqueue_reserve(&pool->queue, parts, count);
    runqueue_review(&pool->queue, clock_now());
    pthread_mutex_unlock(&pool->lock);
}

unsigned pool_depth(const struct pool *pool)
{
    return pool->queue.count;
}

unsigned pool_cores(const struct pool *pool)
{
    return pool->cores;
}

bool pool_is_idle(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    bool is_idle = !pool->busy_cores;
    pthread_mutex_unlock(&pool->lock);
    return is_idle;
}

struct pool_task {
    struct ticket ticket;
    void (*work)(void *);
    void *argument;
};

static void run_task(struct ticket *ticket)
{
    struct pool_task *task = CONTAINER_OF(ticket, struct pool_task, ticket);
    task->work(task->argument);
    free(task);
}

int job_start(struct job *job, void (*work)(void *), void *argument, struct error *err)
{
    struct pool *pool = job->pool;
    struct pool_task *task = malloc(sizeof *task);
    if (!task)
        return fail_memory(err);
    *task = (struct pool_task){{.runner.job = job, .work = run_task}, work, argument};
    pthread_mutex_lock(&pool->lock);
    enqueue(pool, &task->ticket);
    pthread_mutex_unlock(&pool->lock);
    return 0;
}

/* Jobs that take turns leave holes between each other's memory, which no budget counts. Those go
 * back to the system once the process is near --memory, of which a job's budget is half. */
static void return_holes(const struct job *job)
{
    static atomic_llong next_look;
    long long now = clock_now(), due = next_look;
    if (now < due || !atomic_compare_exchange_strong(&next_look, &due, now + PATIENCE))
        return;
    char pages[128] = "", *rest;
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    bool is_known = read(fd, pages, sizeof pages - 1) > 0;
    close(fd);
    uint64_t resident = strtoull(pages + strcspn(pages, " "), &rest, 10);
    uint64_t own = (resident - strtoull(rest, NULL, 10)) * (uint64_t)getpagesize();
    if (is_known && own > job->memory->limit / 8 * 13)
        malloc_trim(0);
}

static void wait_for_core(struct job *job, bool has_one)
{
    struct pool *pool = job->pool;
    pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
    struct ticket ticket = {.runner.job = job, .wake = &wake};
    if (has_one && job->memory)
        return_holes(job);
    pthread_mutex_lock(&pool->lock);
    if (has_one)
        give_up_core(pool);
    enqueue(pool, &ticket);
    while (!ticket.granted)
        pthread_cond_wait(&wake, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_destroy(&wake);
    take_core(&ticket);
}

void job_enter(struct job *job)
{
    wait_for_core(job, false);
}

void job_leave(struct job *job)
{
    struct pool *pool = job->pool;
    pthread_mutex_lock(&pool->lock);
    give_up_core(pool);
    dispatch(pool);
    pthread_mutex_unlock(&pool->lock);
}

/* Brings a deadline forward; or, with 0, takes it away. */
static void move_deadline(struct pool *pool, atomic_llong *field, int64_t deadline)
{
    pthread_mutex_lock(&pool->lock);
    if (!*field || deadline < *field) {
        *field = deadline;
        runqueue_review(&pool->queue, clock_now());
    }
    pthread_mutex_unlock(&pool->lock);
}

void job_hurry(struct job *job, int64_t deadline)
{
    if (deadline)
        move_deadline(job->pool, &job->deadline, deadline);
}

void job_relax(struct job *job)
{
    move_deadline(job->pool, &job->deadline, 0);
}

void job_lend(struct job *job, const struct job *waiter)
{
    int64_t deadline = waiter ? runqueue_deadline(waiter) : 0;
    if (deadline != NO_DEADLINE && deadline != job->lent_deadline)
        move_deadline(job->pool, &job->lent_deadline, deadline);
}

int fail_deadline(struct error *err)
{
    return fail(err, ETIME,
                "the deadline cannot be met; sample= or every= trades precision for time");
}

int job_check(const struct job *job, struct error *err)
{
    if (job->expires && job->deadline && clock_now() >= job->deadline)
        return fail_deadline(err);
    return job->cancelled ? fail(err, ECANCELED, "the read was cancelled") : 0;
}

/* On full cores, the kernel leaves a thread that wakes waiting for milliseconds, be it a FUSE
 * thread or the reader of a view that is ready. So work with no deadline offers the processor
 * between blocks. It gives a fifth of its time at most, since another program may take all that it
 * gets. */
static void let_wakers_run(void)
{
    static _Thread_local int64_t next_offer;
    const int64_t now = clock_now();
    if (held.is_urgent || now < next_offer)
        return;
    sched_yield();
    next_offer = now + BETWEEN_OFFERS + 5 * (clock_now() - now);
}

static bool turn_is_over(const struct job *job)
{
    const struct runqueue *queue = &job->pool->queue;
    if (!queue->count)
        return false;
    const bool is_over = runqueue_displaces(queue, job, &held, clock_now());
    if (!is_over)
        let_wakers_run();
    return is_over;
}

int job_yield(struct job *job, struct error *err)
{
    if (turn_is_over(job))
        wait_for_core(job, true);
    return job_check(job, err);
}

/* `done` is NULL in the middle of a step. Others of the job may be waiting for that step with room
 * in their hands, so it goes ahead if the job has any. */
static bool may_have_room(const struct job *job, const struct applicant *applicant, uint64_t bytes,
                          const atomic_bool *done)
{
    const struct pool *pool = job->pool;
    if (held_room || (done ? *done : job->room > 0) ||
        (job->expires && job->deadline && clock_now() >= job->deadline))
        return true;
    return TAILQ_FIRST(&pool->applicants) == applicant &&
           (!pool->room || pool->room + bytes <= job->memory->limit);
}

static void take_room(struct arena *scratch, uint64_t bytes, const atomic_bool *done)
{
    struct job *job = scratch->job;
    struct pool *pool = job->pool;
    struct applicant applicant;
    bool has_left = false;
    pthread_mutex_lock(&pool->lock);
    TAILQ_INSERT_TAIL(&pool->applicants, &applicant, link);
    for (; !may_have_room(job, &applicant, bytes, done); has_left = true) {
        if (!has_left) {
            give_up_core(pool);
            dispatch(pool);
        }
        struct timespec until = timespec_of(clock_now() + PATIENCE);
        pthread_cond_clockwait(&pool->has_room, &pool->lock, CLOCK_MONOTONIC, &until);
    }
    TAILQ_REMOVE(&pool->applicants, &applicant, link);
    pool->room += bytes;
    job->room += bytes;
    pthread_cond_broadcast(&pool->has_room);
    pthread_mutex_unlock(&pool->lock);
    held_room += bytes;
    scratch->admitted += bytes;
    if (has_left)
        job_enter(job);
}

static void admit(struct arena *scratch, size_t size)
{
    struct job *job = scratch->job;
    if (size) {
        uint64_t wanted = ROOM_FACTOR * (uint64_t)size;
        job->room_lately = wanted;
        if (wanted > scratch->admitted)
            take_room(scratch, wanted - scratch->admitted, NULL);
        return;
    }
    pthread_mutex_lock(&job->pool->lock);
    job->pool->room -= scratch->admitted;
    job->room -= scratch->admitted;
    pthread_cond_broadcast(&job->pool->has_room);
    pthread_mutex_unlock(&job->pool->lock);
    held_room -= scratch->admitted;
}

struct arena job_scratch(struct job *job)
{
    return (struct arena){.admit = job->memory ? admit : NULL, .job = job};
}

struct spread {
    bool (*step)(void *context, struct arena *scratch);
    void *context;
    atomic_bool done, was_large;
    struct helper *helpers;
    unsigned helper_count;
    atomic_uint active; /* helpers in line or at work; changed under the pool's lock */
    pthread_cond_t all_left;
};

struct helper {
    struct ticket ticket;
    struct spread *spread;
};

/* A large step is likely to be followed by another, so the next waits for room before it begins.
 * The guess halves after each step that does not bear it out. */
static void take_step(struct spread *spread, struct arena *scratch)
{
    uint64_t guess = scratch->job->room_lately;
    if (guess > ARENA_LARGE)
        take_room(scratch, guess, &spread->done);
    if (!spread->done && !spread->step(spread->context, scratch))
        spread->done = true;
    if (guess > ARENA_LARGE && scratch->size <= ARENA_LARGE)
        scratch->job->room_lately = guess / 2;
    if (scratch->admitted)
        spread->was_large = true;
    arena_reset(scratch);
}

/* A helper whose turn is over goes back in line without its thread or its memory. */
static void run_helper(struct ticket *ticket)
{
    struct spread *spread = CONTAINER_OF(ticket, struct helper, ticket)->spread;
    struct pool *pool = ticket->runner.job->pool;
    struct arena scratch = job_scratch(ticket->runner.job);
    while (!spread->done && !turn_is_over(ticket->runner.job))
        take_step(spread, &scratch);
    arena_free(&scratch);
    pthread_mutex_lock(&pool->lock);
    runqueue_charge(&pool->queue, &held, clock_now()); /* now, since its ticket is judged by that */
    held.since = clock_now();
    if (!spread->done)
        enqueue(pool, ticket);
    else if (--spread->active == 0)
        pthread_cond_signal(&spread->all_left);
    pthread_mutex_unlock(&pool->lock);
}

/* Without memory for helpers, the job goes on alone. */
static void call_helpers(struct job *job, struct spread *spread)
{
    unsigned count = job->pool->cores - 1;
    spread->helpers = count ? calloc(count, sizeof *spread->helpers) : NULL;
    if (!spread->helpers)
        return;
    pthread_mutex_lock(&job->pool->lock);
    spread->active = spread->helper_count = count;
    for (unsigned i = 0; i < count; i++) {
        spread->helpers[i] = (struct helper){{.runner.job = job, .work = run_helper}, spread};
        enqueue(job->pool, &spread->helpers[i].ticket);
    }
    pthread_mutex_unlock(&job->pool->lock);
}

static void dismiss_helpers(struct job *job, struct spread *spread)
{
    struct pool *pool = job->pool;
    struct timespec until = timespec_of(clock_now() + JOB_GRACE);
    pthread_mutex_lock(&pool->lock);
    for (unsigned i = 0; i < spread->helper_count; i++) {
        if (!spread->helpers[i].ticket.granted) {
            runqueue_remove(&pool->queue, &spread->helpers[i].ticket.runner);
            spread->active--;
        }
    }
    runqueue_review(&pool->queue, clock_now());
    for (int rc = 0; spread->active && !rc;)
        rc = pthread_cond_clockwait(&spread->all_left, &pool->lock, CLOCK_MONOTONIC, &until);
    bool leaves = spread->active;
    if (leaves) {
        give_up_core(pool);
        dispatch(pool);
    }
    while (spread->active)
        pthread_cond_wait(&spread->all_left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    free(spread->helpers);
    if (leaves)
        job_enter(job);
}

void job_spread(struct job *job, bool (*step)(void *context, struct arena *scratch), void *context)
{
    struct spread spread = {.step = step, .context = context, .all_left = PTHREAD_COND_INITIALIZER};
    struct arena scratch = job_scratch(job);
    int64_t share_at = clock_now() + WORTH_SHARING;
    for (take_step(&spread, &scratch); !spread.done; take_step(&spread, &scratch)) {
        if (!spread.helpers && clock_now() >= share_at)
            call_helpers(job, &spread);
        if (turn_is_over(job)) {
            arena_free(&scratch);
            wait_for_core(job, true);
        }
    }
    arena_free(&scratch);
    if (spread.helpers)
        dismiss_helpers(job, &spread);
    pthread_cond_destroy(&spread.all_left);
    if (spread.was_large) /* what it freed lies between what others keep */
        malloc_trim(0);
}
