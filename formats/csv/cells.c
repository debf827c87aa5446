/* Taking one column out of a grid, with a loop for each way in which a block may be quoted. */
#include "base/word.h"
#include "formats/csv/scanner.h"

#define INLINE static inline __attribute__((always_inline))

/* What may lie between the end of one field and the start of the next. */
enum lead { NO_LEAD, LEAD_LF, LEAD_SPACE };
enum quotes { NO_QUOTES, ALL_QUOTED, SOME_QUOTED, SOME_DOUBLED };

struct cells_request {
    const struct grid *grid;
    uint32_t field;
    const uint32_t *rows;
    uint32_t count;
    uint32_t unquoted_flags, quoted_flags;
    struct cell *cells;
};

/* The lowest bit from word_has() is in the first byte that matches. */
INLINE bool holds_quote(struct cell cell, char quote)
{
    if (cell.len > 32)
        return memchr(cell.text, quote, cell.len);
    for (uint32_t at = 0; at < cell.len; at += 8) {
        uint64_t quotes = word_has(word_at(cell.text + at), quote);
        if (quotes)
            return at + (uint32_t)__builtin_ctzll(quotes) / 8 < cell.len;
    }
    return false;
}

/* The block is not changed, and each cell has its own room, so this may be done again and again. */
static struct cell undouble(const struct grid *grid, struct cell cell)
{
    char *const start = grid->undoubled + (cell.text - grid->text), *out = start;
    for (uint32_t at = 0; at < cell.len;) {
        const char *quote = memchr(cell.text + at, dialect_quote(&grid->dialect), cell.len - at);
        uint32_t run = quote ? (uint32_t)(quote - cell.text) + 1 - at : cell.len - at;
        out = mempcpy(out, cell.text + at, run);
        at += run + 1;
    }
    return (struct cell){start, (uint32_t)(out - start), cell.flags & ~(uint32_t)CELL_BARE};
}

/* The tests of length keep cells within the block even if the shape was that of other bytes. */
INLINE void take_as(struct cells_request request, enum quotes quotes, enum lead lead)
{
    const char *text = request.grid->text;
    const uint32_t *before = request.grid->ends + request.field - 1;
    size_t width = grid_stride(request.grid);
    const char quote = dialect_quote(&request.grid->dialect);
    for (uint32_t i = 0; i < request.count; i++) {
        size_t row = request.rows[i];
        uint32_t start = before[row * width] + 1, end = before[row * width + 1];
        if (lead == LEAD_LF)
            start = past_lf(text, start, end);
        if (lead == LEAD_SPACE)
            start += (text[start] == ' ') & (start < end);
        struct cell cell = {text + start, end - start, request.unquoted_flags};
        bool quoted = quotes == ALL_QUOTED || (quotes != NO_QUOTES && *cell.text == quote);
        if (__builtin_expect(quoted, quotes == ALL_QUOTED) && __builtin_expect(cell.len >= 2, 1)) {
            cell = (struct cell){cell.text + 1, cell.len - 2, request.quoted_flags};
            if (quotes == SOME_DOUBLED && holds_quote(cell, quote))
                cell = undouble(request.grid, cell);
        }
        request.cells[row] = cell;
    }
}

INLINE void take_by_shape(struct cells_request request, enum lead lead)
{
    uint32_t shape = request.grid->shape;
    if (!(shape & SHAPE_QUOTES))
        take_as(request, NO_QUOTES, lead);
    else if (shape & SHAPE_DOUBLED)
        take_as(request, SOME_DOUBLED, lead);
    else if (shape & SHAPE_ALL_QUOTED)
        take_as(request, ALL_QUOTED, lead);
    else
        take_as(request, SOME_QUOTED, lead);
}

