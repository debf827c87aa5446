/* Random tables and policies, and what each reader sees of them. */
#include "tests/support/model.h"

#include <stdlib.h>

#include "base/util.h"

enum { A = 0xAA, B = 0xCC, C = 0xF0, ALL = 0xFF };

/* A policy may have only the first POLICY_LABELS. */
static const struct model_label labels[] = {
    {"a", A},         {"b", B},       {"c", C},
    {"a&b", (A & B)}, {"b|c", B | C}, {"a&(b|c)", A &(B | C)},
    {"", ALL},        {"", ALL},      {"\"c\"|a", C | A},
    {"a&b|c", 0},     {"(a", 0},
};
enum { POLICY_LABELS = 6, LARGE = 1000, SIDE_ROWS = 40 };

/* To a rule, the first EU_WORDS are all the same. */
static const char *const words[] = {"EU", "eu",   " EU ", "\"EU\"", "\uff25\u200dU",
                                    "US", "asia", "NA"};
enum { EU_WORDS = 5 };
static const char *const prose[] = {
    "plain",
    "one, two",
    "say \"when\"",
    "two\nlines",
    "Zo\xC3\xAB",
    "a cell that is longer than the widest vector, so that it is copied in more than one move"};

static const uint64_t GOLDEN_STEP = 0x9E3779B97F4A7C15;

uint64_t model_mix(uint64_t state)
{
    uint64_t mixed = state + GOLDEN_STEP;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return mixed ^ mixed >> 31;
}

size_t model_random(struct model *model, size_t bound)
{
    uint64_t mixed = model_mix(model->random);
    model->random += GOLDEN_STEP;
    return bound ? mixed % bound : 0;
}

static bool one_in(struct model *model, size_t odds)
{
    return model_random(model, odds) == 0;
}

static const char *random_cell(struct model *model, enum model_kind kind, size_t row)
{
    if (kind == KIND_ID)
        return fixture_text("%zu", row);
    if (one_in(model, 8))
        return "";
    if (kind == KIND_WORD)
        return words[model_random(model, COUNT_OF(words))];
    if (kind == KIND_PROSE)
        return prose[model_random(model, COUNT_OF(prose))];
    if (model->has_bad_cells && one_in(model, MAX(model->row_count / 4, 8)))
        return fixture_text("bad%zu", model_random(model, 1000));
    return one_in(model, 20) ? "NA" : fixture_text("%ld", (long)model_random(model, 120) - 20);
}

static struct model_row random_row(struct model *model, size_t number)
{
    struct model_row row = {0};
    if (model->has_row_labels)
        row.label = &labels[model_random(model, COUNT_OF(labels))];
    for (size_t c = 0; c < model->column_count; c++) {
        row.cells[c] = random_cell(model, model->columns[c].kind, number);
        if (model->columns[c].has_label_column)
            row.cell_labels[c] = &labels[model_random(model, COUNT_OF(labels))];
    }
    return row;
}

struct model_comparison model_comparison(struct model *model, const struct model_column *columns,
                                         size_t count)
{
    struct model_comparison made = {.column = model_random(model, count)};
    enum model_kind kind = columns[made.column].kind;
    if (kind == KIND_WORD || kind == KIND_PROSE) {
        made.op = one_in(model, 3) ? IS_UNEQUAL : IS_EQUAL;
        made.word = kind == KIND_PROSE ? "plain" : one_in(model, 2) ? "EU" : "NA";
    } else {
        made.op = model_random(model, OPERATORS);
        made.number = (long)model_random(model, kind == KIND_ID ? model->row_count : 100);
    }
    return made;
}

const char *model_comparison_text(const struct model_comparison *comparison,
                                  const struct model_column *columns)
{
    static const char *const signs[OPERATORS] = {"=", "!=", "<", ">="};
    const char *name = columns[comparison->column].name, *sign = signs[comparison->op];
    return comparison->word ? fixture_text("%s %s '%s'", name, sign, comparison->word)
                            : fixture_text("%s%s%ld", name, sign, comparison->number);
}

