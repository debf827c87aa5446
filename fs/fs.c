/* The life of a mount's state, and the helpers that its handlers share. */
#include "fs/fs.h"

#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/util.h"
#include "fs/computations.h"
#include "fs/deployments.h"
#include "fs/directory.h"
#include "fs/drafts.h"
#include "fs/handles.h"
#include "fs/periodic.h"
#include "fs/pins.h"

enum {
    CACHED_RESULTS = 4096,
    CACHED_RESULTS_WITH_FILES = 32,
    BYTES_PER_CACHED_RESULT = 4096, /* allowed for what the engine's budget does not count */
    STAT_BLOCK = 512,
};

static void log_for_owner(const char *topic, const char *message)
{
    fuse_log(FUSE_LOG_NOTICE, "cridfs: %s: %s\n", topic, message);
}

/* Has the index forget deleted and rewritten sources, and drops what still holds them. */
static void tidy(void *argument)
{
    struct fs *fs = argument;
    pins_drop_loans(fs);
    cache_drop_outdated(fs->cache);
    engine_drop_recordings(fs->engine, false);
    engine_forget(fs->engine);
}

int fs_open(struct engine *engine, struct fs **fs, struct error *err)
{
    struct fs *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct fs){.engine = engine,
                        .owner = getuid(),
                        .group = getgid(),
                        .started = time(NULL) * SECOND,
                        .janitor = {.interval = 30 * SECOND, .tick = tidy, .argument = made},
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .quiet = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&made->pins);
    engine->log = log_for_owner;
    engine_forget(engine);
    size_t quarter = engine->bookkeeping / 4;
    struct cache_limits limits = {MIN(CACHED_RESULTS, quarter / BYTES_PER_CACHED_RESULT + 1),
                                  CACHED_RESULTS_WITH_FILES};
    if (cache_open(limits, engine, &made->cache, err) || ticker_start(&made->janitor, err) ||
        error_log_open(quarter, &made->error_log, err) ||
        nodes_open(made->owner, 2 * quarter, &made->nodes, err) || waits_open(&made->waits, err) ||
        directory_open(made, err) || drafts_open(made, err) || periodic_open(made, err)) {
        fs_close(made);
        return error_code(err->code);
    }
    *fs = made;
    return 0;
}

void fs_close(struct fs *fs)
{
    periodic_stop(fs);
    directory_stop(fs);
    drafts_stop(fs);
    computations_stop(fs);
    handles_cancel_all(fs);
    pthread_mutex_lock(&fs->lock);
    while (fs->tasks)
        pthread_cond_wait(&fs->quiet, &fs->lock);
    pthread_mutex_unlock(&fs->lock);

    handles_close_all(fs);
    waits_close(fs->waits);
    periodic_close(fs);
    drafts_close(fs);
    directory_close(fs);
    computations_close(fs);
    pins_close(fs);
    nodes_close(fs->nodes);
    error_log_close(fs->error_log);
    ticker_stop(&fs->janitor);
    cache_close(fs->cache);
    free(fs);
}

int fs_reload(struct fs *fs, uid_t uid, struct error *err)
{
    struct policy *before = audit_before_reload(fs->engine->audit);
    int code = engine_reload(fs->engine, err);
    audit_after_reload(fs->engine->audit, before, uid, code);
    if (code) {
        fuse_log(FUSE_LOG_ERR, "cridfs: the old policy stays in force: %s\n", err->message);
        return code;
    }
    directory_forget_failures(fs);
    pins_revoke(fs);
    cache_clear(fs->cache); /* Keys cover the policy, so this only frees what nobody can ask for. */
    fuse_log(FUSE_LOG_NOTICE, "cridfs: policy reloaded\n");
    return 0;
}

int fs_start_task(struct fs *fs, struct job *job, void (*work)(void *), void *argument,
                  struct error *err)
{
    pthread_mutex_lock(&fs->lock);
    bool closing = fs->closing;
    fs->tasks += !closing;
    pthread_mutex_unlock(&fs->lock);
    if (closing)
        return fail(err, ECANCELED, "the mount is closing");
    int code = job_start(job, work, argument, err);
    if (code)
        fs_end_task(fs);
    return code;
}

