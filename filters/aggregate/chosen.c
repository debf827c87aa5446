/* The aggregates that keep one cell as it stands: `first` and `last`, and the extremes as text. */
#include "base/util.h"
#include "filters/aggregate/aggregate.h"

struct chosen {
    void *text; /* NULL until there is one */
    uint64_t place;
    uint32_t len, flags;
    uint64_t room; /* at `text`; 0 if that is borrowed */
};

enum choice { FIRST, LAST, LEAST, MOST };

static inline bool beats(const struct chosen *rival, const struct chosen *best, enum choice choice)
{
    if (!rival->text || !best->text)
        return rival->text;
    if (choice == FIRST || choice == LAST)
        return (rival->place < best->place) == (choice == FIRST);
    const int order =
        text_compare((struct text){rival->text, rival->len}, (struct text){best->text, best->len});
    return order ? (order < 0) == (choice == LEAST) : rival->place < best->place;
}

static void add(const struct feed *feed)
{
    const struct aggregate_kind *kind = feed->aggregate->kind;
    const enum choice choice = kind == &AGGREGATE_FIRST        ? FIRST
                               : kind == &AGGREGATE_LAST       ? LAST
                               : kind == &AGGREGATE_LEAST_TEXT ? LEAST
                                                               : MOST;
    for (uint32_t i = 0; i < feed->task->batch.count; i++) {
        const struct cell cell = feed_cell(feed, i);
        const struct chosen rival = {(void *)cell.text, row_place(feed->task, i), cell.len,
                                     cell.flags, 0};
        struct chosen *best = state_of(feed->entries[i], feed->aggregate);
        if (!cell_is_null(cell) && beats(&rival, best, choice))
            *best = rival;
    }
}

static void merge(struct chosen *best, const struct chosen *rival, enum choice choice,
                  struct heap *heap)
{
    if (!beats(rival, best, choice))
        return;
    const uint64_t room = rival->len > best->room
                              ? whole_words(MAX(rival->len, best->room + best->room / 2))
                              : best->room;
    void *text = room == best->room ? best->text : heap_alloc(heap, room);
    if (text)
        *best = (struct chosen){memcpy(text, rival->text, rival->len), rival->place, rival->len,
                                rival->flags, room};
}

static void first_merge(void *state, const void *other, struct heap *heap)
{
    merge(state, other, FIRST, heap);
}

static void last_merge(void *state, const void *other, struct heap *heap)
{
    merge(state, other, LAST, heap);
}

static void least_merge(void *state, const void *other, struct heap *heap)
{
    merge(state, other, LEAST, heap);
}

static void most_merge(void *state, const void *other, struct heap *heap)
{
    merge(state, other, MOST, heap);
}

static size_t parts_of(void *state, struct part *parts)
{
    struct chosen *chosen = state;
    *parts = (struct part){&chosen->text, chosen->len};
    return 1;
}

static int result(const void *state, const struct verdict *verdict, struct error *err)
{
    (void)err;
    const struct chosen *chosen = state;
    *verdict->cell =
        chosen->text ? (struct cell){chosen->text, chosen->len, chosen->flags} : EMPTY_CELL;
    return 0;
}

const struct aggregate_kind AGGREGATE_FIRST = {sizeof(struct chosen), KEEPS_NOTHING, add,
                                               first_merge,           parts_of,      result};
const struct aggregate_kind AGGREGATE_LAST = {
    sizeof(struct chosen), KEEPS_NOTHING, add, last_merge, parts_of, result};
const struct aggregate_kind AGGREGATE_LEAST_TEXT = {sizeof(struct chosen), KEEPS_NOTHING, add,
                                                    least_merge,           parts_of,      result};
const struct aggregate_kind AGGREGATE_MOST_TEXT = {
    sizeof(struct chosen), KEEPS_NOTHING, add, most_merge, parts_of, result};
