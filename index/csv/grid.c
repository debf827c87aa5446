/* Splitting a block, and deciding whether it is regular.
 *
 * A new block takes two passes of a kernel: a survey that checks its quotes and counts its fields,
 * and one that marks where they end. A shape holds all that the survey found, the number of rows
 * included, so a known block takes only the second. */
#include "base/quoting.h"
#include "index/csv/scanner.h"

enum { LARGEST_BLOCK = 1 << 30, MOST_REGULAR_ROWS = UINT32_MAX >> SHAPE_ROWS_SHIFT };

uint32_t *ends_new(struct arena *arena, size_t count)
{
    uint32_t *ends = arena_alloc(arena, (1 + count + MARK_SLACK) * sizeof *ends);
    if (!ends)
        return NULL;
    ends[0] = UINT32_MAX;
    return ends + 1;
}

/* A CR ends a field anyway, so to a kernel it is no separator at all. */
static char kernel_separator(const struct grid *grid)
{
    return (char)(grid->dialect.is_lines ? '\r' : grid->dialect.separator);
}

/* Gives the grid this shape, unless the number of fields belies it. */
static int split_as(struct grid *grid, struct arena *arena, uint32_t shape, struct error *err)
{
    uint32_t rows = shape >> SHAPE_ROWS_SHIFT;
    uint64_t count = (uint64_t)rows * grid_stride(grid);
    if (count == 0 || count > grid->len)
        return 0;
    uint32_t *ends = ends_new(arena, count);
    if (!ends)
        return fail_memory(err);
    if (!grid->kernel->mark(grid->text, grid->len, kernel_separator(grid), shape, ends, count))
        return 0;
    if (shape & SHAPE_DOUBLED) {
        grid->undoubled = arena_alloc(arena, grid->len);
        if (!grid->undoubled)
            return fail_memory(err);
    }
    grid->ends = ends;
    grid->rows = rows;
    grid->shape = shape;
    return 0;
}

/* A row of a regular grid, without its line end. */
static inline struct text row_text(const struct grid *grid, uint32_t row)
{
    const uint32_t *before = grid->ends + row * grid_stride(grid) - 1;
    uint32_t end = before[grid_stride(grid)];
    uint32_t start = past_lf(grid->text, *before + 1, end);
    return (struct text){grid->text + start, end - start};
}

/* Spares most rows the exact test. An empty field takes three bytes at most: `"",`. */
static inline bool may_be_blank(struct text row, size_t fields)
{
    if ((uint8_t)row.data[0] <= ' ')
        return true;
    return row.len < 3 * fields;
}

static bool trailing_fields_are_empty(const struct grid *grid, uint32_t row)
{
    const uint32_t *end = grid->ends + row * grid_stride(grid) + grid->dialect.fields;
    for (uint32_t left = grid->dialect.trailing; left > 0; left--, end++) {
        uint32_t start = end[-1] + 1;
        if (start + (grid->dialect.is_spaced && grid->text[start] == ' ') != *end)
            return false;
    }
    return true;
}

/* There are as many line ends as rows, so if each row stops at one, none is within a row. */
static bool rows_are_regular(const struct grid *grid)
{
    for (uint32_t row = 0; row < grid->rows; row++) {
        struct text text = row_text(grid, row);
        if (!is_line_end(text.data[text.len]) || !trailing_fields_are_empty(grid, row))
            return false;
        if (may_be_blank(text, grid_stride(grid)) && row_is_blank(text, &grid->dialect))
            return false;
    }
    return true;
}

static int split_if_regular(struct grid *grid, struct arena *arena, struct error *err)
{
    if (grid->dialect.fields == 0 || grid->len == 0 || !is_line_end(grid->text[grid->len - 1]))
        return 0;
    struct survey survey =
        grid->kernel->survey(grid->text, grid->len, grid->dialect.separator, ',');
    if (!survey.strict || survey.rows > MOST_REGULAR_ROWS ||
        survey.fields != (uint64_t)survey.rows * grid_stride(grid))
        return 0;
    if (split_as(grid, arena, SHAPE_REGULAR | survey.shape | survey.rows << SHAPE_ROWS_SHIFT, err))
        return err->code;
    if (!rows_are_regular(grid))
        grid->shape = 0;
    grid->lines = survey.lines;
    grid->size_with_commas = survey.written_size;
    return 0;
}