enum truth model_compare(const struct model_comparison *comparison, const char *cell)
{
    if (!*cell || (!comparison->word && strcmp(cell, "NA") == 0))
        return TRUTH_NULL;
    char *end = NULL;
    long order = comparison->word ? strcmp(cell, comparison->word)
                                  : strtol(cell, &end, 10) - comparison->number;
    if (end && *end)
        return TRUTH_UNREADABLE;
    const bool holds[OPERATORS] = {order == 0, order != 0, order < 0, order >= 0};
    return holds[comparison->op] ? TRUTH_TRUE : TRUTH_FALSE;
}

static void make_columns(struct model *model, bool is_keyed, bool has_labels)
{
    static const enum model_kind keyed[] = {KIND_ID, KIND_NUMBER, KIND_WORD};
    bool is_large = model->row_count > LARGE;
    model->column_count =
        is_large || is_keyed ? MODEL_COLUMNS : 1 + model_random(model, MODEL_COLUMNS);
    for (size_t c = 0; c < model->column_count; c++) {
        struct model_column *column = &model->columns[c];
        column->name = fixture_text("c%zu", c);
        column->kind = model_random(model, KIND_PROSE + 1);
        if (is_large && c < 3) /* ids for the zones, and prose for bulk */
            column->kind = c ? KIND_PROSE : KIND_ID;
        if (is_keyed && c < COUNT_OF(keyed))
            column->kind = keyed[c];
        column->has_label_column = has_labels && one_in(model, 5);
        if (has_labels && one_in(model, 5)) {
            column->label = &labels[model_random(model, POLICY_LABELS)];
            column->hide_name = c > 0 && !is_keyed && one_in(model, 2);
        }
    }
}

static void make_rules(struct model *model)
{
    model->rule_count = model_random(model, MODEL_RULES + 1);
    for (struct model_rule *rule = model->rules; rule < model->rules + model->rule_count; rule++) {
        rule->where = model_comparison(model, model->columns, model->column_count);
        rule->label = &labels[model_random(model, POLICY_LABELS)];
        rule->columns = one_in(model, 2) ? 0 : model_random(model, 1U << model->column_count);
    }
}

static void make_table(struct model *model, bool is_keyed)
{
    size_t rows = model->row_count;
    bool has_labels = !one_in(model, 8);
    model->has_row_labels = has_labels && one_in(model, 2);
    model->has_bad_cells = one_in(model, 2);
    model->crlf = one_in(model, 4);
    model->exports = 1 + (one_in(model, 4) ? model_random(model, 4) : 0);
    make_columns(model, is_keyed, has_labels);
    if (has_labels)
        make_rules(model);
    /* Long runs of one label make blocks that are skipped, or passed, whole. */
    size_t run = rows > LARGE && one_in(model, 2) ? rows / 2 : 1;
    model->rows = ARENA_NEW(&fixture.arena, struct model_row, rows + 1);
    for (size_t r = 0; r < rows; r++) {
        model->rows[r] = random_row(model, r);
        model->rows[r].label = model->rows[r - r % run].label;
    }
}

static void make_tables(struct model *model, uint64_t seed, size_t rows, bool is_keyed)
{
    struct model *side = ARENA_NEW(&fixture.arena, struct model, 1);
    *side = (struct model){.random = ~seed, .name = MODEL_SIDE, .row_count = SIDE_ROWS};
    *model = (struct model){
        .random = seed, .name = MODEL_TABLE, .side = side, .views = "", .row_count = rows};
    make_table(side, true);
    make_table(model, is_keyed);
}

void model_make(struct model *model, uint64_t seed, size_t rows)
{
    make_tables(model, seed, rows, false);
}

void model_make_keyed(struct model *model, uint64_t seed, size_t rows)
{
    make_tables(model, seed, rows, true);
}

