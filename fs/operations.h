/* The handlers of FUSE requests. Their user data points to a pointer to the struct fs. */
#pragma once

#include "fs/handles.h"
#include "policy/catalog.h"

#define XATTR_PREFIX "user.cridfs."

struct draft;

extern const struct fuse_lowlevel_ops READ_HANDLERS;
/* Held; or NULL, after a reply, if it is gone or not for the caller. */
struct node *reach_node(fuse_req_t req, fuse_ino_t id);

/* As GETATTR. */
call_handler answer_getattr;

/* lookup.c: replies at once, since the kernel holds the folder's lock against all users. */
void on_lookup(fuse_req_t req, fuse_ino_t parent, const char *name);

/* xattrs.c: a view's version, and the attributes that a filter gave it at its upload. The name that
 * is asked for starts with the prefix. */
call_handler answer_getxattr, answer_listxattr;

/* writes.c */
void add_write_handlers(struct fuse_lowlevel_ops *handlers);
/* For the node's own user. Says whether the caller has it open now. */
bool open_draft(struct draft *draft, fuse_req_t req, struct node *node, int flags);
/* Says why a view cannot be opened for writing. */
void refuse_overwrite(struct fs *fs, fuse_req_t req, struct node *node, int flags);
/* 0 if the user may upload anything to it; else EACCES, or the fault that kept it from telling. */
int folder_check_writable(struct fs *fs, const struct node *folder, uid_t uid);

/* Replies to a request about a node. `room` is the size of the caller's buffer, if it has one. */
typedef void content_reply(fuse_req_t req, struct node *node, const struct content *content,
                           size_t room);

/* views.c: these may have to wait for a view. A failure is replied, and its reason goes to the
 * reader's errors. The first calls `reply`, now or from the pool, once the view is known to be
 * sound and its size exact. */
void settle_view(struct fs *fs, fuse_req_t req, struct node *node, content_reply *reply,
                 size_t room);
/* For the node's own user. */
void open_view(struct fs *fs, fuse_req_t req, struct node *node);

/* status.c: the files of `.cridfs/`. Each open reads the text of its moment. */
int status_list(struct fs *fs, uid_t uid, struct arena *arena, struct folder_entry **entries,
                size_t *count, struct error *err);
/* Its size and time if it were opened now. ENOENT or EACCES if this user has no such file. */
int status_measure(struct fs *fs, const struct node_name *name, struct content *content,
                   struct error *err);
void open_status(struct fs *fs, fuse_req_t req, struct node *node);
/* Whether the file tells of its reader's authorisations. */
bool status_needs_reader(const struct node_name *name);
