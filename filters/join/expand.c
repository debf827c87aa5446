/* `inner` and `left`: the rows are relayed with their lists of matches, and multiplied only as
 * batches are claimed. So one row may have any number. */
#include "base/util.h"
#include "filters/join/joiner.h"
#include "filters/relay.h"
#include "filters/usage.h"

enum { MOST_ROWS = 4096, MOST_CELLS = 1 << 17 };

/* A place among a round's rows. */
struct match_cursor {
    const struct relay_chunk *chunk;
    uint64_t row;
    uint32_t done, link; /* of that row's matches: how many are taken, and the last of those */
};

struct expansion {
    struct source source;
    struct joiner *joiner;
    struct stage limit;
    struct relay relay;
    struct record_shape shape; /* of our rows */
    bool has_overflowed;
    uint64_t added_bytes; /* in the rows that second and later matches make */
    size_t next_chunk;
    struct match_cursor next;
};

static uint32_t rows_of(const struct relay_row *row)
{
    return MAX(row->count, 1);
}

static void take_match(const struct joiner *joiner, struct match_cursor *at)
{
    at->link = at->done++ ? lookup_next(joiner->lookup, at->link) : at->chunk->rows[at->row].first;
}

static int probe(struct stage *stage, struct task *task, struct error *err)
{
    const struct joiner *joiner = CONTAINER_OF(stage, struct joiner, stage);
    const struct record_shape *shape = &joiner->expansion->shape;
    struct batch *batch = &task->batch;
    struct field key = joiner->our_key;
    const struct column **keys;
    struct matches *found;
    int rc = task_columns(task, &(struct schema){.fields = &key, .count = 1}, &keys, err);
    if (rc || (rc = batch_label_rows(batch, key.slot, err)) ||
        (rc = lookup_find_all(joiner->lookup, batch, keys[0]->cells, &found, err)))
        return rc;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        batch->rows[kept] = batch->rows[i];
        found[kept] = found[i];
        kept += found[i].count || joiner->kind == JOIN_LEFT;
    }
    if (!(batch->count = kept) || (rc = relay_pack(shape, shape->slots, task, err)))
        return rc;
    struct relay_chunk *chunk = (void *)task->output.data;
    for (uint32_t i = 0; i < kept; i++)
        chunk->rows[i] = (struct relay_row){chunk->rows[i].offset, found[i].first, found[i].count};
    return 0;
}

/* The matches are counted before they are made, so that this comes soon. The rows before the limit
 * are made only if a reader may stop among them. */
static int check_growth(struct stage *stage, struct task *task, struct error *err)
{
    (void)err;
    struct expansion *expansion = CONTAINER_OF(stage, struct expansion, limit);
    const struct joiner *joiner = expansion->joiner;
    const struct plan *plan = joiner->plan;
    const uint64_t most = engine_share(plan->engine, plan->reader->uid)->disk.budget.limit;
    const uint64_t theirs = lookup_sizes(joiner->lookup).mean;
    struct relay_chunk *chunk = (void *)task->output.data;
    for (uint32_t i = 0; !plan->request.target.follows && i < chunk->count; i++) {
        const uint64_t end = i + 1 < chunk->count ? chunk->rows[i + 1].offset : task->output.len;
        expansion->added_bytes +=
            (rows_of(&chunk->rows[i]) - 1) * (end - chunk->rows[i].offset + theirs);
        if (expansion->added_bytes <= most)
            continue;
        chunk->count = task->batch.count = i;
        error_set(&task->fault, E2BIG,
                  "%s: %s multiplies the rows past your share of the disk; is the key right?",
                  join_kind_name(joiner->kind), text_shown(text_of(joiner->name)).string);
        expansion->has_overflowed = true;
    }
    return 0;
}

