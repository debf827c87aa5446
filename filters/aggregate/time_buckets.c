/* All open buckets share one grouping. A round finishes it for those that have closed, and moves
 * the others to a new one, so narrow buckets cost no more than they do off-line.
 *
 * A batch gets its tickets on any thread, loses its late rows in turn, is grouped on any thread,
 * and then closes buckets in turn. Rows past an error may have been grouped, but only into buckets
 * that were still open there, and those are never written. */
#include "filters/aggregate/time_buckets.h"

#include "base/clock.h"
#include "base/util.h"

/* In a backlog, a closed bucket waits for company this many rows, or this long. */
enum { ROUND_ROWS = 64 << 10 };
#define ROUND_TIME (20 * MILLISECOND)
/* To move this many open groups is never worth putting off. */
enum { FEW_GROUPS = 4096 };
enum { NANOSECONDS = 1000000000 };

/* A ticket's cell points to it, and covers only `start`. */
struct bucket_ticket {
    int64_t start;  /* of the row's bucket */
    int64_t closes; /* the row closes the buckets that start before this */
};

struct left_out {
    uint64_t rows, noted;
};

struct time_buckets {
    struct producer producer;
    struct stage issue, admit, add, advance;
    struct plan *plan;
    struct pipeline *input;
    const struct group_layout *layout;
    struct timing timing;
    int64_t late;
    uint32_t slot; /* of the tickets */

    struct grouping *open;
    atomic_bool is_spoilt; /* `open` may have lost rows */
    /* Buckets that start before these: take no more rows; have all theirs; were handed over. */
    int64_t shut, complete, written;
    uint64_t round_rows;
    struct left_out too_late, timeless;
};

static struct bucket_ticket ticket_of(const struct time_buckets *buckets, struct moment time)
{
    const struct interval *width = &buckets->timing.width;
    int64_t start = moment_bucket(time, width).seconds;
    time.seconds -= buckets->late / NANOSECONDS + (time.nanoseconds < buckets->late % NANOSECONDS);
    return (struct bucket_ticket){
        start, time.seconds >= start ? start : moment_bucket(time, width).seconds};
}

static int make_tickets(const struct producer *producer, struct batch *batch, uint32_t slot,
                        struct column *column, struct error *err)
{
    (void)slot;
    const struct time_buckets *buckets = CONTAINER_OF(producer, struct time_buckets, producer);
    const struct timing *timing = &buckets->timing;
    struct moment *times = batch_array(batch, sizeof *times);
    struct bucket_ticket *tickets = arena_alloc(batch->arena, batch->count * sizeof *tickets);
    if (!times || !tickets)
        return fail_memory(err);
    const struct column *keys;
    int rc = batch_column(batch, timing->slot, &keys, err);
    if (!rc && timing->call)
        rc = expr_bucket_times(timing->call, batch, times, err);
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        uint32_t row = batch->rows[i];
        struct cell key = keys->cells[row];
        column->cells[row] = cell_fault(key) ? key : EMPTY_CELL;
        if (cell_fault(key) || cell_is_null(key) ||
            (!timing->call && !moment_read_iso(cell_text(key), &times[row])))
            continue;
        tickets[i] = ticket_of(buckets, times[row]);
        column->cells[row] = (struct cell){(const char *)&tickets[i], sizeof tickets[i].start, 0};
    }
    return rc;
}

static const struct bucket_ticket *ticket_in(struct cell cell)
{
    return (const void *)cell.text;
}

static int issue_tickets(struct stage *stage, struct task *task, struct error *err)
{
    const struct group_layout *layout = CONTAINER_OF(stage, struct time_buckets, issue)->layout;
    return grouping_prepare(layout, &task->batch, err); /* the tickets are its last key */
}

static int admit_rows(struct stage *stage, struct task *task, struct error *err)
{
    (void)err;
    struct time_buckets *buckets = CONTAINER_OF(stage, struct time_buckets, admit);
    struct batch *batch = &task->batch;
    const struct cell *cells = batch->columns[buckets->slot].cells;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        struct cell cell = cells[batch->rows[i]];
        const struct fault *fault = cell_fault(cell);
        if (fault && !(buckets->layout->bad_is_null && fault_is_bad_cell(fault))) {
            task_fault(task, i, fault);
        } else if (fault || !cell.len) {
            buckets->timeless.rows++;
        } else if (ticket_in(cell)->start < buckets->shut) {
            buckets->too_late.rows++;
        } else {
            buckets->shut = MAX(buckets->shut, ticket_in(cell)->closes);
            batch->rows[kept++] = batch->rows[i];
        }
    }
    batch->count = kept;
    return 0;
}

