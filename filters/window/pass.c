#include "filters/window/pass.h"

#include "base/util.h"
#include "filters/record.h"
#include "filters/sort/sort.h"

static const struct record_shape ONE_CELL = {1, NULL, true};

struct labelled_cell {
    struct cell cell; /* it has no text if memory is out */
    label_id label;
};

/* One batch's walk. */
struct window_walk {
    struct window_pass *pass;
    struct task row; /* the task, with just the present row selected */
    uint32_t number;
    label_id own; /* of the row and its keys */
    bool is_new;  /* it begins a partition */
    struct workspace space;
};

static void hold(struct window_call *call, struct buf *held, struct labelled_cell value)
{
    const size_t size = record_size(&ONE_CELL, &value.cell), before = held->capacity;
    held->len = 0;
    if (buf_reserve(held, size))
        held->len =
            (size_t)(record_put(&ONE_CELL, &value.cell, &value.label, 0, held->data) - held->data);
    call->held_bytes += held->capacity - before;
}

static struct labelled_cell recall(const struct buf *held, struct arena *arena)
{
    struct labelled_cell value = {0};
    const char *copy = held->failed ? NULL : arena_copy(arena, held->data, held->len);
    if (copy && !record_get(&ONE_CELL, copy, arena, &value.cell, &value.label, &(label_id){0}))
        value.cell.text = NULL;
    return value;
}

static struct labelled_cell argument_of(const struct window_walk *walk,
                                        const struct window_call *call)
{
    const struct column *column = &walk->row.batch.columns[call->argument];
    return (struct labelled_cell){column->cells[walk->number], column_label(column, walk->number)};
}

static struct labelled_cell count_value(const struct window_walk *walk, uint64_t count)
{
    char room[SHORT_TEXT_SIZE], *end = room + sizeof room,
                                *start = numbers_write((int64_t)count, 0, '.', end);
    const uint32_t len = (uint32_t)(end - start);
    return (struct labelled_cell){
        {arena_copy(walk->row.batch.arena, start, len), len, CELL_BARE | CELL_NUMBER},
        walk->pass->passed};
}

/* Of the rows from `distance` before this one up to it, which all decide what cell is that far
 * back. Rows go in runs of `distance`: `label` is of this run so far, and `tails[i]` of the last
 * run from its row i on, until this run's row i takes the place. */
static label_id label_of_stretch(const struct window_walk *walk, struct window_call *call)
{
    struct labeller *labeller = walk->row.batch.labeller;
    const uint64_t at = (walk->pass->row_number - 1) % call->distance;
    const bool reaches = walk->pass->row_number > call->distance;
    for (uint32_t i = call->distance - 1; reaches && !at && i; i--)
        call->tails[i - 1] = labels_join(labeller, call->tails[i - 1], call->tails[i]);
    call->label = at ? labels_join(labeller, call->label, walk->own) : walk->own;
    const label_id label =
        reaches ? labels_join(labeller, call->tails[at], call->label) : walk->own;
    call->tails[at] = walk->own;
    return label;
}

static struct labelled_cell value_behind(const struct window_walk *walk, struct window_call *call)
{
    struct buf *held = &call->held[walk->pass->row_number % call->distance];
    struct labelled_cell value = {EMPTY_CELL, 0}, own = argument_of(walk, call);
    if (walk->pass->row_number > call->distance)
        value = recall(held, walk->row.batch.arena);
    if (walk->row.batch.labeller)
        value.label =
            labels_join(walk->row.batch.labeller, value.label, label_of_stretch(walk, call));
    hold(call, held, own);
    return value;
}

/* An unchanged value is not copied again, so a long one costs a batch only its own size. */
static struct labelled_cell value_so_far(struct window_call *call, struct cell previous,
                                         struct arena *arena)
{
    char room[NUMBER_TEXT_SIZE];
    struct cell cell = running_value(&call->running, room, arena);
    if (cell.text && !cell_fault(cell))
        cell.text = previous.text && !cell_fault(previous) &&
                            text_equal(cell_text(cell), cell_text(previous))
                        ? previous.text
                        : arena_copy(arena, cell.text, cell.len);
    return (struct labelled_cell){cell, call->label};
}

static void add_to_running(struct window_walk *walk, struct window_call *call)
{
    struct labeller *labeller = walk->row.batch.labeller;
    if (walk->is_new) {
        running_reset(&call->running);
        call->label = 0;
    }
    call->label = labels_join(labeller, call->label, walk->own);
    if (call->argument != NO_SLOT)
        call->label = labels_join(labeller, call->label, argument_of(walk, call).label);
    running_add(&call->running, &walk->row, &walk->space);
}

