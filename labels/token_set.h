/* Very many tokens, such as one for each of a doctor's patients. Neither a look-up nor a cache's
 * key costs more for there being many. A set never changes, and any thread may use it. */
#pragma once

#include "base/arena.h"
#include "base/digest.h"
#include "base/text.h"

struct token_set {
    struct text *tokens; /* sorted and distinct; each has a NUL after it */
    uint64_t *hashes;    /* token_hash() of each */
    size_t count;
    struct digest digest;
    /* The rest is the set's own. */
    uint32_t *buckets; /* 1 + a token's number, beneath some bits of its hash */
    uint32_t mask;
};

enum { MOST_SET_TOKENS = (1 << 20) - 1 };

uint64_t token_hash(struct text token);
/* Copies the tokens, which it may reorder, and which may repeat. It is quickest if they are sorted,
 * or are a few sorted runs. NULL if memory is out. */
struct token_set *token_set_make(struct arena *arena, struct text *tokens, size_t count);
bool token_set_has(const struct token_set *set, struct text token);
