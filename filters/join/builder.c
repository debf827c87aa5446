/* A build is a lookup, and the list of the batches that went into it. Builders move along that
 * list. The first to reach its end adds the next batch, and the others only compare digests. One
 * whose batch differs goes on in another build, which is first brought up to that place from the
 * old one. A last, empty batch closes a build, which never changes after that. */
#include "filters/join/builder.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/hash.h"
#include "base/util.h"

#define TURN_POLL (10 * MILLISECOND)

struct step {
    XXH128_hash_t digest; /* of this batch and all before it */
    struct record_run run;
};

struct build {
    LIST_ENTRY(build) link;
    struct lookup_terms terms;
    uid_t user;
    struct buf steps;
    unsigned users;   /* the builders that need its keys */
    unsigned holders; /* those, and any that only copy its records */
    bool is_adding;
    bool has_ended; /* nothing more is added to it, and nobody joins it */
    XXH128_hash_t refused;
    struct error refusal; /* of the batch with that digest, if it passed a limit */
    struct lookup *lookup;
};

struct builder {
    struct lookup_terms terms;
    struct job *job;
    struct build *build; /* NULL before the first batch */
    size_t done;         /* so many of its steps are ours */
    XXH128_hash_t digest;
    bool has_stopped;
};

/* Guards the builds, but not their lookups. It is never held for long. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_added = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, build) builds;
static uint64_t seed; /* set by the first builder, and then read with no lock */

static size_t count_of(const struct build *build)
{
    return build->steps.len / sizeof(struct step);
}

static struct step step_at(const struct build *build, size_t number)
{
    /* NOLINTNEXTLINE(*.NullDereference): a builder with steps has a build */
    return ((const struct step *)build->steps.data)[number];
}

static bool has_step(const struct build *build, size_t number, XXH128_hash_t digest)
{
    return number < count_of(build) && XXH128_isEqual(step_at(build, number).digest, digest);
}

static struct build *take_up(struct build *build)
{
    build->users++;
    build->holders++;
    return build;
}

static void stop_using(struct build *build)
{
    if (!build || --build->users)
        return;
    build->has_ended = true;
    lookup_drop_keys(build->lookup);
}

static void let_go(struct build *build)
{
    if (!build || --build->holders)
        return;
    LIST_REMOVE(build, link);
    pthread_mutex_unlock(&lock); /* a large spill is slow to close */
    lookup_free(build->lookup);
    buf_free(&build->steps);
    free(build);
    pthread_mutex_lock(&lock);
}

static void close_builder(void *object)
{
    struct builder *builder = object;
    pthread_mutex_lock(&lock);
    stop_using(builder->build);
    let_go(builder->build);
    pthread_mutex_unlock(&lock);
}

int builder_open(struct arena *arena, const struct lookup_terms *terms, struct job *job,
                 struct builder **builder, struct error *err)
{
    if (!(*builder = ARENA_NEW(arena, struct builder, 1)))
        return fail_memory(err);
    pthread_mutex_lock(&lock);
    if (!seed)
        seed = key_seed();
    **builder = (struct builder){*terms, job, .digest = {seed, seed}};
    pthread_mutex_unlock(&lock);
    return arena_defer(arena, close_builder, *builder, err);
}

static bool may_join(const struct builder *builder, const struct build *build)
{
    const struct lookup_terms *ours = &builder->terms, *theirs = &build->terms;
    return !build->has_ended && build->user == builder->job->user &&
           ours->memory == theirs->memory && ours->disk == theirs->disk &&
           ours->is_released == theirs->is_released && ours->rule == theirs->rule &&
           ours->shape.count == theirs->shape.count &&
           ours->shape.has_labels == theirs->shape.has_labels;
}

/* The build that has our next step; else the longest that has only steps of ours; else NULL. */
static struct build *find_build(const struct builder *builder, XXH128_hash_t digest)
{
    struct build *best = NULL;
    for (struct build *build = LIST_FIRST(&builds); build; build = LIST_NEXT(build, link)) {
        const size_t count = count_of(build);
        if (!may_join(builder, build))
            continue;
        if (has_step(build, builder->done, digest))
            return build;
        if (count <= builder->done && (!best || count >= count_of(best)) &&
            /* NOLINTNEXTLINE(*.Malloc): advance() holds the builder's build */
            (!count || has_step(build, count - 1, step_at(builder->build, count - 1).digest)))
            best = build;
    }
    return best;
}

static struct build *new_build(const struct builder *builder)
{
    struct build *build = malloc(sizeof *build);
    struct lookup *lookup = build ? lookup_new(&builder->terms) : NULL;
    if (!lookup) {
        free(build);
        return NULL;
    }
    *build = (struct build){.terms = builder->terms, .user = builder->job->user, .lookup = lookup};
    LIST_INSERT_HEAD(&builds, build, link);
    return build;
}

