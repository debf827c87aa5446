#include "filters/aggregate/grouping.h"

#include <stdlib.h>

#include "base/isa.h"
#include "base/util.h"
#include "filters/aggregate/distinct.h"
#include "filters/aggregate/values.h"
#include "index/sort/sorter.h"
#include "labels/pool.h"

/* Room for this many keeps a few groups from colliding. */
enum { FEWEST_GROUPS = 256 };
enum { MOST_CODED_KEYS = 4 };

struct grouping {
    const struct group_layout *layout;
    struct aggregate_table *groups;
    struct distinct *distinct; /* these two are NULL unless an aggregate keeps such values */
    struct values *values;
    struct median_runs medians;
    struct sorter *records;
    atomic_uint lately; /* how many groups a recent batch had */
    atomic_ullong inherited;
    atomic_bool has_values[]; /* for each aggregate */
};

struct record_shape grouping_shape(const struct group_layout *layout)
{
    return (struct record_shape){.count = layout->key_count + layout->aggregate_count,
                                 .has_labels = layout->labels != NULL};
}

int grouping_open(const struct group_layout *layout, struct quota *disk, struct budget *memory,
                  struct grouping **opened, struct error *err)
{
    struct grouping *grouping = *opened =
        calloc(1, sizeof *grouping + layout->aggregate_count * sizeof *grouping->has_values);
    if (!grouping)
        return fail_memory(err);
    grouping->layout = layout;
    bool keeps[KEEPS_NUMBERS + 1] = {0};
    for (uint32_t a = 0; a < layout->aggregate_count; a++)
        keeps[layout->aggregates[a].kind->keeps] = true;
    uint64_t most = memory->limit / 2 / (1 + keeps[KEEPS_TEXTS] + keeps[KEEPS_NUMBERS]);
    grouping->medians = (struct median_runs){memory, most, .lock = PTHREAD_MUTEX_INITIALIZER};
    int rc = aggregate_table_open(layout, disk, memory, most, &grouping->groups, err);
    if (!rc && keeps[KEEPS_TEXTS])
        rc = distinct_open(layout, disk, memory, most, &grouping->distinct, err);
    if (!rc && keeps[KEEPS_NUMBERS])
        rc = values_open(layout, disk, memory, most, &grouping->values, err);
    return rc ? rc : sorter_open(disk, memory, UINT64_MAX, &grouping->records, err);
}

void grouping_close(struct grouping *grouping)
{
    if (!grouping)
        return;
    aggregate_table_close(grouping->groups);
    distinct_close(grouping->distinct);
    values_close(grouping->values);
    median_runs_free(&grouping->medians);
    sorter_close(grouping->records);
    free(grouping);
}

static struct cell *copy_cells(const struct batch *batch, const struct cell *cells)
{
    struct cell *copy = batch_array(batch, sizeof *copy);
    for (uint32_t i = 0; copy && i < batch->count; i++)
        copy[batch->rows[i]] = cells[batch->rows[i]];
    return copy;
}

/* A slot's cells. A fault among them becomes null if it may, and otherwise ends the batch. */
static int sound_cells(const struct group_layout *layout, struct task *task, uint32_t slot,
                       const struct cell **cells, struct error *err)
{
    struct batch *batch = &task->batch;
    const struct column *column;
    int rc = batch_column(batch, slot, &column, err);
    if (rc)
        return rc;
    struct cell *copy = NULL;
    for (uint32_t i = 0; batch->producers[slot]->may_fault && i < batch->count; i++) {
        const struct fault *fault = cell_fault(column->cells[batch->rows[i]]);
        if (fault && !(layout->bad_is_null && fault_is_bad_cell(fault))) {
            task_fault(task, i, fault);
        } else if (fault) {
            if (!copy && !(copy = copy_cells(batch, column->cells)))
                return fail_memory(err);
            copy[batch->rows[i]] = EMPTY_CELL;
        }
    }
    *cells = copy ? copy : column->cells;
    return 0;
}

/* The dictionary of each key, if all have one and together they have few combinations. Else
 * `*combinations` is 0. */
static int find_dictionaries(const struct group_layout *layout, struct batch *batch,
                             const struct dictionary *dictionaries[MOST_CODED_KEYS],
                             uint64_t *combinations, struct error *err)
{
    int rc = 0;
    *combinations = layout->key_count && layout->key_count <= MOST_CODED_KEYS;
    for (uint32_t k = 0; *combinations && k < layout->key_count; k++) {
        rc = batch_dictionary(batch, layout->keys[k], &dictionaries[k], err);
        *combinations *= !rc && dictionaries[k] ? dictionaries[k]->count : 0;
        *combinations *= *combinations <= MOST_INTERNED;
    }
    return rc;
}

