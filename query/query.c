/* View names: the keys and the values that each takes, taking a name apart into keys, and making
 * one of keys. What they mean is the plan's business.
 *
 * A name is split first and decoded second, so an escaped separator or quote is plain text. */
#include "query/query.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "base/limits.h"
#include "base/suggest.h"
#include "base/units.h"
#include "base/util.h"
#include "expr/token.h"

/* One decoded `KEY` or `KEY=VALUE`. */
struct query_pair {
    struct arena *arena;
    const char *key;
    const char *value;  /* NULL without an `=` */
    struct query *step; /* the latest */
};

static const struct {
    const char *name;
    const char *ending; /* of its `@` names; the first format with an ending is what that means */
} QUERY_FORMATS[] = {
    [FORMAT_CSV] = {"csv", ".csv"},
    [FORMAT_TSV] = {"tsv", ".tsv"},
    [FORMAT_JSONL] = {"jsonl", ".jsonl"},
    [FORMAT_EXCEL] = {"excel", ".csv"},
    [FORMAT_PARQUET] = {"parquet", ".parquet"},
    [FORMAT_XLSX] = {"xlsx", ".xlsx"},
};

static int fail_value(const struct query_pair *setting, const char *wanted, struct error *err)
{
    return fail(err, EINVAL, "%s must be %s, not '%s'", setting->key, wanted,
                text_shown(text_of(setting->value)).string);
}

static int set_text(const struct query_pair *setting, void *field, struct error *err)
{
    (void)err;
    *(const char **)field = setting->value ? setting->value : "";
    return 0;
}

static int add_text(const struct query_pair *setting, void *field, struct error *err)
{
    struct query_values *values = field;
    const char **items = arena_extend(setting->arena, values->items, values->count, sizeof *items);
    if (!items)
        return fail_memory(err);
    items[values->count++] = setting->value;
    values->items = items;
    return 0;
}

static int add_join(const struct query_pair *setting, void *field, struct error *err)
{
    struct query_joins *joins = field;
    enum join_kind kind = JOIN_ONE;
    while (strcmp(join_kind_name(kind), setting->key) != 0)
        kind++;
    joins->items = arena_extend(setting->arena, joins->items, joins->count, sizeof *joins->items);
    joins->kinds = arena_extend(setting->arena, joins->kinds, joins->count, sizeof kind);
    if (!joins->items || !joins->kinds)
        return fail_memory(err);
    joins->items[joins->count] = setting->value;
    joins->kinds[joins->count++] = kind;
    setting->step->own_joins++;
    return 0;
}

static const struct query NO_KEYS = {.sample = -1, .limit = UINT64_MAX};

static int add_step(const struct query_pair *setting, void *field, struct error *err)
{
    if (setting->value)
        return fail(err, EINVAL, "then takes no value, as in limit=10&then&agg=sum(x)");
    *(const void **)field = arena_copy(setting->arena, &NO_KEYS, sizeof NO_KEYS);
    return *(const void **)field ? 0 : fail_memory(err);
}

static int set_count(const struct query_pair *setting, void *field, struct error *err)
{
    if (!text_to_count(text_of(setting->value), field))
        return fail_value(setting, "a whole number from 0 up", err);
    return 0;
}

static int set_step(const struct query_pair *setting, void *field, struct error *err)
{
    if (!text_to_count(text_of(setting->value), field) || *(uint64_t *)field == 0)
        return fail_value(setting, "a whole number from 1 up", err);
    return 0;
}

static int set_share(const struct query_pair *setting, void *field, struct error *err)
{
    char *end;
    double share = *(double *)field = strtod(setting->value, &end);
    if (*end || setting->value[strspn(setting->value, "0123456789.eE-")] || share < 0 || share > 1)
        return fail_value(setting, "a share from 0 to 1, such as 0.1", err);
    return 0;
}

static int set_duration(const struct query_pair *setting, void *field, struct error *err)
{
    return duration_parse(setting->value, field)
               ? 0
               : fail_value(setting, "a time with its unit, such as 30s or 50ms", err);
}

static int set_deadline(const struct query_pair *setting, void *field, struct error *err)
{
    int rc = set_duration(setting, field, err);
    return rc || *(int64_t *)field ? rc : fail_value(setting, "above 0", err);
}

