/* What is settled once the whole policy is read: masks, purposes, and which patterns may serve. */
#include "base/wildcard.h"
#include "expr/expr.h"
#include "policy/catalog.h"
#include "policy/purposes.h"
#include "policy/tables.h"

struct settling {
    const struct yaml_file *file;
    const struct purposes *purposes;
    struct pseudonyms pseudonyms;
};

static int compile_mask(const struct settling *settling, struct mask *mask, struct error *err)
{
    struct schema own = {&(struct field){mask->column, 0}, 1};
    struct expr_scope scope = {&own, .in_policy = true, .pseudonyms = &settling->pseudonyms};
    if (expr_parse(settling->file->arena, mask->text, &scope, &mask->expr, err))
        return fail_within(err, "%s:%u: the mask of '%s', which reads only that column",
                           settling->file->name, mask->line,
                           text_shown(text_of(mask->column)).string);
    mask->scope = strcasestr(mask->text, "pseudonym") ? settling->pseudonyms.scope : "";
    return 0;
}

static int settle_purpose(const struct settling *settling, struct table_purpose *purpose,
                          struct error *err)
{
    if (!purposes_find(settling->purposes, purpose->name))
        return fail(err, EINVAL, "%s:%u: '%s' is not among the policy's 'purposes'",
                    settling->file->name, purpose->line, text_shown(text_of(purpose->name)).string);
    int code = 0;
    for (size_t i = 0; !code && i < purpose->mask_count; i++)
        code = compile_mask(settling, &purpose->masks[i], err);
    return code;
}

static bool has_label(const struct table_pattern *pattern)
{
    return pattern->label && *pattern->label;
}

static bool hides_cells(const struct table_pattern *pattern)
{
    return pattern->column_count || pattern->rule_count || pattern->purposes.items ||
           pattern->list.items || pattern->label_columns.count;
}

/* Whether its author has said who gets a table that it comes to match. */
static bool says_who_reads(const struct table_pattern *pattern)
{
    return has_label(pattern) || pattern->purposes.items || pattern->has_public;
}

bool pattern_protects(const struct table_pattern *pattern)
{
    return has_label(pattern) || hides_cells(pattern);
}

/* Whether it has a wildcard, or may well be a folder's name. */
static bool pattern_is_open(const struct table_pattern *pattern)
{
    return wildcard_is_open(text_of(pattern->text)) || catalog_may_be_raw(pattern->text);
}

static void settle_serving(struct table_patterns *tables)
{
    struct table_pattern *end = tables->items + tables->count;
    for (const struct table_pattern *pattern = tables->items; pattern < end; pattern++)
        tables->protect |= pattern_protects(pattern);
    for (struct table_pattern *pattern = tables->items; pattern < end; pattern++)
        pattern->serves_tables = !tables->protect || !pattern->is_raw || says_who_reads(pattern) ||
                                 (hides_cells(pattern) && !pattern_is_open(pattern));
}

int tables_require_closed(const struct table_patterns *tables, const char *file, struct error *err)
{
    for (size_t i = 0; i < tables->count; i++) {
        const struct table_pattern *pattern = &tables->items[i];
        struct shown name = text_shown(text_of(pattern->text));
        if (pattern->column_count && !pattern->has_public && !pattern->purposes.items)
            return fail(err, EINVAL,
                        "%s:%u: '%s' has 'columns' but no 'public', so a new column would show to "
                        "everyone; list the others in 'public', or run `cridfs upgrade DATA`",
                        file, pattern->line, name.string);
        if (tables->protect && pattern_is_open(pattern) && !says_who_reads(pattern) &&
            !pattern->is_raw)
            return fail(
                err, EINVAL,
                "%s:%u: '%s' would publish any table that comes to match it, such as a copy "
                "of a protected one; give it 'public' or a 'label', or run `cridfs upgrade "
                "DATA`",
                file, pattern->line, name.string);
    }
    return 0;
}

int tables_settle(struct table_patterns *tables, const struct purposes *purposes,
                  const uint8_t *key, const struct yaml_file *file, struct error *err)
{
    int code = 0;
    if (tables->count)
        settle_serving(tables);
    for (size_t number = 0; !code && number < tables->count; number++) {
        struct table_pattern *pattern = &tables->items[number];
        const struct settling settling = {file, purposes, {key, pattern->text}};
        for (size_t i = 0; !code && i < pattern->column_count; i++)
            if (pattern->columns[i].mask.text)
                code = compile_mask(&settling, &pattern->columns[i].mask, err);
        for (size_t i = 0; !code && i < pattern->purposes.count; i++)
            code = settle_purpose(&settling, &pattern->purposes.items[i], err);
    }
    return code;
}
