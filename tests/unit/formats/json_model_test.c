/* The parser of JSON Lines takes the lines that yajl takes, and finds the same values in them. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

#include "base/util.h"
#include "formats/converter.h"
#include "formats/json/lines.h"

static unsigned seed = 1;
static struct arena arena;

#define ANY(list) (list)[(size_t)rand_r(&seed) % COUNT_OF(list)]

static void add_value(struct buf *line, int depth, int kind)
{
    static const char *const SPACES[] = {"", "", "", " ", "\t "};
    static const char *const SCALARS[] = {"null",          "true",
                                          "false",         "0",
                                          "-0.50",         "12e-3",
                                          "1E+2",          "\"\"",
                                          "\" a\"",        "\"a,b\"",
                                          "\"\\\"q\\\\\"", "\"\\u00e9\\n\\t\\/\"",
                                          "\"\\u20ac x\"", "\"a string, of several words\""};
    buf_add_string(line, ANY(SPACES));
    if (kind > 1 || depth > 3) {
        buf_add_string(line, ANY(SCALARS));
        return;
    }
    buf_add_char(line, "{["[kind]);
    for (int i = 0, count = rand_r(&seed) % 5; i < count; i++) {
        buf_add(line, ",", i > 0);
        if (kind == 0)
            buf_printf(line, "%s\"k%d\"%s:", ANY(SPACES), rand_r(&seed) % 30, ANY(SPACES));
        add_value(line, depth + 1, rand_r(&seed) % 8);
    }
    buf_printf(line, "%s%c", ANY(SPACES), "}]"[kind]);
}

static void mutate(struct buf *line)
{
    static const char BYTES[] = "{}[]\",:\\ 0123-+.eEutn\x01";
    char *at = line->data + (size_t)rand_r(&seed) % line->len;
    if (rand_r(&seed) % 3)
        *at = BYTES[(size_t)rand_r(&seed) % strlen(BYTES)];
    else
        memmove(at, at + 1, (size_t)(line->data + --line->len - at));
}

/* What yajl finds outside arrays. An array's cell is `[`, as is any other that starts so. */
static struct found {
    const char *paths[16], *keys[1024];
    struct text values[1024];
    size_t depth, arrays, count;
    bool is_no_row;
} found;

static int take_value(void *context, const char *text, size_t len)
{
    (void)context;
    found.is_no_row |= !found.depth;
    if (found.arrays || !found.depth)
        return 1;
    for (size_t i = 0; i < found.count; i++)
        found.is_no_row |= strcmp(found.keys[i], found.paths[found.depth]) == 0;
    found.keys[found.count] = found.paths[found.depth];
    found.values[found.count++] = (struct text){arena_copy(&arena, text, len), len};
    return 1;
}

static int take_null(void *context)
{
    return take_value(context, "", 0);
}

static int take_boolean(void *context, int holds)
{
    return take_value(context, holds ? "true" : "false", holds ? 4 : 5);
}

static int take_string(void *context, const unsigned char *text, size_t len)
{
    return take_value(context, (const char *)text, len);
}

static int take_key(void *context, const unsigned char *text, size_t len)
{
    (void)context;
    const bool is_inner = found.depth > 1;
    if (!found.arrays)
        found.paths[found.depth] =
            arena_printf(&arena, "%s%s%.*s", is_inner ? found.paths[found.depth - 1] : "",
                         is_inner ? "." : "", (int)len, text);
    return 1;
}

static int open_object(void *context)
{
    (void)context;
    found.depth++;
    return 1;
}

static int close_object(void *context)
{
    (void)context;
    found.depth--;
    return 1;
}

static int open_array(void *context)
{
    take_value(context, "[", 1);
    found.arrays++;
    return 1;
}

static int close_array(void *context)
{
    (void)context;
    found.arrays--;
    return 1;
}

static bool yajl_takes(struct text line)
{
    static const yajl_callbacks CALLBACKS = {take_null,    take_boolean, NULL,        NULL,
                                             take_value,   take_string,  open_object, take_key,
                                             close_object, open_array,   close_array};
    found.depth = found.arrays = found.count = found.is_no_row = 0;
    yajl_handle parser = yajl_alloc(&CALLBACKS, NULL, NULL);
    bool takes = !yajl_parse(parser, (const unsigned char *)line.data, line.len) &&
                 !yajl_complete_parse(parser);
    yajl_free(parser);
    return takes && !found.is_no_row;
}

static struct text take_cell(const char **csv)
{
    char *cell = arena_string(&arena, *csv), *out = cell;
    for (bool is_quoted = false; is_quoted || !strchr(",\n", **csv); ++*csv) {
        if (**csv != '"' || (is_quoted && (*csv)[1] == '"' && ++*csv))
            *out++ = **csv;
        else
            is_quoted = !is_quoted;
    }
    *csv += **csv != '\0';
    return (struct text){cell, (size_t)(out - cell)};
}

/* Says whether the line is well formed. */
static bool compare(struct text line)
{
    struct json_keys keys = {.arena = &arena};
    struct json_block block = {.keys = &keys};
    struct error err;
    const bool takes =
        !json_convert(&(struct json_block){&keys, .learns = &keys}, line, &arena, &err) &&
        !json_convert(&block, line, &arena, &err);
    cr_assert_eq(takes, yajl_takes(line), "%s", line.data);
    if (!takes)
        return false;
    cr_assert_eq(keys.count, found.count, "%s", line.data);
    const char *csv = arena_copy(&arena, block.csv.data, block.csv.len);
    for (size_t i = 0; i < found.count; i++) {
        const struct text cell = take_cell(&csv), wanted = found.values[i];
        cr_assert(!strcmp(keys.names[i], found.keys[i]) &&
                      (text_equal(cell, wanted) || (*wanted.data == '[' && *cell.data == '[')),
                  "%s in %s", found.keys[i], line.data);
    }
    return true;
}

Test(json_model, random_and_mutated_lines_read_as_in_yajl)
{
    enum { LINES = 6000 };
    struct buf line = {0};
    int taken = 0;
    for (int i = 0; i < LINES; i++, line.len = 0, arena_reset(&arena)) {
        add_value(&line, 0, 0);
        for (int k = 0; k < i % 3 && line.len > 4; k++)
            mutate(&line);
        /* yajl overlooks a string that is left open after the value, unless a line end breaks it.
         */
        buf_add_char(&line, '\n');
        taken += compare((struct text){arena_copy(&arena, line.data, line.len), line.len});
    }
    cr_expect(taken > LINES / 4 && taken < LINES * 3 / 4, "%d", taken);
    buf_free(&line);
    arena_free(&arena);
}
