/* The gate: the one place where raw cells become a reader's. A hidden cell comes out empty, a
 * hidden row is not selected, and nothing after the gate can reach the block beneath.
 *
 * A row's label comes from the index where that has it, and else from the row itself. Either way it
 * is of the very bytes that it guards, since the block's checksum has been verified. Slots are
 * field numbers. */
#pragma once

#include "index/stats.h"
#include "policy/consent.h"
#include "policy/purposes.h"

/* The consents in force for a read. They may be replaced between batches. */
struct consent_terms {
    struct consents *consents;
    int64_t now;
    struct column_names optional;
};

/* On what terms a table is read. The purpose has been admitted. */
struct clearance {
    const struct auths *auths;
    const struct purpose *purpose;     /* or NULL */
    const struct consent_terms *terms; /* NULL unless it needs consent */
};

/* What the reader gets of one column. */
struct exposure {
    bool is_closed; /* no cell of it */
    bool is_optional;
    uint64_t named_by; /* if so: the bits that a subject's record must all have */
    const struct mask *mask;
};

struct gate {
    struct schema schema; /* the columns that the reader may know of */
    /* The rest is the gate's own. */
    const struct table *table;
    const struct table_spec *spec;
    struct clearance clearance;
    const struct auths *auths;
    struct raw_table raw;
    struct exposure *exposures; /* by field */
    bool *label_shows;          /* by place in the table's list of labels */
    bool *rule_is_clear;        /* by label source: a rule whose label the reader satisfies */
    bool rows_may_empty;        /* a row can be left with nothing to show */
    bool is_blank;              /* every column is closed */
};

/* EIO if the table does not fit its spec. `gate` must not move afterwards. */
int gate_open(struct gate *gate, struct arena *arena, const struct table *table,
              const struct table_spec *spec, const struct clearance *clearance, struct error *err);

/* Whether the table's last line may be hidden from the reader for want of a line end. It goes by
 * the rules and the reader's authorisations, and not by what the line holds. */
bool gate_doubts_tail(const struct gate *gate);

/* The visible rows among a block's rows `first` to `first + count - 1`. */
struct passage {
    uint32_t count;
    uint32_t size;
    uint32_t *rows;
    struct passage_state *state;
};

/* `text` is the block, verified and in UTF-8. All lives in `arena`. */
int gate_pass(const struct gate *gate, uint64_t block, struct text text, uint32_t first,
              uint32_t count, struct job *job, struct arena *arena, struct passage *passage,
              struct error *err);
/* Whether a rule or a label column hides any row or cell of the block. */
int gate_hides(const struct gate *gate, uint64_t block, struct text text, struct job *job,
               struct arena *arena, bool *hides, struct error *err);
/* Fills `column->cells` for some of the visible rows: fewer, or the same, at each call. */
int gate_column(struct passage *passage, uint32_t field, uint32_t *rows, uint32_t count,
                struct column *column, struct error *err);

/* Whether a field shows whole in this block, and stands there as a view with that separator has it.
 * gate_span() takes a run of such fields at once, for some of the visible rows. */
bool gate_may_span(const struct passage *passage, uint32_t field, char separator);
void gate_span(const struct passage *passage, uint32_t field, uint32_t width, const uint32_t *rows,
               uint32_t count, struct cell *cells);

/* The raw subjects of some of the visible rows, or empty cells if the table has none. They are only
 * ever to be counted. */
int gate_subjects(struct passage *passage, const uint32_t *rows, uint32_t count, struct cell *cells,
                  struct error *err);

/* For a view that tracks labels: what is on the table itself; on the visible rows, with the
 * table's; and on the visible cells of a column that gate_column() has just made. A hidden cell has
 * none. */
label_id gate_table_label(const struct gate *gate, struct label_pool *pool);
int gate_row_labels(struct passage *passage, struct label_memo *memo, label_id *labels,
                    struct error *err);
int gate_cell_labels(struct passage *passage, uint32_t field, struct label_memo *memo,
                     label_id **labels, struct error *err);
