/* What the `tables` section needs of the policy's other sections. */
#include "expr/expr.h"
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

int tables_settle(struct table_patterns *tables, const struct purposes *purposes,
                  const uint8_t *key, const struct yaml_file *file, struct error *err)
{
    int code = 0;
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
