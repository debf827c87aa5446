/* Writes YAML as a person would: on one line where that fits, and with comments, which libyaml's
 * own emitter cannot write. */
#include "base/cursor.h"
#include "cli/draft/document.h"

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
