/* Each handler finds its node, checks the caller, and passes the request on by the node's kind. */
#include "fs/operations.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/limits.h"
#include "fs/deployments.h"
#include "fs/directory.h"
#include "fs/drafts.h"
#include "fs/handles.h"
#include "fs/mounts.h"

/* The signatures are libfuse's. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static bool is_callers(fuse_req_t req, const struct node *node)
{
    return node_is_folder(node) || node->is.uid == fuse_req_ctx(req)->uid;
}

static void deny(fuse_req_t req, const struct node *node)
{
    struct node_name asked = node->is;
    asked.uid = fuse_req_ctx(req)->uid;
    if (node_is_view(node))
        fs_log_refusal(fs_of(req), &asked, NULL, EACCES);
    reply_error(req, EACCES);
}

/* Another user's node is reached only through a descriptor. One that was opened may be handed on,
 * so its attributes are not withheld. */
struct node *reach_node(fuse_req_t req, fuse_ino_t id)
{
    struct fs *fs = fs_of(req);
    /* The kernel guards a private mount too, but not by the uid that it sends. */
    if (!site_is_shared(fs->engine->site) && fuse_req_ctx(req)->uid != fs->owner) {
        reply_error(req, EACCES);
        return NULL;
    }
    struct node *node = nodes_get(fs->nodes, id);
    if (node && (is_callers(req, node) || node_is_open(fs->nodes, node)))
        return node;
    if (node) {
        deny(req, node);
        node_release(fs->nodes, node);
    } else {
        reply_error(req, ESTALE);
    }
    return NULL;
}

/* What a placeholder or a listing holds may hang on an upload that has just been closed. */
static void answer_after_uploads(struct fs *fs, const struct call *call, struct node *node)
{
    if (call->purpose == CALL_LISTS ||
        ((node->is.kind == NODE_PLACEHOLDER || node_is_program(node)) &&
         !node_is_open(fs->nodes, node)))
        drafts_await(fs, call, node);
    else
        call->answer(fs, call, node);
}

/* A folder's attributes are the same for all, and those of an open file are settled. */
static bool needs_reader(struct fs *fs, const struct call *call, const struct node *node)
{
    if (node->is.kind == NODE_STATUS_FILE)
        return status_needs_reader(&node->is);
    if (node->is.kind == NODE_FOLDER || (node_is_folder(node) && is_deploy_folder(node->is.folder)))
        return call->purpose == CALL_LISTS || (call->flags & W_OK);
    return node_is_view(node) && (call->purpose != CALL_STATS || !node_is_open(fs->nodes, node));
}

static void dispatch(fuse_ino_t id, const struct call *call)
{
    struct fs *fs = fs_of(call->req);
    struct node *node = reach_node(call->req, id);
    if (!node)
        return;
    if (needs_reader(fs, call, node))
        directory_await(fs, call, node, answer_after_uploads);
    else
        answer_after_uploads(fs, call, node);
    node_release(fs->nodes, node);
}

/* Has `reply` answer with what the node holds, or fails as `stat` does. */
static void describe(struct fs *fs, fuse_req_t req, struct node *node, content_reply *reply)
{
    struct content content;
    struct error err;
    if (node_is_view(node))
        settle_view(fs, req, node, reply, 0);
    else if (node->is.kind == NODE_DRAFT) /* it has been stored or dropped */
        reply_error(req, ESTALE);
    else if (node_content(fs->nodes, node, &content) || node_is_folder(node) ||
             status_measure(fs, &node->is, &content, &err) == 0)
        reply(req, node, &content, 0);
    else
        reply_error(req, err.code);
}

/* Held; or NULL. Once a draft has lost its name, only a descriptor reaches it. */
static struct draft *draft_at(struct fs *fs, const struct node *node)
{
    if (node->is.kind != NODE_DRAFT || node_is_open(fs->nodes, node))
        return drafts_of_node(fs, node);
    return drafts_find(fs, &node->is);
}

