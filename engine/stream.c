/* A pipeline that runs only while its reader asks for more, so a slow reader costs a few blocks.
 *
 * Where a batch ends depends on hidden cells. So if there may be any, bytes are handed over in
 * portions whose sizes are fixed beforehand, and the length of a read tells nothing. Only a view
 * that follows hands over less, when its source has no more for now. Nor is a stream ever refused
 * for what it has made ahead of its reader: it stops at a part of the disk, even within a batch. */
#include "engine/stream.h"

#include <stdlib.h>

#include "base/util.h"
#include "engine/access.h"
#include "filters/stages.h"
#include "programs/pipe.h"
#include "query/identity.h"

enum { FIRST_PORTION = 512, LARGEST_PORTION = 1 << 20, MOST_READY = 4 << 20, SHARE_OF_DISK = 8 };
/* How long bytes that are ready wait for company, where nothing is hidden. */
#define PATIENCE (5 * MILLISECOND)

struct stream {
    struct plan *plan;
    struct stage sink;
    struct outlet unfiltered, *outlet;
    struct arena program_pipes;
    struct buf *attributes;
    struct bell bell;
    struct bell *_Atomic listener;
    struct buf ready;
    struct spill *backlog; /* what comes after `ready`, if one round made very much */
    uint64_t backlog_at;
    size_t portion;
    uint64_t charged; /* to its reader's share of buffers */
    int64_t hand_over_at;
    struct error refusal; /* after it was opened */
    const char *folder;
    char name[];
};

static struct share *share_of(const struct stream *stream)
{
    return engine_share(stream->plan->engine, stream->plan->reader->uid);
}

static void drop_backlog(struct stream *stream)
{
    budget_give(&share_of(stream)->files, stream->backlog != NULL);
    spill_close(stream->backlog);
    stream->backlog = NULL;
    stream->backlog_at = 0;
}

static int take_output(struct stage *stage, struct task *task, struct error *err)
{
    struct stream *stream = CONTAINER_OF(stage, struct stream, sink);
    struct pipeline *pipeline = stream->plan->pipeline;
    if (stream->backlog || stream->ready.len + task->output.len > MOST_READY) {
        pipeline->pause_at = 1;
        uint64_t ahead = task->output.len + (stream->backlog ? spill_size(stream->backlog) : 0);
        if (ahead <= share_of(stream)->disk.budget.limit / SHARE_OF_DISK)
            return share_spill(share_of(stream), &stream->backlog, &task->output, &ahead, err);
        if (stream->backlog || stream->ready.len >= stream->portion) {
            pipeline->is_full = true;
            return 0;
        }
    }
    buf_add(&stream->ready, task->output.data, task->output.len);
    if (stream->ready.len >= stream->portion)
        pipeline->pause_at = 1;
    else if (!stream->plan->hides)
        pipeline->pause_at = stream->hand_over_at;
    return buf_check(&stream->ready, err);
}

static int read_backlog(struct stream *stream, struct error *err)
{
    uint64_t left = spill_size(stream->backlog) - stream->backlog_at;
    size_t len = MIN(left, stream->portion - stream->ready.len);
    char *room = buf_reserve(&stream->ready, len);
    int rc =
        room ? spill_read(stream->backlog, stream->backlog_at, room, len, err) : fail_memory(err);
    if (rc)
        return rc;
    stream->ready.len += len;
    stream->backlog_at += len;
    if (len == left)
        drop_backlog(stream);
    return 0;
}

/* Until a portion is ready, or there is no more for now. The pipeline gives its error again at each
 * call, so that can wait until the bytes before it have gone. */
static int make_ready(struct stream *stream, struct job *job, struct error *err)
{
    while (stream->ready.len < stream->portion) {
        if (!stream->backlog) {
            int rc = pipeline_run(stream->plan->pipeline, job, err);
            if (!stream->backlog)
                return rc;
        } else if (read_backlog(stream, &stream->refusal)) {
            buf_free(&stream->ready);
            return (*err = stream->refusal).code;
        }
    }
    return 0;
}

static void ring(struct bell *bell)
{
    struct bell *listener = CONTAINER_OF(bell, struct stream, bell)->listener;
    if (listener)
        listener->ring(listener);
}

void stream_listen(struct stream *stream, struct bell *bell)
{
    stream->listener = bell;
}

bool stream_follows(const struct stream *stream)
{
    return stream->plan->request.target.follows;
}

struct audit_reads *stream_reads(const struct stream *stream)
{
    return stream->plan->reads;
}

