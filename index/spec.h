/* What the policy says of one table: all its matching patterns, added up. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum date_order { DATES_DETECTED, DATES_DMY, DATES_MDY };
enum header_setting { HEADER_DETECTED, HEADER_PRESENT, HEADER_ABSENT };

/* Zero or NULL leaves a matter to detection. */
struct read_settings {
    char delimiter;
    char decimal;
    bool has_skip;
    uint64_t skip; /* lines above the header */
    enum header_setting header;
    enum date_order dates;
    const char *encoding;
    const char **missing;
    size_t missing_count;
    bool skip_malformed;
};

struct column_rule {
    const char *name;
    const char *label;
    bool hide_name;
};

struct row_rule {
    const char *where;
    const char *label;
    const char **columns; /* with none, the label is on the whole row */
    size_t column_count;
    unsigned line; /* in the policy */
};

struct table_spec {
    struct read_settings read;
    const char **labels; /* on the table; none of them is empty */
    size_t label_count;
    struct column_rule *columns; /* a name may come more than once */
    size_t column_count;
    struct row_rule *rules;
    size_t rule_count;
};
