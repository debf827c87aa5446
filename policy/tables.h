/* The `tables` section of the policy: what each pattern says, and how patterns add up. */
#pragma once

#include "index/spec.h"
#include "policy/glob.h"
#include "policy/yaml.h"

struct table_pattern {
    const char *text;
    unsigned line;
    struct glob glob;
    struct digest digest;
    bool is_raw;
    bool is_empty;     /* it only serves */
    const char *label; /* NULL or "" for none */
    struct column_rule *columns;
    size_t column_count;
    struct row_rule *rules;
    size_t rule_count;
    const char *subject, *consents;
    struct table_purposes purposes;
    struct read_settings read;
    bool sets_malformed, sets_dates, sets_missing;
};

struct table_patterns {
    struct table_pattern *items; /* in the order written */
    size_t count;
};

/* Into a `struct table_patterns`. */
yaml_reader tables_read;
/* Into a `const char *`. The label must be well-formed. */
yaml_reader yaml_read_label;

/* Once the whole policy is read: compiles the masks, and checks the names of purposes. `key` may be
 * NULL. A fault reads `FILE:LINE: cause`. */
struct purposes;
int tables_settle(struct table_patterns *tables, const struct purposes *purposes,
                  const uint8_t *key, const struct yaml_file *file, struct error *err);

/* Adds a pattern's settings to those of the patterns before it. */
int table_spec_add(struct table_spec *spec, const struct table_pattern *pattern,
                   struct arena *arena, struct error *err);