static void on_init(void *data, struct fuse_conn_info *connection)
{
    /* All else stays off. AUTO_INVAL_DATA costs a GETATTR for each read, READDIRPLUS would need the
     * size of every table listed, and splicing is slower than copying. */
    connection->want = connection->capable & (FUSE_CAP_ASYNC_READ | FUSE_CAP_ATOMIC_O_TRUNC |
                                              FUSE_CAP_IOCTL_DIR | FUSE_CAP_PARALLEL_DIROPS);
    connection->max_write = TRANSFER_BYTES; /* libfuse derives the size of reads from it */
    connection->max_background = 64;
    connection->congestion_threshold = 48;
}

static void on_forget(fuse_req_t req, fuse_ino_t id, uint64_t lookups)
{
    nodes_forget(fs_of(req)->nodes, id, lookups);
    fuse_reply_none(req);
}

static void reply_attributes(fuse_req_t req, struct node *node, const struct content *content,
                             size_t room)
{
    struct stat status = fs_attributes(fs_of(req), node, content);
    fuse_reply_attr(req, &status, 0);
}

void answer_getattr(struct fs *fs, const struct call *call, struct node *node)
{
    struct draft *draft = draft_at(fs, node);
    if (draft)
        draft_describe(draft, call->req);
    else
        describe(fs, call->req, node, reply_attributes);
    draft_release(draft);
}

static void on_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info)
{
    dispatch(id, &(struct call){.req = req, .answer = answer_getattr, .purpose = CALL_STATS});
}

static void reply_readable(fuse_req_t req, struct node *node, const struct content *content,
                           size_t room)
{
    fuse_reply_err(req, is_callers(req, node) ? 0 : EACCES);
}

static void reply_searchable(fuse_req_t req, struct node *node, const struct content *content,
                             size_t room)
{
    fuse_reply_err(req, node_is_folder(node) ? 0 : EACCES);
}

static void answer_access(struct fs *fs, const struct call *call, struct node *node)
{
    fuse_req_t req = call->req;
    struct draft *draft = draft_at(fs, node);
    if (draft)
        reply_error(req, call->flags & X_OK ? EACCES : 0);
    else if ((call->flags & W_OK) && !node_is_program(node))
        reply_error(req, folder_check_writable(fs, node, fuse_req_ctx(req)->uid));
    else
        describe(fs, req, node, call->flags & X_OK ? reply_searchable : reply_readable);
    draft_release(draft);
}

static void on_access(fuse_req_t req, fuse_ino_t id, int mask)
{
    dispatch(id, &(struct call){.req = req, .answer = answer_access, .flags = mask});
}

static void on_getxattr(fuse_req_t req, fuse_ino_t id, const char *name, size_t room)
{
    struct call call = {.req = req, .answer = answer_getxattr, .room = room};
    snprintf(call.name, sizeof call.name, "%s", name);
    if (strncmp(name, XATTR_PREFIX, strlen(XATTR_PREFIX)) == 0)
        dispatch(id, &call);
    else
        reply_error(req, ENODATA);
}

static void on_listxattr(fuse_req_t req, fuse_ino_t id, size_t room)
{
    dispatch(id, &(struct call){.req = req, .answer = answer_listxattr, .room = room});
}

static void answer_open(struct fs *fs, const struct call *call, struct node *node)
{
    fuse_req_t req = call->req;
    bool writes = (call->flags & O_ACCMODE) != O_RDONLY || (call->flags & O_TRUNC);
    struct draft *draft = draft_at(fs, node);
    if (!is_callers(req, node) ||
        (writes && !node_is_view(node) && !node_is_program(node) && node->is.kind != NODE_DRAFT))
        deny(req, node);
    else if (draft)
        open_draft(draft, req, node, call->flags);
    else if (node->is.kind == NODE_DRAFT)
        reply_error(req, ESTALE);
    else if (writes)
        (node_is_program(node) ? program_replace : refuse_overwrite)(fs, req, node, call->flags);
    else if (node_is_folder(node))
        open_folder(fs, req, node);
    else if (node_is_view(node))
        open_view(fs, req, node);
    else
        open_status(fs, req, node);
    draft_release(draft);
}