static int set_flag(const struct query_pair *setting, void *field, struct error *err)
{
    bool on = !setting->value || strcmp(setting->value, "1") == 0;
    if (!on && strcmp(setting->value, "0") != 0)
        return fail_value(setting, "1 or 0", err);
    *(bool *)field = on;
    return 0;
}

static int set_opposite_flag(const struct query_pair *setting, void *field, struct error *err)
{
    bool on = false;
    int rc = set_flag(setting, &on, err);
    *(bool *)field = !on;
    return rc;
}

static int set_bad(const struct query_pair *setting, void *field, struct error *err)
{
    if (strcmp(setting->value, "null") != 0)
        return fail_value(setting, "null", err);
    *(bool *)field = true;
    return 0;
}

static int set_part(const struct query_pair *setting, void *field, struct error *err)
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

static int set_format(const struct query_pair *setting, void *field, struct error *err)
{
    for (size_t i = FORMAT_CSV; i < COUNT_OF(QUERY_FORMATS); i++) {
        if (strcmp(setting->value, QUERY_FORMATS[i].name) == 0) {
            *(enum query_format *)field = (enum query_format)i;
            return 0;
        }
    }
    return fail_value(setting, "csv, tsv, jsonl, excel, parquet or xlsx", err);
}

enum key_trait {
    KEY_REPEATS = 1 << 0,
    KEY_MAY_BE_BARE = 1 << 1,  /* `stream` */
    KEY_MAY_BE_EMPTY = 1 << 2, /* `auths=` */
    KEY_OF_STEP = 1 << 3,      /* else it holds for the whole name */
};

static const struct key {
    const char *name;
    int (*set)(const struct query_pair *setting, void *field, struct error *err);
    size_t field;
    unsigned traits;
} known_keys[] = {
    {"auths", set_text, offsetof(struct query, auths), KEY_MAY_BE_EMPTY},
    {"purpose", set_text, offsetof(struct query, purpose), 0},
    {"version", set_text, offsetof(struct query, version), 0},
    {"set", add_text, offsetof(struct query, set), KEY_REPEATS},
    {"part", set_part, offsetof(struct query, part), 0},
    {"union", add_join, offsetof(struct query, join), KEY_REPEATS},
    {"join", add_join, offsetof(struct query, join), KEY_REPEATS},
    {"inner", add_join, offsetof(struct query, join), KEY_REPEATS},
    {"left", add_join, offsetof(struct query, join), KEY_REPEATS},
    {"semi", add_join, offsetof(struct query, join), KEY_REPEATS},
    {"anti", add_join, offsetof(struct query, join), KEY_REPEATS},

    {"let", add_text, offsetof(struct query, let), KEY_OF_STEP | KEY_REPEATS},
    {"where", add_text, offsetof(struct query, where), KEY_OF_STEP | KEY_REPEATS},
    {"distinct", set_text, offsetof(struct query, distinct), KEY_OF_STEP | KEY_MAY_BE_BARE},
    {"sample", set_share, offsetof(struct query, sample), KEY_OF_STEP},
    {"seed", set_count, offsetof(struct query, seed), KEY_OF_STEP},
    {"every", set_step, offsetof(struct query, every), KEY_OF_STEP},
    {"group", set_text, offsetof(struct query, group), KEY_OF_STEP},
    {"agg", set_text, offsetof(struct query, agg), KEY_OF_STEP},
    {"having", set_text, offsetof(struct query, having), KEY_OF_STEP},
    {"window", set_text, offsetof(struct query, window), KEY_OF_STEP},
    {"by", set_text, offsetof(struct query, by), KEY_OF_STEP},
    {"order", set_text, offsetof(struct query, order), KEY_OF_STEP},
    {"sort", set_text, offsetof(struct query, sort), KEY_OF_STEP},
    {"offset", set_count, offsetof(struct query, offset), KEY_OF_STEP},
    {"limit", set_count, offsetof(struct query, limit), KEY_OF_STEP},
    {"cols", set_text, offsetof(struct query, cols), KEY_OF_STEP},
    {"describe", set_flag, offsetof(struct query, describe), KEY_OF_STEP | KEY_MAY_BE_BARE},
    {"then", add_step, offsetof(struct query, then), KEY_OF_STEP | KEY_MAY_BE_BARE},
    {"format", set_format, offsetof(struct query, format), 0},
    {"header", set_opposite_flag, offsetof(struct query, no_header), KEY_MAY_BE_BARE},
    {"labels", set_flag, offsetof(struct query, labels), KEY_MAY_BE_BARE},
    {"filter", add_text, offsetof(struct query, filter), KEY_REPEATS},
    {"stream", set_flag, offsetof(struct query, stream), KEY_MAY_BE_BARE},
    {"follow", set_flag, offsetof(struct query, follow), KEY_MAY_BE_BARE},
    {"late", set_duration, offsetof(struct query, late), 0},
    {"bad", set_bad, offsetof(struct query, bad_is_null), 0},
    {"deadline", set_deadline, offsetof(struct query, deadline), 0},
    {"explain", set_flag, offsetof(struct query, explain), KEY_MAY_BE_BARE},
};

