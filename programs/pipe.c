/* A filter's time runs only while it is waited for, so neither a slow source nor a slow reader uses
 * it up. In a view that follows, it starts again whenever the filter takes or gives a byte. */
#include "programs/pipe.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/util.h"
#include "programs/sandbox.h"

enum { INPUT, OUTPUT, LOG, ATTRIBUTES, PIPES };
enum {
    PIPE_BYTES = 1 << 20,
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
    struct sandbox *sandbox;
    int fds[PIPES]; /* our ends; -1 once closed */
    struct watch watches[PIPES];
    struct buf pending, line;
    size_t sent;
    uint64_t given, taken, logged, asides;
    int64_t waited;
    bool is_started, input_ended, input_waits, has_ended, has_moved;
    struct shown first_logged;
    struct error failure;
};

static void close_pipe(struct program_pipe *program_pipe, int number)
{
    watcher_remove(program_pipe->setup.engine->watcher, &program_pipe->watches[number]);
    if (program_pipe->fds[number] >= 0)
        close(program_pipe->fds[number]);
    program_pipe->fds[number] = -1;
}

/* The program goes first, so that it never takes the end of a failed input for the real end. */
static void stop(struct program_pipe *program_pipe)
{
    watcher_remove(program_pipe->setup.engine->watcher, &program_pipe->watches[INPUT]);
    if (program_pipe->sandbox)
        sandbox_close(program_pipe->sandbox);
    program_pipe->sandbox = NULL;
    for (int number = 0; number < PIPES; number++)
        close_pipe(program_pipe, number);
    buf_free(&program_pipe->pending);
    buf_free(&program_pipe->line);
}

static void close_program_pipe(void *object)
{
    struct program_pipe *program_pipe = object;
    stop(program_pipe);
    reader_release(program_pipe->latest);
    reader_release(program_pipe->setup.reader);
}

static int blame(const struct program_pipe *program_pipe, struct error *err)
{
    error_prefix(err, "filter %s", program_pipe->filter->name);
    engine_log(program_pipe->setup.engine, "failed", err->message);
    if (program_pipe->is_secret)
        return fail(err, EIO, "the view cannot be served; its owner's log says why");
    return error_code(err->code = EIO);
}

static int make_pipe(struct program_pipe *program_pipe, int number, int *theirs, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_system(err, "cannot make a pipe");
    *theirs = ends[number != INPUT];
    program_pipe->fds[number] = ends[number == INPUT];
    fcntl(program_pipe->fds[number], F_SETFL, O_NONBLOCK);
    if (number <= OUTPUT && !program_pipe->setup.bell)
        fcntl(program_pipe->fds[number], F_SETPIPE_SZ, PIPE_BYTES);
    return 0;
}

/* The place of the input's watch is taken by one on the program's end. */
static int listen_to(struct program_pipe *program_pipe, struct error *err)
{
    int rc = 0;
    for (int number = 0; !rc && program_pipe->setup.bell && number < PIPES; number++)
        rc = watcher_add_pipe(program_pipe->setup.engine->watcher, &program_pipe->watches[number],
                              number == INPUT ? sandbox_fd(program_pipe->sandbox)
                                              : program_pipe->fds[number],
                              program_pipe->setup.bell, err);
    return rc;
}

static int start(struct program_pipe *program_pipe, struct job *job, struct error *err)
{
    struct sandbox_setup setup = {
        program_pipe->filter, program_pipe->environment,        program_pipe->setup.reader->policy,
        {-1, -1, -1, -1},     program_pipe->setup.bell != NULL, program_pipe->setup.reader->uid};
    signal(SIGPIPE, SIG_IGN); /* a filter need not read all of its input */
    program_pipe->is_started = true;
    int rc = 0;
    for (int number = 0; !rc && number < PIPES; number++)
        rc = make_pipe(program_pipe, number, &setup.fds[number], err);
    job_leave(job);
    if (!rc)
        rc = sandbox_start(program_pipe->setup.engine, &setup, &program_pipe->sandbox, err);
    job_enter(job);
    for (int number = 0; number < PIPES; number++)
        if (setup.fds[number] >= 0)
            close(setup.fds[number]);
    return rc || listen_to(program_pipe, err) ? blame(program_pipe, err) : 0;
}

static void close_input(struct program_pipe *program_pipe)
{
    if (program_pipe->fds[INPUT] >= 0)
        close(program_pipe->fds[INPUT]);
    program_pipe->fds[INPUT] = -1;
}

static bool rights_may_differ(struct program_pipe *program_pipe, struct job *job)
{
    struct reader *old = program_pipe->latest, *new;
    struct error ignored;
    if (site_reader_for_job(old->site, old->uid, job, &new, &ignored))
        return true;
    bool same = digest_equal(&old->policy_digest, &new->policy_digest) &&
                auths_equal(&old->auths, &new->auths);
    program_pipe->latest = new;
    reader_release(old);
    return !same;
}

