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
    return auths->holds_all || find(auths, token, false, &place);
}

bool auths_has_escaped(const struct auths *auths, struct text escaped)
{
    size_t place;
    return auths->holds_all || find(auths, escaped, true, &place);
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
    size_t len = 0;
    for (size_t i = 1; i + 1 < quoted.len; i++) {
        i += quoted.data[i] == '\\';
        raw[len++] = quoted.data[i];
    }
    return auths_add(auths, arena, (struct text){raw, len}, err);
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
}

bool auths_equal(const struct auths *a, const struct auths *b)
{
    bool equal = a->count == b->count && a->holds_all == b->holds_all;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = text_equal(a->tokens[i], b->tokens[i]);
    return equal;
}
