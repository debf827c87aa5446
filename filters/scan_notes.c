/* What a reader is told of a table that they read. */
#include "filters/scan.h"

static struct buf *note(const char *name, struct plan *plan)
{
    if (name)
        buf_printf(&plan->notes, "%s: ", text_shown(text_of(name)).string);
    return &plan->notes;
}

void scan_add_notes(const struct scan *scan, const char *name, struct plan *plan)
{
    const struct table *table = scan->opened.table;
    unsigned long long titles = table->layout.form.title_lines;
    bool left_out = false, has_headers = false;
    for (uint64_t block = 0; block < table->facts.block_count; block++) {
        left_out |= table->blocks[block].misfits > 0;
        has_headers |= table->blocks[block].headers > 0;
    }
    if (table->facts.coding.is_guess && *table->facts.coding.encoding)
        buf_printf(note(name, plan), "not UTF-8, so read as %s\n", table->facts.coding.encoding);
    if (titles)
        buf_printf(note(name, plan), "%llu title line%s skipped\n", titles, titles > 1 ? "s" : "");
    if (left_out)
        buf_add_string(note(name, plan), "rows with the wrong number of fields are withheld\n");
    if (has_headers)
        buf_add_string(note(name, plan), "lines that repeat the headings are skipped\n");
    /* A view that follows stops short of such a line, and waits for the rest. */
    if (scan->end == table->facts.block_count && gate_doubts_tail(&scan->gate))
        buf_add_string(note(name, plan), "the last line has no line end, so what a rule on its "
                                         "last field may cover is withheld\n");
    if (table->facts.tail_withheld)
        buf_add_string(note(name, plan), "the last line is withheld until it has a line end\n");
    plan->hides |= scan->gate.raw.marks.guarded;
}