void fs_add_task(struct fs *fs)
{
    pthread_mutex_lock(&fs->lock);
    fs->tasks++;
    pthread_mutex_unlock(&fs->lock);
}

void fs_end_task(struct fs *fs)
{
    pthread_mutex_lock(&fs->lock);
    if (--fs->tasks == 0)
        pthread_cond_signal(&fs->quiet);
    pthread_mutex_unlock(&fs->lock);
}

void delay_end(struct waiter *waiter, int code)
{
    struct delay *delay = CONTAINER_OF(waiter, struct delay, waiter);
    if (code)
        reply_error(waiter->req, code);
    else
        delay->resume(delay->fs, &delay->call, delay->node);
    node_release(delay->fs->nodes, delay->node);
    free(delay);
}

static void give_up(struct waiter *waiter)
{
    delay_end(waiter, EINTR);
}

bool delay_add(struct fs *fs, const struct call *call, struct node *node, const void *awaited,
               call_handler *resume)
{
    struct delay *delay = malloc(sizeof *delay);
    if (!delay)
        return false;
    struct waiter waiter = {.req = call->req, .awaited = awaited, .give_up = give_up};
    *delay =
        (struct delay){waiter, fs, node_hold(fs->nodes, node), *call, resume, .since = clock_now()};
    waits_add(fs->waits, &delay->waiter);
    return true;
}

int fs_find_view(struct fs *fs, const struct node_name *name, struct view **view, struct error *err)
{
    struct reader *reader;
    int code = directory_reader(fs, name->uid, &reader, err);
    if (code)
        return code;
    fs->metrics.resolved++;
    code = view_find(fs->engine, reader, name->folder, name->name, view, err);
    reader_release(reader);
    return code;
}

ino_t inode_number(const char *folder, const char *name)
{
    uint64_t hash = XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(folder, strlen(folder)));
    return hash >> 1 | 1; /* neither zero nor, to Java, negative */
}

/* A folder's real times and link count would tell of tables that the reader may not see. */
struct stat fs_attributes(const struct fs *fs, const struct node *node,
                          const struct content *content)
{
    bool folder = node_is_folder(node);
    struct timespec time = timespec_of(folder ? fs->started : content->identity.modified);
    return (struct stat){
        .st_ino = inode_number(node->is.folder, folder ? "" : node->is.name),
        .st_mode =
            folder ? S_IFDIR | 0555
                   : S_IFREG | (node->is.kind == NODE_DRAFT || node_is_program(node) ? 0600 : 0444),
        .st_nlink = 1,
        .st_uid = node->is.uid,
        .st_gid = fs->group,
        .st_size = (off_t)content->size,
        .st_blocks = (blkcnt_t)((content->size + STAT_BLOCK - 1) / STAT_BLOCK),
        .st_blksize = folder ? 0 : 256 << 10,
        .st_atim = time,
        .st_mtim = time,
        .st_ctim = time,
    };
}

/* After ENOSYS the kernel would stop asking, and let every open succeed. */
static int code_for_kernel(int code)
{
    return code == ENOSYS || code == ECANCELED ? EIO : code;
}

void reply_error(fuse_req_t req, int code)
{
    fuse_reply_err(req, code_for_kernel(code));
}

void fs_log_refusal(struct fs *fs, const struct node_name *name, const struct view *view, int code)
{
    struct access access = access_of(AUDIT_REFUSE, name, view);
    access.code = code_for_kernel(code);
    access_log(fs->engine, &access, NULL);
}

void fs_refuse_view(struct fs *fs, fuse_req_t req, const struct node *node, const struct view *view,
                    const struct error *err)
{
    fs->metrics.refused++;
    fs_log_refusal(fs, &node->is, view, err->code);
    error_log_add(fs->error_log, topic_of(&node->is), err->message);
    reply_error(req, err->code);
}

void fs_refuse(struct fs *fs, fuse_req_t req, const struct node *node, const struct error *err)
{
    fs_refuse_view(fs, req, node, NULL, err);
}
