/* The stages of a view, each in a file of its own. Each adds itself to the end of a pipeline. */
#pragma once

#include "filters/plan.h"

/* scan.c: starts a pipeline with the rows of a table that the reader may see. */
int scan_open(struct plan *plan, struct table_entry *entry, struct pipeline **pipeline,
              struct error *err);

/* scan.c: for a view that follows, between its batches: as consent_uses_renew(), for the plan and
 * the released views within it. */
int clearance_renew(struct plan *plan, struct job *job, struct error *err);

/* raw.c: starts a pipeline with the bytes of a raw object. */
int raw_open(struct plan *plan, struct table_entry *entry, struct pipeline **pipeline,
             struct error *err);

/* folder.c: likewise, with those of a folder's tables. */
int folder_open(struct plan *plan, const struct target *target, struct pipeline **pipeline,
                struct error *err);

/* follow.c: likewise for either, and goes on as they grow. NO_HEADER_YET if there are no columns.
 */
int follow_open(struct plan *plan, const struct target *target, struct pipeline **pipeline,
                struct error *err);

/* slice.c */
int slice_add(struct pipeline *pipeline, uint64_t offset, uint64_t limit, struct error *err);

/* process.c: starts a pipeline with the rows that a process emits. */
plan_operator process_open;

/* release.c: starts a pipeline with the output of a view that runs with authorisations of its own.
 */
plan_operator release_open;
/* As clearance_renew(), within each such view of the plan, even one that a join has read already.
 */
int releases_renew(struct plan *plan, struct job *job, struct error *err);

/* Each is in the file of its name, but where_add() also does `having`. */
plan_operator join_add, let_add, where_add, sample_add, labels_add, part_add, append_add,
    describe_add;
/* window/window.c */
plan_operator window_add, distinct_rows_add;
/* compound.c: a slot, with no heading, for several columns as one key. For a join, it is null if
 * any of them is. */
int compound_add(struct pipeline *pipeline, struct schema parts, bool is_for_join,
                 struct field *key, struct error *err);

/* write.c: fills the plan's head, and each task's output. */
plan_operator write_add;

/* output/: for write_add(). Each ends `*pipeline`, and starts one whose source writes the file. */
int parquet_add(struct plan *plan, struct pipeline **pipeline, struct error *err);
int workbook_add(struct plan *plan, bool has_header, struct pipeline **pipeline, struct error *err);

/* let.c: a slot that holds an expression's value, with no name. A bare column keeps its own slot.
 */
int let_slot(struct plan *plan, struct pipeline *pipeline, const char *expression, uint32_t *slot,
             struct error *err);
/* let.c: a new slot for an expression in that scope; and a name for a slot, in place of any column
 * that has it. */
int let_slot_in(const struct expr_scope *scope, struct pipeline *pipeline, const char *expression,
                uint32_t *slot, struct error *err);
int let_name(struct pipeline *pipeline, const char *name, uint32_t slot, struct error *err);
/* let.c: the expression that makes the slot, or NULL if none does. */
const struct expr *let_expression(const struct pipeline *pipeline, uint32_t slot);

/* These two must see every row first, so each ends `*pipeline` and starts another in its place. It
 * runs the old one when its own rows are first asked for; by then, `used` is final. */
plan_operator group_add, sort_add;
struct aggregate;
/* As group_add() with no key. The one row has a slot for each aggregate, and no headings. */
int group_totals(struct plan *plan, const struct aggregate *aggregates, uint32_t count,
                 struct pipeline **pipeline, struct error *err);
/* For a pipeline that group_add() started: the aggregates that only `having` calls. */
struct schema group_calls(const struct pipeline *groups);

/* cols.c: only changes the schema, since a column that nobody asks for is never made. */
int cols_choose(struct pipeline *pipeline, const struct query_list *list, struct error *err);
/* A position from 1, or a name, which may be in double quotes. */
int cols_find(struct pipeline *pipeline, struct text item, const struct field **field,
              struct error *err);
