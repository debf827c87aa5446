/* The stages of a view, each in a file of its own. Each adds itself to the end of a flow. */
#pragma once

#include "filters/plan.h"

/* scan.c: starts a flow with the rows of a table that the reader may see. */
int scan_open(struct plan *plan, struct table_entry *entry, struct flow **flow, struct error *err);

/* folder.c: likewise, with those of a folder's tables. */
int folder_open(struct plan *plan, const struct target *target, struct flow **flow,
                struct error *err);

/* slice.c */
int slice_add(struct flow *flow, uint64_t offset, uint64_t limit, struct error *err);
/* Keeps the Kth of N runs of the rows. The flow must have no stage yet. */
int part_add(struct plan *plan, struct flow *flow, uint64_t part, uint64_t parts,
             struct error *err);

/* where.c */
int where_add(struct plan *plan, struct flow *flow, const char *condition, struct error *err);

/* cols.c: only changes the schema, since a column that nobody asks for is never made. */
int cols_choose(struct flow *flow, const char *list, struct error *err);
/* A position from 1, or a name, which may be in double quotes. */
int cols_find(struct flow *flow, struct text item, const struct field **field, struct error *err);

/* write.c: fills the plan's head, and each pass's output. */
int write_add(struct plan *plan, struct flow *flow, const struct target *target, struct error *err);
