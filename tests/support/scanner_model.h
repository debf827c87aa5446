/* What a block means, and the scanner compared with that. A difference aborts. libcsv is the model
 * for the text that it knows. For repairs and other dialects, the quick ways of splitting are
 * compared with the slowest, and a block with its parts. */
#pragma once

#include <assert.h>
#include <csv.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/quoting.h"
#include "base/util.h"
#include "formats/csv/scanner.h"

enum { MOST = 4096 };

/* What a block means. libcsv is given a byte at a time, and its state tells what the byte was. */
struct model {
    struct csv_dialect dialect;
    struct arena arena;
    struct csv_parser parser;
    struct text cells[MOST];
    struct {
        uint32_t first, line;
    } heads[MOST];
    uint32_t cell_count, rows, lines, row_line, cell_line;
    bool has_value, has_quote, has_ink; /* of the row under way */
    bool row_ends[MOST + 1];            /* by offset */
    bool malformed;
    bool has_spaced_quote;
    struct error fault;
    enum csv_hint hint;
    size_t stray; /* the offset past text that follows a closing quote, or 0 */
};

/* libcsv's states. */
enum { ROW_NOT_BEGUN, FIELD_NOT_BEGUN, FIELD_BEGUN, FIELD_MIGHT_HAVE_ENDED };

static inline void on_cell(void *bytes, size_t len, void *context)
{
    struct model *model = context;
    model->cells[model->cell_count++] = (struct text){arena_copy(&model->arena, bytes, len), len};
    model->has_value |= len > 0;
}

static inline void on_row(int line_end, void *context)
{
    (void)line_end;
    struct model *model = context;
    bool quoted_empty = model->has_quote && model->dialect.keep_quoted_empty;
    if (model->has_ink && (model->has_value || quoted_empty)) {
        model->heads[model->rows++].line = model->row_line;
        model->heads[model->rows].first = model->cell_count;
    }
    model->cell_count = model->heads[model->rows].first;
    model->has_value = model->has_quote = model->has_ink = false;
}

static inline int no_space(unsigned char byte)
{
    (void)byte;
    return 0;
}

static inline void model_feed(struct model *model, struct text block)
{
    bool spaced = false;
    for (size_t at = 0; at < block.len; at++) {
        char byte = block.data[at];
        int state = model->parser.pstate;
        if (state == FIELD_MIGHT_HAVE_ENDED && byte != model->dialect.separator &&
            !is_line_end(byte)) {
            if (byte == ' ' || byte == '\t') {
                spaced = true;
                continue;
            }
            if (byte != '"' || spaced) {
                model->stray = at + 1;
                return;
            }
        }
        spaced = false;
        model->has_spaced_quote |= byte == '"' && at && block.data[at - 1] == ' ' &&
                                   state == FIELD_BEGUN && !model->parser.quoted;
        model->row_line = state == ROW_NOT_BEGUN ? model->lines : model->row_line;
        model->cell_line = state <= FIELD_NOT_BEGUN ? model->lines : model->cell_line;
        model->has_quote |= byte == '"';
        model->has_ink |= byte != ' ' && (byte < '\t' || byte > '\r');
        csv_parse(&model->parser, &byte, 1, on_cell, on_row, model);
        bool lf_next = at + 1 < block.len && block.data[at + 1] == '\n';
        bool ends_line = byte == '\n' || (byte == '\r' && !lf_next);
        model->lines += ends_line;
        model->row_ends[at + 1] = ends_line && model->parser.pstate == ROW_NOT_BEGUN;
    }
}

static inline struct model *model_of(struct text block, struct csv_dialect dialect)
{
    assert(block.len < MOST - 1);
    struct model *model = calloc(1, sizeof *model);
    model->dialect = dialect;
    csv_init(&model->parser, CSV_STRICT_FINI);
    csv_set_delim(&model->parser, (unsigned char)dialect.separator);
    csv_set_space_func(&model->parser, no_space);
    model_feed(model, block);
    model->malformed =
        model->stray || (model->parser.pstate == FIELD_BEGUN && model->parser.quoted);
    if (!model->malformed)
        csv_fini(&model->parser, on_cell, on_row, model);
    model->heads[model->rows].line = model->lines;
    csv_free(&model->parser);
    return model;
}

static inline void model_free(struct model *model)
{
    arena_free(&model->arena);
    free(model);
}

static inline size_t count_of(struct text cell, char byte)
{
    size_t count = 0;
    for (size_t at = 0; at < cell.len; at++)
        count += cell.data[at] == byte;
    return count;
}

