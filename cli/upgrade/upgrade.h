/* The steps of `cridfs upgrade`. These files alone know the old form of a policy, in which whatever
 * was not named was public. */
#pragma once

#include "cli/cli.h"
#include "cli/draft/document.h"

/* tables.c: appends the document with its `tables` closed, and to `report` what changed. `owner`
 * has the document's policy, and satisfies every label. */
int upgrade_tables(const struct reader *owner, struct document *document, struct buf *out,
                   struct buf *report, struct error *err);

/* settings.c: puts each mask's scope into its calls of pseudonym(). */
void upgrade_scopes(struct document *document, struct yaml_node *pattern, struct buf *report);
/* Adds a pattern's settings to a list of maps: to its last, if they can share one. */
void upgrade_merge(struct document *document, struct yaml_node *list,
                   const struct yaml_node *pattern);

/* positions.c: appends the document with names for the positions that are released. The engine has
 * the document's policy. */
int upgrade_positions(struct engine *engine, struct reader *owner, struct document *document,
                      struct buf *out, struct buf *report, struct error *err);
