/* What the policy says of one table: all its matching patterns, added up. */
#pragma once

#include "base/arena.h"
#include "base/batch.h"
#include "base/text.h"

/* As a `subject`: each row is about another person. */
#define ROW_SUBJECT "@row"

enum source_format {
    SOURCE_TEXT,
    SOURCE_PARQUET,
    SOURCE_JSONL,
    SOURCE_SHEET,
    SOURCE_JSON,
    SOURCE_XML
};
enum { LONGEST_PART = 200 };

/* Its table is NAME.csv. */
static inline bool format_is_document(enum source_format format)
{
    return format == SOURCE_JSON || format == SOURCE_XML;
}

/* Its rows name their own fields. */
static inline bool format_is_keyed(enum source_format format)
{
    return format == SOURCE_JSONL || format_is_document(format);
}

enum date_order { DATES_DETECTED, DATES_DMY, DATES_MDY, DATES_YMD };
enum escape_setting { ESCAPE_DETECTED, ESCAPE_DOUBLE, ESCAPE_BACKSLASH };
enum header_setting { HEADER_DETECTED, HEADER_PRESENT, HEADER_ABSENT };

/* What `none` stands for, as a delimiter and as a quote. */
enum { NO_DELIMITER = 0x1F, NO_QUOTE = '\n' };
enum { LONGEST_COMMENT_MARK = 7 };

struct line_count {
    bool is_set;
    uint64_t lines;
};

/* Zero or NULL leaves a matter to detection. */
struct read_settings {
    char delimiter;
    char decimal;
    char quote;
    enum escape_setting escape;
    const char *comment;                        /* what starts a comment line; "" if nothing does */
    struct line_count skip, skip_after, footer; /* above the header, below it, and at the end */
    uint32_t years_from;                        /* the first year that two digits can mean */
    enum header_setting header;
    enum date_order dates;
    const char *encoding;
    const char **missing;
    size_t missing_count;
    bool skip_malformed;
    const char *rows; /* where they are in a document */
    /* These two come from the table's name. */
    enum source_format format;
    const char *sheet;
};

/* A list of column names and patterns, as `public` gives it. Testing a name takes logarithmic time
 * in the plain names, so a table may list thousands. */
struct column_set {
    const char **items; /* as written */
    size_t count;
    /* The rest is the set's own. */
    struct hashed_name *names; /* in order of their hashes */
    const char **patterns;
    size_t pattern_count;
};

/* Makes a set that has its `items` ready for use. */
int column_set_prepare(struct column_set *set, struct arena *arena, struct error *err);
/* Whether it has the name itself, not by a pattern. Letter case and outer spaces are ignored. */
bool column_set_names(const struct column_set *set, struct text name);

/* An expression over a column's own cell, which is slot 0. */
struct mask {
    const char *column;
    const char *text;  /* NULL if there is no mask */
    const char *scope; /* of its pseudonyms, if it makes any */
    unsigned line;
    struct expr *expr;
};

struct column_names {
    const char **items;
    size_t count;
};

/* What one purpose may have of a table. */
struct table_purpose {
    const char *name;
    struct column_names columns, optional;
    struct mask *masks;
    size_t mask_count;
    unsigned line;
};

/* One pattern's. */
struct table_purposes {
    struct table_purpose *items; /* NULL if it has no such key */
    size_t count;
};

struct column_rule {
    const char *name;
    const char *label;
    struct mask mask;
    bool hide_name;
};

/* A rule for every column of certain names, in any table. The rule has the tag's name. */
struct tag {
    struct column_set columns;
    struct column_rule rule;
};

struct row_rule {
    const char *where; /* NULL for every row */
    const char *label;
    struct column_names values; /* the columns whose cells are in the label */
    const char **columns;       /* with none, the label is on the whole row */
    size_t column_count;
    unsigned line; /* in the policy */
};

/* A column that a folder `key=value` gives the tables beneath it. */
struct partition {
    const char *name;
    struct cell value;
    bool is_shown; /* else it is for rules alone */
};

struct table_spec {
    struct read_settings read;
    const char **labels; /* on the table; none of them is empty */
    size_t label_count;
    struct column_set *lists; /* from `public`; with none, every column exists */
    size_t list_count;
    struct column_names label_columns; /* that the table must have */
    struct column_rule *columns;       /* a name may come more than once */
    size_t column_count;
    struct row_rule *rules;
    size_t rule_count;
    bool is_append_only;             /* its old bytes never change */
    bool shares_rules;               /* the array is that of the one pattern which has any */
    const char *subject, *consents;  /* or NULL */
    bool is_at_odds;                 /* patterns differ on one of those two */
    struct table_purposes *purposes; /* a purpose must be in each */
    size_t purposes_count;
    struct partition *partitions;
    size_t partition_count;
    const struct tag *tags; /* all that the policy has */
    size_t tag_count;
    /* What today() is for its rules and for its masks, in days since 1970; 0 if none calls it. */
    int32_t rule_day, mask_day;
};

/* The first of that name, or NULL. */
const struct partition *spec_find_partition(const struct table_spec *spec, struct text name);

/* Whether the policy's `public` lists, if there are any, have a column of this name. */
bool spec_is_public(const struct table_spec *spec, struct text name);

/* Whether a tag is for this heading; or, if it is nested, for one of its parts or what it lies in.
 */
bool tag_covers(const struct tag *tag, struct text heading, bool is_nested);
bool spec_has_tag_for(const struct table_spec *spec, struct text heading, bool is_nested);

/* Those of `columns` are numbered first, and then those of the tags. */
static inline const struct column_rule *spec_column_rule(const struct table_spec *spec,
                                                         size_t number)
{
    return number < spec->column_count ? &spec->columns[number]
                                       : &spec->tags[number - spec->column_count].rule;
}

/* Whether it may hide a part of a table, whatever its headings. */
static inline bool spec_guards_cells(const struct table_spec *spec)
{
    return spec->column_count || spec->rule_count || spec->purposes_count ||
           spec->label_columns.count;
}

/* The column that says whom a row is about, or NULL. */
static inline const char *spec_subject_column(const struct table_spec *spec)
{
    return spec->subject && strcmp(spec->subject, ROW_SUBJECT) != 0 ? spec->subject : NULL;
}
