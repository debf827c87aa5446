/* Merges sorted runs, through a tree that remembers the loser of each comparison. */
#include <stdlib.h>

#include "base/util.h"
#include "index/sort/run.h"

typedef unsigned __int128 key_start;

/* A place in one run. Of an entry that is longer than the window, that holds only the start. */
struct run_reader {
    const char *entry, *end; /* what is in memory; `entry` is NULL after the last */
    uint64_t offset, left;   /* what is still in the spill file */
    char *window;            /* NULL for a run in memory */
    size_t window_size;
};

struct merge {
    const struct spill *spill;
    size_t count;
    struct run_reader *readers;
    key_start *starts;    /* of each reader's key: most comparisons need no more */
    size_t *losers;       /* node N plays 2N and 2N + 1; readers are the leaves; 0 has the winner */
    struct error failure; /* to read a long key */
};

static bool has_entry(const struct run_reader *reader)
{
    size_t len = (size_t)(reader->end - reader->entry);
    return len >= sizeof(struct entry_head) && len >= entry_size(reader->entry);
}

static int slide_window(const struct spill *spill, struct run_reader *reader, struct error *err)
{
    size_t kept = (size_t)(reader->end - reader->entry);
    size_t len = MIN(reader->window_size - kept, reader->left);
    memmove(reader->window, reader->entry, kept);
    int rc = spill_read(spill, reader->offset, reader->window + kept, len, err);
    reader->entry = reader->window;
    reader->end = reader->window + kept + len;
    reader->offset += len;
    reader->left -= len;
    bool fits = kept + len >= sizeof(struct entry_head) &&
                entry_size(reader->entry) <= kept + len + reader->left;
    return rc || fits ? rc : fail(err, EIO, "a spill file is damaged");
}

static int copy_entry(const struct merge *merge, const struct run_reader *reader, size_t at,
                      size_t len, char *out, struct error *err)
{
    size_t held = (size_t)(reader->end - reader->entry);
    if (at + len > held)
        return spill_read(merge->spill, reader->offset - held + at, out, len, err);
    memcpy(out, reader->entry + at, len);
    return 0;
}

static bool long_key_precedes(struct merge *merge, const struct run_reader *a,
                              const struct run_reader *b)
{
    char ours[16 << 10], theirs[sizeof ours];
    const size_t a_len = entry_key(a->entry).len, b_len = entry_key(b->entry).len;
    const size_t end = sizeof(struct entry_head) + MIN(a_len, b_len);
    for (size_t at = sizeof(struct entry_head), len; at < end; at += len) {
        len = MIN(end - at, MIN(at + 256, sizeof ours));
        if (copy_entry(merge, a, at, len, ours, &merge->failure) ||
            copy_entry(merge, b, at, len, theirs, &merge->failure))
            break;
        int order = memcmp(ours, theirs, len);
        if (order)
            return order < 0;
    }
    return a_len < b_len;
}

static inline int load_entry(struct merge *merge, size_t index, struct error *err)
{
    struct run_reader *reader = &merge->readers[index];
    if (reader->entry == reader->end && !reader->left) {
        reader->entry = NULL;
        merge->starts[index] = ~(key_start)0;
        return 0;
    }
    int rc = reader->window && !has_entry(reader) ? slide_window(merge->spill, reader, err) : 0;
    if (rc)
        return rc;
    struct text key = entry_key(reader->entry);
    merge->starts[index] = (key_start)key_word(key, 0) << 64 | key_word(key, 8);
    /* There are more runs than the processor follows by itself. */
    const char *next =
        reader->entry + MIN(entry_size(reader->entry), (size_t)(reader->end - reader->entry));
    __builtin_prefetch(next);
    __builtin_prefetch(next + PADDING);
    return 0;
}

