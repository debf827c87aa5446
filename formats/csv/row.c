/* Settling how one row is read.
 *
 * A cell that starts with a quote and is not well formed may be quoted with bare quotes inside
 * (`"5" nail"`), or be unquoted and start with a quoted word (`"Blue" is a colour`). It is repaired
 * if just one such reading of the rest of its line gives the table's width. Nothing outside the row
 * has a say, so it reads the same wherever a block is cut. */
#include <stddef.h>

#include "base/cursor.h"
#include "base/util.h"
#include "formats/csv/scanner.h"

/* A search for repairs gives up after reading its line this many times. */
enum { MOST_PASSES = 64 };

static bool is_letter_or_digit(char byte)
{
    return ascii_letter(byte) || ascii_digit(byte);
}

static bool holds_separator(const struct row_walk *row, size_t start, size_t end)
{
    return memchr(row->block.data + start, row->dialect->separator, end - start);
}

/* Takes a cell with spaces before its quote, if it is well formed within its line. */
static bool take_spaced(struct row_walk *row, struct text block, size_t at, struct cell_span *cell)
{
    while (at < block.len && block.data[at] == ' ')
        at++;
    if (!is_quote_at(block, at, row->dialect))
        return false;
    *cell = walk_cell(block, at, row->dialect);
    if (cell_is_broken(*cell) ||
        find_line_end((struct text){block.data, cell->end}, at) < cell->end)
        return false;
    if (!holds_separator(row, at, cell->end))
        return true;
    row->met_spaces = true;
    return row->skips_spaces;
}

/* The cell after the separator or the line end before `at`, with no repair. */
static inline struct cell_span take_cell(struct row_walk *row, struct text block, size_t at)
{
    const struct csv_dialect *dialect = row->dialect;
    struct cell_span cell;
    if (dialect->is_spaced && at > row->start)
        at = cell_start(block, at, dialect);
    if (at < block.len && block.data[at] == ' ' && dialect->separator != ' ' &&
        take_spaced(row, block, at, &cell))
        return cell;
    if (!row->takes_escapes && !is_quote_at(block, at, dialect))
        return walk_plain_cell(block, at, at, dialect->separator);
    cell = walk_cell(block, at, dialect);
    row->met_escapes |= cell.has_escapes && !cell.is_quoted;
    return cell;
}

static struct cell_span repaired_cell(const struct row_walk *row, struct repair repair)
{
    char separator = row->dialect->separator;
    if (!repair.is_quoted)
        return walk_plain_cell(row->block, repair.start, repair.end, separator);
    struct cell_span cell = close_cell(row->block, repair.start, repair.end, separator);
    cell.has_escapes = row->dialect->has_backslashes;
    return cell;
}

static inline struct cell_span next_cell(struct row_walk *row)
{
    const struct repair *repair = &row->repairs[row->repairs_taken];
    bool is_repaired =
        row->repairs_taken < row->repair_count &&
        repair->start == (row->taken ? cell_start(row->block, row->at, row->dialect) : row->at);
    struct cell_span cell =
        is_repaired ? repaired_cell(row, *repair) : take_cell(row, row->block, row->at);
    row->repairs_taken += is_repaired;
    row->taken++;
    row->at = cell.next;
    return cell;
}

static void rewind_row(struct row_walk *row)
{
    row->at = row->start;
    row->taken = row->repairs_taken = 0;
}

void row_pass_plain_cells(struct row_walk *row)
{
    row->at = pass_plain_cells(row->block, row->at, row->dialect, &row->taken);
}

/* Walks to the end of the row, or to a malformed quote. */
static void measure(struct row_walk *row)
{
    struct cell_span cell;
    rewind_row(row);
    row->bare = 0;
    do {
        uint32_t before = row->taken;
        row_pass_plain_cells(row);
        row->bare = row->taken > before ? 0 : row->bare;
        cell = next_cell(row);
        row->bare = cell.end > cell.start || row->taken == 1 ? 0 : row->bare + 1;
    } while (cell.stop == STOP_SEPARATOR);
    row->last = cell;
    row->width = row->taken;
    if (cell.stop == STOP_STRAY_TEXT)
        row->is_unsettled |= find_line_end(row->block, cell.next) == row->block.len;
    else
        row->is_unsettled |= cell.stop != STOP_LINE_END;
}

static bool fits(const struct row_walk *row)
{
    return !cell_is_broken(row->last) &&
           (!row->dialect->fields || is_table_width(row->width, row->dialect));
}

