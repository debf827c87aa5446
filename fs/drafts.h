/* Drafts: the uploads that are unfinished. Any thread may use the table.
 *
 * A draft is its user's alone. One with a dot name waits to be renamed; any other is published when
 * its last descriptor is released. `close` does not wait for that, so the name does. */
#pragma once

#include "engine/upload.h"
#include "fs/fs.h"

struct draft_step;

struct draft {
    struct fs *fs;
    struct node *node; /* held; it has the user and the name */
    struct job job;    /* once it is cancelled, nothing is stored */
    atomic_ullong size;
    atomic_llong modified; /* in nanoseconds since 1970 */

    /* For the thread that runs its steps. */
    struct upload *upload;
    struct error verdict; /* why what has been written is refused, if it has a code */
    bool is_spoilt, has_data, was_flushed, is_logged, is_stored;

    /* The table's lock guards the rest. */
    unsigned holds, opens;
    bool is_named; /* that is one of the holds */
    bool was_opened, is_released, is_running;
    int64_t touched;
    int64_t flushed; /* 0 if it has been written since */
    STAILQ_HEAD(, draft_step) steps;
    LIST_ENTRY(draft) link;
    struct multimap_link by_name, by_user;
    bool may_be_closing; /* it is in that list */
    LIST_ENTRY(draft) closing;
};

struct drafts {
    pthread_t keeper;
    pthread_mutex_t lock; /* guards all below; taken before the locks of nodes and waits */
    pthread_cond_t news;
    LIST_HEAD(, draft) all, closing;
    struct multimap by_name, by_user;
    bool has_news, stopped;
};

static inline bool draft_is_dotted(const struct draft *draft)
{
    return draft->node->is.name[0] == '.';
}

int drafts_open(struct fs *fs, struct error *err);
/* Answers the calls that wait, and cancels every draft that has not been released. */
void drafts_stop(struct fs *fs);
/* After all tasks and handles have ended. */
void drafts_close(struct fs *fs);

/* Held, and its node has a lookup counted. */
int drafts_begin(struct fs *fs, const struct node_name *name, struct draft **draft,
                 struct error *err);
/* The user's own draft of that name, held; or NULL. */
struct draft *drafts_find(struct fs *fs, const struct node_name *name);
/* The draft that a node stands for, held; or NULL. */
struct draft *drafts_of_node(struct fs *fs, const struct node *node);
/* Whether the user may store a file of this name now, with all users' drafts taken into account. */
int drafts_permit(struct fs *fs, const struct node_name *name, struct error *err);
struct content draft_content(const struct draft *draft);
/* Replies with its attributes. */
void draft_describe(const struct draft *draft, fuse_req_t req);
void draft_release(struct draft *draft);
/* Frees its name. The caller holds it. False if it is too late, since it is being published. */
bool draft_unlink(struct draft *draft);
/* The same, whatever its state. */
void draft_end(struct draft *draft);

/* For one that has just been flushed or released. The table's lock is held. */
void draft_may_be_closing(struct draft *draft);
/* Whether what the name means may be about to change, because a writer has just closed a file. */
bool drafts_are_closing(struct fs *fs, const struct node_name *name);
/* Answers the call as soon as that is not so for the node: most often at once. */
void drafts_await(struct fs *fs, const struct call *call, struct node *node);

struct access access_of_upload(const struct node_name *name);
/* Tells the user's errors, the metrics and the audit log of an upload that is not stored. */
void upload_refused(struct fs *fs, const struct node_name *name, const struct error *err);

/* steps.c: what is done to a draft. Its steps run one at a time, in order, and the slow ones on the
 * pool. Each that takes a request replies to it, now or later. The caller holds the draft. */

/* An offset: wherever the file ends by then. */
#define AT_END UINT64_MAX

void draft_write(struct draft *draft, fuse_req_t req, uint64_t offset, const char *bytes,
                 size_t len);
/* Replies with the file's attributes. */
void draft_truncate(struct draft *draft, fuse_req_t req, uint64_t size);
/* Empties it, for an open with O_TRUNC. */
int draft_empty(struct draft *draft, struct error *err);
/* Reports a write that failed. */
void draft_sync(struct draft *draft, fuse_req_t req);
/* Reports whether it could be stored as it stands. */
void draft_flush(struct draft *draft, fuse_req_t req);
/* Stores it under this name, in its folder. */
void draft_rename(struct draft *draft, fuse_req_t req, const char *name);

/* Counts a descriptor, which holds the draft. EEXIST if this open would be a second upload. */
int draft_opened(struct draft *draft, int flags, struct error *err);
/* The last publishes it, unless it has a dot name. */
void draft_closed(struct draft *draft);
