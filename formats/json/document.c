/* A JSON document as JSON Lines. The rows are the items of the array at a path, or the one object
 * there. An array on the way to it is passed through, and an item that is no object is a row with
 * the one key `value`. */
#include <stdlib.h>
#include <yajl/yajl_parse.h>

#include "base/limits.h"
#include "base/util.h"
#include "formats/converter.h"
#include "formats/path.h"
#include "formats/writers.h"

#define ROWS_ADVICE "say where the rows are with `read: {rows: /PATH}`"

/* Where a value stands. */
struct json_place {
    uint32_t names; /* of the path, that lead to it */
    bool is_astray;
    bool is_item; /* of the array of rows */
};

struct json_document {
    struct converter converter;
    const char *path;
    yajl_handle parser;
    uint64_t offset, fed;
    bool has_ended, is_found;
    struct buf *out;
    struct error *err;
    struct json_place next, open[MAX_NESTING]; /* `next` is that of the value to come */
    uint32_t depth, row_depth;                 /* the second is UINT32_MAX outside a row */
    bool is_wrapped, needs_comma;
    size_t row_bytes;
};

/* Each callback gives 0 after a failure, as yajl would have it. */
static int add(struct json_document *document, const char *text, size_t len, bool is_string)
{
    const size_t before = document->out->len;
    document->fed = 0;
    if (document->row_depth == UINT32_MAX)
        return 1;
    if (is_string)
        json_add_string(document->out, (struct text){text, len});
    else
        buf_add(document->out, text, len);
    if ((document->row_bytes += document->out->len - before) <= MAX_ROW_BYTES)
        return 1;
    return !error_set(document->err, E2BIG, "a row is longer than %d MiB; " ROWS_ADVICE,
                      MAX_ROW_BYTES >> 20);
}

/* `opening` is a bracket, or 0. */
static int begin_value(struct json_document *document, char opening)
{
    const struct json_place place = document->next;
    if (document->row_depth != UINT32_MAX)
        return add(document, ",", document->needs_comma, false);
    if (place.is_astray || rows_path_name(document->path, place.names).data)
        return 1;
    if (!place.is_item && opening == '{' && !*document->path)
        return !error_set(document->err, EIO,
                          "the document is an object, not a list; " ROWS_ADVICE);
    document->is_found |= opening != 0;
    if (!place.is_item && opening != '{')
        return 1;
    document->row_depth = document->depth;
    document->row_bytes = 0;
    document->is_wrapped = opening != '{';
    return !document->is_wrapped || add(document, "{\"value\":", strlen("{\"value\":"), false);
}

static int end_value(struct json_document *document)
{
    document->needs_comma = true;
    if (document->row_depth == document->depth) {
        buf_add_string(document->out, document->is_wrapped ? "}\n" : "\n");
        document->row_depth = UINT32_MAX;
    }
    if (document->depth)
        document->next = document->open[document->depth - 1];
    return 1;
}

static int take_scalar(void *context, const char *text, size_t len, bool is_string)
{
    return begin_value(context, 0) && add(context, text, len, is_string) && end_value(context);
}

static int take_null(void *context)
{
    return take_scalar(context, "null", 4, false);
}

static int take_boolean(void *context, int holds)
{
    return take_scalar(context, holds ? "true" : "false", holds ? 4 : 5, false);
}

static int take_number(void *context, const char *text, size_t len)
{
    return take_scalar(context, text, len, false);
}

static int take_string(void *context, const unsigned char *text, size_t len)
{
    return take_scalar(context, (const char *)text, len, true);
}

static int open_bracket(struct json_document *document, char bracket)
{
    if (document->depth == MAX_NESTING)
        return !error_set(document->err, E2BIG, "the JSON is nested more than %d deep",
                          MAX_NESTING);
    if (!begin_value(document, bracket) || !add(document, &bracket, 1, false))
        return 0;
    document->next.is_item = !rows_path_name(document->path, document->next.names).data;
    document->open[document->depth++] = document->next;
    document->needs_comma = false;
    return 1;
}

static int close_bracket(struct json_document *document, char bracket)
{
    document->depth--;
    return add(document, &bracket, 1, false) && end_value(document);
}

