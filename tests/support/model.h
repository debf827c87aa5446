/* Random labelled tables, random queries, and what each must give, worked out the plain way. It
 * shares no logic with the engine. Everything follows from the seed, and lives in the fixture's
 * arena. model.c has the tables and what a reader sees of them; model_query.c and
 * model_analytics.c have the stages. */
#pragma once

#include "tests/support/fixture.h"

#define MODEL_TABLE "t.csv"
#define MODEL_SIDE "u.csv"
#define MODEL_SAVED "saved.csv" /* served with no label, for a test to write */

/* Reader N is uid MODEL_UID + N, and holds the tokens a, b and c by the bits of N. */
enum { MODEL_UID = 4000, MODEL_READERS = 8, MODEL_COLUMNS = 6, MODEL_RULES = 3 };

struct model_label {
    const char *text;
    uint8_t readers; /* bit N: reader N satisfies it */
};

enum model_kind { KIND_ID, KIND_NUMBER, KIND_WORD, KIND_PROSE };

struct model_column {
    const char *name;
    enum model_kind kind;
    const struct model_label *label; /* in the policy, or NULL */
    bool hide_name;
    bool has_label_column;
    bool is_typed; /* the reader sees numbers in it and no text, so NA is null */
};

struct model_row {
    const char *cells[MODEL_COLUMNS];
    const struct model_label *label, *cell_labels[MODEL_COLUMNS];
};

enum model_operator { IS_EQUAL, IS_UNEQUAL, IS_LESS, IS_AT_LEAST, OPERATORS };

struct model_comparison {
    size_t column;
    enum model_operator op;
    const char *word; /* if NULL, it is against `number` */
    long number;
};

struct model_rule {
    struct model_comparison where;
    const struct model_label *label;
    unsigned columns; /* bits; with none, it labels the row */
};

struct model {
    uint64_t random;
    const char *name;
    struct model *side; /* the table to join, which is keyed; it has no side itself */
    const char *views;  /* entries of the policy's `views` */
    unsigned names;     /* how many have been made up, for views and columns */
    struct model_column columns[MODEL_COLUMNS];
    struct model_rule rules[MODEL_RULES];
    struct model_row *rows;
    size_t column_count, rule_count, row_count;
    size_t exports; /* joined in its file, each with the header */
    bool has_row_labels, has_bad_cells, crlf;
};

/* One step of SplitMix64. */
uint64_t model_mix(uint64_t state);
/* From 0 to `bound` - 1. */
size_t model_random(struct model *model, size_t bound);

void model_make(struct model *model, uint64_t seed, size_t rows);
/* It has every column, for every reader: c0 is a unique id, c1 a number and c2 a word. */
void model_make_keyed(struct model *model, uint64_t seed, size_t rows);
/* `settings` is a YAML mapping on one line. */
void model_add_view(struct model *model, const char *name, const char *settings);
const char *model_policy(const struct model *model);
void model_write_tables(const struct model *model);

/* Changes cells, and adds and removes rows, wherever the reader cannot see. Says how many. */
size_t model_disturb(struct model *model, unsigned reader);

/* Rows between two stages. A hidden cell is "". */
struct relation {
    struct model_column *columns;
    const char ***rows;
    size_t column_count, row_count;
};

struct relation model_visible(const struct model *model, unsigned reader);

enum truth { TRUTH_FALSE, TRUTH_NULL, TRUTH_TRUE, TRUTH_UNREADABLE };

struct model_comparison model_comparison(struct model *model, const struct model_column *columns,
                                         size_t count);
const char *model_comparison_text(const struct model_comparison *comparison,
                                  const struct model_column *columns);
enum truth model_compare(const struct model_comparison *comparison, const char *cell);
void model_add_cell(struct buf *csv, const char *cell, bool is_alone);

struct model_query {
    const char *path;
    const char *bytes;
    bool may_fail; /* it meets a cell that it cannot read; if that does not matter, `bytes` hold */
};

/* It may add a named view, so the policy is written afterwards. */
struct model_query model_query(struct model *model, unsigned reader);
