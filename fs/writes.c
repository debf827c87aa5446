/* The requests that change something. Each finds the draft that it means, and refuses all that is
 * no part of an upload. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "fs/deployments.h"
#include "fs/directory.h"
#include "fs/drafts.h"
#include "fs/operations.h"

/* The signatures are libfuse's. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct draft_handle {
    struct handle handle;
    struct draft *draft;
};

static void refuse_read(struct handle *handle, fuse_req_t req, size_t len, uint64_t offset)
{
    error_log_restate(handle->fs->error_log, topic_of(&handle->node->is),
                      "an upload cannot be read until it is stored");
    reply_error(req, EACCES);
}

static void close_draft(struct handle *handle)
{
    struct draft_handle *file = CONTAINER_OF(handle, struct draft_handle, handle);
    draft_closed(file->draft);
    free(file);
}

static const struct handle_kind DRAFT_KIND = {.read = refuse_read, .close = close_draft};

/* NULL if it is a handle of another kind. */
static struct draft *draft_of_handle(struct handle *handle)
{
    return handle->kind == &DRAFT_KIND ? CONTAINER_OF(handle, struct draft_handle, handle)->draft
                                       : NULL;
}

static bool takes_uploads(const struct node *folder)
{
    return folder->is.kind == NODE_FOLDER ||
           (node_is_folder(folder) && is_deploy_folder(folder->is.folder));
}

static struct node_name name_in(fuse_req_t req, const struct node *folder, const char *name)
{
    return (struct node_name){NODE_DRAFT, folder->id, fuse_req_ctx(req)->uid, folder->is.folder,
                              name};
}

static void refuse(struct fs *fs, fuse_req_t req, const struct node_name *name,
                   const struct error *err)
{
    upload_refused(fs, name, err);
    reply_error(req, err->code);
}

/* With no page cache, each write's failure reaches its writer. */
static int make_handle(struct draft *draft, struct node *node, struct fuse_file_info *info,
                       struct error *err)
{
    struct draft_handle *file = malloc(sizeof *file);
    int code = file ? draft_opened(draft, info->flags, err) : fail_memory(err);
    if (code) {
        free(file);
        return code;
    }
    *file = (struct draft_handle){{.kind = &DRAFT_KIND, .fs = draft->fs, .node = node}, draft};
    handle_enlist(&file->handle, NULL, info);
    info->direct_io = true;
    return 0;
}

/* False if the kernel has not taken it. */
static bool reply_created(struct draft *draft, fuse_req_t req, const struct fuse_file_info *asked)
{
    struct content content = draft_content(draft);
    struct fuse_entry_param entry = {.ino = draft->node->id,
                                     .attr = fs_attributes(draft->fs, draft->node, &content)};
    if (!asked)
        return fuse_reply_entry(req, &entry) == 0;
    struct fuse_file_info info = {.flags = asked->flags};
    struct error err;
    if (make_handle(draft, draft->node, &info, &err)) {
        reply_error(req, err.code);
        return false;
    }
    if (fuse_reply_create(req, &entry, &info) == 0)
        return true;
    handle_release(handle_of(&info));
    return false;
}

/* `info` is NULL for mknod. */
static void on_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *info)
{
    struct fs *fs = fs_of(req);
    struct node *folder = reach_node(req, parent);
    if (!folder)
        return;
    struct node_name is = name_in(req, folder, name);
    struct draft *draft = NULL;
    struct error err;
    if (!takes_uploads(folder)) {
        reply_error(req, EACCES);
    } else if (drafts_begin(fs, &is, &draft, &err)) {
        refuse(fs, req, &is, &err);
    } else if (!reply_created(draft, req, info)) {
        nodes_forget(fs->nodes, draft->node->id, 1);
        draft_unlink(draft);
    }
    draft_release(draft);
    node_release(fs->nodes, folder);
}

bool open_draft(struct draft *draft, fuse_req_t req, struct node *node, int flags)
{
    struct fuse_file_info info = {.flags = flags};
    struct error err;
    if ((flags & O_ACCMODE) == O_RDONLY) {
        error_set(&err, EACCES, "an upload cannot be read until it is stored");
        fs_refuse(draft->fs, req, node, &err);
    } else if (make_handle(draft, node, &info, &err)) {
        refuse(draft->fs, req, &node->is, &err);
    } else if ((flags & O_TRUNC) && draft_empty(draft, &err)) {
        handle_release(handle_of(&info));
        reply_error(req, err.code);
    } else if (fuse_reply_open(req, &info) != 0) {
        handle_release(handle_of(&info));
    } else {
        return true;
    }
    return false;
}

/* The kernel does not pass O_CREAT on, so O_TRUNC is what tells an upload from a change. */
void refuse_overwrite(struct fs *fs, fuse_req_t req, struct node *node, int flags)
{
    struct error err;
    int code = drafts_permit(fs, &node->is, &err);
    if (!code) { /* The name has come free since its lookup. */
        reply_error(req, ESTALE);
        return;
    }
    if (code == EEXIST && !(flags & O_TRUNC))
        error_set(&err, EACCES, "a stored file cannot be changed; upload under a new name");
    refuse(fs, req, &node->is, &err);
}

