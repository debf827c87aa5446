/* Interned labels and their conjunctions. Any thread may use a pool.
 *
 * A label is kept simplified: flattened, sorted, without repeats, and without a term that another
 * implies (`a&(a|b)` is `a`). */
#pragma once

#include "base/batch.h"

enum {
    LABEL_PUBLIC = 0,
    LABEL_MALFORMED = 1, /* nobody satisfies it; nor any conjunction with it */
    LABEL_OVERFLOW = 2,  /* the pool is full, or memory is out; so is any conjunction with it */
    LABEL_FIRST = 3,
};

struct label_pool;

/* The pool will hold about `max_bytes` at most. */
int label_pool_open(size_t max_bytes, struct label_pool **pool, struct error *err);
/* It lasts until it has been closed once more. Both take NULL. */
struct label_pool *label_pool_hold(struct label_pool *pool);
void label_pool_close(struct label_pool *pool);

label_id label_intern(struct label_pool *pool, struct text label);
/* OVERFLOW too if it would pass 32 KiB, or the limit on brackets. */
label_id label_both(struct label_pool *pool, label_id a, label_id b);
/* Their disjunction. Neither may be public. */
label_id label_either(struct label_pool *pool, label_id a, label_id b);
/* Lasts as long as the pool, with PADDING. For MALFORMED and OVERFLOW it is a malformed label. */
struct text label_text(struct label_pool *pool, label_id id);

/* One thread's recent answers, in front of the pool's lock. */
struct label_memo {
    struct labeller labeller;
    struct label_pool *pool;
    struct {
        label_id a, b, both;
    } pairs[256];
    struct {
        struct text label; /* borrowed from the caller */
        label_id id;
    } texts[256];
};

/* NULL if memory is out. */
struct label_memo *label_memo_new(struct label_pool *pool, struct arena *arena);
/* `label` must outlive the memo. */
label_id label_memo_intern(struct label_memo *memo, struct text label);
label_id label_memo_both(struct label_memo *memo, label_id a, label_id b);

/* For a batch that tracks labels. */
struct label_memo *label_memo_of(const struct batch *batch);
/* Gives the memo a pool of its own, which has the same limit and is freed with `arena`, so that
 * rows which only pass by leave nothing in the shared pool. The shared pool's ids keep their
 * meaning in it, but its own ids mean nothing outside the batch. */
int label_memo_isolate(struct label_memo *memo, struct arena *arena, struct error *err);
/* Before the rows of such a batch are held beyond it: moves the labels of those that are selected,
 * and of their cells, to the shared pool, where the batch's later labels then go too. */
int labels_share(struct batch *batch, uint32_t slots, struct error *err);
