/* Which fields a table of JSON Lines has. */
#include "formats/json/lines.h"

#include <xxhash.h>

#include "base/limits.h"
#include "base/pool.h"
#include "base/util.h"
#include "base/wildcard.h"
#include "expr/expr.h"
#include "formats/csv/cutter.h"
#include "formats/exact.h"

static uint32_t *bucket_of(const struct json_keys *keys, struct text key)
{
    for (uint64_t at = text_name_hash(key);; at++) {
        uint32_t *bucket = &keys->buckets[at & (keys->bucket_count - 1)];
        if (!*bucket || (*bucket <= keys->policy_count ? text_same_name : text_equal)(
                            text_of(keys->names[*bucket - 1]), key))
            return bucket;
    }
}

uint32_t json_keys_find(const struct json_keys *keys, struct text key)
{
    return keys->count ? *bucket_of(keys, key) - 1 : UINT32_MAX;
}

static int make_room(struct json_keys *keys, uint32_t count, struct error *err)
{
    if (2 * count <= keys->bucket_count)
        return 0;
    keys->bucket_count = 8U << (31 - __builtin_clz(count));
    if (!(keys->buckets = ARENA_NEW(keys->arena, uint32_t, keys->bucket_count)))
        return fail_memory(err);
    for (uint32_t field = 0; field < keys->count; field++)
        *bucket_of(keys, text_of(keys->names[field])) = field + 1;
    return 0;
}

int json_keys_add(struct json_keys *keys, struct text key, struct error *err)
{
    if (keys->count == MAX_COLUMNS)
        return fail(err, E2BIG, "the table has more than %d different keys", MAX_COLUMNS);
    int rc = make_room(keys, keys->count + 1, err);
    if (rc)
        return rc;
    const char **names = arena_extend(keys->arena, keys->names, keys->count, sizeof *names);
    if (!names || !(names[keys->count] = arena_copy(keys->arena, key.data, key.len)))
        return fail_memory(err);
    keys->names = names;
    *bucket_of(keys, key) = keys->count + 1;
    keys->count++;
    return 0;
}

int json_keys_open(struct json_keys *keys, struct arena *arena, const struct layout *layout,
                   struct error *err)
{
    *keys = (struct json_keys){arena, .policy_count = layout->form.policy_fields};
    int rc = 0;
    for (uint32_t field = 0; !rc && field < layout->form.dialect.fields; field++)
        rc = json_keys_add(keys, text_of(layout->headings[field]), err);
    return rc;
}

/* The name of a folder's column is no key. */
static int add_named(struct json_keys *keys, const struct table_spec *spec,
                     const char *const *names, size_t count, struct error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < count; i++) {
        struct text name = text_trim(text_of(names[i]));
        keys->policy_count = keys->count + 1;
        if (json_keys_find(keys, name) == UINT32_MAX && !spec_find_partition(spec, name))
            rc = json_keys_add(keys, name, err);
    }
    keys->policy_count = keys->count;
    return rc;
}

static int add_purposes(struct json_keys *keys, const struct table_spec *spec,
                        const struct table_purposes *purposes, struct error *err)
{
    int rc = 0;
    for (const struct table_purpose *purpose = purposes->items;
         !rc && purpose < purposes->items + purposes->count; purpose++) {
        if (!(rc = add_named(keys, spec, purpose->columns.items, purpose->columns.count, err)))
            rc = add_named(keys, spec, purpose->optional.items, purpose->optional.count, err);
        for (size_t i = 0; !rc && i < purpose->mask_count; i++)
            rc = add_named(keys, spec, &purpose->masks[i].column, 1, err);
    }
    return rc;
}

static int add_listed(struct json_keys *keys, const struct table_spec *spec, struct error *err)
{
    int rc = 0;
    for (const struct column_set *list = spec->lists; list && list < spec->lists + spec->list_count;
         list++)
        for (size_t i = 0; !rc && i < list->count; i++)
            if (!wildcard_is_open(text_of(list->items[i])) && !strchr(list->items[i], '\\'))
                rc = add_named(keys, spec, &list->items[i], 1, err);
    for (size_t i = 0; !rc && i < spec->column_count; i++)
        rc = add_named(keys, spec, &spec->columns[i].name, 1, err);
    for (size_t i = 0; !rc && i < spec->purposes_count; i++)
        rc = add_purposes(keys, spec, &spec->purposes[i], err);
    for (size_t i = 0; !rc && i < spec->rule_count; i++)
        rc = add_named(keys, spec, spec->rules[i].columns, spec->rules[i].column_count, err);
    return rc;
}