void model_add_view(struct model *model, const char *name, const char *settings)
{
    model->views = fixture_text("%s  %s: %s\n", model->views, name, settings);
}

static const char *rule_text(const struct model *model, const struct model_rule *rule)
{
    const char *columns = "";
    for (size_t c = 0; c < model->column_count; c++)
        if (rule->columns >> c & 1)
            columns = fixture_text("%s%s, ", columns, model->columns[c].name);
    return fixture_text("{where: \"%s\", label: \"%s\"%s}",
                        model_comparison_text(&rule->where, model->columns), rule->label->text,
                        *columns ? fixture_text(", columns: [%s]", columns) : "");
}

static const char *table_text(const struct model *model)
{
    const char *columns = "", *rules = "";
    for (size_t c = 0; c < model->column_count; c++) {
        const struct model_column *column = &model->columns[c];
        if (column->label)
            columns = fixture_text("%s%s: {label: \"%s\", hide_name: %s}, ", columns, column->name,
                                   column->label->text, column->hide_name ? "true" : "false");
    }
    for (size_t i = 0; i < model->rule_count; i++)
        rules = fixture_text("%s%s, ", rules, rule_text(model, &model->rules[i]));
    return fixture_text("  %s: {public: '*', columns: {%s}, rules: [%s]}\n", model->name, columns,
                        rules);
}

const char *model_policy(const struct model *model)
{
    const char *users = "";
    for (unsigned reader = 1; reader < MODEL_READERS; reader++)
        users = fixture_text("%s%u: [%s%s%s], ", users, MODEL_UID + reader, reader & 1 ? "a, " : "",
                             reader & 2 ? "b, " : "", reader & 4 ? "c" : "");
    return fixture_text("users: {%s}\ntables:\n  " MODEL_SAVED ": {}\n%s%s%s%s", users,
                        table_text(model), table_text(model->side), *model->views ? "views:\n" : "",
                        model->views);
}

void model_add_cell(struct buf *csv, const char *cell, bool is_alone)
{
    if (!strpbrk(cell, ",\"\n") && (*cell || !is_alone)) {
        buf_add_string(csv, cell);
        return;
    }
    buf_add_char(csv, '"');
    for (; *cell; cell++)
        buf_add(csv, *cell == '"' ? "\"\"" : cell, 1 + (*cell == '"'));
    buf_add_char(csv, '"');
}

/* With no row, the headings. */
static void add_line(struct buf *csv, const struct model *model, const struct model_row *row)
{
    for (size_t c = 0; c < model->column_count; c++) {
        const struct model_column *column = &model->columns[c];
        if (c)
            buf_add_char(csv, ',');
        model_add_cell(csv, row ? row->cells[c] : column->name, model->column_count == 1);
        if (column->has_label_column) {
            buf_add_char(csv, ',');
            model_add_cell(csv,
                           row ? row->cell_labels[c]->text : fixture_text("%s@label", column->name),
                           false);
        }
    }
    if (model->has_row_labels) {
        buf_add_char(csv, ',');
        model_add_cell(csv, row ? row->label->text : "@label", false);
    }
    buf_add_string(csv, model->crlf ? "\r\n" : "\n");
}

void model_write_tables(const struct model *model)
{
    struct buf csv = {0};
    add_line(&csv, model, NULL);
    for (size_t part = 0, r = 0; part < model->exports; part++) {
        if (part && model->column_count > 1)
            add_line(&csv, model, NULL);
        for (; r < model->row_count * (part + 1) / model->exports; r++)
            add_line(&csv, model, &model->rows[r]);
    }
    fixture_put(model->name, buf_string(&csv));
    buf_free(&csv);
    if (model->side)
        model_write_tables(model->side);
}

static bool fails(const struct model_label *label, unsigned reader)
{
    return label && !(label->readers >> reader & 1);
}

