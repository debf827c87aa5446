/* A security context: all that decides what one reader may see of a table, beside the table's own
 * settings and consents. Whatever is cached for a reader has context_digest() in its key. */
#pragma once

#include "base/buf.h"
#include "policy/catalog.h"
#include "policy/purposes.h"

struct security_context {
    const struct reader *reader;
    const struct auths *auths;     /* the reader's, or those of a view that has its own */
    const struct purpose *purpose; /* or NULL */
    bool tracks_labels;
};

#define fail_lacking_grants(err)                                                                   \
    fail(err, EIO, "the grants cannot be read; `cridfs check` says why")

/* EACCES unless the table may be read in this context. Reads no file. */
int context_admit(const struct security_context *context, const struct table_entry *entry,
                  struct error *err);

/* Adds the authorisations, the purpose and the key of the masks. Two readers for whom it adds the
 * same see the same of any one table. */
void context_digest(const struct security_context *context, struct digester *digester);
/* Adds which version of a table is read, under which settings and which consents. */
void entry_digest(const struct table_entry *entry, struct digester *digester);
/* Adds the table's file to an origin (see index/origin.h), and its consents if they are used. */
void origin_add_table(const struct site *site, const struct table_entry *entry, struct buf *origin);

/* Sets the entry's version of its consents, as far as it is known without reading them. */
int context_peek_consents(const struct security_context *context, struct table_entry *entry,
                          struct error *err);

/* The consents that the scans of one view share, so that it has one version of each file. */
struct consent_use;
struct consent_uses {
    struct consent_use **first; /* a list, which starts as NULL */
    struct arena *arena;        /* it lives here */
    struct buf *notes;          /* lines for the reader */
    bool follows;               /* the scan at hand goes on, so newer consents may come to hold */
};

/* For a view that follows, between its batches: brings the list up to date. EACCES if a joined
 * table's consents have changed, since its rows were read at the start. */
int consent_uses_renew(struct consent_use *first, struct job *job, struct error *err);
