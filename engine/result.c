/* A view's bytes, as a piece for each batch. A piece is kept in memory while the budget allows.
 * After that only its length and its place are kept, and it is made again when it is read; or, if
 * the pipeline cannot do that, it goes to a spill file. */
#include "engine/result.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <xxhash.h>

#include "base/util.h"
#include "engine/stream.h"
#include "gate/scan.h"
#include "index/origin.h"
#include "query/identity.h"

enum {
    /* A plain view is made at once up to this size; a larger one only as it is read. */
    SMALL_VIEW = 4 << 20,
    /* Reads and pieces have different borders, so the last few that were made again are kept. */
    RECENT_PIECES = 4,
    LARGEST_RECENT = 1 << 20,
    COSTLY_PIECE = 4 << 20,
    LEAST_PIECE = 256 << 10,
};

struct result_piece {
    uint64_t end; /* the offset after it */
    char *bytes;  /* or NULL */
    uint64_t spilled_at;
    struct place place;
};

struct result {
    atomic_uint references;
    struct share *share;
    struct view_identity identity;
    char *notes;
    struct audit_reads *reads;
    struct buf pieces;
    uint64_t size, memory;
    struct stage sink;
    struct plan *plan; /* while there is a piece to make */
    bool replays;
    struct spill *spill;
    struct buf origin;            /* only if it keeps files open */
    atomic_size_t scratch_lately; /* that making a piece again has needed */

    pthread_mutex_t lock; /* guards the two below */
    struct recent_piece {
        const struct result_piece *piece;
        struct buf bytes;
    } recent[RECENT_PIECES];
    unsigned next_recent;
};

static struct result_piece *pieces_of(const struct result *result)
{
    return (struct result_piece *)result->pieces.data;
}

static size_t piece_count(const struct result *result)
{
    return result->pieces.len / sizeof(struct result_piece);
}

static uint64_t start_of(const struct result *result, const struct result_piece *piece)
{
    return piece == pieces_of(result) ? 0 : piece[-1].end;
}

static int add_piece(struct result *result, struct result_piece piece, size_t len,
                     struct error *err)
{
    piece.end = result->size += len;
    buf_add(&result->pieces, &piece, sizeof piece);
    if (result->pieces.failed)
        free(piece.bytes);
    return buf_check(&result->pieces, err);
}

/* One result leaves half of the budget to the others. */
static bool take_memory(struct result *result, size_t len)
{
    struct budget *budget = &result->share->memory;
    if (result->memory + len > budget->limit / 2 || !budget_take(budget, len))
        return false;
    result->memory += len;
    return true;
}

/* Many reads of a long piece come at once, and each would make it again. So it is spilled while the
 * disk has plenty of room, and always if it is too long to be kept between reads. */
static bool is_worth_replaying(const struct result *result, size_t len)
{
    const struct budget *disk = &result->share->disk.budget;
    return len <= COSTLY_PIECE ||
           (len <= result->share->buffers.limit / 2 && disk->used + len > disk->limit / 4);
}

/* `place` is NULL for bytes that cannot be made again. */
static int keep(struct result *result, struct buf *bytes, const struct place *place,
                struct error *err)
{
    struct result_piece piece = {0};
    size_t len = bytes->len;
    if (len == 0)
        return 0;
    if (take_memory(result, len + sizeof piece)) {
        if (!(piece.bytes = realloc(bytes->data, len)))
            return fail_memory(err);
        *bytes = (struct buf){0};
    } else if (place && is_worth_replaying(result, len)) {
        piece.place = *place;
        piece.spilled_at = UINT64_MAX;
        result->replays = true;
    } else {
        int rc = share_spill(result->share, &result->spill, bytes, &piece.spilled_at, err);
        if (rc)
            return rc;
    }
    return add_piece(result, piece, len, err);
}

static int keep_output(struct stage *stage, struct task *task, struct error *err)
{
    struct result *result = CONTAINER_OF(stage, struct result, sink);
    return keep(result, &task->output, result->plan->pipeline->replays ? &task->place : NULL, err);
}

uint64_t result_verbatim_size(const struct plan *plan)
{
    uint64_t size = plan->head.len;
    struct verbatim_piece piece;
    for (uint64_t number = 0; verbatim_piece(plan->verbatim, number, &piece); number++)
        size += piece.bytes;
    return size;
}

/* A block of short rows can be too much for one batch once they are padded. */
static bool is_worth_putting_off(const struct plan *plan)
{
    const struct table *table = plan->verbatim;
    if (!table || !plan->pipeline->replays)
        return false;
    struct verbatim_piece piece;
    for (uint64_t number = 0; verbatim_piece(table, number, &piece); number++)
        if (piece.bytes > (piece.is_padded ? LARGEST_RECENT : COSTLY_PIECE))
            return false;
    return result_verbatim_size(plan) > SMALL_VIEW;
}

