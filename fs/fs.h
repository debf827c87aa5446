/* One mount's state, and what the handlers of all its requests share.
 *
 * A handler runs on a FUSE thread and never waits for a view or for a slow user database: it
 * replies at once, or leaves the reply to another thread. */
#pragma once

#include <linux/limits.h>

#include "base/thread.h"
#include "engine/access.h"
#include "fs/cache.h"
#include "fs/error_log.h"
#include "fs/metrics.h"
#include "fs/nodes.h"
#include "fs/waits.h"

/* The most that the kernel asks for in one read. */
enum { TRANSFER_BYTES = 1 << 20 };
enum { LOANS = 16 };

struct fs {
    struct engine *engine;
    struct fuse_session *session;
    uid_t owner;
    gid_t group;
    int64_t started; /* in nanoseconds since 1970 */

    struct cache *cache;
    struct directory *directory;
    struct drafts *drafts;
    struct periodic *periodic;
    struct ticker janitor;
    struct error_log *error_log;
    struct nodes *nodes;
    struct waits *waits;

    struct mount_metrics metrics;

    pthread_mutex_t lock; /* guards all below; taken before the locks of the parts above */
    pthread_cond_t quiet;
    unsigned tasks;
    bool closing;
    struct computations {
        LIST_HEAD(, computation) all;
        struct multimap by_address, by_key;
        struct multimap grounded, in_the_air; /* by user, and by whether they have a deadline */
        uint64_t count_in_the_air[2];         /* without one, and with one */
    } computations;
    LIST_HEAD(, handle) handles;
    TAILQ_HEAD(pins, pin) pins; /* the oldest first */
    struct multimap pins_by_thread;
    struct loan {
        uint64_t node;
        pid_t thread;
        struct view *view;
    } loans[LOANS]; /* by node, so each lasts for a few lookups */
};

/* A request about a node, in a form that can be put off. */
struct call {
    fuse_req_t req;
    void (*answer)(struct fs *fs, const struct call *call, struct node *node);
    enum { CALL_OTHER, CALL_STATS, CALL_LISTS } purpose;
    size_t room;
    int flags;
    char name[NAME_MAX + 1]; /* of an attribute, or of a file in the folder */
};

typedef void call_handler(struct fs *fs, const struct call *call, struct node *node);

/* A call that has been put off. It is among the waits until somebody takes it out. */
struct delay {
    struct waiter waiter;
    struct fs *fs;
    struct node *node; /* held */
    struct call call;
    call_handler *resume;
    int64_t since;
    STAILQ_ENTRY(delay) link; /* for whoever has taken it out */
};

/* False if there is no memory. */
bool delay_add(struct fs *fs, const struct call *call, struct node *node, const void *awaited,
               call_handler *resume);
/* Resumes the call, or with a `code` fails it, and frees the delay. */
void delay_end(struct waiter *waiter, int code);

int fs_open(struct engine *engine, struct fs **fs, struct error *err);
/* Cancels all work and waits for its replies. No request may arrive any more. */
void fs_close(struct fs *fs);
/* Loads the policy again for `uid`, and tells the daemon's log and the audit log how that went. */
int fs_reload(struct fs *fs, uid_t uid, struct error *err);

/* As job_start(), but fs_close() waits until `work` has called fs_end_task(). Fails once
 * fs_close() has begun. */
int fs_start_task(struct fs *fs, struct job *job, void (*work)(void *), void *argument,
                  struct error *err);
/* For work that is not on the pool. The caller is a handler, or a task itself. */
void fs_add_task(struct fs *fs);
void fs_end_task(struct fs *fs);

/* The view that a name means to its user now. EAGAIN as from directory_reader(). */
int fs_find_view(struct fs *fs, const struct node_name *name, struct view **view,
                 struct error *err);

/* Whether an error tells of the machine, and so says nothing about the name that met it. */
static inline bool is_machine_fault(int code)
{
    return code == ENOMEM || code == EMFILE || code == ENFILE || code == ENOSPC || code == EIO;
}

/* The same for a name whoever reads it, and on every mount. A folder's `name` is "". */
ino_t inode_number(const char *folder, const char *name);
struct stat fs_attributes(const struct fs *fs, const struct node *node,
                          const struct content *content);

void reply_error(fuse_req_t req, int code);
/* Tells the audit log of a refusal, and does not wait. `view` may be NULL. */
void fs_log_refusal(struct fs *fs, const struct node_name *name, const struct view *view, int code);
/* As reply_error(), after telling the audit log, and the errors of the node's user. */
void fs_refuse(struct fs *fs, fuse_req_t req, const struct node *node, const struct error *err);
/* The same, where the view has been found. */
void fs_refuse_view(struct fs *fs, fuse_req_t req, const struct node *node, const struct view *view,
                    const struct error *err);

static inline struct fs *fs_of(fuse_req_t req)
{
    return *(struct fs **)fuse_req_userdata(req);
}

static inline struct access access_of(enum audit_event event, const struct node_name *name,
                                      const struct view *view)
{
    return (struct access){
        .event = event, .uid = name->uid, .folder = name->folder, .name = name->name, .view = view};
}

static inline struct topic topic_of(const struct node_name *name)
{
    return (struct topic){name->uid, name->folder, name->name};
}
