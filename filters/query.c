/* The syntax of view names. What the keys mean is the plan's business.
 *
 * A name is split first and decoded second, so an escaped separator or quote is plain text. */
#include "filters/query.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/limits.h"
#include "base/suggest.h"
#include "base/util.h"

/* One decoded `KEY` or `KEY=VALUE`. */
struct setting {
    struct arena *arena;
    const char *key;
    const char *value; /* NULL without an `=` */
};

static const struct format {
    const char *name;
    const char *ending; /* of its `@` names; the first format with an ending is what that means */
} formats[] = {
    [FORMAT_CSV] = {"csv", ".csv"},
    [FORMAT_TSV] = {"tsv", ".tsv"},
};

static int fail_value(const struct setting *setting, const char *wanted, struct error *err)
{
    return fail(err, EINVAL, "%s must be %s, not '%s'", setting->key, wanted,
                text_shown(text_of(setting->value)).string);
}

static int set_text(const struct setting *setting, void *field, struct error *err)
{
    (void)err;
    *(const char **)field = setting->value;
    return 0;
}

static int add_text(const struct setting *setting, void *field, struct error *err)
{
    struct query_values *values = field;
    const char **items = arena_extend(setting->arena, values->items, values->count, sizeof *items);
    if (!items)
        return fail_memory(err);
    items[values->count++] = setting->value;
    values->items = items;
    return 0;
}

static int set_count(const struct setting *setting, void *field, struct error *err)
{
    if (!text_to_count(text_of(setting->value), field))
        return fail_value(setting, "a whole number from 0 up", err);
    return 0;
}

static int set_flag(const struct setting *setting, void *field, struct error *err)
{
    bool on = !setting->value || strcmp(setting->value, "1") == 0;
    if (!on && strcmp(setting->value, "0") != 0)
        return fail_value(setting, "1 or 0", err);
    *(bool *)field = on;
    return 0;
}

static int set_opposite_flag(const struct setting *setting, void *field, struct error *err)
{
    bool on = false;
    int rc = set_flag(setting, &on, err);
    *(bool *)field = !on;
    return rc;
}

static int set_bad(const struct setting *setting, void *field, struct error *err)
{
    if (strcmp(setting->value, "null") != 0)
        return fail_value(setting, "null", err);
    *(bool *)field = true;
    return 0;
}

static int set_part(const struct setting *setting, void *field, struct error *err)
{
    struct query *query = CONTAINER_OF(field, struct query, part);
    const char *value = setting->value;
    const char *of = strstr(value, "of");
    if (!of || !text_to_count((struct text){value, (size_t)(of - value)}, &query->part) ||
        !text_to_count(text_of(of + 2), &query->parts) || query->part == 0 ||
        query->part > query->parts)
        return fail_value(setting, "KofN with K from 1 to N, as in 2of8", err);
    return 0;
}

static int set_format(const struct setting *setting, void *field, struct error *err)
{
    for (size_t i = FORMAT_CSV; i < COUNT_OF(formats); i++) {
        if (strcmp(setting->value, formats[i].name) == 0) {
            *(enum query_format *)field = (enum query_format)i;
            return 0;
        }
    }
    return fail_value(setting, "csv or tsv", err);
}

enum key_trait {
    KEY_REPEATS = 1 << 0,
    KEY_MAY_BE_BARE = 1 << 1,  /* `stream` */
    KEY_MAY_BE_EMPTY = 1 << 2, /* `auths=` */
};

static const struct key {
    const char *name;
    int (*set)(const struct setting *setting, void *field, struct error *err);
    size_t field;
    unsigned traits;
} known_keys[] = {
    {"auths", set_text, offsetof(struct query, auths), KEY_MAY_BE_EMPTY},
    {"version", set_text, offsetof(struct query, version), 0},
    {"part", set_part, offsetof(struct query, part), 0},
    {"where", add_text, offsetof(struct query, where), KEY_REPEATS},
    {"offset", set_count, offsetof(struct query, offset), 0},
    {"limit", set_count, offsetof(struct query, limit), 0},
    {"cols", set_text, offsetof(struct query, cols), 0},
    {"format", set_format, offsetof(struct query, format), 0},
    {"header", set_opposite_flag, offsetof(struct query, no_header), KEY_MAY_BE_BARE},
    {"stream", set_flag, offsetof(struct query, stream), KEY_MAY_BE_BARE},
    {"bad", set_bad, offsetof(struct query, bad_is_null), 0},
    {"explain", set_flag, offsetof(struct query, explain), KEY_MAY_BE_BARE},
};

struct parser {
    struct arena *arena;
    struct query *query;
    bool seen[COUNT_OF(known_keys)];
};

