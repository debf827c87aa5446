/* Whoever finds a draft idle runs its steps, or has the pool do so.
 *
 * A failed write spoils a draft for good. A failed flush does not: a child that inherited the
 * descriptor may have closed it in the middle of a row. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/util.h"
#include "fs/callers.h"
#include "fs/drafts.h"
#include "policy/audit_file.h"
#include "policy/policy.h"

struct draft_step {
    void (*run)(struct draft *draft, struct draft_step *step);
    fuse_req_t req; /* NULL if there is none, or a patient has it */
    uint64_t offset;
    size_t len;
    STAILQ_ENTRY(draft_step) link;
    char bytes[]; /* to write, or a name */
};

/* The caller of a slow step. It may be killed meanwhile. */
struct patient {
    struct waiter waiter;
    struct draft *draft;
};

static void lock(struct draft *draft)
{
    pthread_mutex_lock(&draft->fs->drafts->lock);
}

static void unlock(struct draft *draft)
{
    pthread_mutex_unlock(&draft->fs->drafts->lock);
}

static bool is_named(struct draft *draft)
{
    lock(draft);
    bool named = draft->is_named;
    unlock(draft);
    return named;
}

static void tell_writer(struct draft *draft)
{
    error_log_restate(draft->fs->error_log, topic_of(&draft->node->is), draft->verdict.message);
}

static int spoil(struct draft *draft, const struct error *err)
{
    draft->verdict = *err;
    draft->is_spoilt = true;
    tell_writer(draft);
    return err->code;
}

static int check_sound(struct draft *draft)
{
    struct error err;
    if (!draft->is_spoilt && draft->job.cancelled) {
        error_set(&err, ECANCELED, "nothing is stored: the upload's writer or mount was stopped");
        spoil(draft, &err);
    }
    return draft->is_spoilt ? error_code(draft->verdict.code) : 0;
}

static void note_change(struct draft *draft)
{
    draft->size = upload_size(draft->upload);
    draft->modified = clock_date() * SECOND;
    draft->has_data = true;
    draft->is_logged = false;
    draft->verdict.code = 0;
    lock(draft);
    if (!draft->is_released)
        draft->flushed = 0;
    unlock(draft);
}

static void write_now(struct draft *draft, fuse_req_t req, uint64_t offset, const char *bytes,
                      size_t len)
{
    struct error err;
    int code = check_sound(draft);
    if (!code &&
        upload_write(draft->upload, offset == AT_END ? draft->size : offset, bytes, len, &err))
        code = spoil(draft, &err);
    if (code) {
        reply_error(req, code);
        return;
    }
    note_change(draft);
    fuse_reply_write(req, len);
}

static void run_write(struct draft *draft, struct draft_step *step)
{
    write_now(draft, step->req, step->offset, step->bytes, step->len);
}

static void run_truncate(struct draft *draft, struct draft_step *step)
{
    struct error err;
    int code = check_sound(draft);
    if (!code && step->offset != draft->size) {
        if (upload_truncate(draft->upload, step->offset, &err))
            code = spoil(draft, &err);
        else
            note_change(draft);
    }

    if (step->req && code)
        reply_error(step->req, code);
    else if (step->req)
        draft_describe(draft, step->req);
}

static void run_sync(struct draft *draft, struct draft_step *step)
{
    reply_error(step->req, draft->is_stored ? 0 : check_sound(draft));
}

/* The line itself is written at RELEASE, when it is too late for `close` to report a failure. */
static int check_audit_log(struct draft *draft, struct error *err)
{
    struct engine *engine = draft->fs->engine;
    struct reader *reader;
    int code = site_reader_for_job(engine->site, draft->node->is.uid, &draft->job, &reader, err);
    if (code)
        return code;
    if (reader->policy->audit && audit_file_check(reader->policy->audit, err)) {
        engine_log(engine, "an upload is refused", err->message);
        code = fail(err, EIO, "the audit log cannot be written, so nothing is stored");
    }
    reader_release(reader);
    return code;
}

