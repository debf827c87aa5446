/* The gate: the one place where raw cells become a reader's. A hidden cell comes out empty, a
 * hidden row is not selected, and nothing after the gate can reach the block beneath.
 *
 * A row's label comes from the index where that has it, and else from the row itself. Either way it
 * is of the very bytes that it guards, since the block's checksum has been verified. Slots are
 * field numbers. For the gate's own files only; the others have gate/scan.h. */
#pragma once

#include "gate/row_group.h"
#include "index/stats.h"
#include "policy/consent.h"

/* The consents in force for a read. They may be replaced between batches. */
struct consent_terms {
    struct record_index *consents;
    int64_t now;
    struct column_names optional;
};

/* consents.c: `*terms` is NULL unless the purpose needs consent; else it sets the entry's version
 * of them. */
int context_get_consents(struct engine *engine, const struct security_context *context,
                         const struct consent_uses *uses, struct table_entry *entry,
                         struct job *job, const struct consent_terms **terms, struct error *err);

/* What the reader gets of one column. */
struct exposure {
    bool is_closed;   /* no cell of it */
    bool is_nameless; /* nor may the reader know of it */
    bool is_optional;
    uint64_t named_by; /* if so: the bits that a subject's record must all have */
    const struct mask *mask;
};

struct secure_scan {
    struct scan_facts facts;
    const struct opened *opened;
    const struct table *table;
    const struct table_entry *entry;
    struct security_context context;
    const struct consent_terms *terms; /* NULL unless the purpose needs consent */
    const struct table_reader *reader;
    struct row_groups *groups;
    struct field_dictionary *_Atomic *dictionaries; /* by field, once they are used */
    const struct label_sources *sources;
    struct exposure *exposures; /* by field */
    bool *label_shows;          /* by place in the table's list of labels */
    bool *rule_is_clear; /* by label source: a rule whose label the reader satisfies in every row */
    struct template_judge **judges; /* likewise, for those that have a template */
    bool rows_may_empty;            /* a row can be left with nothing to show */
    bool is_blank;                  /* every column is closed */
    bool keeps_literals;
    struct arena *arena;
    uint64_t next;     /* block */
    uint32_t next_row; /* within a block that is taken in several batches */
};

/* scan.c: a name for something that is worked out for this reader of this version. */
struct digest gate_memo_name(const struct secure_scan *scan, const char *what);
/* keys.c: leaves a keyed table the columns that the reader meets, in that order. */
int gate_order_keys(struct secure_scan *scan, struct job *job, struct error *err);
/* profiles.c: for `cridfs index`. */
int gate_store_profiles(struct row_group *group, struct error *err);

/* vectors.c: for the end of a scan. */
void gate_free_dictionaries(void *scan);

/* exposure.c: judges the table's labels and rules for the reader, and sets the schema. */
int gate_expose(struct secure_scan *scan, struct error *err);
bool gate_satisfies(const struct secure_scan *scan, const char *label);

/* What the index says of one block, for one reader.
 *
 * No hidden value may decide what is read, or a stopwatch and `where=pay>N` would find it. So a
 * zone is offered only if the reader sees every cell that went into it. */
struct visibility {
    struct zone_source zones; /* by field; see visibility_next_class() */
    bool is_blank;            /* no row is visible */
    /* The rest is the visibility's own. */
    const struct secure_scan *scan;
    const struct block *block;
    uint64_t number;
    bool has_stats, all_rows_show;
    uint32_t rows_shown;
    struct stats stats;
    bool goes_by_class, has_zones;
    uint32_t next_use, next_class, class;
    struct label_use uses[MOST_USES];
    struct zone copies[ZONED_FIELDS];
};

void gate_visibility(const struct secure_scan *scan, uint64_t block, struct visibility *visibility);
/* Sets `zones` to the next of the classes that the visible rows fall into. False after the last. */
bool visibility_next_class(struct visibility *visibility);
/* Whether the reader satisfies the label of one of its `uses`. */
bool visibility_shows_use(const struct visibility *visibility, uint32_t use);
/* How many of a block's rows are visible, if the index can tell. */
bool visibility_rows(const struct visibility *visibility, uint32_t *rows);

/* Whether the label source hides nothing from the reader in this block. */
bool visibility_is_clear(const struct visibility *visibility, uint32_t source);
/* Whether every cell of the field shows as it is, in the rows that are visible. */
bool visibility_shows_whole(const struct visibility *visibility, uint32_t field);
/* Sets a bit for each row that the label source, or WHOLE_ROW, lets the reader see; if the index
 * can tell. */
bool visibility_judge_rows(const struct visibility *visibility, uint32_t source, uint64_t *bits);
/* Whether some column shows something in every row. */
bool visibility_has_full_column(const struct visibility *visibility);

/* A ticket has a block's number, and a range of its rows. */
#define WHOLE_BLOCK(block) ((struct ticket){block, 0, UINT32_MAX})

/* One block on its way through the gate. */
struct passage {
    const struct secure_scan *scan;
    struct ticket ticket;
    struct row_group group;
    struct arena *arena;
    struct batch *raw;       /* the row group's */
    uint64_t *optional;      /* by row: what its subject's record names */
    uint8_t **shows;         /* by source, then by row; judged on first use */
    uint8_t *is_selected;    /* by row; NULL if all are */
    const uint32_t *checked; /* the latest list of rows that was found to be among those */
    uint32_t checked_count;
    size_t kept_bytes; /* in `shows` */
    uint8_t *spare;    /* for verdicts that are not kept */
    bool *is_literal;  /* by field, then by row; for keys.c */
    struct visibility visibility;
};

/* In place of secure_select(): whether a rule or a label column hides any row or cell. */
int gate_hides(struct passage *passage, struct job *job, bool *hides, struct error *err);
/* For the raw batch's selected rows, whether the label source lets the reader see; or NULL
 * if it hides nothing in this block. It lasts until the next call. */
int gate_judge(struct passage *passage, uint32_t number, const uint8_t **shows, struct error *err);
/* Any of the selected rows' cells of a field, as the reader may see them. */
int hide_cells(struct passage *passage, uint32_t field, const uint32_t *rows, uint32_t count,
               struct cell *cells, struct error *err);
/* Takes note of the rows that are still selected. EIO for one that never was. */
int gate_narrow(struct passage *passage, uint32_t *rows, uint32_t count, struct error *err);
void keep_rows(struct batch *raw, const uint8_t *keep);
/* keys.c: see secure_keep_literals(). */
int gate_mark_literals(struct passage *passage, uint32_t field, const uint32_t *rows,
                       uint32_t count, struct cell *cells, struct error *err);