/* A last line with no line end gets one, in a copy. */
static int split_lines(struct grid *grid, struct arena *arena, uint32_t shape, struct error *err)
{
    bool is_open = !is_line_end(grid->text[grid->len - 1]);
    if (is_open) {
        char *copy = arena_copy(arena, grid->text, grid->len);
        if (!copy)
            return fail_memory(err);
        copy[grid->len++] = '\n';
        grid->text = copy;
    }
    int code = shape ? split_as(grid, arena, shape, err) : 0;
    if (code || grid->shape)
        return code;
    uint32_t rows = grid->kernel->survey(grid->text, grid->len, kernel_separator(grid), ',').lines;
    if (rows > MOST_REGULAR_ROWS)
        return fail(err, E2BIG, "a block has too many lines");
    grid->lines = rows - is_open;
    shape = SHAPE_REGULAR | (memchr(grid->text, '\r', grid->len) ? SHAPE_CR : 0);
    return split_as(grid, arena, shape | rows << SHAPE_ROWS_SHIFT, err);
}

int grid_split_with(const struct kernel *kernel, struct grid *grid, struct arena *arena,
                    struct text block, const struct csv_dialect *dialect, uint32_t shape,
                    uint32_t *fault_line, struct error *err)
{
    *grid = (struct grid){
        .dialect = *dialect,
        .kernel = kernel,
        .text = block.data,
        .len = (uint32_t)block.len,
    };
    if (dialect->separator == '"' || is_line_end(dialect->separator))
        return fail(err, EINVAL, "a quote or a line end cannot be the separator");
    if (block.len > LARGEST_BLOCK)
        return fail(err, E2BIG, "a block of rows is larger than 1 GiB");
    if (dialect->is_lines && block.len)
        return split_lines(grid, arena, shape, err);
    int code = shape ? split_as(grid, arena, shape, err) : 0;
    if (!code && !grid->shape)
        code = split_if_regular(grid, arena, err);
    if (!code && !grid->shape)
        code = split_irregular(grid, arena, fault_line, err);
    return code;
}

int grid_split(struct grid *grid, struct arena *arena, const char *data, size_t len,
               const struct csv_dialect *dialect, uint32_t shape, uint32_t *fault_line,
               struct error *err)
{
    return grid_split_with(kernel_at(0), grid, arena, (struct text){data, len}, dialect, shape,
                           fault_line, err);
}

uint32_t grid_width(const struct grid *grid, uint32_t row)
{
    return grid->shape ? grid->dialect.fields : grid->heads[row + 1].first - grid->heads[row].first;
}

uint32_t grid_line(const struct grid *grid, uint32_t row)
{
    if (row == grid->rows)
        return grid->lines;
    if (!grid->shape)
        return grid->heads[row].line;
    if (grid->lines == grid->rows)
        return row;
    return count_line_ends(grid->text, (size_t)(row_text(grid, row).data - grid->text));
}

static uint64_t lines_written_size(const struct grid *grid, char separator)
{
    uint64_t size = grid->rows;
    for (uint32_t row = 0; row < grid->rows; row++) {
        struct text line = row_text(grid, row);
        struct cell cell = {line.data, (uint32_t)line.len, 0};
        size += separator == '\n' ? line.len : line.len ? cell_written_size(cell, separator) : 2;
    }
    return size;
}

static uint64_t spaces_after_separators(const struct grid *grid)
{
    uint64_t count = 0;
    for (size_t i = 0; i + 1 < grid->rows * grid_stride(grid); i++) {
        const char *end = grid->text + grid->ends[i];
        count += end[0] == grid->dialect.separator && end[1] == ' ';
    }
    return count;
}

static bool starts_with_quoted_empty(struct text row)
{
    return row.len >= 2 && !memcmp(row.data, "\"\"", 2) && row.data[2] != '"';
}

uint64_t grid_written_size(const struct grid *grid, char separator)
{
    if (grid->dialect.is_lines)
        return lines_written_size(grid, separator);
    uint64_t size = grid->size_with_commas;
    if (separator != ',')
        size = grid->kernel->survey(grid->text, grid->len, grid->dialect.separator, separator)
                   .written_size;
    if (grid->dialect.fields == 1 && grid->dialect.keep_quoted_empty)
        for (uint32_t row = 0; row < grid->rows; row++)
            size += starts_with_quoted_empty(row_text(grid, row)) ? 2 : 0;
    if (grid->dialect.is_spaced)
        size -= spaces_after_separators(grid);
    return size - (uint64_t)grid->rows * grid->dialect.trailing;
}