/* Looks up only the first row of each combination of codes. */
FOR_EACH_ISA static int find_by_codes(const struct dictionary *const *dictionaries,
                                      uint64_t combinations, const struct task *task, uint64_t seed,
                                      struct entry_set *set, struct entry **entries,
                                      struct error *err)
{
    const struct batch *batch = &task->batch;
    const uint32_t key_count = set->layout->key_count, *rows = batch->rows;
    struct entry **known = ARENA_NEW(batch->arena, struct entry *, combinations);
    struct cell *cells[MOST_CODED_KEYS];
    for (uint32_t k = 0; k < key_count; k++)
        if (!known || !(cells[k] = batch_array(batch, sizeof(struct cell))))
            return fail_memory(err);
    const uint16_t *first_codes = dictionaries[0]->codes;
    for (uint32_t i = 0, count = batch->count; i < count; i++) {
        uint32_t row = rows[i], code = first_codes[row];
        for (uint32_t k = 1; k < key_count; k++)
            code = code * dictionaries[k]->count + dictionaries[k]->codes[row];
        if (__builtin_expect(!known[code], 0)) {
            for (uint32_t k = 0; k < key_count; k++)
                cells[k][row] = dictionaries[k]->entries[dictionaries[k]->codes[row]];
            if (key_find((const struct cell *const *)cells, task, i, seed, set, &known[code], err))
                return err->code;
        }
        entries[i] = known[code];
    }
    return 0;
}

static int find_groups(struct grouping *grouping, struct task *task, struct entry_set *set,
                       struct entry **entries, struct error *err)
{
    const struct group_layout *layout = grouping->layout;
    const struct cell **keys = ARENA_NEW(task->batch.arena, const struct cell *, layout->key_count);
    uint32_t lately = grouping->lately;
    int rc = keys && set_reserve(set, MAX(lately, FEWEST_GROUPS)) ? 0 : fail_memory(err);
    const struct dictionary *dictionaries[MOST_CODED_KEYS];
    uint64_t combinations = 0, seed = aggregate_table_seed(grouping->groups);
    if (!rc)
        rc = find_dictionaries(layout, &task->batch, dictionaries, &combinations, err);
    for (uint32_t k = 0; !rc && !combinations && k < layout->key_count; k++)
        rc = sound_cells(layout, task, layout->keys[k], &keys[k], err);
    if (!rc)
        rc = combinations ? find_by_codes(dictionaries, combinations, task, seed, set, entries, err)
                          : keys_find(keys, task, seed, set, entries, err);
    grouping->lately = set->count;
    return rc;
}

static int feed_aggregate(struct grouping *grouping, struct feed *feed, struct error *err)
{
    const struct group_layout *layout = grouping->layout;
    const struct aggregate *aggregate = feed->aggregate;
    const bool keeps = aggregate->kind->keeps != KEEPS_NOTHING,
               has_argument = aggregate->slot != NO_SLOT;
    int rc =
        has_argument ? aggregate_numbers(aggregate, &feed->task->batch, &feed->numbers, err) : 0;
    if (rc || (keeps && feed->numbers && !layout->is_timed &&
               median_add(&grouping->medians, layout, feed)))
        return rc;
    if (has_argument && (keeps || !feed->numbers) &&
        (rc = sound_cells(layout, feed->task, aggregate->slot, &feed->cells, err)))
        return rc;
    if (aggregate->kind->keeps == KEEPS_TEXTS)
        return distinct_add(grouping->distinct, feed, err);
    if (keeps)
        return values_add(grouping->values, feed, err);
    aggregate->kind->add(feed);
    return 0;
}

static int add_aggregates(struct grouping *grouping, struct task *task, struct entry_set *set,
                          struct entry *const *entries, struct error *err)
{
    const struct group_layout *layout = grouping->layout;
    struct workspace space = {.bad_is_null = layout->bad_is_null};
    int rc = 0;
    for (uint32_t a = 0; !rc && a < layout->aggregate_count; a++) {
        const struct aggregate *aggregate = &layout->aggregates[a];
        struct feed feed = {aggregate,
                            task,
                            NULL,
                            entries,
                            &set->heap,
                            &space,
                            &grouping->has_values[a],
                            .is_one_group = set->count == 1};
        rc = feed_aggregate(grouping, &feed, err);
    }
    arena_free(&space.scratch);
    return rc;
}

