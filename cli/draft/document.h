/* A YAML file that is being edited. Its nodes are changed, and then a section is written anew. The
 * other sections keep their text, and every comment stays, with its node where that still exists.
 *
 * As with a `struct buf`, a failed allocation is remembered: document_replace() reports it. */
#pragma once

#include "base/buf.h"
#include "policy/yaml.h"

struct document {
    struct arena *arena;
    struct text source;
    struct yaml_node root;
    struct line_comments *comments; /* by the line of the node that they are about */
    size_t lines;
    bool failed;
};

/* `source` must outlive the document. */
int document_read(struct document *document, struct arena *arena, const char *name,
                  struct text source, struct error *err);

/* Adds a copy of `item` to a list or a map. Only a node that began empty may grow. */
void yaml_add(struct document *document, struct yaml_node *parent, struct yaml_node item);
/* A copy that can grow, and whose own items can be changed. */
struct yaml_node yaml_copy(struct document *document, const struct yaml_node *node);
/* Moves a buffer's text to the document's arena, and frees the buffer. Never NULL. */
const char *document_keep(struct document *document, struct buf *text);

/* Appends a node with its comments, each line after `margin`. */
void document_write(struct document *document, const struct yaml_node *node, const char *margin,
                    struct buf *out);
/* Appends the whole file, with one of the root's items written anew, and then `postscript`. */
int document_replace(struct document *document, const struct yaml_node *section,
                     const char *postscript, struct buf *out, struct error *err);
