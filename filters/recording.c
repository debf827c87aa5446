#include "filters/recording.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/util.h"
#include "labels/pool.h"

enum { MOST_RECORDINGS = 16, CHUNK_BYTES = 96 << 10, SHARE_OF_DISK = 8 };

/* With the mount's half minute between sweeps, a deleted source is forgotten within a minute. */
#define LIFETIME (20 * SECOND)
/* How much longer a run may be paused than it has been busy, before others stop waiting for it. */
#define PATIENCE (250 * MILLISECOND)
#define NAP (10 * MILLISECOND)

struct track {
    struct queue_chunk open;
    struct buf chunks; /* an array of struct queue_chunk */
};

struct recording {
    struct recordings *list;
    struct digest key;
    uid_t user;
    const struct job *job; /* that began it; only ever compared */
    bool is_urgent;
    atomic_bool is_busy;

    /* Until it is whole, these are its maker's alone. Then they never change. */
    struct share *share;
    struct label_pool *labels;
    struct spill *spill;
    struct buf notes;
    uint64_t charged;

    /* The list's lock guards these. */
    unsigned users;
    bool is_listed;
    int64_t expires; /* 0 until it is whole */
    TAILQ_ENTRY(recording) link;

    uint32_t track_count;
    struct track tracks[];
};

struct recordings {
    struct budget memory;
    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed;
    TAILQ_HEAD(, recording) by_age;
    unsigned count;
};

static const struct queue_chunk *chunk_at(const struct track *track, size_t number)
{
    const struct queue_chunk *chunks = (const void *)track->chunks.data;
    return number < track->chunks.len / sizeof *chunks ? &chunks[number] : NULL;
}

static void free_recording(struct recording *recording)
{
    for (uint32_t i = 0; i < recording->track_count; i++) {
        struct track *track = &recording->tracks[i];
        for (size_t number = 0; chunk_at(track, number); number++)
            free(chunk_at(track, number)->bytes.data);
        buf_free(&track->chunks);
        buf_free(&track->open.bytes);
    }
    budget_give(&recording->list->memory, recording->charged);
    budget_give(&recording->share->files, recording->spill != NULL);
    spill_close(recording->spill);
    label_pool_close(recording->labels);
    buf_free(&recording->notes);
    free(recording);
}

/* The lock is held. */
static void unlist(struct recording *recording)
{
    struct recordings *list = recording->list;
    TAILQ_REMOVE(&list->by_age, recording, link);
    list->count--;
    recording->is_listed = false;
    pthread_cond_broadcast(&list->changed);
    if (!recording->users)
        free_recording(recording);
}

/* The lock is held. Those that are whole go, if they expire by then or are too many. */
static void prune(struct recordings *list, int64_t until, unsigned most)
{
    for (struct recording *at = TAILQ_FIRST(&list->by_age), *next; at; at = next) {
        next = TAILQ_NEXT(at, link);
        if (at->expires && (at->expires <= until || list->count > most))
            unlist(at);
    }
}

int recordings_open(uint64_t memory, struct recordings **recordings, struct error *err)
{
    struct recordings *list = *recordings = malloc(sizeof *list);
    if (!list)
        return fail_memory(err);
    *list = (struct recordings){.memory.limit = memory,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&list->by_age);
    return 0;
}

void recordings_drop(struct recordings *list, bool is_all)
{
    pthread_mutex_lock(&list->lock);
    prune(list, clock_now(), is_all ? 0 : MOST_RECORDINGS);
    pthread_mutex_unlock(&list->lock);
}

void recordings_close(struct recordings *list)
{
    if (list)
        recordings_drop(list, true);
    free(list);
}

/* The lock is held. Labels are ids in the pool of the plan that made it, if that has one. */
static struct recording *find(struct recordings *list, const struct recording_setup *setup)
{
    prune(list, clock_now(), MOST_RECORDINGS);
    struct recording *at = TAILQ_FIRST(&list->by_age);
    while (at && !(digest_equal(&at->key, &setup->key) && at->user == setup->plan->reader->uid &&
                   !at->labels == !setup->plan->labels))
        at = TAILQ_NEXT(at, link);
    return at;
}

/* The lock is held. NULL if there is no room. */
static struct recording *begin(struct recordings *list, const struct recording_setup *setup,
                               const struct job *job)
{
    prune(list, 0, MOST_RECORDINGS - 1);
    struct recording *recording =
        list->count < MOST_RECORDINGS
            ? calloc(1, sizeof *recording + setup->outputs * sizeof(struct track))
            : NULL;
    if (!recording)
        return NULL;
    struct plan *plan = setup->plan;
    *recording = (struct recording){.list = list,
                                    .key = setup->key,
                                    .user = plan->reader->uid,
                                    .job = job,
                                    .is_urgent = job->deadline != 0,
                                    .share = engine_share(plan->engine, plan->reader->uid),
                                    .labels = label_pool_hold(plan->labels),
                                    .is_listed = true,
                                    .track_count = setup->outputs};
    TAILQ_INSERT_TAIL(&list->by_age, recording, link);
    list->count++;
    return recording;
}

static bool is_worth_waiting_for(const struct recording *found, const struct job *job)
{
    return found && !found->expires && found->job != job && (found->is_urgent || !job->deadline);
}

