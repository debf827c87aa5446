/* The policy's `filters`, `deploy` and `uploads`. */
#pragma once

#include "base/text_map.h"
#include "policy/glob_index.h"
#include "policy/yaml.h"

enum { MOST_WARM = 16, MOST_WARM_IN_ALL = 64 };

struct filter {
    const char *name;
    const char **run; /* ends with NULL; the first is an absolute path */
    const char *allow;
    int64_t timeout;
    uint64_t memory, processes;
    uint64_t max_output; /* 0: in proportion to its input */
    uint64_t warm;       /* sandboxes to keep started */
    bool is_deployed;    /* by the reader, and not in the policy */
    struct digest digest;
    unsigned line;
};

struct filters {
    struct filter *items;
    size_t count;
    uint64_t warm; /* in all */
    struct text_map by_name;
};

struct deploy {
    const char *allow; /* NULL if nobody may */
    const char *folder;
    uint64_t max_size, quota; /* of one program, and of one reader's */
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
    struct glob_index index;
    struct text_map by_pattern;
};

/* Into an `int64_t` of nanoseconds, and a `uint64_t`. Both are above 0. */
yaml_reader yaml_read_duration, yaml_read_count;
yaml_reader filters_read, deploy_read, upload_rules_read;
/* NULL if there is none. */
const struct filter *filters_find(const struct filters *filters, struct text name);
bool filter_name_is_valid(struct text name);
/* With the default limits, and no program yet. */
struct filter filter_with_defaults(const char *name);
