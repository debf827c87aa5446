/* How much a reader gets of a named view, a folder or a raw object, for `who` and `diff`. */
#pragma once

#include "cli/workspace.h"
#include "gate/review.h"

/* What stands for the column of something that has only bytes. It counts as one cell. */
#define WHOLE_FILE "*"

/* As review_table(). The rows of two outputs cannot be matched, so a column that differs at all is
 * both lost and gained whole. */
int review_view(struct cli_workspace *workspace, struct reader *const readers[SIDES],
                const char *path, struct arena *arena, struct review *review, struct error *err);
