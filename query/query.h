/* A view's name, taken apart: `sales.csv?cols=1,3&where=age<40`, or the same with `@`. */
#pragma once

#include "base/buf.h"
#include "query/items.h"

/* The values of a key that may repeat, in the order written. */
struct query_values {
    const char **items;
    size_t count;
};

enum query_format {
    FORMAT_DEFAULT,
    FORMAT_CSV,
    FORMAT_TSV,
    FORMAT_JSONL,
    FORMAT_EXCEL,
    FORMAT_PARQUET,
    FORMAT_XLSX
};

#define FILE_CALL "file()"

/* The joins and unions of all the steps, in the order written. */
struct query_joins {
    const char **items;
    enum join_kind *kinds;
    size_t count;
};

/* Text is decoded, and NULL where its key is absent. What holds for the whole name is in the first
 * step. */
struct query {
    const char *auths;
    const char *purpose;
    const char *version;
    uint64_t part, parts; /* both 0 if absent */
    struct query *then;   /* the next step, or NULL */
    struct query_joins join;
    size_t own_joins; /* how many of them are this step's */
    struct query_values let, where, filter, set;
    const char *distinct; /* "" for all columns */
    double sample;        /* the share to keep; negative if absent */
    uint64_t seed;
    uint64_t every; /* 0 if absent */
    const char *group, *agg, *having, *window, *by, *order, *sort;
    uint64_t offset;
    uint64_t limit; /* UINT64_MAX if absent */
    const char *cols;
    bool describe;
    enum query_format format;
    bool no_header;
    bool labels;
    bool stream, follow;
    int64_t deadline; /* in nanoseconds; 0 if absent */
    int64_t late;     /* in nanoseconds */
    bool bad_is_null;
    bool explain;
    uint64_t given;    /* a bit for each known key, in any step */
    uint64_t own_keys; /* likewise, in this one */
};

/* Whether clients only probe for such a name, as for `.crc`. */
bool query_is_probe(const char *name);

/* What comes before the keys in a name, going by its text alone. */
struct text query_stem(const char *name);
/* `keys` is what follows the table's name: "", or from its `?` or `@` on. EINVAL names the key or
 * the value at fault. */
int query_parse(struct arena *arena, const char *keys, struct query *query, struct error *err);

/* Likewise for the query of an upload, as in the policy. EINVAL for a key that it cannot take. */
int upload_parse_query(struct arena *arena, const char *keys, struct query *query,
                       struct error *err);

/* Appends the `@` name of a view, which no client takes for a glob or a URL. Each pair is `KEY` or
 * `KEY=VALUE`. EINVAL or E2BIG if that would be no valid name. */
int query_encode(const char *table, const char *const *pairs, size_t count, struct buf *name,
                 struct error *err);

/* For a query on a named view: how the view's own query writes its rows is the default. */
void query_inherit(struct query *query, const struct query *inner);
/* Whether its `where` is on the columns of its source, and nothing before that counts rows. */
bool query_filters_source(const struct query *query);
/* Whether any step has `group` or `agg`. */
bool query_has_groups(const struct query *query);
/* A key that it gives and that needs the last row before the first; or NULL. */
const char *query_key_against_follow(const struct query *query);
/* Takes apart one of its joins or unions. */
int query_join_at(struct arena *arena, const struct query *query, size_t number,
                  struct query_join *join, struct error *err);
/* A key that it gives and that is none of `names`, which end with NULL; or NULL. */
const char *query_key_beyond(const struct query *query, const char *const *names);
/* What a name's ending stands for; FORMAT_DEFAULT if it is none of a format's. */
enum query_format query_format_of(struct text name);

/* Takes the next `KEY=VALUE` off keys that are not yet decoded. Brackets do not shield a separator
 * here, and a lone quote is EINVAL: taking it either way could change which keys there are. */
int query_next_pair(struct text *pairs, char separator, struct text *pair, struct error *err);
