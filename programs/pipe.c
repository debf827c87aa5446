/* A filter's time runs only while it is waited for, so neither a slow source nor a slow reader uses
 * it up. In a view that follows, it starts again whenever the filter takes or gives a byte. */
#include "programs/pipe.h"

#include <poll.h>
#include <unistd.h>

#include "base/util.h"
#include "programs/warm.h"

enum {
    MOST_LOG_BYTES = 32 << 10,
    /* With no max_output, it may write this much, and a multiple of what it is given. */
    FREE_OUTPUT = 256 << 20,
    OUTPUT_GROWTH = 16,
    FREE_ASIDES = 16 << 20, /* likewise, for what is not its output */
    NAP_MILLISECONDS = 20,
};

struct program_pipe {
    struct outlet outlet;
    struct program_pipe_setup setup;
    const struct filter *filter;
    struct reader *latest; /* as last seen while it lagged behind */
    const char **environment;
    bool is_secret;
    struct launch launch;
    struct watch watches[PIPES];
    struct buf pending, line;
    size_t sent;
    uint64_t given, taken, logged, asides;
    int64_t waited;
    bool is_started, input_ended, input_waits, has_ended, has_moved;
    struct shown first_logged, last_logged;
    struct error failure;
};

static void close_pipe(struct program_pipe *run, int number)
{
    watcher_remove(run->setup.engine->watcher, &run->watches[number]);
    launch_close_pipe(&run->launch, number);
}

static void stop(struct program_pipe *run)
{
    for (int number = 0; number < PIPES; number++)
        watcher_remove(run->setup.engine->watcher, &run->watches[number]);
    launch_close(&run->launch);
    buf_free(&run->pending);
    buf_free(&run->line);
}

static void close_program_pipe(void *object)
{
    struct program_pipe *run = object;
    stop(run);
    reader_release(run->latest);
    reader_release(run->setup.reader);
}

/* What a deployed program says is for its reader, and not for the owner. */
static void tell_owner(const struct program_pipe *run, const char *topic, const char *message)
{
    if (!run->filter->is_deployed)
        engine_log(run->setup.engine, topic, message);
}

static int blame(const struct program_pipe *run, struct error *err)
{
    error_prefix(err, "filter %s", run->filter->name);
    const struct error cause = *err;
    if (run->filter->is_deployed && *run->last_logged.string)
        return fail(err, EIO, "%s; it last said: %s", cause.message, run->last_logged.string);
    tell_owner(run, "failed", err->message);
    if (run->is_secret)
        return fail(err, EIO, "the view cannot be served; its owner's log says why");
    return error_code(err->code = EIO);
}

/* The place of the input's watch is taken by one on the program's end. */
static int listen_to(struct program_pipe *run, struct error *err)
{
    int rc = 0;
    for (int number = 0; !rc && run->setup.bell && number < PIPES; number++)
        rc = watcher_add_pipe(run->setup.engine->watcher, &run->watches[number],
                              number == PIPE_INPUT ? sandbox_fd(run->launch.sandbox)
                                                   : run->launch.fds[number],
                              run->setup.bell, err);
    return rc;
}

static int start(struct program_pipe *run, struct job *job, struct error *err)
{
    struct engine *engine = run->setup.engine;
    const struct sandbox_setup setup = {run->filter, run->environment, run->setup.reader->policy,
                                        .is_endless = run->setup.bell != NULL,
                                        .user = run->setup.reader->uid};
    int rc = 0;
    run->is_started = true;
    if (!warmer_take(engine->warmer, &setup, &run->launch)) {
        job_leave(job);
        rc = launch_start(engine, setup, &run->launch, err);
        job_enter(job);
    }
    return rc || listen_to(run, err) ? blame(run, err) : 0;
}

static bool rights_may_differ(struct program_pipe *run, struct job *job)
{
    struct reader *old = run->latest, *new;
    struct error ignored;
    if (site_reader_for_job(old->site, old->uid, job, &new, &ignored))
        return true;
    bool same = digest_equal(&old->policy_digest, &new->policy_digest) &&
                auths_equal(&old->auths, &new->auths);
    run->latest = new;
    reader_release(old);
    return !same;
}

/* Only a read of the input finds a revocation, and that must not wait for a filter that lags. */
static bool wants_input(struct program_pipe *run, struct job *job)
{
    if (run->input_ended || run->input_waits)
        return false;
    if (run->launch.fds[PIPE_INPUT] >= 0 && run->sent < run->pending.len)
        return run->setup.bell && rights_may_differ(run, job);
    run->sent = run->pending.len = 0;
    return run->launch.fds[PIPE_INPUT] >= 0 || run->setup.reads_all || run->setup.bell;
}

