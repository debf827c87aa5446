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
