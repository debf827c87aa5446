/* The syntax of view names: taking one apart into keys, and making one of keys.
 *
 * A name is split first and decoded second, so an escaped separator or quote is plain text. */
#include "query/query.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "base/limits.h"
#include "expr/token.h"
#include "query/keys.h"

struct parser {
    struct arena *arena;
    struct query *query;
};

/* In place. False if it held %00, which would cut the text short. */
static bool percent_decode(char *text)
{
    char *out = text;
    for (const char *in = text; *in; out++) {
        if (in[0] == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            *out = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
            if (!*out)
                return false;
            in += 3;
        } else {
            *out = *in++;
        }
    }
    *out = '\0';
    return true;
}

static int parse_pair(struct parser *parser, struct text pair, struct error *err)
{
    char *key = arena_copy(parser->arena, pair.data, pair.len);
    if (!key)
        return fail_memory(err);
    if (!percent_decode(key))
        return fail(err, EINVAL, "%%00 is not allowed, in %s", text_shown(pair).string);
    char *value = strchr(key, '=');
    if (value)
        *value++ = '\0';
    return query_set(parser->arena, parser->query, key, value, err);
}

int query_next_pair(struct text *pairs, char separator, struct text *pair, struct error *err)
{
    struct text rest = *pairs;
    struct token token;
    while ((token = token_scan(&rest)).kind != TOKEN_END && *token.text.data != separator)
        if (token.kind == TOKEN_LONE_QUOTE)
            return fail(err, EINVAL, "unclosed quote (%c) in %s", *token.text.data,
                        text_shown(*pairs).string);
    bool is_last = token.kind == TOKEN_END;
    *pair = cursor_skip(pairs, is_last ? pairs->len : (size_t)(token.text.data - pairs->data));
    cursor_skip(pairs, !is_last);
    return 0;
}

static int parse_pairs(struct parser *parser, struct text pairs, char separator, struct error *err)
{
    int rc = 0;
    for (struct text pair = {0}; !rc && pairs.len;)
        if (!(rc = query_next_pair(&pairs, separator, &pair, err)) && pair.len)
            rc = parse_pair(parser, pair, err);
    return rc;
}

static int parse_at_form(struct parser *parser, struct text pairs, struct error *err)
{
    enum query_format implied = query_format_of(pairs);
    if (implied == FORMAT_DEFAULT)
        return fail(err, EINVAL,
                    "a name with @ must end in .csv, .tsv or .jsonl, which sets its format");
    const char *ending = QUERY_FORMATS[implied].ending;
    pairs.len -= strlen(ending);
    int rc = parse_pairs(parser, pairs, '@', err);
    if (rc)
        return rc;
    struct query *query = parser->query;
    if (query->format == FORMAT_DEFAULT)
        query->format = implied;
    if (strcmp(QUERY_FORMATS[query->format].ending, ending) != 0)
        return fail(err, EINVAL, "format=%s does not fit the ending %s",
                    QUERY_FORMATS[query->format].name, ending);
    return 0;
}

static int parse_keys(struct arena *arena, const char *keys, struct query *query, struct error *err)
{
    struct parser parser = {.arena = arena, .query = query};
    switch (keys[0]) {
    case '\0':
        return 0;
    case '?':
        return parse_pairs(&parser, text_of(keys + 1), '&', err);
    case '@':
        return parse_at_form(&parser, text_of(keys + 1), err);
    default:
        return fail(err, EINVAL, "a query starts with ? or @: %s",
                    text_shown(text_of(keys)).string);
    }
}

struct text query_stem(const char *name)
{
    return (struct text){name, strcspn(name, strchr(name, '?') ? "?" : "@")};
}

int query_parse(struct arena *arena, const char *keys, struct query *query, struct error *err)
{
    *query = (struct query){.sample = -1, .limit = UINT64_MAX};
    int rc = parse_keys(arena, keys, query, err);
    if (!rc && query_gives(query, "seed") && query->sample < 0)
        return fail(err, EINVAL, "seed needs sample, as in sample=0.1&seed=7");
    if (!rc && query->having && !query->group && !query->agg)
        return fail(err, EINVAL, "having needs group or agg; for rows, use where");
    return rc;
}

int upload_parse_query(struct arena *arena, const char *keys, struct query *query,
                       struct error *err)
{
    static const char *const KEYS[] = {"let", "where",  "sample", "seed",   "every", "group",
                                       "agg", "having", "sort",   "offset", "limit", "cols",
                                       "bad", "labels", "filter", NULL};
    keys = arena_printf(arena, "?%s", keys + (*keys == '?'));
    int rc = keys ? query_parse(arena, keys, query, err) : fail_memory(err);
    const char *key = rc ? NULL : query_key_beyond(query, KEYS);
    return key ? fail(err, EINVAL, "the query of an upload cannot have '%s'", key) : rc;
}

bool query_is_probe(const char *name)
{
    struct text text = text_of(name);
    return text_ends_with(text, ".idx") || text_ends_with(text, ".crc") ||
           text_ends_with(text, ".stats.csv");
}

static bool is_safe(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || strchr("-_.=", byte);
}

static void percent_encode(const char *pair, struct buf *name)
{
    for (const char *at = pair; *at; at++) {
        /* With the ending after it, `.stats` would make a name that clients only probe for. */
        if (is_safe(*at) && strcasecmp(at, ".stats") != 0)
            buf_add_char(name, *at);
        else
            buf_printf(name, "%%%02X", (unsigned char)*at);
    }
}

/* Parses the pairs as they will stand in the name, and gives the format that they ask for. */
static int check_pairs(struct text encoded, enum query_format *format, struct error *err)
{
    struct arena arena = {0};
    struct query query = {0};
    int rc = parse_pairs(&(struct parser){.arena = &arena, .query = &query}, encoded, '@', err);
    *format = query.format;
    arena_free(&arena);
    return rc;
}

static int encode_pairs(const char *table, const char *const *pairs, size_t count, struct buf *name,
                        struct error *err)
{
    size_t start = name->len;
    for (size_t i = 0; i < count; i++) {
        if (!*pairs[i])
            return fail(err, EINVAL, "a key is empty");
        buf_add_char(name, '@');
        percent_encode(pairs[i], name);
    }
    enum query_format format = FORMAT_DEFAULT;
    int rc = buf_check(name, err);
    if (!rc)
        rc = check_pairs((struct text){name->data + start, name->len - start}, &format, err);
    if (rc)
        return rc;
    if (format == FORMAT_DEFAULT)
        format = query_format_of(text_of(table)) == FORMAT_TSV ? FORMAT_TSV : FORMAT_CSV;
    buf_add_string(name, QUERY_FORMATS[format].ending);
    return 0;
}

int query_encode(const char *table, const char *const *pairs, size_t count, struct buf *name,
                 struct error *err)
{
    const char *slash = strrchr(table, '/');
    const char *base = slash ? slash + 1 : table;
    if (!*base)
        return fail(err, EINVAL, "'%s' does not end in the name of a table",
                    text_shown(text_of(table)).string);
    size_t start = name->len + (size_t)(base - table);
    buf_add_string(name, table);
    int rc = count ? encode_pairs(table, pairs, count, name, err) : 0;
    if (!rc)
        rc = buf_check(name, err);
    if (!rc && name->len - start > MAX_VIEW_NAME)
        rc = fail(err, E2BIG, "the name would have %zu bytes, and the limit is %d",
                  name->len - start, MAX_VIEW_NAME);
    return rc;
}