/* The builder that is adding may itself be waiting for memory, or for this core. */
static int await_adder(const struct build *build, struct job *job, struct error *err)
{
    const size_t count = count_of(build);
    int rc = 0;
    pthread_mutex_unlock(&lock);
    job_leave(job);
    pthread_mutex_lock(&lock);
    while (build->is_adding && count_of(build) == count && !(rc = job_check(job, err))) {
        const struct timespec until = timespec_of(clock_now() + TURN_POLL);
        pthread_cond_clockwait(&has_added, &lock, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&lock);
    job_enter(job);
    pthread_mutex_lock(&lock);
    return rc;
}

/* Adds the step that a build lacks first: `next`, or an earlier one from the builder's old build.
 */
static int extend(const struct builder *builder, struct build *build, const struct step *next,
                  uint32_t *added, struct error *err)
{
    const bool is_old = count_of(build) < builder->done;
    struct step step = is_old ? step_at(builder->build, count_of(build)) : *next;
    if (!buf_reserve(&build->steps, sizeof step)) {
        build->has_ended = true;
        return fail_memory(err);
    }
    build->is_adding = true;
    pthread_mutex_unlock(&lock);
    struct arena arena = {0};
    uint32_t count = 0;
    int rc = is_old ? lookup_read_run(builder->build->lookup, &step.run, &arena, err) : 0;
    if (!rc)
        rc = lookup_add(build->lookup, &step.run, builder->job, &count, err);
    arena_free(&arena);
    pthread_mutex_lock(&lock);
    build->is_adding = false;
    pthread_cond_broadcast(&has_added);
    if (!is_old)
        *added = count;
    if (!(build->has_ended = rc || count < step.run.count))
        buf_add(&build->steps, &step, sizeof step);
    if (rc == E2BIG &&
        !job_check(builder->job, &(struct error){0})) { /* not if it gave up waiting */
        build->refused = step.digest;
        build->refusal = *err;
    }
    return rc;
}

/* Gives the build that has `next`, taken up; or the one at which that failed, or NULL. */
static int reach(struct builder *builder, const struct step *next, struct build **at,
                 uint32_t *added, struct error *err)
{
    int rc = 0;
    while (!rc && *added == next->run.count &&
           !(*at && has_step(*at, builder->done, next->digest))) {
        struct build *was = *at;
        if (was && was->refusal.code && XXH128_isEqual(was->refused, next->digest))
            return (*err = was->refusal).code;
        struct build *build = find_build(builder, next->digest);
        if (!build && !(build = new_build(builder)))
            return fail_memory(err);
        if (build != was) {
            *at = take_up(build);
            stop_using(was);
            let_go(was);
        } else {
            rc = build->is_adding ? await_adder(build, builder->job, err)
                                  : extend(builder, build, next, added, err);
        }
    }
    return rc;
}

static int advance(struct builder *builder, struct record_run run, uint32_t *added,
                   struct error *err)
{
    const XXH128_hash_t both[] = {builder->digest,
                                  XXH3_128bits_withSeed(run.bytes, run.size, seed)};
    const struct step next = {XXH3_128bits_withSeed(both, sizeof both, seed), run};
    *added = run.count;
    if (builder->has_stopped)
        return fail(err, ECANCELED, "an earlier batch of the join has failed");
    pthread_mutex_lock(&lock);
    struct build *old = builder->build, *at = old;
    if (old)
        old->holders++; /* its records may have to be copied */
    int rc = reach(builder, &next, &at, added, err);
    builder->build = at;
    let_go(old); // NOLINT(*.Malloc): it is held above
    pthread_mutex_unlock(&lock);
    builder->digest = next.digest;
    builder->done++;
    builder->has_stopped = rc || *added < run.count;
    return rc;
}

int builder_add(struct builder *builder, struct batch *batch, const struct text *records,
                uint32_t *added, struct error *err)
{
    struct record_run run = {.count = batch->count};
    batch->may_split = false; /* its keys must not be added twice */
    *added = 0;
    if (!run.count)
        return 0;
    for (uint32_t i = 0; i < run.count; i++)
        run.size += records[i].len;
    char *out = arena_alloc(batch->arena, run.size);
    if (!(run.bytes = out)) {
        builder->has_stopped = true;
        return fail_memory(err);
    }
    for (uint32_t i = 0; i < run.count; i++)
        out = mempcpy(out, records[i].data, records[i].len);
    return advance(builder, run, added, err);
}

int builder_finish(struct builder *builder, const struct lookup **lookup, struct error *err)
{
    uint32_t added;
    int rc = advance(builder, (struct record_run){.bytes = ""}, &added, err);
    *lookup = rc ? NULL : builder->build->lookup; // NOLINT(*.Malloc): it is still taken up
    return rc;
}
