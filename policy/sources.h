/* Which files are tables although they are not text, and what else a file's name says of it. For
 * the catalog; nothing here looks at the disk. */
#pragma once

#include "policy/catalog.h"
#include "policy/policy.h"

/* By the ending of a name, beneath any `.gz` or `.zst` that such a file may have. */
enum source_format source_format_of(const char *name);
/* Whether the policy makes a table of such a file, or a folder of a workbook. It takes a pattern
 * that ends as the file does, so that no wildcard comes to serve a kind that its author never met.
 */
bool source_is_opened(const struct policy *policy, const char *name);
/* Whether a pattern guards such a file as a table, so that it must never be raw. */
bool source_is_guarded(const struct policy *policy, const char *name);
/* Whether a pattern serves this sheet of a workbook that is opened. */
bool source_serves_sheet(const struct policy *policy, const char *path);
/* Whether a name starts as that of a file which is opened: `p.parquet.bak`. */
bool source_is_backup(const struct policy *policy, const char *name);

/* The file that holds the table `x.json.csv` or `x.xlsx/Sheet.csv`, and the sheet. `*file` is NULL
 * if the path has neither form. */
int source_split_path(const char *path, struct arena *arena, const char **file, const char **sheet,
                      struct error *err);

/* Sets the format, and adds the columns that the folders `key=value` above the table give it. */
int source_describe(struct table_entry *table, const char *sheet, struct arena *arena,
                    struct error *err);
