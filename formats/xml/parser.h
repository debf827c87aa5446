/* expat, as both documents and workbooks use it. Nothing outside the document is fetched, and expat
 * itself refuses entities that expand without end. */
#pragma once

#include <expat.h>

#include "base/buf.h"
#include "base/text.h"

struct xml_parser {
    /* The caller sets these. `depth` is that of the element, from 0 for the root. */
    void (*open)(struct xml_parser *parser, const char *name, const char **attributes);
    void (*close)(struct xml_parser *parser, const char *name);
    uint32_t depth;
    bool keeps_text;
    struct buf text; /* that has come while that was set; the caller empties it */
    /* The rest is the parser's own. */
    XML_Parser expat;
    uint64_t fed;
    struct error failure;
};

/* No bytes means the end. `parser` must not move. */
int xml_feed(struct xml_parser *parser, struct text bytes, struct error *err);
/* For a handler, with `failure` filled or about to be. */
void xml_stop(struct xml_parser *parser);
#define xml_fail(parser, ...) (error_set(&(parser)->failure, __VA_ARGS__), xml_stop(parser))
void xml_close(struct xml_parser *parser);

/* Without its prefix. */
const char *xml_local_name(const char *name);
/* By its local name; "" if there is none. */
const char *xml_attribute(const char **attributes, const char *name);
