#include "filters/window/running.h"

#include "base/util.h"
#include "filters/aggregate/median.h"

enum { LOWER, UPPER };

int running_open(struct running *running, struct aggregate aggregate, bool bad_is_null,
                 struct arena *arena, struct error *err)
{
    static const struct group_layout KEYS_ALONE = {.labels_at = sizeof(struct entry),
                                                   .flags_at = sizeof(struct entry),
                                                   .key_at = sizeof(struct entry)};
    *running = (struct running){aggregate,
                                bad_is_null,
                                arena_zeroed(arena, aggregate.kind->size),
                                arena_zeroed(arena, aggregate.kind->size),
                                .seen.layout = &KEYS_ALONE,
                                .seed = key_seed()};
    return running->state && running->newest ? 0 : fail_memory(err);
}

static size_t count_of(const struct buf *half)
{
    return half->len / sizeof(struct number);
}

/* Whether `a` belongs nearer the top of that half. 1.5 comes before 1.50, as in a group's median.
 */
static bool is_above(const struct number *a, const struct number *b, int side)
{
    const int order = number_compare(a, b);
    return order ? (order > 0) == (side == LOWER)
                 : a->scale != b->scale && (a->scale > b->scale) == (side == LOWER);
}

static void push(struct buf *halves, int side, struct number number)
{
    size_t at = count_of(&halves[side]);
    buf_add(&halves[side], &number, sizeof number);
    struct number *heap = (void *)halves[side].data;
    if (halves[side].failed)
        return;
    for (; at && is_above(&number, &heap[(at - 1) / 2], side); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = number;
}

static struct number pop(struct buf *halves, int side)
{
    struct number *heap = (void *)halves[side].data;
    halves[side].len -= sizeof *heap;
    const size_t count = count_of(&halves[side]);
    const struct number top = *heap, last = heap[count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_above(&heap[child + 1], &heap[child], side);
        if (!is_above(&heap[child], &last, side))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return top;
}

static struct quantile_place place_of(const struct running *running)
{
    return quantile_place(count_of(&running->halves[LOWER]) + count_of(&running->halves[UPPER]),
                          running->aggregate.share);
}

static void add_to_halves(struct running *running, const struct feed *feed)
{
    struct buf *halves = running->halves;
    struct number number;
    if (cell_is_null(feed_cell(feed, 0)) || !feed_number(feed, 0, &number))
        return;
    total_add_unit(running->state, number.unit, &running->heap);
    push(halves,
         halves[LOWER].len && is_above(&number, (void *)halves[LOWER].data, LOWER) ? UPPER : LOWER,
         number);
    if (halves[LOWER].failed || halves[UPPER].failed)
        return;
    const uint64_t wanted = place_of(running).rank + 1;
    if (count_of(&halves[LOWER]) > wanted)
        push(halves, UPPER, pop(halves, LOWER));
    else if (count_of(&halves[LOWER]) < wanted)
        push(halves, LOWER, pop(halves, UPPER));
}

void running_add(struct running *running, struct task *row, struct workspace *space)
{
    const struct aggregate *aggregate = &running->aggregate;
    const struct aggregate_kind *kind = aggregate->kind;
    const bool borrows = kind == &AGGREGATE_MIN || kind == &AGGREGATE_MAX ||
                         kind == &AGGREGATE_FIRST || kind == &AGGREGATE_LAST;
    struct entry *entry = borrows ? memset(running->newest, 0, kind->size) : running->state;
    atomic_bool has_values = false;
    const struct feed feed = {
        aggregate,
        row,
        aggregate->slot == NO_SLOT ? NULL : row->batch.columns[aggregate->slot].cells,
        &entry,
        &running->heap,
        space,
        .has_values = &has_values};
    if (!feed.cells || kind->keeps == KEEPS_NOTHING) {
        kind->add(&feed);
    } else if (kind->keeps == KEEPS_NUMBERS) {
        add_to_halves(running, &feed);
    } else if (!cell_is_null(feed_cell(&feed, 0))) {
        const struct text text = cell_text(feed_cell(&feed, 0));
        if (set_reserve(&running->seen, 1))
            set_find(&running->seen, text, key_hash(text, running->seed));
        *(uint64_t *)running->state = running->seen.count;
    }
    if (borrows)
        kind->merge(running->state, running->newest, &running->heap);
}

struct cell running_value(struct running *running, char room[NUMBER_TEXT_SIZE], struct arena *arena)
{
    struct cell cell = EMPTY_CELL;
    struct heap heap = {0};
    struct error cause;
    const void *state = running->state;
    if (running->halves[LOWER].len) {
        const struct quantile_place place = place_of(running);
        struct total *middle = memcpy(running->newest, state, sizeof(struct median));
        total_add_times(middle, (void *)running->halves[LOWER].data, place.weights[0], &heap);
        if (place.weights[1])
            total_add_times(middle, (void *)running->halves[UPPER].data, place.weights[1], &heap);
        state = middle;
    }
    if (running->aggregate.kind->result(
            state, &(struct verdict){&running->aggregate, running->bad_is_null, false, room, &cell},
            &cause))
        cell = cell_of_fault(
            fault_copy(arena, &(struct fault){cause.code, cause.message, .is_clash = true}));
    cell.text = heap.failed ? NULL : cell.text;
    heap_free(&heap);
    return cell;
}

size_t running_bytes(const struct running *running)
{
    const struct buf *halves = running->halves;
    if (running->heap.failed || running->seen.heap.failed || halves[LOWER].failed ||
        halves[UPPER].failed)
        return SIZE_MAX;
    return running->heap.size + set_bytes(&running->seen) + halves[LOWER].capacity +
           halves[UPPER].capacity;
}

void running_reset(struct running *running)
{
    memset(running->state, 0, running->aggregate.kind->size);
    heap_free(&running->heap);
    set_clear(&running->seen);
    buf_free(&running->halves[LOWER]);
    buf_free(&running->halves[UPPER]);
}