int recording_join(const struct recording_setup *setup, struct job *job,
                   struct recording **recording, bool *is_whole, struct error *err)
{
    struct recordings *list = setup->plan->engine->recordings;
    struct recording *found;
    bool has_left = false;
    int rc = 0;
    pthread_mutex_lock(&list->lock);
    for (int64_t patience = PATIENCE; is_worth_waiting_for(found = find(list, setup), job) &&
                                      patience > 0 && !(rc = job_check(job, err));) {
        if (!has_left)
            job_leave(job);
        has_left = true;
        patience += found->is_busy ? NAP : -NAP;
        const struct timespec until = timespec_of(clock_now() + NAP);
        pthread_cond_clockwait(&list->changed, &list->lock, CLOCK_MONOTONIC, &until);
    }
    *is_whole = found && found->expires;
    *recording = *is_whole ? found : found ? NULL : begin(list, setup, job);
    if (*recording)
        (*recording)->users++;
    pthread_mutex_unlock(&list->lock);
    if (has_left)
        job_enter(job);
    return rc;
}

void recording_leave(struct recording *recording)
{
    if (!recording)
        return;
    struct recordings *list = recording->list;
    pthread_mutex_lock(&list->lock);
    recording->users--;
    if (recording->is_listed && !recording->expires)
        unlist(recording);
    else if (!recording->is_listed && !recording->users)
        free_recording(recording);
    pthread_mutex_unlock(&list->lock);
}

void recording_set_busy(struct recording *recording, bool is_busy)
{
    recording->is_busy = is_busy;
}

static bool seal(struct recording *recording, struct track *track)
{
    struct queue_chunk chunk = track->open;
    const struct budget *disk = &recording->share->disk.budget;
    struct error ignored;
    if (!chunk.rows)
        return true;
    if (!buf_reserve(&track->chunks, sizeof chunk))
        return false;
    chunk.len = chunk.bytes.len;
    if (budget_take(&recording->list->memory, chunk.bytes.capacity)) {
        recording->charged += chunk.bytes.capacity;
        track->open.bytes = (struct buf){0};
    } else if (disk->used + chunk.len <= disk->limit / SHARE_OF_DISK &&
               !share_spill(recording->share, &recording->spill, &chunk.bytes, &chunk.offset,
                            &ignored)) {
        chunk.bytes = (struct buf){0};
    } else {
        return false;
    }
    track->open.bytes.len = track->open.rows = 0;
    buf_add(&track->chunks, &chunk, sizeof chunk);
    return true;
}

/* A row that a queue might refuse is left to a run of its own. */
bool recording_add(struct recording *recording, uint32_t output, const struct record_shape *shape,
                   const struct cell *cells, const label_id *labels, label_id row_label)
{
    struct track *track = &recording->tracks[output];
    const size_t size = record_size(shape, cells);
    if (size > MAX_ROW_BYTES ||
        (track->open.bytes.len + size > CHUNK_BYTES && !seal(recording, track)))
        return false;
    char *room = buf_reserve(&track->open.bytes, size);
    if (!room)
        return false;
    record_put(shape, cells, labels, row_label, room);
    track->open.bytes.len += size;
    track->open.rows++;
    return true;
}

void recording_add_notes(struct recording *recording, struct text notes)
{
    buf_add(&recording->notes, notes.data, notes.len);
}

void recording_finish(struct recording *recording)
{
    bool is_whole = !recording->notes.failed;
    for (uint32_t i = 0; is_whole && i < recording->track_count; i++) {
        is_whole = seal(recording, &recording->tracks[i]);
        buf_free(&recording->tracks[i].open.bytes);
    }
    pthread_mutex_lock(&recording->list->lock);
    recording->expires = is_whole ? clock_now() + LIFETIME : 0;
    pthread_cond_broadcast(&recording->list->changed);
    pthread_mutex_unlock(&recording->list->lock);
}

static int read_chunk(const struct recording *recording, const struct queue_chunk *chunk,
                      struct buf *bytes, struct error *err)
{
    char *room = buf_reserve(bytes, chunk->len);
    if (!room)
        return fail_memory(err);
    bytes->len += chunk->len;
    if (!chunk->bytes.data)
        return spill_read(recording->spill, chunk->offset, room, chunk->len, err);
    memcpy(room, chunk->bytes.data, chunk->len);
    return 0;
}

static label_id translate(const struct recording *recording, struct label_memo *memo, label_id id)
{
    return id < LABEL_FIRST ? id : label_memo_intern(memo, label_text(recording->labels, id));
}

static int add_relabelled(const struct recording *recording, const char *record, uint32_t rows,
                          struct label_pool *pool, struct queue *queue, struct error *err)
{
    struct arena scratch = {0};
    struct label_memo *memo = label_memo_new(pool, &scratch);
    struct cell *cells = ARENA_NEW(&scratch, struct cell, queue->shape.count);
    label_id *labels = ARENA_NEW(&scratch, label_id, queue->shape.count), row_label;
    int rc = memo && cells && labels ? 0 : fail_memory(err);
    for (uint32_t row = 0; !rc && row < rows; row++) {
        /* It needs memory only for a fault, and a process emits none. */
        record = record_get(&queue->shape, record, &scratch, cells, labels, &row_label);
        for (uint32_t c = 0; c < queue->shape.count; c++)
            labels[c] = translate(recording, memo, labels[c]);
        rc = queue_add(queue, cells, labels, translate(recording, memo, row_label), err);
    }
    arena_free(&scratch);
    return rc;
}

int recording_replay(const struct recording *recording, uint32_t output, size_t *position,
                     struct plan *plan, struct queue *queue, struct error *err)
{
    if (*position == 0 && recording->notes.len)
        buf_add(&plan->notes, recording->notes.data, recording->notes.len);
    const struct queue_chunk *chunk = chunk_at(&recording->tracks[output], (*position)++);
    if (!chunk)
        return 0;
    struct buf bytes = {0};
    int rc = read_chunk(recording, chunk, &bytes, err);
    if (!rc)
        rc = plan->labels
                 ? add_relabelled(recording, bytes.data, chunk->rows, plan->labels, queue, err)
                 : queue_add_records(queue, &bytes, chunk->rows, err);
    buf_free(&bytes);
    return rc;
}
