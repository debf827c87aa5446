/* `min` and `max`. Cells of different kinds have no order, so a state keeps the best cell of the
 * highest kind, and that of the next kind to quote. */
#include "base/util.h"
#include "filters/aggregate/aggregate.h"

/* A cell, and its reading. */
struct candidate {
    void *text;
    uint64_t place;
    int64_t major; /* a short number's units and scale, or a time's seconds and nanoseconds */
    int32_t minor;
    uint32_t len, flags;
    uint8_t kind;
    bool is_long; /* a number that has to be read again */
};

struct stray {
    struct candidate candidate; /* its own `text` is not kept up */
    size_t room;
    char text[];
};

struct extreme {
    struct candidate best;
    void *stray;        /* a struct stray, or NULL */
    uint32_t stray_len; /* of its text */
    uint32_t room;      /* at `best.text`; 0 if that is borrowed */
    struct mix mix;
};

static struct cell cell_of(const struct candidate *candidate)
{
    return (struct cell){candidate->text, candidate->len, candidate->flags};
}

static struct candidate stray_of(const struct extreme *extreme)
{
    struct stray *stray = extreme->stray;
    if (!stray)
        return (struct candidate){.kind = READING_MISSING};
    struct candidate candidate = stray->candidate;
    candidate.text = stray->text;
    return candidate;
}

static struct number number_in(const struct candidate *candidate)
{
    struct number number = {.units = candidate->major, .scale = candidate->minor};
    if (candidate->is_long)
        number_read_any(cell_of(candidate), &number);
    return number;
}

static int compare(const struct candidate *a, const struct candidate *b)
{
    if (a->kind == READING_TEXT)
        return text_compare(cell_text(cell_of(a)), cell_text(cell_of(b)));
    if (a->kind != READING_NUMBER || (a->minor == b->minor && !a->is_long && !b->is_long))
        return moment_compare((struct moment){.seconds = a->major, .nanoseconds = a->minor},
                              (struct moment){.seconds = b->major, .nanoseconds = b->minor});
    struct number x = number_in(a), y = number_in(b);
    return number_compare(&x, &y);
}

static inline bool beats(const struct candidate *rival, const struct candidate *best,
                         bool wants_most)
{
    if (rival->kind != best->kind || rival->kind == READING_MISSING)
        return rival->kind > best->kind;
    int order = compare(rival, best);
    return order ? (order > 0) == wants_most : rival->place < best->place;
}

/* For a candidate of a lower kind than the best. */
static void offer_stray(struct extreme *extreme, const struct candidate *rival, bool wants_most,
                        struct heap *heap)
{
    struct candidate known = stray_of(extreme);
    if (!beats(rival, &known, wants_most))
        return;
    struct stray *stray = extreme->stray;
    if (!stray || stray->room < rival->len) {
        size_t room = MAX(rival->len, stray ? stray->room + stray->room / 2 : 0);
        if (!(stray = heap_alloc(heap, sizeof *stray + room)))
            return;
        stray->room = room;
    }
    stray->candidate = *rival;
    memcpy(stray->text, rival->text, rival->len);
    extreme->stray = stray;
    extreme->stray_len = rival->len;
}

/* Whether the rival is to take the place of the best. A loser of another kind may be the stray. */
static inline bool challenge(struct extreme *extreme, const struct candidate *rival,
                             bool wants_most, struct heap *heap)
{
    bool wins = beats(rival, &extreme->best, wants_most);
    const struct candidate *loser = wins ? &extreme->best : rival;
    if (rival->kind != extreme->best.kind && loser->kind != READING_MISSING)
        offer_stray(extreme, loser, wants_most, heap);
    return wins;
}

/* A cell with two readings has no one place in the order. */
static void refuse_doubt(const struct feed *feed, uint32_t index, enum reading_kind kind)
{
    struct value value =
        value_of_cell(feed->space, feed_cell(feed, index), feed->aggregate->column);
    (kind == READING_NUMBER ? value_to_number : value_to_time)(feed->space, &value);
    if (value.kind == VALUE_FAULT)
        task_fault(feed->task, index, value.fault);
}

static void read_any(const struct feed *feed, uint32_t index, struct candidate *rival,
                     struct mix *mix)
{
    struct reading reading;
    reading_of(cell_of(rival), &reading);
    if (reading.is_in_doubt) {
        refuse_doubt(feed, index, reading.kind);
        return;
    }
    mix_add(mix, cell_of(rival), &reading);
    rival->kind = (uint8_t)reading.kind;
    if (reading.kind == READING_NUMBER) {
        rival->major = (int64_t)reading.number.units;
        rival->minor = reading.number.scale;
        rival->is_long = rival->major != reading.number.units;
    } else if (reading_is_value(reading.kind)) {
        rival->major = reading.moment.seconds;
        rival->minor = reading.moment.nanoseconds;
    }
}