static int take_key(void *context, const unsigned char *text, size_t len)
{
    struct json_document *document = context;
    struct json_place *next = &document->next;
    const struct text wanted = rows_path_name(document->path, next->names);
    next->is_astray |= !wanted.data || !text_equal(wanted, (struct text){(const char *)text, len});
    next->names += !next->is_astray;
    next->is_item = false;
    int is_added = add(document, ",", document->needs_comma, false) &&
                   add(document, (const char *)text, len, true) && add(document, ":", 1, false);
    document->needs_comma = false;
    return is_added;
}

static int open_object(void *context)
{
    return open_bracket(context, '{');
}

static int close_object(void *context)
{
    return close_bracket(context, '}');
}

static int open_array(void *context)
{
    return open_bracket(context, '[');
}

static int close_array(void *context)
{
    return close_bracket(context, ']');
}

static int check(struct json_document *document, yajl_status status, struct error *err)
{
    if (status == yajl_status_client_canceled)
        return error_code(err->code);
    if (status == yajl_status_ok)
        return converter_check_token(document->fed, err);
    unsigned char *message = yajl_get_error(document->parser, 0, NULL, 0);
    const char *cause = message ? (const char *)message : "";
    error_set(err, EIO, "malformed JSON: %.*s%s", (int)strcspn(cause, "\n"), cause,
              strstr(cause, "trailing") ? "; JSON Lines has the ending .jsonl" : "");
    yajl_free_error(document->parser, message);
    return EIO;
}

static int feed(struct json_document *document, const struct input *source, struct arena *scratch,
                struct error *err)
{
    char *bytes = arena_alloc(scratch, CONVERTED_STEP);
    struct text text = {bytes, 0};
    int rc = bytes ? input_read(source, document->offset, CONVERTED_STEP, bytes, &text.len, err)
                   : fail_memory(err);
    const size_t mark =
        !rc && !document->offset && text.len >= 3 && !memcmp(bytes, "\xEF\xBB\xBF", 3) ? 3 : 0;
    document->offset += text.len;
    document->fed += text.len;
    if (rc || (rc = input_to_utf8(source, scratch, &text, err)))
        return rc;
    if (text.len)
        return check(
            document,
            yajl_parse(document->parser, (const unsigned char *)text.data + mark, text.len - mark),
            err);
    document->has_ended = true;
    /* yajl overlooks a string that is left open after the document, unless a line end breaks it. */
    if ((rc = check(document, yajl_parse(document->parser, (const unsigned char *)"\n", 1), err)) ||
        (rc = check(document, yajl_complete_parse(document->parser), err)) || document->is_found)
        return rc;
    return fail(err, EIO, "the document has no rows at '%s'; " ROWS_ADVICE,
                *document->path ? text_shown(text_of(document->path)).string : "/");
}

static int convert(struct converter *converter, const struct input *source, struct buf *text,
                   struct error *err)
{
    struct json_document *document = CONTAINER_OF(converter, struct json_document, converter);
    struct arena scratch = {0};
    int rc = 0;
    document->out = text;
    document->err = err;
    for (size_t before = text->len;
         !rc && !document->has_ended && text->len == before && !text->failed; arena_reset(&scratch))
        rc = feed(document, source, &scratch, err);
    arena_free(&scratch);
    return rc;
}

static void close_document(struct converter *converter)
{
    struct json_document *document = CONTAINER_OF(converter, struct json_document, converter);
    yajl_free(document->parser);
    free(document);
}

struct converter *json_converter(const char *part)
{
    static const yajl_callbacks CALLBACKS = {take_null,    take_boolean, NULL,        NULL,
                                             take_number,  take_string,  open_object, take_key,
                                             close_object, open_array,   close_array};
    struct json_document *document = malloc(sizeof *document);
    if (!document)
        return NULL;
    *document = (struct json_document){{convert, close_document}, part, .row_depth = UINT32_MAX};
    if ((document->parser = yajl_alloc(&CALLBACKS, NULL, document)))
        return &document->converter;
    free(document);
    return NULL;
}