static void on_setattr(fuse_req_t req, fuse_ino_t id, struct stat *status, int fields,
                       struct fuse_file_info *info)
{
    struct fs *fs = fs_of(req);
    struct node *node = reach_node(req, id);
    if (!node)
        return;
    /* A descriptor that is open for writing may be handed on. A path through /proc/PID/fd is no
     * such grant. */
    bool may_resize = info || node->is.uid == fuse_req_ctx(req)->uid;
    struct draft *draft =
        may_resize || !(fields & FUSE_SET_ATTR_SIZE) ? drafts_of_node(fs, node) : NULL;
    if (!draft && node_is_program(node) && !(fields & FUSE_SET_ATTR_SIZE))
        answer_getattr(fs, &(struct call){.req = req}, node); /* `chmod +x` is a habit */
    else if (!draft)
        reply_error(req, EACCES);
    else if (fields & FUSE_SET_ATTR_SIZE)
        draft_truncate(draft, req, (uint64_t)status->st_size);
    else
        draft_describe(draft, req);
    draft_release(draft);
    node_release(fs->nodes, node);
}

static void answer_unlink(struct fs *fs, const struct call *call, struct node *folder)
{
    struct node_name is = name_in(call->req, folder, call->name);
    struct draft *draft = drafts_find(fs, &is);
    if (draft || !is_deploy_folder(is.folder))
        reply_error(call->req, draft && draft_unlink(draft) ? 0 : EACCES);
    else
        program_remove(fs, call, folder);
    draft_release(draft);
}

/* A program that has just been closed is first stored, and then removed. */
static void on_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    struct fs *fs = fs_of(req);
    struct node *folder = reach_node(req, parent);
    if (!folder)
        return;
    struct call call = {.req = req, .answer = answer_unlink};
    if (snprintf(call.name, sizeof call.name, "%s", name) > NAME_MAX)
        reply_error(req, EACCES);
    else if (is_deploy_folder(folder->is.folder))
        drafts_await(fs, &call, folder);
    else
        answer_unlink(fs, &call, folder);
    node_release(fs->nodes, folder);
}

static void rename_file(struct fs *fs, fuse_req_t req, const struct node *folder, const char *name,
                        const struct node *new_folder, const char *new_name)
{
    struct node_name from = name_in(req, folder, name), to = name_in(req, new_folder, new_name);
    struct draft *draft = drafts_find(fs, &from);
    if (!draft) {
        reply_error(req, EACCES);
        return;
    }
    struct error err;
    int code = draft_is_dotted(draft) && new_name[0] != '.' && strcmp(from.folder, to.folder) == 0
                   ? drafts_permit(fs, &to, &err)
                   : fail(&err, EACCES,
                          "an upload is renamed only from a dot name to its final name, within "
                          "one folder");
    if (code)
        refuse(fs, req, &to, &err);
    else
        draft_rename(draft, req, new_name);
    draft_release(draft);
}

/* One may begin a dot name wherever one may upload. */
int folder_check_writable(struct fs *fs, const struct node *folder, uid_t uid)
{
    struct reader *reader;
    struct upload *upload;
    struct error ignored;
    int code = takes_uploads(folder) ? directory_reader(fs, uid, &reader, &ignored) : EACCES;
    if (!code) {
        if (!(code =
                  upload_begin(fs->engine, reader, folder->is.folder, ".any", &upload, &ignored)))
            upload_close(upload);
        reader_release(reader);
    }
    return !code || is_machine_fault(code) ? code : EACCES;
}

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

static void on_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t device)
{
    if (S_ISREG(mode))
        on_create(req, parent, name, mode, NULL);
    else
        reply_error(req, EACCES);
}

static void on_write(fuse_req_t req, fuse_ino_t id, const char *bytes, size_t len, off_t offset,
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

static void on_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info)
{
    settle(req, info, draft_flush);
}

static void on_fsync(fuse_req_t req, fuse_ino_t id, int only_data, struct fuse_file_info *info)
{
    settle(req, info, draft_sync);
}

static void on_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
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
static void on_removexattr(fuse_req_t req, fuse_ino_t id, const char *name)
{
    struct fs *fs = fs_of(req);
    struct node *node = reach_node(req, id);
    if (!node)
        return;
    reply_error(req, node->is.kind == NODE_DRAFT || node_is_program(node) ? ENOTSUP : EACCES);
    node_release(fs->nodes, node);
}

static void on_setxattr(fuse_req_t req, fuse_ino_t id, const char *name, const char *value,
                        size_t len, int flags)
{
    on_removexattr(req, id, name);
}

/* With no handler these would fail too, but as "Function not implemented". */

static void on_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
    reply_error(req, EACCES);
}

static void on_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    reply_error(req, EACCES);
}

static void on_symlink(fuse_req_t req, const char *target, fuse_ino_t parent, const char *name)
{
    reply_error(req, EACCES);
}

static void on_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
    reply_error(req, EACCES);
}

void add_write_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->setattr = on_setattr;
    handlers->mknod = on_mknod;
    handlers->mkdir = on_mkdir;
    handlers->create = on_create;
    handlers->write = on_write;
    handlers->flush = on_flush;
    handlers->fsync = on_fsync;
    handlers->unlink = on_unlink;
    handlers->rmdir = on_rmdir;
    handlers->removexattr = on_removexattr;
    handlers->symlink = on_symlink;
    handlers->rename = on_rename;
    handlers->link = on_link;
    handlers->setxattr = on_setxattr;
}
