/* The `tables` section of the policy: what each pattern says, and how patterns add up. */
#pragma once

#include "formats/spec.h"
#include "policy/glob_index.h"
#include "policy/yaml.h"

struct table_pattern {
    const char *text;
    unsigned line;
    struct glob glob;
    struct digest digest;
    bool is_raw, sets_raw;
    bool serves_tables; /* else it only adds its settings to those that others serve */
    bool is_empty;      /* it only serves */
    const char *label;  /* NULL or "" for none */
    bool has_public, is_append_only;
    struct column_set list; /* from `public`; it has no items for "*" */
    struct column_names label_columns;
    struct column_rule *columns;
    size_t column_count;
    struct row_rule *rules;
    size_t rule_count;
    const char *subject, *consents;
    bool is_first_with_consents; /* no earlier pattern names that file */
    struct table_purposes purposes;
    struct read_settings read;
    bool sets_malformed, sets_dates, sets_missing;
    bool rules_use_today, masks_use_today;
};

struct table_patterns {
    struct table_pattern *items; /* in the order written */
    size_t count;
    struct glob_index index;
    struct glob_index of_sheets; /* only those that name the sheets of a workbook */
    bool protect;                /* some pattern hides something */
    struct tag *tags;
    size_t tag_count;
    struct digest tags_digest;
    bool tags_use_today;
};

/* Into a `struct table_patterns`. */
yaml_reader tables_read, tags_read;
/* For patterns that tables_read() did not make. */
int tables_index(struct table_patterns *tables, struct arena *arena, struct error *err);
/* The next pattern of those that a search has found, in the order written; or NULL. */
const struct table_pattern *tables_next(const struct table_patterns *tables,
                                        struct candidates *found);
bool pattern_names_sheets(const struct table_pattern *pattern);
/* read_settings.c: into a `struct table_pattern`; and over the settings of the patterns before it.
 */
yaml_reader read_settings_read;
void read_settings_add(struct read_settings *read, const struct table_pattern *pattern);
/* Into a `const char *`. The label must be well-formed. */
yaml_reader yaml_read_label;

/* Once the whole policy is read: compiles the masks, and checks the names of purposes. `key` may be
 * NULL. A fault reads `FILE:LINE: cause`. */
struct purposes;
int tables_settle(struct table_patterns *tables, const struct purposes *purposes,
                  const uint8_t *key, const struct yaml_file *file, struct error *err);

/* Whether it hides anything from anybody. */
bool pattern_protects(const struct table_pattern *pattern);
/* EINVAL if they would publish a column or a table that their author has not seen. */
int tables_require_closed(const struct table_patterns *tables, const char *file, struct error *err);

/* Adds a pattern's settings to those of the patterns before it. */
int table_spec_add(struct table_spec *spec, const struct table_pattern *pattern,
                   struct arena *arena, struct error *err);

/* A mask is compiled with its policy, which outlasts a day. This changes `*mask` to a copy for
 * `day`, if it calls today(). */
int mask_for_day(const struct mask **mask, const uint8_t *key, int32_t day, struct arena *arena,
                 struct error *err);
