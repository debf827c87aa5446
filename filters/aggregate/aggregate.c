/* Counts, and the aggregates that are made of totals. */
#include "filters/aggregate/aggregate.h"

#include "base/limits.h"
#include "base/util.h"
#include "filters/aggregate/median.h"

bool feed_read(const struct feed *feed, uint32_t index, struct cell cell, const char *column,
               struct number *number)
{
    struct short_number plain;
    if (number_read_short(cell, &plain)) {
        *number = (struct number){.units = plain.units, .scale = (int32_t)plain.scale};
        return true;
    }
    struct value value = value_of_cell(feed->space, cell, column);
    value_to_number(feed->space, &value);
    if (value.kind == VALUE_NUMBER) {
        *number = value.number;
        if (number_is_infinite(number) || number_add(number, &(struct number){0}, number)) {
            number->unit = value.number.unit;
            return true;
        }
        value = value_fault(feed->space, E2BIG, "%s: '%s' has more than %d digits",
                            feed->aggregate->text, text_shown(cell_text(cell)).string, MAX_DIGITS);
    }
    if (value.kind == VALUE_FAULT)
        task_fault(feed->task, index, value.fault);
    return false;
}

static int write_number(bool fits, struct number number, unit_id unit,
                        const struct verdict *verdict, struct error *err)
{
    number.unit = unit;
    if (fits && (*verdict->cell = number_cell(&number, verdict->room)).len)
        return 0;
    return fail(err, E2BIG, "%s overflows: arithmetic is limited to %d digits",
                verdict->aggregate->text, MAX_DIGITS);
}

static void count_add(const struct feed *feed)
{
    const struct aggregate aggregate = *feed->aggregate;
    uint32_t count = feed->task->batch.count;
    if (count && feed->is_one_group && !feed->cells) {
        *(uint64_t *)state_of(feed->entries[0], &aggregate) += count;
        return;
    }
    for (uint32_t i = 0; i < count; i++)
        *(uint64_t *)state_of(feed->entries[i], &aggregate) +=
            !feed->cells || !cell_is_null(feed_cell(feed, i));
}

static void count_merge(void *state, const void *other, struct heap *heap)
{
    (void)heap;
    *(uint64_t *)state += *(const uint64_t *)other;
}

static int count_result(const void *state, const struct verdict *verdict, struct error *err)
{
    return write_number(true, (struct number){.units = *(const uint64_t *)state}, 0, verdict, err);
}

static void sum_numbers(const struct feed *feed)
{
    const struct aggregate aggregate = *feed->aggregate;
    const struct numbers numbers = *feed->numbers;
    struct entry *const *entries = feed->entries;
    const uint32_t *rows = feed->task->batch.rows;
    for (uint32_t i = 0, count = feed->task->batch.count; i < count; i++) {
        struct short_number number = {numbers.units[rows[i]], numbers.scales[rows[i]]};
        if (number.scale != NO_NUMBER)
            total_add_short(state_of(entries[i], &aggregate), number, feed->heap);
    }
}

static void sum_add(const struct feed *feed)
{
    if (feed->numbers) {
        sum_numbers(feed);
        return;
    }
    const struct aggregate aggregate = *feed->aggregate;
    const struct batch *batch = &feed->task->batch;
    for (uint32_t i = 0; i < batch->count; i++) {
        struct total *total = state_of(feed->entries[i], &aggregate);
        struct cell cell = feed->cells[batch->rows[i]];
        struct short_number plain;
        struct number number;
        if (number_read_short(cell, &plain))
            total_add_short(total, plain, feed->heap);
        else if (cell.len && feed_number(feed, i, &number))
            total_add(total, &number, feed->heap);
    }
}

static void sum_merge(void *state, const void *other, struct heap *heap)
{
    total_merge(state, other, heap);
}

static size_t sum_parts(void *state, struct part *parts)
{
    *parts = (struct part){&((struct total *)state)->rest, sizeof(struct rest)};
    return 1;
}

static int total_result(const struct total *total,
                        bool (*compute)(const struct total *, struct number *),
                        const struct verdict *verdict, struct error *err)
{
    if (total_check(total, err))
        return fail_within(err, "%s", verdict->aggregate->text);
    int infinity = total_infinity(total);
    *verdict->cell = EMPTY_CELL;
    if (!total->count || infinity == TOTAL_UNDEFINED)
        return 0;
    struct number number = number_infinite(infinity < 0);
    bool fits = infinity || compute(total, &number);
    return write_number(fits, number, total->unit, verdict, err);
}