/* Only a read of the input finds a revocation, and that must not wait for a filter that lags. */
static bool wants_input(struct program_pipe *program_pipe, struct job *job)
{
    if (program_pipe->input_ended || program_pipe->input_waits)
        return false;
    if (program_pipe->fds[INPUT] >= 0 && program_pipe->sent < program_pipe->pending.len)
        return program_pipe->setup.bell && rights_may_differ(program_pipe, job);
    program_pipe->sent = program_pipe->pending.len = 0;
    return program_pipe->fds[INPUT] >= 0 || program_pipe->setup.reads_all ||
           program_pipe->setup.bell;
}

static int fetch(struct program_pipe *program_pipe, struct job *job, struct error *err)
{
    if (!wants_input(program_pipe, job))
        return 0;
    struct buf more = {0};
    bool lags = program_pipe->pending.len > 0;
    int rc = program_pipe->setup.input->read(program_pipe->setup.input, job,
                                             lags ? &more : &program_pipe->pending, err);
    if (more.len)
        buf_add(&program_pipe->pending, more.data, more.len);
    buf_free(&more);
    if (lags)
        return rc && rc != EAGAIN ? rc : buf_check(&program_pipe->pending, err);
    if ((program_pipe->input_waits = rc == EAGAIN))
        buf_free(&program_pipe->pending);
    if ((program_pipe->input_ended = !rc && program_pipe->pending.len == 0))
        close_input(program_pipe);
    program_pipe->has_moved |= !rc;
    return program_pipe->input_waits ? 0 : rc;
}

static void feed(struct program_pipe *program_pipe)
{
    if (program_pipe->fds[INPUT] < 0 || program_pipe->sent == program_pipe->pending.len)
        return;
    ssize_t len = write(program_pipe->fds[INPUT], program_pipe->pending.data + program_pipe->sent,
                        program_pipe->pending.len - program_pipe->sent);
    if (len > 0) {
        program_pipe->sent += (size_t)len;
        program_pipe->given += (size_t)len;
        program_pipe->has_moved = true;
    } else if (errno != EAGAIN && errno != EINTR) {
        close_input(program_pipe);
    }
}

/* Appends what a pipe has, up to `most` bytes, and gives how much that was. */
static size_t drain(struct program_pipe *program_pipe, int number, size_t most, struct buf *bytes)
{
    size_t total = 0;
    for (char *room; program_pipe->fds[number] >= 0 && total < most &&
                     (room = buf_reserve(bytes, most - total));) {
        ssize_t len = read(program_pipe->fds[number], room, most - total);
        if (len == 0 || (len < 0 && errno != EAGAIN && errno != EINTR))
            close_pipe(program_pipe, number);
        if (len <= 0)
            break;
        bytes->len += (size_t)len;
        total += (size_t)len;
    }
    return total;
}

static void take_log(struct program_pipe *program_pipe)
{
    struct buf *lines = &program_pipe->line;
    program_pipe->asides += drain(program_pipe, LOG, MOST_LOG_BYTES, lines);
    size_t at = 0;
    while (at < lines->len && program_pipe->logged < MOST_LOG_BYTES) {
        const char *end = memchr(lines->data + at, '\n', lines->len - at);
        if (!end && program_pipe->fds[LOG] >= 0 && lines->len - at < sizeof(struct shown))
            break;
        struct text line = {lines->data + at,
                            MIN(end ? (size_t)(end - lines->data) - at : lines->len - at,
                                sizeof(struct shown) * 3 / 4)};
        if (!program_pipe->logged)
            program_pipe->first_logged = text_shown(line);
        engine_log(program_pipe->setup.engine, program_pipe->filter->name, text_shown(line).string);
        at += line.len + (line.data + line.len == end);
        if ((program_pipe->logged += line.len + 32) >= MOST_LOG_BYTES)
            engine_log(program_pipe->setup.engine, program_pipe->filter->name,
                       "the rest of its standard error is dropped");
    }
    if (lines->len)
        buf_consume(lines, program_pipe->logged < MOST_LOG_BYTES ? at : lines->len);
}

static int take_attributes(struct program_pipe *program_pipe, struct error *err)
{
    struct buf dropped = {0}, *attributes = program_pipe->setup.attributes
                                                ? program_pipe->setup.attributes
                                                : &dropped;
    program_pipe->asides += drain(program_pipe, ATTRIBUTES, MOST_ATTRIBUTE_BYTES + 1, attributes);
    buf_free(&dropped);
    if (attributes->len > MOST_ATTRIBUTE_BYTES)
        return fail(err, EIO, "it wrote more than %d KiB of attributes",
                    MOST_ATTRIBUTE_BYTES >> 10);
    if (program_pipe->asides > FREE_ASIDES + OUTPUT_GROWTH * program_pipe->given)
        return fail(err, EIO, "it wrote too much to standard error or descriptor 3");
    return buf_check(attributes, err);
}

