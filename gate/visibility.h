/* What the index says of one block, for one reader.
 *
 * No hidden value may decide what is read, or a stopwatch and `where=pay>N` would find it. So a
 * zone is offered only where the reader sees that column whole. */
#pragma once

#include "gate/gate.h"

struct visibility {
    struct zone_source zones; /* by field */
    bool is_blank;            /* no row is visible */
    /* The rest is the visibility's own. */
    const struct gate *gate;
    const struct block *block;
    uint64_t number;
    bool has_stats, all_rows_show;
    uint32_t rows_shown;
    struct stats stats;
    struct label_use uses[MOST_USES];
    struct zone copies[ZONED_FIELDS];
};

void gate_visibility(const struct gate *gate, uint64_t block, struct visibility *visibility);
/* How many of a block's rows are visible, if the index can tell. */
bool visibility_rows(const struct visibility *visibility, uint32_t *rows);

/* Whether the label source hides nothing from the reader in this block. */
bool visibility_is_clear(const struct visibility *visibility, uint32_t source);
/* Sets a bit for each row that the label source, or WHOLE_ROW, lets the reader see; if the index
 * can tell.
 */
bool visibility_judge_rows(const struct visibility *visibility, uint32_t source, uint64_t *bits);
/* Whether some column shows something in every row. */
bool visibility_has_full_column(const struct visibility *visibility);