/* A refusal stands until the draft changes. A pass does not, since the policy may change. */
static int judge(struct draft *draft, const char *name)
{
    struct error *verdict = &draft->verdict;
    if (!check_sound(draft) && !verdict->code && !check_audit_log(draft, verdict) &&
        !upload_prepare(draft->upload, name, &draft->job, verdict))
        verdict->code = 0;
    check_sound(draft);
    return verdict->code;
}

/* Stores what judge() has passed, or says why not. */
static int publish(struct draft *draft, const struct node_name *name)
{
    struct fs *fs = draft->fs;
    struct error *verdict = &draft->verdict;
    struct access access = access_of_upload(name);
    access.program = upload_program_hash(draft->upload);
    draft->is_logged = true;
    if (!verdict->code && !access_log_now(fs->engine, &access, &draft->job, verdict) &&
        !upload_publish(draft->upload, verdict))
        return 0;
    upload_refused(fs, name, verdict);
    return error_code(verdict->code);
}

static void give_up(struct waiter *waiter)
{
    struct patient *patient = CONTAINER_OF(waiter, struct patient, waiter);
    fuse_req_t req = waiter->req;
    patient->draft->job.cancelled = true;
    draft_release(patient->draft);
    free(patient);
    reply_error(req, EINTR);
}

/* NULL if the caller has given up. */
static fuse_req_t take_request(struct draft *draft, const struct draft_step *step)
{
    struct waiter *waiter = waits_take(draft->fs->waits, step);
    if (!waiter) {
        draft->job.cancelled = true;
        return NULL;
    }
    fuse_req_t req = waiter->req;
    free(CONTAINER_OF(waiter, struct patient, waiter));
    lock(draft);
    draft->holds--; /* never the last: the runner has one */
    unlock(draft);
    return req;
}

/* A file with no data is left for finish() to judge: after a shell's `>`, any command may close its
 * copy of the descriptor before the first write, and many would fail if that did. */
static void run_flush(struct draft *draft, struct draft_step *step)
{
    bool is_due = !draft_is_dotted(draft) && is_named(draft);
    int code = is_due && draft->has_data ? judge(draft, draft->node->is.name) : check_sound(draft);
    if (draft->is_stored)
        code = 0;
    if (code)
        tell_writer(draft);
    draft->was_flushed = true;
    lock(draft);
    draft->flushed = is_due ? clock_now() : 0;
    draft_may_be_closing(draft);
    unlock(draft);
    fuse_req_t req = take_request(draft, step);
    if (req)
        reply_error(req, code);
}

static void run_rename(struct draft *draft, struct draft_step *step)
{
    struct node_name name = draft->node->is;
    name.name = step->bytes;
    if (!draft->is_spoilt)
        draft->verdict.code = 0; /* it was about another name */
    judge(draft, name.name);
    fuse_req_t req = take_request(draft, step);
    check_sound(draft);
    int code = publish(draft, &name);
    if (!code) {
        /* A descriptor may still be open. */
        error_set(&draft->verdict, EACCES, "this upload has been stored, and can change no more");
        draft->is_spoilt = draft->is_stored = true;
        draft_end(draft);
    }
    if (req)
        reply_error(req, code);
}

/* A file that is released with no flush never reached its writer. */
static void finish(struct draft *draft)
{
    if (!draft->was_flushed)
        draft->job.cancelled = true;
    judge(draft, draft->node->is.name);
    publish(draft, &draft->node->is);
    draft_end(draft);
}

static bool has_work(const struct draft *draft)
{
    return !STAILQ_EMPTY(&draft->steps) || (draft->is_released && draft->is_named);
}

static void run_steps(struct draft *draft)
{
    lock(draft);
    while (has_work(draft)) {
        struct draft_step *step = STAILQ_FIRST(&draft->steps);
        if (step)
            STAILQ_REMOVE_HEAD(&draft->steps, link);
        unlock(draft);
        if (step)
            step->run(draft, step);
        else
            finish(draft);
        free(step);
        lock(draft);
    }
    draft->is_running = false;
    draft->touched = clock_now();
    unlock(draft);
    draft_release(draft);
}

