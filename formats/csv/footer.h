/* What follows a table's rows: notes, sources, totals. */
#pragma once

#include "base/pool.h"
#include "formats/csv/layout.h"

/* Stored in the index as it stands. */
struct footer {
    uint64_t start, end; /* both 0 if there is none */
    uint32_t lines;      /* that are not blank; 0 if the policy gave their number */
    bool may_be_longer;  /* a row that was kept looks a little like a total or a remark */
};

/* Reads the end of the input, which for a sequential one is quickest if it has just been read up to
 * `hint`. It reads all of it only to check a total. In a guarded table, what looks like a footer is
 * EIO, unless the policy says how many lines that has. */
int footer_find(const struct input *input, uint64_t hint, const struct layout *layout,
                const struct read_settings *read, struct job *job, struct footer *footer,
                struct error *err);
