/* Random queries. A stage is one function, listed in `stages`: it adds its key to the name, and
 * does to the relation what that key means. */
#include "base/util.h"
#include "tests/support/model_draft.h"

size_t pick(struct draft *draft, size_t bound)
{
    return model_random(draft->model, bound);
}

void add_ordered_key(struct draft *draft, const char *key)
{
    draft->keys[draft->key_count++] = key;
}

/* Keys may come in any order. */
void add_key(struct draft *draft, const char *key)
{
    size_t at = pick(draft, draft->key_count + 1);
    memmove(draft->keys + at + 1, draft->keys + at, (draft->key_count++ - at) * sizeof key);
    draft->keys[at] = key;
}

static void keep_run(struct relation *relation, size_t first, size_t end)
{
    first = MIN(first, relation->row_count);
    relation->rows += first;
    relation->row_count = MIN(end, relation->row_count) - first;
}

static void part_stage(struct draft *draft)
{
    size_t parts = 1 + pick(draft, 5), part = pick(draft, parts), rows = draft->relation.row_count;
    add_key(draft, fixture_text("part=%zuof%zu", part + 1, parts));
    keep_run(&draft->relation, rows * part / parts, rows * (part + 1) / parts);
}

enum shape { COMPARE, IS_NULL, NOT, AND, OR };

struct condition {
    enum shape shape;
    struct model_comparison comparison;
    const struct condition *left, *right;
    const char *text;
};

static const struct condition *random_condition(struct draft *draft, unsigned depth)
{
    static const enum shape shapes[] = {COMPARE, COMPARE, COMPARE, IS_NULL, NOT, AND, OR};
    const struct model_column *columns = draft->relation.columns;
    struct condition *made = ARENA_NEW(&fixture.arena, struct condition, 1);
    made->shape = shapes[pick(draft, depth ? COUNT_OF(shapes) : 4)];
    made->comparison = model_comparison(draft->model, columns, draft->relation.column_count);
    if (made->shape == COMPARE) {
        made->text = model_comparison_text(&made->comparison, columns);
    } else if (made->shape == IS_NULL) {
        made->text = fixture_text("%s is null", columns[made->comparison.column].name);
    } else if (made->shape == NOT) {
        made->left = random_condition(draft, depth - 1);
        made->text = fixture_text("not (%s)", made->left->text);
    } else {
        made->left = random_condition(draft, depth - 1);
        made->right = random_condition(draft, depth - 1);
        made->text = fixture_text("(%s) %s (%s)", made->left->text,
                                  made->shape == AND ? "and" : "or", made->right->text);
    }
    return made;
}

static enum truth judge(struct draft *draft, const struct condition *condition, const char **row)
{
    const char *cell = row[condition->comparison.column];
    if (condition->shape == IS_NULL)
        return !*cell || (draft->relation.columns[condition->comparison.column].is_typed &&
                          strcmp(cell, "NA") == 0)
                   ? TRUTH_TRUE
                   : TRUTH_FALSE;
    if (condition->shape == COMPARE) {
        enum truth truth = model_compare(&condition->comparison, cell);
        draft->may_fail |= truth == TRUTH_UNREADABLE && !draft->bad_is_null;
        return truth == TRUTH_UNREADABLE ? TRUTH_NULL : truth;
    }
    enum truth left = judge(draft, condition->left, row);
    if (condition->shape == NOT)
        return TRUTH_TRUE - left;
    enum truth right = judge(draft, condition->right, row);
    return condition->shape == AND ? MIN(left, right) : MAX(left, right);
}

static void keep_rows(struct draft *draft, const char *key)
{
    struct relation *relation = &draft->relation;
    const struct condition *condition = random_condition(draft, 2);
    add_key(draft, fixture_text("%s=%s", key, condition->text));
    size_t kept = 0;
    for (size_t r = 0; r < relation->row_count; r++)
        if (judge(draft, condition, relation->rows[r]) == TRUTH_TRUE)
            relation->rows[kept++] = relation->rows[r];
    relation->row_count = kept;
}

static void where_stage(struct draft *draft)
{
    keep_rows(draft, "where");
}

static void having_stage(struct draft *draft)
{
    if (draft->is_grouped)
        keep_rows(draft, "having");
}

