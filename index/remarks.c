#include "index/remarks.h"

#include <inttypes.h>

#include "base/util.h"

struct remark {
    bool applies;
    const char *text;
};

static void add_all(const struct remark *remarks, size_t count, const char *prefix,
                    struct buf *lines)
{
    for (size_t i = 0; i < count; i++)
        if (remarks[i].applies)
            buf_printf(lines, "%s%s\n", prefix, remarks[i].text);
}

static void add_count(uint64_t count, const char *what, const char *prefix, struct buf *lines)
{
    if (count)
        buf_printf(lines, "%s%" PRIu64 " %s line%s skipped\n", prefix, count, what,
                   count > 1 ? "s" : "");
}

/* A doubt may rest on a hidden cell, so only a table with none tells of it. */
static void add_doubts(const struct table *table, bool repeats_header, const char *prefix,
                       struct buf *lines)
{
    const struct guesses *found = &table->layout.form.guesses;
    const struct remark doubts[] = {
        {table->facts.footer.may_be_longer, "a row near the end may be a total or a footer; `read: "
                                            "{footer: N}` skips the last N lines"},
        {found->may_hold_another && !repeats_header,
         "a later line may head another table, and is read as a row of this one"},
        {found->may_be_spaced_out,
         "read as one column; if spaces part the cells, set `read: {delimiter: space}`"},
    };
    uint64_t line = table->layout.form.header_line;
    if (table->layout.form.dialect.is_guarded)
        return;
    if (found->may_lack_header)
        buf_printf(
            lines,
            "%sline %" PRIu64
            " is taken for the header; if it is data, set `read: {header: false, skip: %" PRIu64
            "}`\n",
            prefix, line, line - 1);
    if (found->may_have_units || found->may_start_with_total)
        buf_printf(lines, "%sthe first row may be %s; `read: {skip_after: %u}` skips it\n", prefix,
                   found->may_have_units ? "units, or a header that `skip` would choose"
                                         : "a total",
                   found->lines_to_doubt);
    add_all(doubts, COUNT_OF(doubts), prefix, lines);
}

void remarks_add(const struct table *table, const char *prefix, struct buf *lines)
{
    const struct form *form = &table->layout.form;
    struct block any = {0};
    for (const struct block *block = table->blocks;
         block < table->blocks + table->facts.block_count; block++) {
        any.misfits |= block->misfits;
        any.headers |= block->headers;
        any.comments |= block->comments;
        any.short_rows |= block->short_rows;
    }
    if (table->facts.coding.is_guess && *table->facts.coding.encoding)
        buf_printf(lines, "%snot UTF-8, so read as %s\n", prefix, table->facts.coding.encoding);
    add_count(form->title_lines, "title", prefix, lines);
    add_count(table->facts.footer.lines, "total or footer", prefix, lines);
    const struct remark remarks[] = {
        {form->guesses.lacks_header, "there is no header, so the columns are column1 and on; if "
                                     "there is, set `read: {header: true}`"},
        {form->guesses.has_row_names && !form->dialect.is_guarded,
         "the header is one name short, so the first column is column1"},
        {form->guesses.rows_below_header,
         "units, or more of the header, are skipped below it; `read: {skip_after: 0}` keeps them"},
        {form->lessons.is_one_column, "read as one column, whose cells hold separators"},
        {form->lessons.is_unquoted, "the quotes do not pair up, so they are read as text"},
        {any.comments && form->dialect.finds_comments, "comment lines are skipped"},
        {any.short_rows, "short rows are padded with empty cells"},
        {any.misfits, "rows with the wrong number of fields are withheld"},
        {any.headers, "lines that repeat the headings are skipped"},
        {table->facts.tail_withheld, "the last line is withheld until it has a line end"},
    };
    add_all(remarks, COUNT_OF(remarks), prefix, lines);
    add_doubts(table, any.headers, prefix, lines);
}
