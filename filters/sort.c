/* `sort`: the last stage of one flow hands its rows to a sorter, which is the source of the next.
 */
#include <inttypes.h>

#include "base/util.h"
#include "expr/value.h"
#include "filters/record.h"
#include "filters/sort_key.h"
#include "filters/sorter.h"
#include "filters/stages.h"
#include "filters/usage.h"

/* A key ends in its batch's order and its row's number, which makes the sort stable. */
enum { PLACE_BYTES = 1 + sizeof(uint64_t) + sizeof(uint32_t) };

struct sort_column {
    struct field field;
    bool descends;
};

struct sort {
    struct stage stage;   /* the last of `input` */
    struct source source; /* of `output` */
    struct flow *input, *output;
    struct quota *disk;
    struct sort_column *columns;
    uint32_t column_count;
    uint64_t most;
    bool bad_is_null, has_started, has_failed;
    struct record_shape shape;
    struct sorter *sorter;
};

/* For a cell that has no key. True if it counts as missing; else the batch ends at its row. */
static bool forgive(const struct sort *sort, const struct sort_column *column, struct pass *pass,
                    uint32_t index)
{
    struct cell cell = pass->batch.columns[column->field.slot].cells[pass->batch.rows[index]];
    const struct fault *fault = cell_fault(cell);
    if (sort->bad_is_null && (!fault || fault->code == EINVAL))
        return true;
    pass->batch.count = index;
    if (fault) {
        error_set(&pass->fault, fault->code, "cannot sort by '%s': %s",
                  text_shown(text_of(column->field.name)).string, fault->message);
        return false;
    }
    /* An expression has the words for it. */
    struct workspace space = {0};
    struct value value = value_of_cell(&space, cell, column->field.name);
    struct number number;
    if (number_read(cell, &number) == READOUT_IN_DOUBT)
        value_to_number(&space, &value);
    else
        value_to_time(&space, &value);
    pass_fault(pass, index, value.fault);
    arena_free(&space.scratch);
    return false;
}

static void rank_rows(const struct sort *sort, const struct sort_column *column, struct pass *pass,
                      uint64_t *ranks)
{
    const struct batch *batch = &pass->batch;
    const struct cell *cells = batch->columns[column->field.slot].cells;
    for (uint32_t i = 0; i < batch->count; i++) {
        i += sort_key_ranks(cells, batch->rows + i, batch->count - i, column->descends, ranks + i);
        if (i < batch->count && forgive(sort, column, pass, i))
            ranks[i] = SORT_RANK_MISSING;
    }
}

static void keep_ranks(struct batch *batch, uint64_t *ranks, uint64_t highest)
{
    uint32_t kept = 0;
    for (uint32_t i = 0, count = batch->count; i < count; i++) {
        if (ranks[i] <= highest) {
            batch->rows[kept] = batch->rows[i];
            ranks[kept++] = ranks[i];
        }
    }
    batch->count = kept;
}

/* A rank that at least `most` of these do not exceed: the highest of the lowest ranks in `most`
 * interleaved sets. That takes one pass, and is exact for rows that come in either order. */
static uint64_t rank_to_beat(const uint64_t *ranks, uint32_t count, uint32_t most)
{
    uint64_t highest = 0;
    for (uint32_t set = 0; set < most; set++) {
        uint64_t lowest = UINT64_MAX;
        for (uint32_t i = set; i < count; i += most)
            lowest = MIN(lowest, ranks[i]);
        highest = MAX(highest, lowest);
    }
    return highest;
}

/* Drops most of the rows that cannot be among the first, by the start of their keys alone. Every
 * key column is read, so that an error does not depend on how tight the bound is yet. */
static int drop_by_rank(const struct sort *sort, struct pass *pass, const struct sort_bound *bound,
                        struct error *err)
{
    struct batch *batch = &pass->batch;
    uint64_t *ranks = arena_alloc(batch->arena, batch->count * sizeof *ranks);
    uint64_t *unused = arena_alloc(batch->arena, batch->count * sizeof *unused);
    if (!ranks || !unused)
        return fail_memory(err);
    for (uint32_t c = 0; c < sort->column_count; c++)
        rank_rows(sort, &sort->columns[c], pass, c ? unused : ranks);
    if (bound->len)
        keep_ranks(batch, ranks, __builtin_bswap64(word_at(bound->bytes)));
    if (batch->count > sort->most)
        keep_ranks(batch, ranks, rank_to_beat(ranks, batch->count, (uint32_t)sort->most));
    return 0;
}

