/* `describe`: one pass of totals over all the columns, which are then turned into a row for each.
 * A column's type is known only at the end, so it is totalled both as text and as values. */
#include <inttypes.h>
#include <stdio.h>

#include "base/profile.h"
#include "base/util.h"
#include "filters/aggregate/aggregate.h"
#include "filters/queue.h"
#include "filters/stages.h"

/* A column's totals. The count of all rows comes after those of the last. */
enum {
    VALUES,
    WORDS,
    DISTINCT,
    DISTINCT_WORDS,
    LEAST_TEXT,
    MOST_TEXT,
    LEAST_VALUE,
    MOST_VALUE,
    TOTALS
};

struct described {
    struct producer values, words; /* each gives empty cells once the column is known to be text */
    struct field field;
    pthread_mutex_t lock; /* guards the profile */
    struct profile profile;
    atomic_bool is_text;
};

struct description {
    struct queue queue;
    struct stage stage; /* the last of `totals` */
    struct pipeline *totals;
    struct described *columns;
    uint32_t count;
};

/* It keeps the profile too. A slice may be made twice, so only the type of that counts. */
static int make_values(const struct producer *producer, struct batch *batch, uint32_t slot,
                       struct column *column, struct error *err)
{
    (void)slot;
    struct described *described = CONTAINER_OF(producer, struct described, values);
    const struct column *whole;
    struct profile own = {0};
    int rc = batch_column(batch, described->field.slot, &whole, err);
    if (rc)
        return rc;
    profile_add(&own, whole->cells, batch->rows, batch->count);
    pthread_mutex_lock(&described->lock);
    profile_merge(&described->profile, &own);
    described->is_text = profile_is_text(&described->profile);
    pthread_mutex_unlock(&described->lock);
    if (described->is_text)
        batch_fill(batch, EMPTY_CELL, column->cells);
    else
        column->cells = whole->cells;
    return 0;
}

static int make_words(const struct producer *producer, struct batch *batch, uint32_t slot,
                      struct column *column, struct error *err)
{
    (void)slot;
    const struct described *described = CONTAINER_OF(producer, struct described, words);
    const bool is_text = described->is_text;
    const struct column *whole;
    int rc = batch_column(batch, described->field.slot, &whole, err);
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        const struct cell cell = whole->cells[batch->rows[i]];
        column->cells[batch->rows[i]] = !is_text && cell_is_missing_word(cell) ? cell : EMPTY_CELL;
    }
    return rc;
}

static int list_totals(struct pipeline *input, struct described *described,
                       struct aggregate *totals, struct error *err)
{
    static const struct aggregate_kind *const KINDS[TOTALS] = {&AGGREGATE_COUNT,
                                                               &AGGREGATE_COUNT,
                                                               &AGGREGATE_COUNT_DISTINCT,
                                                               &AGGREGATE_COUNT_DISTINCT,
                                                               &AGGREGATE_LEAST_TEXT,
                                                               &AGGREGATE_MOST_TEXT,
                                                               &AGGREGATE_MIN,
                                                               &AGGREGATE_MAX};
    const uint32_t own = described->field.slot;
    uint32_t values, words;
    int rc = pipeline_add_slot(input, &described->values, &values, err);
    if (rc || (rc = pipeline_add_slot(input, &described->words, &words, err)))
        return rc;
    const uint32_t slots[TOTALS] = {own, words, own, words, own, own, values, values};
    for (int i = 0; i < TOTALS; i++)
        totals[i] =
            (struct aggregate){KINDS[i], slots[i], described->field.name, .text = "describe"};
    return 0;
}

static uint64_t count_in(const struct batch *totals, uint32_t slot)
{
    uint64_t count = 0;
    text_to_count(cell_text(totals->columns[slot].cells[*totals->rows]), &count);
    return count;
}

static struct cell count_cell(uint64_t count, char room[NUMBER_TEXT_SIZE + PADDING])
{
    return number_cell(&(struct number){.units = count}, room);
}

static int add_row(struct description *description, uint32_t number, const struct batch *totals,
                   struct error *err)
{
    const struct described *described = &description->columns[number];
    const enum column_kind kind = profile_type(&described->profile, described->field.type).kind;

