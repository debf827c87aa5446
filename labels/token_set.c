#include "labels/token_set.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/util.h"

enum { NUMBER_BITS = 20, FEW_RUNS = 8 };

uint64_t token_hash(struct text token)
{
    return XXH3_64bits(token.data, token.len);
}

static int compare_tokens(const void *a, const void *b)
{
    return text_compare(*(const struct text *)a, *(const struct text *)b);
}

/* Merges the sorted run from `middle` to `end` into the one before it. */
static void merge(struct text *tokens, size_t middle, size_t end, struct text *room)
{
    size_t left = middle, right = end - middle;
    memcpy(room, tokens + middle, right * sizeof *room);
    while (right)
        tokens[--end] = left && text_compare(tokens[left - 1], room[right - 1]) > 0 ? tokens[--left]
                                                                                    : room[--right];
}

static void sort(struct text *tokens, size_t count, struct text *room)
{
    size_t runs = 0;
    for (size_t sorted = 0, end = 1; end <= count; end++) {
        if (end < count && text_compare(tokens[end - 1], tokens[end]) <= 0)
            continue;
        if (++runs > FEW_RUNS) {
            qsort(tokens, count, sizeof *tokens, compare_tokens);
            return;
        }
        if (sorted)
            merge(tokens, sorted, end, room);
        sorted = end;
    }
}

static uint32_t mark_of(uint64_t hash)
{
    return (uint32_t)(hash >> 32) >> NUMBER_BITS << NUMBER_BITS;
}

static void add(struct token_set *set, struct text token)
{
    const uint64_t hash = set->hashes[set->count] = token_hash(token);
    uint32_t at = (uint32_t)hash & set->mask;
    while (set->buckets[at])
        at = (at + 1) & set->mask;
    set->tokens[set->count++] = token;
    set->buckets[at] = mark_of(hash) | (uint32_t)set->count;
}

struct token_set *token_set_make(struct arena *arena, struct text *tokens, size_t count)
{
    size_t size = 0, buckets = 1024; /* so sparse that a miss is seldom a second look */
    for (size_t i = 0; i < count; i++)
        size += tokens[i].len + 1;
    while (buckets < (count < 4096 ? 16 : 4) * count)
        buckets *= 2;
    struct token_set *set = ARENA_NEW(arena, struct token_set, 1);
    char *start = arena_alloc(arena, size), *out = start;
    if (!set || !start || !(set->tokens = arena_alloc(arena, count * sizeof *set->tokens)) ||
        !(set->hashes = arena_alloc(arena, count * sizeof *set->hashes)) ||
        !(set->buckets = ARENA_NEW(arena, uint32_t, buckets)))
        return NULL;
    set->mask = (uint32_t)buckets - 1;
    sort(tokens, count, set->tokens);
    for (size_t i = 0; i < count; i++) {
        if (i && text_equal(tokens[i], tokens[i - 1]))
            continue;
        *(char *)mempcpy(out, tokens[i].data, tokens[i].len) = '\0';
        add(set, (struct text){out, tokens[i].len});
        out += tokens[i].len + 1;
    }
    struct digester digester;
    digest_begin(&digester);
    digest_add(&digester, start, (size_t)(out - start));
    set->digest = digest_end(&digester);
    return set;
}

bool token_set_has(const struct token_set *set, struct text token)
{
    const uint64_t hash = XXH3_64bits(token.data, token.len);
    for (uint32_t at = (uint32_t)hash & set->mask; set->buckets[at]; at = (at + 1) & set->mask) {
        const uint32_t number = set->buckets[at] ^ mark_of(hash);
        if (number <= MOST_SET_TOKENS && text_equal(set->tokens[number - 1], token))
            return true;
    }
    return false;
}