static void take_one_by_one(struct cells_request request)
{
    const struct grid *grid = request.grid;
    for (uint32_t i = 0; i < request.count; i++) {
        uint32_t row = request.rows[i];
        struct cell cell = {EMPTY_CELL.text, 0, request.unquoted_flags | CELL_BARE};
        if (!grid->shape && request.field < grid_width(grid, row)) {
            const uint32_t *end = grid->ends + grid->heads[row].first + request.field;
            uint32_t start = end[-1] + 1;
            cell = (struct cell){grid->text + start, *end - start, request.unquoted_flags};
        }
        request.cells[row] = cell;
    }
}

void grid_cells(const struct grid *grid, uint32_t field, const uint32_t *rows, uint32_t count,
                uint32_t flags, struct cell *cells)
{
    struct cells_request request = {grid, field, rows, count, flags, flags, cells};
    if (!grid->shape || field >= grid->dialect.fields) {
        take_one_by_one(request);
        return;
    }
    if (!grid->dialect.is_lines && (grid->dialect.separator == ',' || !(grid->shape & SHAPE_COMMA)))
        request.unquoted_flags |= CELL_BARE;
    if (!(grid->shape & (SHAPE_COMMA | SHAPE_ENCLOSED)))
        request.quoted_flags |= CELL_BARE;
    if (grid->shape & SHAPE_LOOSE)
        request.unquoted_flags = request.quoted_flags = flags;
    if (field == 0 && (grid->shape & SHAPE_CR))
        take_by_shape(request, LEAD_LF);
    else if (field > 0 && grid->dialect.is_spaced)
        take_by_shape(request, LEAD_SPACE);
    else
        take_by_shape(request, NO_LEAD);
}

INLINE uint32_t sift_as(const struct grid *grid, uint32_t field, uint32_t width,
                        const struct starts *starts, bool has_leads, uint32_t *rows)
{
    const char *text = grid->text;
    const uint32_t *before = grid->ends + field - 1;
    const size_t stride = grid_stride(grid);
    const char quote = dialect_quote(&grid->dialect);
    uint32_t count = 0;
    for (uint32_t row = 0, end = grid->rows; row < end; row++, before += stride) {
        uint32_t found = 0;
        for (uint32_t i = 0; i < width; i++) {
            uint32_t start = before[i] + 1;
            if (has_leads) {
                start += (text[start] == '\n' || text[start] == ' ') & (start < before[i + 1]);
                start += text[start] == quote;
            }
            found |= starts->seconds[(uint8_t)text[start]] >> (text[start + 1] & 31);
        }
        rows[count] = row;
        count += found & 1;
    }
    return count;
}

uint32_t grid_sift(const struct grid *grid, uint32_t field, uint32_t width,
                   const struct starts *starts, uint32_t *rows)
{
    if ((grid->shape & SHAPE_QUOTES) || grid->dialect.is_spaced ||
        (field == 0 && (grid->shape & SHAPE_CR)))
        return sift_as(grid, field, width, starts, true, rows);
    return width == 1 ? sift_as(grid, field, 1, starts, false, rows)
                      : sift_as(grid, field, width, starts, false, rows);
}

/* Blocks are surveyed for writing with commas, so SHAPE_TERSE speaks only of those. */
bool grid_has_spans(const struct grid *grid, char separator)
{
    const struct csv_dialect *dialect = &grid->dialect;
    if (!grid->shape || dialect->separator != separator || dialect->is_spaced || dialect->is_lines)
        return false;
    if (grid->shape & SHAPE_LOOSE)
        return false;
    return !(grid->shape & SHAPE_QUOTES) ||
           (separator == ',' && dialect_quote(dialect) == '"' && (grid->shape & SHAPE_TERSE));
}

void grid_spans(const struct grid *grid, uint32_t field, uint32_t width, const uint32_t *rows,
                uint32_t count, struct cell *cells)
{
    const size_t stride = grid_stride(grid);
    const bool may_follow_cr = field == 0 && (grid->shape & SHAPE_CR);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t *before = grid->ends + rows[i] * stride + field - 1;
        uint32_t start = before[0] + 1, end = before[width];
        if (may_follow_cr)
            start = past_lf(grid->text, start, end);
        cells[rows[i]] = (struct cell){grid->text + start, end - start, CELL_SPAN};
    }
}
