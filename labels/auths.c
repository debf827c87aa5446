/* A set of authorisations, kept as a sorted array. */
#include "labels/auths.h"

#include <stdlib.h>

#include "labels/syntax.h"

/* As text_compare(). Tokens are short and differ early, so a loop beats a call to memcmp(). */
static inline int compare(struct text token, bool is_escaped, struct text held)
{
    size_t at = 0;
    for (size_t i = 0; i < token.len; i++, at++) {
        i += is_escaped && token.data[i] == '\\';
        if (at == held.len)
            return 1;
        if (token.data[i] != held.data[at])
            return (unsigned char)token.data[i] - (unsigned char)held.data[at];
    }
    return at < held.len ? -1 : 0;
}

/* If the token is absent, `*place` is where it belongs. */
static inline bool find(const struct auths *auths, struct text token, bool is_escaped,
                        size_t *place)
{
    size_t low = 0, high = auths->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = compare(token, is_escaped, auths->tokens[middle]);
        if (order == 0)
            return true;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    *place = low;
    return false;
}

bool auths_has(const struct auths *auths, struct text token)
{
    size_t place;
    return auths->holds_all || find(auths, token, false, &place) ||
           (auths->granted && token_set_has(auths->granted, token));
}

bool auths_has_escaped(const struct auths *auths, struct text escaped)
{
    char raw[2 * LONGEST_TOKEN];
    size_t place;
    return auths->holds_all || find(auths, escaped, true, &place) ||
           (auths->granted && escaped.len <= sizeof raw &&
            token_set_has(auths->granted, token_unescape(escaped, raw)));
}

bool auths_has_prefix(const struct auths *auths, struct text prefix)
{
    size_t place;
    if (auths->holds_all || find(auths, prefix, false, &place) ||
        (place < auths->count && auths->tokens[place].len > prefix.len &&
         memcmp(auths->tokens[place].data, prefix.data, prefix.len) == 0))
        return true;
    return auths->granted &&
           auths_has_prefix(&(struct auths){auths->granted->tokens, .count = auths->granted->count},
                            prefix);
}

size_t auths_count(const struct auths *auths)
{
    return auths->count + (auths->granted ? auths->granted->count : 0);
}

struct text auths_at(const struct auths *auths, size_t number)
{
    return number < auths->count ? auths->tokens[number]
                                 : auths->granted->tokens[number - auths->count];
}

static int compare_tokens(const void *a, const void *b)
{
    return compare(*(const struct text *)a, false, *(const struct text *)b);
}

/* Sorts the tokens, and leaves one of each that the set lacks. Gives how many. */
static size_t keep_new(const struct auths *auths, struct text *tokens, size_t count)
{
    size_t kept = 0, place;
    qsort(tokens, count, sizeof *tokens, compare_tokens);
    for (size_t i = 0; i < count; i++)
        if (!(kept && text_equal(tokens[kept - 1], tokens[i])) &&
            !find(auths, tokens[i], false, &place))
            tokens[kept++] = tokens[i];
    return kept;
}

/* `added` is sorted and new, and gets copied. */
static bool merge(struct auths *auths, struct arena *arena, struct text *added, size_t count)
{
    struct text *tokens = auths->tokens;
    size_t old = auths->count;
    for (size_t i = 0; i < count; i++)
        if (!(added[i].data = arena_copy(arena, added[i].data, added[i].len)) ||
            !(tokens = arena_extend(arena, tokens, old + i, sizeof *tokens)))
            return false;
    auths->tokens = tokens;
    auths->count += count;
    for (size_t place = 0; count--; old = place) {
        find(&(struct auths){tokens, .count = old}, added[count], false, &place);
        memmove(tokens + place + count + 1, tokens + place, (old - place) * sizeof *tokens);
        tokens[place + count] = added[count];
    }
    return true;
}

int auths_add_many(struct auths *auths, struct arena *arena, const struct text *tokens,
                   size_t count, struct error *err)
{
    if (count == 0)
        return 0;
    struct text *added = malloc(count * sizeof *added);
    if (!added)
        return fail_memory(err);
    memcpy(added, tokens, count * sizeof *added);
    const bool fits = merge(auths, arena, added, keep_new(auths, added, count));
    free(added);
    return fits ? 0 : fail_memory(err);
}

int auths_add_all(struct auths *auths, struct arena *arena, const struct auths *more,
                  struct error *err)
{
    return auths_add_many(auths, arena, more->tokens, more->count, err);
}

/* Takes a token off a list, with the spaces around it. It is empty if the list is malformed. */
static struct text take_listed(const char **at, const char *end, char **room)
{
    const char *start = *at + strspn(*at, " ");
    const bool is_quoted = *start == '"';
    const char *stop = is_quoted ? token_quoted_end(start, end) : start + strcspn(start, ",\"");
    if (!stop || stop == start)
        return (struct text){start, 0};
    *at = stop + strspn(stop, " ");
    struct text token = {start, (size_t)(stop - start)};
    while (token.data[token.len - 1] == ' ')
        token.len--;
    if (!is_quoted)
        return token;
    token = token_unescape((struct text){token.data + 1, token.len - 2}, *room);
    *room += token.len;
    return token;
}

int auths_parse(struct auths *auths, struct arena *arena, const char *list, struct error *err)
{
    const size_t len = strlen(list), most = len / 2 + 1;
    if (len == 0)
        return 0;
    struct text *tokens = malloc(most * sizeof *tokens + len);
    if (!tokens)
        return fail_memory(err);
    char *unescaped = (char *)(tokens + most);
    const char *at = list, *end = list + len;
    size_t count = 0;
    while ((tokens[count] = take_listed(&at, end, &unescaped)).len && *at == ',')
        at++, count++;
    int rc = tokens[count].len && at == end
                 ? auths_add_many(auths, arena, tokens, count + 1, err)
                 : fail(err, EINVAL, "'%s' is not a list of authorisations such as a,b,\"c,d\"",
                        text_shown(text_of(list)).string);
    free(tokens);
    return rc;
}

void auths_digest(const struct auths *auths, struct digester *digester)
{
    digest_add_number(digester, auths->holds_all ? UINT64_MAX : auths->count);
    for (size_t i = 0; i < auths->count; i++)
        digest_add(digester, auths->tokens[i].data, auths->tokens[i].len);
    digest_add(digester, auths->granted ? &auths->granted->digest : (const void *)"",
               auths->granted ? sizeof(struct digest) : 0);
    digest_add_number(digester, auths->lacks_grants);
}

bool auths_equal(const struct auths *a, const struct auths *b)
{
    bool equal = a->count == b->count && a->holds_all == b->holds_all &&
                 a->lacks_grants == b->lacks_grants &&
                 (a->granted && b->granted ? digest_equal(&a->granted->digest, &b->granted->digest)
                                           : a->granted == b->granted);
    for (size_t i = 0; equal && i < a->count; i++)
        equal = text_equal(a->tokens[i], b->tokens[i]);
    return equal;
}
