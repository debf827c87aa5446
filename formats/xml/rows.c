/* An XML document as JSON Lines. The rows are the elements at a path, or else the root's children.
 * Their attributes and the elements within them are keys, joined by dots; one that a row has
 * several times is an array. */
#include <stdlib.h>

#include "base/limits.h"
#include "base/util.h"
#include "formats/converter.h"
#include "formats/path.h"
#include "formats/writers.h"
#include "formats/xml/parser.h"

struct xml_value {
    struct text key, text;
    uint32_t place, first_place; /* in the row; and that of the first with its key */
};

struct xml_document {
    struct converter converter;
    struct xml_parser parser;
    const char *path;
    uint32_t row_depth, matched; /* how many of the open elements are on the path */
    uint64_t offset;
    bool has_ended, has_parent;
    struct buf *out;
    struct arena arena; /* the row's */
    struct buf values, key;
    size_t row_bytes;
    struct open_element {
        size_t key_len, text_start, values_before;
    } open[MAX_NESTING];
};

static struct xml_document *document_of(struct xml_parser *parser)
{
    return CONTAINER_OF(parser, struct xml_document, parser);
}

static void extend_key(struct buf *key, const char *name)
{
    buf_add(key, ".", key->len > 0);
    buf_add_string(key, name);
}

static void add_value(struct xml_document *document, struct text text)
{
    const char *name = buf_string(&document->key);
    const struct text key = {name, document->key.failed ? 0 : document->key.len};
    struct xml_value value = {{arena_copy(&document->arena, key.data, key.len), key.len},
                              {arena_copy(&document->arena, text.data, text.len), text.len},
                              .place = (uint32_t)(document->values.len / sizeof value)};
    buf_add(&document->values, &value, sizeof value);
    if (!value.key.data || !value.text.data || document->values.failed || document->key.failed)
        xml_fail(&document->parser, ENOMEM, "out of memory");
    else if ((document->row_bytes += sizeof value + key.len + text.len) > MAX_ROW_BYTES)
        xml_fail(&document->parser, E2BIG,
                 "a row is longer than %d MiB; say where the rows are with `read: {rows: /PATH}`",
                 MAX_ROW_BYTES >> 20);
}

static bool is_on_path(const struct xml_document *document, const char *name)
{
    const struct text wanted = rows_path_name(document->path, document->matched);
    return !*document->path || text_equal(wanted, text_of(name)) ||
           text_equal(wanted, text_of(xml_local_name(name)));
}

static void open_element(struct xml_parser *parser, const char *name, const char **attributes)
{
    struct xml_document *document = document_of(parser);
    if (parser->depth == document->matched && parser->depth <= document->row_depth &&
        is_on_path(document, name))
        document->matched++;
    document->has_parent |= document->matched >= MAX(document->row_depth, 1);
    if (!(parser->keeps_text = document->matched > document->row_depth))
        return;
    document->open[parser->depth] =
        (struct open_element){document->key.len, parser->text.len, document->values.len};
    if (parser->depth > document->row_depth)
        extend_key(&document->key, name);
    for (const size_t len = document->key.len; !parser->failure.code && *attributes;
         attributes += 2) {
        if (strncmp(*attributes, "xmlns", 5) == 0 || strncmp(*attributes, "xsi:", 4) == 0)
            continue;
        extend_key(&document->key, *attributes);
        add_value(document, text_of(attributes[1]));
        document->key.len = len;
    }
}

static int by_key(const void *a, const void *b)
{
    const struct xml_value *x = a, *y = b;
    int order = text_compare(x->key, y->key);
    return order ? order : (int)x->place - (int)y->place;
}

static int by_first_place(const void *a, const void *b)
{
    const struct xml_value *x = a, *y = b;
    return x->first_place != y->first_place ? (int)x->first_place - (int)y->first_place
                                            : (int)x->place - (int)y->place;
}

static void write_row(struct xml_value *values, size_t count, struct buf *out)
{
    qsort(values, count, sizeof *values, by_key);
    for (size_t i = 0; i < count; i++)
        values[i].first_place = i && text_equal(values[i].key, values[i - 1].key)
                                    ? values[i - 1].first_place
                                    : values[i].place;
    qsort(values, count, sizeof *values, by_first_place);
    for (size_t i = 0; i < count; i++) {
        const bool is_first = values[i].place == values[i].first_place;
        const bool is_last = i + 1 == count || values[i + 1].first_place != values[i].first_place;
        buf_add_char(out, i ? ',' : '{');
        if (is_first) {
            json_add_string(out, values[i].key);
            buf_add_string(out, is_last ? ":" : ":[");
        }
        json_add_string(out, values[i].text);
        buf_add(out, "]", is_last && !is_first);
    }
    buf_add_string(out, "}\n");
}

/* An element with nothing in it is an empty value; the text of a row's own goes by its name. */
static void close_in_row(struct xml_document *document, const char *name)
{
    struct xml_parser *parser = &document->parser;
    const struct open_element *open = &document->open[parser->depth];
    const bool is_row = parser->depth == document->row_depth;
    const struct text all = {buf_string(&parser->text), parser->text.len};
    const struct text text =
        parser->text.failed
            ? text_of("")
            : text_trim((struct text){all.data + open->text_start, all.len - open->text_start});
    if (is_row)
        extend_key(&document->key, name);
    if (!parser->text.failed &&
        (text.len || (!is_row && open->values_before == document->values.len)))
        add_value(document, text);
    parser->text.len = open->text_start;
    document->key.len = open->key_len;
    if (!is_row || parser->failure.code)
        return;
    if (document->values.len)
        write_row((void *)document->values.data, document->values.len / sizeof(struct xml_value),
                  document->out);
    arena_reset(&document->arena);
    document->values.len = document->row_bytes = 0;
}

static void close_element(struct xml_parser *parser, const char *name)
{
    struct xml_document *document = document_of(parser);
    if (document->matched > document->row_depth && !parser->text.failed)
        close_in_row(document, name);
    document->matched = MIN(document->matched, parser->depth);
    parser->keeps_text = document->matched > document->row_depth;
}

static int convert(struct converter *converter, const struct input *source, struct buf *text,
                   struct error *err)
{
    struct xml_document *document = CONTAINER_OF(converter, struct xml_document, converter);
    char bytes[CONVERTED_STEP / 4];
    int rc = 0;
    document->out = text;
    for (size_t before = text->len, got;
         !document->has_ended && text->len == before && !text->failed; document->offset += got) {
        if ((rc = input_read(source, document->offset, sizeof bytes, bytes, &got, err)) ||
            (rc = xml_feed(&document->parser, (struct text){bytes, got}, err)))
            return rc;
        document->has_ended = !got;
    }
    if (document->has_ended && !document->has_parent)
        return fail(err, EIO,
                    "the document has nothing on the way to '%s'; see `read: {rows: ...}`",
                    text_shown(text_of(document->path)).string);
    return 0;
}

static void close_document(struct converter *converter)
{
    struct xml_document *document = CONTAINER_OF(converter, struct xml_document, converter);
    xml_close(&document->parser);
    arena_free(&document->arena);
    buf_free(&document->values);
    buf_free(&document->key);
    free(document);
}

struct converter *xml_converter(const char *part)
{
    struct xml_document *document = malloc(sizeof *document);
    if (!document)
        return NULL;
    part = rows_path_name(part, 0).data ? part : "";
    *document = (struct xml_document){{convert, close_document},
                                      {.open = open_element, .close = close_element},
                                      part,
                                      .row_depth = !*part};
    while (rows_path_name(part, document->row_depth + 1).data)
        document->row_depth++;
    return &document->converter;
}
