/* What all handles share: they keep their node open, and are listed so that none outlives the
 * mount. */
#include "fs/handles.h"

/* For the handle, its node, and a small result. */
enum { HANDLE_BYTES = 2048 };

static void refund(struct handle *handle)
{
    if (handle->budget)
        budget_give(handle->budget, handle->charged);
    handle->budget = NULL;
}

int handle_charge(struct handle *handle, uid_t user, size_t bytes, struct error *err)
{
    struct share *share = engine_share(handle->fs->engine, user);
    refund(handle);
    if (!share_take_buffers(share, HANDLE_BYTES + bytes, err))
        handle->budget = &share->buffers;
    else if (handle->node->is.kind == NODE_STATUS_FILE &&
             budget_take(&share->spare, HANDLE_BYTES + bytes))
        handle->budget = &share->spare;
    else
        return error_code(err->code);
    handle->charged = HANDLE_BYTES + bytes;
    return 0;
}

void handle_enlist(struct handle *handle, struct result *result, struct fuse_file_info *info)
{
    struct fs *fs = handle->fs;
    handle->users = 1;
    node_opened(fs->nodes, handle->node, result);
    pthread_mutex_lock(&fs->lock);
    LIST_INSERT_HEAD(&fs->handles, handle, link);
    pthread_mutex_unlock(&fs->lock);

    info->fh = (uintptr_t)handle;
}

void handle_reply(struct handle *handle, struct result *result, fuse_req_t req,
                  struct fuse_file_info info)
{
    handle_enlist(handle, result, &info);
    info.noflush = true;
    if (fuse_reply_open(req, &info) != 0)
        handle_release(handle);
}

struct handle *handle_of(const struct fuse_file_info *info)
{
    return (struct handle *)(uintptr_t)info->fh; // NOLINT(performance-no-int-to-ptr)
}

struct handle *handle_hold(struct handle *handle)
{
    handle->users++;
    return handle;
}

void handle_release(struct handle *handle)
{
    if (--handle->users > 0)
        return;
    struct fs *fs = handle->fs;
    struct node *node = handle->node;
    pthread_mutex_lock(&fs->lock);
    LIST_REMOVE(handle, link);
    pthread_mutex_unlock(&fs->lock);
    refund(handle);
    handle->kind->close(handle);
    node_closed(fs->nodes, node);
}

void handles_cancel_all(struct fs *fs)
{
    pthread_mutex_lock(&fs->lock);
    for (struct handle *handle = LIST_FIRST(&fs->handles); handle; handle = LIST_NEXT(handle, link))
        if (handle->kind->cancel)
            handle->kind->cancel(handle);
    pthread_mutex_unlock(&fs->lock);
}

void handles_close_all(struct fs *fs)
{
    while (!LIST_EMPTY(&fs->handles))
        handle_release(LIST_FIRST(&fs->handles));
}
