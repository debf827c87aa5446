/* A thread of its own answers the calls that have waited for a name, and drops the drafts that were
 * abandoned. */
#include "fs/drafts.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/util.h"
#include "fs/deployments.h"
#include "fs/directory.h"

enum { MAX_DRAFTS_PER_USER = 64 };
#define LIFETIME (3600 * SECOND) /* of a draft that nobody has open */
#define SWEEP_INTERVAL (60 * SECOND)
/* Nothing marks the last FLUSH. Its RELEASE is sent before `close` returns, but another thread may
 * take up the caller's next request first. So for this long, any FLUSH may have been the last. */
#define RELEASE_GRACE (250 * MILLISECOND)

static void tell_keeper(struct drafts *drafts)
{
    drafts->has_news = true;
    pthread_cond_signal(&drafts->news);
}

struct access access_of_upload(const struct node_name *name)
{
    return access_of(is_deploy_folder(name->folder) ? AUDIT_DEPLOY : AUDIT_UPLOAD, name, NULL);
}

static void log_refusal(struct fs *fs, const struct node_name *name, int code)
{
    struct access access = access_of_upload(name);
    access.code = code;
    access_log(fs->engine, &access, NULL);
}

void upload_refused(struct fs *fs, const struct node_name *name, const struct error *err)
{
    fs->metrics.refused++;
    error_log_restate(fs->error_log, topic_of(name), err->message);
    log_refusal(fs, name, err->code);
}

static void free_draft(struct draft *draft)
{
    if (!draft->is_logged)
        log_refusal(draft->fs, &draft->node->is,
                    draft->verdict.code ? draft->verdict.code : ECANCELED);
    upload_close(draft->upload);
    node_release(draft->fs->nodes, draft->node);
    free(draft);
}

static void take_out(struct draft *draft)
{
    struct drafts *drafts = draft->fs->drafts;
    LIST_REMOVE(draft, link);
    multimap_remove(&drafts->by_name, &draft->by_name);
    multimap_remove(&drafts->by_user, &draft->by_user);
    if (draft->may_be_closing)
        LIST_REMOVE(draft, closing);
}

void draft_release(struct draft *draft)
{
    if (!draft)
        return;
    struct drafts *drafts = draft->fs->drafts;
    pthread_mutex_lock(&drafts->lock);
    bool is_last = --draft->holds == 0;
    if (is_last)
        take_out(draft);
    pthread_mutex_unlock(&drafts->lock);
    if (is_last)
        free_draft(draft);
}

static void unname(struct draft *draft)
{
    draft->holds -= draft->is_named;
    draft->is_named = false;
    tell_keeper(draft->fs->drafts);
}

bool draft_unlink(struct draft *draft)
{
    pthread_mutex_lock(&draft->fs->drafts->lock);
    bool in_time = draft->is_named && !draft->is_released;
    if (in_time)
        unname(draft);
    pthread_mutex_unlock(&draft->fs->drafts->lock);
    return in_time;
}

void draft_end(struct draft *draft)
{
    pthread_mutex_lock(&draft->fs->drafts->lock);
    unname(draft);
    pthread_mutex_unlock(&draft->fs->drafts->lock);
}

struct content draft_content(const struct draft *draft)
{
    return (struct content){.identity.modified = draft->modified, .size = draft->size};
}

void draft_describe(const struct draft *draft, fuse_req_t req)
{
    struct content content = draft_content(draft);
    struct stat status = fs_attributes(draft->fs, draft->node, &content);
    fuse_reply_attr(req, &status, 0);
}

/* Each user has dot names of their own, and programs. */
static bool is_private(const struct node_name *name)
{
    return name->name[0] == '.' || is_deploy_folder(name->folder);
}

static uint64_t key_of(const struct node_name *name)
{
    return inode_number(name->folder, name->name) + (is_private(name) ? name->uid : 0);
}