/* Whether something in the plan may have had enough before the last row. */
static bool may_stop_early(const struct plan_node *node)
{
    bool may = node->kind == PLAN_SLICE || node->kind == PLAN_PART || node->kind == PLAN_PROCESS;
    for (size_t i = 0; !may && i < node->branch_count; i++)
        may = may_stop_early(node->branches[i]);
    return may || (node->input && may_stop_early(node->input));
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct expansion *expansion = CONTAINER_OF(source, struct expansion, source);
    const struct joiner *joiner = expansion->joiner;
    struct pipeline *input = expansion->relay.input;
    int rc = expansion->shape.slots
                 ? 0
                 : record_shape_carry(&expansion->shape, input, joiner->ours, err);
    expansion->next_chunk = 0;
    expansion->next = (struct match_cursor){0};
    if (rc || (rc = relay_run(&expansion->relay, job, supply, err)))
        return rc;
    const struct request *request = &joiner->plan->request;
    const bool is_doomed = expansion->has_overflowed && !request->target.query.stream &&
                           !may_stop_early(request->plan);
    return is_doomed && input->failure.code ? (*err = input->failure).code : 0;
}

static bool claim(struct source *source, struct task *task)
{
    struct expansion *expansion = CONTAINER_OF(source, struct expansion, source);
    const struct joiner *joiner = expansion->joiner;
    struct match_cursor *next = &expansion->next;
    if (!next->chunk || next->row == next->chunk->count)
        *next =
            (struct match_cursor){.chunk = relay_chunk(&expansion->relay, expansion->next_chunk++)};
    if (!next->chunk)
        return false;
    task->carried = (void *)arena_copy(task->batch.arena, next, sizeof *next);
    const uint64_t fitting = MIN(MOST_CELLS / (expansion->shape.count + joiner->shape.count),
                                 BATCH_GROWTH / MAX(lookup_sizes(joiner->lookup).largest, 1));
    uint32_t room = (uint32_t)MAX(MIN(fitting, MOST_ROWS), 1), *count = &task->place.count;
    for (; next->row < next->chunk->count &&
           rows_of(&next->chunk->rows[next->row]) - next->done <= room - *count;
         next->done = 0)
        *count += rows_of(&next->chunk->rows[next->row++]) - next->done;
    if (*count)
        return true;
    for (; *count < room; ++*count)
        take_match(joiner, next);
    return true;
}

/* The first match of a row in a left join adds no row. */
static int fill(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err)
{
    const struct expansion *expansion = CONTAINER_OF(source, struct expansion, source);
    const struct joiner *joiner = expansion->joiner;
    const uint32_t count = task->place.count;
    struct batch *batch = &task->batch;
    struct match_cursor *at = task->carried;
    const char **ours = ARENA_NEW(batch->arena, const char *, count),
               **theirs = ARENA_NEW(batch->arena, const char *, count);
    bool *adds_row = ARENA_NEW(batch->arena, bool, count);
    int rc = at && ours && theirs && adds_row ? 0 : fail_memory(err);
    task->carried = NULL;
    for (uint32_t i = 0; !rc && i < count; i++) {
        const struct relay_row *row = &at->chunk->rows[at->row];
        ours[i] = relay_record(at->chunk, at->row);
        adds_row[i] = at->done || joiner->kind == JOIN_INNER;
        take_match(joiner, at);
        rc = row->count ? lookup_load(joiner->lookup, at->link, batch, &theirs[i], err) : 0;
        if (at->done == rows_of(row))
            *at = (struct match_cursor){at->chunk, .row = at->row + 1};
    }
    if (rc || (rc = records_fill(&expansion->shape, ours, count, pipeline, task, err)))
        return rc;
    for (uint32_t i = 0; batch->labeller && i < count; i++)
        if (adds_row[i])
            joiner_label_row(joiner, batch, i, theirs[i]);
    return joiner_spread(joiner, batch, NULL, theirs, err);
}

int expansion_add(struct joiner *joiner, struct error *err)
{
    struct pipeline *input = joiner->ours;
    struct expansion *expansion = joiner->expansion = ARENA_NEW(input->arena, struct expansion, 1);
    if (!expansion)
        return fail_memory(err);
    *expansion = (struct expansion){{refill, claim, fill, .producer = RECORD_PRODUCER},
                                    joiner,
                                    .limit = {.run = check_growth, .ordered = true}};
    joiner->stage.run = probe;
    joiner->stage.takes_deferred_errors = false;
    pipeline_add_stage(input, &joiner->stage);
    pipeline_add_stage(input, &expansion->limit);
    int rc = relay_open(&expansion->relay, joiner->plan, input, err);
    if (rc || (rc = pipeline_open_like(input, &expansion->source, &joiner->ours, err)))
        return rc;
    return usage_carry(joiner->plan, input, NULL, joiner->ours, 0, input->slots, err);
}
