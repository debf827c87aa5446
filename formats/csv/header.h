/* What the rows at the top of a table are: titles, the header, units, or data already.
 *
 * Each judgement goes by contrast: a heading is unlike the cells beneath it. None of them sees the
 * policy, and none fails; the layout decides what may be acted on. */
#pragma once

#include "formats/csv/sample.h"

/* These take the rows from the supposed header on. */

/* How many more rows are titles, because a later one is plainly the header. */
size_t header_count_titles(struct sample rows);
/* Whether each row has one cell more than the header. If `needs_evidence`, they must also look like
 * those of a table with row names, as R writes it. */
bool header_is_one_short(struct sample rows, bool needs_evidence);

enum likelihood { UNLIKELY, POSSIBLE, LIKELY };

/* Whether the first row is data. */
enum likelihood header_is_missing(struct sample rows);
/* Whether row `at` is one of units, or more of the header. */
enum likelihood header_goes_on(struct sample rows, size_t at);
/* For the rows beneath a header: whether one of them seems to head another table. */
bool header_comes_anew(struct sample body);
/* For a header of one cell: whether the separators beneath it are only text. */
bool header_is_over_one_column(struct sample rows);
/* For rows that were divided at spaces, since nothing else divides them. */
enum likelihood header_is_spaced_out(struct sample rows);
