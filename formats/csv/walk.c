/* Reading one cell exactly, where counting quotes is not enough. */
#include "base/util.h"
#include "base/word.h"
#include "formats/csv/kernel_bits.h"
#include "formats/csv/scanner.h"

/* The offset of the first of three bytes from `at` on, or the length. Most searches are short. */
static inline size_t find_any(struct text block, size_t at, char one, char two, char three)
{
    for (; at + 8 <= block.len; at += 8) {
        uint64_t word = word_at(block.data + at);
        uint64_t found = word_has(word, one) | word_has(word, two) | word_has(word, three);
        if (found)
            return at + (size_t)__builtin_ctzll(found) / 8;
    }
    while (at < block.len && block.data[at] != one && block.data[at] != two &&
           block.data[at] != three)
        at++;
    return at;
}

size_t find_line_end(struct text block, size_t at)
{
    return find_any(block, at, '\n', '\r', '\r');
}

size_t find_quote_or_escape(struct text block, size_t at, const struct csv_dialect *dialect)
{
    const char quote = dialect_quote(dialect);
    return find_any(block, MIN(at, block.len), quote, quote,
                    (char)(dialect->has_backslashes ? '\\' : quote));
}

/* How many bytes of a word from word_equal() are set. */
static inline uint32_t count_marked(uint64_t word)
{
    return (uint32_t)((word >> 7) * EACH_BYTE(1) >> 56);
}

size_t pass_plain_cells(struct text block, size_t at, const struct csv_dialect *dialect,
                        uint32_t *count)
{
    const char *data = block.data, separator = dialect->separator;
    if (at == block.len || data[at] == separator || data[at] == ' ')
        return at;
    const char quote = (char)(dialect->is_unquoted ? '\n' : dialect_quote(dialect));
    const char escape = dialect->has_backslashes ? '\\' : '\n';
    size_t past = at;
    uint32_t passed = 0;
    for (size_t from = at; from + 8 <= block.len; from += 8) {
        uint64_t word = word_at(data + from);
        uint64_t stops = word_has(word, quote) | word_has(word, escape) | word_has(word, '\n') |
                         word_has(word, '\r');
        uint64_t ends = word_equal(word, separator) & (stops - 1) & ~stops;
        passed += count_marked(ends);
        past = ends ? from + 8 - (size_t)__builtin_clzll(ends | 1) / 8 : past;
        if (stops)
            break;
    }
    /* Those that may be empty are left for the caller, who counts them at the end of a row. */
    while (passed && (data[past - 2] == separator || data[past - 2] == ' ')) {
        for (past--; past > at && data[past - 1] != separator;)
            past--;
        passed--;
    }
    *count += passed;
    return past;
}

static size_t skip_spaces(struct text text, size_t at, char separator)
{
    while (at < text.len && (text.data[at] == ' ' || text.data[at] == '\t') &&
           text.data[at] != separator)
        at++;
    return at;
}

/* Sets what the cell runs up to, which is at `at`. */
static inline struct cell_span stop_at(struct text block, struct cell_span cell, size_t at,
                                       char separator)
{
    cell.next = at;
    if (at == block.len) {
        cell.stop = STOP_NO_MORE;
    } else if (block.data[at] == separator) {
        cell.stop = STOP_SEPARATOR;
        cell.next++;
    } else if (is_line_end(block.data[at])) {
        cell.stop = STOP_LINE_END;
        cell.next +=
            1 + (block.data[at] == '\r' && at + 1 < block.len && block.data[at + 1] == '\n');
    } else {
        cell.stop = STOP_STRAY_TEXT;
    }
    return cell;
}

struct cell_span walk_plain_cell(struct text block, size_t start, size_t at, char separator)
{
    size_t end = find_any(block, at, separator, '\n', '\r');
    return stop_at(block, (struct cell_span){.start = start, .end = end}, end, separator);
}

struct cell_span close_cell(struct text block, size_t start, size_t end, char separator)
{
    return stop_at(block, (struct cell_span){.is_quoted = true, .start = start, .end = end},
                   skip_spaces(block, end, separator), separator);
}

/* Whether a backslash before the byte at `at` escapes it. */
static bool is_escapable(struct text block, size_t at, const struct csv_dialect *dialect)
{
    return at < block.len && (block.data[at] == '\\' || block.data[at] == dialect->separator ||
                              is_quote_at(block, at, dialect));
}

