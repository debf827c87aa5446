/* `min` and `max`: numbers come before times, and times before text. */
#include "base/util.h"
#include "filters/group/aggregate.h"

enum rank { RANK_NONE, RANK_NUMBER, RANK_TIME, RANK_TEXT };

/* The best cell so far, and its reading. */
struct extreme {
    void *text;
    uint32_t len;
    uint32_t room; /* at `text`; 0 if that is borrowed */
    uint64_t place;
    int64_t major; /* a short number's units and scale, or a time's seconds and nanoseconds */
    int32_t minor;
    uint8_t flags, rank;
    bool is_long; /* a number that has to be read again */
};

static struct cell cell_of(const struct extreme *extreme)
{
    return (struct cell){extreme->text, extreme->len, extreme->flags};
}

static struct number number_in(const struct extreme *extreme)
{
    struct number number = {.units = extreme->major, .scale = extreme->minor};
    if (extreme->is_long)
        number_read_any(cell_of(extreme), &number);
    return number;
}

static int compare(const struct extreme *a, const struct extreme *b)
{
    if (a->rank != b->rank)
        return a->rank - b->rank;
    if (a->rank == RANK_TEXT)
        return text_compare(cell_text(cell_of(a)), cell_text(cell_of(b)));
    if (a->rank == RANK_TIME || (a->minor == b->minor && !a->is_long && !b->is_long))
        return moment_compare((struct moment){a->major, a->minor},
                              (struct moment){b->major, b->minor});
    struct number x = number_in(a), y = number_in(b);
    return number_compare(&x, &y);
}

static bool beats(const struct extreme *rival, const struct extreme *best, bool wants_most)
{
    if (rival->rank == RANK_NONE || best->rank == RANK_NONE)
        return rival->rank != RANK_NONE;
    int order = compare(rival, best);
    return order ? (order > 0) == wants_most : rival->place < best->place;
}

/* A cell with two readings has no one place in the order. */
static void refuse_doubt(const struct feed *feed, uint32_t index,
                         void (*read)(struct workspace *, struct value *))
{
    struct value value =
        value_of_cell(feed->space, feed_cell(feed, index), feed->aggregate->column);
    read(feed->space, &value);
    if (value.kind == VALUE_FAULT)
        pass_fault(feed->pass, index, value.fault);
}

static enum rank read_rank(const struct feed *feed, uint32_t index, struct extreme *extreme)
{
    struct cell cell = cell_of(extreme);
    struct short_number plain;
    if (number_read_short(cell, &plain)) {
        extreme->major = plain.units;
        extreme->minor = (int32_t)plain.scale;
        return RANK_NUMBER;
    }
    struct number number;
    enum readout readout = number_read_any(cell, &number);
    if (readout == READOUT_IN_DOUBT)
        refuse_doubt(feed, index, value_to_number);
    extreme->is_long = readout == READOUT_OK;
    if (readout != READOUT_UNREADABLE)
        return readout == READOUT_OK ? RANK_NUMBER : RANK_NONE;
    struct moment moment;
    readout = moment_read(cell, &moment);
    if (readout == READOUT_IN_DOUBT)
        refuse_doubt(feed, index, value_to_time);
    if (readout != READOUT_OK)
        return readout == READOUT_UNREADABLE ? RANK_TEXT : RANK_NONE;
    extreme->major = moment.seconds;
    extreme->minor = moment.nanoseconds;
    return RANK_TIME;
}

static void add(const struct feed *feed)
{
    bool wants_most = feed->aggregate->kind == &AGGREGATE_MAX;
    for (uint32_t i = 0; i < feed->pass->batch.count; i++) {
        struct cell cell = feed_cell(feed, i);
        struct extreme *best = state_of(feed->entries[i], feed->aggregate);
        struct extreme rival = {.text = (void *)cell.text,
                                .len = cell.len,
                                .place = row_place(feed->pass, i),
                                .flags = (uint8_t)cell.flags};
        rival.rank = (uint8_t)read_rank(feed, i, &rival);
        if (beats(&rival, best, wants_most))
            *best = rival;
    }
}

static void merge(struct extreme *best, const struct extreme *rival, bool wants_most,
                  struct heap *heap)
{
    if (!beats(rival, best, wants_most))
        return;
    void *text = best->text;
    uint32_t room = best->room;
    if (rival->len > room) {
        room = (uint32_t)whole_words(MAX(rival->len, room + room / 2));
        if (!(text = heap_alloc(heap, room)))
            return;
    }
    *best = *rival;
    best->text = memcpy(text, rival->text, rival->len);
    best->room = room;
}

static void min_merge(void *state, const void *other, struct heap *heap)
{
    merge(state, other, false, heap);
}

static void max_merge(void *state, const void *other, struct heap *heap)
{
    merge(state, other, true, heap);
}

static size_t parts_of(void *state, struct part *parts)
{
    struct extreme *extreme = state;
    *parts = (struct part){&extreme->text, extreme->len};
    return 1;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): other kinds write there */
static bool result(const void *state, char *room, struct cell *cell)
{
    (void)room;
    const struct extreme *best = state;
    *cell = best->rank == RANK_NONE ? EMPTY_CELL : cell_of(best);
    return true;
}

const struct aggregate_kind AGGREGATE_MIN = {
    "min", sizeof(struct extreme), KEEPS_NOTHING, add, min_merge, parts_of, result};
const struct aggregate_kind AGGREGATE_MAX = {
    "max", sizeof(struct extreme), KEEPS_NOTHING, add, max_merge, parts_of, result};