/* Goes without a way of reading, if only then does the row fit. */
static void try_without(struct row_walk *row, bool *way)
{
    *way = false;
    measure(row);
    if (fits(row))
        return;
    *way = true;
    measure(row);
}

struct quote_search {
    struct row_walk *row;
    struct text line; /* the block, up to the end of the line */
    size_t budget;    /* bytes */
    uint32_t readings;
    struct cell_span last; /* these three are of the first reading */
    uint32_t width, reach;
    struct repair path[MOST_REPAIRS];
};

static bool is_over(const struct quote_search *search)
{
    return !search->budget || search->readings > (search->row->dialect->fields ? 1 : 0);
}

static void spend(struct quote_search *search, size_t bytes)
{
    search->budget -= MIN(search->budget, bytes);
}

static bool try_repair(struct quote_search *search, struct repair repair, uint32_t width,
                       uint32_t depth);

/* Whether a cell that ends in a quote is like `"Blue" and "Red"`, whose first inner quote closes
 * a word and whose last opens one. `word` is past the first. */
static bool has_quoted_words(struct text line, size_t word, size_t end)
{
    char quote = line.data[end - 1];
    const char *last = end - 1 > word ? memrchr(line.data + word, quote, end - 1 - word) : NULL;
    return last && last[-1] == ' ' && last[1] != ' ' &&
           count_bytes(line, word, end, quote) % 2 == 0;
}

/* The end of the cell if it is unquoted, and starts with a quoted word; else 0. */
static size_t end_after_word(const struct quote_search *search, struct cell_span broken)
{
    const char *data = search->line.data;
    if (broken.stop != STOP_STRAY_TEXT || broken.end - broken.start == 2 ||
        data[broken.end - 2] == ' ' || is_letter_or_digit(data[broken.end]))
        return 0;
    size_t end =
        walk_plain_cell(search->line, broken.end, broken.end, search->row->dialect->separator).end;
    size_t ink = end;
    while (data[ink - 1] == ' ' || data[ink - 1] == '\t')
        ink--;
    bool ends_in_quote = data[ink - 1] == data[broken.start];
    return !ends_in_quote || has_quoted_words(search->line, broken.end, ink) ? end : 0;
}

/* Tries each end that a malformed cell may have. `width` counts that cell. A writer that leaves
 * quotes bare doubles none, so no repair holds a pair of them. */
static void try_ends(struct quote_search *search, struct cell_span broken, uint32_t width,
                     uint32_t depth)
{
    const struct csv_dialect *dialect = search->row->dialect;
    const struct text line = search->line;
    const char quote = line.data[broken.start];
    size_t word_end = end_after_word(search, broken), at = broken.start + 1;
    bool is_word_first = word_end && count_bytes(line, broken.end, word_end, quote) % 2 == 0;
    spend(search, word_end ? word_end - broken.start : 0);
    if (is_word_first)
        try_repair(search, (struct repair){broken.start, word_end, false}, width, depth);
    for (; !is_over(search) && (at = find_quote_or_escape(line, at, dialect)) < line.len; at++) {
        if (line.data[at] != quote) {
            at++;
            continue;
        }
        bool closes = at >= word_end &&
                      !cell_is_broken(close_cell(line, broken.start, at + 1, dialect->separator));
        if (closes &&
            !try_repair(search, (struct repair){broken.start, at + 1, true}, width, depth))
            break;
        if (at > broken.start + 1 && line.data[at - 1] == quote)
            break;
    }
    spend(search, at - broken.start);
    if (word_end && !is_word_first && !is_over(search))
        try_repair(search, (struct repair){broken.start, word_end, false}, width, depth);
}

/* Reads the rest of the line after a repair. False if too few separators are left for that. */
static bool try_repair(struct quote_search *search, struct repair repair, uint32_t width,
                       uint32_t depth)
{
    struct row_walk *row = search->row;
    const struct csv_dialect *dialect = row->dialect;
    if (depth == MOST_REPAIRS) {
        search->budget = 0;
        return false;
    }
    spend(search, search->line.len - repair.end);
    if (width + count_bytes(search->line, repair.end, search->line.len, dialect->separator) <
        dialect->fields)
        return false;
    search->path[depth] = repair;
    struct cell_span cell = repaired_cell(row, repair);
    uint32_t reach = width; /* empty fields after the table's last are no fault */
    while (cell.stop == STOP_SEPARATOR) {
        size_t at = pass_plain_cells(search->line, cell.next, dialect, &width);
        reach = at > cell.next ? width : reach;
        cell = take_cell(row, search->line, at);
        width++;
        reach = cell.end > cell.start ? width : reach;
    }
    bool has_width = !dialect->fields || (reach <= dialect->fields && width >= dialect->fields);
    if (cell_is_broken(cell)) {
        try_ends(search, cell, width, depth + 1);
    } else if (has_width && !search->readings++) {
        search->last = cell;
        search->width = width;
        search->reach = reach;
        row->repair_count = depth + 1;
        memcpy(row->repairs, search->path, row->repair_count * sizeof *row->repairs);
    }
    return true;
}

