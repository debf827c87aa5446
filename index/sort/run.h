/* The sorter's parts: entries as bytes, the sorting of a pile of them, and the merging of runs. */
#pragma once

#include "base/buf.h"
#include "base/word.h"
#include "index/sort/sorter.h"

/* An entry is stored as this, its key and its payload, with no alignment. */
struct entry_head {
    uint32_t key_len, payload_len;
};

static inline struct entry_head entry_head(const char *entry)
{
    struct entry_head head;
    memcpy(&head, entry, sizeof head);
    return head;
}

static inline size_t entry_size(const char *entry)
{
    struct entry_head head = entry_head(entry);
    return sizeof head + (size_t)head.key_len + head.payload_len;
}

static inline struct text entry_key(const char *entry)
{
    return (struct text){entry + sizeof(struct entry_head), entry_head(entry).key_len};
}

/* Eight bytes of a key from `depth` on, as a number of the same order. Zeros follow the key. */
static inline uint64_t key_word(struct text key, size_t depth)
{
    return depth < key.len ? __builtin_bswap64(word_prefix(key.data + depth, key.len - depth)) : 0;
}

static inline bool key_precedes(struct text a, struct text b)
{
    int order = memcmp(a.data, b.data, a.len < b.len ? a.len : b.len);
    return order ? order < 0 : a.len < b.len;
}

/* Entries in order, end to end. */
struct sorted_run {
    char *bytes;     /* with PADDING; NULL if they are in the spill file */
    uint64_t offset; /* in that file */
    uint64_t size;
};

/* What pile_sort() needs for each entry, beside a copy of it. */
enum { PILE_SORT_OVERHEAD = 32 };

/* Makes a run in memory of the first `most` of the `count` entries at `pile`; neither is 0. The
 * caller frees its bytes. */
int pile_sort(const char *pile, size_t count, uint64_t most, struct sorted_run *run,
              struct text *last_key, struct error *err);

enum { MOST_MARKS = 64 };

/* A sample of the keys of all runs. All zeros is an empty one. */
struct sort_marks {
    struct sort_bound lowest[MOST_MARKS];
    size_t count;
};

void sort_bound_set(struct sort_bound *bound, struct text key);
/* For a run in memory. Gives the start of a key with `most` entries at or before it, or nothing. */
struct text marks_add_run(struct sort_marks *marks, const struct sorted_run *run, uint64_t most);

struct merge;

/* Of at least one run. One that is spilled is read `read_size` bytes at a time, however long its
 * entries are. */
int merge_open(const struct sorted_run *runs, size_t count, const struct spill *spill,
               size_t read_size, struct merge **merge, struct error *err);
/* NULL at the end. If `*lasts` is set, it is whole, has PADDING, and lasts as long as its run.
 * Otherwise only its head may be read, until merge_advance(). */
const char *merge_first(const struct merge *merge, bool *lasts);
/* Copies `len` bytes of the first entry, from `at` on. */
int merge_copy(const struct merge *merge, size_t at, size_t len, char *out, struct error *err);
int merge_advance(struct merge *merge, struct error *err);
void merge_close(struct merge *merge);