static inline bool must_quote(struct text cell, char separator)
{
    return count_of(cell, separator) || count_of(cell, '"') || count_of(cell, '\r') ||
           count_of(cell, '\n');
}

static inline uint64_t model_written_size(const struct model *model, char separator)
{
    uint64_t size = 0;
    for (uint32_t row = 0; row < model->rows; row++)
        for (uint32_t field = 0; field < model->dialect.fields; field++) {
            uint32_t at = model->heads[row].first + field;
            struct text cell = at < model->heads[row + 1].first ? model->cells[at] : text_of("");
            bool quoted = must_quote(cell, separator) || (!cell.len && model->dialect.fields == 1);
            size += cell.len + count_of(cell, '"') + (quoted ? 2 : 0) + 1;
        }
    return size;
}

static inline void require(bool holds, const char *what, const struct kernel *kernel,
                           struct text block)
{
    if (holds)
        return;
    fprintf(stderr, "%s, with %s, in <%.*s>\n", what, kernel->name, (int)block.len, block.data);
    abort();
}

static inline void compare_cells(const struct grid *grid, const struct model *model,
                                 struct text block)
{
    static struct cell cells[MOST];
    static uint32_t rows[MOST];
    uint32_t widest = 0;
    require(grid->rows == model->rows, "rows", grid->kernel, block);
    for (uint32_t row = 0; row < grid->rows; row++) {
        uint32_t width = model->heads[row + 1].first - model->heads[row].first;
        require(grid_width(grid, row) == width, "width", grid->kernel, block);
        widest = MAX(widest, width);
        rows[row] = row;
    }
    for (uint32_t field = 0; field <= widest; field++) {
        grid_cells(grid, field, rows, grid->rows, CELL_DAY_FIRST, cells);
        for (uint32_t row = 0; row < grid->rows; row++) {
            struct text due = field < grid_width(grid, row)
                                  ? model->cells[model->heads[row].first + field]
                                  : text_of("");
            require(text_equal(cell_text(cells[row]), due), "cell", grid->kernel, block);
            require(cells[row].flags == CELL_DAY_FIRST ||
                        (cells[row].flags == (CELL_DAY_FIRST | CELL_BARE) && !must_quote(due, ',')),
                    "flags", grid->kernel, block);
        }
    }
    for (uint32_t field = 0; grid_has_spans(grid, ',') && field < grid->dialect.fields; field++) {
        static struct cell spans[MOST];
        grid_cells(grid, field, rows, grid->rows, 0, cells);
        grid_spans(grid, field, 1, rows, grid->rows, spans);
        for (uint32_t row = 0; row < grid->rows; row++)
            require(spans[row].len == cell_written_size(cells[row], ','), "span", grid->kernel,
                    block);
    }
}

/* Returns the shape. */
static inline uint32_t compare_split(const struct kernel *kernel, struct text block,
                                     const struct model *model, uint32_t shape)
{
    struct arena arena = {0};
    struct grid grid;
    struct error err;
    uint32_t line = UINT32_MAX;
    int code = grid_split_with(kernel, &grid, &arena, block, &model->dialect, shape, &line, &err);
    require(code == (model->malformed ? EIO : 0), "verdict", kernel, block);
    require(!code || line == model->cell_line, "line of the fault", kernel, block);
    for (int round = 0; !code && round < 2; round++)
        compare_cells(&grid, model, block);
    require(!code || !model->fault.code ||
                (grid.hint == model->hint && !strcmp(err.message, model->fault.message)),
            "message", kernel, block);
    for (uint32_t row = 0; !code && !shape && row <= grid.rows; row++)
        require(grid_line(&grid, row) == model->heads[row].line, "line", kernel, block);
    for (const char *out = ",\t;"; !code && !shape && grid.shape && *out; out++)
        require(grid_written_size(&grid, *out) == model_written_size(model, *out), "size", kernel,
                block);
    arena_free(&arena);
    return code ? 0 : grid.shape;
}

/* Adds the rows of a part of `block`, as the slowest way finds them. */
static inline void model_walk(struct model *model, struct text block, size_t from, size_t to)
{
    static struct cell cells[MOST];
    struct grid grid = {.dialect = model->dialect, .source = {block.data + from, to - from}};
    uint32_t line = 0;
    model->malformed = split_irregular(&grid, &model->arena, &line, &model->fault) ||
                       check_swallowed_rows(&grid, &line, &model->fault);
    model->cell_line = count_line_ends(block.data, from) + line;
    model->hint = grid.hint;
    for (uint32_t row = 0; !model->malformed && row < grid.rows; row++) {
        for (uint32_t field = 0; field < grid_width(&grid, row); field++) {
            grid_cells(&grid, field, &row, 1, 0, cells);
            model->cells[model->cell_count++] = cell_text(cells[row]);
        }
        model->heads[model->rows++].line =
            count_line_ends(block.data, from + grid_row_start(&grid, row));
        model->heads[model->rows].first = model->cell_count;
    }
    model->heads[model->rows].line = count_line_ends(block.data, to);
}

