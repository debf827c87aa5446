/* Each handler finds its nodes or its handle, and passes the request on. */
#include "fs/write_operations.h"

#include <fcntl.h>
#include <stdio.h>

#include "fs/operations.h"
#include "fs/steps.h"
#include "fs/writes.h"

/* The signatures are libfuse's. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* A file that is only read has nothing to settle. */
static void settle(fuse_req_t req, const struct fuse_file_info *info,
                   void (*step)(struct draft *draft, fuse_req_t req))
{
    struct handle *handle = handle_hold(handle_of(info));
    struct draft *draft = draft_of_handle(handle);
    if (draft)
        step(draft, req);
    else
        fuse_reply_err(req, 0);
    handle_release(handle);
}

void on_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *info)
{
    struct fs *fs = fs_of(req);
    struct node *folder = reach_node(req, parent);
    if (!folder)
        return;
    create_file(fs, req, folder, name, info);
    node_release(fs->nodes, folder);
}

void on_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t device)
{
    if (S_ISREG(mode))
        on_create(req, parent, name, mode, NULL);
    else
        reply_error(req, EACCES);
}

void on_write(fuse_req_t req, fuse_ino_t id, const char *bytes, size_t len, off_t offset,
              struct fuse_file_info *info)
{
    struct handle *handle = handle_hold(handle_of(info));
    struct draft *draft = draft_of_handle(handle);
    if (draft)
        draft_write(draft, req, info->flags & O_APPEND ? AT_END : (uint64_t)offset, bytes, len);
    else
        reply_error(req, EBADF);
    handle_release(handle);
}

void on_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info)
{
    settle(req, info, draft_flush);
}

void on_fsync(fuse_req_t req, fuse_ino_t id, int only_data, struct fuse_file_info *info)
{
    settle(req, info, draft_sync);
}

void on_setattr(fuse_req_t req, fuse_ino_t id, struct stat *status, int fields,
                struct fuse_file_info *info)
{
    struct fs *fs = fs_of(req);
    struct node *node = reach_node(req, id);
    if (!node)
        return;
    change_file(fs, req, node, status, fields, info != NULL);
    node_release(fs->nodes, node);
}

void on_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    struct fs *fs = fs_of(req);
    struct node *folder = reach_node(req, parent);
    if (!folder)
        return;
    remove_file(fs, req, folder, name);
    node_release(fs->nodes, folder);
}

void on_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
               const char *new_name, unsigned flags)
{
    struct fs *fs = fs_of(req);
    struct node *from = reach_node(req, parent), *to = from ? reach_node(req, new_parent) : NULL;
    if (to && (flags & ~(unsigned)RENAME_NOREPLACE))
        reply_error(req, EACCES);
    else if (to)
        rename_file(fs, req, from, name, to, new_name);
    if (to)
        node_release(fs->nodes, to);
    if (from)
        node_release(fs->nodes, from);
}

/* `cp -p` and `mv` pass over ENOTSUP when they copy an access list. */
void on_removexattr(fuse_req_t req, fuse_ino_t id, const char *name)
{
    struct fs *fs = fs_of(req);
    struct node *node = reach_node(req, id);
    if (!node)
        return;
    reply_error(req, node->is.kind == NODE_DRAFT ? ENOTSUP : EACCES);
    node_release(fs->nodes, node);
}

void on_setxattr(fuse_req_t req, fuse_ino_t id, const char *name, const char *value, size_t len,
                 int flags)
{
    on_removexattr(req, id, name);
}

/* With no handler these would fail too, but as "Function not implemented". */

void on_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
    reply_error(req, EACCES);
}

void on_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    reply_error(req, EACCES);
}

void on_symlink(fuse_req_t req, const char *target, fuse_ino_t parent, const char *name)
{
    reply_error(req, EACCES);
}

void on_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
    reply_error(req, EACCES);
}
