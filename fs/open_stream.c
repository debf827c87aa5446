/* An open stream. While the reader drains one buffer the pool fills another, and then lets go of
 * its thread, so a reader who pauses costs two buffers and nothing else.
 *
 * A view that follows is idle once it has caught up with its source. It then has no thread and no
 * buffer, until its bell starts a fill. A fill that finds nothing is seen by nobody.
 *
 * An interrupted read leaves the fill running, since its caller may handle the signal and read on.
 * Closing the file cancels it. */
#include <stdlib.h>

#include "base/util.h"
#include "fs/handles.h"

enum spare_state { SPARE_EMPTY, SPARE_FILLING, SPARE_FULL, SPARE_AWAITS_BELL, SPARE_ENDED };

/* The kernel splits a long read, and asks on after an answer that fills a whole part. That could
 * wait for ever, with bytes in hand. */
enum { LONGEST_FOLLOWING_ANSWER = TRANSFER_BYTES / 2 };

struct stream_handle {
    struct handle handle;
    struct job job;
    struct bell bell;
    bool follows;
    /* These three are the pool's during SPARE_FILLING. */
    struct stream *stream;
    struct buf spare;
    struct error end; /* its code is 0 unless the stream has failed */

    pthread_mutex_t lock; /* guards all below; the bell takes it, so no call of the stream may */
    enum spare_state state;
    struct buf bytes;
    size_t sent;
    struct fuse_pollhandle *poller; /* kept once told: an edge-triggered epoll does not ask again */
    bool has_rung;                  /* since the last fill began */
    bool caught_up;                 /* the last fill found nothing */
    bool closed;
};

struct stream_read {
    struct waiter waiter;
    size_t len;
};

static void fill(void *argument);

static struct stream_handle *file_of(struct handle *handle)
{
    return CONTAINER_OF(handle, struct stream_handle, handle);
}

static void free_stream(struct stream_handle *file)
{
    stream_close(file->stream);
    if (file->poller)
        fuse_pollhandle_destroy(file->poller);
    node_release(file->handle.fs->nodes, file->handle.node);
    buf_free(&file->spare);
    buf_free(&file->bytes);
    free(file);
}

static void log_notes(struct stream_handle *file)
{
    struct buf notes = {0};
    stream_take_notes(file->stream, &notes);
    if (notes.len)
        error_log_add_notes(file->handle.fs->error_log, topic_of(&file->handle.node->is),
                            buf_string(&notes));
    buf_free(&notes);
}

static bool is_readable(const struct stream_handle *file)
{
    return file->sent < file->bytes.len || file->state == SPARE_ENDED;
}

/* Replaces a drained buffer with the spare one, or frees it if no more is coming for now. */
static void turn_over(struct stream_handle *file)
{
    if (file->sent < file->bytes.len)
        return;
    file->bytes.len = file->sent = 0;
    if (file->state == SPARE_FULL) {
        struct buf drained = file->bytes;
        file->bytes = file->spare;
        file->spare = drained;
        file->state = SPARE_EMPTY;
    } else if (file->state == SPARE_AWAITS_BELL) {
        buf_free(&file->bytes);
    }
}

static bool can_answer(const struct stream_handle *file, bool may_idle)
{
    return is_readable(file) || (file->caught_up && !may_idle);
}

static void answer(struct stream_handle *file, fuse_req_t req, size_t len)
{
    len = MIN(len, file->bytes.len - file->sent);
    if (file->follows)
        len = MIN(len, LONGEST_FOLLOWING_ANSWER);
    if (!is_readable(file)) {
        reply_error(req, EAGAIN);
    } else if (len == 0 && file->end.code) {
        fs_refuse(file->handle.fs, req, file->handle.node, &file->end);
    } else {
        fuse_reply_buf(req, len ? file->bytes.data + file->sent : NULL, len);
        file->sent += len;
        turn_over(file);
    }
}

/* A read that may not idle waits only until the stream has caught up, and so in a line apart. */
static const void *line_of(const struct stream_handle *file, bool may_idle)
{
    return may_idle ? (const void *)&file->bytes : &file->caught_up;
}

static void answer_line(struct stream_handle *file, bool may_idle)
{
    struct waiter *waiter;
    while (can_answer(file, may_idle) &&
           (waiter = waits_take(file->handle.fs->waits, line_of(file, may_idle)))) {
        struct stream_read *read = CONTAINER_OF(waiter, struct stream_read, waiter);
        answer(file, waiter->req, read->len);
        free(read);
    }
}

/* After a fill has ended, or has failed to start. */
static void announce(struct stream_handle *file)
{
    bool is_news = !file->caught_up || file->state == SPARE_ENDED;
    turn_over(file);
    answer_line(file, true);
    answer_line(file, false);
    if (is_news && file->poller && is_readable(file))
        fuse_lowlevel_notify_poll(file->poller);
}

static void fill_if_empty(struct stream_handle *file)
{
    if (file->state != SPARE_EMPTY)
        return;
    /* A stream may outlast the policy that it was opened under. */
    file->job.reservations = site_reservations(file->handle.fs->engine->site, file->job.user);
    int code = fs_start_task(file->handle.fs, &file->job, fill, file, &file->end);
    file->state = code ? SPARE_ENDED : SPARE_FILLING;
    if (code)
        announce(file);
}

