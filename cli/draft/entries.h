/* The `tables` of a policy that serves just the tables and columns that are there now: an anchored
 * pattern for each table, or one for a folder of like tables. `init` and `upgrade` both write it.
 */
#pragma once

#include "base/text_map.h"
#include "cli/draft/document.h"
#include "policy/catalog.h"

struct draft_table {
    const struct table_entry *entry;
    /* A list of maps, with no `public`. Settings that cannot share a map get a pattern each. */
    struct yaml_node settings;
    /* The rest is set by entries_draft(). */
    const char *folder;
    struct yaml_node columns, label_columns;
    struct text_map label_names; /* the texts in `label_columns` */
    uint64_t likeness;           /* a hash of its headings, in any order */
    bool is_empty, is_unreadable;
};

struct entries {
    struct document *document;
    const struct reader *owner;
    struct yaml_node *section; /* an empty map, which gets them */
    /* Optional: narrows `any`, the name that stands for a folder's tables, or gives NULL for none.
     */
    const char *(*narrow)(struct entries *entries, const struct draft_table *typical,
                          const char *any);
    /* The rest is set by entries_draft(). */
    struct table_entry *files; /* all that DATA has */
    struct glob_index names;   /* of those files */
    size_t file_count;
    size_t searches, *last_searches;    /* by file, so that one with several names counts once */
    struct text_map keys;               /* of the section */
    const struct draft_table **folders; /* a table from each that got a pattern */
    size_t folder_count;
};

/* Reorders `tables`, and warns of those whose headings cannot be read. */
int entries_draft(struct entries *entries, struct draft_table *tables, size_t count,
                  struct error *err);
/* Adds a table's entry under a pattern; and any entry, spelling its key anew if that is taken. */
void entries_add(struct entries *entries, const char *pattern, const struct draft_table *table);
void entries_put(struct entries *entries, struct yaml_node entry);
/* `/FOLDER/` and then `name`, which is a pattern already. */
const char *entries_pattern_in(struct entries *entries, const char *folder, const char *name);
/* How many of DATA's tables, or of its raw objects, a pattern matches. */
size_t entries_count_matches(struct entries *entries, const char *pattern, bool of_raw);
/* Whether the table is reached through a link. */
bool entry_is_link(const struct table_entry *entry);