static size_t room_for_keys(const struct sort *sort, const struct batch *batch)
{
    size_t room = (size_t)batch->count * PLACE_BYTES;
    for (uint32_t c = 0; c < sort->column_count; c++) {
        const struct cell *cells = batch->columns[sort->columns[c].field.slot].cells;
        for (uint32_t i = 0; i < batch->count; i++)
            room += sort_key_room(cells[batch->rows[i]]);
    }
    return room;
}

/* The order takes as few bytes as it needs, after their count, so that ties are settled early. */
static char *put_place(uint64_t order, uint32_t row, char *out)
{
    int len = (71 - __builtin_clzll(order | 1)) / 8;
    *out++ = (char)len;
    while (len--)
        *out++ = (char)(order >> 8 * len);
    row = htobe32(row);
    return mempcpy(out, &row, sizeof row);
}

/* Gives the key's end, or NULL after a fault. */
static char *put_key(const struct sort *sort, struct pass *pass, uint32_t index, char *out)
{
    uint32_t row = pass->batch.rows[index];
    for (uint32_t c = 0; c < sort->column_count; c++) {
        const struct sort_column *column = &sort->columns[c];
        struct cell cell = pass->batch.columns[column->field.slot].cells[row];
        char *end = sort_key_put(cell, column->descends, out);
        if (!end && !forgive(sort, column, pass, index))
            return NULL;
        out = end ? end : sort_key_put(EMPTY_CELL, false, out);
    }
    return put_place(pass->order, row, out);
}

/* Keeps the rows that are within the bound, and gives each an entry with its key. */
static int make_keys(const struct sort *sort, struct pass *pass, const struct sort_bound *bound,
                     struct sort_entry **made, struct error *err)
{
    struct batch *batch = &pass->batch;
    struct sort_entry *entries = *made = arena_alloc(batch->arena, batch->count * sizeof *entries);
    char *out = arena_alloc(batch->arena, room_for_keys(sort, batch));
    if (!entries || !out)
        return fail_memory(err);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        char *end = put_key(sort, pass, i, out);
        if (!end)
            break;
        struct text key = {out, (size_t)(end - out)};
        if (bound->len && sort_bound_excludes(bound, key))
            continue;
        batch->rows[kept] = batch->rows[i];
        entries[kept++].key = key;
        out = end;
    }
    batch->count = kept;
    return 0;
}

/* Only now are the other columns made, and only for the rows that are left. */
static int add_rows(const struct sort *sort, struct batch *batch, struct sort_entry *entries,
                    struct error *err)
{
    int rc = 0;
    for (uint32_t c = 0; !rc && c < sort->column_count; c++)
        rc = batch_label_rows(batch, sort->columns[c].field.slot, err);
    struct text *records;
    if (rc || (rc = records_of_batch(&sort->shape, sort->shape.slots, batch, &records, err)))
        return rc;
    for (uint32_t i = 0; i < batch->count; i++)
        entries[i].payload = records[i];
    return sorter_add(sort->sorter, batch->job, entries, batch->count, err);
}

static int collect(struct stage *stage, struct pass *pass, struct error *err)
{
    const struct sort *sort = CONTAINER_OF(stage, struct sort, stage);
    struct batch *batch = &pass->batch;
    int rc = 0;
    const struct column *column;
    for (uint32_t c = 0; !rc && c < sort->column_count; c++)
        rc = batch_column(batch, sort->columns[c].field.slot, &column, err);
    struct sort_bound bound = sorter_bound(sort->sorter);
    if (!rc && (bound.len || batch->count / 2 > sort->most))
        rc = drop_by_rank(sort, pass, &bound, err);
    struct sort_entry *entries;
    if (rc || (rc = make_keys(sort, pass, &bound, &entries, err)))
        return rc;
    return batch->count && !pass->fault.code ? add_rows(sort, batch, entries, err) : 0;
}

/* Records hold the slots that are read after the sort. */
static int choose_shape(struct sort *sort, struct error *err)
{
    struct flow *input = sort->input;
    uint32_t *slots = ARENA_NEW(input->arena, uint32_t, input->slots);
    if (!slots)
        return fail_memory(err);
    sort->shape = (struct record_shape){.slots = slots, .has_labels = input->labels != NULL};
    for (uint32_t slot = 0; slot < input->slots; slot++) {
        if (sort->output->used[slot]) {
            input->used[slot] = true;
            slots[sort->shape.count++] = slot;
        }
    }
    return 0;
}