static struct draft *find(struct drafts *drafts, const struct node_name *name, bool is_anyones)
{
    MULTIMAP_EACH (link, &drafts->by_name, key_of(name)) {
        struct draft *draft = CONTAINER_OF(link, struct draft, by_name);
        const struct node_name *its = &draft->node->is;
        if (draft->is_named && (is_anyones || its->uid == name->uid) && node_names_match(its, name))
            return draft;
    }
    return NULL;
}

struct draft *drafts_find(struct fs *fs, const struct node_name *name)
{
    pthread_mutex_lock(&fs->drafts->lock);
    struct draft *draft = find(fs->drafts, name, false);
    if (draft)
        draft->holds++;
    pthread_mutex_unlock(&fs->drafts->lock);
    return draft;
}

struct draft *drafts_of_node(struct fs *fs, const struct node *node)
{
    struct content content;
    if ((node->is.kind == NODE_PLACEHOLDER || node_is_program(node)) &&
        !node_content(fs->nodes, node, &content))
        return drafts_find(fs, &node->is);
    if (node->is.kind != NODE_DRAFT)
        return NULL;
    pthread_mutex_lock(&fs->drafts->lock);
    struct draft *draft = NULL;
    MULTIMAP_EACH (link, &fs->drafts->by_name, key_of(&node->is))
        if (CONTAINER_OF(link, struct draft, by_name)->node == node)
            draft = CONTAINER_OF(link, struct draft, by_name);
    if (draft)
        draft->holds++;
    pthread_mutex_unlock(&fs->drafts->lock);
    return draft;
}

static int check_free(struct drafts *drafts, const struct node_name *name, struct error *err)
{
    if (find(drafts, name, !is_private(name)))
        return fail(err, EEXIST, "a file of this name is being uploaded; choose another name");
    return 0;
}

static int check_count(struct drafts *drafts, uid_t uid, struct error *err)
{
    unsigned count = 0;
    MULTIMAP_EACH (link, &drafts->by_user, uid) {
        const struct draft *draft = CONTAINER_OF(link, struct draft, by_user);
        count += draft->is_named || draft->opens;
    }
    if (count >= MAX_DRAFTS_PER_USER)
        return fail(err, EDQUOT, "you have %u unfinished uploads; close, rename or remove some",
                    count);
    return 0;
}

int drafts_permit(struct fs *fs, const struct node_name *name, struct error *err)
{
    struct reader *reader;
    int code = directory_reader(fs, name->uid, &reader, err);
    if (code)
        return code;
    code = upload_permit(reader, name->folder, name->name, err);
    reader_release(reader);
    if (code)
        return code;
    pthread_mutex_lock(&fs->drafts->lock);
    code = check_free(fs->drafts, name, err);
    pthread_mutex_unlock(&fs->drafts->lock);
    return code;
}

static int enlist(struct draft *draft, const struct node_name *name, struct error *err)
{
    struct drafts *drafts = draft->fs->drafts;
    pthread_mutex_lock(&drafts->lock);
    bool failed = check_free(drafts, name, err) || check_count(drafts, name->uid, err) ||
                  nodes_enter(draft->fs->nodes, name, NULL, &draft->node, err);
    if (!failed) {
        LIST_INSERT_HEAD(&drafts->all, draft, link);
        multimap_add(&drafts->by_name, &draft->by_name, key_of(name));
        multimap_add(&drafts->by_user, &draft->by_user, name->uid);
    }
    pthread_mutex_unlock(&drafts->lock);
    return failed ? error_code(err->code) : 0;
}