/* Joins `labels`, which may be NULL, to the `which`th label of each row's group. */
static void join_labels(const struct group_layout *layout, const struct batch *batch,
                        struct entry *const *entries, const label_id *labels, uint32_t which)
{
    for (uint32_t i = 0; labels && i < batch->count; i++) {
        label_id *label = &entry_labels(layout, entries[i])[which];
        *label = labels_join(batch->labeller, *label, labels[batch->rows[i]]);
    }
}

/* The columns have been made. */
static void add_labels(const struct group_layout *layout, const struct batch *batch,
                       struct entry *const *entries)
{
    join_labels(layout, batch, entries, batch->row_labels, 0);
    for (uint32_t k = 0; k < layout->key_count; k++)
        join_labels(layout, batch, entries, batch->columns[layout->keys[k]].labels, 0);
    for (uint32_t a = 0; a < layout->aggregate_count; a++) {
        uint32_t slot = layout->aggregates[a].slot;
        if (slot != NO_SLOT)
            join_labels(layout, batch, entries, batch->columns[slot].labels, 1 + a);
    }
}

int grouping_prepare(const struct group_layout *layout, struct batch *batch, struct error *err)
{
    const struct column *column;
    const struct dictionary *dictionaries[MOST_CODED_KEYS];
    const struct numbers *numbers;
    uint64_t combinations;
    int rc = find_dictionaries(layout, batch, dictionaries, &combinations, err);
    for (uint32_t k = 0; !rc && !combinations && k < layout->key_count; k++)
        rc = batch_column(batch, layout->keys[k], &column, err);
    for (uint32_t a = 0; !rc && a < layout->aggregate_count; a++) {
        const struct aggregate *aggregate = &layout->aggregates[a];
        if (aggregate->slot != NO_SLOT &&
            !(rc = aggregate_numbers(aggregate, batch, &numbers, err)) && !numbers)
            rc = batch_column(batch, aggregate->slot, &column, err);
    }
    size_t most_groups = layout->key_count ? batch->count : 1;
    return rc ? rc : batch_grow(batch, most_groups * layout->key_at, err);
}

int grouping_add(struct grouping *grouping, struct task *task, struct error *err)
{
    struct batch *batch = &task->batch;
    batch->may_split = false; /* its rows must not be counted twice */
    struct entry_set set = {.layout = grouping->layout};
    struct entry **entries = arena_alloc(batch->arena, batch->count * sizeof(struct entry *));
    int rc = entries ? find_groups(grouping, task, &set, entries, err) : fail_memory(err);
    if (!rc)
        rc = add_aggregates(grouping, task, &set, entries, err);
    if (!rc && grouping->layout->labels)
        add_labels(grouping->layout, batch, entries);
    if (!rc)
        rc = aggregate_table_merge(grouping->groups, &set, batch->arena, err);
    set_clear(&set);
    return rc;
}

int grouping_add_count(struct grouping *grouping, uint64_t rows, struct error *err)
{
    struct entry_set set = {.layout = grouping->layout};
    struct arena scratch = {0};
    struct text key = cell_text(EMPTY_CELL);
    struct entry *entry =
        set_insert(&set, key, key_hash(key, aggregate_table_seed(grouping->groups)));
    for (uint32_t a = 0; entry && rows && a < set.layout->aggregate_count; a++)
        *(uint64_t *)state_of(entry, &set.layout->aggregates[a]) = rows;
    int rc = aggregate_table_merge(grouping->groups, &set, &scratch, err);
    arena_free(&scratch);
    set_clear(&set);
    return rc;
}

/* A group's row, on its way to being a record. */
struct row {
    struct cell *cells;
    label_id *labels, label;
    char *rooms; /* NUMBER_TEXT_SIZE for each aggregate */
};

