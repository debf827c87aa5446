/* The requests that change something. Each replies, and refuses all that is no part of an upload.
 * The caller has been let into the mount, and holds the nodes. */
#pragma once

#include "fs/handles.h"

struct draft;

/* `info` is NULL for mknod. */
void create_file(struct fs *fs, fuse_req_t req, const struct node *folder, const char *name,
                 const struct fuse_file_info *info);
/* For the node's own user. */
void open_draft(struct draft *draft, fuse_req_t req, struct node *node, int flags);
/* Says why a view cannot be opened for writing. */
void refuse_overwrite(struct fs *fs, fuse_req_t req, const struct node *node, int flags);
/* NULL if it is a handle of another kind. */
struct draft *draft_of_handle(struct handle *handle);
void change_file(struct fs *fs, fuse_req_t req, const struct node *node, const struct stat *status,
                 int fields, bool by_descriptor);
void remove_file(struct fs *fs, fuse_req_t req, const struct node *folder, const char *name);
void rename_file(struct fs *fs, fuse_req_t req, const struct node *folder, const char *name,
                 const struct node *new_folder, const char *new_name);
/* Whether the user may upload anything to it. */
bool folder_is_writable(struct fs *fs, const struct node *folder, uid_t uid);
