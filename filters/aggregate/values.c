/* A tally is an entry that counts one value. Its key is a `struct owner`, the group's key, and the
 * value, in a form that sorts. A median also has a tally with no value,
 * which counts all of the group's numbers and sorts just before them. */
#include "filters/aggregate/values.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/util.h"
#include "filters/aggregate/total.h"
#include "index/sort/sorter.h"

struct owner {
    uint32_t aggregate, key_len;
};

/* In the order of its bytes. The middle two are inverted for a negative number. */
struct sortable {
    uint8_t sign; /* 0 negative, 1 zero, 2 positive */
    uint8_t
        magnitude; /* the digits before the point, plus NUMBER_MAX_PLACES; or UINT8_MAX for inf */
    uint8_t digits[16]; /* filled with zeros to MAX_DIGITS; the highest byte is first */
    uint8_t scale;
};

struct value_tally {
    struct owner owner;
    struct text key, value;
};

struct values {
    const struct group_layout *groups;
    struct aggregate counter;
    struct group_layout layout;
    struct aggregate_table *table;
    struct sorter *sorter;
    atomic_bool has_numbers;
};

int values_open(const struct group_layout *layout, struct quota *disk, struct budget *memory,
                uint64_t most, struct values **opened, struct error *err)
{
    struct values *values = *opened = malloc(sizeof *values);
    if (!values)
        return fail_memory(err);
    *values = (struct values){.groups = layout,
                              .counter.kind = &AGGREGATE_COUNT,
                              .layout = {.aggregates = &values->counter, .aggregate_count = 1}};
    layout_settle(&values->layout);
    int rc = aggregate_table_open(&values->layout, disk, memory, most, &values->table, err);
    return rc ? rc : sorter_open(disk, memory, UINT64_MAX, &values->sorter, err);
}

void values_close(struct values *values)
{
    if (!values)
        return;
    aggregate_table_close(values->table);
    sorter_close(values->sorter);
    free(values);
}

static struct sortable sortable_of(const struct number *number)
{
    const __int128 least = (__int128)SHORT_POWERS[18] * SHORT_POWERS[18] * 10;
    struct sortable sortable = {.sign = 1, .scale = (uint8_t)number->scale};
    if (!number->units)
        return sortable;
    bool minus = number->units < 0;
    if (number_is_infinite(number))
        return (struct sortable){.sign = minus ? 0 : 2, .magnitude = minus ? 0 : UINT8_MAX};
    __int128 size = minus ? -number->units : number->units;
    int digits = MAX_DIGITS;
    for (; size < least / (__int128)1e8; digits -= 8)
        size *= SHORT_POWERS[8];
    for (; size < least; digits--)
        size *= 10;
    uint8_t flip = minus ? UINT8_MAX : 0;
    sortable.sign = minus ? 0 : 2;
    sortable.magnitude = (uint8_t)(digits - number->scale + NUMBER_MAX_PLACES) ^ flip;
    for (size_t i = sizeof sortable.digits; i--; size >>= 8)
        sortable.digits[i] = (uint8_t)size ^ flip;
    return sortable;
}

static struct number number_of_sortable(struct text bytes)
{
    struct sortable sortable;
    memcpy(&sortable, bytes.data, sizeof sortable);
    uint8_t flip = sortable.sign ? 0 : UINT8_MAX;
    if ((sortable.magnitude ^ flip) == UINT8_MAX)
        return number_infinite(flip);
    struct number number = {.scale = sortable.scale};
    for (size_t i = 0; i < sizeof sortable.digits; i++)
        number.units = number.units << 8 | (sortable.digits[i] ^ flip);
    int digits = (sortable.magnitude ^ flip) - NUMBER_MAX_PLACES + sortable.scale;
    for (int step; number.units && digits < MAX_DIGITS; digits += step) {
        step = MIN(MAX_DIGITS - digits, SHORT_DIGITS);
        number.units /= SHORT_POWERS[step];
    }
    number.units = flip ? -number.units : number.units;
    return number;
}