static int put_off(struct result *result, const struct table *table, struct error *err)
{
    int rc = 0;
    result->replays = true;
    struct verbatim_piece known;
    for (uint64_t number = 0; !rc && verbatim_piece(table, number, &known); number++) {
        struct place place = {known.ticket.number, known.ticket.first, .count = known.ticket.count};
        struct result_piece piece = {.spilled_at = UINT64_MAX, .place = place};
        if (known.bytes)
            rc = add_piece(result, piece, known.bytes, err);
    }
    return rc;
}

/* `*is_done` unless the source cannot tell the sizes of its pieces, or they are small. */
static int put_off_measured(struct result *result, struct job *job, bool *is_done,
                            struct error *err)
{
    const struct pipeline *pipeline = result->plan->pipeline;
    const uint64_t *sizes;
    uint64_t count = 0, size = 0;
    int rc = pipeline->source->measure && !pipeline->ended
                 ? pipeline->source->measure(pipeline->source, job, &sizes, &count, err)
                 : 0;
    for (uint64_t i = 0; !rc && i < count; i++)
        size += sizes[i];
    result->replays = *is_done = size > SMALL_VIEW;
    for (uint64_t i = 0; !rc && *is_done && i < count; i++)
        rc = add_piece(result, (struct result_piece){.spilled_at = UINT64_MAX, .place.block = i},
                       sizes[i], err);
    return rc;
}

/* Only at the end, since a folder's members are opened as they are read. */
static int describe(struct result *result, struct plan *plan, struct error *err)
{
    if (!(result->notes = strdup(buf_string(&plan->notes))) || plan->notes.failed)
        return fail_memory(err);
    /* A line needs them even if there is no room; asking for it makes cached results give way. */
    if ((result->reads = audit_reads_hold(plan->reads)))
        take_memory(result, result->reads->fields.capacity);
    if (result->spill || result->replays)
        origin_add_target(plan->engine->site, &plan->request.target, &result->origin);
    if (result->origin.failed)
        return fail_memory(err);
    return request_identify(&plan->request, &result->identity, err);
}

static int fill(struct result *result, struct job *job, struct error *err)
{
    struct plan *plan = result->plan;
    bool later = is_worth_putting_off(plan);
    int rc = keep(result, &plan->head, NULL, err);
    if (rc)
        return rc;
    pipeline_add_stage(plan->pipeline, &result->sink);
    rc = later ? put_off(result, plan->verbatim, err) : put_off_measured(result, job, &later, err);
    if (rc || (!later && (rc = pipeline_run(plan->pipeline, job, err))))
        return rc;
    if ((rc = describe(result, plan, err)))
        return rc;
    if (!result->replays) {
        plan_close(plan);
        result->plan = NULL;
    }
    return 0;
}

static void result_free(struct result *result)
{
    for (size_t i = 0; i < piece_count(result); i++)
        free(pieces_of(result)[i].bytes);
    for (size_t i = 0; i < RECENT_PIECES; i++) {
        budget_give(&result->share->buffers, result->recent[i].bytes.len);
        buf_free(&result->recent[i].bytes);
    }
    budget_give(&result->share->memory, result->memory);
    budget_give(&result->share->files, result->spill != NULL);
    spill_close(result->spill);
    plan_close(result->plan);
    buf_free(&result->pieces);
    buf_free(&result->origin);
    audit_reads_release(result->reads);
    free(result->notes);
    free(result);
}