/* The usual case, in a batch, where a tie goes to the earlier row. */
static inline bool plainly_loses(struct short_number number, const struct candidate *best,
                                 bool wants_most)
{
    return best->kind == READING_NUMBER && !best->is_long && best->minor == (int32_t)number.scale &&
           (wants_most ? number.units <= best->major : number.units >= best->major);
}

static void add(const struct feed *feed)
{
    bool wants_most = feed->aggregate->kind == &AGGREGATE_MAX, has_values = false;
    for (uint32_t i = 0; i < feed->task->batch.count; i++) {
        struct cell cell = feed_cell(feed, i);
        if (!cell.len)
            continue;
        struct extreme *extreme = state_of(feed->entries[i], feed->aggregate);
        struct candidate rival = {(void *)cell.text, row_place(feed->task, i), .len = cell.len,
                                  .flags = cell.flags};
        struct short_number plain;
        if (number_read_short(cell, &plain) && !(cell.flags & CELL_TEXT)) {
            mix_add_number(&extreme->mix, cell);
            if (plainly_loses(plain, &extreme->best, wants_most))
                continue;
            rival.major = plain.units;
            rival.minor = (int32_t)plain.scale;
            rival.kind = READING_NUMBER;
        } else {
            read_any(feed, i, &rival, &extreme->mix);
        }
        if (challenge(extreme, &rival, wants_most, feed->heap)) {
            extreme->best = rival;
            has_values |= reading_is_value(rival.kind);
        }
    }
    if (has_values)
        *feed->has_values = true;
}

static void merge(struct extreme *extreme, const struct extreme *other, bool wants_most,
                  struct heap *heap)
{
    const struct candidate *rival = &other->best;
    mix_merge(&extreme->mix, other->mix);
    if (other->stray) {
        struct candidate stray = stray_of(other);
        offer_stray(extreme, &stray, wants_most, heap);
    }
    if (!challenge(extreme, rival, wants_most, heap))
        return;
    void *text = extreme->best.text;
    uint32_t room = extreme->room;
    if (rival->len > room) {
        room = (uint32_t)whole_words(MAX(rival->len, room + room / 2));
        if (!(text = heap_alloc(heap, room)))
            return;
    }
    extreme->best = *rival;
    extreme->best.text = memcpy(text, rival->text, rival->len);
    extreme->room = room;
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
    parts[0] = (struct part){&extreme->best.text, extreme->best.len};
    parts[1] = (struct part){&extreme->stray, sizeof(struct stray) + extreme->stray_len};
    return 2;
}

/* Among dates, the best number is one too if it is like 20240131, and nothing else is in the way.
 */
static bool is_date_too(const struct extreme *extreme, bool bad_is_null, struct candidate *number)
{
    struct moment moment;
    if (!mix_has_compact_dates(extreme->mix) || mix_has(extreme->mix, READING_CLOCK) ||
        (mix_has(extreme->mix, READING_TEXT) && !bad_is_null) ||
        moment_read(cell_of(number), &moment) != READOUT_OK)
        return false;
    number->kind = READING_TIME;
    number->major = moment.seconds;
    number->minor = 0;
    return true;
}

static int refuse_stray(const struct aggregate *aggregate, const struct candidate *best,
                        const struct candidate *stray, struct error *err)
{
    return fail(err, EINVAL, "%s: '%s' is not %s, as '%s' is (%stext() orders all cells as text)",
                text_shown(text_of(aggregate->text)).string,
                text_shown(cell_text(cell_of(stray))).string, reading_name(best->kind),
                text_shown(cell_text(cell_of(best))).string,
                stray->kind == READING_TEXT ? "bad=null takes such cells as empty; " : "");
}

static int result(const void *state, const struct verdict *verdict, struct error *err)
{
    const struct extreme *extreme = state;
    struct candidate best = extreme->best, stray = stray_of(extreme);
    if (mix_check(extreme->mix, err))
        return fail_within(err, "%s", verdict->aggregate->text);
    if (is_date_too(extreme, verdict->bad_is_null, &stray))
        best = beats(&stray, &best, verdict->aggregate->kind == &AGGREGATE_MAX) ? stray : best;
    else if (reading_is_value(stray.kind) || (stray.kind == READING_TEXT && !verdict->bad_is_null))
        return refuse_stray(verdict->aggregate, &best, &stray, err);
    bool is_bad = best.kind == READING_TEXT && verdict->bad_is_null && verdict->has_values;
    *verdict->cell = best.kind == READING_MISSING || is_bad ? EMPTY_CELL : cell_of(&best);
    return 0;
}

const struct aggregate_kind AGGREGATE_MIN = {
    sizeof(struct extreme), KEEPS_NOTHING, add, min_merge, parts_of, result};
const struct aggregate_kind AGGREGATE_MAX = {
    sizeof(struct extreme), KEEPS_NOTHING, add, max_merge, parts_of, result};
