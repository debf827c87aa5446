/* The reader of tables whose row groups are blocks of whole lines: as they lie in the file, or as a
 * converter gives them. */
#include "index/reader.h"

#include <inttypes.h>

#include "base/util.h"
#include "index/raw.h"

struct csv_reader {
    struct table_reader reader;
    struct raw_table raw;
};

static const struct raw_block *block_of(const struct batch *raw)
{
    return CONTAINER_OF(raw, struct raw_block, batch);
}

static int fetch(const struct table_reader *reader, const struct input *input, uint64_t group,
                 struct arena *arena, struct text *bytes, struct error *err)
{
    int rc = block_read(&reader->table->blocks[group], input, arena, bytes, err);
    return rc ? rc : input_to_utf8(input, arena, bytes, err);
}

static int open_group(const struct table_reader *reader, uint64_t group, struct text bytes,
                      struct job *job, struct arena *arena, struct batch **raw, struct error *err)
{
    struct raw_block *block = ARENA_NEW(arena, struct raw_block, 1);
    if (!block)
        return fail_memory(err);
    block->batch = (struct batch){.job = job, .arena = arena};
    *raw = &block->batch;
    const struct raw_table *table = &CONTAINER_OF(reader, struct csv_reader, reader)->raw;
    int rc = raw_convert(table, &(struct json_block){0}, arena, &bytes, err);
    return rc ? rc
              : raw_split(block, table, bytes, reader->table->blocks[group].shape, &(uint32_t){0},
                          err);
}

static int read_keys(const struct table_reader *reader, struct text bytes, struct arena *arena,
                     struct row_keys *keys, struct error *err)
{
    return raw_convert(&CONTAINER_OF(reader, struct csv_reader, reader)->raw,
                       &(struct json_block){.row_keys = keys}, arena, &bytes, err);
}

static int read_column(const struct batch *raw, uint32_t field, const uint32_t *rows,
                       uint32_t count, struct column *column, struct error *err)
{
    (void)err;
    raw_cells(block_of(raw), field, rows, count, column->cells);
    return 0;
}

static bool has_spans(const struct batch *raw, char separator)
{
    return grid_has_spans(&block_of(raw)->grid, separator);
}

static void read_spans(const struct batch *raw, uint32_t field, uint32_t width,
                       const uint32_t *rows, uint32_t count, struct cell *cells)
{
    grid_spans(&block_of(raw)->grid, field, width, rows, count, cells);
}

/* What was guessed or skipped in reading a table, in words. None tells of a cell, or counts rows.
 */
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

static void add_remarks(const struct table *table, const char *prefix, struct buf *lines)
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
        {any.misfits && form->is_keyed, "malformed lines are withheld"},
        {any.misfits && !form->is_keyed, "rows with the wrong number of fields are withheld"},
        {any.headers, "lines that repeat the headings are skipped"},
        {table->facts.tail_withheld, "the last line is withheld until it has a line end"},
    };
    add_all(remarks, COUNT_OF(remarks), prefix, lines);
    add_doubts(table, any.headers, prefix, lines);
}

int table_reader_open(const struct table *table, const struct table_spec *spec,
                      const struct label_sources *sources, struct arena *arena,
                      const struct table_reader **reader, struct error *err)
{
    static const struct table_format CSV = {fetch,      open_group, read_column, has_spans,
                                            read_spans, read_keys,  add_remarks};
    struct csv_reader *csv = ARENA_NEW(arena, struct csv_reader, 1);
    if (!csv)
        return fail_memory(err);
    csv->reader =
        (struct table_reader){&CSV,
                              table,
                              layout_headings(&table->layout),
                              table->layout.form.dialect.is_lines,
                              table->layout.form.is_keyed,
                              table->layout.form.listed_fields,
                              spec->partitions,
                              table->layout.form.dialect.fields + (uint32_t)spec->partition_count};
    *reader = &csv->reader;
    return raw_table_bind(&csv->raw, arena, table, spec, sources, err);
}