static uint64_t bit_of(const struct key *key)
{
    return UINT64_C(1) << (key - known_keys);
}

/* NULL if there is none. */
static const struct key *find_key(const char *name)
{
    for (const struct key *key = known_keys; key < known_keys + COUNT_OF(known_keys); key++)
        if (strcmp(name, key->name) == 0)
            return key;
    return NULL;
}

static bool query_gives(const struct query *query, const char *name)
{
    return query->given & bit_of(find_key(name));
}

/* Takes one decoded key. `value` is NULL without an `=`, and must last as long as the query. */
static int query_set(struct arena *arena, struct query *query, const char *name, const char *value,
                     struct error *err)
{
    const struct key *key = find_key(name);
    if (!key) {
        struct suggestion suggestion = suggestion_for(text_of(name));
        for (size_t i = 0; i < COUNT_OF(known_keys); i++)
            suggestion_offer(&suggestion, known_keys[i].name);
        return fail(err, EINVAL, "unknown key '%s'%s", text_shown(text_of(name)).string,
                    suggestion.hint);
    }
    struct query *step = query;
    while (step->then)
        step = step->then;
    struct query *owner = key->traits & KEY_OF_STEP ? step : query;
    if ((owner->own_keys & bit_of(key)) && !(key->traits & KEY_REPEATS))
        return fail(err, EINVAL, "%s is given twice", key->name);
    if (key->set == set_part && step != query)
        return fail(err, EINVAL, "part cuts the table itself, so it goes before the first then");
    query->given |= bit_of(key);
    owner->own_keys |= bit_of(key);
    if (value ? !*value && !(key->traits & KEY_MAY_BE_EMPTY) : !(key->traits & KEY_MAY_BE_BARE))
        return fail(err, EINVAL, "%s lacks its value", key->name);
    return key->set(&(struct query_pair){arena, name, value, step}, (char *)owner + key->field,
                    err);
}

enum query_format query_format_of(struct text name)
{
    for (size_t i = FORMAT_CSV; i < COUNT_OF(QUERY_FORMATS); i++)
        if (text_ends_with(name, QUERY_FORMATS[i].ending))
            return (enum query_format)i;
    return FORMAT_DEFAULT;
}

void query_inherit(struct query *query, const struct query *inner)
{
    if (query->format == FORMAT_DEFAULT)
        query->format = inner->format;
    if (!query_gives(query, "header"))
        query->no_header = inner->no_header;
    if (!query_gives(query, "labels"))
        query->labels = inner->labels;
    if (!query_gives(query, "stream"))
        query->stream = inner->stream;
    if (!query_gives(query, "follow"))
        query->follow = inner->follow;
}

bool query_filters_source(const struct query *query)
{
    return query->where.count && !query->parts && !query->own_joins && !query->let.count;
}

bool query_has_groups(const struct query *query)
{
    return query_gives(query, "group") || query_gives(query, "agg");
}