static struct cell_span walk_quoted_cell(struct text block, size_t start,
                                         const struct csv_dialect *dialect)
{
    const char quote = block.data[start];
    bool has_escapes = false;
    for (size_t at = start + 1; (at = find_quote_or_escape(block, at, dialect)) < block.len;) {
        if (block.data[at++] != quote) {
            has_escapes = true;
            at += is_escapable(block, at, dialect);
        } else if (is_quote_at(block, at, dialect)) {
            at++;
        } else {
            struct cell_span cell = close_cell(block, start, at, dialect->separator);
            cell.has_escapes = has_escapes;
            return cell;
        }
    }
    return (struct cell_span){STOP_UNCLOSED, true, has_escapes, start, block.len, block.len};
}

/* Outside quotes, MySQL doubles each backslash and Spark none. So a cell such as `\\host\share`,
 * in which one escapes nothing, is left as it is, and so is the end of `dir\,"next"`. */
static struct cell_span walk_escaped_cell(struct text block, size_t start,
                                          const struct csv_dialect *dialect)
{
    struct cell_span cell = walk_plain_cell(block, start, start, dialect->separator);
    bool has_lone = false, has_pair = false, has_other = false;
    for (size_t at = start;
         (at = find_any((struct text){block.data, cell.end}, at, '\\', '\\', '\\')) < cell.end;) {
        at++;
        if (!is_escapable(block, at, dialect) ||
            (at == cell.end && is_quote_at(block, at + 1, dialect))) {
            has_lone = true;
            continue;
        }
        has_pair |= block.data[at] == '\\';
        has_other |= block.data[at] != '\\';
        if (at++ == cell.end)
            cell = walk_plain_cell(block, start, at, dialect->separator);
    }
    cell.has_escapes = has_other || (has_pair && !has_lone);
    return cell;
}

struct cell_span walk_cell(struct text block, size_t at, const struct csv_dialect *dialect)
{
    if (is_quote_at(block, at, dialect))
        return walk_quoted_cell(block, at, dialect);
    return dialect->has_backslashes ? walk_escaped_cell(block, at, dialect)
                                    : walk_plain_cell(block, at, at, dialect->separator);
}

char *cell_value(struct text block, struct cell_span cell, const struct csv_dialect *dialect,
                 char *out)
{
    struct text text = {block.data + cell.start + cell.is_quoted,
                        cell.end - cell.start - 2 * (size_t)cell.is_quoted};
    if (!cell.is_quoted && !cell.has_escapes)
        return mempcpy(out, text.data, text.len);
    for (size_t at = 0; at < text.len; at++) {
        if (text.data[at] == '\\')
            at += cell.has_escapes && is_escapable(text, at + 1, dialect);
        else if (cell.is_quoted && text.data[at] == block.data[cell.start])
            at += is_quote_at(text, at + 1, dialect);
        *out++ = text.data[at];
    }
    return out;
}

size_t cell_start(struct text block, size_t at, const struct csv_dialect *dialect)
{
    if (!dialect->is_spaced)
        return at;
    size_t past = at;
    while (past < block.len && block.data[past] == ' ')
        past++;
    return is_quote_at(block, past, dialect) ? past : at + (past > at);
}

static bool is_white_space(struct text row)
{
    for (size_t at = 0; at < row.len; at++)
        if (row.data[at] != ' ' && (row.data[at] < '\t' || row.data[at] > '\r'))
            return false;
    return true;
}

bool row_is_blank(struct text row, const struct csv_dialect *dialect)
{
    if (is_white_space(row))
        return true;
    for (size_t at = 0; at < row.len; at++) {
        if (at > 0)
            at = cell_start(row, at, dialect);
        size_t quote = at;
        while (quote < row.len && row.data[quote] == ' ' && dialect->separator != ' ')
            quote++;
        if (!dialect->keep_quoted_empty && is_quote_at(row, quote, dialect) &&
            is_quote_at(row, quote + 1, dialect))
            at = skip_spaces(row, quote + 2, dialect->separator);
        if (at < row.len && row.data[at] != dialect->separator)
            return false;
    }
    return true;
}

uint32_t count_line_ends(const char *data, size_t len)
{
    uint32_t count = 0;
    for (size_t at = 0; at < len; at++)
        count += data[at] == '\r' || (data[at] == '\n' && (at == 0 || data[at - 1] != '\r'));
    return count;
}

size_t count_bytes(struct text block, size_t from, size_t to, char byte)
{
    size_t count = 0;
    for (; from + 8 <= to; from += 8)
        count += count_marked(word_equal(word_at(block.data + from), byte));
    for (; from < to; from++)
        count += block.data[from] == byte;
    return count;
}