    const uint32_t first = number * TOTALS, row = *totals->rows;
    const uint64_t values = count_in(totals, first + VALUES) -
                            (kind == COLUMN_TEXT ? 0 : count_in(totals, first + WORDS));
    const struct column *extremes =
        &totals->columns[first + (kind == COLUMN_TEXT ? LEAST_TEXT : LEAST_VALUE)];
    const char *name = arena_string(totals->arena, described->field.name);
    char type[16 + PADDING] = "", rooms[3][NUMBER_TEXT_SIZE + PADDING] = {""};
    if (!name)
        return fail_memory(err);
    const struct cell cells[] = {
        {name, (uint32_t)strlen(name), 0},
        {type, (uint32_t)snprintf(type, sizeof type, "%s", column_kind_name(kind)), 0},
        count_cell(values, rooms[0]),
        count_cell(count_in(totals, description->count * TOTALS) - values, rooms[1]),
        count_cell(count_in(totals, first + DISTINCT) -
                       (kind == COLUMN_TEXT ? 0 : count_in(totals, first + DISTINCT_WORDS)),
                   rooms[2]),
        extremes[0].cells[row],
        extremes[1].cells[row]};
    const label_id all = column_label(&totals->columns[first + DISTINCT], row);
    return queue_add(&description->queue, cells, (label_id[]){0, all, all, all, all, all, all},
                     batch_row_label(totals, row), err);
}

static int take_totals(struct stage *stage, struct task *task, struct error *err)
{
    struct description *description = CONTAINER_OF(stage, struct description, stage);
    int rc = 0;
    for (uint32_t c = 0; !rc && c < description->count; c++)
        rc = add_row(description, c, &task->batch, err);
    return rc;
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct description *description = CONTAINER_OF(source, struct description, queue.source);
    queue_empty(&description->queue);
    int rc = pipeline_run(description->totals, job, err);
    *supply = description->queue.bytes ? SUPPLY_READY : SUPPLY_ENDED;
    return rc ? rc : queue_seal(&description->queue, err);
}

/* A heading needs PADDING, which the arena gives. */
static int open_rows(struct plan *plan, struct queue *queue, struct pipeline **pipeline,
                     struct error *err)
{
    static const char *const HEADINGS[] = {"column",   "type", "values", "missing",
                                           "distinct", "min",  "max"};
    struct schema columns = {0};
    int rc = 0;
    for (uint32_t c = 0; !rc && c < COUNT_OF(HEADINGS); c++)
        rc = schema_add(&columns, &plan->arena, arena_string(&plan->arena, HEADINGS[c]), c, err);
    return rc ? rc : queue_open(queue, plan, &columns, pipeline, err);
}

int describe_add(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
                 struct error *err)
{
    (void)node;
    struct pipeline *input = *pipeline;
    const uint32_t count = input->schema.count;
    struct description *description = ARENA_NEW(&plan->arena, struct description, 1);
    struct described *columns = ARENA_NEW(&plan->arena, struct described, count);
    struct aggregate *totals = ARENA_NEW(&plan->arena, struct aggregate, count * TOTALS + 1);
    if (!description || !columns || !totals)
        return fail_memory(err);
    *description = (struct description){
        .queue = {.source.refill = refill, .shape.has_labels = input->labels != NULL},
        .stage = {.run = take_totals, .ordered = true},
        .totals = input,
        .columns = columns,
        .count = count};
    int rc = 0;
    for (size_t c = 0; !rc && c < count; c++) {
        columns[c] = (struct described){{make_values, .may_fault = true},
                                        {.make = make_words},
                                        input->schema.fields[c],
                                        .lock = PTHREAD_MUTEX_INITIALIZER};
        rc = list_totals(input, &columns[c], totals + c * TOTALS, err);
    }
    totals[(size_t)count * TOTALS] =
        (struct aggregate){&AGGREGATE_COUNT, NO_SLOT, .text = "describe"};
    if (rc || (rc = group_totals(plan, totals, count * TOTALS + 1, &description->totals, err)) ||
        (rc = open_rows(plan, &description->queue, pipeline, err)))
        return rc;
    pipeline_add_stage(description->totals, &description->stage);
    (*pipeline)->label = input->label;
    return 0;
}