static int collect(struct program_pipe *program_pipe, struct buf *bytes, struct error *err)
{
    struct pollfd end = {program_pipe->has_ended ? -1 : sandbox_fd(program_pipe->sandbox), POLLIN,
                         0};
    bool ends = poll(&end, 1, 0) > 0;
    int rc = ends ? sandbox_verdict(program_pipe->sandbox, err) : 0;
    program_pipe->has_ended |= ends;
    take_log(program_pipe);
    if (rc == ENOEXEC)
        return fail(err, EIO, "its sandbox cannot be set up: %s%s",
                    program_pipe->first_logged.string,
                    sandbox_remedy(program_pipe->first_logged.string));
    if (rc || (rc = take_attributes(program_pipe, err)))
        return rc;
    if (ends)
        close_input(program_pipe);
    size_t len = drain(program_pipe, OUTPUT, PIPE_BYTES, bytes);
    program_pipe->has_moved |= len > 0;
    uint64_t most = program_pipe->filter->max_output
                        ? program_pipe->filter->max_output
                        : FREE_OUTPUT + OUTPUT_GROWTH * program_pipe->given;
    if ((program_pipe->taken += len) > most)
        return fail(err, EIO, "it wrote too much; see its max_output");
    return buf_check(bytes, err);
}

static int nap(struct program_pipe *program_pipe, struct job *job, struct error *err)
{
    struct pollfd fds[PIPES + 1] = {
        [PIPES] = {program_pipe->has_ended ? -1 : sandbox_fd(program_pipe->sandbox), POLLIN, 0}};
    for (int number = 0; number < PIPES; number++)
        fds[number] =
            (struct pollfd){program_pipe->fds[number], number == INPUT ? POLLOUT : POLLIN, 0};
    job_leave(job);
    int64_t started = clock_now();
    poll(fds, COUNT_OF(fds), NAP_MILLISECONDS);
    program_pipe->waited += clock_now() - started;
    job_enter(job);
    return job_check(job, err);
}

/* Moves what can be moved without waiting, and waits a little if that is nothing. */
static int turn(struct program_pipe *program_pipe, struct job *job, struct buf *bytes,
                struct error *err)
{
    program_pipe->has_moved = false;
    int rc = fetch(program_pipe, job, err);
    if (rc || (rc = job_yield(job, err)))
        return rc;
    int64_t started = clock_now();
    feed(program_pipe);
    if (collect(program_pipe, bytes, err))
        return blame(program_pipe, err);
    program_pipe->waited += clock_now() - started;
    if (program_pipe->setup.bell && (program_pipe->has_moved || program_pipe->input_waits))
        program_pipe->waited = 0;
    bool is_awaited =
        program_pipe->has_ended ? program_pipe->fds[OUTPUT] >= 0 : !program_pipe->input_waits;
    if (!program_pipe->has_moved && is_awaited && (rc = nap(program_pipe, job, err)))
        return rc;
    if ((program_pipe->has_ended && (program_pipe->has_moved || !is_awaited)) ||
        program_pipe->waited < program_pipe->filter->timeout)
        return 0;
    error_set(err, EIO, "it ran past its timeout of %g s",
              (double)program_pipe->filter->timeout / SECOND);
    return blame(program_pipe, err);
}

static bool is_finished(const struct program_pipe *program_pipe)
{
    return program_pipe->has_ended && program_pipe->fds[OUTPUT] < 0 &&
           (program_pipe->input_ended || !program_pipe->setup.reads_all);
}

static int program_pipe_read(struct outlet *outlet, struct job *job, struct buf *bytes,
                             struct error *err)
{
    struct program_pipe *program_pipe = CONTAINER_OF(outlet, struct program_pipe, outlet);
    if (program_pipe->failure.code)
        return (*err = program_pipe->failure).code;
    size_t had = bytes->len;
    program_pipe->input_waits = false;
    int rc = program_pipe->is_started ? 0 : start(program_pipe, job, err);
    while (!rc && bytes->len == had && !is_finished(program_pipe)) {
        rc = turn(program_pipe, job, bytes, err);
        if (!rc && program_pipe->input_waits && !program_pipe->has_moved &&
            !program_pipe->has_ended)
            return fail(err, EAGAIN, "no new rows yet");
    }
    if (rc) {
        bytes->len = had;
        program_pipe->failure = *err;
        stop(program_pipe);
    }
    return rc;
}

int program_pipe_open(struct arena *arena, const struct program_pipe_setup *setup,
                      struct outlet **output, struct error *err)
{
    size_t count = 0;
    while (setup->call->environment[count])
        count++;
    struct program_pipe *program_pipe = ARENA_NEW(arena, struct program_pipe, 1);
    const char **environment = ARENA_NEW(arena, const char *, count + 1);
    if (!program_pipe || !environment)
        return fail_memory(err);
    for (size_t i = 0; i < count; i++)
        if (!(environment[i] = arena_string(arena, setup->call->environment[i])))
            return fail_memory(err);
    *program_pipe = (struct program_pipe){.outlet = {program_pipe_read},
                                          .setup = *setup,
                                          .filter = setup->call->filter,
                                          .environment = environment,
                                          .is_secret = setup->call->is_secret,
                                          .fds = {-1, -1, -1, -1}};
    reader_hold(setup->reader);
    reader_hold(program_pipe->latest = setup->reader);
    *output = &program_pipe->outlet;
    return arena_defer(arena, close_program_pipe, program_pipe, err);
}