static int sum_result(const void *state, const struct verdict *verdict, struct error *err)
{
    return total_result(state, total_sum, verdict, err);
}

static int avg_result(const void *state, const struct verdict *verdict, struct error *err)
{
    return total_result(state, total_mean, verdict, err);
}

static int median_result(const void *state, const struct verdict *verdict, struct error *err)
{
    const struct total middle = median_middle(state, verdict->aggregate->share);
    return total_result(&middle, middle.count == 1 ? total_sum : total_mean, verdict, err);
}

struct variance {
    struct total values, squares;
};

static void stddev_add(const struct feed *feed)
{
    for (uint32_t i = 0; i < feed->task->batch.count; i++) {
        struct variance *spread = state_of(feed->entries[i], feed->aggregate);
        struct number number;
        if (feed_number(feed, i, &number)) {
            total_add(&spread->values, &number, feed->heap);
            total_add_product(&spread->squares, &number, &number, feed->heap);
        }
    }
}

static void stddev_merge(void *state, const void *other, struct heap *heap)
{
    struct variance *spread = state;
    const struct variance *more = other;
    total_merge(&spread->values, &more->values, heap);
    total_merge(&spread->squares, &more->squares, heap);
}

static size_t stddev_parts(void *state, struct part *parts)
{
    struct variance *spread = state;
    return sum_parts(&spread->values, &parts[0]) + sum_parts(&spread->squares, &parts[1]);
}

static int stddev_result(const void *state, const struct verdict *verdict, struct error *err)
{
    const struct variance *spread = state;
    if (total_check(&spread->values, err))
        return fail_within(err, "%s", verdict->aggregate->text);
    *verdict->cell = EMPTY_CELL;
    if (spread->values.count < 2 || total_infinity(&spread->values))
        return 0;
    struct number deviation;
    bool fits = total_deviation(&spread->values, &spread->squares, &deviation);
    return write_number(fits, deviation, spread->values.unit, verdict, err);
}

const struct aggregate_kind AGGREGATE_COUNT = {sizeof(uint64_t), KEEPS_NOTHING, count_add,
                                               count_merge,      NULL,          count_result};
const struct aggregate_kind AGGREGATE_COUNT_DISTINCT = {
    sizeof(uint64_t), KEEPS_TEXTS, NULL, count_merge, NULL, count_result};
static const struct aggregate_kind AGGREGATE_MEDIAN = {
    sizeof(struct median), KEEPS_NUMBERS, NULL, median_merge, sum_parts, median_result};
static const struct aggregate_kind SUM = {
    sizeof(struct total), KEEPS_NOTHING, sum_add, sum_merge, sum_parts, sum_result};
static const struct aggregate_kind AVG = {
    sizeof(struct total), KEEPS_NOTHING, sum_add, sum_merge, sum_parts, avg_result};
static const struct aggregate_kind STDDEV = {
    sizeof(struct variance), KEEPS_NOTHING, stddev_add, stddev_merge, stddev_parts, stddev_result};

const struct aggregate_kind *const AGGREGATE_KINDS[WINDOW_ROW_NUMBER] = {
    [AGG_COUNT] = &AGGREGATE_COUNT,
    [AGG_COUNT_DISTINCT] = &AGGREGATE_COUNT_DISTINCT,
    [AGG_SUM] = &SUM,
    [AGG_AVG] = &AVG,
    [AGG_MIN] = &AGGREGATE_MIN,
    [AGG_MAX] = &AGGREGATE_MAX,
    [AGG_MEDIAN] = &AGGREGATE_MEDIAN,
    [AGG_STDDEV] = &STDDEV,
    [AGG_QUANTILE] = &AGGREGATE_MEDIAN,
    [AGG_FIRST] = &AGGREGATE_FIRST,
    [AGG_LAST] = &AGGREGATE_LAST,
    [AGG_CORR] = &AGGREGATE_CORR};

int aggregate_numbers(const struct aggregate *aggregate, struct batch *batch,
                      const struct numbers **numbers, struct error *err)
{
    *numbers = NULL;
    if (aggregate->kind == &AGGREGATE_MEDIAN)
        return batch_read_numbers(batch, aggregate->slot, numbers, err);
    return aggregate->kind->add == sum_add ? batch_numbers(batch, aggregate->slot, numbers, err)
                                           : 0;
}