static void run_on_pool(void *argument)
{
    struct draft *draft = argument;
    struct fs *fs = draft->fs;
    run_steps(draft);
    fs_end_task(fs);
}

/* Called with the lock held, and lets go of it. */
static void start_steps(struct draft *draft)
{
    bool starts = !draft->is_running && has_work(draft);
    draft->is_running |= starts;
    draft->holds += starts;
    unlock(draft);
    struct error ignored;
    if (starts && fs_start_task(draft->fs, &draft->job, run_on_pool, draft, &ignored)) {
        draft->job.cancelled = true; /* so every step fails at once */
        run_steps(draft);
    }
}

/* Nothing is stored after a step that there was no memory for. */
static bool add_step(struct draft *draft, const struct draft_step *model, const char *bytes,
                     bool is_slow)
{
    struct draft_step *step = malloc(sizeof *step + model->len);
    struct patient *patient = is_slow ? malloc(sizeof *patient) : NULL;
    if (!step || (is_slow && !patient)) {
        free(step);
        free(patient);
        draft->job.cancelled = true;
        if (model->req)
            reply_error(model->req, ENOMEM);
        return false;
    }
    *step = *model;
    if (bytes)
        memcpy(step->bytes, bytes, model->len);
    lock(draft);
    if (patient) {
        *patient =
            (struct patient){{.req = model->req, .awaited = step, .give_up = give_up}, draft};
        step->req = NULL;
        draft->holds++;
        waits_add(draft->fs->waits, &patient->waiter);
    }
    STAILQ_INSERT_TAIL(&draft->steps, step, link);
    start_steps(draft);
    return true;
}

/* A write only reaches the page cache, which is quicker than waking another thread. */
void draft_write(struct draft *draft, fuse_req_t req, uint64_t offset, const char *bytes,
                 size_t len)
{
    lock(draft);
    bool is_idle = !draft->is_running;
    draft->is_running = true;
    unlock(draft);
    if (!is_idle) {
        add_step(draft,
                 &(struct draft_step){.run = run_write, .req = req, .offset = offset, .len = len},
                 bytes, false);
        return;
    }
    write_now(draft, req, offset, bytes, len);
    lock(draft);
    draft->is_running = false;
    start_steps(draft);
}

void draft_truncate(struct draft *draft, fuse_req_t req, uint64_t size)
{
    add_step(draft, &(struct draft_step){.run = run_truncate, .req = req, .offset = size}, NULL,
             false);
}

int draft_empty(struct draft *draft, struct error *err)
{
    return add_step(draft, &(struct draft_step){.run = run_truncate}, NULL, false)
               ? 0
               : fail_memory(err);
}

void draft_sync(struct draft *draft, fuse_req_t req)
{
    add_step(draft, &(struct draft_step){.run = run_sync, .req = req}, NULL, false);
}

void draft_flush(struct draft *draft, fuse_req_t req)
{
    if (caller_is_killed(fuse_req_ctx(req)->pid)) {
        draft->job.cancelled = true;
        if (draft_is_dotted(draft))
            draft_end(draft);
    }
    add_step(draft, &(struct draft_step){.run = run_flush, .req = req}, NULL, true);
}

void draft_rename(struct draft *draft, fuse_req_t req, const char *name)
{
    add_step(draft, &(struct draft_step){.run = run_rename, .req = req, .len = strlen(name) + 1},
             name, true);
}

int draft_opened(struct draft *draft, int flags, struct error *err)
{
    lock(draft);
    bool is_second =
        draft->is_released || (draft->was_opened && (flags & O_TRUNC) && !draft_is_dotted(draft));
    if (!is_second) {
        draft->was_opened = true;
        draft->opens++;
        draft->holds++;
    }
    unlock(draft);
    return is_second ? fail(err, EEXIST, "you are uploading a file of this name already") : 0;
}

void draft_closed(struct draft *draft)
{
    lock(draft);
    draft->touched = clock_now();
    if (--draft->opens == 0 && !draft_is_dotted(draft)) {
        draft->is_released = true;
        draft_may_be_closing(draft);
    }
    start_steps(draft);
    draft_release(draft);
}
