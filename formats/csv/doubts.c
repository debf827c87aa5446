/* Refusing quotes that are malformed or have two readings, and naming the setting that helps. The
 * evidence is always that of one row. No message quotes a cell. */
#include "base/cursor.h"
#include "base/util.h"
#include "formats/csv/scanner.h"

#define SET_NO_QUOTES "if quotes are ordinary characters in this file, set `read: {quote: none}`"
#define SET_COMMENT "if the line is a comment, set `read: {comment: \"#\"}`"

enum { COMPARED_FIELDS = 64 };

static bool has_escape(struct text block, size_t at, char escaped)
{
    return memchr(block.data + at, '\\', block.len - at) &&
           memmem(block.data + at, block.len - at, (char[]){'\\', escaped}, 2);
}

/* Reads the row at `at` with backslash escapes. False if they are ruled out, or it needs repair. */
static bool walk_with_backslashes(struct text block, size_t at, const struct csv_dialect *dialect,
                                  struct cell_span *last, uint32_t *width)
{
    if (dialect->is_quoting_told || dialect->is_escape_told || dialect->has_backslashes)
        return false;
    struct csv_dialect other = *dialect;
    struct row_walk row;
    other.has_backslashes = true;
    row_begin(&row, block, at, &other);
    *last = row.last;
    *width = row.width;
    return !row.repair_count && row.last.stop != STOP_STRAY_TEXT;
}

/* A cell that is still open at the end of the line may well go on in the next. */
static bool backslashes_explain_quotes(const struct row_walk *row)
{
    size_t end = find_line_end(row->block, row->last.end);
    struct text text = {row->block.data, end};
    struct cell_span last;
    uint32_t width;
    return has_escape(text, row->start, dialect_quote(row->dialect)) &&
           walk_with_backslashes(text, row->start, row->dialect, &last, &width) &&
           (!row->dialect->fields || width <= row->dialect->fields + row->dialect->trailing);
}

static int suggest_backslashes(enum csv_hint *hint, const char *what, struct error *err)
{
    *hint = HINT_BACKSLASHES;
    return fail(err, EIO, "a backslash seems to escape %s; set `read: {escape: backslash}`", what);
}

/* Whether the row has a cell that is properly quoted within a line, so its writer does quote. */
static bool shows_quoting(const struct row_walk *row)
{
    struct row_walk walk;
    row_begin(&walk, row->block, row->start, row->dialect);
    for (struct cell_span cell; row_next(&walk, &cell);)
        if (cell.is_quoted && !cell_is_broken(cell) &&
            find_line_end(row->block, cell.start) >= cell.end)
            return true;
    return false;
}

static int refuse_quote(const struct row_walk *row, enum csv_hint *hint, struct error *err)
{
    const struct csv_dialect *dialect = row->dialect;
    size_t line_end = find_line_end(row->block, row->start);
    size_t width = 1 + count_bytes(row->block, row->start, line_end, dialect->separator);
    const char *fault = row->last.stop == STOP_UNCLOSED
                            ? "a quote is never closed"
                            : "a quote is not closed, or text follows the closing quote";
    if (line_looks_like_comment(row->block, row->start, dialect->separator))
        return fail(err, EIO, "%s; " SET_COMMENT, fault);
    if (dialect->fields && width > (size_t)dialect->fields + dialect->trailing)
        return fail(err, EIO, "%s; put quotes around the cell, and double those within it", fault);
    if (dialect->separator == '\t' && !dialect->is_quoting_told && !shows_quoting(row))
        *hint = HINT_NO_QUOTES;
    return fail(err, EIO, "%s; " SET_NO_QUOTES, fault);
}

static int judge_quotes(const struct row_walk *row, enum csv_hint *hint, struct error *err)
{
    bool is_broken = cell_is_broken(row->last);
    if ((is_broken || row->repair_count) && backslashes_explain_quotes(row))
        return suggest_backslashes(hint, "a quote", err);
    return is_broken ? refuse_quote(row, hint, err) : 0;
}

int check_row(struct grid *grid, const struct row_walk *row, uint32_t *fault_line,
              struct error *err)
{
    int code = judge_quotes(row, &grid->hint, err);
    if (code)
        *fault_line = count_line_ends(row->block.data,
                                      row->repair_count ? row->repairs[0].start : row->last.start);
    return code;
}

int csv_check_first_row(struct text text, const struct csv_dialect *dialect, enum csv_hint *hint,
                        struct error *err)
{
    struct row_walk row;
    row_begin(&row, text, 0, dialect);
    return judge_quotes(&row, hint, err);
}

int grid_explain_width(const struct grid *grid, uint32_t row, enum csv_hint *hint,
                       struct error *err)
{
    const struct csv_dialect *dialect = &grid->dialect;
    size_t start = grid_row_start(grid, row);
    struct row_walk walk;
    row_begin(&walk, grid->source, start, dialect);
    struct text text = {grid->source.data, walk.last.next};
    struct cell_span last;
    uint32_t width;
    if (walk_with_backslashes(text, start, dialect, &last, &width) && width < walk.width &&
        (last.stop == STOP_UNCLOSED ? width <= dialect->fields : is_table_width(width, dialect)))
        return suggest_backslashes(hint, "a separator or a quote", err);
    if (!line_looks_like_comment(text, start, dialect->separator))
        return 0;
    return fail(err, EIO, "a row has %s fields than the header; " SET_COMMENT,
                row_fields(&walk) < dialect->fields ? "fewer" : "more");
}