int drafts_begin(struct fs *fs, const struct node_name *name, struct draft **draft,
                 struct error *err)
{
    struct draft *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct draft){.fs = fs,
                           .modified = clock_date() * SECOND,
                           .holds = 2,
                           .is_named = true,
                           .touched = clock_now()};
    STAILQ_INIT(&made->steps);
    engine_job(fs->engine, name->uid, &made->job);
    struct reader *reader;
    int code = directory_reader(fs, name->uid, &reader, err);
    if (!code) {
        code = upload_begin(fs->engine, reader, name->folder, name->name, &made->upload, err);
        reader_release(reader);
    }
    if (!code && (code = enlist(made, name, err)))
        upload_close(made->upload);
    if (code)
        free(made);
    else
        *draft = made;
    return code;
}

/* Its folder's listing; and for its own user, the program itself or any query, which may call it.
 */
static bool program_bears_on(const struct node_name *program, const struct node_name *name)
{
    if (!is_deploy_folder(name->folder))
        return program->uid == name->uid && strpbrk(name->name, "?@");
    return name->kind == NODE_STATUS_FOLDER ||
           (program->uid == name->uid && strcmp(program->name, name->name) == 0);
}

/* The file itself, a query of it, a pattern that may take it in, or its folder's listing. */
static bool bears_on(const struct node_name *file, const struct node_name *name)
{
    if (is_deploy_folder(file->folder))
        return program_bears_on(file, name);
    size_t len = strlen(file->name);
    return strcmp(file->folder, name->folder) == 0 &&
           (name->kind == NODE_FOLDER || memchr(name->name, '*', strcspn(name->name, "?")) ||
            (strncmp(name->name, file->name, len) == 0 && strchr("?@", name->name[len])));
}

void draft_may_be_closing(struct draft *draft)
{
    if (!draft->may_be_closing)
        LIST_INSERT_HEAD(&draft->fs->drafts->closing, draft, closing);
    draft->may_be_closing = true;
}

static bool is_closing(const struct draft *draft)
{
    return draft->is_named && draft->flushed &&
           (draft->is_released || clock_now() < draft->flushed + RELEASE_GRACE);
}

/* A file that was closed after `since` does not count, so no writer can keep a reader waiting. */
static bool are_closing(struct drafts *drafts, const struct node_name *name, int64_t since)
{
    for (struct draft *draft = LIST_FIRST(&drafts->closing), *next; draft; draft = next) {
        next = LIST_NEXT(draft, closing);
        if (!(draft->may_be_closing = is_closing(draft)))
            LIST_REMOVE(draft, closing);
        else if (draft->flushed <= since && bears_on(&draft->node->is, name))
            return !drafts->stopped;
    }
    return false;
}

bool drafts_are_closing(struct fs *fs, const struct node_name *name)
{
    pthread_mutex_lock(&fs->drafts->lock);
    bool closing = are_closing(fs->drafts, name, INT64_MAX);
    pthread_mutex_unlock(&fs->drafts->lock);
    return closing;
}

void drafts_await(struct fs *fs, const struct call *call, struct node *node)
{
    struct drafts *drafts = fs->drafts;
    pthread_mutex_lock(&drafts->lock);
    bool must_wait = are_closing(drafts, &node->is, INT64_MAX);
    bool waits = must_wait && delay_add(fs, call, node, drafts, call->answer);
    if (waits)
        tell_keeper(drafts);
    pthread_mutex_unlock(&drafts->lock);
    if (!must_wait)
        call->answer(fs, call, node);
    else if (!waits)
        reply_error(call->req, ENOMEM);
}

/* Called with the lock held, and lets go of it meanwhile. Says whether any still waits. */
static bool answer_delays(struct fs *fs)
{
    STAILQ_HEAD(, delay) due = STAILQ_HEAD_INITIALIZER(due), early = STAILQ_HEAD_INITIALIZER(early);
    for (struct waiter *waiter; (waiter = waits_take(fs->waits, fs->drafts));) {
        struct delay *delay = CONTAINER_OF(waiter, struct delay, waiter);
        if (are_closing(fs->drafts, &delay->node->is, delay->since))
            STAILQ_INSERT_TAIL(&early, delay, link);
        else
            STAILQ_INSERT_TAIL(&due, delay, link);
    }
    for (struct delay *delay = STAILQ_FIRST(&early), *next; delay; delay = next) {
        next = STAILQ_NEXT(delay, link);
        waits_add(fs->waits, &delay->waiter);
    }
    pthread_mutex_unlock(&fs->drafts->lock);
    for (struct delay *delay = STAILQ_FIRST(&due), *next; delay; delay = next) {
        next = STAILQ_NEXT(delay, link);
        delay_end(&delay->waiter, 0);
    }
    pthread_mutex_lock(&fs->drafts->lock);
    return !STAILQ_EMPTY(&early);
}

