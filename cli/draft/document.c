/* libyaml passes over comments, so they are found in the gaps between its tokens. */
#include "cli/draft/document.h"

#include <yaml.h>

#include "base/cursor.h"

/* A place in the source, as libyaml counts. */
struct place {
    struct text rest;
    size_t line, column;
};

static void advance_to(struct place *place, yaml_mark_t mark)
{
    while (place->rest.len && (place->line < mark.line || place->column < mark.column)) {
        uint32_t point = cursor_take(&place->rest, "\r\n") ? '\n' : utf8_next(&place->rest);
        bool ends_line =
            point == '\n' || point == '\r' || point == 0x85 || point == 0x2028 || point == 0x2029;
        place->line += ends_line;
        place->column = ends_line ? 0 : place->column + 1;
    }
}

static size_t line_length(struct text text)
{
    size_t len = 0;
    while (len < text.len && text.data[len] != '\n' && text.data[len] != '\r')
        len++;
    return len;
}

/* A comment on the line where a token ends is about that line; any other is about the next. */
static void take_comments(struct document *document, struct text gap, struct line_comments *before,
                          struct line_comments *after)
{
    struct buf above = {0};
    for (; gap.len; before = NULL) {
        struct text line = cursor_skip(&gap, line_length(gap));
        cursor_skip(&gap, gap.len > 0);
        const char *sign = memchr(line.data, '#', line.len);
        int len = sign ? (int)(line.data + line.len - sign) : 0;
        if (sign && before && !before->beside)
            document->failed |= !(before->beside = arena_copy(document->arena, sign, (size_t)len));
        else if (sign)
            buf_printf(&above, "%.*s\n", len, sign);
    }
    if (above.len || above.failed)
        after->above = document_keep(document, &above);
}

static void take_tokens(struct document *document, yaml_parser_t *scanner)
{
    struct place place = {document->source, 0, 0};
    struct line_comments *before = NULL;
    cursor_take(&place.rest, "\xEF\xBB\xBF");
    for (bool is_last = false; !is_last && !document->failed;) {
        yaml_token_t token;
        document->failed = !yaml_parser_scan(scanner, &token);
        is_last = token.type == YAML_STREAM_END_TOKEN;
        if (is_last || token.start_mark.index != token.end_mark.index) {
            const char *gap = place.rest.data;
            advance_to(&place, token.start_mark);
            struct line_comments *line = &document->comments[is_last ? 0 : place.line + 1];
            take_comments(document, (struct text){gap, (size_t)(place.rest.data - gap)}, before,
                          line);
            if (!line->end)
                line->start = (size_t)(place.rest.data - document->source.data);
            advance_to(&place, token.end_mark);
            line->end = (size_t)(place.rest.data - document->source.data);
            bool is_block = token.type == YAML_SCALAR_TOKEN &&
                            token.data.scalar.style >= YAML_LITERAL_SCALAR_STYLE;
            before = is_block ? NULL : line;
        }
        yaml_token_delete(&token);
    }
}

int document_read(struct document *document, struct arena *arena, const char *name,
                  struct text source, struct error *err)
{
    *document = (struct document){.arena = arena, .source = source};
    if (memchr(source.data, '\0', source.len))
        return fail(err, EINVAL, "%s is not UTF-8; save it so first", name);
    int code = yaml_parse(arena, name, source, &document->root, err);
    if (code)
        return code;
    struct place end = {source, 0, 0};
    advance_to(&end, (yaml_mark_t){.line = SIZE_MAX});
    document->lines = end.line + 2;
    document->comments = ARENA_NEW(arena, struct line_comments, document->lines);
    yaml_parser_t scanner;
    if (!document->comments || !yaml_parser_initialize(&scanner))
        return fail_memory(err);
    yaml_parser_set_input_string(&scanner, (const unsigned char *)source.data, source.len);
    take_tokens(document, &scanner);
    yaml_parser_delete(&scanner);
    return document->failed ? fail_memory(err) : 0;
}

