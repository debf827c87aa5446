/* A set of authorisations, kept as a sorted array. */
#include "labels/auths.h"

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

int auths_add(struct auths *auths, struct arena *arena, struct text token, struct error *err)
{
    size_t place;
    if (find(auths, token, false, &place))
        return 0;
    const char *copy = arena_copy(arena, token.data, token.len);
    struct text *tokens = arena_extend(arena, auths->tokens, auths->count, sizeof *tokens);
    if (!copy || !tokens)
        return fail_memory(err);
    memmove(tokens + place + 1, tokens + place, (auths->count - place) * sizeof *tokens);
    tokens[place] = (struct text){copy, token.len};
    auths->tokens = tokens;
    auths->count++;
    return 0;
}

int auths_add_all(struct auths *auths, struct arena *arena, const struct auths *more,
                  struct error *err)
{
    int code = 0;
    for (size_t i = 0; !code && i < more->count; i++)
        code = auths_add(auths, arena, more->tokens[i], err);
    return code;
}

static int add_quoted(struct auths *auths, struct arena *arena, struct text quoted,
                      struct error *err)
{
    char *raw = arena_alloc(arena, quoted.len);
    if (!raw)
        return fail_memory(err);
    return auths_add(auths, arena,
                     token_unescape((struct text){quoted.data + 1, quoted.len - 2}, raw), err);
}

int auths_parse(struct auths *auths, struct arena *arena, const char *list, struct error *err)
{
    const char *end = list + strlen(list);
    if (list == end)
        return 0;
    for (const char *at = list;; at++) {
        at += strspn(at, " ");
        bool is_quoted = *at == '"';
        const char *stop = is_quoted ? token_quoted_end(at, end) : at + strcspn(at, ",\"");
        if (!stop || stop == at)
            break;
        struct text token = {at, (size_t)(stop - at)};
        while (token.data[token.len - 1] == ' ')
            token.len--;
        int code = (is_quoted ? add_quoted : auths_add)(auths, arena, token, err);
        at = stop + strspn(stop, " ");
        if (code || at == end)
            return code;
        if (*at != ',')
            break;
    }
    return fail(err, EINVAL, "'%s' is not a list of authorisations such as a,b,\"c,d\"",
                text_shown(text_of(list)).string);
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
