#include "formats/xml/parser.h"

#include <endian.h>
#include <iconv.h>

#include "base/limits.h"
#include "formats/converter.h"

const char *xml_local_name(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon ? colon + 1 : name;
}

const char *xml_attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(xml_local_name(*attributes), name) == 0)
            return attributes[1];
    return "";
}

void xml_stop(struct xml_parser *parser)
{
    XML_StopParser(parser->expat, XML_FALSE);
}

static void open_element(void *context, const char *name, const char **attributes)
{
    struct xml_parser *parser = context;
    parser->fed = 0;
    if (parser->depth >= MAX_NESTING)
        xml_fail(parser, E2BIG, "the XML is nested more than %d deep", MAX_NESTING);
    if (!parser->failure.code)
        parser->open(parser, name, attributes);
    parser->depth++;
}

static void close_element(void *context, const char *name)
{
    struct xml_parser *parser = context;
    parser->depth--;
    if (!parser->failure.code)
        parser->close(parser, name);
}

static void take_text(void *context, const char *text, int len)
{
    struct xml_parser *parser = context;
    parser->fed = 0;
    if (parser->keeps_text)
        buf_add(&parser->text, text, (size_t)len);
    if (converter_check_token(parser->text.len, &parser->failure))
        xml_stop(parser);
}

static void refuse_entity(void *context, const char *name, int is_parameter)
{
    (void)name;
    if (!is_parameter)
        xml_fail((struct xml_parser *)context, EIO,
                 "an entity is defined outside the document, and nothing is fetched");
}

static int refuse_external(XML_Parser expat, const char *context, const char *base,
                           const char *system, const char *public)
{
    (void)context, (void)base, (void)public;
    refuse_entity(XML_GetUserData(expat), system, false);
    return XML_STATUS_ERROR;
}

/* expat takes an encoding of single bytes as a table. */
static int learn_encoding(void *context, const char *name, XML_Encoding *encoding)
{
    (void)context;
    iconv_t converter = iconv_open("UTF-32LE", name);
    if ((intptr_t)converter == -1)
        return XML_STATUS_ERROR;
    for (int byte = 0; byte < 256; byte++) {
        uint32_t point;
        char *in = &(char){(char)byte}, *out = (char *)&point;
        size_t in_left = 1, out_left = sizeof point;
        iconv(converter, &in, &in_left, &out, &out_left);
        encoding->map[byte] = out_left ? -1 : (int)le32toh(point);
    }
    iconv_close(converter);
    return XML_STATUS_OK;
}

static bool begin(struct xml_parser *parser)
{
    if (!(parser->expat = XML_ParserCreate(NULL)))
        return false;
    XML_SetUserData(parser->expat, parser);
    XML_SetElementHandler(parser->expat, open_element, close_element);
    XML_SetCharacterDataHandler(parser->expat, take_text);
    XML_SetSkippedEntityHandler(parser->expat, refuse_entity);
    XML_SetExternalEntityRefHandler(parser->expat, refuse_external);
    XML_SetUnknownEncodingHandler(parser->expat, learn_encoding, NULL);
    return true;
}

int xml_feed(struct xml_parser *parser, struct text bytes, struct error *err)
{
    if (!parser->expat && !begin(parser))
        return fail_memory(err);
    parser->fed += bytes.len;
    enum XML_Status status = XML_Parse(parser->expat, bytes.data, (int)bytes.len, !bytes.len);
    enum XML_Error cause = XML_GetErrorCode(parser->expat);
    if (parser->failure.code)
        return (*err = parser->failure).code;
    if (parser->text.failed || cause == XML_ERROR_NO_MEMORY)
        return fail_memory(err);
    if (status != XML_STATUS_OK)
        return fail(err, EIO, "malformed XML: %s", XML_ErrorString(cause));
    return converter_check_token(parser->fed, err);
}

void xml_close(struct xml_parser *parser)
{
    if (parser->expat)
        XML_ParserFree(parser->expat);
    buf_free(&parser->text);
    parser->expat = NULL;
}