/* Whether a rule fits must not depend on which keys the hidden rows have. */
static int add_tested(struct json_keys *keys, const struct table_spec *spec, struct error *err)
{
    struct arena scratch = {0};
    int rc = spec_subject_column(spec) ? add_named(keys, spec, &spec->subject, 1, err) : 0;
    for (size_t i = 0; !rc && i < spec->rule_count; i++, arena_reset(&scratch)) {
        struct schema named = {0};
        const struct expr_scope scope = {.in_policy = true, .named = &named};
        const struct row_rule *rule = &spec->rules[i];
        if (!(rc = add_named(keys, spec, rule->values.items, rule->values.count, err)) &&
            rule->where)
            rc = expr_parse(&scratch, rule->where, &scope, &(struct expr *){0}, err);
        for (uint32_t k = 0; !rc && k < named.count; k++)
            rc = add_named(keys, spec, &named.fields[k].name, 1, err);
    }
    arena_free(&scratch);
    return rc;
}

/* A malformed line is left for the reading, which knows its number; unless no line has a key. */
static int learn_keys(struct json_keys *keys, struct cutter *cutter, bool takes_all,
                      struct job *job, struct error *err)
{
    struct arena scratch = job ? job_scratch(job) : (struct arena){0};
    uint32_t skipped = 0;
    int rc = 0;
    for (bool has_more = true; !rc && has_more; arena_reset(&scratch)) {
        struct json_block block = {keys, keys, .skips_malformed = true};
        struct piece piece;
        if ((job && (rc = job_yield(job, err))) ||
            (rc = cutter_next(cutter, &scratch, &piece, err)) ||
            (rc = input_to_utf8(cutter->input, &scratch, &piece.bytes, err)))
            break;
        rc = json_convert(&block, piece.bytes, &scratch, err);
        skipped += block.skipped;
        has_more = !cutter->is_done && (takes_all || (!keys->count && !skipped));
    }
    arena_free(&scratch);
    return rc || keys->count || !skipped ? rc : error_code(err->code);
}

static void take_keys(struct layout *layout, const struct json_keys *keys)
{
    uint64_t checksum = 0;
    for (uint32_t field = 0; field < keys->count; field++)
        checksum = XXH3_64bits_withSeed(keys->names[field], strlen(keys->names[field]), checksum);
    layout->form.keys_checksum = checksum;
    layout->form.dialect.fields = keys->count;
    layout->headings = keys->names;
}

int json_extend_layout(const struct input *input, uint64_t offset, struct job *job,
                       struct arena *arena, struct layout *layout, struct error *err)
{
    struct json_keys keys;
    struct cutter cutter = {input, &LINES_DIALECT, .offset = offset};
    int rc = json_keys_open(&keys, arena, layout, err);
    if (!rc && !(rc = learn_keys(&keys, &cutter, true, job, err)))
        take_keys(layout, &keys);
    return rc;
}

int json_read_layout(const struct input *input, const struct table_spec *spec, struct job *job,
                     struct arena *arena, struct layout *layout, struct error *err)
{
    struct json_keys keys = {.arena = arena};
    struct form *form = &layout->form;
    char mark[3 + PADDING];
    size_t got;
    int rc = input_read(input, 0, 3, mark, &got, err);
    if (rc || (rc = add_listed(&keys, spec, err)))
        return rc;
    exact_set_form(form, 0,
                   (struct text){mark, got == 3 && !memcmp(mark, "\xEF\xBB\xBF", 3) ? 3 : 0});
    form->is_keyed = true;
    form->listed_fields = keys.count;
    struct cutter cutter = {input, &LINES_DIALECT, .offset = form->rows_start};
    if (!(rc = add_tested(&keys, spec, err)) &&
        !(rc = learn_keys(&keys, &cutter, form->lessons.has_late_keys, job, err)))
        take_keys(layout, &keys);
    form->policy_fields = keys.policy_count;
    return rc;
}
