/* `sort`: the last stage of one pipeline hands its rows to a sorter, which is the source of the
 * next.
 *
 * Under `bad=null`, text is null in a column that has a number or a time anywhere. Until each
 * column has shown one, batches go to a second sorter with their text as text, and with what it
 * takes to make their keys again. */
#include "filters/sort/sort.h"

#include "base/util.h"
#include "expr/value.h"
#include "filters/record.h"
#include "filters/scan.h"
#include "filters/sort/key.h"
#include "filters/sort/numbered.h"
#include "filters/stages.h"
#include "filters/usage.h"
#include "index/sort/sorter.h"

/* A key ends in its batch's order and its row's number, which makes the sort stable. */
enum { PLACE_BYTES = 1 + sizeof(uint64_t) + sizeof(uint32_t) };

struct sort_column {
    struct field field;
    bool descends;
    struct mix mix;         /* of the batches so far */
    bool took_text;         /* some key holds text as text */
    atomic_bool has_values; /* only under `bad=null` */
};

struct sort {
    struct stage stage;   /* the last of `input` */
    struct source source; /* of `output` */
    struct pipeline *input, *output;
    struct quota *disk;
    struct sort_column *columns;
    uint32_t column_count;
    uint64_t most;
    bool bad_is_null, has_started, has_failed;
    bool is_means, is_by_number;
    struct hints hints;
    struct record_shape shape;
    struct sorter *sorter;
    struct sorter *unsure; /* only under `bad=null` */
    struct record_shape key_shape;
    uint32_t *key_slots;
    atomic_bool has_sure_rows;
    pthread_mutex_t lock; /* guards the columns' `mix` and `took_text` */
};

