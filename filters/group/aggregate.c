/* Counts, and the aggregates that are made of totals. */
#include "filters/group/aggregate.h"

#include "base/limits.h"
#include "base/suggest.h"
#include "base/util.h"
#include "filters/group/total.h"

bool feed_number(const struct feed *feed, uint32_t index, struct number *number)
{
    struct cell cell = feed_cell(feed, index);
    struct short_number plain;
    if (number_read_short(cell, &plain)) {
        *number = (struct number){.units = plain.units, .scale = (int32_t)plain.scale};
        return true;
    }
    struct value value = value_of_cell(feed->space, cell, feed->aggregate->column);
    value_to_number(feed->space, &value);
    if (value.kind == VALUE_NUMBER) {
        if (number_add(&value.number, &(struct number){0}, number))
            return true;
        value = value_fault(feed->space, E2BIG, "%s: '%s' has more than %d digits",
                            feed->aggregate->text, text_shown(cell_text(cell)).string, MAX_DIGITS);
    }
    if (value.kind == VALUE_FAULT)
        pass_fault(feed->pass, index, value.fault);
    return false;
}

static bool write_number(const struct number *number, char *room, struct cell *cell)
{
    *cell = (struct cell){room, (uint32_t)number_format(number, room), CELL_NUMBER | CELL_BARE};
    return cell->len;
}

static void count_add(const struct feed *feed)
{
    const struct aggregate aggregate = *feed->aggregate;
    uint32_t count = feed->pass->batch.count;
    for (uint32_t i = 0; i < count; i++)
        *(uint64_t *)state_of(feed->entries[i], &aggregate) +=
            !feed->cells || !cell_is_null(feed_cell(feed, i));
}

static void count_merge(void *state, const void *other, struct heap *heap)
{
    (void)heap;
    *(uint64_t *)state += *(const uint64_t *)other;
}

static bool count_result(const void *state, char *room, struct cell *cell)
{
    return write_number(&(struct number){.units = *(const uint64_t *)state}, room, cell);
}

static void sum_add(const struct feed *feed)
{
    const struct aggregate aggregate = *feed->aggregate;
    const struct batch *batch = &feed->pass->batch;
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
    *parts = (struct part){&((struct total *)state)->rest, sizeof(struct big)};
    return 1;
}

static bool sum_result(const void *state, char *room, struct cell *cell)
{
    const struct total *total = state;
    struct number sum;
    *cell = EMPTY_CELL;
    return !total->count || (total_sum(total, &sum) && write_number(&sum, room, cell));
}

static bool avg_result(const void *state, char *room, struct cell *cell)
{
    const struct total *total = state;
    struct number mean;
    *cell = EMPTY_CELL;
    return !total->count || (total_mean(total, &mean) && write_number(&mean, room, cell));
}

static bool median_result(const void *state, char *room, struct cell *cell)
{
    const struct total *middle = state;
    return middle->count == 1 ? sum_result(state, room, cell) : avg_result(state, room, cell);
}

struct spread {
    struct total values, squares;
};

static void stddev_add(const struct feed *feed)
{
    for (uint32_t i = 0; i < feed->pass->batch.count; i++) {
        struct spread *spread = state_of(feed->entries[i], feed->aggregate);
        struct number number;
        if (feed_number(feed, i, &number)) {
            total_add(&spread->values, &number, feed->heap);
            total_add_square(&spread->squares, &number, feed->heap);
        }
    }
}

static void stddev_merge(void *state, const void *other, struct heap *heap)
{
    struct spread *spread = state;
    const struct spread *more = other;
    total_merge(&spread->values, &more->values, heap);
    total_merge(&spread->squares, &more->squares, heap);
}

static size_t stddev_parts(void *state, struct part *parts)
{
    struct spread *spread = state;
    return sum_parts(&spread->values, &parts[0]) + sum_parts(&spread->squares, &parts[1]);
}

static bool stddev_result(const void *state, char *room, struct cell *cell)
{
    const struct spread *spread = state;
    struct number deviation;
    *cell = EMPTY_CELL;
    return spread->values.count < 2 ||
           (total_deviation(&spread->values, &spread->squares, &deviation) &&
            write_number(&deviation, room, cell));
}

const struct aggregate_kind AGGREGATE_COUNT = {
    "count", sizeof(uint64_t), KEEPS_NOTHING, count_add, count_merge, NULL, count_result};
const struct aggregate_kind AGGREGATE_COUNT_DISTINCT = {
    "count_distinct", sizeof(uint64_t), KEEPS_TEXTS, NULL, count_merge, NULL, count_result};
const struct aggregate_kind AGGREGATE_MEDIAN = {
    "median", sizeof(struct total), KEEPS_NUMBERS, NULL, sum_merge, sum_parts, median_result};
static const struct aggregate_kind SUM = {
    "sum", sizeof(struct total), KEEPS_NOTHING, sum_add, sum_merge, sum_parts, sum_result};
static const struct aggregate_kind AVG = {
    "avg", sizeof(struct total), KEEPS_NOTHING, sum_add, sum_merge, sum_parts, avg_result};
static const struct aggregate_kind STDDEV = {"stddev",     sizeof(struct spread), KEEPS_NOTHING,
                                             stddev_add,   stddev_merge,          stddev_parts,
                                             stddev_result};

int aggregate_find(struct text name, const struct aggregate_kind **kind, struct error *err)
{
    static const struct aggregate_kind *const kinds[] = {
        &AGGREGATE_COUNT, &AGGREGATE_COUNT_DISTINCT, &SUM,   &AVG, &AGGREGATE_MIN,
        &AGGREGATE_MAX,   &AGGREGATE_MEDIAN,         &STDDEV};
    struct suggestion suggestion = suggestion_for(name);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        *kind = kinds[i];
        if (text_same_name(name, text_of(kinds[i]->name)))
            return 0;
        suggestion_offer(&suggestion, kinds[i]->name);
    }
    return fail(err, EINVAL, "no aggregate '%s'%s", text_shown(name).string,
                *suggestion.hint
                    ? suggestion.hint
                    : "; use count, count_distinct, sum, avg, min, max, median or stddev");
}
