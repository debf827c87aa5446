/* A summary is a head, the common tokens and the shapes, each with a NUL, and the fingerprints. In
 * a shape, common tokens are letters from `a` on, and rare ones are RARE. */
#include "index/tokens.h"

#include "base/util.h"
#include "labels/label.h"

enum { MOST_FOR_A_ROW = 8, MOST_ASKED = 1024, SAMPLE = 16 };
enum { MOST_COMMON = 8, MOST_SHAPES = 32, LONGEST_SHAPE = 63, RARE = 'a' + MOST_COMMON };

struct tokens_head {
    uint16_t common_count, shape_count;
    uint32_t text_len;
};

struct summary {
    struct text common[MOST_COMMON];
    char shapes[MOST_SHAPES][LONGEST_SHAPE + 1];
    uint32_t common_count, shape_count;
    uint64_t *hashes; /* of the rare tokens */
    size_t hash_count, most_hashes;
};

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

static char letter_of(const struct summary *summary, struct text token)
{
    for (uint32_t i = 0; i < summary->common_count; i++)
        if (text_equal(summary->common[i], token))
            return (char)('a' + i);
    return RARE;
}

/* Those that a quarter of a sample have. */
static void find_common(struct summary *summary, const struct batch *batch,
                        const struct cell *labels)
{
    const uint32_t step = batch->count / SAMPLE + 1;
    for (uint32_t i = 0; i < batch->count; i += step) {
        struct text label = cell_text(labels[batch->rows[i]]), token;
        for (int tried = 0; tried < MOST_FOR_A_ROW && label_next_token(&label, &token); tried++) {
            uint32_t count = 0;
            for (uint32_t k = i; k < batch->count; k += step)
                count += has_token(cell_text(labels[batch->rows[k]]), token);
            if (count >= SAMPLE / 4 && summary->common_count < MOST_COMMON &&
                letter_of(summary, token) == RARE)
                summary->common[summary->common_count++] = token;
        }
    }
}

/* Notes its rare tokens too. False if it is too long, or has too many. */
static bool shape_of(struct summary *summary, struct text label, char shape[LONGEST_SHAPE + 1])
{
    size_t len = 0;
    for (struct text token; label.len;) {
        const char *from = label.data, *to = from + label.len;
        bool has_more = label_next_token(&label, &token);
        if (has_more)
            to = token.data - (token.data + token.len < label.data); /* before its quote */
        if (len + (size_t)(to - from) >= LONGEST_SHAPE ||
            summary->hash_count == summary->most_hashes)
            return false;
        while (from < to)
            shape[len++] = *from++;
        if (!has_more)
            break;
        if ((shape[len++] = letter_of(summary, token)) == RARE)
            summary->hashes[summary->hash_count++] = token_hash(token);
    }
    shape[len] = '\0';
    return !memchr(shape, '\0', len);
}

/* A malformed label may have a shape that is not, as `a"b"|c` has; and a token with an escape is
 * not the text that a reader holds. */
static bool add_label(struct summary *summary, struct text label)
{
    char shape[LONGEST_SHAPE + 1];
    if (memchr(label.data, '\\', label.len) || !shape_of(summary, label, shape))
        return false;
    for (uint32_t i = 0; i < summary->shape_count; i++)
        if (strcmp(summary->shapes[i], shape) == 0)
            return true;
    if (summary->shape_count == MOST_SHAPES ||
        label_judge(label, &(struct auths){0}) == LABEL_IS_MALFORMED)
        return false;
    memcpy(summary->shapes[summary->shape_count++], shape, sizeof shape);
    return true;
}

static int encode(const struct summary *summary, struct arena *arena, struct text *bytes,
                  struct error *err)
{
    struct tokens_head head = {(uint16_t)summary->common_count, (uint16_t)summary->shape_count, 0};
    for (uint32_t i = 0; i < summary->common_count; i++)
        head.text_len += summary->common[i].len + 1;
    for (uint32_t i = 0; i < summary->shape_count; i++)
        head.text_len += strlen(summary->shapes[i]) + 1;
    head.text_len = (head.text_len + 7) / 8 * 8;
    size_t places = (summary->hash_count + summary->hash_count / 2) / 4 * 4 + 4;
    size_t size = sizeof head + head.text_len + places * sizeof(uint16_t);
    char *start = arena_zeroed(arena, size);
    if (!start)
        return fail_memory(err);
    char *out = mempcpy(start, &head, sizeof head);
    uint16_t *fingerprints = (uint16_t *)(out + head.text_len);
    for (uint32_t i = 0; i < summary->common_count; i++)
        out = (char *)mempcpy(out, summary->common[i].data, summary->common[i].len) + 1;
    for (uint32_t i = 0; i < summary->shape_count; i++)
        out = stpcpy(out, summary->shapes[i]) + 1;
    const struct text set = {(const char *)fingerprints, places * sizeof *fingerprints};
    for (const uint64_t *hash = summary->hashes; hash < summary->hashes + summary->hash_count;
         hash++)
        fingerprints[place_of(set, *hash, &(bool){0})] = fingerprint_of(*hash);
    *bytes = (struct text){start, size};
    return 0;
}

int tokens_summarise(const struct batch *batch, const struct cell *labels, struct text *bytes,
                     struct error *err)
{
    struct summary summary = {.most_hashes = (size_t)batch->count * MOST_FOR_A_ROW};
    *bytes = (struct text){0};
    if (!(summary.hashes = arena_alloc(batch->arena, summary.most_hashes * sizeof(uint64_t))))
        return fail_memory(err);
    find_common(&summary, batch, labels);
    for (uint32_t i = 0; i < batch->count; i++)
        if (!add_label(&summary, cell_text(labels[batch->rows[i]])))
            return 0;
    return encode(&summary, batch->arena, bytes, err);
}

static bool may_hold_any(struct text set, const struct auths *auths)
{
    bool is_there = auths->holds_all || auths_count(auths) > MOST_ASKED;
    for (size_t i = 0; !is_there && i < auths->count; i++)
        place_of(set, token_hash(auths->tokens[i]), &is_there);
    for (size_t i = 0; !is_there && auths->granted && i < auths->granted->count; i++)
        place_of(set, auths->granted->hashes[i], &is_there);
    return is_there;
}

static uint32_t count_shown(const char *shapes, uint32_t count, const struct auths *letters)
{
    uint32_t shown = 0;
    for (; count--; shapes += strlen(shapes) + 1)
        shown += label_judge(text_of(shapes), letters) == LABEL_SHOWS;
    return shown;
}

enum admission tokens_admit(struct text summary, const struct auths *auths)
{
    static const char LETTERS[MOST_COMMON + 2] = "abcdefghi";
    struct tokens_head head;
    if (!summary.len)
        return ADMITS_SOME;
    memcpy(&head, summary.data, sizeof head);
    const char *text = summary.data + sizeof head;
    const struct text set = {text + head.text_len, summary.len - sizeof head - head.text_len};
    struct text held[MOST_COMMON + 1];
    struct auths letters = {.tokens = held};
    for (uint32_t i = 0; i < head.common_count; i++, text += strlen(text) + 1)
        if (auths_has(auths, text_of(text)))
            held[letters.count++] = (struct text){&LETTERS[i], 1};
    uint32_t least = count_shown(text, head.shape_count, &letters);
    if (least)
        return least == head.shape_count ? ADMITS_ALL : ADMITS_SOME;
    held[letters.count++] = (struct text){&LETTERS[MOST_COMMON], 1};
    return count_shown(text, head.shape_count, &letters) && may_hold_any(set, auths) ? ADMITS_SOME
                                                                                     : ADMITS_NONE;
}