/* `held[0]` has the partition's value, and `held[1]` what the row before carried. */
static struct labelled_cell value_spread(const struct window_walk *walk, struct window_call *call,
                                         struct labelled_cell previous)
{
    struct arena *arena = walk->row.batch.arena;
    if (!walk->pass->has_begun) {
        const struct labelled_cell last = value_so_far(call->closing, EMPTY_CELL, arena);
        if (!last.cell.text)
            return last;
        hold(call, &call->held[1], last);
    }
    if (walk->is_new) {
        const struct buf spare = call->held[0];
        call->held[0] = call->held[1];
        call->held[1] = spare;
    }
    hold(call, &call->held[1], argument_of(walk, call));
    return walk->is_new || !previous.cell.text ? recall(&call->held[0], arena) : previous;
}

/* `previous` is the call's value in the batch's row before; else it has no text. */
static struct labelled_cell value_of_call(struct window_walk *walk, struct window_call *call,
                                          struct labelled_cell previous)
{
    const struct window_pass *pass = walk->pass;
    struct labelled_cell value = {EMPTY_CELL, 0};
    switch (call->kind) {
    case CALL_BEHIND:
        return value_behind(walk, call);
    case CALL_SPREAD:
        return value_spread(walk, call, previous);
    case CALL_RUNNING:
        add_to_running(walk, call);
        return value_so_far(call, previous.cell, walk->row.batch.arena);
    case CALL_CLOSING:
        if (walk->is_new && pass->has_begun)
            value = value_so_far(call, EMPTY_CELL, walk->row.batch.arena);
        add_to_running(walk, call);
        return value;
    default:
        return count_value(walk, call->kind == CALL_RANK         ? pass->rank
                                 : call->kind == CALL_DENSE_RANK ? pass->dense_rank
                                                                 : pass->row_number);
    }
}

/* Whether the text is other than the last, which it then becomes. */
static bool has_changed(struct buf *last, struct text text)
{
    if (last->len == text.len && (!text.len || memcmp(last->data, text.data, text.len) == 0))
        return false;
    last->len = 0;
    buf_add(last, text.data, text.len);
    return true;
}

static void place_row(struct window_walk *walk)
{
    struct window_pass *pass = walk->pass;
    const struct batch *batch = &walk->row.batch;
    walk->is_new = pass->partition != NO_SLOT &&
                   has_changed(&pass->last_partition,
                               cell_text(batch->columns[pass->partition].cells[walk->number]));
    if ((walk->is_new |= !pass->has_begun))
        pass->row_number = pass->dense_rank = pass->passed = 0;
    pass->row_number++;
    pass->order.len = 0;
    if (pass->has_ranks && pass->keys.count)
        sort_add_tie_key(pass->rows, batch, walk->number, &pass->order);
    if (has_changed(&pass->last_order, (struct text){pass->order.data, pass->order.len}) |
        walk->is_new) {
        pass->rank = pass->row_number;
        pass->dense_rank++;
    }
    walk->own = batch_row_label(batch, walk->number);
    for (uint32_t k = 0; batch->labeller && k < pass->keys.count; k++)
        walk->own =
            labels_join(batch->labeller, walk->own,
                        column_label(&batch->columns[pass->keys.fields[k].slot], walk->number));
    if (batch->labeller && pass->counts_rows)
        pass->passed = labels_join(batch->labeller, pass->passed, walk->own);
}

/* Only an aggregate stops at a fault in its argument. */
static int make_columns(const struct window_pass *pass, struct task *task, struct error *err)
{
    struct batch *batch = &task->batch;
    const struct column *column;
    int rc = 0;
    for (uint32_t k = 0; !rc && k < pass->keys.count; k++)
        rc = batch_column(batch, pass->keys.fields[k].slot, &column, err);
    for (const struct window_call *call = pass->calls; !rc && call < pass->calls + pass->count;
         call++)
        if (call->argument != NO_SLOT)
            rc = call->running.state
                     ? task_columns(
                           task,
                           &(struct schema){&(struct field){.slot = call->argument}, .count = 1},
                           &(const struct column **){0}, err)
                     : batch_column(batch, call->argument, &column, err);
    for (const struct window_call *call = pass->calls; !rc && call < pass->calls + pass->count;
         call++) {
        struct column *values = &batch->columns[call->slot];
        if (!(values->cells = batch_array(batch, sizeof(struct cell))))
            return fail_memory(err);
        rc = batch->labeller ? batch_add_labels(batch, &values->labels, err) : 0;
    }
    return rc;
}

