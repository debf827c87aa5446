/* The gate: the one place where raw cells become a reader's. A hidden cell comes out empty, a
 * hidden row is not selected, and nothing after the gate can reach the block beneath.
 *
 * A row's label comes from the index where that has it, and else from the row itself. Either way it
 * is of the very bytes that it guards, since the block's checksum has been verified. Slots are
 * field numbers. For the gate's own files only; the others have gate/scan.h. */
#pragma once

#include "gate/opened.h"
#include "index/stats.h"

/* The consents in force for a read. They may be replaced between batches. */
struct consent_terms {
    struct consents *consents;
    int64_t now;
    struct column_names optional;
};

/* `*terms` is NULL unless the purpose needs consent; else it sets the entry's version of them. */
int context_get_consents(struct engine *engine, const struct security_context *context,
                         const struct consent_uses *uses, struct table_entry *entry,
                         struct job *job, const struct consent_terms **terms, struct error *err);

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
    struct security_context context;
    const struct consent_terms *terms; /* NULL unless the purpose needs consent */
    const struct table_reader *reader;
    const struct label_sources *sources;
    struct exposure *exposures; /* by field */
    bool *label_shows;          /* by place in the table's list of labels */
    bool *rule_is_clear;        /* by label source: a rule whose label the reader satisfies */
    bool rows_may_empty;        /* a row can be left with nothing to show */
    bool is_blank;              /* every column is closed */
};

/* The context has been admitted. EIO if the table does not fit its spec. `gate` must not move
 * afterwards. */
int gate_open(struct gate *gate, struct arena *arena, const struct opened *opened,
              const struct table_entry *entry, const struct security_context *context,
              const struct consent_terms *terms, struct error *err);

/* Whether the table's last line may be hidden from the reader for want of a line end. It goes by
 * the rules and the reader's authorisations, and not by what the line holds. */
bool gate_doubts_tail(const struct gate *gate);

#define WHOLE_BLOCK(block) ((struct ticket){block, 0, UINT32_MAX})

/* As secure_fetch(). A ticket has a block's number, and a range of its rows. */
int gate_fetch(const struct gate *gate, const struct opened *opened, struct ticket ticket,
               struct arena *arena, struct passage **passage, struct error *err);
/* In place of secure_select(): whether a rule or a label column hides any row or cell. */
int gate_hides(struct passage *passage, struct job *job, bool *hides, struct error *err);
label_id gate_table_label(const struct gate *gate, struct label_pool *pool);
