#include "index/layout.h"

#include "base/limits.h"
#include "base/util.h"
#include "index/cutter.h"

bool heading_is_label(struct text heading, struct text *column)
{
    heading = text_trim(heading);
    if (!text_ends_with(heading, "@label"))
        return false;
    *column = text_trim((struct text){heading.data, heading.len - strlen("@label")});
    return true;
}

/* The length of the first row, with its line end. */
static size_t first_row(const char *data, size_t len)
{
    bool quoted = false, may_open = true;
    for (size_t at = 0; at < len; at++) {
        char byte = data[at];
        if (byte == '"' && (quoted || may_open))
            quoted = !quoted, may_open = true;
        else if (!quoted && (byte == '\n' || byte == '\r'))
            return at + 1 + (byte == '\r' && at + 1 < len && data[at + 1] == '\n');
        else if (!quoted)
            may_open = byte == ',';
    }
    return len;
}

static int take_headings(const struct grid *grid, struct arena *arena, struct layout *layout,
                         struct error *err)
{
    uint32_t fields = grid_width(grid, 0), row = 0, data_columns = 0;
    if (fields > MAX_COLUMNS)
        return fail(err, E2BIG, "the table has more than %d columns", MAX_COLUMNS);
    layout->headings = ARENA_NEW(arena, const char *, fields);
    if (!layout->headings)
        return fail_memory(err);
    for (uint32_t field = 0; field < fields; field++) {
        struct cell cell;
        struct text column;
        grid_cells(grid, field, &row, 1, 0, &cell);
        layout->headings[field] = arena_copy(arena, cell.text, cell.len);
        if (!layout->headings[field])
            return fail_memory(err);
        data_columns += !heading_is_label(cell_text(cell), &column);
    }
    layout->form.dialect.fields = fields;
    layout->form.dialect.keep_quoted_empty = data_columns == 1;
    return 0;
}

/* Passes blank rows, and takes the first other one for the header. */
static int find_header(struct piece *piece, struct arena *scratch, struct arena *arena,
                       struct layout *layout, struct error *err)
{
    struct form *form = &layout->form;
    size_t at =
        piece->offset == 0 && piece->len >= 3 && !memcmp(piece->data, "\xEF\xBB\xBF", 3) ? 3 : 0;
    int rc = piece_check_text(piece, NULL, err);
    while (!rc && at < piece->len && !form->dialect.fields) {
        size_t len = first_row(piece->data + at, piece->len - at);
        form->head_checksum = form->head_checksum * 31 + block_checksum(piece->data + at, len);
        struct grid grid;
        uint32_t line;
        rc = grid_split(&grid, scratch, piece->data + at, len, &form->dialect, 0, &line, err);
        if (rc)
            return rc;
        at += len;
        form->lines_before_rows += grid_line(&grid, grid.rows);
        if (grid.rows)
            rc = take_headings(&grid, arena, layout, err);
    }
    form->rows_start = piece->offset + at;
    return rc;
}

int layout_detect(const struct input *input, uint64_t size, struct arena *arena,
                  struct layout *layout, struct error *err)
{
    memset(layout, 0, sizeof *layout);
    layout->form.dialect.separator = ',';
    struct cutter cutter = {.input = input, .dialect = &layout->form.dialect, .end = size};
    struct arena scratch = {0};
    int rc = 0;
    while (!rc && !layout->form.dialect.fields && !cutter_is_done(&cutter)) {
        struct piece piece;
        arena_reset(&scratch);
        rc = cutter_next(&cutter, &scratch, &piece, err);
        if (!rc)
            rc = find_header(&piece, &scratch, arena, layout, err);
    }
    arena_free(&scratch);
    return rc;
}