/* Likewise lets go of the lock. */
static void drop_abandoned(struct fs *fs)
{
    LIST_HEAD(, draft) abandoned = LIST_HEAD_INITIALIZER(abandoned);
    for (struct draft *draft = LIST_FIRST(&fs->drafts->all), *next; draft; draft = next) {
        next = LIST_NEXT(draft, link);
        if (draft->is_named && draft->holds == 1 && draft->touched + LIFETIME < clock_now()) {
            take_out(draft);
            LIST_INSERT_HEAD(&abandoned, draft, link);
        }
    }
    pthread_mutex_unlock(&fs->drafts->lock);
    for (struct draft *draft = LIST_FIRST(&abandoned), *next; draft; draft = next) {
        next = LIST_NEXT(draft, link);
        error_log_add(fs->error_log, topic_of(&draft->node->is),
                      "this upload was left unfinished for an hour, and has been dropped");
        free_draft(draft);
    }
    pthread_mutex_lock(&fs->drafts->lock);
}

static void *keep(void *argument)
{
    struct fs *fs = argument;
    struct drafts *drafts = fs->drafts;
    int64_t next_sweep = 0;
    pthread_mutex_lock(&drafts->lock);
    while (!drafts->stopped) {
        drafts->has_news = false;
        if (clock_now() >= next_sweep) {
            drop_abandoned(fs);
            next_sweep = clock_now() + SWEEP_INTERVAL;
        }
        struct timespec until =
            timespec_of(answer_delays(fs) ? clock_now() + RELEASE_GRACE / 8 : next_sweep);
        if (!drafts->has_news)
            pthread_cond_clockwait(&drafts->news, &drafts->lock, CLOCK_MONOTONIC, &until);
    }
    answer_delays(fs);
    pthread_mutex_unlock(&drafts->lock);
    return NULL;
}

int drafts_open(struct fs *fs, struct error *err)
{
    fs->drafts = malloc(sizeof *fs->drafts);
    if (!fs->drafts)
        return fail_memory(err);
    *fs->drafts =
        (struct drafts){.lock = PTHREAD_MUTEX_INITIALIZER, .news = PTHREAD_COND_INITIALIZER};
    int code = thread_start(&fs->drafts->keeper, keep, fs, err);
    if (code) {
        free(fs->drafts);
        fs->drafts = NULL;
    }
    return code;
}

void drafts_stop(struct fs *fs)
{
    struct drafts *drafts = fs->drafts;
    if (!drafts)
        return;
    pthread_mutex_lock(&drafts->lock);
    drafts->stopped = true;
    for (struct draft *draft = LIST_FIRST(&drafts->all); draft; draft = LIST_NEXT(draft, link))
        if (!draft->is_released)
            draft->job.cancelled = true;
    tell_keeper(drafts);
    pthread_mutex_unlock(&drafts->lock);
    pthread_join(drafts->keeper, NULL);
}

void drafts_close(struct fs *fs)
{
    if (!fs->drafts)
        return;
    for (struct draft *draft = LIST_FIRST(&fs->drafts->all), *next; draft; draft = next) {
        next = LIST_NEXT(draft, link);
        free_draft(draft);
    }
    multimap_free(&fs->drafts->by_name);
    multimap_free(&fs->drafts->by_user);
    free(fs->drafts);
}
