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
    struct fs *fs;
    struct job job;
    fuse_req_t req;
    struct node *node;
    struct result *result;
    uint64_t offset;
    size_t len;
};

static void free_fetch(struct fetch *fetch)
{
    result_release(fetch->result);
    node_release(fetch->fs->nodes, fetch->node);
    free(fetch);
}

static void run_fetch(void *argument)
{
    struct fetch *fetch = argument;
    struct fs *fs = fetch->fs;
    struct error err;
    char *bytes = malloc(fetch->len + PADDING);
    int code = bytes
                   ? result_read(fetch->result, &fetch->job, fetch->offset, fetch->len, bytes, &err)
                   : fail_memory(&err);
    if (code) {
        /* The kernel tries a failed range again, page by page. */
        error_log_restate(fs->error_log, topic_of(&fetch->node->is), err.message);
        fs_log_refusal(fs, &fetch->node->is, NULL, code);
        reply_error(fetch->req, code);
    } else {
        fuse_reply_buf(fetch->req, bytes, fetch->len);
    }
    free(bytes);
    free_fetch(fetch);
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
    *fetch = (struct fetch){.fs = fs,
                            .req = req,
                            .node = node_hold(fs->nodes, file->handle.node),
                            .result = result_hold(file->result),
                            .offset = offset,
                            .len = len};
    engine_job(fs->engine, fetch->node->is.uid, &fetch->job);
    if (file->time_allowed) /* it orders the work, and never fails a read */
        fetch->job.deadline = clock_now() + file->time_allowed;
    struct error err;
    if (fs_start_task(fs, &fetch->job, run_fetch, fetch, &err)) {
        fs_refuse(fs, req, fetch->node, &err);
        free_fetch(fetch);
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
