/* libyaml passes over comments, so they are found in the gaps between its tokens. */
#include "cli/draft/document.h"

#include <yaml.h>

#include "base/cursor.h"

struct line_comments {
    const char *above, *beside; /* or NULL; each line of the first ends in LF */
    size_t start, end;          /* of the tokens that begin on the line; `end` is 0 if none does */
};

/* A place in the source, as libyaml counts. */
struct document_place {
    struct text rest;
    size_t line, column;
};

static void advance_to(struct document_place *place, yaml_mark_t mark)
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
    struct document_place place = {document->source, 0, 0};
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
    struct document_place end = {source, 0, 0};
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

/* Writes YAML as a person would: on one line where that fits, and with comments, which libyaml's
 * own emitter cannot write. */

enum { WIDTH = 100, INDENT = 2, LONGEST_PLAIN_KEY = 1000 /* past 1,024, YAML wants a `?` */ };

struct writer {
    struct document *document;
    const char *margin;
    struct buf *out;
};

static bool is_printable(uint32_t point)
{
    return point >= ' ' && !(point >= 0x7F && point < 0xA0) && point != 0x2028 && point != 0x2029 &&
           point != 0xFEFF && point != 0xFFFE && point != 0xFFFF;
}

static bool needs_quotes(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!ascii_letter(*at) && !ascii_digit(*at) && !strchr(at == text ? "_/" : "_/.-&|", *at))
            return true;
    return !*text || strcasecmp(text, "null") == 0;
}

static void write_text(const char *text, struct buf *out)
{
    const char *quote = needs_quotes(text) ? "\"" : "";
    buf_add_string(out, quote);
    for (struct text rest = text_of(text); rest.len;) {
        char bytes[4];
        uint32_t point = utf8_next(&rest);
        if (point == '"' || point == '\\')
            buf_add_char(out, '\\');
        if (is_printable(point))
            buf_add(out, bytes, utf8_put(bytes, point < UTF8_STRAY ? point : 0xFFFD));
        else
            buf_printf(out, "\\u%04X", point);
    }
    buf_add_string(out, quote);
}

static void write_flow(const struct yaml_node *node, struct buf *out)
{
    if (node->kind == YAML_TEXT) {
        write_text(node->text, out);
        return;
    }
    buf_add_char(out, node->kind == YAML_MAP ? '{' : '[');
    for (size_t i = 0; i < node->count; i++) {
        buf_add_string(out, i ? ", " : "");
        if (node->kind == YAML_MAP) {
            write_text(node->items[i].key, out);
            buf_add_string(out, ": ");
        }
        write_flow(&node->items[i], out);
    }
    buf_add_char(out, node->kind == YAML_MAP ? '}' : ']');
}

/* Whether it reads best, and exactly, as a block of lines after `|`. */
static bool is_literal(const struct yaml_node *node)
{
    struct text rest = text_of(node->kind == YAML_TEXT ? node->text : "");
    if (!memchr(rest.data, '\n', rest.len) || strchr(" \n", *rest.data) ||
        text_ends_with(rest, "\n\n"))
        return false;
    while (rest.len) {
        uint32_t point = utf8_next(&rest);
        if (point != '\n' && !is_printable(point))
            return false;
    }
    return true;
}

static bool needs_lines(const struct writer *writer, const struct yaml_node *node, unsigned line)
{
    for (const struct yaml_node *item = node->items;
         node->count && item < node->items + node->count; item++) {
        const struct line_comments *comments = &writer->document->comments[item->line];
        if ((item->line && item->line != line && (comments->above || comments->beside)) ||
            is_literal(item) || needs_lines(writer, item, line))
            return true;
    }
    return false;
}

static void start_line(const struct writer *writer, int indent)
{
    buf_printf(writer->out, "%s%*s", writer->margin, indent, "");
}

static void write_lines(const struct writer *writer, const char *text, int indent)
{
    while (text && *text) {
        size_t len = strcspn(text, "\n");
        start_line(writer, len ? indent : 0);
        buf_printf(writer->out, "%.*s\n", (int)len, text);
        text += len + (text[len] != '\0');
    }
}

static void write_wrapped(const struct writer *writer, const struct yaml_node *list, int indent,
                          size_t line_start)
{
    struct buf *out = writer->out;
    buf_add_string(out, " [");
    for (size_t i = 0; i < list->count; i++) {
        buf_add_string(out, i ? "," : "");
        if (i && out->len - line_start + strlen(list->items[i].text) + 4 > WIDTH) {
            buf_add_char(out, '\n');
            line_start = out->len;
            start_line(writer, indent + INDENT);
        } else if (i) {
            buf_add_char(out, ' ');
        }
        write_text(list->items[i].text, out);
    }
    buf_add_char(out, ']');
}

static void write_key(const struct writer *writer, const char *key, int indent)
{
    struct buf quoted = {0};
    write_text(key, &quoted);
    bool is_long = quoted.len > LONGEST_PLAIN_KEY;
    buf_printf(writer->out, is_long ? "? %s\n" : "%s", buf_string(&quoted));
    if (is_long)
        start_line(writer, indent);
    buf_add_char(writer->out, ':');
    writer->out->failed |= quoted.failed;
    buf_free(&quoted);
}

/* Appends the value to the line that starts at `line_start`, unless its items need lines of their
 * own. An item of a list is never too long for one. */
static bool write_value(const struct writer *writer, const struct yaml_node *node, int indent,
                        size_t line_start)
{
    struct buf *out = writer->out;
    size_t start = out->len;
    if (is_literal(node)) {
        buf_add_string(out, text_ends_with(text_of(node->text), "\n") ? " |" : " |-");
        return true;
    }
    if (node->count && (indent == 0 || needs_lines(writer, node, node->line)))
        return false;
    buf_add_char(out, ' ');
    write_flow(node, out);
    if (out->len - line_start <= WIDTH || !node->count || !node->key)
        return true;
    out->len = start;
    bool is_words = node->kind == YAML_LIST && node->items->kind == YAML_TEXT;
    if (is_words)
        write_wrapped(writer, node, indent, line_start);
    return is_words;
}

static void write_node(const struct writer *writer, const struct yaml_node *node, int indent)
{
    struct line_comments none = {0};
    struct line_comments *comments = node->line ? &writer->document->comments[node->line] : &none;
    write_lines(writer, comments->above, indent);
    size_t line_start = writer->out->len;
    start_line(writer, indent);
    if (node->key)
        write_key(writer, node->key, indent);
    else
        buf_add_char(writer->out, '-');
    bool is_written = write_value(writer, node, indent, line_start);
    if (comments->beside)
        buf_printf(writer->out, "    %s", comments->beside);
    buf_add_char(writer->out, '\n');
    comments->above = comments->beside = NULL;
    if (is_literal(node))
        write_lines(writer, node->text, indent + INDENT);
    for (size_t i = 0; !is_written && i < node->count; i++)
        write_node(writer, &node->items[i], indent + INDENT);
}

void document_write(struct document *document, const struct yaml_node *node, const char *margin,
                    struct buf *out)
{
    write_node(&(struct writer){document, margin, out}, node, *margin ? INDENT : 0);
}
