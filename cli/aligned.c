#include "cli/aligned.h"

#include <inttypes.h>
#include <stdio.h>
#include <utf8proc.h>

#include "base/util.h"
#include "policy/audit_line.h"

#define ELLIPSIS "\xE2\x80\xA6"

/* Gives its width. */
static size_t add_safe_point(struct buf *safe, uint32_t point)
{
    const size_t start = safe->len;
    char bytes[4];
    if (point >= UTF8_STRAY) {
        buf_printf(safe, "\\x%02X", point - UTF8_STRAY);
    } else if (point == '\n' || point == '\r' || point == '\t') {
        buf_printf(safe, "\\%c", point == '\n' ? 'n' : point == '\r' ? 'r' : 't');
    } else if (audit_is_unprintable(point)) {
        buf_printf(safe, "\\u%04x", point);
    } else {
        buf_add(safe, bytes, utf8_put(bytes, point));
        return (size_t)utf8proc_charwidth((int32_t)point);
    }
    return safe->len - start;
}

size_t add_safe_text(struct buf *safe, struct text text, size_t room)
{
    size_t width = 0, kept = safe->len, kept_width = 0; /* these two leave room for the mark */
    while (text.len && width <= room) {
        width += add_safe_point(safe, utf8_next(&text));
        kept = width < room ? safe->len : kept;
        kept_width = width < room ? width : kept_width;
    }
    if (width <= room)
        return width;
    safe->len = kept;
    buf_add_string(safe, room ? ELLIPSIS : "");
    return kept_width + (room > 0);
}

static const char *made_safe(struct arena *arena, const char *cell)
{
    struct buf safe = {0};
    add_safe_text(&safe, text_of(cell), SIZE_MAX);
    const char *copy = arena_string(arena, buf_string(&safe));
    copy = safe.failed ? NULL : copy;
    buf_free(&safe);
    return copy;
}

void aligned_add_row(struct aligned *table, const char *const *cells)
{
    for (size_t c = 0, at = table->rows * table->columns; !table->failed && c < table->columns;
         c++) {
        table->cells = arena_extend(table->arena, table->cells, at + c, sizeof *table->cells);
        table->failed = !table->cells || !cells[c] ||
                        !(table->cells[at + c] = made_safe(table->arena, cells[c]));
    }
    table->rows++;
}

static size_t width_of(const char *cell)
{
    size_t width = 0;
    for (struct text rest = text_of(cell); rest.len;)
        width += (size_t)utf8proc_charwidth((int32_t)utf8_next(&rest));
    return width;
}

int aligned_print(const struct aligned *table, struct error *err)
{
    size_t *widths = ARENA_NEW(table->arena, size_t, table->columns);
    if (table->failed || !widths)
        return fail_memory(err);
    for (size_t i = 0; i < table->rows * table->columns; i++)
        widths[i % table->columns] = MAX(widths[i % table->columns], width_of(table->cells[i]));
    for (size_t i = 0; i < table->rows * table->columns; i++) {
        const size_t c = i % table->columns;
        const int room = (int)(widths[c] - width_of(table->cells[i]));
        const bool is_right = c < 64 && (table->to_the_right >> c & 1);
        printf("%*s%s", is_right ? room : 0, "", table->cells[i]);
        if (c + 1 == table->columns)
            putchar('\n');
        else
            printf("%*s", ALIGNED_GAP + (is_right ? 0 : room), "");
    }
    return 0;
}

const char *count_text(struct arena *arena, uint64_t count)
{
    const char *thousands = count < 1000 ? "" : count_text(arena, count / 1000);
    return !thousands   ? NULL
           : *thousands ? arena_printf(arena, "%s,%03" PRIu64, thousands, count % 1000)
                        : arena_printf(arena, "%" PRIu64, count);
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    return string ? string : json_string(text_shown(text_of(text)).string);
}

int json_print(json_t *value, bool failed, struct error *err)
{
    failed = failed || json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII) != 0;
    json_decref(value);
    return failed ? fail_memory(err) : (putchar('\n'), 0);
}