static int fetch(struct program_pipe *run, struct job *job, struct error *err)
{
    if (!wants_input(run, job))
        return 0;
    struct buf more = {0};
    bool lags = run->pending.len > 0;
    int rc = run->setup.input->read(run->setup.input, job, lags ? &more : &run->pending, err);
    if (more.len)
        buf_add(&run->pending, more.data, more.len);
    buf_free(&more);
    if (lags)
        return rc && rc != EAGAIN ? rc : buf_check(&run->pending, err);
    if ((run->input_waits = rc == EAGAIN))
        buf_free(&run->pending);
    if ((run->input_ended = !rc && run->pending.len == 0))
        launch_close_pipe(&run->launch, PIPE_INPUT);
    run->has_moved |= !rc;
    return run->input_waits ? 0 : rc;
}

static void feed(struct program_pipe *run)
{
    if (run->launch.fds[PIPE_INPUT] < 0 || run->sent == run->pending.len)
        return;
    ssize_t len = write(run->launch.fds[PIPE_INPUT], run->pending.data + run->sent,
                        run->pending.len - run->sent);
    if (len > 0) {
        run->sent += (size_t)len;
        run->given += (size_t)len;
        run->has_moved = true;
    } else if (errno != EAGAIN && errno != EINTR) {
        launch_close_pipe(&run->launch, PIPE_INPUT);
    }
}

/* Appends what a pipe has, up to `most` bytes, and gives how much that was. */
static size_t drain(struct program_pipe *run, int number, size_t most, struct buf *bytes)
{
    size_t total = 0;
    for (char *room; run->launch.fds[number] >= 0 && total < most &&
                     (room = buf_reserve(bytes, most - total));) {
        ssize_t len = read(run->launch.fds[number], room, most - total);
        if (len == 0 || (len < 0 && errno != EAGAIN && errno != EINTR))
            close_pipe(run, number);
        if (len <= 0)
            break;
        bytes->len += (size_t)len;
        total += (size_t)len;
    }
    return total;
}

static void take_log(struct program_pipe *run)
{
    struct buf *lines = &run->line;
    run->asides += drain(run, PIPE_LOG, MOST_LOG_BYTES, lines);
    size_t at = 0;
    while (at < lines->len && run->logged < MOST_LOG_BYTES) {
        const char *end = memchr(lines->data + at, '\n', lines->len - at);
        if (!end && run->launch.fds[PIPE_LOG] >= 0 && lines->len - at < sizeof(struct shown))
            break;
        struct text line = {lines->data + at,
                            MIN(end ? (size_t)(end - lines->data) - at : lines->len - at,
                                sizeof(struct shown) * 3 / 4)};
        if (!run->logged)
            run->first_logged = text_shown(line);
        if (line.len)
            run->last_logged = text_shown(line);
        tell_owner(run, run->filter->name, text_shown(line).string);
        at += line.len + (line.data + line.len == end);
        if ((run->logged += line.len + 32) >= MOST_LOG_BYTES)
            tell_owner(run, run->filter->name, "the rest of its standard error is dropped");
    }
    if (lines->len)
        buf_consume(lines, run->logged < MOST_LOG_BYTES ? at : lines->len);
}

static int take_attributes(struct program_pipe *run, struct error *err)
{
    struct buf dropped = {0},
               *attributes = run->setup.attributes ? run->setup.attributes : &dropped;
    run->asides += drain(run, PIPE_ATTRIBUTES, MOST_ATTRIBUTE_BYTES + 1, attributes);
    buf_free(&dropped);
    if (attributes->len > MOST_ATTRIBUTE_BYTES)
        return fail(err, EIO, "it wrote more than %d KiB of attributes",
                    MOST_ATTRIBUTE_BYTES >> 10);
    if (run->asides > FREE_ASIDES + OUTPUT_GROWTH * run->given)
        return fail(err, EIO, "it wrote too much to standard error or descriptor 3");
    return buf_check(attributes, err);
}

static int collect(struct program_pipe *run, struct buf *bytes, struct error *err)
{
    bool ends = !run->has_ended && launch_has_ended(&run->launch);
    int rc = ends ? sandbox_verdict(run->launch.sandbox, err) : 0;
    run->has_ended |= ends;
    take_log(run);
    if (rc == ENOEXEC)
        return fail(err, EIO, "its sandbox cannot be set up: %s%s", run->first_logged.string,
                    sandbox_remedy(run->first_logged.string));
    if (rc || (rc = take_attributes(run, err)))
        return rc;
    if (ends)
        launch_close_pipe(&run->launch, PIPE_INPUT);
    size_t len = drain(run, PIPE_OUTPUT, PIPE_BYTES, bytes);
    run->has_moved |= len > 0;
    uint64_t most = run->filter->max_output ? run->filter->max_output
                                            : FREE_OUTPUT + OUTPUT_GROWTH * run->given;
    if ((run->taken += len) > most)
        return fail(err, EIO, "it wrote too much; see its max_output");
    return buf_check(bytes, err);
}

