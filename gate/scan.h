/* The secure scan: the only way from a table's file to a view. It gives the rows and cells that one
 * reader may see. A hidden row is never selected, and a hidden cell is empty.
 *
 * Open a table with secure_table_open(), and a scan over it with secure_open(). Then, for each
 * batch: secure_claim() gives a ticket, secure_fetch() reads what it stands for, secure_select()
 * chooses the visible rows, and the gate_...() calls make their columns, each only when it is asked
 * for. One thread claims at a time; the other steps may run on many threads at once.
 *
 * A field is a column's number in its table. */
#pragma once

#include "base/profile.h"
#include "base/schema.h"
#include "base/vector.h"
#include "base/zone.h"
#include "gate/context.h"
#include "gate/shared.h"
#include "labels/pool.h"

struct expr;
struct opened;      /* a table's file with its index */
struct secure_scan; /* one reader's walk through it */
struct passage;     /* one batch of that walk */
struct table;

/* Builds the index if need be, and gives `entry` the stamp of the version that it is of. Fails if
 * the table is malformed. The file stays open as long as `arena` lives. */
int secure_table_open(struct engine *engine, const struct reader *reader, struct table_entry *entry,
                      struct arena *arena, struct job *job, const struct opened **table,
                      struct error *err);
/* Whether the entry's version is indexed. Reads no source. */
bool opened_is_indexed(struct engine *engine, const struct table_entry *entry);

/* Admits the context, reads the consents if the purpose needs them, and gives `entry` their
 * version. The scan lives in `arena`, and `entry` must last as long. */
int secure_open(const struct opened *table, const struct security_context *context,
                const struct consent_uses *consents, struct table_entry *entry, struct arena *arena,
                struct job *job, struct secure_scan **scan, struct error *err);

struct scan_facts {
    struct schema schema; /* the columns that the reader may know of; their slots are fields */
    uint32_t fields;
    bool is_lines; /* the file is plain lines, and no table */
    bool is_keyed; /* its rows name their fields, so it may have none that the reader knows of */
    bool may_hide; /* the table has rules or labels, whether or not they hide anything now */
    bool is_empty; /* it has no rows, and could not be hiding any */
    bool is_sequential;           /* each ticket must be fetched before the next is claimed */
    bool replays;                 /* a ticket may be fetched again, at any time */
    uint64_t numbers;             /* tickets' numbers are below this */
    uint64_t edition;             /* scans with the same one number their tickets alike */
    const struct table *verbatim; /* for verbatim_piece(); NULL if anything may be hidden */
};
const struct scan_facts *secure_facts(const struct secure_scan *scan);
/* Appends what the reader should know of the table, as lines that start with `prefix`. */
void secure_add_notes(const struct secure_scan *scan, const char *prefix, struct buf *notes);
/* The label that is on the table itself. */
label_id secure_table_label(const struct secure_scan *scan, struct label_pool *pool);

/* Stands for a run of the table's rows. Callers keep it and hand it back. */
struct ticket {
    uint64_t number;
    uint32_t first, count;
};

#define NO_FIELD UINT32_MAX

/* What a slot that is no field holds in every row. */
struct constant {
    struct cell cell;
    struct zone zone;
};

/* What a caller will do with the rows, so that the scan can pass by those that cannot matter. */
struct wanted {
    const struct expr *const *conditions; /* over slots; every wanted row meets them all */
    size_t condition_count;
    const uint32_t *fields; /* by slot, a field or NO_FIELD; NULL if slots are fields */
    uint32_t slots;
    const struct constant *constants; /* by slot; NULL if all such slots are empty */
};

bool secure_has_more(const struct secure_scan *scan);
/* False at the end. No hidden value decides what is passed by. */
bool secure_claim(struct secure_scan *scan, const struct wanted *wanted, struct job *job,
                  struct ticket *ticket);
/* The passage lives in `arena`. SOURCE_CHANGED if the file has been rewritten. */
int secure_fetch(const struct secure_scan *scan, struct ticket ticket, struct arena *arena,
                 struct passage **passage, struct error *err);
/* Sets the size and the selection of a batch, which has its job and the passage's arena. */
int secure_select(struct passage *passage, struct batch *batch, struct error *err);

/* Fills `column->cells` for some of the selected rows: fewer, or the same, at each call. Any other
 * row is EIO, here and below. */
int gate_column(struct passage *passage, uint32_t field, uint32_t *rows, uint32_t count,
                struct column *column, struct error *err);
/* Likewise as a vector, for a batch's selected rows. Each leaves it NULL unless the index has
 * stored the column in such a form. */
int gate_numbers(struct passage *passage, uint32_t field, struct batch *batch,
                 const struct numbers **numbers, struct error *err);
int gate_dictionary(struct passage *passage, uint32_t field, struct batch *batch,
                    const struct dictionary **dictionary, struct error *err);
/* Whether a field shows whole in this batch. gate_span() takes a run of such fields as one cell, by
 * row number, if they stand in the file as a view with that separator has them and that is quicker.
 * Else `*cells` is NULL. */