/* Of the view as it was found; with NULL, of what the name means to the reader by now. */
static int make_plan(struct stream *stream, const struct view *view, struct job *job,
                     struct error *err)
{
    struct plan *plan;
    int rc = SOURCE_CHANGED;
    for (int attempt = 0; rc == SOURCE_CHANGED && attempt < PLAN_ATTEMPTS; attempt++)
        rc = view ? view_plan(view, &stream->bell, job, &plan, err)
                  : plan_open(stream->plan->engine, stream->plan->latest, stream->folder,
                              stream->name, &stream->bell, job, &plan, err);
    if (rc)
        return input_errno(rc, err);
    plan_close(stream->plan);
    stream->plan = plan;
    if (plan->pipeline)
        pipeline_add_stage(plan->pipeline, &stream->sink);
    return 0;
}

int stream_make(const struct view *view, const char *folder, const char *name, struct job *job,
                struct stream **made, struct error *err)
{
    size_t name_size = strlen(name) + 1, folder_size = strlen(folder) + 1;
    struct stream *stream = malloc(sizeof *stream + name_size + folder_size);
    if (!stream)
        return fail_memory(err);
    *stream = (struct stream){
        .sink = {.run = take_output, .ordered = true}, .bell = {ring}, .portion = FIRST_PORTION};
    stream->folder = memcpy(mempcpy(stream->name, name, name_size), folder, folder_size);
    int rc = make_plan(stream, view, job, err);
    if (rc)
        free(stream);
    else
        *made = stream;
    return rc;
}

int stream_of_plan(struct plan *plan, struct stream **stream, struct error *err)
{
    if (!(*stream = malloc(sizeof **stream))) {
        plan_close(plan);
        return fail_memory(err);
    }
    **stream = (struct stream){
        .plan = plan, .sink = {.run = take_output, .ordered = true}, .portion = LARGEST_PORTION};
    pipeline_add_stage(plan->pipeline, &(*stream)->sink);
    return 0;
}

/* Both are asked at one moment, so that only the policy or the day can make them differ. */
static bool same_terms(const struct stream *stream, const struct reader *old,
                       const struct reader *new)
{
    if (digest_equal(&old->policy_digest, &new->policy_digest) &&
        auths_equal(&old->auths, &new->auths) && old->today == new->today)
        return true;
    struct arena scratch = {0};
    struct request before, after;
    struct error ignored;
    bool same = !request_resolve(&before, &scratch, old, stream->folder, stream->name, &ignored) &&
                !request_resolve(&after, &scratch, new, stream->folder, stream->name, &ignored);
    if (same) {
        struct digest a = request_terms(&before), b = request_terms(&after);
        same = digest_equal(&a, &b);
    }
    arena_free(&scratch);
    return same;
}

/* A table on which nothing is labelled does not care about grants. */
static bool outlives_grants(const struct plan *plan, const struct reader *old)
{
    const struct target *target = &plan->request.target;
    struct auths before = old->auths;
    before.granted = plan->latest->auths.granted;
    before.lacks_grants = plan->latest->auths.lacks_grants;
    return plan->pipeline && !plan->hides && target->kind == TARGET_TABLE &&
           !target_part(target, 0) && !target->tables->spec.label_count && !target->purpose &&
           !target->query.auths && !plan->request.filters &&
           auths_equal(&before, &plan->latest->auths) &&
           digest_equal(&old->policy_digest, &plan->latest->policy_digest);
}

/* A view that follows never ends, so its reader's right to it is checked at every read. */
static int keep_up(struct stream *stream, struct job *job, struct error *err)
{
    struct plan *plan = stream->plan;
    struct reader *old = plan->latest;
    int rc = site_reader_for_job(plan->engine->site, old->uid, job, &plan->latest, err);
    if (rc)
        return rc;
    if (old->today != plan->latest->today && target_uses_today(&plan->request.target)) {
        reader_release(old);
        return fail(err, ESTALE, "today() has changed at midnight UTC; open the view again");
    }
    bool is_unchanged = same_terms(stream, old, plan->latest);
    if (!is_unchanged && (is_unchanged = outlives_grants(plan, old))) {
        /* So that a labelled file which takes the table's place is refused. */
        plan->request.target.auths.granted = NULL;
        plan->request.target.auths.lacks_grants = true;
    }
    reader_release(old);
    if (!is_unchanged)
        return fail(err, EACCES, "what you may see of this view has changed; open it again");
    if (plan->pipeline)
        return clearance_renew(plan, job, err);
    if ((rc = make_plan(stream, NULL, job, err)))
        return rc;
    plan = stream->plan; /* its columns were not known when it was opened */
    return plan->pipeline && plan->reads ? access_log_more(plan, plan->reads, job, err) : 0;
}

