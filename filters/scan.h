/* The source that feeds a pipeline from a secure scan of one table; see gate/scan.h. */
#pragma once

#include "filters/plan.h"
#include "gate/scan.h"

/* Conditions that every wanted row meets. */
struct hints {
    const struct expr **items;
    size_t count;
};

int hints_add(struct hints *hints, struct arena *arena, const struct expr *condition,
              struct error *err);

struct scan {
    struct source source;
    struct arena *arena;
    const struct table_entry *entry;
    struct secure_scan *secure;
    const struct scan_facts *facts;
    /* union_bind() sets these four. */
    const struct constant *constants; /* by slot, for those that are no fields; or NULL */
    const uint32_t *fields;           /* by slot; NULL if slots are field numbers */
    uint32_t slots;
    struct hints *hints;
    const uint32_t *row_counts; /* by ticket number, once the rows have been counted */
};

/* It lives, and keeps its file open, as long as `arena`. */
int scan_new(struct plan *plan, const struct target *target, struct arena *arena,
             struct table_entry *entry, struct job *job, struct scan **scan, struct error *err);
/* As scan_new(), over a table that the caller keeps open. */
int scan_over(struct plan *plan, const struct opened *opened, const struct target *target,
              struct arena *arena, struct table_entry *entry, struct job *job, struct scan **scan,
              struct error *err);
/* NULL unless that is its source. */
struct scan *scan_of_pipeline(const struct pipeline *pipeline);
/* Likewise, NULL unless a scan filled it. */
const struct scan *scan_of_batch(const struct batch *batch);
/* Tells the plan what the reader should know of the table. `name` is NULL or goes before each. */
void scan_add_notes(const struct scan *scan, const char *name, struct plan *plan);
/* A folder that has real tables leaves out its files of plain lines, such as a README. */
void scan_note_left_out(const char *name, struct plan *plan);

static inline bool scan_is_real_table(const struct scan *scan)
{
    return scan->facts->schema.count && !scan->facts->is_lines;
}

extern const struct producer SCAN_PRODUCER;

/* Sets `*width` to how many of the first of `fields` come straight from a scan and lie side by side
 * there, or else to 1. `*span` is all those as one column of CELL_SPAN, or NULL if it cannot be. */
int scan_make_span(struct batch *batch, const struct schema *fields, char separator,
                   const struct column **span, uint32_t *width, struct error *err);

/* A slot, with no name, for each row's subject. The pipeline's batches must come from scans. */
int scan_add_subject(struct pipeline *pipeline, struct error *err);

/* Likewise for `file()`, the table that each row is from. */
int scan_add_file(struct pipeline *pipeline, struct error *err);

/* union.c: tables with different columns as one. A column's slot is its position in `all`. */
int union_add(struct schema *all, struct arena *arena, const struct scan *scan, struct error *err);
/* Once all are added: the columns that the folders above a table give it. */
int union_add_partitions(struct schema *all, struct arena *arena, const struct table_entry *entry,
                         struct error *err);
/* Sets `*constants` to what the slots of `all` hold by those folders. */
int union_constants(const struct schema *all, const struct table_entry *entry, struct arena *arena,
                    const struct constant **constants, struct error *err);

/* What binds one table after another to the same `all`, each at the cost of its own columns. All
 * zeros but `arena` is a new one. */
struct union_map {
    struct arena *arena;
    uint32_t *fields;
    struct constant *constants;
    uint32_t *filled, filled_count; /* the slots of the table that was bound last */
};

/* As union_bind(). The scan that the map bound before must not be used again. */
int union_rebind(struct union_map *map, const struct schema *all, struct hints *hints,
                 struct scan *scan, const char **stranger, struct error *err);
/* Has the scan fill the slots of `all`. `*stranger` is a column of its own that `all` lacks, or
 * NULL. */
int union_bind(const struct schema *all, struct hints *hints, struct scan *scan,
               const char **stranger, struct error *err);