/* For a cell that has no key. True if it counts as missing; else the batch ends at its row. */
static bool forgive(const struct sort *sort, const struct sort_column *column, struct task *task,
                    uint32_t index)
{
    struct cell cell = task->batch.columns[column->field.slot].cells[task->batch.rows[index]];
    const struct fault *fault = cell_fault(cell);
    if (sort->bad_is_null && (!fault || fault_is_bad_cell(fault)))
        return true;
    task->batch.count = index;
    if (fault) {
        error_set(&task->fault, fault->code, "cannot sort by '%s': %s",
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
    task_fault(task, index, value.fault);
    arena_free(&space.scratch);
    return false;
}

static void rank_rows(const struct sort *sort, const struct sort_column *column, struct task *task,
                      struct sort_keying *keying, uint64_t *ranks)
{
    const struct batch *batch = &task->batch;
    const struct cell *cells = batch->columns[column->field.slot].cells;
    for (uint32_t i = 0; i < batch->count; i++) {
        i += sort_key_ranks(cells, batch->rows + i, batch->count - i, keying, ranks + i);
        if (i < batch->count && forgive(sort, column, task, i))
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
static int drop_by_rank(const struct sort *sort, struct task *task, struct sort_keying *keyings,
                        const struct sort_bound *bound, struct error *err)
{
    struct batch *batch = &task->batch;
    uint64_t *ranks = arena_alloc(batch->arena, batch->count * sizeof *ranks);
    uint64_t *unused = arena_alloc(batch->arena, batch->count * sizeof *unused);
    if (!ranks || !unused)
        return fail_memory(err);
    for (uint32_t c = 0; c < sort->column_count; c++)
        rank_rows(sort, &sort->columns[c], task, &keyings[c], c ? unused : ranks);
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
static char *put_key(const struct sort *sort, struct task *task, struct sort_keying *keyings,
                     uint32_t index, char *out)
{
    uint32_t row = task->batch.rows[index];
    for (uint32_t c = 0; c < sort->column_count; c++) {
        const struct sort_column *column = &sort->columns[c];
        struct cell cell = task->batch.columns[column->field.slot].cells[row];
        char *end = sort_key_put(cell, &keyings[c], out);
        if (!end && !forgive(sort, column, task, index))
            return NULL;
        out = end ? end : sort_key_put(EMPTY_CELL, &keyings[c], out);
    }
    return put_place(task->order, row, out);
}

/* Keeps the rows that are within the bound, and gives each an entry with its key. */
static int make_keys(const struct sort *sort, struct task *task, struct sort_keying *keyings,
                     const struct sort_bound *bound, struct sort_entry **made, struct error *err)
{
    struct batch *batch = &task->batch;
    size_t room = room_for_keys(sort, batch);
    int rc = batch_grow(batch, room / 4, err); /* little of the room is used, as a rule */
    if (rc)
        return rc;
    struct sort_entry *entries = *made = arena_alloc(batch->arena, batch->count * sizeof *entries);
    char *out = arena_alloc(batch->arena, room);
    if (!entries || !out)
        return fail_memory(err);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        char *end = put_key(sort, task, keyings, i, out);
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

/* After each entry's record come the record of its key cells, and its place. */
static int add_key_cells(const struct sort *sort, struct task *task, struct sort_entry *entries,
                         struct error *err)
{
    struct batch *batch = &task->batch;
    struct text *keys;
    int rc = records_of_batch(&sort->key_shape, sort->key_slots, batch, &keys, err);
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        struct text record = entries[i].payload;
        char *start = arena_alloc(batch->arena, record.len + keys[i].len + PLACE_BYTES);
        if (!start)
            return fail_memory(err);
        char *end = mempcpy(mempcpy(start, record.data, record.len), keys[i].data, keys[i].len);
        end = put_place(task->order, batch->rows[i], end);
        entries[i].payload = (struct text){start, (size_t)(end - start)};
    }
    return rc;
}

/* Only now are the other columns made, and only for the rows that are left. */
static int add_rows(struct sort *sort, struct task *task, bool is_sure, struct sort_entry *entries,
                    struct error *err)
{
    struct batch *batch = &task->batch;
    int rc = 0;
    for (uint32_t c = 0; !rc && !sort->is_means && c < sort->column_count; c++)
        rc = batch_label_rows(batch, sort->columns[c].field.slot, err);
    struct text *records;
    if (rc || (rc = records_of_batch(&sort->shape, sort->shape.slots, batch, &records, err)))
        return rc;
    for (uint32_t i = 0; i < batch->count; i++)
        entries[i].payload = records[i];
    if (is_sure)
        sort->has_sure_rows = true;
    else if ((rc = add_key_cells(sort, task, entries, err)))
        return rc;
    return sorter_add(is_sure ? sort->sorter : sort->unsure, batch->job, entries, batch->count,
                      err);
}

static void look_for_values(struct sort_column *column, const struct batch *batch)
{
    const struct cell *cells = batch->columns[column->field.slot].cells;
    for (uint32_t i = 0; !column->has_values && i < batch->count; i++) {
        struct reading reading;
        if (cell_fault(cells[batch->rows[i]]))
            continue;
        reading_of(cells[batch->rows[i]], &reading);
        if (reading_is_value(reading.kind) && !reading.is_in_doubt)
            column->has_values = true;
    }
}

/* NULL if memory is out. `*is_sure` is false if later rows may yet change the keys. */
static struct sort_keying *choose_keyings(const struct sort *sort, struct arena *arena,
                                          bool *is_sure)
{
    struct sort_keying *keyings = ARENA_NEW(arena, struct sort_keying, sort->column_count);
    *is_sure = true;
    for (uint32_t c = 0; keyings && c < sort->column_count; c++) {
        keyings[c].descends = sort->columns[c].descends;
        keyings[c].text_is_null = sort->columns[c].has_values;
        *is_sure &= !sort->bad_is_null || keyings[c].text_is_null;
    }
    return keyings;
}

static void note_mixes(struct sort *sort, const struct sort_keying *keyings)
{
    pthread_mutex_lock(&sort->lock);
    for (uint32_t c = 0; c < sort->column_count; c++) {
        mix_merge(&sort->columns[c].mix, keyings[c].mix);
        sort->columns[c].took_text |=
            !keyings[c].text_is_null && mix_has(keyings[c].mix, READING_TEXT);
    }
    pthread_mutex_unlock(&sort->lock);
}

static int apply_hints(const struct sort *sort, struct batch *batch, struct error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < sort->hints.count; i++)
        rc = expr_filter(sort->hints.items[i], batch, err);
    batch->deferred_errors = NULL; /* the `where` itself will find them */
    return rc;
}

static int collect_numbered(struct stage *stage, struct task *task, struct error *err)
{
    const struct sort *sort = CONTAINER_OF(stage, struct sort, stage);
    const struct sort_column *key = sort->columns;
    struct batch *batch = &task->batch;
    struct text *records;
    struct sort_entry *entries;
    uint32_t count;
    int rc = apply_hints(sort, batch, err);
    if (rc || !batch->count || task->fault.code ||
        (rc = records_of_batch(&sort->shape, sort->shape.slots, batch, &records, err)) ||
        (rc = numbered_pack(batch, key->field.slot, key->descends, records, &entries, &count, err)))
        return rc;
    return sorter_add(sort->sorter, batch->job, entries, count, err);
}

static int collect(struct stage *stage, struct task *task, struct error *err)
{
    struct sort *sort = CONTAINER_OF(stage, struct sort, stage);
    struct batch *batch = &task->batch;
    const struct column *column;
    int rc = apply_hints(sort, batch, err);
    for (uint32_t c = 0; !rc && c < sort->column_count; c++)
        if (!(rc = batch_column(batch, sort->columns[c].field.slot, &column, err)) &&
            sort->bad_is_null)
            look_for_values(&sort->columns[c], batch);
    bool is_sure;
    struct sort_keying *keyings = choose_keyings(sort, batch->arena, &is_sure);
    if (rc || !keyings)
        return rc ? rc : fail_memory(err);
    struct sort_bound bound = is_sure ? sorter_bound(sort->sorter) : (struct sort_bound){0};
    if (is_sure && (bound.len || batch->count / 2 > sort->most))
        rc = drop_by_rank(sort, task, keyings, &bound, err);
    struct sort_entry *entries = NULL;
    if (!rc)
        rc = make_keys(sort, task, keyings, &bound, &entries, err);
    note_mixes(sort, keyings); /* even for a batch that is too large, since it has lost rows */
    if (rc || !batch->count || task->fault.code)
        return rc;
    return add_rows(sort, task, is_sure, entries, err);
}

/* From a payload of the unsure sorter. `cells` and `labels` have room for both its records. */
static bool remake_entry(const struct sort *sort, const char *payload, struct sort_keying *keyings,
                         struct arena *arena, struct cell *cells, label_id *labels,
                         struct sort_entry *entry)
{
    label_id row_label;
    const char *keys = record_get(&sort->shape, payload, arena, cells, labels, &row_label);
    const char *place =
        keys ? record_get(&sort->key_shape, keys, arena, cells, labels, &row_label) : NULL;
    size_t room = PLACE_BYTES;
    for (uint32_t c = 0; place && c < sort->column_count; c++)
        room += sort_key_room(cells[c]);
    char *key = place ? arena_alloc(arena, room) : NULL, *out = key;
    if (!key)
        return false;
    for (uint32_t c = 0; c < sort->column_count; c++) {
        char *end = sort_key_put(cells[c], &keyings[c], out);
        out = end ? end : sort_key_put(EMPTY_CELL, &keyings[c], out);
    }
    out = mempcpy(out, place, 1 + (uint8_t)*place + sizeof(uint32_t));
    *entry = (struct sort_entry){{key, (size_t)(out - key)}, {payload, (size_t)(keys - payload)}};
    return true;
}

/* Moves the next of the unsure rows to the sorter. `*count` is 0 at their end. */
static int move_unsure(const struct sort *sort, struct job *job, struct arena *arena,
                       uint32_t *count, struct error *err)
{
    const char **payloads;
    int rc = sorter_take(sort->unsure, arena, &payloads, count, err);
    if (rc || !*count)
        return rc;
    bool is_sure;
    uint32_t width = MAX(sort->shape.count, sort->column_count);
    struct sort_keying *keyings = choose_keyings(sort, arena, &is_sure);
    struct cell *cells = ARENA_NEW(arena, struct cell, width);
    label_id *labels = ARENA_NEW(arena, label_id, width);
    struct sort_entry *entries = ARENA_NEW(arena, struct sort_entry, *count);
    bool is_made = keyings && cells && labels && entries;
    for (uint32_t i = 0; is_made && i < *count; i++)
        is_made = remake_entry(sort, payloads[i], keyings, arena, cells, labels, &entries[i]);
    return is_made ? sorter_add(sort->sorter, job, entries, *count, err) : fail_memory(err);
}

/* Leaves all rows in one sorter. Plain text, whose keys were right all along, is sorted once. */
static int settle_unsure(struct sort *sort, struct job *job, struct error *err)
{
    bool must_move = sort->has_sure_rows;
    for (uint32_t c = 0; c < sort->column_count; c++)
        must_move |= sort->columns[c].took_text && sort->columns[c].has_values;
    int rc = must_move ? sorter_finish(sort->unsure, job, err) : 0;
    struct arena scratch = job_scratch(job);
    for (uint32_t count = must_move; !rc && count; arena_reset(&scratch))
        if (!(rc = job_yield(job, err)))
            rc = move_unsure(sort, job, &scratch, &count, err);
    arena_free(&scratch);
    sorter_close(must_move ? sort->unsure : sort->sorter);
    sort->sorter = must_move ? sort->sorter : sort->unsure;
    sort->unsure = NULL;
    return rc;
}

static int check_mix(const struct sort_column *column, struct error *err)
{
    struct shown name = text_shown(text_of(column->field.name));
    if (mix_check(column->mix, err))
        return fail_within(err, "cannot sort by '%s'", name.string);
    if (!mix_has_compact_dates(column->mix))
        return 0;
    return fail(err, EINVAL,
                "cannot sort by '%s': it has dates, and numbers like 20240131; to take "
                "those as dates too, sort by let=when=bucket(\"%s\",'1s')",
                name.string, name.string);
}

/* Records hold the slots that are read after the sort. */
static int choose_shape(struct sort *sort, struct error *err)
{
    if (!(sort->key_slots = ARENA_NEW(sort->input->arena, uint32_t, sort->column_count)))
        return fail_memory(err);
    for (uint32_t c = 0; c < sort->column_count; c++)
        sort->key_slots[c] = sort->columns[c].field.slot;
    sort->key_shape = (struct record_shape){.count = sort->column_count};
    return record_shape_carry(&sort->shape, sort->input, sort->output, err);
}

static void close_sorter(void *context)
{
    struct sort *sort = context;
    sorter_close(sort->sorter);
    sorter_close(sort->unsure);
    sort->sorter = sort->unsure = NULL;
}

static int sort_input(struct sort *sort, struct job *job, struct error *err)
{
    int rc = choose_shape(sort, err);
    if (!rc)
        rc = sorter_open(sort->disk, job->memory, sort->most, &sort->sorter, err);
    if (!rc && sort->bad_is_null)
        rc = sorter_open(sort->disk, job->memory, UINT64_MAX, &sort->unsure, err);
    if (!rc)
        rc = pipeline_run(sort->input, job, err);
    for (uint32_t c = 0; !rc && c < sort->column_count; c++)
        rc = check_mix(&sort->columns[c], err);
    if (!rc && sort->unsure)
        rc = settle_unsure(sort, job, err);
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

static bool claim(struct source *source, struct task *task)
{
    struct sort *sort = CONTAINER_OF(source, struct sort, source);
    const char **records;
    if (sort->has_failed)
        return false;
    sort->has_failed =
        sorter_take(sort->sorter, task->batch.arena, &records, &task->place.count, &task->fault) ||
        (sort->is_by_number &&
         numbered_unpack(task->batch.arena, &records, &task->place.count, &task->fault));
    task->carried = records;
    return sort->has_failed || task->place.count;
}

static int fill(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err)
{
    const struct sort *sort = CONTAINER_OF(source, struct sort, source);
    const char *const *records = task->carried;
    task->carried = NULL;
    return records_fill(&sort->shape, records, task->place.count, pipeline, task, err);
}

static int hint(struct source *source, const struct expr *condition, struct error *err)
{
    struct sort *sort = CONTAINER_OF(source, struct sort, source);
    for (uint32_t i = 0; i < condition->slot_count; i++)
        if (condition->slots[i] >= sort->input->slots)
            return 0;
    return hints_add(&sort->hints, sort->input->arena, condition, err);
}

void sort_add_tie_key(const struct pipeline *sorted, const struct batch *batch, uint32_t row,
                      struct buf *key)
{
    const struct sort *sort = CONTAINER_OF(sorted->source, struct sort, source);
    for (const struct sort_column *column = sort->columns;
         column < sort->columns + sort->column_count; column++) {
        const struct cell cell = batch->columns[column->field.slot].cells[row];
        struct sort_keying keying = {.text_is_null = column->has_values};
        char *start = buf_reserve(key, sort_key_room(cell)),
             *end = start ? sort_key_put(cell, &keying, start) : NULL;
        if (start)
            key->len = (size_t)((end ? end : sort_key_put(EMPTY_CELL, &keying, start)) - key->data);
    }
}

/* A heading that itself starts with a sign is taken as it stands, unless the rest is one too. */
int sort_key_find(struct pipeline *pipeline, struct text item, struct sort_key *key,
                  struct error *err)
{
    bool has_sign = item.len && (item.data[0] == '-' || item.data[0] == '+');
    const struct field *field;
    int rc =
        cols_find(pipeline, (struct text){item.data + has_sign, item.len - has_sign}, &field, err);
    if (rc && (!has_sign || !(field = schema_find(&pipeline->schema, item))))
        return rc;
    *key = (struct sort_key){*field, has_sign && item.data[0] == '-' && !rc};
    return 0;
}

/* `is_key` is by slot. */
static void add_column(struct sort *sort, struct sort_key key, bool *is_key)
{
    if (is_key[key.field.slot])
        return; /* it could break no tie */
    is_key[key.field.slot] = true;
    sort->columns[sort->column_count++] =
        (struct sort_column){.field = key.field, .descends = key.descends};
    sort->input->used[key.field.slot] = true;
}

/* `most` is 0 for a sort that is a means. */
static int add_sort(struct plan *plan, const struct sort_key *keys, size_t count, uint64_t most,
                    struct pipeline **pipeline, struct error *err)
{
    struct sort *sort = ARENA_NEW(&plan->arena, struct sort, 1);
    struct sort_column *columns = ARENA_NEW(&plan->arena, struct sort_column, count);
    bool *is_key = ARENA_NEW(&plan->arena, bool, (*pipeline)->slots);
    if (!sort || !columns || !is_key)
        return fail_memory(err);
    *sort = (struct sort){
        .stage.run = collect,
        .source = {refill, claim, fill, most ? NULL : hint, .producer = RECORD_PRODUCER},
        .input = *pipeline,
        .disk = &engine_share(plan->engine, plan->reader->uid)->disk,
        .columns = columns,
        .most = most ? most : UINT64_MAX,
        .is_means = !most,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .bad_is_null = plan->target->bad_is_null};
    for (size_t i = 0; i < count; i++)
        add_column(sort, keys[i], is_key);
    int rc = pipeline_open_like(sort->input, &sort->source, &sort->output, err);
    if (rc || (rc = arena_defer(&plan->arena, close_sorter, sort, err)))
        return rc;
    pipeline_add_stage(sort->input, &sort->stage);
    *pipeline = sort->output;
    return usage_carry(plan, sort->input, NULL, *pipeline, 0, (*pipeline)->slots, err);
}

int sort_as_a_means(struct plan *plan, const struct sort_key *keys, uint32_t count,
                    struct pipeline **pipeline, struct error *err)
{
    return add_sort(plan, keys, count, 0, pipeline, err);
}

int sort_by_number(struct plan *plan, uint32_t slot, bool descends, struct pipeline **pipeline,
                   struct error *err)
{
    int rc =
        add_sort(plan, &(struct sort_key){{"row", .slot = slot}, descends}, 1, 0, pipeline, err);
    if (rc)
        return rc;
    struct sort *sort = CONTAINER_OF((*pipeline)->source, struct sort, source);
    sort->stage.run = collect_numbered;
    sort->is_by_number = true;
    sort->bad_is_null = false;
    return 0;
}

int sort_add(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
             struct error *err)
{
    const struct query_list *list = &node->sort.keys;
    struct sort_key *keys = ARENA_NEW(&plan->arena, struct sort_key, list->count);
    int rc = keys ? 0 : fail_memory(err);
    for (size_t i = 0; !rc && i < list->count; i++)
        rc = sort_key_find(*pipeline, list->items[i], &keys[i], err);
    return rc ? rc : add_sort(plan, keys, list->count, MAX(node->sort.most, 1), pipeline, err);
}