/* False if memory is out. */
static bool fill_row(const struct grouping *grouping, struct entry *entry, struct row *row,
                     struct arena *arena)
{
    const struct group_layout *layout = grouping->layout;
    /* Where it follows, other groups are unfinished. */
    bool sees_others = !layout->is_timed && !layout->has_min_group;
    key_cells(layout, entry, row->cells);
    for (size_t a = 0; a < layout->aggregate_count; a++) {
        const struct aggregate *aggregate = &layout->aggregates[a];
        struct verdict verdict = {
            aggregate, layout->bad_is_null, sees_others && grouping->has_values[a],
            row->rooms + a * NUMBER_TEXT_SIZE, &row->cells[layout->key_count + a]};
        struct error cause;
        if (!aggregate->kind->result(state_of(entry, aggregate), &verdict, &cause))
            continue;
        struct fault fault = {cause.code, cause.message, .is_clash = true};
        if (!(*verdict.cell = cell_of_fault(fault_copy(arena, &fault))).text)
            return false;
    }
    if (layout->labels) {
        const label_id *labels = entry_labels(layout, entry);
        row->label = label_both(layout->labels, labels[0], layout->label);
        memcpy(row->labels + layout->key_count, labels + 1,
               layout->aggregate_count * sizeof *labels);
    }
    return true;
}

struct finish {
    struct grouping *grouping;
    struct job *job;
};

/* What the entry's record is sorted by. Gives the length. */
static size_t put_place(const struct group_layout *layout, const struct entry *entry,
                        uint64_t place[2])
{
    size_t count = 0;
    if (layout->is_timed)
        place[count++] = htobe64((uint64_t)key_start(entry_key(layout, entry)) ^ 1ULL << 63);
    place[count++] = htobe64(entry->first);
    return count * sizeof *place;
}

static int make_records(void *context, struct entry *const *entries, uint32_t count,
                        struct arena *scratch, struct error *err)
{
    const struct finish *finish = context;
    const struct group_layout *layout = finish->grouping->layout;
    struct record_shape shape = grouping_shape(layout);
    struct row row = {.cells = ARENA_NEW(scratch, struct cell, shape.count),
                      .labels = ARENA_NEW(scratch, label_id, shape.count),
                      .rooms =
                          arena_alloc(scratch, (size_t)layout->aggregate_count * NUMBER_TEXT_SIZE)};
    struct sort_entry *sorted = arena_alloc(scratch, count * sizeof *sorted);
    if (!row.cells || !row.labels || !row.rooms || !sorted)
        return fail_memory(err);
    for (uint32_t i = 0; i < count; i++) {
        if (!fill_row(finish->grouping, entries[i], &row, scratch))
            return fail_memory(err);
        uint64_t place[2];
        size_t place_len = put_place(layout, entries[i], place);
        size_t size = record_size(&shape, row.cells);
        char *key = arena_alloc(scratch, place_len + size);
        if (!key)
            return fail_memory(err);
        char *record = mempcpy(key, place, place_len);
        record_put(&shape, row.cells, row.labels, row.label, record);
        sorted[i] = (struct sort_entry){{key, place_len}, {record, size}};
    }
    return sorter_add(finish->grouping->records, finish->job, sorted, count, err);
}

int grouping_finish(struct grouping *grouping, int64_t start, struct grouping *later,
                    struct job *job, struct error *err)
{
    struct aggregate_table_cut cut = {0};
    if (later)
        cut = (struct aggregate_table_cut){start, later->groups, entry_key, &later->inherited};
    /* With no key there is one group, even of no rows. */
    int rc = grouping->layout->key_count ? 0 : grouping_add_count(grouping, 0, err);
    if (!rc && grouping->distinct)
        rc = distinct_finish(grouping->distinct, grouping->groups, later ? later->distinct : NULL,
                             cut, job, err);
    distinct_close(grouping->distinct);
    grouping->distinct = NULL;
    if (!rc && grouping->values)
        rc = values_adopt(grouping->values, &grouping->medians, job, err);
    if (!rc && grouping->values)
        rc = values_finish(grouping->values, grouping->groups, later ? later->values : NULL, cut,
                           job, err);
    values_close(grouping->values);
    grouping->values = NULL;
    if (!rc)
        rc = aggregate_table_drain(grouping->groups, &cut, job, make_records,
                                   &(struct finish){grouping, job}, err);
    aggregate_table_close(grouping->groups);
    grouping->groups = NULL;
    median_runs_free(&grouping->medians);
    return rc ? rc : sorter_finish(grouping->records, job, err);
}

uint64_t grouping_inherited(const struct grouping *grouping)
{
    return grouping->inherited;
}

int grouping_take(struct grouping *grouping, struct arena *arena, const char ***records,
                  uint32_t *count, struct error *err)
{
    return sorter_take(grouping->records, arena, records, count, err);
}
