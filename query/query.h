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

enum query_format { FORMAT_DEFAULT, FORMAT_CSV, FORMAT_TSV, FORMAT_JSONL, FORMAT_EXCEL };

/* Text is decoded, and NULL where its key is absent. */
struct query {
    const char *auths;
    const char *purpose;
    const char *version;
    uint64_t part, parts; /* both 0 if absent */
    struct query_values join, let, where, filter;
    double sample; /* the share to keep; negative if absent */
    uint64_t seed;
    uint64_t every; /* 0 if absent */
    const char *group, *agg, *having, *sort;
    uint64_t offset;
    uint64_t limit; /* UINT64_MAX if absent */
    const char *cols;
    enum query_format format;
    bool no_header;
    bool labels;
    bool stream, follow;
    int64_t deadline; /* in nanoseconds; 0 if absent */
    int64_t late;     /* in nanoseconds */
    bool bad_is_null;
    bool explain;
    uint64_t given; /* a bit for each known key */
};

/* Whether clients only probe for such a name, as for `.crc`. */
bool query_is_probe(const char *name);

/* What comes before the keys in a name, going by its text alone. */
struct text query_stem(const char *name);
/* `keys` is what follows the table's name: "", or from its `?` or `@` on. EINVAL names the key or
 * the value at fault. */
int query_parse(struct arena *arena, const char *keys, struct query *query, struct error *err);

/* Appends the `@` name of a view, which no client takes for a glob or a URL. Each pair is `KEY` or
 * `KEY=VALUE`. EINVAL or E2BIG if that would be no valid name. */
int query_encode(const char *table, const char *const *pairs, size_t count, struct buf *name,
                 struct error *err);

/* For a query on a named view: how the view's own query writes its rows is the default. */
void query_inherit(struct query *query, const struct query *inner);
/* A key that it gives and that is none of `names`, which end with NULL; or NULL. */
const char *query_key_beyond(const struct query *query, const char *const *names);
/* What a name's ending stands for; FORMAT_DEFAULT if it is none of a format's. */
enum query_format query_format_of(struct text name);

/* Splits `NAME=EXPR`, where NAME is a word or is in double quotes, and takes those off. `*name` is
 * NULL if the item does not start so; then `*expression` is all of it. Both are trimmed copies. */
int query_split_named(struct arena *arena, struct text item, const char **name,
                      const char **expression, struct error *err);
/* Without its quotes, if it has any. NULL if memory is out. */
char *query_unquoted(struct arena *arena, struct text name);
/* Where the quote at `at` is closed, or `at` itself if it never is, or is no quote. */
size_t query_closing_quote(struct text text, size_t at);

/* `NAME(ours)` or `NAME(ours=theirs)`. The keys keep their quotes. */
struct query_join {
    const char *name;
    struct text ours, theirs;
};
int query_split_join(struct arena *arena, const char *value, struct query_join *join,
                     struct error *err);

/* Takes the next item off a list that is split at `separator`, but not inside quotes or brackets.
 * False when the list is used up; an empty list has one empty item. */
bool query_next_item(struct text *list, char separator, struct text *item);