static struct value_tally tally_of(struct text bytes)
{
    struct value_tally tally;
    memcpy(&tally.owner, bytes.data, sizeof tally.owner);
    tally.key = (struct text){bytes.data + sizeof tally.owner, tally.owner.key_len};
    tally.value = (struct text){tally.key.data + tally.key.len,
                                bytes.len - sizeof tally.owner - tally.key.len};
    return tally;
}

/* One batch's tallies. */
struct tallies {
    const struct values *values;
    uint64_t seed;
    struct entry_set set;
    struct buf key;
};

static void count_value(struct tallies *tallies, uint32_t aggregate, struct text group,
                        struct text value)
{
    struct owner owner = {aggregate, (uint32_t)group.len};
    size_t len = sizeof owner + group.len + value.len;
    char *room = buf_reserve(&tallies->key, len);
    if (!room)
        return;
    memcpy(mempcpy(mempcpy(room, &owner, sizeof owner), group.data, group.len), value.data,
           value.len);
    struct text key = {room, len};
    struct entry *entry = set_find(&tallies->set, key, key_hash(key, tallies->seed));
    if (entry)
        ++*(uint64_t *)state_of(entry, &tallies->values->counter);
}

static void count_number(struct tallies *tallies, uint32_t aggregate, struct text group,
                         const struct number *number)
{
    struct sortable value = sortable_of(number);
    count_value(tallies, aggregate, group, (struct text){(char *)&value, sizeof value});
    count_value(tallies, aggregate, group, text_of(""));
}

/* Empties the tallies. */
static int merge_tallies(struct tallies *tallies, struct arena *scratch, struct error *err)
{
    int rc = buf_check(&tallies->key, err);
    if (!rc)
        rc = aggregate_table_merge(tallies->values->table, &tallies->set, scratch, err);
    buf_free(&tallies->key);
    set_clear(&tallies->set);
    return rc;
}

int values_add(struct values *values, const struct feed *feed, struct error *err)
{
    const struct batch *batch = &feed->task->batch;
    uint32_t aggregate = (uint32_t)(feed->aggregate - values->groups->aggregates);
    struct tallies tallies = {
        values, aggregate_table_seed(values->table), {.layout = &values->layout}, {0}};
    if (!set_reserve(&tallies.set, batch->count))
        return fail_memory(err);
    for (uint32_t i = 0; i < batch->count; i++) {
        struct text group = entry_key(values->groups, feed->entries[i]);
        struct number number;
        if (!cell_is_null(feed_cell(feed, i)) && feed_number(feed, i, &number)) {
            total_add_unit(state_of(feed->entries[i], feed->aggregate), number.unit, feed->heap);
            count_number(&tallies, aggregate, group, &number);
        }
    }
    values->has_numbers = true;
    return merge_tallies(&tallies, batch->arena, err);
}

struct adoption {
    struct tallies tallies;
    struct job *job;
};

/* With no run, it merges what is left. */
static int adopt_run(void *context, const struct median_run *run, struct error *err)
{
    enum { MOST_TALLIES = 4096 };
    struct adoption *adoption = context;
    struct tallies *tallies = &adoption->tallies;
    if (run && !set_reserve(&tallies->set, run->count))
        return fail_memory(err);
    for (uint32_t i = 0; run && i < run->count; i++) {
        struct short_number plain = median_number(run->words[i]);
        count_number(tallies, run->aggregate,
                     (struct text){(const char *)(run->words + run->count), run->key_len},
                     &(struct number){.units = plain.units, .scale = (int32_t)plain.scale});
    }
    if (run && tallies->set.count < MOST_TALLIES)
        return 0;
    struct arena scratch = {0};
    int rc = merge_tallies(tallies, &scratch, err);
    arena_free(&scratch);
    return rc ? rc : job_yield(adoption->job, err);
}

int values_adopt(struct values *values, const struct median_runs *runs, struct job *job,
                 struct error *err)
{
    struct adoption adoption = {
        {values, aggregate_table_seed(values->table), {.layout = &values->layout}, {0}}, job};
    int rc = values->has_numbers ? median_each_run(runs, adopt_run, &adoption, err) : 0;
    if (!rc)
        rc = adopt_run(&adoption, NULL, err);
    buf_free(&adoption.tallies.key);
    set_clear(&adoption.tallies.set);
    return rc;
}