static inline bool beats(struct merge *merge, size_t a, size_t b)
{
    if (__builtin_expect(merge->starts[a] != merge->starts[b], 1))
        return merge->starts[a] < merge->starts[b];
    const struct run_reader *ours = &merge->readers[a], *theirs = &merge->readers[b];
    if (!ours->entry || !theirs->entry)
        return ours->entry != NULL;
    if (has_entry(ours) && has_entry(theirs))
        return key_precedes(entry_key(ours->entry), entry_key(theirs->entry));
    return long_key_precedes(merge, ours, theirs);
}

/* Fills the tree below a node, and gives its winner. */
static size_t play(struct merge *merge, size_t node)
{
    if (node >= merge->count)
        return node - merge->count;
    size_t left = play(merge, 2 * node), right = play(merge, 2 * node + 1);
    bool left_wins = beats(merge, left, right);
    merge->losers[node] = left_wins ? right : left;
    return left_wins ? left : right;
}

static int open_reader(struct run_reader *reader, const struct sorted_run *run, size_t read_size,
                       struct error *err)
{
    if (run->bytes) {
        *reader = (struct run_reader){.entry = run->bytes, .end = run->bytes + run->size};
        return 0;
    }
    char *window = malloc(read_size + PADDING);
    *reader = (struct run_reader){window, window, run->offset, run->size, window, read_size};
    return window ? 0 : fail_memory(err);
}

int merge_open(const struct sorted_run *runs, size_t count, const struct spill *spill,
               size_t read_size, struct merge **opened, struct error *err)
{
    struct merge *merge = calloc(1, sizeof *merge);
    if (!merge)
        return fail_memory(err);
    merge->spill = spill;
    merge->readers = calloc(count, sizeof *merge->readers);
    merge->starts = calloc(count, sizeof *merge->starts);
    merge->losers = calloc(count, sizeof *merge->losers);
    int rc = merge->readers && merge->starts && merge->losers ? 0 : fail_memory(err);
    for (; !rc && merge->count < count; merge->count++)
        if (!(rc = open_reader(&merge->readers[merge->count], &runs[merge->count], read_size, err)))
            rc = load_entry(merge, merge->count, err);
    if (!rc)
        merge->losers[0] = play(merge, 1);
    if (!rc && merge->failure.code)
        rc = (*err = merge->failure).code;
    if (rc) {
        merge_close(merge);
        return rc;
    }
    *opened = merge;
    return 0;
}

const char *merge_first(const struct merge *merge, bool *lasts)
{
    const struct run_reader *reader = &merge->readers[merge->losers[0]];
    *lasts = !reader->window;
    return reader->entry;
}

int merge_copy(const struct merge *merge, size_t at, size_t len, char *out, struct error *err)
{
    return copy_entry(merge, &merge->readers[merge->losers[0]], at, len, out, err);
}

int merge_advance(struct merge *merge, struct error *err)
{
    size_t winner = merge->losers[0];
    struct run_reader *reader = &merge->readers[winner];
    size_t size = entry_size(reader->entry);
    size_t held = MIN(size, (size_t)(reader->end - reader->entry));
    reader->entry += held;
    reader->offset += size - held;
    reader->left -= size - held;
    int rc = load_entry(merge, winner, err);
    if (rc)
        return rc;
    for (size_t node = (winner + merge->count) / 2; node; node /= 2) {
        /* No branch, since the outcome cannot be predicted. */
        size_t rival = merge->losers[node];
        size_t swap = (rival ^ winner) & -(size_t)beats(merge, rival, winner);
        merge->losers[node] = rival ^ swap;
        winner ^= swap;
    }
    merge->losers[0] = winner;
    return merge->failure.code ? (*err = merge->failure).code : 0;
}

void merge_close(struct merge *merge)
{
    if (!merge)
        return;
    for (size_t i = 0; i < merge->count; i++)
        free(merge->readers[i].window);
    free(merge->readers);
    free(merge->starts);
    free(merge->losers);
    free(merge);
}