static int add_rows(struct stage *stage, struct task *task, struct error *err)
{
    struct time_buckets *buckets = CONTAINER_OF(stage, struct time_buckets, add);
    int rc = grouping_add(buckets->open, task, err);
    if (rc)
        buckets->is_spoilt = true;
    return rc;
}

static int advance(struct stage *stage, struct task *task, struct error *err)
{
    (void)err;
    struct time_buckets *buckets = CONTAINER_OF(stage, struct time_buckets, advance);
    const struct batch *batch = &task->batch;
    const struct cell *cells = batch->columns[buckets->slot].cells;
    for (uint32_t i = 0; i < batch->count; i++)
        buckets->complete = MAX(buckets->complete, ticket_in(cells[batch->rows[i]])->closes);
    buckets->round_rows += batch->count;
    /* A round moves all that stays open, so it waits for enough rows to pay for that. */
    if (buckets->complete == buckets->written ||
        buckets->round_rows + FEW_GROUPS < grouping_inherited(buckets->open))
        return 0;
    if (buckets->round_rows >= ROUND_ROWS)
        buckets->input->pause_at = 1;
    else if (!buckets->input->pause_at)
        buckets->input->pause_at = clock_now() + ROUND_TIME;
    return 0;
}

static void note(struct plan *plan, struct left_out *left_out, const char *one, const char *many,
                 const char *advice)
{
    unsigned long long all = left_out->rows, more = all - left_out->noted;
    if (more)
        buf_printf(&plan->notes, "%llu %s left out (%llu so far)%s\n", more, more == 1 ? one : many,
                   all, advice);
    left_out->noted = all;
}

static int open_grouping(struct time_buckets *buckets, struct job *job, struct error *err)
{
    struct share *share = engine_share(buckets->plan->engine, job->user);
    return grouping_open(buckets->layout, &share->disk, job->memory, &buckets->open, err);
}

static int end_round(struct time_buckets *buckets, struct job *job, struct grouping **closed,
                     struct error *err)
{
    *closed = buckets->open;
    buckets->written = buckets->complete;
    buckets->round_rows = 0;
    int rc = open_grouping(buckets, job, err);
    return rc ? rc : grouping_finish(*closed, buckets->written, buckets->open, job, err);
}

int time_buckets_next(struct time_buckets *buckets, struct job *job, struct grouping **closed,
                      enum supply *supply, struct error *err)
{
    struct pipeline *input = buckets->input;
    int rc = buckets->open ? 0 : open_grouping(buckets, job, err);
    while (!rc) {
        rc = pipeline_run(input, job, err);
        note(buckets->plan, &buckets->too_late, "row came too late for its bucket and is",
             "rows came too late for their bucket and are", "; see late=");
        note(buckets->plan, &buckets->timeless, "row has no time for a bucket and is",
             "rows have no time for a bucket and are", "");
        if (!rc && input->ended)
            buckets->complete = INT64_MAX;
        if (buckets->complete > buckets->written && !buckets->is_spoilt) {
            *supply = SUPPLY_READY; /* the input will give its error again */
            return end_round(buckets, job, closed, err);
        }
        if (input->ended || input->waits)
            break;
    }
    *supply = input->ended ? SUPPLY_ENDED : SUPPLY_WAIT;
    return rc;
}

static void close_time_buckets(void *buckets)
{
    grouping_close(((struct time_buckets *)buckets)->open);
}

int time_buckets_add(struct plan *plan, struct pipeline *input, const struct group_layout *layout,
                     const struct timing *timing, struct time_buckets **added, uint32_t *slot,
                     struct error *err)
{
    struct time_buckets *buckets = *added = ARENA_NEW(&plan->arena, struct time_buckets, 1);
    if (!buckets)
        return fail_memory(err);
    *buckets =
        (struct time_buckets){.producer.make = make_tickets, /* no fault gets past admit_rows() */
                              .issue.run = issue_tickets,
                              .admit = {.run = admit_rows, .ordered = true},
                              .add.run = add_rows,
                              .advance = {.run = advance, .ordered = true},
                              .plan = plan,
                              .input = input,
                              .layout = layout,
                              .timing = *timing,
                              .late = plan->target->late,
                              .shut = INT64_MIN,
                              .complete = INT64_MIN,
                              .written = INT64_MIN};
    pipeline_add_stage(input, &buckets->issue);
    pipeline_add_stage(input, &buckets->admit);
    pipeline_add_stage(input, &buckets->add);
    pipeline_add_stage(input, &buckets->advance);
    int rc = pipeline_add_slot(input, &buckets->producer, &buckets->slot, err);
    *slot = buckets->slot;
    return rc ? rc : arena_defer(&plan->arena, close_time_buckets, buckets, err);
}