static int nap(struct program_pipe *run, struct job *job, struct error *err)
{
    struct pollfd fds[PIPES + 1] = {
        [PIPES] = {run->has_ended ? -1 : sandbox_fd(run->launch.sandbox), POLLIN, 0}};
    for (int number = 0; number < PIPES; number++)
        fds[number] =
            (struct pollfd){run->launch.fds[number], number == PIPE_INPUT ? POLLOUT : POLLIN, 0};
    job_leave(job);
    int64_t started = clock_now();
    poll(fds, COUNT_OF(fds), NAP_MILLISECONDS);
    run->waited += clock_now() - started;
    job_enter(job);
    return job_check(job, err);
}

/* Moves what can be moved without waiting, and waits a little if that is nothing. */
static int turn(struct program_pipe *run, struct job *job, struct buf *bytes, struct error *err)
{
    run->has_moved = false;
    int rc = fetch(run, job, err);
    if (rc || (rc = job_yield(job, err)))
        return rc;
    int64_t started = clock_now();
    feed(run);
    if (collect(run, bytes, err))
        return blame(run, err);
    run->waited += clock_now() - started;
    if (run->setup.bell && (run->has_moved || run->input_waits))
        run->waited = 0;
    bool is_awaited = run->has_ended ? run->launch.fds[PIPE_OUTPUT] >= 0 : !run->input_waits;
    if (!run->has_moved && is_awaited && (rc = nap(run, job, err)))
        return rc;
    if ((run->has_ended && (run->has_moved || !is_awaited)) || run->waited < run->filter->timeout)
        return 0;
    error_set(err, EIO, "it ran past its timeout of %g s", (double)run->filter->timeout / SECOND);
    return blame(run, err);
}

static bool is_finished(const struct program_pipe *run)
{
    return run->has_ended && run->launch.fds[PIPE_OUTPUT] < 0 &&
           (run->input_ended || !run->setup.reads_all);
}

static int program_pipe_read(struct outlet *outlet, struct job *job, struct buf *bytes,
                             struct error *err)
{
    struct program_pipe *run = CONTAINER_OF(outlet, struct program_pipe, outlet);
    if (run->failure.code)
        return (*err = run->failure).code;
    size_t had = bytes->len;
    run->input_waits = false;
    int rc = run->is_started ? 0 : start(run, job, err);
    while (!rc && bytes->len == had && !is_finished(run)) {
        rc = turn(run, job, bytes, err);
        if (!rc && run->input_waits && !run->has_moved && !run->has_ended)
            return fail(err, EAGAIN, "no new rows yet");
    }
    if (rc) {
        bytes->len = had;
        run->failure = *err;
        stop(run);
    }
    return rc;
}

/* One of the policy's lasts as long as the reader. A deployed one lives in a plan, which a view
 * that follows may make anew. */
static const struct filter *lasting_filter(struct arena *arena, const struct filter *filter)
{
    struct filter *copy =
        filter->is_deployed ? (void *)arena_copy(arena, filter, sizeof *filter) : NULL;
    if (!copy)
        return filter->is_deployed ? NULL : filter;
    copy->name = arena_string(arena, filter->name);
    copy->run = arena_strings(arena, filter->run);
    return copy->name && copy->run ? copy : NULL;
}

int program_pipe_open(struct arena *arena, const struct program_pipe_setup *setup,
                      struct outlet **output, struct error *err)
{
    struct program_pipe *run = ARENA_NEW(arena, struct program_pipe, 1);
    const char **environment = arena_strings(arena, setup->call->environment);
    const struct filter *filter = lasting_filter(arena, setup->call->filter);
    if (!run || !environment || !filter)
        return fail_memory(err);
    *run = (struct program_pipe){.outlet = {program_pipe_read},
                                 .setup = *setup,
                                 .filter = filter,
                                 .environment = environment,
                                 .is_secret = setup->call->is_secret,
                                 .launch = NO_LAUNCH};
    reader_hold(setup->reader);
    reader_hold(run->latest = setup->reader);
    *output = &run->outlet;
    return arena_defer(arena, close_program_pipe, run, err);
}