static bool rule_applies(const struct model_rule *rule, const struct model_row *row)
{
    const char *cell = row->cells[rule->where.column];
    bool is_loosely_eu = false;
    for (size_t i = 0; i < EU_WORDS; i++)
        is_loosely_eu |= strcmp(cell, words[i]) == 0;
    return model_compare(&rule->where, cell) != TRUTH_FALSE ||
           (is_loosely_eu && model_compare(&rule->where, "EU") == TRUTH_TRUE);
}

/* A bit for each cell that the reader may see; none if the row is absent. */
static unsigned shown_cells(const struct model *model, const struct model_row *row, unsigned reader)
{
    unsigned shown = 0, filled = 0;
    for (size_t c = 0; c < model->column_count; c++) {
        if (!fails(row->label, reader) && !fails(row->cell_labels[c], reader) &&
            !fails(model->columns[c].label, reader))
            shown |= 1U << c;
        if (*row->cells[c] || model->column_count == 1)
            filled |= 1U << c;
    }
    for (const struct model_rule *rule = model->rules; rule < model->rules + model->rule_count;
         rule++)
        if (fails(rule->label, reader) && rule_applies(rule, row))
            shown &= rule->columns ? ~rule->columns : 0;
    return shown & filled ? shown : 0;
}

struct relation model_visible(const struct model *model, unsigned reader)
{
    struct relation seen = {
        .columns = ARENA_NEW(&fixture.arena, struct model_column, MODEL_COLUMNS),
        .rows = ARENA_NEW(&fixture.arena, const char **, model->row_count + 1),
    };
    size_t from[MODEL_COLUMNS];
    for (size_t c = 0; c < model->column_count; c++) {
        if (model->columns[c].hide_name && fails(model->columns[c].label, reader))
            continue;
        from[seen.column_count] = c;
        seen.columns[seen.column_count++] = model->columns[c];
    }
    for (const struct model_row *row = model->rows; row < model->rows + model->row_count; row++) {
        unsigned shown = shown_cells(model, row, reader);
        if (!shown)
            continue;
        const char **cells = ARENA_NEW(&fixture.arena, const char *, seen.column_count);
        for (size_t c = 0; c < seen.column_count; c++)
            cells[c] = shown >> from[c] & 1 ? row->cells[from[c]] : "";
        seen.rows[seen.row_count++] = cells;
    }
    return seen;
}

/* Whether a rule matched is outside the promise, so a change that shows in that way is not made. */
static bool change_hidden_cells(struct model *model, struct model_row *row, unsigned reader)
{
    unsigned shown = shown_cells(model, row, reader);
    struct model_row changed = *row;
    for (size_t c = 0; c < model->column_count; c++)
        if (!(shown >> c & 1))
            changed.cells[c] =
                random_cell(model, model->columns[c].kind, model_random(model, 99999));
    if (shown_cells(model, &changed, reader) != shown || memcmp(&changed, row, sizeof *row) == 0)
        return false;
    for (size_t i = 0; shown && i < model->rule_count; i++)
        if (rule_applies(&model->rules[i], &changed) != rule_applies(&model->rules[i], row))
            return false;
    *row = changed;
    return true;
}

size_t model_disturb(struct model *model, unsigned reader)
{
    struct model_row *rows = ARENA_NEW(&fixture.arena, struct model_row, 2 * model->row_count + 1);
    size_t count = 0, changes = 0;
    for (size_t r = 0; r <= model->row_count; r++) {
        struct model_row extra = random_row(model, model_random(model, 99999));
        if (!shown_cells(model, &extra, reader) && one_in(model, 2))
            rows[count++] = extra, changes++;
        if (r == model->row_count)
            break;
        if (!shown_cells(model, &model->rows[r], reader) && one_in(model, 2)) {
            changes++;
            continue;
        }
        rows[count] = model->rows[r];
        changes += change_hidden_cells(model, &rows[count++], reader);
    }
    model->rows = rows;
    model->row_count = count;
    return changes + (model->side ? model_disturb(model->side, reader) : 0);
}
