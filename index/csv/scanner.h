/* What the files of the scanner share, and what its tests need to try each kernel. */
#pragma once

#include "index/csv/grid.h"
#include "index/csv/kernel.h"

struct row_head {
    uint32_t first; /* the place of its first field in `ends` */
    uint32_t line;
};

/* What a cell runs up to. */
enum cell_stop { STOP_SEPARATOR, STOP_LINE_END, STOP_NO_MORE, STOP_UNCLOSED, STOP_STRAY_TEXT };

struct cell_span {
    enum cell_stop stop;
    size_t end;  /* past the cell and its closing quote */
    size_t next; /* past its separator or line end; at the text, if that is stray */
};

/* The exact reading of the cell that begins at `at`, however its quotes are placed. */
struct cell_span walk_cell(struct text block, size_t at, char separator);
/* Where a cell begins, given the offset past the separator before it. */
size_t cell_start(struct text block, size_t at, const struct csv_dialect *dialect);
/* Whether a well-formed row, without its line end, is one to skip. */
bool row_is_blank(struct text row, const struct csv_dialect *dialect);
uint32_t count_line_ends(const char *data, size_t len);

/* Room for `count` field ends and MARK_SLACK, with ends[-1] set. NULL if memory is out. */
uint32_t *ends_new(struct arena *arena, size_t count);
/* Splits `grid->text` with libcsv. */
int split_irregular(struct grid *grid, struct arena *arena, uint32_t *fault_line,
                    struct error *err);

size_t csv_whole_rows_with(const struct kernel *kernel, const char *data, size_t len,
                           const struct csv_dialect *dialect);
int grid_split_with(const struct kernel *kernel, struct grid *grid, struct arena *arena,
                    struct text block, const struct csv_dialect *dialect, uint32_t shape,
                    uint32_t *fault_line, struct error *err);

static inline bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* How many entries of `ends` each row of a regular grid has. */
static inline size_t grid_stride(const struct grid *grid)
{
    return (size_t)grid->dialect.fields + grid->dialect.trailing;
}

/* Where a row of a regular grid begins, given the span from the end before it to an end within it.
 * The first is at the CR of a CRLF, so an LF may be left to pass. */
static inline uint32_t past_lf(const char *text, uint32_t start, uint32_t end)
{
    return start + ((text[start] == '\n') & (start < end));
}
