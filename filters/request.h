/* What a view's name refers to, for one reader: the table, the query, and the files behind them.
 * Resolving one looks at no file's content. */
#pragma once

#include "filters/query.h"
#include "filters/view.h"
#include "policy/catalog.h"

enum target_kind { TARGET_TABLE, TARGET_FOLDER };

/* Something that has rows, with its query. */
struct target {
    enum target_kind kind;
    const char *path;
    const char *keys; /* as written; "" for the plain view */
    struct query query;
    struct table_entry *tables;
    size_t table_count;
};

struct request {
    struct arena *arena;
    const struct reader *reader;
    const char *path;   /* folder and name */
    struct auths auths; /* the reader's, or those of them that `auths=` chose */
    struct target target;
};

int request_resolve(struct request *request, struct arena *arena, const struct reader *reader,
                    const char *folder, const char *name, struct error *err);

/* From the stamps that the request's tables have now. ESTALE if `version=` names another. */
int request_identify(const struct request *request, struct view_identity *identity,
                     struct error *err);