const char *query_key_against_follow(const struct query *query)
{
    static const char *const KEYS[] = {"sort", "part", "union", "distinct", "window", "describe"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (query_gives(query, KEYS[i]))
            return KEYS[i];
    return NULL;
}

int query_join_at(struct arena *arena, const struct query *query, size_t number,
                  struct query_join *join, struct error *err)
{
    return query_split_join(arena, query->join.kinds[number], query->join.items[number], join, err);
}

const char *query_key_beyond(const struct query *query, const char *const *names)
{
    uint64_t beyond = query->given;
    for (; *names; names++)
        beyond &= ~bit_of(find_key(*names));
    return beyond ? known_keys[__builtin_ctzll(beyond)].name : NULL;
}

static int parse_pair(struct arena *arena, struct query *query, struct text pair, struct error *err)
{
    char *key = arena_copy(arena, pair.data, pair.len);
    if (!key)
        return fail_memory(err);
    if (!text_percent_decode(key))
        return fail(err, EINVAL, "%%00 is not allowed, in %s", text_shown(pair).string);
    char *value = strchr(key, '=');
    if (value)
        *value++ = '\0';
    return query_set(arena, query, key, value, err);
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

static int parse_pairs(struct arena *arena, struct query *query, struct text pairs, char separator,
                       struct error *err)
{
    int rc = 0;
    for (struct text pair = {0}; !rc && pairs.len;)
        if (!(rc = query_next_pair(&pairs, separator, &pair, err)) && pair.len)
            rc = parse_pair(arena, query, pair, err);
    return rc;
}

static int parse_at_form(struct arena *arena, struct query *query, struct text pairs,
                         struct error *err)
{
    enum query_format implied = query_format_of(pairs);
    if (implied == FORMAT_DEFAULT)
        return fail(err, EINVAL,
                    "a name with @ must end in .csv, .tsv, .jsonl, .parquet or .xlsx, which sets "
                    "its format");
    const char *ending = QUERY_FORMATS[implied].ending;
    pairs.len -= strlen(ending);
    int rc = parse_pairs(arena, query, pairs, '@', err);
    if (rc)
        return rc;
    if (query->format == FORMAT_DEFAULT)
        query->format = implied;
    if (strcmp(QUERY_FORMATS[query->format].ending, ending) != 0)
        return fail(err, EINVAL, "format=%s does not fit the ending %s",
                    QUERY_FORMATS[query->format].name, ending);
    return 0;
}

static int parse_keys(struct arena *arena, const char *keys, struct query *query, struct error *err)
{
    switch (keys[0]) {
    case '\0':
        return 0;
    case '?':
        return parse_pairs(arena, query, text_of(keys + 1), '&', err);
    case '@':
        return parse_at_form(arena, query, text_of(keys + 1), err);
    default:
        return fail(err, EINVAL, "a query starts with ? or @: %s",
                    text_shown(text_of(keys)).string);
    }
}

struct text query_stem(const char *name)
{
    return (struct text){name, strcspn(name, strchr(name, '?') ? "?" : "@")};
}

static int check_step(const struct query *step, struct error *err)
{
    if ((step->own_keys & bit_of(find_key("seed"))) && step->sample < 0)
        return fail(err, EINVAL, "seed needs sample, as in sample=0.1&seed=7");
    if (step->having && !step->group && !step->agg)
        return fail(err, EINVAL, "having needs group or agg; for rows, use where");
    if (step->by && !step->window)
        return fail(err, EINVAL, "by needs window; for a row for each key, use group");
    if (step->order && !step->window)
        return fail(err, EINVAL, "order needs window; to order the rows, use sort");
    return 0;
}

int query_parse(struct arena *arena, const char *keys, struct query *query, struct error *err)
{
    *query = NO_KEYS;
    int rc = parse_keys(arena, keys, query, err);
    for (const struct query *step = query; !rc && step; step = step->then)
        rc = check_step(step, err);
    return rc;
}

int upload_parse_query(struct arena *arena, const char *keys, struct query *query,
                       struct error *err)
{
    static const char *const KEYS[] = {"let",   "where",  "sample", "seed",     "every",  "group",
                                       "agg",   "having", "sort",   "offset",   "limit",  "cols",
                                       "bad",   "labels", "filter", "distinct", "window", "by",
                                       "order", "then",   NULL};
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

static void percent_encode(const char *pair, struct buf *name)
{
    for (const char *at = pair; *at; at++) {
        bool is_safe = ascii_letter(*at) || ascii_digit(*at) || strchr("-_.=", *at);
        /* With the ending after it, `.stats` would make a name that clients only probe for. */
        if (is_safe && strcasecmp(at, ".stats") != 0)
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
    int rc = parse_pairs(&arena, &query, encoded, '@', err);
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
