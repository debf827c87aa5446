/* Expressions: parsed and bound to slots once, then evaluated over batches by many threads. */
#pragma once

#include "base/batch.h"
#include "base/moment.h"
#include "base/schema.h"
#include "base/zone.h"

struct expr {
    const struct node *root;
    uint32_t *slots; /* that it reads, each once */
    uint32_t slot_count;
    bool bad_is_null;
};

enum { PSEUDONYM_KEY_BYTES = 32 };

/* What a mask needs to call pseudonym(). */
struct pseudonyms {
    const uint8_t *key; /* NULL if the policy has none */
    const char *scope;  /* unless the call names one */
};

/* Tells a query the types of columns: see filters/types.h. Rules and masks have none. */
struct typist {
    int (*kind_of)(const struct typist *typist, uint32_t slot, enum column_kind *kind,
                   struct error *err);
    /* Unless the column is text, changes `*slot` to one in which words such as NA are empty. */
    int (*drop_words)(const struct typist *typist, uint32_t *slot, struct error *err);
    struct plan *plan;
    struct pipeline *pipeline;
};

struct expr_scope {
    const struct schema *schema;         /* NULL checks the syntax alone: any column name will do */
    bool in_policy;                      /* a lone word is always a column */
    bool bad_is_null;                    /* a cell that cannot be read is null, not a fault */
    const struct pseudonyms *pseudonyms; /* NULL but in a mask */
    /* A call that is spelled as one of these names is a column: `file()`, or `sum(x)` in `having`.
     */
    struct schema calls;
    struct schema *named; /* with no schema: gets the names of the columns that are read; or NULL */
    struct typist types;  /* or zeros */
    int32_t today;        /* in days since 1970; 0 takes it from the clock */
};

/* False only if no expression in the text calls today(). */
bool expr_may_call_today(const char *text);

/* The result lives in `arena`. EINVAL, or E2BIG past a limit. */
int expr_parse(struct arena *arena, const char *text, const struct expr_scope *scope,
               struct expr **expr, struct error *err);
/* As expr_parse(), but EINVAL if it is plainly no condition. */
int expr_parse_condition(struct arena *arena, const char *text, const struct expr_scope *scope,
                         struct expr **expr, struct error *err);

/* Narrows the selection to the rows where the condition is true. A row where that hangs on a cell
 * which cannot be read (or on a limit) stays selected, with a doubt. */
int expr_filter(const struct expr *expr, struct batch *batch, struct error *err);

/* For a rule of the policy. For each selected row, `verdicts[row]` is RULE_PASSES only if the
 * condition is false: as written, and also with its text folded and unwrapped (base/fold.h). */
enum rule_verdict { RULE_PASSES, RULE_APPLIES };
int expr_rule(const struct expr *expr, struct batch *batch, uint8_t *verdicts, struct error *err);
/* Sets `truths[row]` to whether the rule is known to be true. Where it applies without that, a cell
 * is empty, missing or unreadable. */
int expr_rule_is_true(const struct expr *expr, struct batch *batch, uint8_t *truths,
                      struct error *err);

/* Fills `column->cells` for the selected rows. A value that cannot be computed is a CELL_FAULT. */
int expr_column(const struct expr *expr, struct batch *batch, struct column *column,
                struct error *err);

/* The same column as a vector (base/vector.h), or NULL. Sums, differences and products have
 * numbers. A function of one column has a dictionary if that has, and runs once for each entry. */
bool expr_is_arithmetic(const struct expr *expr);
int expr_numbers(const struct expr *expr, struct batch *batch, const struct numbers **numbers,
                 struct error *err);
int expr_dictionary(const struct expr *expr, struct batch *batch,
                    const struct dictionary **dictionary, struct error *err);

/* Whether it is a call of bucket() with a constant width. */
bool expr_is_bucket(const struct expr *expr, struct interval *width);
/* For such a call: sets `times[row]` to its first argument, for each selected row that has one. */
int expr_bucket_times(const struct expr *expr, struct batch *batch, struct moment *times,
                      struct error *err);

/* False only if expr_filter() would keep no row, not even with a doubt, of any block that fits
 * the zones. `zone_at` gives NULL for a slot of which nothing may be assumed. */
struct zone_source {
    const struct zone *(*zone_at)(const struct zone_source *source, uint32_t slot);
    /* Optional, for a slot that has a zone: false if no cell has exactly this text. */
    bool (*may_hold)(const struct zone_source *source, uint32_t slot, struct text text);
};
bool expr_may_pass(const struct expr *expr, const struct zone_source *zones);