static void close_sorter(void *context)
{
    struct sort *sort = context;
    sorter_close(sort->sorter);
    sort->sorter = NULL;
}

static int sort_input(struct sort *sort, struct job *job, struct error *err)
{
    int rc = choose_shape(sort, err);
    if (!rc)
        rc = sorter_open(sort->disk, job->memory, sort->most, &sort->sorter, err);
    if (!rc)
        rc = flow_run(sort->input, job, err);
    return rc ? rc : sorter_finish(sort->sorter, job, err);
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct sort *sort = CONTAINER_OF(source, struct sort, source);
    *supply = sort->has_started ? SUPPLY_ENDED : SUPPLY_READY;
    int rc = sort->has_started ? 0 : sort_input(sort, job, err);
    if (rc || sort->has_started)
        close_sorter(sort);
    sort->has_started = true;
    return rc;
}

static bool claim(struct source *source, struct pass *pass)
{
    struct sort *sort = CONTAINER_OF(source, struct sort, source);
    const char **records;
    if (sort->has_failed)
        return false;
    sort->has_failed =
        sorter_take(sort->sorter, pass->batch.arena, &records, &pass->place.count, &pass->fault);
    pass->carried = records;
    return sort->has_failed || pass->place.count;
}

static int fill(struct source *source, const struct flow *flow, struct pass *pass,
                struct error *err)
{
    const struct sort *sort = CONTAINER_OF(source, struct sort, source);
    const char *const *records = pass->carried;
    pass->carried = NULL;
    return records_fill(&sort->shape, records, pass->place.count, flow, pass, err);
}

/* A heading that itself starts with a sign is taken as it stands, unless the rest is one too. */
static int add_column(struct sort *sort, struct text item, struct error *err)
{
    struct flow *flow = sort->input;
    item = text_trim(item);
    bool has_sign = item.len && (item.data[0] == '-' || item.data[0] == '+');
    bool descends = has_sign && item.data[0] == '-';
    const struct field *field;
    int rc = cols_find(flow, (struct text){item.data + has_sign, item.len - has_sign}, &field, err);
    if (rc && (!has_sign || !(field = schema_find(&flow->schema, item))))
        return rc;
    for (uint32_t c = 0; c < sort->column_count; c++)
        if (sort->columns[c].field.slot == field->slot)
            return 0; /* it could break no tie */
    sort->columns =
        arena_extend(flow->arena, sort->columns, sort->column_count, sizeof *sort->columns);
    if (!sort->columns)
        return fail_memory(err);
    sort->columns[sort->column_count++] = (struct sort_column){*field, descends && !rc};
    flow->used[field->slot] = true;
    return 0;
}

static int open_output(struct sort *sort, struct error *err)
{
    struct flow *input = sort->input;
    sort->source =
        (struct source){.refill = refill, .claim = claim, .fill = fill, .maker = RECORD_MAKER};
    int rc =
        flow_open(input->arena, input->labels, &sort->source, input->slots, &sort->output, err);
    if (rc)
        return rc;
    sort->output->schema = input->schema;
    sort->output->label = input->label;
    sort->output->is_lines = input->is_lines;
    sort->output->has_subject = input->has_subject;
    sort->output->subject = input->subject;
    sort->output->joined = input->joined;
    sort->output->joined_count = input->joined_count;
    return arena_defer(input->arena, close_sorter, sort, err);
}

int sort_add(struct plan *plan, struct flow **flow, const char *keys, uint64_t most,
             struct error *err)
{
    struct sort *sort = ARENA_NEW((*flow)->arena, struct sort, 1);
    if (!sort)
        return fail_memory(err);
    *sort = (struct sort){.stage.run = collect,
                          .input = *flow,
                          .disk = &engine_share(plan->engine, plan->reader->uid)->disk,
                          .most = MAX(most, 1),
                          .bad_is_null = plan->target->bad_is_null};
    int rc = 0;
    for (struct text rest = text_of(keys), item; !rc && query_next_item(&rest, ',', &item);)
        rc = add_column(sort, item, err);
    if (rc || (rc = open_output(sort, err)))
        return rc;
    flow_add_stage(sort->input, &sort->stage);
    *flow = sort->output;
    if (most == UINT64_MAX)
        plan_step(plan, "sort the rows by %s", keys);
    else
        plan_step(plan, "sort the rows by %s, keeping the first %" PRIu64, keys, most);
    return usage_carry(plan, sort->input, NULL, *flow, 0, (*flow)->slots, err);
}
