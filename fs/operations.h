/* The handlers of FUSE requests. Their user data points to a pointer to the struct fs. */
#pragma once

#include "fs/handles.h"

#define XATTR_PREFIX "user.cridfs."

struct draft;

extern const struct fuse_lowlevel_ops READ_HANDLERS;
/* Held; or NULL, after a reply, if it is gone or not for the caller. */
struct node *reach_node(fuse_req_t req, fuse_ino_t id);

/* lookup.c: replies at once, since the kernel holds the folder's lock against all users. */
void on_lookup(fuse_req_t req, fuse_ino_t parent, const char *name);

/* xattrs.c: a view's version, and the attributes that a filter gave it at its upload. The name that
 * is asked for starts with the prefix. */
call_handler answer_getxattr, answer_listxattr;

/* writes.c */
void add_write_handlers(struct fuse_lowlevel_ops *handlers);
/* For the node's own user. */
void open_draft(struct draft *draft, fuse_req_t req, struct node *node, int flags);
/* Says why a view cannot be opened for writing. */
void refuse_overwrite(struct fs *fs, fuse_req_t req, const struct node *node, int flags);
/* Whether the user may upload anything to it. */
bool folder_is_writable(struct fs *fs, const struct node *folder, uid_t uid);
