/* `format=jsonl`: source cells are strings, computed numbers are numbers, and empty is null. These
 * bytes are promised to stay as they are. */
#include <stdio.h>

#include "formats/writers.h"

enum { LONGEST_ESCAPE = 6 };

static char *put_escape(char *out, uint32_t point)
{
    static const char SHORT[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                 ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
    if (point >= sizeof SHORT || !SHORT[point])
        return out + snprintf(out, LONGEST_ESCAPE + 1, "\\u%04x", point);
    *out++ = '\\';
    *out++ = SHORT[point];
    return out;
}

static char *put_string(char *out, struct text text)
{
    *out++ = '"';
    while (text.len) {
        uint8_t byte = (uint8_t)*text.data;
        if (byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\') {
            *out++ = *text.data++;
            text.len--;
            continue;
        }
        uint32_t point = utf8_next(&text);
        if (point < 0x80 || point >= UTF8_STRAY)
            out = put_escape(out, point < 0x80 ? point : 0xFFFD);
        else
            out += utf8_put(out, point);
    }
    *out++ = '"';
    return out;
}

void json_add_string(struct buf *out, struct text text)
{
    char *room = buf_reserve(out, LONGEST_ESCAPE * text.len + sizeof "\"\"");
    if (room)
        out->len = (size_t)(put_string(room, text) - out->data);
}

int jsonl_keys(struct arena *arena, const struct schema *schema, struct text **keys,
               struct error *err)
{
    struct schema unique = *schema;
    int rc = schema_make_unique(&unique, arena, err);
    if (rc || !(*keys = ARENA_NEW(arena, struct text, unique.count)))
        return rc ? rc : fail_memory(err);
    for (uint32_t c = 0; c < unique.count; c++) {
        struct text name = text_of(unique.fields[c].name);
        char *key = arena_alloc(arena, LONGEST_ESCAPE * name.len + sizeof "{\"\":");
        if (!key)
            return fail_memory(err);
        *key = c ? ',' : '{';
        char *end = put_string(key + 1, name);
        *end++ = ':';
        (*keys)[c] = (struct text){key, (size_t)(end - key)};
    }
    return 0;
}

static void add_member(struct buf *output, struct text key, struct cell cell)
{
    char *out = buf_reserve(output, key.len + LONGEST_ESCAPE * (size_t)cell.len + sizeof "null");
    if (!out)
        return;
    out = mempcpy(out, key.data, key.len);
    if (cell.len == 0)
        out = stpcpy(out, "null");
    else if (cell.flags & CELL_NUMBER)
        out = mempcpy(out, cell.text, cell.len);
    else
        out = put_string(out, cell_text(cell));
    output->len = (size_t)(out - output->data);
}

int jsonl_write(const struct text *keys, const struct rows *rows, struct buf *output,
                struct error *err)
{
    for (uint32_t i = 0; i < rows->count; i++) {
        for (uint32_t c = 0; c < rows->width; c++)
            add_member(output, keys[c], rows->columns[c]->cells[rows->numbers[i]]);
        buf_add(output, "}\n", 2);
    }
    return buf_check(output, err);
}
