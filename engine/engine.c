#include "engine/engine.h"

#include <malloc.h>
#include <pwd.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/util.h"
#include "filters/recording.h"
#include "policy/policy.h"
#include "programs/warm.h"
#include "query/validate.h"

#define DEFAULT_MEMORY (UINT64_C(512) << 20)
#define DEFAULT_INDEX_SIZE (UINT64_C(10) << 30)
/* What a thread needs for its block, with room to spare. */
#define THREAD_MEMORY (UINT64_C(8) << 20)
#define SPARE_BYTES (256 << 10)

static unsigned count_threads(const struct engine_options *options, uint64_t memory)
{
    cpu_set_t cores;
    unsigned threads = options->threads;
    if (!threads)
        threads = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
    return (unsigned)MAX(MIN(threads, memory / THREAD_MEMORY), 1);
}

static int default_index(struct buf *path, struct error *err)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    const struct passwd *user = home && *home ? NULL : getpwuid(geteuid());
    if (cache && *cache == '/')
        buf_printf(path, "%s/cridfs", cache);
    else if (user || (home && *home))
        buf_printf(path, "%s/.cache/cridfs", user ? user->pw_dir : home);
    else
        return fail(err, ENOENT, "there is no home folder for the index; give --index");
    buf_string(path);
    return buf_check(path, err);
}

/* Blocks come and go by the thousand each second. From the heap they are warm; mapped afresh, each
 * would fault in page by page. Few heaps keep freed memory from piling up unused. */
static void tune_allocator(uint64_t memory, unsigned threads)
{
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, (int)MIN(memory / 16, 32 << 20));
    mallopt(M_ARENA_MAX, (int)MIN(threads, 8));
}

/* Each open file stands for some memory too. */
static uint64_t count_files(uint64_t memory)
{
    enum { OWN_FILES = 256, BYTES_FOR_A_FILE = 16 << 10, FEWEST_FILES = 64 };
    struct rlimit limit = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    return MIN(limit.rlim_cur - MIN(limit.rlim_cur / 2, OWN_FILES),
               MAX(memory / BYTES_FOR_A_FILE, FEWEST_FILES));
}

static struct budget share_of(struct budget *whole, bool is_shared)
{
    return (struct budget){
        .limit = whole->limit, .whole = whole, .reserve = is_shared ? whole->limit / 4 : 0};
}

static void make_shares(struct engine *engine, uint64_t memory)
{
    bool is_shared = site_is_shared(engine->site);
    engine->buffers.limit = MAX(memory / 4, 3 * (uint64_t)MAX_ROW_BYTES);
    engine->files.limit = count_files(memory);
    for (size_t i = 0; i < SHARES_OF_USERS; i++)
        engine->shares[i] =
            (struct share){share_of(&engine->memory, is_shared),
                           share_of(&engine->buffers, is_shared),
                           share_of(&engine->files, is_shared),
                           {engine->store, share_of(store_budget(engine->store), is_shared)},
                           {.limit = SPARE_BYTES}};
}

static int get_records(void *context, uid_t user, const struct record_source *source,
                       struct record_index **index, struct error *err)
{
    struct job job;
    engine_job(context, user, &job);
    job_enter(&job);
    int rc = engine_records(context, source, &job, index, err);
    job_leave(&job);
    if (rc)
        engine_log(context, "the grants cannot be read", err->message);
    return rc;
}

static struct site_options site_options_of(struct engine *engine,
                                           const struct engine_options *options, const char *index)
{
    return (struct site_options){options->data,
                                 options->config,
                                 index,
                                 options->auths,
                                 options->validate ? options->validate : validate_policy,
                                 options->may_pose,
                                 .record_getter = {get_records, engine}};
}

int engine_open_proposal(struct engine *engine, const struct engine_options *options,
                         const char *file, struct site **site, struct error *err)
{
    struct site_options proposed = site_options_of(engine, options, site_index_path(engine->site));
    proposed.proposal = file;
    return site_open(&proposed, site, err);
}