static bool may_move_a_cell(const struct row_walk *row)
{
    for (uint32_t i = 0; i < row->repair_count; i++)
        if (holds_separator(row, row->repairs[i].start, row->repairs[i].end))
            return true;
    return false;
}

static void repair_row(struct row_walk *row)
{
    size_t start = row->last.start;
    struct quote_search search;
    search.row = row;
    search.line = (struct text){row->block.data, find_line_end(row->block, start)};
    search.budget = MOST_PASSES * (search.line.len - start);
    search.readings = 0;
    try_ends(&search, walk_cell(search.line, start, row->dialect), row->width, 0);
    if (search.readings != 1 || !search.budget ||
        (row->dialect->is_guarded && may_move_a_cell(row))) {
        row->repair_count = 0;
        return;
    }
    struct cell_span end =
        walk_plain_cell(row->block, search.line.len, search.line.len, row->dialect->separator);
    row->last = search.last;
    row->last.stop = end.stop;
    row->last.next = end.next;
    row->width = search.width;
    row->bare = search.width - search.reach;
}

bool line_looks_like_comment(struct text block, size_t at, char separator)
{
    if (at == block.len || block.data[at] != '#')
        return false;
    struct cell_span cell = walk_plain_cell(block, at, at, separator);
    struct text rest = {block.data + at + 1, cell.end - at - 1};
    if (rest.len == 0 || strchr("# \t", *rest.data))
        return rest.len || cell.stop != STOP_SEPARATOR;
    if (ascii_digit(*rest.data) || (rest.len >= 3 && !memcmp(rest.data, "N/A", 3)))
        return false;
    if (memchr(rest.data, ' ', rest.len))
        return true;
    /* One word may be a colour or a tag that begins a row, or a spreadsheet's error. */
    return cell.stop != STOP_SEPARATOR && !strchr("!?", rest.data[rest.len - 1]);
}

/* A row that goes on over a line end is never taken for a comment. */
static bool is_plainly_comment(const struct row_walk *row)
{
    const struct csv_dialect *dialect = row->dialect;
    if (!dialect->finds_comments || dialect->is_guarded || dialect->fields < 2 ||
        !line_looks_like_comment(row->block, row->start, dialect->separator) ||
        row->last.stop == STOP_UNCLOSED || find_line_end(row->block, row->start) < row->last.end)
        return false;
    return cell_is_broken(row->last) || row->width < dialect->fields ||
           row->width - row->bare > dialect->fields;
}

static void take_as_comment(struct row_walk *row)
{
    row->is_comment = true;
    row->last = walk_plain_cell(row->block, row->start, row->start, '\n');
    row->last.stop = row->last.stop == STOP_NO_MORE ? STOP_NO_MORE : STOP_LINE_END;
    row->is_unsettled |= row->last.stop == STOP_NO_MORE;
    row->width = row->bare = row->repair_count = 0;
}

void row_begin(struct row_walk *row, struct text block, size_t at,
               const struct csv_dialect *dialect)
{
    memset(row, 0, offsetof(struct row_walk, repairs));
    row->block = block;
    row->dialect = dialect;
    row->start = at;
    row->skips_spaces = !dialect->is_guarded;
    row->takes_escapes = dialect->has_backslashes;
    if (has_comment_mark(block, at, dialect)) {
        take_as_comment(row);
        return;
    }
    measure(row);
    if (row->met_spaces && !dialect->is_guarded && !fits(row))
        try_without(row, &row->skips_spaces);
    /* Spark does not escape the backslash that ends `C:\dir\`. */
    if (row->met_escapes && !dialect->is_guarded && !fits(row))
        try_without(row, &row->takes_escapes);
    if (cell_is_broken(row->last))
        repair_row(row);
    if (is_plainly_comment(row))
        take_as_comment(row);
    rewind_row(row);
}

bool row_next(struct row_walk *row, struct cell_span *cell)
{
    if (row->taken == row->width)
        return false;
    *cell = next_cell(row);
    return true;
}

bool row_is_skipped(const struct row_walk *row)
{
    struct text text = {row->block.data + row->start, row->last.end - row->start};
    return row->is_comment || row_is_blank(text, row->dialect);
}
