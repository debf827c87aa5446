/* Where a table's labels come from: the policy's rules and the label columns, bound to its
 * headings. Whatever does not fit is EIO. Slots here are field numbers. */
#pragma once

#include "expr/expr.h"
#include "formats/headings.h"
#include "index/label_names.h"
#include "labels/pool.h"
#include "labels/template.h"

/* A label that varies from row to row. */
struct label_source {
    const char *label; /* a rule's; or NULL: the label is in `field` */
    const char *where; /* its condition; NULL if it is for every row */
    uint32_t field;
    struct expr **conditions; /* the rule applies where any does */
    size_t condition_count;
    struct label_template *template; /* NULL unless the label has cells in it */
    uint32_t *value_slots;           /* those cells', in the order of its names */
    bool on_row;                     /* else on the cells of the fields that list it */
};

struct field_labels {
    bool is_label;
    bool is_unlisted; /* so it exists for no reader */
    bool decides;     /* it is a label or a part of one, a mask's input or a subject */
    bool encloses;    /* one of its rules is for a name within it, whose mask does not suit it */
    bool is_within;   /* one of them is for an object that it lies in */
    bool is_tested;   /* a rule reads it */
    uint32_t *rules;  /* for spec_column_rule() */
    size_t rule_count;
    uint32_t *sources;
    size_t source_count;
};

struct label_sources {
    struct schema columns;    /* all but the label columns, with unique names */
    struct label_names names; /* of those */
    struct field_labels *fields;
    struct label_source *list;
    uint32_t count;
    uint32_t *on_rows; /* the numbers of those in `list` that are on rows */
    size_t on_row_count;
    uint32_t subject; /* a field, if the spec has a column for its subject */
    bool has_purposes;
    bool guarded; /* something may be hidden, so a shifted field could leak */
};

/* The result points only into `arena`, so it may outlive the headings and the spec. */
int label_sources_bind(struct label_sources *sources, struct arena *arena, struct headings headings,
                       const struct table_spec *spec, struct error *err);

/* Makes the raw columns that the label source reads. */
int label_source_make_columns(const struct label_source *source, struct batch *raw,
                              struct error *err);
/* For a rule: sets `verdicts[row]` to an enum rule_verdict for each selected row of a raw batch.
 * `verdicts` has room for twice the batch's size. */
int label_source_verdicts(const struct label_source *source, struct batch *raw, uint8_t *verdicts,
                          struct error *err);
/* For a rule that has a template: a column of cells for each of its names. */
int label_source_values(const struct label_source *source, struct batch *raw,
                        const struct cell **values, struct error *err);
/* For a label column, or such a rule: the text of each selected row's label, by row number. */
int label_source_texts(const struct label_source *source, struct batch *raw,
                       const struct cell **labels, struct error *err);
/* Joins the label source's label to `labels[row]` for each selected row. */
int label_source_add_labels(const struct label_source *source, struct batch *raw,
                            struct label_memo *memo, label_id *labels, struct error *err);
