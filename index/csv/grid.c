/* Splitting a block, and deciding whether it is regular.
 *
 * A new block takes two passes of a kernel: a survey that checks its quotes and counts its fields,
 * and one that marks where they end. A shape holds all that the survey found, the number of rows
 * included, so a known block takes only the second. */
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

/* Gives the grid this shape, unless the number of fields belies it. */
static int split_as(struct grid *grid, struct arena *arena, uint32_t shape, struct error *err)
{
    uint32_t rows = shape >> SHAPE_ROWS_SHIFT;
    uint64_t count = (uint64_t)rows * grid->dialect.fields;
    if (count == 0 || count > grid->len)
        return 0;
    uint32_t *ends = ends_new(arena, count);
    if (!ends)
        return fail_memory(err);
    if (!grid->kernel->mark(grid->text, grid->len, grid->dialect.separator, shape, ends, count))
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
    const uint32_t *before = grid->ends + (size_t)row * grid->dialect.fields - 1;
    uint32_t end = before[grid->dialect.fields];
    uint32_t start = past_lf(grid->text, *before + 1, end);
    return (struct text){grid->text + start, end - start};
}

/* Spares most rows the exact test. An empty field takes three bytes at most: `"",`. */
static inline bool may_be_blank(struct text row, uint32_t fields)
{
    if ((uint8_t)row.data[0] <= ' ')
        return true;
    return row.len < 3 * (size_t)fields;
}

/* There are as many line ends as rows, so if each row stops at one, none is within a row. */
static bool rows_are_regular(const struct grid *grid)
{
    for (uint32_t row = 0; row < grid->rows; row++) {
        struct text text = row_text(grid, row);
        if (!is_line_end(text.data[text.len]))
            return false;
        if (may_be_blank(text, grid->dialect.fields) && row_is_blank(text, &grid->dialect))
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
        survey.fields != (uint64_t)survey.rows * grid->dialect.fields)
        return 0;
    if (split_as(grid, arena, SHAPE_REGULAR | survey.shape | survey.rows << SHAPE_ROWS_SHIFT, err))
        return err->code;
    if (!rows_are_regular(grid))
        grid->shape = 0;
    grid->lines = survey.lines;
    grid->size_with_commas = survey.written_size;
    return 0;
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

uint64_t grid_written_size(const struct grid *grid, char separator)
{
    uint64_t size = grid->size_with_commas;
    if (separator != ',')
        size = grid->kernel->survey(grid->text, grid->len, grid->dialect.separator, separator)
                   .written_size;
    if (grid->dialect.fields == 1 && grid->dialect.keep_quoted_empty)
        for (uint32_t row = 0; row < grid->rows; row++)
            size += text_equal(row_text(grid, row), text_of("\"\"")) ? 2 : 0;
    return size;
}