struct values_finish {
    const struct values *values;
    struct aggregate_table *groups;
    struct job *job;
    uint64_t total, seen; /* of the median whose tallies are going by */
};

/* The state of the tally's aggregate, in its group. NULL if memory is out. */
static void *state_for(const struct values_finish *finish, struct entry_set *set,
                       struct value_tally tally)
{
    struct entry *group =
        set_reserve(set, 1)
            ? set_find(set, tally.key, key_hash(tally.key, aggregate_table_seed(finish->groups)))
            : NULL;
    return group ? state_of(group, &set->layout->aggregates[tally.owner.aggregate]) : NULL;
}

static int sort_tallies(void *context, struct entry *const *entries, uint32_t count,
                        struct arena *scratch, struct error *err)
{
    const struct values_finish *finish = context;
    const struct values *values = finish->values;
    struct sort_entry *numbers = arena_alloc(scratch, count * sizeof *numbers);
    if (!numbers)
        return fail_memory(err);
    for (uint32_t i = 0; i < count; i++) {
        struct text key = entry_key(&values->layout, entries[i]);
        numbers[i] =
            (struct sort_entry){key, {(char *)entries[i], values->layout.key_at + key.len}};
    }
    return sorter_add(values->sorter, finish->job, numbers, count, err);
}

/* Takes the next tally in order, which is not aligned, and keeps its number if it is a middle one.
 */
static void seek_middle(struct values_finish *finish, const char *bytes, struct entry_set *set)
{
    const struct values *values = finish->values;
    struct entry head;
    uint64_t count;
    memcpy(&head, bytes, sizeof head);
    memcpy(&count, bytes + values->counter.offset, sizeof count);
    struct value_tally tally = tally_of((struct text){bytes + values->layout.key_at, head.key_len});
    if (!tally.value.len) {
        finish->total = count;
        finish->seen = 0;
        return;
    }
    const struct quantile_place place =
        quantile_place(finish->total, values->groups->aggregates[tally.owner.aggregate].share);
    for (unsigned side = 0; side < 2 && place.weights[side]; side++) {
        if (place.rank + side < finish->seen || place.rank + side >= finish->seen + count)
            continue;
        struct number number = number_of_sortable(tally.value);
        struct total *total = state_for(finish, set, tally);
        if (total)
            total_add_times(total, &number, place.weights[side], &set->heap);
    }
    finish->seen += count;
}

static int find_medians(struct values_finish *finish, struct error *err)
{
    struct sorter *sorter = finish->values->sorter;
    struct arena scratch = {0};
    int rc = sorter_finish(sorter, finish->job, err);
    for (uint32_t count = 1; !rc && count; arena_reset(&scratch)) {
        struct entry_set set = {.layout = finish->values->groups};
        const char **tallies;
        if ((rc = job_yield(finish->job, err)) ||
            (rc = sorter_take(sorter, &scratch, &tallies, &count, err)))
            break;
        for (uint32_t i = 0; i < count; i++)
            seek_middle(finish, tallies[i], &set);
        rc = aggregate_table_merge(finish->groups, &set, &scratch, err);
        set_clear(&set);
    }
    arena_free(&scratch);
    return rc;
}

static struct text owner_key(const struct group_layout *layout, const struct entry *entry)
{
    return tally_of(entry_key(layout, entry)).key;
}

int values_finish(struct values *values, struct aggregate_table *groups, struct values *later,
                  struct aggregate_table_cut cut, struct job *job, struct error *err)
{
    cut.later = later ? later->table : NULL;
    cut.group_key = owner_key;
    struct values_finish finish = {.values = values, .groups = groups, .job = job};
    int rc = aggregate_table_drain(values->table, &cut, job, sort_tallies, &finish, err);
    return rc ? rc : find_medians(&finish, err);
}
