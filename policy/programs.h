/* The policy's `filters` and `uploads`. */
#pragma once

#include "policy/glob.h"
#include "policy/yaml.h"

struct filter {
    const char *name;
    const char **run; /* ends with NULL; the first is an absolute path */
    const char *allow;
    int64_t timeout;
    uint64_t memory, processes;
    uint64_t max_output; /* 0: in proportion to its input */
    struct digest digest;
    unsigned line;
};

struct filters {
    struct filter *items;
    size_t count;
};

struct upload_rule {
    const char *pattern;
    struct glob glob;
    const char *allow;
    const char *query; /* its keys, with no `?`; or NULL */
    uint64_t max_size;
    unsigned line;
};

struct upload_rules {
    struct upload_rule *items; /* in the order written */
    size_t count;
};

/* Into an `int64_t` of nanoseconds, and a `uint64_t`. Both are above 0. */
yaml_reader yaml_read_duration, yaml_read_count;
yaml_reader filters_read, upload_rules_read;
/* NULL if there is none. */
const struct filter *filters_find(const struct filters *filters, struct text name);
