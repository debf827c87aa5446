/* Each handler finds its node, checks the caller, and passes the request on by the node's kind. */
#include "fs/operations.h"

#include <unistd.h>

#include "base/limits.h"
#include "fs/control.h"
#include "fs/handles.h"
#include "fs/lookup.h"
#include "fs/status.h"
#include "fs/views.h"

/* The signatures are libfuse's. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static const char VERSION_ATTRIBUTE[] = "user.cridfs.version";

static struct fs *fs_of(fuse_req_t req)
{
    return *(struct fs **)fuse_req_userdata(req);
}

static bool is_view(const struct node *node)
{
    return node->is.kind == NODE_VIEW || node->is.kind == NODE_PLACEHOLDER;
}

static bool is_callers(fuse_req_t req, const struct node *node)
{
    return node_is_folder(node) || node->is.uid == fuse_req_ctx(req)->uid;
}

static void deny(fuse_req_t req, const struct node *node)
{
    struct node_name asked = node->is;
    asked.uid = fuse_req_ctx(req)->uid;
    if (is_view(node))
        fs_log_refusal(fs_of(req), &asked, NULL, EACCES);
    reply_error(req, EACCES);
}

/* Held; or NULL, after a reply. Another user's node is reached only through a descriptor. One that
 * was opened may be handed on, so its attributes are not withheld. */
static struct node *reach(fuse_req_t req, fuse_ino_t id)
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

/* Has `reply` answer with what the node holds, or fails as `stat` does. */
static void describe(fuse_req_t req, fuse_ino_t id, content_reply *reply, size_t room)
{
    struct fs *fs = fs_of(req);
    struct node *node = reach(req, id);
    if (!node)
        return;
    struct content content;
    struct error err;
    if (is_view(node))
        settle_view(fs, req, node, reply, room);
    else if (node_content(fs->nodes, node, &content) || node_is_folder(node) ||
             status_measure(fs, &node->is, &content, &err) == 0)
        reply(req, node, &content, room);
    else
        reply_error(req, err.code);
    node_release(fs->nodes, node);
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

static void on_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    struct fs *fs = fs_of(req);
    struct node *node = reach(req, parent);
    if (!node)
        return;
    look_up(fs, req, node, name);
    node_release(fs->nodes, node);
}

static void on_forget(fuse_req_t req, fuse_ino_t id, uint64_t lookups)
{
    nodes_forget(fs_of(req)->nodes, id, lookups);
    fuse_reply_none(req);
}

static void reply_attributes(fuse_req_t req, const struct node *node, const struct content *content,
                             size_t room)
{
    struct stat status = fs_attributes(fs_of(req), node, content);
    fuse_reply_attr(req, &status, 0);
}

static void on_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info)
{
    describe(req, id, reply_attributes, 0);
}

static void reply_readable(fuse_req_t req, const struct node *node, const struct content *content,
                           size_t room)
{
    fuse_reply_err(req, is_callers(req, node) ? 0 : EACCES);
}

static void reply_searchable(fuse_req_t req, const struct node *node, const struct content *content,
                             size_t room)
{
    fuse_reply_err(req, node_is_folder(node) ? 0 : EACCES);
}

static void on_access(fuse_req_t req, fuse_ino_t id, int mask)
{
    if (mask & W_OK)
        reply_error(req, EACCES);
    else
        describe(req, id, mask & X_OK ? reply_searchable : reply_readable, 0);
}

static void reply_value(fuse_req_t req, const char *value, size_t len, size_t room)
{
    if (room == 0)
        fuse_reply_xattr(req, len);
    else if (room < len)
        reply_error(req, ERANGE);
    else
        fuse_reply_buf(req, value, len);
}

static void reply_version(fuse_req_t req, const struct node *node, const struct content *content,
                          size_t room)
{
    const char *version = content->identity.version.string;
    if (is_view(node))
        reply_value(req, version, strlen(version), room);
    else
        reply_error(req, ENODATA);
}

static void on_getxattr(fuse_req_t req, fuse_ino_t id, const char *name, size_t room)
{
    if (strcmp(name, VERSION_ATTRIBUTE) == 0)
        describe(req, id, reply_version, room);
    else
        reply_error(req, ENODATA);
}

static void reply_attribute_names(fuse_req_t req, const struct node *node,
                                  const struct content *content, size_t room)
{
    reply_value(req, VERSION_ATTRIBUTE, is_view(node) ? sizeof VERSION_ATTRIBUTE : 0, room);
}

static void on_listxattr(fuse_req_t req, fuse_ino_t id, size_t room)
{
    describe(req, id, reply_attribute_names, room);
}

static void on_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info)
{
    struct fs *fs = fs_of(req);
    struct node *node = reach(req, id);
    if (!node)
        return;
    if (!is_callers(req, node) || (info->flags & O_ACCMODE) != O_RDONLY || (info->flags & O_TRUNC))
        deny(req, node);
    else if (node_is_folder(node))
        open_folder(fs, req, node);
    else if (is_view(node))
        open_view(fs, req, node);
    else
        open_status(fs, req, node);
    node_release(fs->nodes, node);
}

static void on_read(fuse_req_t req, fuse_ino_t id, size_t len, off_t offset,
                    struct fuse_file_info *info)
{
    handle_read(handle_of(info), req, len, (uint64_t)offset, info->flags);
}

static void on_poll(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info,
                    struct fuse_pollhandle *poller)
{
    handle_poll(handle_of(info), req, poller);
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
    } else {
        verdict.code = fs_reload(fs, uid, &verdict);
    }
    fuse_reply_ioctl(req, 0, &verdict, sizeof verdict);
}

/* Writes. With no handler they would fail too, but as "Function not implemented". */

static void on_setattr(fuse_req_t req, fuse_ino_t id, struct stat *status, int fields,
                       struct fuse_file_info *info)
{
    reply_error(req, EACCES);
}

static void on_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t device)
{
    reply_error(req, EACCES);
}

static void on_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
    reply_error(req, EACCES);
}

static void on_remove(fuse_req_t req, fuse_ino_t id, const char *name)
{
    reply_error(req, EACCES);
}

static void on_symlink(fuse_req_t req, const char *target, fuse_ino_t parent, const char *name)
{
    reply_error(req, EACCES);
}

static void on_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
                      const char *new_name, unsigned flags)
{
    reply_error(req, EACCES);
}

static void on_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
    reply_error(req, EACCES);
}

static void on_setxattr(fuse_req_t req, fuse_ino_t id, const char *name, const char *value,
                        size_t len, int flags)
{
    reply_error(req, EACCES);
}

const struct fuse_lowlevel_ops OPERATIONS = {
    .init = on_init,
    .lookup = on_lookup,
    .forget = on_forget,
    .getattr = on_getattr,
    .access = on_access,
    .getxattr = on_getxattr,
    .listxattr = on_listxattr,
    .open = on_open,
    .opendir = on_open,
    .read = on_read,
    .readdir = on_read,
    .poll = on_poll,
    .release = on_release,
    .releasedir = on_release,
    .statfs = on_statfs,
    .ioctl = on_ioctl,
    .setattr = on_setattr,
    .mknod = on_mknod,
    .mkdir = on_mkdir,
    .unlink = on_remove,
    .rmdir = on_remove,
    .removexattr = on_remove,
    .symlink = on_symlink,
    .rename = on_rename,
    .link = on_link,
    .setxattr = on_setxattr,
};
