/* Where a table's labels come from: the policy's rules and the label columns, bound to its
 * headings. Whatever does not fit is EIO. Slots here are field numbers. */
#pragma once

#include "base/schema.h"
#include "expr/expr.h"
#include "index/layout.h"
#include "labels/pool.h"

/* A label that varies from row to row. */
struct mark {
    const struct row_rule *rule; /* or NULL: the label stands in `field` */
    uint32_t field;
    struct expr **conditions; /* the rule applies where any does */
    size_t condition_count;
    bool on_row; /* else on the cells of the fields that list it */
};

struct field_marks {
    bool is_label;
    bool is_unlisted; /* so it exists for no reader */
    bool decides;     /* it is a label, a mask's input or a subject */
    bool is_tested;   /* a rule reads it */
    const struct column_rule **rules;
    size_t rule_count;
    uint32_t *marks;
    size_t mark_count;
};

struct marks {
    struct schema columns; /* all but the label columns, with unique names */
    struct field_marks *fields;
    struct mark *list;
    uint32_t count;
    uint32_t subject; /* a field, if the spec has a column for its subject */
    bool has_purposes;
    bool guarded; /* something may be hidden, so a shifted field could leak */
};

int marks_bind(struct marks *marks, struct arena *arena, const struct layout *layout,
               const struct table_spec *spec, struct error *err);

/* The columns of a layout: all but the label columns, with unique names. */
int marks_columns(const struct layout *layout, struct arena *arena, struct schema *columns,
                  struct error *err);
/* Whether the policy's `public` lists, if there are any, have a column of this name. */
bool marks_is_public(const struct table_spec *spec, struct text name);

/* Whether a name in the policy means this column. It covers duplicates, which were renamed. */
bool marks_name_means(const struct layout *layout, const struct field *column, struct text name);

/* Makes the raw columns that the mark reads. */
int mark_make_columns(const struct mark *mark, struct batch *raw, struct error *err);
/* For a rule: `(*verdicts)[row]` is an enum rule_verdict for each selected row of a raw batch. */
int mark_verdicts(const struct mark *mark, struct batch *raw, uint8_t **verdicts,
                  struct error *err);
/* Joins the mark's label to `labels[row]` for each selected row. */
int mark_add_labels(const struct mark *mark, struct batch *raw, struct label_memo *memo,
                    label_id *labels, struct error *err);
