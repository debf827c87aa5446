/* Splitting a block that is not regular, with libcsv.
 *
 * libcsv's strict mode refuses a quote within an unquoted cell, and its lax mode reads on past a
 * malformed one, into other rows. So the block is first copied with its quotes checked, and without
 * blank rows and the spaces after closing quotes. libcsv's cells then overwrite that copy. */
#include <csv.h>

#include "base/buf.h"
#include "base/util.h"
#include "index/csv/scanner.h"

struct tidier {
    struct text block;
    const struct csv_dialect *dialect;
    size_t at;
    char *copy;
    size_t len;
    uint32_t fields;
    uint32_t line;
    struct buf heads;
};

/* Takes the trailing separators off the row just copied, which ends in `bare` of them. */
static void drop_trailing(struct tidier *tidier, uint32_t bare)
{
    uint32_t count = MIN(bare, tidier->dialect->trailing);
    tidier->len -= count;
    tidier->fields -= count;
}

static int tidy_row(struct tidier *tidier, struct error *err)
{
    struct row_head head = {tidier->fields, tidier->line};
    char separator = tidier->dialect->separator;
    size_t source = tidier->at, start = tidier->len;
    uint32_t bare = 0;
    struct cell_span cell;
    do {
        bool is_first = tidier->fields == head.first;
        if (!is_first)
            tidier->at = cell_start(tidier->block, tidier->at, tidier->dialect);
        cell = walk_cell(tidier->block, tidier->at, separator);
        if (cell.stop == STOP_UNCLOSED)
            return fail(err, EIO, "a quote is never closed");
        if (cell.stop == STOP_STRAY_TEXT)
            return fail(err, EIO, "a quote is not closed, or text follows the closing quote");
        const char *text = tidier->block.data + tidier->at;
        size_t len = cell.end - tidier->at;
        if (len && *text == '"')
            tidier->line += count_line_ends(text, len);
        memcpy(tidier->copy + tidier->len, text, len);
        tidier->len += len;
        tidier->copy[tidier->len++] = separator;
        tidier->fields++;
        bare = len || is_first ? 0 : bare + 1;
        tidier->at = cell.next;
    } while (cell.stop == STOP_SEPARATOR);

    tidier->line += cell.stop == STOP_LINE_END;
    if (row_is_blank((struct text){tidier->block.data + source, cell.end - source},
                     tidier->dialect)) {
        tidier->len = start;
        tidier->fields = head.first;
    } else {
        drop_trailing(tidier, bare);
        tidier->copy[tidier->len - 1] = '\n';
        buf_add(&tidier->heads, &head, sizeof head);
    }
    return 0;
}

static int tidy(struct tidier *tidier, struct grid *grid, struct arena *arena, struct error *err)
{
    while (tidier->at < tidier->block.len)
        if (tidy_row(tidier, err))
            return err->code;
    struct row_head last = {tidier->fields, tidier->line};
    grid->rows = (uint32_t)(tidier->heads.len / sizeof last);
    grid->lines = tidier->line;
    buf_add(&tidier->heads, &last, sizeof last);
    if (buf_check(&tidier->heads, err))
        return err->code;
    grid->heads = (const void *)arena_copy(arena, tidier->heads.data, tidier->heads.len);
    return grid->heads ? 0 : fail_memory(err);
}

/* Takes what libcsv finds, and checks that it is what the tidier found. */
struct collector {
    const struct grid *grid;
    char *text;
    uint32_t *ends;
    uint32_t len, fields, rows;
    bool differs;
};

/* A cell and the byte after it are never longer than what libcsv has read to get them. */
static void collect_cell(void *bytes, size_t len, void *context)
{
    struct collector *collector = context;
    const struct grid *grid = collector->grid;
    if (collector->fields == grid->heads[grid->rows].first) {
        collector->differs = true;
        return;
    }
    if (len)
        memcpy(collector->text + collector->len, bytes, len);
    collector->len += (uint32_t)len;
    collector->ends[collector->fields++] = collector->len++;
}

static void collect_row(int line_end, void *context)
{
    (void)line_end;
    struct collector *collector = context;
    const struct grid *grid = collector->grid;
    if (collector->rows == grid->rows || grid->heads[++collector->rows].first != collector->fields)
        collector->differs = true;
}

static int is_never_space(unsigned char byte)
{
    (void)byte;
    return 0;
}

static int parse(struct grid *grid, struct arena *arena, char *text, size_t len, struct error *err)
{
    struct collector collector = {.grid = grid, .text = text};
    struct csv_parser parser;
    collector.ends = ends_new(arena, grid->heads[grid->rows].first);
    if (!collector.ends || csv_init(&parser, 0) != 0)
        return fail_memory(err);
    csv_set_delim(&parser, (unsigned char)grid->dialect.separator);
    csv_set_space_func(&parser, is_never_space);
    /* Its buffer for a cell grows by equal steps, so a long cell needs long ones. */
    csv_set_blk_size(&parser, len / 8 + 128);
    size_t parsed = csv_parse(&parser, text, len, collect_cell, collect_row, &collector);
    csv_free(&parser);
    if (parsed != len)
        return fail_memory(err);
    if (collector.differs || collector.rows != grid->rows)
        return fail(err, EIO, "the two CSV parsers disagree on these rows");
    grid->text = text;
    grid->len = collector.len;
    grid->ends = collector.ends;
    return 0;
}

int split_irregular(struct grid *grid, struct arena *arena, uint32_t *fault_line, struct error *err)
{
    struct tidier tidier = {
        .block = {grid->text, grid->len},
        .dialect = &grid->dialect,
        .copy = arena_alloc(arena, (size_t)grid->len + 1),
    };
    if (!tidier.copy)
        return fail_memory(err);
    int code = tidy(&tidier, grid, arena, err);
    buf_free(&tidier.heads);
    if (code == EIO && fault_line)
        *fault_line = tidier.line;
    return code ? code : parse(grid, arena, tidier.copy, tidier.len, err);
}