bool gate_may_span(const struct passage *passage, uint32_t field);
int gate_span(struct passage *passage, uint32_t field, uint32_t width, char separator,
              const uint32_t *rows, uint32_t count, struct cell **cells, struct error *err);
/* The subjects of some of the selected rows, or empty cells if the table has none. They may be
 * hidden, so they are only ever to be counted. */
int gate_subjects(struct passage *passage, const uint32_t *rows, uint32_t count, struct cell *cells,
                  struct error *err);
/* For a view that tracks labels: those on the selected rows, with the table's; and those on the
 * visible cells of a column that gate_column() has just made. A hidden cell has none. The first is
 * called once for a batch, and isolates its memo: see label_memo_isolate(). */
int gate_row_labels(struct passage *passage, struct label_memo *memo, label_id *labels,
                    struct error *err);
int gate_cell_labels(struct passage *passage, uint32_t field, struct label_memo *memo,
                     label_id **labels, struct error *err);

/* Before the first claim: has the cells of JSON that were no strings come with CELL_NUMBER. */
void secure_keep_literals(struct secure_scan *scan);

/* Whether it is worth asking for profiles, and each ticket number can be fetched whole. */
bool secure_has_profiles(const struct secure_scan *scan);
/* Adds the reader's cells under one ticket number to a profile for each of `columns`, whose slots
 * are fields, where the index can tell; `is_known` says where. If any is, `batch->count` is their
 * rows. */
int secure_profile(const struct secure_scan *scan, uint64_t number, const struct schema *columns,
                   struct batch *batch, struct profile *profiles, bool *is_known,
                   struct error *err);

/* A zeroed item for each ticket number, which lives as long as the scan; NULL if memory is out.
 * Hidden rows have a say in its size, so it lies outside the arena, which a reader is charged for.
 */
void *secure_array(const struct secure_scan *scan, size_t item_size, struct error *err);
/* How many rows the reader sees under each ticket number. The counts live as long as the scan.
 * Where the index cannot tell, the table is read once, and the counts are cached. */
int secure_count(const struct secure_scan *scan, struct job *job, const uint32_t **rows,
                 struct error *err);
/* Passes by as many ticket numbers as have at most `most` rows by those counts; gives how many. */
uint64_t secure_skip(struct secure_scan *scan, const uint32_t *rows, uint64_t most);
/* Whether a field passes a test in any of the first `most` rows that the reader sees. False on any
 * failure, or unless the scan replays. */
bool secure_search(const struct secure_scan *scan, uint32_t field, bool (*test)(struct cell cell),
                   uint32_t most, struct job *job);

/* The plain view of a table that hides nothing, in pieces whose sizes the index knows. */
struct verbatim_piece {
    struct ticket ticket;
    uint32_t bytes;
    bool is_padded; /* it has short rows, so may be far larger than in the file */
};
/* False after the last. */
bool verbatim_piece(const struct table *table, uint64_t number, struct verbatim_piece *piece);

/* A file that is read as it grows, as a series of small tables. One thread uses it at a time. */
struct growing;
/* NULL if memory is out. */
struct growing *growing_new(struct engine *engine, uid_t user);
void growing_free(struct growing *growing);
/* Call it first, and whenever the entry or the descriptor changes. Both stay the caller's. */
void growing_attach(struct growing *growing, const struct table_entry *entry, int fd);
/* Whether a file with this stamp may have rows that have not been given. */
bool growing_may_have_more(const struct growing *growing, const struct stamp *stamp);
/* Fixes how far the next tables reach. `*is_at_top` if it starts, or starts again, at the top. */
int growing_look(struct growing *growing, bool *is_at_top, struct error *err);
/* After a look: at the top of a large file, has the index give the first table. If it will, the
 * rows may reach further than the look. */
int growing_use_index(struct growing *growing, struct job *job, bool *will, struct error *err);
/* `*table` lives in `arena`, which must be freed before the next call; it is NULL if there is
 * nothing new. `is_last` takes a last line with no line end too. After SOURCE_CHANGED, look again.
 */
int growing_next(struct growing *growing, bool is_last, struct arena *arena, struct job *job,
                 const struct opened **table, struct error *err);
void growing_rewind(struct growing *growing);

/* A raw object, in pieces. It has no cells: whoever may see it at all gets every byte. */
struct object;
/* Gives `entry` its stamp. The file stays open as long as `arena` lives. */
int object_open(struct engine *engine, const struct reader *reader, struct table_entry *entry,
                struct arena *arena, struct object **object, uint64_t *pieces, struct error *err);
/* Into an empty buffer. A piece that is read again has the same bytes, or is SOURCE_CHANGED. */
int object_read(struct object *object, uint64_t piece, struct buf *bytes, struct error *err);
/* After every piece has been read: SOURCE_CHANGED unless they are all of one version. */
int object_verify(const struct object *object, struct job *job, struct error *err);