static void on_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info)
{
    dispatch(id, &(struct call){.req = req, .answer = answer_open, .flags = info->flags});
}

static void on_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info)
{
    dispatch(id,
             &(struct call){
                 .req = req, .answer = answer_open, .flags = info->flags, .purpose = CALL_LISTS});
}

static void on_read(fuse_req_t req, fuse_ino_t id, size_t len, off_t offset,
                    struct fuse_file_info *info)
{
    struct handle *handle = handle_hold(handle_of(info));
    if ((info->flags & O_NONBLOCK) && handle->kind->try_read)
        handle->kind->try_read(handle, req, len);
    else
        handle->kind->read(handle, req, len, (uint64_t)offset);
    handle_release(handle);
}

static void on_poll(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info,
                    struct fuse_pollhandle *poller)
{
    struct handle *handle = handle_of(info);
    bool readable = !handle->kind->poll || handle->kind->poll(handle, poller);
    if (!handle->kind->poll && poller)
        fuse_pollhandle_destroy(poller);
    fuse_reply_poll(req, readable ? POLLIN | POLLRDNORM : 0);
}

static void on_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info)
{
    handle_release(handle_of(info));
    fuse_reply_err(req, 0);
}

/* DATA's own figures would tell of hidden rows. */
static void on_statfs(fuse_req_t req, fuse_ino_t id)
{
    fuse_reply_statfs(
        req, &(struct statvfs){.f_bsize = 4096, .f_frsize = 4096, .f_namemax = MAX_VIEW_NAME});
}

static void *reload(void *argument)
{
    fuse_req_t req = argument;
    struct fs *fs = fs_of(req);
    struct error verdict = {0};
    verdict.code = fs_reload(fs, fuse_req_ctx(req)->uid, &verdict);
    fuse_reply_ioctl(req, 0, &verdict, sizeof verdict);
    fs_end_task(fs);
    return NULL;
}

/* A reload looks up the policy's names, so it has a thread of its own. */
static int start_reload(struct fs *fs, fuse_req_t req, struct error *err)
{
    pthread_t thread;
    fs_add_task(fs);
    int code = thread_start(&thread, reload, req, err);
    if (code)
        fs_end_task(fs);
    else
        pthread_detach(thread);
    return code;
}

static void on_ioctl(fuse_req_t req, fuse_ino_t id, unsigned command, void *argument,
                     struct fuse_file_info *info, unsigned flags, const void *in, size_t in_len,
                     size_t out_len)
{
    struct fs *fs = fs_of(req);
    struct error verdict = {0};
    if (command != CONTROL_RELOAD || out_len != sizeof verdict ||
        handle_of(info)->node->is.kind != NODE_STATUS_FOLDER) {
        reply_error(req, ENOTTY);
        return;
    }
    uid_t uid = fuse_req_ctx(req)->uid;
    if (uid != fs->owner && uid != 0) {
        error_set(&verdict, EACCES, "only the mount's owner or root may reload its policy");
        struct audit_record record = {.event = AUDIT_RELOAD, .uid = uid, .code = EACCES};
        audit_add(fs->engine->audit, &record, NULL);
    } else if (start_reload(fs, req, &verdict) == 0) {
        return;
    }
    fuse_reply_ioctl(req, 0, &verdict, sizeof verdict);
}

const struct fuse_lowlevel_ops READ_HANDLERS = {
    .init = on_init,
    .lookup = on_lookup,
    .forget = on_forget,
    .getattr = on_getattr,
    .access = on_access,
    .getxattr = on_getxattr,
    .listxattr = on_listxattr,
    .open = on_open,
    .opendir = on_opendir,
    .read = on_read,
    .readdir = on_read,
    .poll = on_poll,
    .release = on_release,
    .releasedir = on_release,
    .statfs = on_statfs,
    .ioctl = on_ioctl,
};