static void offset_stage(struct draft *draft)
{
    size_t offset = pick(draft, draft->relation.row_count + 2);
    add_key(draft, fixture_text("offset=%zu", offset));
    keep_run(&draft->relation, offset, SIZE_MAX);
}

static void limit_stage(struct draft *draft)
{
    size_t limit = pick(draft, draft->relation.row_count + 2);
    add_key(draft, fixture_text("limit=%zu", limit));
    keep_run(&draft->relation, 0, limit);
}

/* A run of columns that may wrap around, each by name or by position. */
static void cols_stage(struct draft *draft)
{
    struct relation *relation = &draft->relation;
    size_t had = relation->column_count, first = pick(draft, had), count = 1 + pick(draft, had);
    struct model_column *columns = ARENA_NEW(&fixture.arena, struct model_column, count);
    const char *key = "cols";
    for (size_t c = 0; c < count; c++) {
        columns[c] = relation->columns[(first + c) % had];
        key = fixture_text("%s%c%s", key, c ? ',' : '=',
                           pick(draft, 2) ? columns[c].name
                                          : fixture_text("%zu", (first + c) % had + 1));
    }
    add_key(draft, key);
    for (size_t r = 0; r < relation->row_count; r++) {
        const char **cells = ARENA_NEW(&fixture.arena, const char *, count);
        for (size_t c = 0; c < count; c++)
            cells[c] = relation->rows[r][(first + c) % had];
        relation->rows[r] = cells;
    }
    relation->columns = columns;
    relation->column_count = count;
}

/* In the order in which they apply. `bad` and `header` are for the whole of a view. */
static const struct {
    void (*add)(struct draft *draft);
    unsigned percent;
} stages[] = {
    {part_stage, 20},   {join_stage, 25},  {join_stage, 5},    {let_stage, 30},   {let_stage, 10},
    {where_stage, 50},  {where_stage, 15}, {sample_stage, 10}, {every_stage, 10}, {group_stage, 30},
    {having_stage, 30}, {sort_stage, 30},  {offset_stage, 15}, {limit_stage, 25}, {cols_stage, 40},
};

static void add_stages(struct draft *draft)
{
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        if (pick(draft, 100) < stages[i].percent)
            stages[i].add(draft);
}

static const char *path_of(const struct draft *draft)
{
    const char *path = draft->source;
    for (size_t i = 0; i < draft->key_count; i++)
        path = fixture_text("%s%c%s", path, i ? '&' : '?', draft->keys[i]);
    return path;
}

/* The query so far becomes a named view, and the next keys read that. */
static void name_view(struct draft *draft)
{
    const char *name = fixture_text("v%u.csv", draft->model->names++);
    model_add_view(draft->model, name, fixture_text("{from: \"%s\"}", path_of(draft)));
    draft->source = name;
    draft->key_count = 0;
    draft->is_grouped = false;
}

/* With no row, the header. */
static void add_line(struct buf *csv, const struct relation *relation, const char **row)
{
    for (size_t c = 0; c < relation->column_count; c++) {
        model_add_cell(csv, row ? row[c] : relation->columns[c].name, relation->column_count == 1);
        buf_add_char(csv, c + 1 < relation->column_count ? ',' : '\n');
    }
}

static const char *bytes_of(const struct draft *draft)
{
    struct buf csv = {0};
    if (!draft->no_header)
        add_line(&csv, &draft->relation, NULL);
    for (size_t r = 0; r < draft->relation.row_count; r++)
        add_line(&csv, &draft->relation, draft->relation.rows[r]);
    const char *bytes = arena_string(&fixture.arena, buf_string(&csv));
    buf_free(&csv);
    return bytes;
}

struct model_query model_query(struct model *model, unsigned reader)
{
    struct draft draft = {.model = model,
                          .reader = reader,
                          .source = MODEL_TABLE,
                          .relation = with_types(model_visible(model, reader))};
    draft.bad_is_null = pick(&draft, 5) < 2;
    draft.no_header = pick(&draft, 10) == 0;
    add_stages(&draft);
    while (pick(&draft, 4) == 0) {
        name_view(&draft);
        add_stages(&draft);
    }
    if (draft.bad_is_null)
        add_key(&draft, "bad=null");
    if (draft.no_header)
        add_key(&draft, "header=0");
    return (struct model_query){path_of(&draft), bytes_of(&draft), draft.may_fail};
}
