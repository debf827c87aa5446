/* An open view of exact size. What is in memory goes to the kernel from where it lies; the rest is
 * fetched on the pool. */
#include <stdlib.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/util.h"
#include "fs/handles.h"

enum { MAX_PARTS = 512 };

struct result_handle {
    struct handle handle;
    struct result *result;
    int64_t time_allowed;
};

struct fetch {
    struct result_handle *file; /* held */
    struct job job;
    fuse_req_t req;
    uint64_t offset;
    size_t len;
};

static void run_fetch(void *argument)
{
    struct fetch *fetch = argument;
    struct handle *handle = &fetch->file->handle;
    struct fs *fs = handle->fs;
    struct error err;
    char *bytes = malloc(fetch->len + PADDING);
    int code = bytes ? result_read(fetch->file->result, &fetch->job, fetch->offset, fetch->len,
                                   bytes, &err)
                     : fail_memory(&err);
    if (code) {
        /* The kernel tries a failed range again, page by page. */
        error_log_restate(fs->error_log, topic_of(&handle->node->is), err.message);
        fs_log_refusal(fs, &handle->node->is, NULL, code);
        reply_error(fetch->req, code);
    } else {
        fuse_reply_buf(fetch->req, bytes, fetch->len);
    }
    free(bytes);
    free(fetch);
    handle_release(handle);
    fs_end_task(fs);
}

static void start_fetch(struct result_handle *file, fuse_req_t req, size_t len, uint64_t offset)
{
    struct fs *fs = file->handle.fs;
    struct fetch *fetch = malloc(sizeof *fetch);
    if (!fetch) {
        reply_error(req, ENOMEM);
        return;
    }
    *fetch = (struct fetch){.file = file, .req = req, .offset = offset, .len = len};
    handle_hold(&file->handle);
    engine_job(fs->engine, file->handle.node->is.uid, &fetch->job);
    if (file->time_allowed) /* it orders the work, and never fails a read */
        fetch->job.deadline = clock_now() + file->time_allowed;
    struct error err;
    if (fs_start_task(fs, &fetch->job, run_fetch, fetch, &err)) {
        fs_refuse(fs, req, file->handle.node, &err);
        handle_release(&file->handle);
        free(fetch);
    }
}

static void read_result(struct handle *handle, fuse_req_t req, size_t len, uint64_t offset)
{
    struct result_handle *file = CONTAINER_OF(handle, struct result_handle, handle);
    uint64_t size = result_size(file->result);
    if (offset >= size || len == 0) {
        fuse_reply_buf(req, NULL, 0);
        return;
    }
    len = MIN(len, size - offset);
    struct iovec parts[MAX_PARTS];
    size_t count = result_peek(file->result, offset, len, parts, MAX_PARTS);
    if (count)
        fuse_reply_iov(req, parts, (int)count);
    else
        start_fetch(file, req, len, offset);
}

static void close_result(struct handle *handle)
{
    struct result_handle *file = CONTAINER_OF(handle, struct result_handle, handle);
    result_release(file->result);
    free(file);
}

void open_result(struct fs *fs, fuse_req_t req, struct node *node, struct result *result,
                 int64_t time_allowed, bool use_page_cache)
{
    static const struct handle_kind kind = {.read = read_result, .close = close_result};
    struct result_handle *file = malloc(sizeof *file);
    if (!file) {
        reply_error(req, ENOMEM);
        return;
    }
    *file = (struct result_handle){
        {.kind = &kind, .fs = fs, .node = node}, result_hold(result), time_allowed};
    struct error err;
    if (handle_charge(&file->handle, node->is.uid, 0, &err)) {
        close_result(&file->handle);
        fs_refuse(fs, req, node, &err);
        return;
    }
    fs->metrics.opened++;
    error_log_add_notes(fs->error_log, topic_of(&node->is), result_notes(result));
    handle_reply(
        &file->handle, result, req,
        (struct fuse_file_info){.keep_cache = use_page_cache, .direct_io = !use_page_cache});
}
