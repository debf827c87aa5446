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
    bool is_empty;     /* it only serves */
    const char *label; /* NULL or "" for none */
    struct column_rule *columns;
    size_t column_count;
    struct row_rule *rules;
    size_t rule_count;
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

/* Adds a pattern's settings to those of the patterns before it. */
int table_spec_add(struct table_spec *spec, const struct table_pattern *pattern,
                   struct arena *arena, struct error *err);