struct yaml_node *yaml_find(const struct yaml_node *map, const char *key)
{
    for (size_t i = 0; map->kind == YAML_MAP && i < map->count; i++)
        if (strcmp(map->items[i].key, key) == 0)
            return &map->items[i];
    return NULL;
}

void yaml_add(struct document *document, struct yaml_node *parent, struct yaml_node item)
{
    struct yaml_node *items =
        arena_extend(document->arena, parent->items, parent->count, sizeof item);
    document->failed |= !items;
    if (items)
        (parent->items = items)[parent->count++] = item;
}

struct yaml_node yaml_copy(struct document *document, const struct yaml_node *node)
{
    struct yaml_node copy = *node;
    copy.items = NULL;
    copy.count = 0;
    for (size_t i = 0; i < node->count; i++)
        yaml_add(document, &copy, node->items[i]);
    return copy;
}

const char *document_keep(struct document *document, struct buf *text)
{
    const char *copy = arena_string(document->arena, buf_string(text));
    document->failed |= text->failed || !copy;
    buf_free(text);
    return copy ? copy : "";
}

/* From the section's key to the end of the line on which its last token ends. */
static void find_section(const struct document *document, const struct yaml_node *section,
                         size_t *start, size_t *end, size_t *end_line)
{
    const struct yaml_node *root = &document->root;
    const char *source = document->source.data;
    *end_line = section + 1 < root->items + root->count ? section[1].line : document->lines;
    *start = *end = document->comments[section->line].start;
    for (size_t line = section->line; line < *end_line; line++)
        *end = document->comments[line].end ? document->comments[line].end : *end;
    while (*end > *start && strchr(" \t\r\n", source[*end - 1]))
        --*end;
    struct text rest = {source + *end, document->source.len - *end};
    cursor_skip(&rest, line_length(rest));
    cursor_take(&rest, "\r");
    cursor_take(&rest, "\n");
    *end = (size_t)(rest.data - source);
}

/* Whether each section starts a line of its own, as it does unless the file is JSON or indented. */
static bool has_plain_sections(const struct document *document)
{
    for (size_t i = 0; i < document->root.count; i++) {
        const struct yaml_node *section = &document->root.items[i];
        size_t start = document->comments[section->line].start;
        const char *at = document->source.data + start;
        if ((start && (at[-1] == ' ' || at[-1] == '\t')) ||
            strncmp(at, section->key, strlen(section->key)) != 0)
            return false;
    }
    return true;
}

static void add_orphans(struct document *document, size_t line, size_t end, struct buf *out)
{
    for (; line < end; line++) {
        const struct line_comments *comments = &document->comments[line];
        for (const char *at = comments->above; at && *at; at = strchr(at, '\n') + 1)
            buf_printf(out, "  %.*s\n", (int)strcspn(at, "\n"), at);
        if (comments->beside)
            buf_printf(out, "  %s\n", comments->beside);
    }
}

int document_replace(struct document *document, const struct yaml_node *section,
                     const char *postscript, struct buf *out, struct error *err)
{
    if (has_plain_sections(document)) {
        size_t start, end, end_line;
        find_section(document, section, &start, &end, &end_line);
        document->comments[section->line].above = NULL; /* it lies before `start` */
        buf_add(out, document->source.data, start);
        document_write(document, section, "", out);
        buf_add_string(out, postscript);
        add_orphans(document, section->line, end_line, out);
        buf_add(out, document->source.data + end, document->source.len - end);
    } else {
        for (size_t i = 0; i < document->root.count; i++)
            document_write(document, &document->root.items[i], "", out);
        buf_add_string(out, postscript);
        add_orphans(document, 0, document->lines, out);
    }
    buf_string(out);
    return document->failed ? fail_memory(err) : buf_check(out, err);
}
