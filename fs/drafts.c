/* A list, since each user has few. A thread of its own answers the calls that have waited for a
 * name, and drops the drafts that were abandoned. */
#include "fs/drafts.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/util.h"
#include "fs/directory.h"

enum { MAX_DRAFTS_PER_USER = 64 };
#define LIFETIME (3600 * SECOND) /* of a draft that nobody has open */
#define SWEEP_INTERVAL (60 * SECOND)
/* Nothing marks the last FLUSH. Its RELEASE is sent before `close` returns, but another thread may
 * take up the caller's next request first. So for this long, any FLUSH may have been the last. */
#define RELEASE_GRACE (250 * MILLISECOND)

TAILQ_HEAD(delays, waiter);

static void tell_keeper(struct drafts *drafts)
{
    drafts->has_news = true;
    pthread_cond_signal(&drafts->news);
}

static void log_refusal(struct fs *fs, const struct node_name *name, int code)
{
    struct access access = access_of(AUDIT_UPLOAD, name, NULL);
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

void draft_release(struct draft *draft)
{
    if (!draft)
        return;
    struct drafts *drafts = draft->fs->drafts;
    pthread_mutex_lock(&drafts->lock);
    bool is_last = --draft->holds == 0;
    if (is_last)
        LIST_REMOVE(draft, link);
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

static struct draft *find(struct drafts *drafts, const struct node_name *name, bool is_anyones)
{
    for (struct draft *draft = LIST_FIRST(&drafts->all); draft; draft = LIST_NEXT(draft, link)) {
        const struct node_name *its = &draft->node->is;
        if (draft->is_named && (is_anyones || its->uid == name->uid) &&
            strcmp(its->name, name->name) == 0 && strcmp(its->folder, name->folder) == 0)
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
    if (node->is.kind == NODE_PLACEHOLDER && !node_content(fs->nodes, node, &content))
        return drafts_find(fs, &node->is);
    if (node->is.kind != NODE_DRAFT)
        return NULL;
    pthread_mutex_lock(&fs->drafts->lock);
    struct draft *draft = LIST_FIRST(&fs->drafts->all);
    while (draft && draft->node != node)
        draft = LIST_NEXT(draft, link);
    if (draft)
        draft->holds++;
    pthread_mutex_unlock(&fs->drafts->lock);
    return draft;
}

/* Each user has dot names of their own. */
static int check_free(struct drafts *drafts, const struct node_name *name, struct error *err)
{
    if (find(drafts, name, name->name[0] != '.'))
        return fail(err, EEXIST, "a file of this name is being uploaded; choose another name");
    return 0;
}

static int check_count(struct drafts *drafts, uid_t uid, struct error *err)
{
    unsigned count = 0;
    for (struct draft *draft = LIST_FIRST(&drafts->all); draft; draft = LIST_NEXT(draft, link))
        count += draft->node->is.uid == uid && (draft->is_named || draft->opens);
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
    if (!failed)
        LIST_INSERT_HEAD(&drafts->all, draft, link);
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

/* The file itself, a query of it, a pattern that may take it in, or its folder's listing. */
static bool bears_on(const struct node_name *file, const struct node_name *name)
{
    size_t len = strlen(file->name);
    return strcmp(file->folder, name->folder) == 0 &&
           (name->kind == NODE_FOLDER || memchr(name->name, '*', strcspn(name->name, "?")) ||
            (strncmp(name->name, file->name, len) == 0 && strchr("?@", name->name[len])));
}

/* A file that was closed after `since` does not count, so no writer can keep a reader waiting. */
static bool are_closing(struct drafts *drafts, const struct node_name *name, int64_t since)
{
    for (struct draft *draft = LIST_FIRST(&drafts->all); draft; draft = LIST_NEXT(draft, link))
        if (draft->is_named && draft->flushed && draft->flushed <= since &&
            (draft->is_released || clock_now() < draft->flushed + RELEASE_GRACE) &&
            bears_on(&draft->node->is, name))
            return !drafts->stopped;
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
    struct delays due = TAILQ_HEAD_INITIALIZER(due), early = TAILQ_HEAD_INITIALIZER(early);
    struct waiter *waiter, *next;
    while ((waiter = waits_take(fs->waits, fs->drafts))) {
        struct delay *delay = CONTAINER_OF(waiter, struct delay, waiter);
        struct delays *list =
            are_closing(fs->drafts, &delay->node->is, delay->since) ? &early : &due;
        TAILQ_INSERT_TAIL(list, waiter, link);
    }
    bool any_waits = !TAILQ_EMPTY(&early);
    for (waiter = TAILQ_FIRST(&early); waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        waits_add(fs->waits, waiter);
    }
    pthread_mutex_unlock(&fs->drafts->lock);
    for (waiter = TAILQ_FIRST(&due); waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        delay_end(waiter, 0);
    }
    pthread_mutex_lock(&fs->drafts->lock);
    return any_waits;
}

/* Likewise lets go of the lock. Says whether there was one. */
static bool drop_one_abandoned(struct fs *fs)
{
    struct draft *draft = LIST_FIRST(&fs->drafts->all);
    while (draft &&
           !(draft->is_named && draft->holds == 1 && draft->touched + LIFETIME < clock_now()))
        draft = LIST_NEXT(draft, link);
    if (!draft)
        return false;
    LIST_REMOVE(draft, link);
    pthread_mutex_unlock(&fs->drafts->lock);
    error_log_add(fs->error_log, topic_of(&draft->node->is),
                  "this upload was left unfinished for an hour, and has been dropped");
    free_draft(draft);
    pthread_mutex_lock(&fs->drafts->lock);
    return true;
}

static void *keep(void *argument)
{
    struct fs *fs = argument;
    struct drafts *drafts = fs->drafts;
    pthread_mutex_lock(&drafts->lock);
    while (!drafts->stopped) {
        drafts->has_news = false;
        int64_t pause = answer_delays(fs) ? RELEASE_GRACE / 8 : SWEEP_INTERVAL;
        struct timespec until = timespec_of(clock_now() + pause);
        if (!drop_one_abandoned(fs) && !drafts->has_news)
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
    free(fs->drafts);
}
