/* What all views of one DATA share: the policy, the index, the threads, and each user's part of the
 * memory, the files and the disk. engine/engine.h opens and closes it. Any thread may use it. */
#pragma once

#include <pthread.h>

#include "base/pool.h"
#include "base/thread.h"
#include "index/store.h"
#include "index/watcher.h"
#include "policy/audit.h"
#include "policy/site.h"

/* What one user may draw on. On a shared mount, a quarter of each is left to the others. */
struct share {
    struct budget memory;
    struct budget buffers; /* bytes that open files hold for their readers */
    struct budget files;
    struct quota disk;
    struct budget spare; /* for reading why a view is refused, once `buffers` is full */
};

/* Users whose uids are the same modulo this have one share. */
enum { SHARES_OF_USERS = 1021 };

struct engine {
    struct site *site;
    struct audit *audit;
    struct store *store;
    struct pool *pool;
    struct table_cache *table_cache;
    pthread_mutex_t bindings_lock; /* guards the list, and each binding's count of users */
    LIST_HEAD(, shared_binding) bindings;
    struct purge *purge;
    struct watcher *watcher;
    struct keeper *keeper;
    struct warmer *warmer;
    struct recordings *recordings;
    struct ticker drift;
    /* The part of `--memory` for results and for the state of stages. The rest is for threads'
     * blocks, tables' indexes and, up to `bookkeeping`, the caller's own records. */
    struct budget memory;
    struct budget buffers, files;
    struct budget dictionaries; /* of scans, which are only slower without them */
    struct share shares[SHARES_OF_USERS];
    uint64_t bookkeeping;
    struct metrics metrics;
    bool assumes_users; /* its readers are not callers, but whoever the process says */
    void (*log)(const char *topic, const char *message); /* optional: for the owner alone */
};

/* For engine.c: opens the store's cache of tables and its purge; closes them; and has them forget
 * deleted and rewritten sources, which may take seconds. */
int engine_open_index(struct engine *engine, struct error *err);
void engine_close_index(struct engine *engine);
void engine_forget(struct engine *engine);

/* A value of a known size that is costly to work out. */
struct costly {
    struct digest name;
    void *value;
    size_t size;
    /* Fills the value, and lists the files that it comes from; see index/origin.h. */
    int (*work_out)(void *context, struct buf *origin, struct error *err);
    void *context;
};
/* Takes it from the index; or works it out and keeps it there, while others who want it wait. */
int engine_recall(struct engine *engine, const struct costly *costly, struct job *job,
                  struct error *err);

struct record_index;
struct record_source;
/* Likewise for the index of a file of records, as it stands now. The caller releases it. */
int engine_records(struct engine *engine, const struct record_source *source, struct job *job,
                   struct record_index **index, struct error *err);

void engine_log(const struct engine *engine, const char *topic, const char *message);
struct share *engine_share(struct engine *engine, uid_t user);
/* E2BIG if the user has too many open. They go back with budget_give(). */
int share_take_files(struct share *share, uint64_t count, struct error *err);
/* Likewise for bytes that an open file or view holds. */
int share_take_buffers(struct share *share, uint64_t bytes, struct error *err);
/* As spill_add(), and takes a file from the share for as long as `*spill` is not NULL. */
int share_spill(struct share *share, struct spill **spill, const struct buf *bytes,
                uint64_t *offset, struct error *err);
void engine_job(struct engine *engine, uid_t user, struct job *job);
