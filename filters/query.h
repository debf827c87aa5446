/* A view's name, taken apart: `sales.csv?cols=1,3&where=age<40`, or the same with `@`. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/text.h"

/* The values of a key that may repeat, in the order written. */
struct query_values {
    const char **items;
    size_t count;
};

enum query_format { FORMAT_DEFAULT, FORMAT_CSV, FORMAT_TSV };

/* Text is decoded, and NULL where its key is absent. */
struct query {
    const char *auths;
    const char *version;
    uint64_t part, parts; /* both 0 if absent */
    struct query_values where;
    uint64_t offset;
    uint64_t limit; /* UINT64_MAX if absent */
    const char *cols;
    enum query_format format;
    bool no_header;
    bool stream;
    bool bad_is_null;
    bool explain;
};

/* Whether clients only probe for such a name, as for `.crc`. */
bool query_is_probe(const char *name);

/* `keys` is what follows the table's name: "", or from its `?` or `@` on. EINVAL names the key or
 * the value at fault. */
int query_parse(struct arena *arena, const char *keys, struct query *query, struct error *err);

/* Appends the `@` name of a view, which no client takes for a glob or a URL. Each pair is `KEY` or
 * `KEY=VALUE`. EINVAL or E2BIG if that would be no valid name. */
int query_encode(const char *table, const char *const *pairs, size_t count, struct buf *name,
                 struct error *err);

/* Takes the next item off a list that is split at `separator`, but not inside quotes or brackets.
 * False when the list is used up; an empty list has one empty item. */
bool query_next_item(struct text *list, char separator, struct text *item);
