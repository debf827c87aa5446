/* Finds a bound when no one run has `most` entries. Every `stride`th key of a run is a mark, which
 * stands for that many entries at or before it; so the lowest MOST_MARKS stand for `most`. */
#include "base/util.h"
#include "filters/sorter_run.h"

static struct text bound_text(const struct sort_bound *bound)
{
    return (struct text){bound->bytes, bound->len};
}

void sort_bound_set(struct sort_bound *bound, struct text key)
{
    bound->len = MIN(key.len, sizeof bound->bytes);
    memcpy(bound->bytes, key.data, bound->len);
}

/* False if the key is not among the lowest. */
static bool add_mark(struct sort_marks *marks, struct text key)
{
    struct sort_bound *lowest = marks->lowest;
    size_t at = marks->count;
    while (at && key_precedes(key, bound_text(&lowest[at - 1])))
        at--;
    if (at == MOST_MARKS)
        return false;
    marks->count += marks->count < MOST_MARKS;
    memmove(lowest + at + 1, lowest + at, (marks->count - at - 1) * sizeof *lowest);
    sort_bound_set(&lowest[at], key);
    return true;
}

struct text marks_add_run(struct sort_marks *marks, const struct sorted_run *run, uint64_t most)
{
    uint64_t stride = most / MOST_MARKS + 1, seen = 0;
    for (uint64_t at = 0; stride <= run->size && at < run->size; at += entry_size(run->bytes + at))
        if (++seen % stride == 0 && !add_mark(marks, entry_key(run->bytes + at)))
            break;
    return bound_text(&marks->lowest[MOST_MARKS - 1]);
}
