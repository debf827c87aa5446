/* What a reader is told of a table that they read. */
#include <stdio.h>

#include "filters/scan.h"
#include "index/remarks.h"

void scan_add_notes(const struct scan *scan, const char *name, struct plan *plan)
{
    const struct table *table = scan->opened.table;
    char prefix[sizeof(struct shown) + 2] = "";
    if (name)
        snprintf(prefix, sizeof prefix, "%s: ", text_shown(text_of(name)).string);
    remarks_add(table, prefix, &plan->notes);
    /* A view that follows stops short of such a line, and waits for the rest. */
    if (scan->end == table->facts.block_count && gate_doubts_tail(&scan->gate))
        buf_printf(&plan->notes,
                   "%sthe last line has no line end, so what a rule on its last field may cover is "
                   "withheld\n",
                   prefix);
    plan->hides |= scan->gate.raw.sources.guarded;
}

void scan_note_left_out(const char *name, struct plan *plan)
{
    buf_printf(&plan->notes, "%s: left out, since it is plain lines among tables\n",
               text_shown(text_of(name)).string);
}
