/* Handles: open files and folders. Each kind embeds a struct handle, and has a file of its own. */
#pragma once

#include "fs/fs.h"

struct handle;

struct handle_kind {
    /* Replies, now or later. */
    void (*read)(struct handle *handle, fuse_req_t req, size_t len, uint64_t offset);
    /* Optional, for a kind that may have nothing to read: replies to a read that must not wait. */
    void (*try_read)(struct handle *handle, fuse_req_t req, size_t len);
    /* Likewise. Says whether a read would be answered now, and takes `poller`, if there is one, to
     * tell it when that comes about. */
    bool (*poll)(struct handle *handle, struct fuse_pollhandle *poller);
    /* Optional. Cuts short any work that is under way, and takes no lock. */
    void (*cancel)(struct handle *handle);
    /* Frees it, now or when its work ends. */
    void (*close)(struct handle *handle);
};

struct handle {
    const struct handle_kind *kind;
    struct fs *fs;
    struct node *node;     /* held until `close` returns */
    struct budget *budget; /* NULL until it is charged */
    uint64_t charged;
    atomic_uint users; /* the kernel, and each request in progress */
    LIST_ENTRY(handle) link;
};

/* Counts a handle, and the `bytes` that it now holds, in its user's share until it is released.
 * E2BIG if there is no room, and then nothing is counted. */
int handle_charge(struct handle *handle, uid_t user, size_t bytes, struct error *err);
/* Answers an open with a handle whose first three fields are set, and owns it from then on.
 * `result` is what it reads, or NULL. */
void handle_reply(struct handle *handle, struct result *result, fuse_req_t req,
                  struct fuse_file_info info);
/* As handle_reply(), but only fills in `info`: the caller replies. */
void handle_enlist(struct handle *handle, struct result *result, struct fuse_file_info *info);
struct handle *handle_of(const struct fuse_file_info *info);
/* For the length of a handler: the release can arrive before its reply has returned. */
struct handle *handle_hold(struct handle *handle);
void handle_release(struct handle *handle);

/* For the end of a mount, when the kernel sends no more releases. */
void handles_cancel_all(struct fs *fs);
void handles_close_all(struct fs *fs);

/* These answer an open. With `time_allowed`, a read that needs the pool has that deadline there. */
void open_result(struct fs *fs, fuse_req_t req, struct node *node, struct result *result,
                 int64_t time_allowed, bool use_page_cache);
/* Takes the stream. */
void open_stream(struct fs *fs, fuse_req_t req, struct node *node, struct stream *stream);
void open_folder(struct fs *fs, fuse_req_t req, struct node *node);
