/* All open buckets share one grouping. A round finishes it for those that have closed, and moves
 * the others to a new one, so narrow buckets cost no more than they do off-line.
 *
 * A batch gets its tickets on any thread, loses its late rows in turn, is grouped on any thread,
 * and then closes buckets in turn. Rows past an error may have been grouped, but only into buckets
 * that were still open there, and those are never written. */
#include "filters/group/windows.h"

#include "base/clock.h"
#include "base/util.h"

/* In a backlog, a closed bucket waits for company this many rows, or this long. */
enum { ROUND_ROWS = 64 << 10 };
#define ROUND_TIME (20 * MILLISECOND)
/* To move this many open groups is never worth putting off. */
enum { FEW_GROUPS = 4096 };
enum { NANOSECONDS = 1000000000 };

/* A ticket's cell points to it, and covers only `start`. */
struct ticket {
    int64_t start;  /* of the row's bucket */
    int64_t closes; /* the row closes the buckets that start before this */
};

struct left_out {
    uint64_t rows, noted;
};

struct windows {
    struct maker maker;
    struct stage issue, admit, add, advance;
    struct plan *plan;
    struct flow *input;
    const struct layout *layout;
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

static struct ticket ticket_of(const struct windows *windows, struct moment time)
{
    const struct interval *width = &windows->timing.width;
    int64_t start = moment_bucket(time, width).seconds;
    time.seconds -= windows->late / NANOSECONDS + (time.nanoseconds < windows->late % NANOSECONDS);
    return (struct ticket){start,
                           time.seconds >= start ? start : moment_bucket(time, width).seconds};
}

static int make_tickets(const struct maker *maker, struct batch *batch, uint32_t slot,
                        struct column *column, struct error *err)
{
    (void)slot;
    const struct windows *windows = CONTAINER_OF(maker, struct windows, maker);
    const struct timing *timing = &windows->timing;
    struct moment *times = arena_alloc(batch->arena, batch->size * sizeof *times);
    struct ticket *tickets = arena_alloc(batch->arena, batch->count * sizeof *tickets);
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
        tickets[i] = ticket_of(windows, times[row]);
        column->cells[row] = (struct cell){(const char *)&tickets[i], sizeof tickets[i].start, 0};
    }
    return rc;
}

static const struct ticket *ticket_in(struct cell cell)
{
    return (const void *)cell.text;
}

static int issue_tickets(struct stage *stage, struct pass *pass, struct error *err)
{
    const struct column *tickets;
    return batch_column(&pass->batch, CONTAINER_OF(stage, struct windows, issue)->slot, &tickets,
                        err);
}

static int admit_rows(struct stage *stage, struct pass *pass, struct error *err)
{
    (void)err;
    struct windows *windows = CONTAINER_OF(stage, struct windows, admit);
    struct batch *batch = &pass->batch;
    const struct cell *cells = batch->columns[windows->slot].cells;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        struct cell cell = cells[batch->rows[i]];
        const struct fault *fault = cell_fault(cell);
        if (fault && !(windows->layout->bad_is_null && fault_is_bad_cell(fault))) {
            pass_fault(pass, i, fault);
        } else if (fault || !cell.len) {
            windows->timeless.rows++;
        } else if (ticket_in(cell)->start < windows->shut) {
            windows->too_late.rows++;
        } else {
            windows->shut = MAX(windows->shut, ticket_in(cell)->closes);
            batch->rows[kept++] = batch->rows[i];
        }
    }
    batch->count = kept;
    return 0;
}

static int add_rows(struct stage *stage, struct pass *pass, struct error *err)
{
    struct windows *windows = CONTAINER_OF(stage, struct windows, add);
    int rc = grouping_add(windows->open, pass, err);
    if (rc)
        windows->is_spoilt = true;
    return rc;
}

static int advance(struct stage *stage, struct pass *pass, struct error *err)
{
    (void)err;
    struct windows *windows = CONTAINER_OF(stage, struct windows, advance);
    const struct batch *batch = &pass->batch;
    const struct cell *cells = batch->columns[windows->slot].cells;
    for (uint32_t i = 0; i < batch->count; i++)
        windows->complete = MAX(windows->complete, ticket_in(cells[batch->rows[i]])->closes);
    windows->round_rows += batch->count;
    /* A round moves all that stays open, so it waits for enough rows to pay for that. */
    if (windows->complete == windows->written ||
        windows->round_rows + FEW_GROUPS < grouping_inherited(windows->open))
        return 0;
    if (windows->round_rows >= ROUND_ROWS)
        windows->input->pause_at = 1;
    else if (!windows->input->pause_at)
        windows->input->pause_at = clock_now() + ROUND_TIME;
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

static void add_notes(struct windows *windows)
{
    note(windows->plan, &windows->too_late, "row came too late for its bucket and is",
         "rows came too late for their bucket and are", "; see late=");
    note(windows->plan, &windows->timeless, "row has no time for a bucket and is",
         "rows have no time for a bucket and are", "");
}

static int open_grouping(struct windows *windows, struct job *job, struct error *err)
{
    struct share *share = engine_share(windows->plan->engine, job->user);
    return grouping_open(windows->layout, &share->disk, job->memory, &windows->open, err);
}

static int end_round(struct windows *windows, struct job *job, struct grouping **closed,
                     struct error *err)
{
    *closed = windows->open;
    windows->written = windows->complete;
    windows->round_rows = 0;
    int rc = open_grouping(windows, job, err);
    return rc ? rc : grouping_finish_before(*closed, windows->written, windows->open, job, err);
}

int windows_next(struct windows *windows, struct job *job, struct grouping **closed,
                 enum supply *supply, struct error *err)
{
    struct flow *input = windows->input;
    int rc = windows->open ? 0 : open_grouping(windows, job, err);
    while (!rc) {
        rc = flow_run(input, job, err);
        add_notes(windows);
        if (!rc && input->ended)
            windows->complete = INT64_MAX;
        if (windows->complete > windows->written && !windows->is_spoilt) {
            *supply = SUPPLY_READY; /* the input will give its error again */
            return end_round(windows, job, closed, err);
        }
        if (input->ended || input->waits)
            break;
    }
    *supply = input->ended ? SUPPLY_ENDED : SUPPLY_WAIT;
    return rc;
}

static void close_windows(void *windows)
{
    grouping_close(((struct windows *)windows)->open);
}

int windows_add(struct plan *plan, struct flow *input, const struct layout *layout,
                const struct timing *timing, struct windows **added, uint32_t *slot,
                struct error *err)
{
    struct windows *windows = *added = ARENA_NEW(&plan->arena, struct windows, 1);
    if (!windows)
        return fail_memory(err);
    *windows = (struct windows){.maker.make = make_tickets, /* no fault gets past admit_rows() */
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
    int rc = flow_add_slot(input, &windows->maker, &windows->slot, err);
    *slot = windows->slot;
    return rc ? rc : arena_defer(&plan->arena, close_windows, windows, err);
}

void windows_attach(struct windows *windows)
{
    flow_add_stage(windows->input, &windows->issue);
    flow_add_stage(windows->input, &windows->admit);
    flow_add_stage(windows->input, &windows->add);
    flow_add_stage(windows->input, &windows->advance);
}