static void look_for_drift(void *argument)
{
    struct engine *engine = argument;
    if (site_rights_have_drifted(engine->site))
        watcher_ring_all(engine->watcher);
}

/* So that a view which follows an idle file hears of a lapse or a changed grant too. */
static int watch_for_drift(struct engine *engine, struct error *err)
{
    if (engine->drift.is_running)
        return 0;
    engine->drift = (struct ticker){250 * MILLISECOND, look_for_drift, .argument = engine};
    return ticker_start(&engine->drift, err);
}

static void reserve_cores(struct engine *engine)
{
    struct policy *policy = site_policy(engine->site);
    pool_reserve(engine->pool, policy->reserve.parts, policy->reserve.count);
    policy_release(policy);
}

static int open_parts(struct engine *engine, const struct engine_options *options,
                      const char *index, struct error *err)
{
    uint64_t memory = options->memory ? options->memory : DEFAULT_MEMORY;
    uint64_t index_size = options->index_size ? options->index_size : DEFAULT_INDEX_SIZE;
    unsigned threads = count_threads(options, memory);
    engine->memory.limit = memory / 2;
    engine->bookkeeping = memory / 8;
    engine->dictionaries.limit = memory / 16;
    tune_allocator(memory, threads);
    const struct site_options site = site_options_of(engine, options, index);
    int rc = site_open(&site, &engine->site, err);
    if (!rc)
        rc = audit_open(engine->site, &engine->audit, err);
    if (!rc)
        rc = store_open(index, index_size, &engine->store, err);
    if (!rc)
        make_shares(engine, memory);
    if (!rc)
        rc = engine_open_index(engine, err);
    if (!rc)
        rc = watcher_open(&engine->watcher, err);
    if (!rc && site_rights_may_drift(engine->site))
        rc = watch_for_drift(engine, err);
    if (!rc)
        rc = recordings_open(memory / 16, &engine->recordings, err);
    if (!rc)
        rc = keeper_open(&engine->keeper, err);
    if (!rc)
        rc = warmer_open(engine, &engine->warmer, err);
    if (!rc)
        rc = pool_open(threads, &engine->pool, err);
    if (!rc)
        reserve_cores(engine);
    return rc;
}

int engine_open(const struct engine_options *options, struct engine **opened, struct error *err)
{
    struct engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return fail_memory(err);
    struct buf index = {0};
    int rc = options->index ? 0 : default_index(&index, err);
    if (!rc)
        rc = open_parts(engine, options, options->index ? options->index : index.data, err);
    buf_free(&index);
    if (rc)
        engine_close(engine);
    else
        *opened = engine;
    return rc;
}

void engine_close(struct engine *engine)
{
    if (!engine)
        return;
    ticker_stop(&engine->drift);
    pool_close(engine->pool);
    recordings_close(engine->recordings);
    warmer_close(engine->warmer);
    keeper_close(engine->keeper);
    audit_close(engine->audit);
    watcher_close(engine->watcher);
    engine_close_index(engine);
    if (engine->site)
        site_close(engine->site);
    if (engine->store)
        store_close(engine->store);
    free(engine);
}

void engine_drop_recordings(struct engine *engine, bool is_all)
{
    recordings_drop(engine->recordings, is_all);
}

/* Nothing may fail once the new policy is in force, so the ticker is started in case it is needed.
 */
int engine_reload(struct engine *engine, struct error *err)
{
    static pthread_mutex_t reloading = PTHREAD_MUTEX_INITIALIZER;
    engine_forget(engine);
    engine_drop_recordings(engine, true);
    pthread_mutex_lock(&reloading);
    int rc = watch_for_drift(engine, err);
    if (!rc && !(rc = site_reload(engine->site, err))) {
        watcher_ring_all(engine->watcher);
        warmer_wake(engine->warmer);
        reserve_cores(engine);
    }
    if (!site_rights_may_drift(engine->site))
        ticker_stop(&engine->drift);
    pthread_mutex_unlock(&reloading);
    return rc;
}
