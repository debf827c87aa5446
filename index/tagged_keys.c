#include "index/tagged_keys.h"

#include <jansson.h>

#include "base/limits.h"
#include "base/util.h"

/* The string that `at` opens, with its quotes; or all the rest, if it is never closed. */
static struct text string_at(const char *at, const char *end)
{
    const char *close = at + 1;
    while (close < end && *close != '"')
        close += 1 + (*close == '\\');
    return (struct text){at, (size_t)(MIN(close + 1, end) - at)};
}

static void add_key(struct buf *path, struct text quoted)
{
    buf_add_char(path, '.');
    if (!memchr(quoted.data, '\\', quoted.len)) {
        buf_add(path, quoted.data + 1, quoted.len - 2);
        return;
    }
    json_t *key = json_loadb(quoted.data, quoted.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    if (key)
        buf_add(path, json_string_value(key), json_string_length(key));
    else
        buf_add(path, quoted.data + 1, quoted.len - 2);
    json_decref(key);
}

/* `path` has the column's heading. */
static bool has_tagged_key(const struct tag *tag, struct text cell, struct buf *path)
{
    size_t outer[MAX_NESTING + 1] = {path->len};
    size_t depth = 0;
    for (const char *at = cell.data, *end = at + cell.len; at < end; at++) {
        if (*at == '{' && ++depth <= MAX_NESTING)
            outer[depth] = path->len;
        else if (*at == '}' && depth && depth-- <= MAX_NESTING)
            path->len = outer[depth + 1];
        if (*at != '"')
            continue;
        const struct text string = string_at(at, end);
        at += string.len - 1;
        if (at + 1 == end || at[1] != ':')
            continue;
        path->len = outer[MIN(depth, MAX_NESTING)];
        add_key(path, string);
        if (tag_covers(tag, (struct text){path->data, path->len}, true))
            return true;
    }
    return false;
}

static bool is_compound(struct cell cell)
{
    return cell.len && (*cell.text == '[' || *cell.text == '{');
}

static bool has_compound(const struct batch *batch, const struct cell *cells)
{
    for (uint32_t i = 0; i < batch->count; i++)
        if (is_compound(cells[batch->rows[i]]))
            return true;
    return false;
}

static int check_column(const struct raw_block *block, uint32_t field, const struct cell *cells,
                        const struct tag *tag, uint32_t *fault_line, struct error *err)
{
    const struct text heading = text_of(block->table->layout->headings[field]);
    const struct batch *batch = &block->batch;
    struct buf path = {0};
    int rc = 0;
    if (tag_covers(tag, heading, true))
        return 0;
    buf_add(&path, heading.data, heading.len);
    for (const uint32_t *row = batch->rows; !rc && row < batch->rows + batch->count; row++) {
        const struct text cell = cell_text(cells[*row]);
        if (path.failed || !is_compound(cells[*row]))
            continue;
        path.len = heading.len;
        if (!has_tagged_key(tag, cell, &path))
            continue;
        *fault_line = grid_line(&block->grid, *row);
        rc = fail(err, EIO,
                  "a key within an array or a map is for the tag '%s', which cannot hide a part of "
                  "a cell; add that cell's column to the tag",
                  text_shown(text_of(tag->rule.name)).string);
    }
    rc = rc ? rc : buf_check(&path, err);
    buf_free(&path);
    return rc;
}

int tagged_keys_check(const struct raw_block *block, struct text text, uint32_t *fault_line,
                      struct error *err)
{
    const struct raw_table *table = block->table;
    const struct batch *batch = &block->batch;
    if (!table->tag_count || !table->layout->form.is_exact ||
        !memmem(text.data, text.len, "\":", 2))
        return 0;
    struct cell *cells = arena_alloc(batch->arena, batch->size * sizeof *cells);
    int rc = cells ? 0 : fail_memory(err);
    for (uint32_t field = 0; !rc && field < table->fields; field++) {
        if (table->sources.fields[field].is_unlisted)
            continue;
        raw_cells(block, field, batch->rows, batch->count, cells);
        if (!has_compound(batch, cells))
            continue;
        for (size_t i = 0; !rc && i < table->tag_count; i++)
            rc = check_column(block, field, cells, &table->tags[i], fault_line, err);
    }
    return rc;
}
