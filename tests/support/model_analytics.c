/* The model's stages that add columns, thin rows out, group them and order them. */
#include <stdlib.h>

#include "base/util.h"
#include "tests/support/model_draft.h"

enum { MOST_ORDER_KEYS = 2, MOST_AGGREGATES = 3 };

static bool is_numeric(const struct model_column *column)
{
    return column->kind == KIND_ID || column->kind == KIND_NUMBER;
}

static bool is_missing(const char *cell)
{
    return !*cell || strcmp(cell, "NA") == 0;
}

static bool parse(const char *cell, long *number)
{
    char *end;
    *number = strtol(cell, &end, 10);
    return *cell && !*end;
}

static bool read_number(struct draft *draft, const char *cell, long *number)
{
    bool is_number = parse(cell, number);
    draft->may_fail |= !is_number && !is_missing(cell) && !draft->bad_is_null;
    return is_number;
}

struct relation with_types(struct relation relation)
{
    relation.columns = (void *)arena_copy(&fixture.arena, relation.columns,
                                          relation.column_count * sizeof *relation.columns);
    for (size_t c = 0; c < relation.column_count; c++) {
        size_t numbers = 0, values = 0;
        for (size_t r = 0; r < relation.row_count; r++) {
            numbers += parse(relation.rows[r][c], &(long){0});
            values += !is_missing(relation.rows[r][c]);
        }
        relation.columns[c].is_typed = numbers && numbers == values;
    }
    return relation;
}

/* Gives the first new column. Its cells, and those of the others, are empty. */
static size_t widen(struct relation *relation, size_t extra)
{
    size_t had = relation->column_count, count = had + extra;
    struct model_column *columns = ARENA_NEW(&fixture.arena, struct model_column, count);
    relation->columns = memcpy(columns, relation->columns, had * sizeof *columns);
    relation->column_count = count;
    for (size_t r = 0; r < relation->row_count; r++) {
        const char **cells = ARENA_NEW(&fixture.arena, const char *, count);
        for (size_t c = 0; c < count; c++)
            cells[c] = c < had ? relation->rows[r][c] : "";
        relation->rows[r] = cells;
    }
    return had;
}

static const char *unused_name(const struct relation *relation, size_t count, const char *wanted)
{
    const char *name = wanted;
    for (size_t c = 0, copy = 2; c < count;) {
        if (strcmp(relation->columns[c++].name, name) == 0) {
            name = fixture_text("%s_%zu", wanted, copy++);
            c = 0;
        }
    }
    return name;
}

void join_stage(struct draft *draft)
{
    struct relation *relation = &draft->relation;
    struct relation side = with_types(model_visible(draft->model->side, draft->reader));
    size_t key = pick(draft, relation->column_count), extra = side.column_count - 1;
    const char *name = relation->columns[key].name;
    add_ordered_key(draft, fixture_text("join=" MODEL_SIDE "(%s%s)", name,
                                        strcmp(name, "c0") != 0 ? "=c0" : ""));
    size_t first = widen(relation, extra);
    for (size_t c = 0; c < extra; c++) {
        relation->columns[first + c] = side.columns[c + 1];
        relation->columns[first + c].name =
            unused_name(relation, first + c, side.columns[c + 1].name);
    }
    for (size_t r = 0; r < relation->row_count; r++) {
        const char **row = relation->rows[r];
        for (size_t s = 0; *row[key] && s < side.row_count; s++)
            if (strcmp(row[key], side.rows[s][0]) == 0)
                memcpy(row + first, side.rows[s] + 1, extra * sizeof *row);
    }
}