static int find_key(const char *name, const struct key **key, struct error *err)
{
    for (*key = known_keys; *key < known_keys + COUNT_OF(known_keys); ++*key)
        if (strcmp(name, (*key)->name) == 0)
            return 0;
    struct suggestion suggestion = suggestion_for(text_of(name));
    for (size_t i = 0; i < COUNT_OF(known_keys); i++)
        suggestion_offer(&suggestion, known_keys[i].name);
    return fail(err, EINVAL, "unknown key '%s'%s", text_shown(text_of(name)).string,
                suggestion.hint);
}

static int apply(struct parser *parser, const struct setting *setting, struct error *err)
{
    const struct key *key;
    int rc = find_key(setting->key, &key, err);
    if (rc)
        return rc;
    if (parser->seen[key - known_keys] && !(key->traits & KEY_REPEATS))
        return fail(err, EINVAL, "%s is given twice", key->name);
    parser->seen[key - known_keys] = true;
    if (setting->value ? !*setting->value && !(key->traits & KEY_MAY_BE_EMPTY)
                       : !(key->traits & KEY_MAY_BE_BARE))
        return fail(err, EINVAL, "%s lacks its value", key->name);
    return key->set(setting, (char *)parser->query + key->field, err);
}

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
    return apply(parser, &(struct setting){parser->arena, key, value}, err);
}

static bool is_quote(char byte)
{
    return byte == '\'' || byte == '"';
}

/* Where the quote at `at` is closed, or `at` itself if it never is. */
static size_t closing_quote(struct text text, size_t at)
{
    const char *end = memchr(text.data + at + 1, text.data[at], text.len - at - 1);
    return end ? (size_t)(end - text.data) : at;
}

/* Brackets do not shield a separator here, and a lone quote is an error: taking it either way
 * could change which keys there are. */
static int measure_pair(struct text rest, char separator, size_t *len, struct error *err)
{
    size_t at = 0;
    for (; at < rest.len && rest.data[at] != separator; at++) {
        if (!is_quote(rest.data[at]))
            continue;
        size_t end = closing_quote(rest, at);
        if (end == at)
            return fail(err, EINVAL, "unclosed quote (%c) in %s", rest.data[at],
                        text_shown(rest).string);
        at = end;
    }
    *len = at;
    return 0;
}

static int parse_pairs(struct parser *parser, struct text pairs, char separator, struct error *err)
{
    for (size_t at = 0, len = 0; at < pairs.len; at += len + 1) {
        int rc = measure_pair((struct text){pairs.data + at, pairs.len - at}, separator, &len, err);
        if (!rc && len)
            rc = parse_pair(parser, (struct text){pairs.data + at, len}, err);
        if (rc)
            return rc;
    }
    return 0;
}

static enum query_format format_by_ending(struct text name)
{
    for (size_t i = FORMAT_CSV; i < COUNT_OF(formats); i++)
        if (text_ends_with(name, formats[i].ending))
            return (enum query_format)i;
    return FORMAT_DEFAULT;
}

static int parse_at_form(struct parser *parser, struct text pairs, struct error *err)
{
    enum query_format implied = format_by_ending(pairs);
    if (implied == FORMAT_DEFAULT)
        return fail(err, EINVAL, "a name with @ must end in .csv or .tsv, which sets its format");
    const char *ending = formats[implied].ending;
    pairs.len -= strlen(ending);
    int rc = parse_pairs(parser, pairs, '@', err);
    if (rc)
        return rc;
    struct query *query = parser->query;
    if (query->format == FORMAT_DEFAULT)
        query->format = implied;
    if (strcmp(formats[query->format].ending, ending) != 0)
        return fail(err, EINVAL, "format=%s does not fit the ending %s",
                    formats[query->format].name, ending);
    return 0;
}

int query_parse(struct arena *arena, const char *keys, struct query *query, struct error *err)
{
    *query = (struct query){.limit = UINT64_MAX};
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
        format = format_by_ending(text_of(table)) == FORMAT_TSV ? FORMAT_TSV : FORMAT_CSV;
    buf_add_string(name, formats[format].ending);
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

bool query_next_item(struct text *list, char separator, struct text *item)
{
    if (!list->data)
        return false;
    size_t at = 0;
    for (size_t depth = 0; at < list->len && (depth || list->data[at] != separator); at++) {
        if (is_quote(list->data[at]))
            at = closing_quote(*list, at);
        else if (list->data[at] == '(')
            depth++;
        else if (list->data[at] == ')' && depth)
            depth--;
    }
    *item = (struct text){list->data, at};
    *list = at < list->len ? (struct text){list->data + at + 1, list->len - at - 1}
                           : (struct text){NULL, 0};
    return true;
}