/* The lines of one row, as they would be if its cells that hold line ends were not quoted. */
struct lines {
    const struct csv_dialect *dialect;
    uint32_t count, full; /* all but the empty ones; those with the table's width */
    bool has_wider;
    bool has_tight;          /* a separator in such a cell has no space after it */
    uint64_t figures, words; /* a bit for each field in which some line has one */
    uint64_t figures_again;  /* and in which a later line has a figure too */
    uint32_t width;          /* of the line under way */
    size_t first_cell;       /* where the first such cell begins */
};

static bool is_figure(struct text part)
{
    bool has_digit = false;
    for (size_t at = 0; at < part.len; at++) {
        if (ascii_letter(part.data[at]) && !(has_digit && strchr("eETZ", part.data[at])))
            return false;
        has_digit |= ascii_digit(part.data[at]);
    }
    return has_digit;
}

static void add_part(struct lines *lines, struct text part)
{
    uint64_t bit = lines->width < COMPARED_FIELDS ? UINT64_C(1) << lines->width : 0;
    lines->width++;
    if (is_figure(part)) {
        lines->figures_again |= lines->figures & bit;
        lines->figures |= bit;
    } else if (part.len) {
        lines->words |= bit;
    }
}

static void end_line(struct lines *lines)
{
    lines->count++;
    lines->full += is_table_width(lines->width, lines->dialect);
    lines->has_wider |= lines->width > lines->dialect->fields + lines->dialect->trailing;
    lines->width = 0;
}

/* The parts with the quotes count as neither figures nor words. */
static void add_enclosed(struct lines *lines, struct text text, size_t at)
{
    for (bool is_first = true;; is_first = false) {
        struct cell_span part = walk_plain_cell(text, at, at, lines->dialect->separator);
        bool is_last = part.stop == STOP_NO_MORE, ends_line = part.stop == STOP_LINE_END;
        at = part.next;
        if (ends_line && !lines->width && part.end == part.start)
            continue;
        add_part(lines, (struct text){text.data + part.start,
                                      is_first || is_last ? 0 : part.end - part.start});
        if (is_last)
            return;
        if (ends_line)
            end_line(lines);
        else
            lines->has_tight |= text.data[at] != ' ' || lines->dialect->is_spaced;
    }
}

static struct lines lines_of(struct row_walk *row)
{
    struct lines lines = {.dialect = row->dialect, .first_cell = SIZE_MAX};
    for (struct cell_span cell; !lines.has_wider && row_next(row, &cell);) {
        struct text text = {row->block.data, cell.end};
        if (find_line_end(text, cell.start) == cell.end) {
            add_part(&lines, (struct text){text.data + cell.start, cell.end - cell.start});
        } else {
            lines.first_cell = MIN(lines.first_cell, cell.start);
            add_enclosed(&lines, text, cell.start);
        }
    }
    end_line(&lines);
    return lines;
}

/* Text seldom holds tabs, but an address may well have as many commas as a row. It takes less to
 * refuse a guarded table, where a swallowed row would escape its label. */
static bool are_rows(const struct lines *lines)
{
    const struct csv_dialect *dialect = lines->dialect;
    uint32_t others = lines->count - lines->full;
    if (lines->count < 2 || lines->has_wider ||
        lines->full <= (dialect->is_guarded ? others : 2 * others))
        return false;
    if (dialect->separator == '\t')
        return true;
    bool has_figures = lines->figures_again & ~lines->words;
    bool differ = lines->figures & lines->words;
    if (dialect->is_guarded)
        return has_figures || (lines->has_tight && (!differ || lines->full > 2));
    return has_figures && lines->has_tight && (!differ || lines->full > 2);
}

/* Lines of the table's width need a separator within the cell that joins them. */
static bool may_join_rows(const struct grid *grid, uint32_t row)
{
    if (!grid->shape)
        return true;
    struct text text = grid_row_text(grid, row);
    return (memchr(text.data, '\n', text.len) || memchr(text.data, '\r', text.len)) &&
           count_bytes(text, 0, text.len, grid->dialect.separator) >= grid_stride(grid);
}

int check_swallowed_rows(struct grid *grid, uint32_t *fault_line, struct error *err)
{
    const struct csv_dialect *dialect = &grid->dialect;
    if (dialect->is_quoting_told || dialect->is_unquoted || dialect->fields < 2)
        return 0;
    for (uint32_t number = 0; number < grid->rows; number++) {
        if (!may_join_rows(grid, number))
            continue;
        struct row_walk row;
        row_begin(&row, grid->source, grid_row_start(grid, number), dialect);
        if (find_line_end(row.block, row.start) >= row.last.end)
            continue;
        struct lines lines = lines_of(&row);
        if (!are_rows(&lines))
            continue;
        bool quotes = shows_quoting(&row);
        /* A writer that quotes other cells has most likely quoted this one too. */
        if (quotes && !dialect->is_guarded && lines.full == 2 && dialect->separator != '\t')
            continue;
        grid->hint = quotes ? HINT_NONE : HINT_NO_QUOTES;
        *fault_line = count_line_ends(grid->source.data, lines.first_cell);
        return fail(err, EIO,
                    "two quotes enclose lines that look like rows; " SET_NO_QUOTES
                    ", and if those lines are one cell, `read: {quote: '\"'}`");
    }
    return 0;
}