static size_t code_points(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

/* Arithmetic on a number, or the length of a text, in a new column or in place of one. */
void let_stage(struct draft *draft)
{
    struct relation *relation = &draft->relation;
    size_t from = pick(draft, relation->column_count), to = pick(draft, relation->column_count);
    struct model_column source = relation->columns[from];
    if (pick(draft, 3)) {
        to = widen(relation, 1);
        relation->columns[to].name = fixture_text("x%u", draft->model->names++);
    }
    relation->columns[to].kind = KIND_NUMBER;
    add_ordered_key(draft, fixture_text(is_numeric(&source) ? "let=%s=%s*3-7" : "let=%s=length(%s)",
                                        relation->columns[to].name, source.name));
    for (size_t r = 0; r < relation->row_count; r++) {
        const char **row = relation->rows[r];
        long number;
        if (is_numeric(&source))
            row[to] =
                read_number(draft, row[from], &number) ? fixture_text("%ld", number * 3 - 7) : "";
        else
            row[to] = *row[from] ? fixture_text("%zu", code_points(row[from])) : "";
    }
}

void sample_stage(struct draft *draft)
{
    struct relation *relation = &draft->relation;
    uint64_t seed = pick(draft, 4), eighths = 1 + pick(draft, 7);
    add_key(draft, fixture_text("sample=%g", (double)eighths / 8));
    if (seed)
        add_key(draft, fixture_text("seed=%ju", (uintmax_t)seed));
    size_t kept = 0;
    for (size_t r = 0; r < relation->row_count; r++)
        if (model_mix(model_mix(seed) + r) >> 61 < eighths)
            relation->rows[kept++] = relation->rows[r];
    relation->row_count = kept;
}

void every_stage(struct draft *draft)
{
    struct relation *relation = &draft->relation;
    size_t step = 1 + pick(draft, 4);
    add_key(draft, fixture_text("every=%zu", step));
    relation->row_count /= step;
    for (size_t r = 0; r < relation->row_count; r++)
        relation->rows[r] = relation->rows[(r + 1) * step - 1];
}

/* The keys of a sort or a group. */
struct order {
    const struct relation *relation;
    size_t count, columns[MOST_ORDER_KEYS];
    bool descends[MOST_ORDER_KEYS];
    bool by_text;
    bool text_is_null[MOST_ORDER_KEYS];
};

static bool is_text(const char *cell)
{
    long number;
    return !is_missing(cell) && !parse(cell, &number);
}

/* Whether `bad=null` takes the column's text as null. */
static bool drops_text(const struct draft *draft, size_t column)
{
    long number;
    for (size_t r = 0; draft->bad_is_null && r < draft->relation.row_count; r++)
        if (parse(draft->relation.rows[r][column], &number))
            return true;
    return false;
}

static int compare_values(const char *one, const char *other, bool descends)
{
    if (is_missing(one) || is_missing(other))
        return is_missing(one) - is_missing(other);
    long a, b;
    bool has_a = parse(one, &a), has_b = parse(other, &b);
    int order = has_a && has_b   ? (a > b) - (a < b)
                : has_a || has_b ? has_b - has_a
                                 : strcmp(one, other);
    return descends ? -order : order;
}

static int compare_keys(const struct order *order, size_t one, size_t other)
{
    int found = 0;
    for (size_t k = 0; !found && k < order->count; k++) {
        const char *a = order->relation->rows[one][order->columns[k]];
        const char *b = order->relation->rows[other][order->columns[k]];
        a = order->text_is_null[k] && is_text(a) ? "" : a;
        b = order->text_is_null[k] && is_text(b) ? "" : b;
        found = order->by_text ? strcmp(a, b) : compare_values(a, b, order->descends[k]);
    }
    return found;
}

static int compare_stably(const void *one, const void *other, void *order)
{
    size_t a = *(const size_t *)one, b = *(const size_t *)other;
    int found = compare_keys(order, a, b);
    return found ? found : (a > b) - (a < b);
}

/* Chooses the keys, adds them to the name if there are any, and gives the rows' numbers in order.
 */
static size_t *arrange(struct draft *draft, const char *key, struct order *order)
{
    const struct relation *relation = order->relation = &draft->relation;
    size_t first = pick(draft, relation->column_count);
    order->count = MIN(MIN(order->count, relation->column_count), MOST_ORDER_KEYS);
    for (size_t k = 0; k < order->count; k++) {
        order->columns[k] = (first + k) % relation->column_count;
        order->descends[k] = !order->by_text && pick(draft, 2);
        order->text_is_null[k] = !order->by_text && drops_text(draft, order->columns[k]);
        key = fixture_text("%s%c%s%s", key, k ? ',' : '=', order->descends[k] ? "-" : "",
                           relation->columns[order->columns[k]].name);
    }
    if (order->count)
        add_key(draft, key);
    size_t *numbers = ARENA_NEW(&fixture.arena, size_t, relation->row_count + 1);
    for (size_t r = 0; r < relation->row_count; r++)
        numbers[r] = r;
    qsort_r(numbers, relation->row_count, sizeof *numbers, compare_stably, order);
    return numbers;
}

void sort_stage(struct draft *draft)
{
    struct relation *relation = &draft->relation;
    struct order order = {.count = 1 + pick(draft, MOST_ORDER_KEYS)};
    const size_t *numbers = arrange(draft, "sort", &order);
    const char ***rows = ARENA_NEW(&fixture.arena, const char **, relation->row_count + 1);
    for (size_t r = 0; r < relation->row_count; r++)
        rows[r] = relation->rows[numbers[r]];
    relation->rows = rows;
}

/* Those from SUM on take numbers. */
enum function { COUNT_ROWS, COUNT, COUNT_DISTINCT, SUM, LEAST, GREATEST, FUNCTIONS };

struct aggregate {
    enum function function;
    size_t column;
    bool text_is_null;
};

struct grouping {
    struct order order;
    struct aggregate aggregates[MOST_AGGREGATES];
    size_t aggregate_count;
};

static int compare_texts(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

static const char *aggregate_of(struct draft *draft, enum function function, const char **cells,
                                size_t count)
{
    long total = 0, number;
    size_t counted = 0;
    const char *best = "";
    if (function == COUNT_DISTINCT)
        qsort(cells, count, sizeof *cells, compare_texts);
    for (size_t i = 0; i < count; i++) {
        if (function == COUNT_ROWS || function == COUNT)
            counted += function == COUNT_ROWS || *cells[i];
        else if (function == COUNT_DISTINCT)
            counted += strcmp(cells[i], i ? cells[i - 1] : "") != 0;
        else if (function == SUM && read_number(draft, cells[i], &number))
            total += number, counted++;
        else if (function != SUM && compare_values(cells[i], best, function == GREATEST) < 0)
            best = cells[i];
    }
    for (size_t i = 0; function > SUM && i < count; i++)
        draft->may_fail |= !is_missing(cells[i]) && is_text(cells[i]) != is_text(best);
    if (function == SUM)
        return counted ? fixture_text("%ld", total) : "";
    return function < SUM ? fixture_text("%zu", counted) : best;
}

/* `members` are the numbers of the group's rows. */
static const char **group_row(struct draft *draft, const struct grouping *grouping,
                              const size_t *members, size_t count)
{
    const struct order *order = &grouping->order;
    const char **row =
        ARENA_NEW(&fixture.arena, const char *, order->count + grouping->aggregate_count);
    const char **cells = ARENA_NEW(&fixture.arena, const char *, count + 1);
    for (size_t k = 0; k < order->count; k++)
        row[k] = draft->relation.rows[members[0]][order->columns[k]];
    for (size_t a = 0; a < grouping->aggregate_count; a++) {
        for (size_t i = 0; i < count; i++) {
            cells[i] = draft->relation.rows[members[i]][grouping->aggregates[a].column];
            cells[i] = grouping->aggregates[a].text_is_null && is_text(cells[i]) ? "" : cells[i];
            if (grouping->aggregates[a].function == COUNT && is_missing(cells[i]) &&
                draft->relation.columns[grouping->aggregates[a].column].is_typed)
                cells[i] = "";
        }
        row[order->count + a] = aggregate_of(draft, grouping->aggregates[a].function, cells, count);
    }
    return row;
}

/* Gives the columns of the groups. */
static struct model_column *choose_aggregates(struct draft *draft, struct grouping *grouping)
{
    static const char *const names[FUNCTIONS] = {"count", "count", "count_distinct",
                                                 "sum",   "min",   "max"};
    const struct relation *relation = &draft->relation;
    size_t keys = grouping->order.count;
    struct model_column *columns =
        ARENA_NEW(&fixture.arena, struct model_column, keys + MOST_AGGREGATES);
    for (size_t k = 0; k < keys; k++)
        columns[k] = relation->columns[grouping->order.columns[k]];
    const char *key = "agg";
    grouping->aggregate_count =
        keys ? pick(draft, MOST_AGGREGATES + 1) : 1 + pick(draft, MOST_AGGREGATES);
    for (size_t a = 0; a < grouping->aggregate_count; a++) {
        size_t column = pick(draft, relation->column_count);
        enum function function =
            pick(draft, is_numeric(&relation->columns[column]) ? FUNCTIONS : SUM);
        const char *name = fixture_text("g%u", draft->model->names++);
        grouping->aggregates[a] =
            (struct aggregate){function, column, function > SUM && drops_text(draft, column)};
        columns[keys + a] = (struct model_column){.name = name, .kind = KIND_NUMBER};
        key = fixture_text("%s%c%s=%s(%s)", key, a ? ',' : '=', name, names[function],
                           function == COUNT_ROWS ? "" : relation->columns[column].name);
    }
    if (grouping->aggregate_count)
        add_key(draft, key);
    return columns;
}

void group_stage(struct draft *draft)
{
    size_t had = draft->relation.row_count;
    struct grouping grouping = {
        .order = {.count = pick(draft, MOST_ORDER_KEYS + 1), .by_text = true}};
    const size_t *numbers = arrange(draft, "group", &grouping.order);
    struct relation groups = {.columns = choose_aggregates(draft, &grouping),
                              .rows = ARENA_NEW(&fixture.arena, const char **, had + 1)};
    groups.column_count = grouping.order.count + grouping.aggregate_count;
    /* Each group takes the place of its first row, and then the gaps close. */
    for (size_t start = 0, end = 0; start < had; start = end) {
        while (end < had && compare_keys(&grouping.order, numbers[start], numbers[end]) == 0)
            end++;
        groups.rows[numbers[start]] = group_row(draft, &grouping, numbers + start, end - start);
    }
    for (size_t r = 0; r < had; r++)
        if (groups.rows[r])
            groups.rows[groups.row_count++] = groups.rows[r];
    if (!had && !grouping.order.count)
        groups.rows[groups.row_count++] = group_row(draft, &grouping, numbers, 0);
    draft->relation = groups;
    draft->is_grouped = true;
}