static void ring(struct bell *bell)
{
    struct stream_handle *file = CONTAINER_OF(bell, struct stream_handle, bell);
    pthread_mutex_lock(&file->lock);
    file->has_rung = true;
    if (file->state == SPARE_AWAITS_BELL && !file->closed) {
        file->state = SPARE_EMPTY;
        fill_if_empty(file);
    }
    pthread_mutex_unlock(&file->lock);
}

/* Called with the lock held, and lets go of it meanwhile. */
static void read_into_spare(struct stream_handle *file)
{
    file->state = SPARE_FILLING;
    file->has_rung = false;
    pthread_mutex_unlock(&file->lock);
    int code = job_yield(&file->job, &file->end);
    if (!code)
        code = stream_read(file->stream, &file->job, &file->spare, &file->end);
    if (!code)
        code = buf_check(&file->spare, &file->end);
    log_notes(file);
    pthread_mutex_lock(&file->lock);

    file->caught_up = file->follows && code == EAGAIN;
    file->end.code = file->caught_up ? 0 : code;
    if (file->caught_up) {
        buf_free(&file->spare);
        file->state = file->has_rung ? SPARE_EMPTY : SPARE_AWAITS_BELL;
    } else {
        file->state = code || file->spare.len == 0 ? SPARE_ENDED : SPARE_FULL;
    }
}

static void fill(void *argument)
{
    struct stream_handle *file = argument;
    struct fs *fs = file->handle.fs;
    pthread_mutex_lock(&file->lock);
    do {
        read_into_spare(file);
        if (!file->closed)
            announce(file);
    } while (file->state == SPARE_EMPTY && !file->closed);
    bool closed = file->closed;
    pthread_mutex_unlock(&file->lock);
    if (closed)
        free_stream(file);
    fs_end_task(fs);
}

static void give_up(struct waiter *waiter)
{
    reply_error(waiter->req, EINTR);
    free(CONTAINER_OF(waiter, struct stream_read, waiter));
}

static void wait_for_fill(struct stream_handle *file, fuse_req_t req, size_t len, bool may_idle)
{
    struct stream_read *read = malloc(sizeof *read);
    if (!read) {
        reply_error(req, ENOMEM);
        return;
    }
    struct waiter waiter = {.req = req,
                            .awaited = line_of(file, may_idle),
                            .is_endless = file->follows && may_idle,
                            .give_up = give_up};
    *read = (struct stream_read){waiter, len};
    waits_add(file->handle.fs->waits, &read->waiter);
}

static void serve_read(struct stream_handle *file, fuse_req_t req, size_t len, bool may_idle)
{
    pthread_mutex_lock(&file->lock);
    if (can_answer(file, may_idle))
        answer(file, req, len);
    else
        wait_for_fill(file, req, len, may_idle);
    fill_if_empty(file);
    pthread_mutex_unlock(&file->lock);
}

static void read_stream(struct handle *handle, fuse_req_t req, size_t len, uint64_t offset)
{
    (void)offset;
    serve_read(file_of(handle), req, len, true);
}

/* It waits for the rows that the source has already, as a read of any file does. */
static void try_read_stream(struct handle *handle, fuse_req_t req, size_t len)
{
    serve_read(file_of(handle), req, len, false);
}

static bool poll_stream(struct handle *handle, struct fuse_pollhandle *poller)
{
    struct stream_handle *file = file_of(handle);
    pthread_mutex_lock(&file->lock);
    if (poller && file->poller) /* all of one open file's are alike */
        fuse_pollhandle_destroy(poller);
    else if (poller)
        file->poller = poller;
    fill_if_empty(file);
    bool readable = is_readable(file);
    pthread_mutex_unlock(&file->lock);
    return readable;
}

static void cancel_stream(struct handle *handle)
{
    file_of(handle)->job.cancelled = true;
}

static void close_stream(struct handle *handle)
{
    struct stream_handle *file = file_of(handle);
    cancel_stream(handle);
    pthread_mutex_lock(&file->lock);
    /* Idle reads are left at the end of the mount. */
    for (struct waiter *waiter; (waiter = waits_take(handle->fs->waits, line_of(file, true)));) {
        reply_error(waiter->req, ECANCELED);
        free(CONTAINER_OF(waiter, struct stream_read, waiter));
    }
    file->closed = true;
    bool filling = file->state == SPARE_FILLING;
    pthread_mutex_unlock(&file->lock);
    if (!filling)
        free_stream(file);
}

static const struct handle_kind FINITE = {
    .read = read_stream, .cancel = cancel_stream, .close = close_stream};
static const struct handle_kind FOLLOWING = {.read = read_stream,
                                             .try_read = try_read_stream,
                                             .poll = poll_stream,
                                             .cancel = cancel_stream,
                                             .close = close_stream};

void open_stream(struct fs *fs, fuse_req_t req, struct node *node, struct stream *stream)
{
    bool follows = stream_follows(stream);
    struct stream_handle *file = malloc(sizeof *file);
    if (!file) {
        stream_close(stream);
        reply_error(req, ENOMEM);
        return;
    }
    /* A hold of its own, since a fill may outlast the handle. */
    *file = (struct stream_handle){.handle = {.kind = follows ? &FOLLOWING : &FINITE,
                                              .fs = fs,
                                              .node = node_hold(fs->nodes, node)},
                                   .bell = {ring},
                                   .follows = follows,
                                   .stream = stream,
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    engine_job(fs->engine, node->is.uid, &file->job);
    stream_listen(stream, &file->bell);
    fs->metrics.opened++;
    log_notes(file);
    handle_reply(&file->handle, NULL, req,
                 (struct fuse_file_info){.direct_io = true, .nonseekable = true});
}
