/* A filter's time runs only while it is waited for, so neither a slow source nor a slow reader uses
 * it up. In a view that follows, it starts again whenever the filter takes or gives a byte. */
#include "filters/pump.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/util.h"
#include "filters/sandbox.h"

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

struct pump {
    struct outlet outlet;
    struct pump_setup setup;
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

static void close_pipe(struct pump *pump, int number)
{
    watcher_remove(pump->setup.engine->watcher, &pump->watches[number]);
    if (pump->fds[number] >= 0)
        close(pump->fds[number]);
    pump->fds[number] = -1;
}

/* The program goes first, so that it never takes the end of a failed input for the real end. */
static void stop(struct pump *pump)
{
    watcher_remove(pump->setup.engine->watcher, &pump->watches[INPUT]);
    if (pump->sandbox)
        sandbox_close(pump->sandbox);
    pump->sandbox = NULL;
    for (int number = 0; number < PIPES; number++)
        close_pipe(pump, number);
    buf_free(&pump->pending);
    buf_free(&pump->line);
}

static void close_pump(void *object)
{
    struct pump *pump = object;
    stop(pump);
    reader_release(pump->latest);
    reader_release(pump->setup.reader);
}

static int blame(const struct pump *pump, struct error *err)
{
    error_prefix(err, "filter %s", pump->filter->name);
    engine_log(pump->setup.engine, "failed", err->message);
    if (pump->is_secret)
        return fail(err, EIO, "the view cannot be served; its owner's log says why");
    return error_code(err->code = EIO);
}

static int make_pipe(struct pump *pump, int number, int *theirs, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_system(err, "cannot make a pipe");
    *theirs = ends[number != INPUT];
    pump->fds[number] = ends[number == INPUT];
    fcntl(pump->fds[number], F_SETFL, O_NONBLOCK);
    if (number <= OUTPUT && !pump->setup.bell)
        fcntl(pump->fds[number], F_SETPIPE_SZ, PIPE_BYTES);
    return 0;
}

/* The place of the input's watch is taken by one on the program's end. */
static int listen_to(struct pump *pump, struct error *err)
{
    int rc = 0;
    for (int number = 0; !rc && pump->setup.bell && number < PIPES; number++)
        rc = watcher_add_pipe(pump->setup.engine->watcher, &pump->watches[number],
                              number == INPUT ? sandbox_fd(pump->sandbox) : pump->fds[number],
                              pump->setup.bell, err);
    return rc;
}

static int start(struct pump *pump, struct job *job, struct error *err)
{
    struct sandbox_setup setup = {
        pump->filter,     pump->environment,        pump->setup.reader->policy,
        {-1, -1, -1, -1}, pump->setup.bell != NULL, pump->setup.reader->uid};
    signal(SIGPIPE, SIG_IGN); /* a filter need not read all of its input */
    pump->is_started = true;
    int rc = 0;
    for (int number = 0; !rc && number < PIPES; number++)
        rc = make_pipe(pump, number, &setup.fds[number], err);
    job_leave(job);
    if (!rc)
        rc = sandbox_start(pump->setup.engine, &setup, &pump->sandbox, err);
    job_enter(job);
    for (int number = 0; number < PIPES; number++)
        if (setup.fds[number] >= 0)
            close(setup.fds[number]);
    return rc || listen_to(pump, err) ? blame(pump, err) : 0;
}

static void close_input(struct pump *pump)
{
    if (pump->fds[INPUT] >= 0)
        close(pump->fds[INPUT]);
    pump->fds[INPUT] = -1;
}

static bool rights_may_differ(struct pump *pump, struct job *job)
{
    struct reader *old = pump->latest, *new;
    struct error ignored;
    if (site_reader_for_job(old->site, old->uid, job, &new, &ignored))
        return true;
    bool same = digest_equal(&old->policy_digest, &new->policy_digest) &&
                auths_equal(&old->auths, &new->auths);
    pump->latest = new;
    reader_release(old);
    return !same;
}

/* Only a read of the input finds a revocation, and that must not wait for a filter that lags. */
static bool wants_input(struct pump *pump, struct job *job)
{
    if (pump->input_ended || pump->input_waits)
        return false;
    if (pump->fds[INPUT] >= 0 && pump->sent < pump->pending.len)
        return pump->setup.bell && rights_may_differ(pump, job);
    pump->sent = pump->pending.len = 0;
    return pump->fds[INPUT] >= 0 || pump->setup.reads_all || pump->setup.bell;
}

static int fetch(struct pump *pump, struct job *job, struct error *err)
{
    if (!wants_input(pump, job))
        return 0;
    struct buf more = {0};
    bool lags = pump->pending.len > 0;
    int rc = pump->setup.input->read(pump->setup.input, job, lags ? &more : &pump->pending, err);
    if (more.len)
        buf_add(&pump->pending, more.data, more.len);
    buf_free(&more);
    if (lags)
        return rc && rc != EAGAIN ? rc : buf_check(&pump->pending, err);
    if ((pump->input_waits = rc == EAGAIN))
        buf_free(&pump->pending);
    if ((pump->input_ended = !rc && pump->pending.len == 0))
        close_input(pump);
    pump->has_moved |= !rc;
    return pump->input_waits ? 0 : rc;
}

static void feed(struct pump *pump)
{
    if (pump->fds[INPUT] < 0 || pump->sent == pump->pending.len)
        return;
    ssize_t len =
        write(pump->fds[INPUT], pump->pending.data + pump->sent, pump->pending.len - pump->sent);
    if (len > 0) {
        pump->sent += (size_t)len;
        pump->given += (size_t)len;
        pump->has_moved = true;
    } else if (errno != EAGAIN && errno != EINTR) {
        close_input(pump);
    }
}

/* Appends what a pipe has, up to `most` bytes, and gives how much that was. */
static size_t drain(struct pump *pump, int number, size_t most, struct buf *bytes)
{
    size_t total = 0;
    for (char *room;
         pump->fds[number] >= 0 && total < most && (room = buf_reserve(bytes, most - total));) {
        ssize_t len = read(pump->fds[number], room, most - total);
        if (len == 0 || (len < 0 && errno != EAGAIN && errno != EINTR))
            close_pipe(pump, number);
        if (len <= 0)
            break;
        bytes->len += (size_t)len;
        total += (size_t)len;
    }
    return total;
}

static void take_log(struct pump *pump)
{
    struct buf *lines = &pump->line;
    pump->asides += drain(pump, LOG, MOST_LOG_BYTES, lines);
    size_t at = 0;
    while (at < lines->len && pump->logged < MOST_LOG_BYTES) {
        const char *end = memchr(lines->data + at, '\n', lines->len - at);
        if (!end && pump->fds[LOG] >= 0 && lines->len - at < sizeof(struct shown))
            break;
        struct text line = {lines->data + at,
                            MIN(end ? (size_t)(end - lines->data) - at : lines->len - at,
                                sizeof(struct shown) * 3 / 4)};
        if (!pump->logged)
            pump->first_logged = text_shown(line);
        engine_log(pump->setup.engine, pump->filter->name, text_shown(line).string);
        at += line.len + (line.data + line.len == end);
        if ((pump->logged += line.len + 32) >= MOST_LOG_BYTES)
            engine_log(pump->setup.engine, pump->filter->name,
                       "the rest of its standard error is dropped");
    }
    if (lines->len)
        buf_consume(lines, pump->logged < MOST_LOG_BYTES ? at : lines->len);
}

static int take_attributes(struct pump *pump, struct error *err)
{
    struct buf dropped = {0},
               *attributes = pump->setup.attributes ? pump->setup.attributes : &dropped;
    pump->asides += drain(pump, ATTRIBUTES, MOST_ATTRIBUTE_BYTES + 1, attributes);
    buf_free(&dropped);
    if (attributes->len > MOST_ATTRIBUTE_BYTES)
        return fail(err, EIO, "it wrote more than %d KiB of attributes",
                    MOST_ATTRIBUTE_BYTES >> 10);
    if (pump->asides > FREE_ASIDES + OUTPUT_GROWTH * pump->given)
        return fail(err, EIO, "it wrote too much to standard error or descriptor 3");
    return buf_check(attributes, err);
}

static int collect(struct pump *pump, struct buf *bytes, struct error *err)
{
    struct pollfd end = {pump->has_ended ? -1 : sandbox_fd(pump->sandbox), POLLIN, 0};
    bool ends = poll(&end, 1, 0) > 0;
    int rc = ends ? sandbox_verdict(pump->sandbox, err) : 0;
    pump->has_ended |= ends;
    take_log(pump);
    if (rc == ENOEXEC)
        return fail(err, EIO, "its sandbox cannot be set up: %s%s", pump->first_logged.string,
                    sandbox_remedy(pump->first_logged.string));
    if (rc || (rc = take_attributes(pump, err)))
        return rc;
    if (ends)
        close_input(pump);
    size_t len = drain(pump, OUTPUT, PIPE_BYTES, bytes);
    pump->has_moved |= len > 0;
    uint64_t most = pump->filter->max_output ? pump->filter->max_output
                                             : FREE_OUTPUT + OUTPUT_GROWTH * pump->given;
    if ((pump->taken += len) > most)
        return fail(err, EIO, "it wrote too much; see its max_output");
    return buf_check(bytes, err);
}

static int nap(struct pump *pump, struct job *job, struct error *err)
{
    struct pollfd fds[PIPES + 1] = {
        [PIPES] = {pump->has_ended ? -1 : sandbox_fd(pump->sandbox), POLLIN, 0}};
    for (int number = 0; number < PIPES; number++)
        fds[number] = (struct pollfd){pump->fds[number], number == INPUT ? POLLOUT : POLLIN, 0};
    job_leave(job);
    int64_t started = clock_now();
    poll(fds, COUNT_OF(fds), NAP_MILLISECONDS);
    pump->waited += clock_now() - started;
    job_enter(job);
    return job_check(job, err);
}

/* Moves what can be moved without waiting, and waits a little if that is nothing. */
static int turn(struct pump *pump, struct job *job, struct buf *bytes, struct error *err)
{
    pump->has_moved = false;
    int rc = fetch(pump, job, err);
    if (rc || (rc = job_yield(job, err)))
        return rc;
    int64_t started = clock_now();
    feed(pump);
    if (collect(pump, bytes, err))
        return blame(pump, err);
    pump->waited += clock_now() - started;
    if (pump->setup.bell && (pump->has_moved || pump->input_waits))
        pump->waited = 0;
    bool is_awaited = pump->has_ended ? pump->fds[OUTPUT] >= 0 : !pump->input_waits;
    if (!pump->has_moved && is_awaited && (rc = nap(pump, job, err)))
        return rc;
    if ((pump->has_ended && (pump->has_moved || !is_awaited)) ||
        pump->waited < pump->filter->timeout)
        return 0;
    error_set(err, EIO, "it ran past its timeout of %g s", (double)pump->filter->timeout / SECOND);
    return blame(pump, err);
}

static bool is_finished(const struct pump *pump)
{
    return pump->has_ended && pump->fds[OUTPUT] < 0 &&
           (pump->input_ended || !pump->setup.reads_all);
}

static int pump_read(struct outlet *outlet, struct job *job, struct buf *bytes, struct error *err)
{
    struct pump *pump = CONTAINER_OF(outlet, struct pump, outlet);
    if (pump->failure.code)
        return (*err = pump->failure).code;
    size_t had = bytes->len;
    pump->input_waits = false;
    int rc = pump->is_started ? 0 : start(pump, job, err);
    while (!rc && bytes->len == had && !is_finished(pump)) {
        rc = turn(pump, job, bytes, err);
        if (!rc && pump->input_waits && !pump->has_moved && !pump->has_ended)
            return fail(err, EAGAIN, "no new rows yet");
    }
    if (rc) {
        bytes->len = had;
        pump->failure = *err;
        stop(pump);
    }
    return rc;
}

int pump_open(struct arena *arena, const struct pump_setup *setup, struct outlet **output,
              struct error *err)
{
    size_t count = 0;
    while (setup->call->environment[count])
        count++;
    struct pump *pump = ARENA_NEW(arena, struct pump, 1);
    const char **environment = ARENA_NEW(arena, const char *, count + 1);
    if (!pump || !environment)
        return fail_memory(err);
    for (size_t i = 0; i < count; i++)
        if (!(environment[i] = arena_string(arena, setup->call->environment[i])))
            return fail_memory(err);
    *pump = (struct pump){.outlet = {pump_read},
                          .setup = *setup,
                          .filter = setup->call->filter,
                          .environment = environment,
                          .is_secret = setup->call->is_secret,
                          .fds = {-1, -1, -1, -1}};
    reader_hold(setup->reader);
    reader_hold(pump->latest = setup->reader);
    *output = &pump->outlet;
    return arena_defer(arena, close_pump, pump, err);
}
