/* What the top of a file says about whether it is served. Only the first line and the headings
 * count, so no cell decides what a reader finds in a listing. */
#pragma once

#include "formats/csv/layout.h"
#include "policy/catalog.h"

enum peek_verdict {
    PEEK_SERVED = 1,
    PEEK_OWN_COPY,   /* of a policy, a key, a consents file or an audit log */
    PEEK_NO_COLUMNS, /* the `public` lists leave it none */
};

/* A file that cannot be understood is served, so that its readers learn why. Verdicts are
 * remembered for each version of a file. */
int peek_judge(const struct reader *reader, const struct table_entry *table,
               enum peek_verdict *verdict, struct error *err);
/* Those of a workbook that are not hidden; unless `only` is NULL, just the one of that name. */
int peek_sheets(const struct reader *reader, const char *file, uint64_t size, const char *only,
                struct arena *arena, struct column_names *sheets, bool *is_damaged,
                struct error *err);
/* For the owner alone: the first rows, split, in `arena`. */
int peek_rows(const struct reader *reader, const struct table_entry *table, struct arena *arena,
              struct layout *layout, struct grid *grid, struct error *err);
/* The table's headings, without indexing it. */
int peek_layout(const struct reader *reader, const struct table_entry *table, struct arena *arena,
                struct layout *layout, struct error *err);
