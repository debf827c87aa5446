/* Splitting a block, and deciding whether it is regular.
 *
 * A new block takes two passes of a kernel: a survey that checks its quotes and counts its fields,
 * and one that marks where they end. A shape holds all that the survey found, the number of rows
 * included, so a known block takes only the second. One that is not regular is rewritten first,
 * each time. */
#include "formats/csv/scanner.h"

enum { LARGEST_BLOCK = 1 << 30, MOST_REGULAR_ROWS = UINT32_MAX >> SHAPE_ROWS_SHIFT };

/* Room for `count` field ends and MARK_SLACK, with ends[-1] set. NULL if memory is out. */
static uint32_t *ends_new(struct arena *arena, size_t count)
{
    uint32_t *ends = arena_alloc(arena, (1 + count + MARK_SLACK) * sizeof *ends);
    if (!ends)
        return NULL;
    ends[0] = UINT32_MAX;
    return ends + 1;
}

/* A CR ends a field anyway, so to a kernel it is no separator at all. A rewritten block has no
 * escapes or comments left. */
static struct syntax text_syntax(const struct grid *grid)
{
    if (grid->dialect.is_lines)
        return (struct syntax){.separator = '\r'};
    struct syntax syntax = dialect_syntax(&grid->dialect);
    return grid->heads ? (struct syntax){.separator = syntax.separator, .quote = syntax.quote}
                       : syntax;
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
    if (!grid->kernel->mark(grid->text, grid->len, text_syntax(grid), shape, ends, count))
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
        struct text text = grid_row_text(grid, row);
        if (!is_line_end(text.data[text.len]) || !trailing_fields_are_empty(grid, row))
            return false;
        if (may_be_blank(text, grid_stride(grid)) && row_is_blank(text, &grid->dialect))
            return false;
    }
    return true;
}

static int split_surveyed(struct grid *grid, struct arena *arena, struct survey survey,
                          struct error *err)
{
    if (!survey.is_simple || survey.rows > MOST_REGULAR_ROWS ||
        survey.fields != (uint64_t)survey.rows * grid_stride(grid))
        return 0;
    grid->size_with_commas = survey.written_size;
    uint32_t shape = SHAPE_REGULAR | survey.shape | (grid->heads ? SHAPE_REWRITTEN : 0);
    return split_as(grid, arena, shape | survey.rows << SHAPE_ROWS_SHIFT, err);
}

/* Forgets what an attempt to split the block has left. */
static void start_again(struct grid *grid)
{
    *grid = (struct grid){.dialect = grid->dialect,
                          .kernel = grid->kernel,
                          .source = grid->source,
                          .text = grid->source.data,
                          .len = (uint32_t)grid->source.len,
                          .lines = grid->lines};
}

static int split_known(struct grid *grid, struct arena *arena, uint32_t shape, uint32_t *fault_line,
                       struct error *err)
{
    if (!(shape & SHAPE_REWRITTEN))
        return split_as(grid, arena, shape, err);
    int code = rewrite_block(grid, arena, fault_line, err);
    bool agrees = grid->heads && grid->rows == shape >> SHAPE_ROWS_SHIFT;
    return code || !agrees ? code : split_as(grid, arena, shape, err);
}

/* Takes the quickest way that the block allows. Sets whether a cell may hold a line end. */
static int split_new(struct grid *grid, struct arena *arena, bool *encloses_lines,
                     uint32_t *fault_line, struct error *err)
{
    struct survey survey = grid->kernel->survey(grid->text, grid->len, text_syntax(grid), ',');
    grid->lines = survey.lines;
    if (grid->dialect.fields && grid->len && is_line_end(grid->text[grid->len - 1])) {
        int code = split_surveyed(grid, arena, survey, err);
        *encloses_lines = survey.lines > survey.rows;
        if (code || (grid->shape && rows_are_regular(grid)))
            return code;
        start_again(grid);
        if ((code = rewrite_block(grid, arena, fault_line, err)))
            return code;
    }
    if (grid->heads) {
        survey = grid->kernel->survey(grid->text, grid->len, text_syntax(grid), ',');
        int code = split_surveyed(grid, arena, survey, err);
        *encloses_lines = survey.lines > survey.rows;
        if (code || grid->shape)
            return code;
    }
    start_again(grid);
    *encloses_lines = true;
    return split_irregular(grid, arena, fault_line, err);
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
    uint32_t rows = grid->kernel->survey(grid->text, grid->len, text_syntax(grid), ',').lines;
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
        .source = block,
        .text = block.data,
        .len = (uint32_t)block.len,
    };
    if (dialect->separator == '"' || (dialect->quote && dialect->separator == dialect->quote) ||
        is_line_end(dialect->separator))
        return fail(err, EINVAL, "a quote or a line end cannot be the separator");
    if (block.len > LARGEST_BLOCK)
        return fail(err, E2BIG, "a block of rows is larger than 1 GiB");
    if (dialect->is_lines && block.len)
        return split_lines(grid, arena, shape, err);
    uint32_t unwanted;
    fault_line = fault_line ? fault_line : &unwanted;
    int code = shape ? split_known(grid, arena, shape, fault_line, err) : 0;
    if (code || grid->shape)
        return code;
    bool encloses_lines;
    start_again(grid);
    code = split_new(grid, arena, &encloses_lines, fault_line, err);
    return code || !encloses_lines ? code : check_swallowed_rows(grid, fault_line, err);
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
    return grid->heads ? grid->heads[row + 1].first - grid->heads[row].first : grid->dialect.fields;
}

size_t grid_row_start(const struct grid *grid, uint32_t row)
{
    return grid->heads ? grid->heads[row].start
                       : (size_t)(grid_row_text(grid, row).data - grid->text);
}

uint32_t grid_line(const struct grid *grid, uint32_t row)
{
    if (row == grid->rows)
        return grid->lines;
    if (grid->lines == grid->rows && !grid->heads)
        return row;
    return count_line_ends(grid->source.data, grid_row_start(grid, row));
}

static uint64_t lines_written_size(const struct grid *grid)
{
    uint64_t size = grid->rows;
    for (uint32_t row = 0; row < grid->rows; row++)
        size += grid_row_text(grid, row).len;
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

static bool starts_with_quoted_empty(struct text row, const struct csv_dialect *dialect)
{
    return is_quote_at(row, 0, dialect) && is_quote_at(row, 1, dialect) &&
           !is_quote_at(row, 2, dialect);
}

uint64_t grid_written_size(const struct grid *grid, char separator)
{
    if (grid->dialect.is_lines)
        return lines_written_size(grid);
    uint64_t size = grid->size_with_commas;
    if (separator != ',')
        size =
            grid->kernel->survey(grid->text, grid->len, text_syntax(grid), separator).written_size;
    if (grid->dialect.fields == 1 && grid->dialect.keep_quoted_empty)
        for (uint32_t row = 0; row < grid->rows; row++)
            size += starts_with_quoted_empty(grid_row_text(grid, row), &grid->dialect) ? 2 : 0;
    if (grid->dialect.is_spaced)
        size -= spaces_after_separators(grid);
    return size - (uint64_t)grid->rows * grid->dialect.trailing;
}