static int charge(struct window_pass *pass, struct job *job, struct error *err)
{
    size_t bytes = 0;
    for (const struct window_call *call = pass->calls; call < pass->calls + pass->count; call++) {
        if (running_bytes(&call->running) == SIZE_MAX)
            return fail_memory(err);
        bytes += running_bytes(&call->running) + call->held_bytes;
    }
    if (pass->last_partition.failed || pass->last_order.failed || pass->order.failed)
        return fail_memory(err);
    pass->account.budget = job->memory;
    pass->account.job = job;
    if (bytes > pass->charged && !account_charge(&pass->account, bytes - pass->charged))
        return fail(err, E2BIG,
                    "window: the values that one partition keeps are too many for --memory");
    pass->charged = MAX(pass->charged, bytes);
    return 0;
}

static int take_row(struct window_walk *walk, const uint32_t *previous_row, struct error *err)
{
    struct window_pass *pass = walk->pass;
    const struct batch *batch = &walk->row.batch;
    place_row(walk);
    for (struct window_call *call = pass->calls;
         !walk->row.fault.code && call < pass->calls + pass->count; call++) {
        const struct column *column = &batch->columns[call->slot];
        struct labelled_cell value = {0};
        if (previous_row)
            value = (struct labelled_cell){column->cells[*previous_row],
                                           column_label(column, *previous_row)};
        if (!(value = value_of_call(walk, call, value)).cell.text)
            return fail_memory(err);
        column->cells[walk->number] = value.cell;
        if (column->labels)
            column->labels[walk->number] = value.label;
    }
    pass->has_begun = true;
    return 0;
}

static int take_rows(struct stage *stage, struct task *task, struct error *err)
{
    struct window_pass *pass = CONTAINER_OF(stage, struct window_pass, stage);
    struct batch *batch = &task->batch;
    int rc = make_columns(pass, task, err);
    struct window_walk walk = {pass, *task, .space.bad_is_null = pass->bad_is_null};
    walk.row.fault.code = 0;
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        walk.row.batch.rows = &batch->rows[i];
        walk.row.batch.count = 1;
        walk.number = batch->rows[i];
        rc = take_row(&walk, i ? &batch->rows[i - 1] : NULL, err);
        if (walk.row.fault.code) {
            task->fault = walk.row.fault;
            batch->count = i;
        }
    }
    arena_free(&walk.space.scratch);
    return rc ? rc : charge(pass, batch->job, err);
}

static void close_pass(void *object)
{
    struct window_pass *pass = object;
    for (struct window_call *call = pass->calls; call < pass->calls + pass->count; call++) {
        for (uint32_t i = 0; call->held && i < call->distance; i++)
            buf_free(&call->held[i]);
        if (call->running.state)
            running_reset(&call->running);
    }
    buf_free(&pass->last_partition);
    buf_free(&pass->last_order);
    buf_free(&pass->order);
    if (pass->account.budget)
        account_close(&pass->account);
}

int window_pass_add(struct window_pass *pass, struct error *err)
{
    struct pipeline *rows = pass->rows;
    int rc = arena_defer(rows->arena, close_pass, pass, err);
    for (uint32_t k = 0; k < pass->keys.count; k++)
        rows->used[pass->keys.fields[k].slot] = true;
    for (struct window_call *call = pass->calls; !rc && call < pass->calls + pass->count; call++) {
        call->distance = call->kind == CALL_BEHIND   ? call->distance
                         : call->kind == CALL_SPREAD ? 2
                                                     : 0;
        if (!(call->held = ARENA_NEW(rows->arena, struct buf, call->distance)) ||
            !(call->tails = ARENA_NEW(rows->arena, label_id, call->distance)))
            return fail_memory(err);
        if (call->argument != NO_SLOT)
            rows->used[call->argument] = true;
        pass->has_ranks |= call->kind == CALL_RANK || call->kind == CALL_DENSE_RANK;

        rc = pipeline_add_slot(rows, &RECORD_PRODUCER, &call->slot, err);
    }
    pass->stage = (struct stage){.run = take_rows, .ordered = true};
    rows->replays = false;
    pipeline_add_stage(rows, &pass->stage);
    return rc;
}
