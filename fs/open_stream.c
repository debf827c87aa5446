/* An open stream. While the reader drains one buffer the pool fills another, and then lets go of
 * its thread, so a reader who pauses costs two buffers and nothing else.
 *
 * An interrupted read leaves the fill running, since its caller may handle the signal and read on.
 * Closing the file cancels it. */
#include <stdlib.h>

#include "base/util.h"
#include "fs/handles.h"

enum spare_state { SPARE_EMPTY, SPARE_FILLING, SPARE_FULL, SPARE_ENDED };

struct stream_handle {
    struct handle handle;
    struct job job;
    /* These three are the pool's during SPARE_FILLING. */
    struct stream *stream;
    struct buf spare;
    struct error end; /* its code is 0 unless the stream has failed */

    pthread_mutex_t lock; /* guards all below */
    enum spare_state state;
    struct buf bytes;
    size_t sent;
    bool closed;
};

struct stream_read {
    struct waiter waiter;
    size_t len;
};

static void fill(void *argument);

static void free_stream(struct stream_handle *file)
{
    stream_close(file->stream);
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
        journal_add_notes(file->handle.fs->journal, topic_of(&file->handle.node->is),
                          buf_string(&notes));
    buf_free(&notes);
}

/* Brings the next bytes forward if they are due, and has the spare buffer filled. Says whether a
 * read can be answered. */
static bool advance(struct stream_handle *file)
{
    if (file->sent == file->bytes.len && file->state == SPARE_FULL) {
        struct buf drained = file->bytes;
        file->bytes = file->spare;
        file->spare = drained;
        file->spare.len = file->sent = 0;
        file->state = SPARE_EMPTY;
    }
    if (file->state == SPARE_EMPTY) {
        int code = fs_start_task(file->handle.fs, &file->job, fill, file, &file->end);
        file->state = code ? SPARE_ENDED : SPARE_FILLING;
    }
    return file->sent < file->bytes.len || file->state == SPARE_ENDED;
}

static void answer(struct stream_handle *file, fuse_req_t req, size_t len)
{
    len = MIN(len, file->bytes.len - file->sent);
    if (len == 0 && file->end.code) {
        fs_refuse(file->handle.fs, req, file->handle.node, &file->end);
    } else {
        fuse_reply_buf(req, len ? file->bytes.data + file->sent : NULL, len);
        file->sent += len;
    }
}

static void answer_waiters(struct stream_handle *file)
{
    struct waiter *waiter;
    while (advance(file) && (waiter = waits_take(file->handle.fs->waits, file))) {
        struct stream_read *read = CONTAINER_OF(waiter, struct stream_read, waiter);
        answer(file, waiter->req, read->len);
        free(read);
    }
}

static void fill(void *argument)
{
    struct stream_handle *file = argument;
    struct fs *fs = file->handle.fs;
    int code = stream_read(file->stream, &file->job, &file->spare, &file->end);
    file->end.code = code ? code : buf_check(&file->spare, &file->end);
    log_notes(file);

    pthread_mutex_lock(&file->lock);
    file->state = file->end.code || file->spare.len == 0 ? SPARE_ENDED : SPARE_FULL;
    bool closed = file->closed;
    if (!closed)
        answer_waiters(file);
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

static void wait_for_fill(struct stream_handle *file, fuse_req_t req, size_t len)
{
    struct stream_read *read = malloc(sizeof *read);
    if (!read) {
        reply_error(req, ENOMEM);
        return;
    }
    *read = (struct stream_read){{.req = req, .awaited = file, .give_up = give_up}, len};
    waits_add(file->handle.fs->waits, &read->waiter);
}

static void read_stream(struct handle *handle, fuse_req_t req, size_t len, uint64_t offset)
{
    (void)offset;
    struct stream_handle *file = CONTAINER_OF(handle, struct stream_handle, handle);
    pthread_mutex_lock(&file->lock);
    if (advance(file))
        answer(file, req, len);
    else
        wait_for_fill(file, req, len);
    pthread_mutex_unlock(&file->lock);
}

static void cancel_stream(struct handle *handle)
{
    CONTAINER_OF(handle, struct stream_handle, handle)->job.cancelled = true;
}

static void close_stream(struct handle *handle)
{
    struct stream_handle *file = CONTAINER_OF(handle, struct stream_handle, handle);
    cancel_stream(handle);
    pthread_mutex_lock(&file->lock);
    file->closed = true;
    bool filling = file->state == SPARE_FILLING;
    pthread_mutex_unlock(&file->lock);
    if (!filling)
        free_stream(file);
}

void open_stream(struct fs *fs, fuse_req_t req, struct node *node, struct stream *stream)
{
    static const struct handle_kind kind = {read_stream, cancel_stream, close_stream};
    struct stream_handle *file = malloc(sizeof *file);
    if (!file) {
        stream_close(stream);
        reply_error(req, ENOMEM);
        return;
    }
    /* A hold of its own, since a fill may outlast the handle. */
    *file = (struct stream_handle){
        .handle = {.kind = &kind, .fs = fs, .node = node_hold(fs->nodes, node)},
        .stream = stream,
        .lock = PTHREAD_MUTEX_INITIALIZER};
    engine_job(fs->engine, node->is.uid, &file->job);
    fs->opened++;
    log_notes(file);
    handle_reply(&file->handle, NULL, req,
                 (struct fuse_file_info){.direct_io = true, .nonseekable = true});
}