static int hand_over(struct buf *from, size_t len, struct buf *bytes, struct error *err)
{
    if (bytes->len == 0 && len == from->len && !from->failed) {
        struct buf emptied = *bytes;
        *bytes = *from;
        *from = emptied;
        return 0;
    }
    buf_add(bytes, from->data, len);
    buf_consume(from, len);
    return buf_check(bytes, err);
}

static struct budget *buffers_of(const struct stream *stream)
{
    return &share_of(stream)->buffers;
}

/* For what is ready, and for the portion before, which its reader may still hold. Only the portion
 * can be refused, since the rest depends on where a batch ended. */
static int charge(struct stream *stream, size_t portion, struct error *err)
{
    budget_give(buffers_of(stream), stream->charged);
    stream->charged = 0;
    if (!portion || budget_take(buffers_of(stream), MIN(portion, LARGEST_PORTION))) {
        budget_force(buffers_of(stream), stream->ready.len);
        stream->charged = stream->ready.len + MIN(portion, LARGEST_PORTION);
        return 0;
    }
    buf_free(&stream->ready);
    error_set(&stream->refusal, E2BIG, "too many streams wait to be read for --memory");
    return (*err = stream->refusal).code;
}

static int fail_idle(struct stream *stream, struct error *err)
{
    buf_free(&stream->ready);
    charge(stream, 0, err);
    return fail(err, EAGAIN, "no new rows yet");
}

static int read_unfiltered(struct outlet *outlet, struct job *job, struct buf *bytes,
                           struct error *err)
{
    struct stream *stream = CONTAINER_OF(outlet, struct stream, unfiltered);
    if (stream_follows(stream) && !stream->refusal.code)
        stream->refusal.code = keep_up(stream, job, &stream->refusal);
    struct plan *plan = stream->plan;
    if (!stream->refusal.code) /* a lost note may have told of rows that were left out */
        buf_check(&plan->notes, &stream->refusal);
    if (stream->refusal.code)
        return (*err = stream->refusal).code;
    if (!plan->pipeline)
        return fail_idle(stream, err);
    if (plan->head.len)
        return hand_over(&plan->head, plan->head.len, bytes, err);
    stream->hand_over_at = clock_now() + PATIENCE;
    int rc = make_ready(stream, job, err);
    if (stream->ready.len == 0 && buf_check(&plan->notes, err))
        return err->code;
    if (stream->ready.len == 0) /* else the pipeline gives its error again at a later call */
        return !rc && plan->pipeline->waits ? fail_idle(stream, err) : rc;
    size_t len = plan->hides ? MIN(stream->ready.len, stream->portion) : stream->ready.len;
    bool is_tight = buffers_of(stream)->used - stream->charged > buffers_of(stream)->limit / 4;
    stream->portion = MIN(4 * stream->portion, is_tight ? LARGEST_PORTION / 16 : LARGEST_PORTION);
    return charge(stream, len, err) ? error_code(err->code)
                                    : hand_over(&stream->ready, len, bytes, err);
}

static int add_program_pipes(struct stream *stream, struct error *err)
{
    const struct plan *plan = stream->plan;
    const struct query *query = &plan->request.target.query;
    struct program_pipe_setup setup = {plan->engine,
                                       plan->reader,
                                       query->explain ? NULL : plan->request.filters,
                                       &stream->unfiltered,
                                       stream->attributes,
                                       query->follow ? &stream->bell : NULL,
                                       !query->follow && !query->stream};
    stream->unfiltered.read = read_unfiltered;
    int rc = 0;
    for (; !rc && setup.call; setup.call = setup.call->next)
        rc = program_pipe_open(&stream->program_pipes, &setup, &setup.input, err);
    stream->outlet = rc ? NULL : setup.input;
    return rc;
}

int stream_pull(struct stream *stream, struct job *job, struct buf *bytes, struct error *err)
{
    int rc = stream->outlet ? 0 : add_program_pipes(stream, err);
    return rc ? rc : stream->outlet->read(stream->outlet, job, bytes, err);
}

int stream_read(struct stream *stream, struct job *job, struct buf *bytes, struct error *err)
{
    return input_errno(stream_pull(stream, job, bytes, err), err);
}

struct plan *stream_plan(const struct stream *stream)
{
    return stream->plan;
}

void stream_keep_attributes(struct stream *stream, struct buf *lines)
{
    stream->attributes = lines;
}

void stream_take_notes(struct stream *stream, struct buf *lines)
{
    buf_add(lines, stream->plan->notes.data, stream->plan->notes.len);
    stream->plan->notes.len = 0;
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    budget_give(buffers_of(stream), stream->charged);
    drop_backlog(stream);
    arena_free(&stream->program_pipes);
    plan_close(stream->plan);
    buf_free(&stream->ready);
    free(stream);
}