static inline struct model *walked_model(struct text block, struct csv_dialect dialect, size_t cut)
{
    struct model *model = calloc(1, sizeof *model);
    model->dialect = dialect;
    model_walk(model, block, 0, cut);
    if (!model->malformed && cut < block.len)
        model_walk(model, block, cut, block.len);
    return model;
}

/* However little the cutter has seen, the two parts must mean what the whole does. */
static inline void compare_parts(struct text block, const struct model *whole)
{
    for (size_t len = 0, last = 0; len <= block.len; len++) {
        size_t cut = csv_whole_rows(block.data, len, &whole->dialect);
        for (unsigned rank = 1; kernel_at(rank); rank++)
            require(cut == csv_whole_rows_with(kernel_at(rank), block.data, len, &whole->dialect),
                    "the same cut", kernel_at(rank), block);
        if (cut == last)
            continue;
        struct model *parts = walked_model(block, whole->dialect, last = cut);
        require(parts->malformed == whole->malformed, "verdict on parts", kernel_at(0), block);
        if (!parts->malformed)
            compare_split(kernel_at(0), block, parts, 0);
        model_free(parts);
    }
}

static inline void compare_cuts(const struct kernel *kernel, struct text block,
                                const struct model *model)
{
    size_t due = 0;
    for (size_t len = 0; len <= block.len; len++) {
        if (len && model->row_ends[len - 1])
            due = len - 1;
        if (model->row_ends[len] && block.data[len - 1] != '\r')
            due = len;
        require(csv_whole_rows_with(kernel, block.data, len, &model->dialect) == due, "cut", kernel,
                block);
    }
}

/* Returns the shape. */
static inline uint32_t compare_kernels(struct text block, const struct model *model)
{
    uint32_t shape = compare_split(kernel_at(0), block, model, 0);
    for (unsigned rank = 0; kernel_at(rank); rank++) {
        const struct kernel *kernel = kernel_at(rank);
        require(compare_split(kernel, block, model, 0) == shape, "shape", kernel, block);
        if (shape)
            require(compare_split(kernel, block, model, shape) == shape, "reuse", kernel, block);
    }
    return shape;
}

static inline void compare_with_libcsv(struct text block, struct csv_dialect dialect,
                                       bool with_cuts)
{
    dialect.is_quoting_told = true;
    struct model *model = model_of(block, dialect);
    if (!model->malformed && !model->has_spaced_quote) {
        compare_kernels(block, model);
        for (unsigned rank = 0; with_cuts && kernel_at(rank); rank++)
            compare_cuts(kernel_at(rank), block, model);
    }
    model_free(model);
}

/* Returns the shape. */
static inline uint32_t compare(struct text block, struct csv_dialect dialect, bool with_cuts)
{
    if (dialect_quote(&dialect) == '"' && !dialect.has_backslashes && !dialect.is_spaced &&
        !dialect.trailing && !dialect.finds_comments && !*dialect.comment)
        compare_with_libcsv(block, dialect, with_cuts);
    struct model *model = walked_model(block, dialect, block.len);
    uint32_t shape = compare_kernels(block, model);
    if (with_cuts)
        compare_parts(block, model);
    model_free(model);
    return shape;
}

/* Any dialect, from sixteen bits. */
static inline struct csv_dialect dialect_of(unsigned bits)
{
    struct csv_dialect dialect = {
        .separator = ",;\t|"[bits & 3],
        .fields = 1 + (bits >> 2 & 3),
        .quote = (bits >> 4 & 7) == 1 ? '\'' : 0,
        .is_unquoted = (bits >> 4 & 7) == 2,
        .has_backslashes = (bits >> 7 & 3) == 1,
        .is_quoting_told = bits >> 9 & 1,
        .is_guarded = bits >> 10 & 1,
        .finds_comments = (bits >> 11 & 3) == 1,
        .comment = {(bits >> 11 & 3) == 2 ? '#' : 0},
        .is_spaced = (bits >> 13 & 7) == 1 || (bits >> 13 & 7) == 3,
        .trailing = (bits >> 13 & 7) == 2 || (bits >> 13 & 7) == 3,
    };
    dialect.keep_quoted_empty = dialect.fields == 1;
    return dialect;
}
