#include "index/tokens.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/util.h"
#include "labels/label.h"

enum { MOST_FOR_A_ROW = 8, MOST_ASKED = 1024, SAMPLE = 8 };

static uint16_t fingerprint_of(uint64_t hash)
{
    return (uint16_t)hash ? (uint16_t)hash : 1;
}

/* Where the hash is, or else the free place where it belongs. The set is not aligned. */
static size_t place_of(struct text set, uint64_t hash, bool *is_there)
{
    const size_t places = set.len / sizeof(uint16_t);
    for (size_t at = (hash >> 32) * places >> 32;; at = at + 1 < places ? at + 1 : 0) {
        uint16_t found;
        memcpy(&found, set.data + at * sizeof found, sizeof found);
        if ((*is_there = found == fingerprint_of(hash)) || !found)
            return at;
    }
}

static bool has_token(struct text label, struct text wanted)
{
    for (struct text token; label_next_token(&label, &token);)
        if (text_equal(token, wanted))
            return true;
    return false;
}

/* The tokens that a sample of the labels all have, such as the `clinic` of `clinic&p123`. */
static int find_common(const struct batch *batch, const struct cell *labels, struct auths *common,
                       struct error *err)
{
    int rc = 0;
    struct text first = cell_text(labels[batch->rows[0]]), token;
    for (int tried = 0; !rc && tried < MOST_FOR_A_ROW && label_next_token(&first, &token);
         tried++) {
        bool is_common = true;
        for (uint32_t i = 0; i < batch->count; i += batch->count / SAMPLE + 1)
            is_common &= has_token(cell_text(labels[batch->rows[i]]), token);
        rc = is_common ? auths_add(common, batch->arena, token, err) : 0;
    }
    return rc;
}

/* Common tokens are left out where they are not enough by themselves. False if there is no set. */
static bool hash_tokens(const struct batch *batch, const struct cell *labels,
                        const struct auths *common, uint64_t *hashes, size_t *count)
{
    for (uint32_t i = 0; i < batch->count; i++) {
        struct text label = cell_text(labels[batch->rows[i]]), token;
        if (!label.len || memchr(label.data, '\\', label.len))
            return false;
        bool takes_all = !common->count || label_judge(label, common) == LABEL_SHOWS;
        while (label_next_token(&label, &token)) {
            if (*count == (size_t)batch->count * MOST_FOR_A_ROW)
                return false;
            if (takes_all || !auths_has(common, token))
                hashes[(*count)++] = XXH3_64bits(token.data, token.len);
        }
    }
    return true;
}

int tokens_gather(const struct batch *batch, const struct cell *labels, struct text *set,
                  struct error *err)
{
    struct auths common = {0};
    size_t count = 0;
    *set = (struct text){0};
    uint64_t *hashes = arena_alloc(batch->arena, sizeof *hashes * MOST_FOR_A_ROW * batch->count);
    int rc = hashes ? find_common(batch, labels, &common, err) : fail_memory(err);
    if (rc || !hash_tokens(batch, labels, &common, hashes, &count))
        return rc;
    size_t places = (count + count / 2) / 4 * 4 + 4;
    uint16_t *fingerprints = ARENA_NEW(batch->arena, uint16_t, places);
    if (!fingerprints)
        return fail_memory(err);
    *set = (struct text){(const char *)fingerprints, places * sizeof *fingerprints};
    for (size_t i = 0; i < count; i++)
        fingerprints[place_of(*set, hashes[i], &(bool){0})] = fingerprint_of(hashes[i]);
    return 0;
}

bool tokens_may_admit(struct text set, const struct auths *auths)
{
    bool is_there = !set.len || auths->holds_all || auths->count > MOST_ASKED;
    for (size_t i = 0; !is_there && i < auths->count; i++)
        place_of(set, XXH3_64bits(auths->tokens[i].data, auths->tokens[i].len), &is_there);
    return is_there;
}