int result_make(struct plan *plan, struct job *job, struct result **made, struct error *err)
{
    struct result *result = malloc(sizeof *result);
    if (!result) {
        plan_close(plan);
        return fail_memory(err);
    }
    *result = (struct result){.references = 1,
                              .share = engine_share(plan->engine, job->user),
                              .sink = {.run = keep_output, .ordered = true},
                              .plan = plan,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    int rc = fill(result, job, err);
    if (rc)
        result_free(result);
    else
        *made = result;
    return rc;
}

/* A filter's writes come in any sizes, so they are gathered into pieces. */
static int drain(struct result *result, struct stream *stream, struct job *job, struct error *err)
{
    XXH3_state_t *checksum = XXH3_createState();
    struct buf bytes = {0};
    int rc = checksum && XXH3_64bits_reset(checksum) == XXH_OK ? 0 : fail_memory(err);
    for (bool has_ended = false; !rc && !has_ended;) {
        size_t had = bytes.len;
        rc = stream_pull(stream, job, &bytes, err);
        has_ended = bytes.len == had;
        if (!rc && bytes.len && (has_ended || bytes.len >= LEAST_PIECE)) {
            XXH3_64bits_update(checksum, bytes.data, bytes.len);
            rc = keep(result, &bytes, NULL, err);
            bytes.len = 0;
        }
    }
    if (!rc && !(rc = describe(result, stream_plan(stream), err)))
        result->identity.edition = XXH3_64bits_digest(checksum) | 1;
    XXH3_freeState(checksum);
    buf_free(&bytes);
    return rc;
}

int result_of_stream(struct stream *stream, struct job *job, struct result **made,
                     struct error *err)
{
    struct result *result = malloc(sizeof *result);
    if (result)
        *result = (struct result){.references = 1,
                                  .share = engine_share(stream_plan(stream)->engine, job->user),
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    int rc = result ? drain(result, stream, job, err) : fail_memory(err);
    stream_close(stream);
    if (!rc)
        *made = result;
    else if (result)
        result_free(result);
    return rc;
}

struct result *result_hold(struct result *result)
{
    result->references++;
    return result;
}

void result_release(struct result *result)
{
    if (result && --result->references == 0)
        result_free(result);
}

const struct view_identity *result_identity(const struct result *result)
{
    return &result->identity;
}

uint64_t result_size(const struct result *result)
{
    return result->size;
}

const char *result_notes(const struct result *result)
{
    return result->notes;
}

struct audit_reads *result_reads(const struct result *result)
{
    return result->reads;
}

struct result_cost result_cost(const struct result *result)
{
    return (struct result_cost){result->share, result->memory,
                                (result->spill ? spill_size(result->spill) : 0) +
                                    (result->plan ? result->plan->spilled : 0),
                                result->spill || result->plan};
}

bool result_is_outdated(const struct result *result)
{
    return !origin_stands((struct text){result->origin.data, result->origin.len});
}

static const struct result_piece *piece_at(const struct result *result, uint64_t offset)
{
    size_t low = 0, high = piece_count(result);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (pieces_of(result)[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return pieces_of(result) + low;
}

size_t result_peek(const struct result *result, uint64_t offset, size_t len, struct iovec *parts,
                   size_t max)
{
    size_t count = 0;
    for (const struct result_piece *piece = len ? piece_at(result, offset) : NULL; len; piece++) {
        if (!piece->bytes || count == max)
            return 0;
        size_t taken = MIN(len, piece->end - offset);
        parts[count++] = (struct iovec){piece->bytes + (offset - start_of(result, piece)), taken};
        offset += taken;
        len -= taken;
    }
    return count;
}

static bool copy_recent(struct result *result, const struct result_piece *piece, size_t at,
                        size_t len, char *bytes)
{
    bool found = false;
    pthread_mutex_lock(&result->lock);
    for (size_t i = 0; !found && i < RECENT_PIECES; i++)
        if ((found = result->recent[i].piece == piece))
            memcpy(bytes, result->recent[i].bytes.data + at, len);
    pthread_mutex_unlock(&result->lock);
    return found;
}

/* Takes the bytes if there is room. Only a piece that serves many reads gets the last of that. */
static void keep_recent(struct result *result, const struct result_piece *piece, struct buf *bytes)
{
    struct budget *buffers = &result->share->buffers;
    pthread_mutex_lock(&result->lock);
    /* Long pieces all have the same place. */
    size_t number = bytes->len > LARGEST_RECENT ? 0 : result->next_recent++ % RECENT_PIECES;
    struct recent_piece *recent = &result->recent[number];
    budget_give(buffers, recent->bytes.len);
    buf_free(&recent->bytes);
    *recent = (struct recent_piece){0};
    if ((bytes->len > COSTLY_PIECE || buffers->used <= buffers->limit / 2) &&
        budget_take(buffers, bytes->len)) {
        *recent = (struct recent_piece){piece, *bytes};
        *bytes = (struct buf){0};
    }
    pthread_mutex_unlock(&result->lock);
}

static int replay(struct result *result, const struct result_piece *piece, struct batch batch,
                  size_t at, size_t len, char *bytes, struct error *err)
{
    size_t whole = piece->end - start_of(result, piece);
    if (len < whole && copy_recent(result, piece, at, len, bytes))
        return 0;
    struct task task = {.batch = batch, .place = piece->place};
    int rc = job_check(batch.job, err);
    /* Many reads come at once. Those that must wait for room do so before they hold any. */
    arena_expect(batch.arena, result->scratch_lately);
    if (!rc)
        rc = pipeline_replay(result->plan->pipeline, &task, err);
    result->scratch_lately = batch.arena->size;
    if (rc == SOURCE_CHANGED || (!rc && task.output.len != whole))
        rc = fail(err, EIO, "the source was rewritten after this view was opened");
    if (!rc)
        memcpy(bytes, task.output.data + at, len);
    if (!rc && len < whole)
        keep_recent(result, piece, &task.output);
    buf_free(&task.output);
    return rc;
}

int result_read(struct result *result, struct job *job, uint64_t offset, size_t len, char *bytes,
                struct error *err)
{
    struct arena scratch = job_scratch(job);
    int rc = 0;
    for (const struct result_piece *piece = len ? piece_at(result, offset) : NULL; !rc && len;
         piece++) {
        size_t at = offset - start_of(result, piece), taken = MIN(len, piece->end - offset);
        if (piece->bytes)
            memcpy(bytes, piece->bytes + at, taken);
        else if (piece->spilled_at != UINT64_MAX)
            rc = spill_read(result->spill, piece->spilled_at + at, bytes, taken, err);
        else
            rc = replay(result, piece, (struct batch){.job = job, .arena = &scratch}, at, taken,
                        bytes, err);
        arena_reset(&scratch);
        bytes += taken;
        offset += taken;
        len -= taken;
    }
    arena_free(&scratch);
    return input_errno(rc, err);
}
