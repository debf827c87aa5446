/* The keys of a query, and the values that each takes. What they mean is the plan's business. */
#include "query/keys.h"

#include <stdlib.h>

#include "base/suggest.h"
#include "base/units.h"
#include "base/util.h"

/* One decoded `KEY` or `KEY=VALUE`. */
struct setting {
    struct arena *arena;
    const char *key;
    const char *value; /* NULL without an `=` */
};

const struct format_spelling QUERY_FORMATS[] = {
    [FORMAT_CSV] = {"csv", ".csv"},
    [FORMAT_TSV] = {"tsv", ".tsv"},
    [FORMAT_JSONL] = {"jsonl", ".jsonl"},
    [FORMAT_EXCEL] = {"excel", ".csv"},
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

static int set_step(const struct setting *setting, void *field, struct error *err)
{
    if (!text_to_count(text_of(setting->value), field) || *(uint64_t *)field == 0)
        return fail_value(setting, "a whole number from 1 up", err);
    return 0;
}

static int set_share(const struct setting *setting, void *field, struct error *err)
{
    char *end;
    double share = *(double *)field = strtod(setting->value, &end);
    if (*end || setting->value[strspn(setting->value, "0123456789.eE-")] || share < 0 || share > 1)
        return fail_value(setting, "a share from 0 to 1, such as 0.1", err);
    return 0;
}

static int set_duration(const struct setting *setting, void *field, struct error *err)
{
    return duration_parse(setting->value, field)
               ? 0
               : fail_value(setting, "a time with its unit, such as 30s or 50ms", err);
}

static int set_deadline(const struct setting *setting, void *field, struct error *err)
{
    int rc = set_duration(setting, field, err);
    return rc || *(int64_t *)field ? rc : fail_value(setting, "above 0", err);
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
    for (size_t i = FORMAT_CSV; i < COUNT_OF(QUERY_FORMATS); i++) {
        if (strcmp(setting->value, QUERY_FORMATS[i].name) == 0) {
            *(enum query_format *)field = (enum query_format)i;
            return 0;
        }
    }
    return fail_value(setting, "csv, tsv, jsonl or excel", err);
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
    {"purpose", set_text, offsetof(struct query, purpose), 0},
    {"version", set_text, offsetof(struct query, version), 0},
    {"part", set_part, offsetof(struct query, part), 0},
    {"join", add_text, offsetof(struct query, join), KEY_REPEATS},
    {"let", add_text, offsetof(struct query, let), KEY_REPEATS},
    {"where", add_text, offsetof(struct query, where), KEY_REPEATS},
    {"sample", set_share, offsetof(struct query, sample), 0},
    {"seed", set_count, offsetof(struct query, seed), 0},
    {"every", set_step, offsetof(struct query, every), 0},
    {"group", set_text, offsetof(struct query, group), 0},
    {"agg", set_text, offsetof(struct query, agg), 0},
    {"having", set_text, offsetof(struct query, having), 0},
    {"sort", set_text, offsetof(struct query, sort), 0},
    {"offset", set_count, offsetof(struct query, offset), 0},
    {"limit", set_count, offsetof(struct query, limit), 0},
    {"cols", set_text, offsetof(struct query, cols), 0},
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

bool query_gives(const struct query *query, const char *name)
{
    for (const struct key *key = known_keys; key < known_keys + COUNT_OF(known_keys); key++)
        if (strcmp(name, key->name) == 0)
            return query->given & bit_of(key);
    return false;
}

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

int query_set(struct arena *arena, struct query *query, const char *name, const char *value,
              struct error *err)
{
    const struct key *key;
    int rc = find_key(name, &key, err);
    if (rc)
        return rc;
    if ((query->given & bit_of(key)) && !(key->traits & KEY_REPEATS))
        return fail(err, EINVAL, "%s is given twice", key->name);
    query->given |= bit_of(key);
    if (value ? !*value && !(key->traits & KEY_MAY_BE_EMPTY) : !(key->traits & KEY_MAY_BE_BARE))
        return fail(err, EINVAL, "%s lacks its value", key->name);
    return key->set(&(struct setting){arena, name, value}, (char *)query + key->field, err);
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

const char *query_key_beyond(const struct query *query, const char *const *names)
{
    for (const struct key *key = known_keys; key < known_keys + COUNT_OF(known_keys); key++) {
        const char *const *name = names;
        while (*name && strcmp(*name, key->name) != 0)
            name++;
        if (!*name && (query->given & bit_of(key)))
            return key->name;
    }
    return NULL;
}
