/* `cols`: positions, names and ranges, to keep or to leave out. */
#include "base/limits.h"
#include "filters/stages.h"

static int no_position(const struct schema *schema, struct text item, struct error *err)
{
    return fail(err, EINVAL, "no column %s: positions are 1 to %u%s", text_shown(item).string,
                schema->count, schema_delimiter_hint(schema));
}

int cols_find(struct pipeline *pipeline, struct text item, const struct field **field,
              struct error *err)
{
    const struct schema *schema = &pipeline->schema;
    uint64_t position;
    item = text_trim(item);
    if (text_to_count(item, &position)) {
        /* A year is more often a heading than a position. */
        bool exists = position >= 1 && position <= schema->count;
        *field = exists ? &schema->fields[position - 1] : schema_find(schema, item);
        return *field ? 0 : no_position(schema, item, err);
    }
    if (item.len == 0)
        return fail(err, EINVAL, "a column's name is missing");
    const char *name = query_unquoted(pipeline->arena, item);
    return name ? schema_require(schema, text_of(name), field, err) : fail_memory(err);
}

/* `2-4`, or `2-` for all from the second. */
static bool parse_range(struct text item, uint64_t columns, uint64_t *first, uint64_t *last)
{
    const char *dash = memchr(item.data, '-', item.len);
    if (!dash)
        return false;
    struct text before = {item.data, (size_t)(dash - item.data)};
    struct text after = {dash + 1, item.len - before.len - 1};
    *last = columns;
    return text_to_count(before, first) && (after.len == 0 || text_to_count(after, last));
}

/* Gives positions from 0, with `end` after the last. */
static int find_span(struct pipeline *pipeline, struct text item, uint64_t *first, uint64_t *end,
                     struct error *err)
{
    const struct schema *schema = &pipeline->schema;
    item = text_trim(item);
    if (parse_range(item, schema->count, first, end)) {
        if (*first >= 1 && *first <= *end && *end <= schema->count)
            return --*first, 0;
        if (!schema_find(schema, item))
            return fail(err, EINVAL, "no range %s: positions go up from 1 to %u",
                        text_shown(item).string, schema->count);
    }
    const struct field *field;
    int rc = cols_find(pipeline, item, &field, err);
    if (!rc)
        *end = (*first = (uint64_t)(field - schema->fields)) + 1;
    return rc;
}

/* Each copy multiplies the memory that a batch takes. */
enum { MOST_COPIES = 8 };

struct column_choice {
    struct schema kept;
    bool *left_out;  /* by slot */
    uint8_t *copies; /* likewise */
};

static int apply_item(struct pipeline *pipeline, struct column_choice *choice, struct text item,
                      struct error *err)
{
    bool leaves_out = item.len && item.data[0] == '!';
    uint64_t at = 0, end = 0;
    int rc = find_span(pipeline, (struct text){item.data + leaves_out, item.len - leaves_out}, &at,
                       &end, err);
    for (; !rc && at < end; at++) {
        const struct field *field = &pipeline->schema.fields[at];
        if (leaves_out)
            choice->left_out[field->slot] = true;
        else if (++choice->copies[field->slot] > MOST_COPIES)
            rc = fail(err, E2BIG, "'%s' is chosen more than %d times",
                      text_shown(text_of(field->name)).string, MOST_COPIES);
        else if (choice->kept.count == MAX_COLUMNS)
            rc = fail(err, E2BIG, "more than %d columns", MAX_COLUMNS);
        else
            rc = schema_add_like(&choice->kept, pipeline->arena, field, field->slot, err);
    }
    return rc;
}

int cols_choose(struct pipeline *pipeline, const struct query_list *list, struct error *err)
{
    struct column_choice choice = {.left_out = ARENA_NEW(pipeline->arena, bool, pipeline->slots),
                                   .copies = ARENA_NEW(pipeline->arena, uint8_t, pipeline->slots)};
    int rc = choice.left_out && choice.copies ? 0 : fail_memory(err);
    for (size_t i = 0; !rc && i < list->count; i++)
        rc = apply_item(pipeline, &choice, list->items[i], err);
    const struct schema from = choice.kept.count ? choice.kept : pipeline->schema;
    struct schema chosen = {0};
    for (uint32_t i = 0; !rc && i < from.count; i++)
        if (!choice.left_out[from.fields[i].slot])
            rc = schema_add_like(&chosen, pipeline->arena, &from.fields[i], from.fields[i].slot,
                                 err);
    if (!rc && chosen.count == 0)
        return fail(err, EINVAL, "'%s' leaves no column", text_shown(text_of(list->text)).string);
    pipeline->schema = chosen;
    return rc;
}
