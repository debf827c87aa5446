/* Replaces the old patterns with entries for the tables that they serve now. What an old pattern
 * withheld from files that can still appear, it goes on withholding. */
#include "base/util.h"
#include "base/wildcard.h"
#include "cli/draft/entries.h"
#include "cli/upgrade/upgrade.h"
#include "query/request.h"
#include "query/validate.h"

/* What one of the old patterns has to do with the files that are there. */
struct pattern_use {
    bool is_used, matches_raw;
    const struct draft_table **tables; /* that it matches */
    size_t table_count;
    const struct draft_table **folders; /* in which it may name a file */
    size_t folder_count;
};

struct rewrite {
    struct entries entries;
    const struct table_patterns *patterns;
    struct yaml_node old;     /* has a node for each of the patterns */
    struct pattern_use *uses; /* likewise */
    struct text_map counted;  /* the sources of the views with min_group that have no subject */
    struct draft_table *tables;
    size_t table_count;
    struct buf *report;
};

static const struct yaml_node NO_COLUMNS = {.kind = YAML_LIST, .key = "public"};

static bool source_has_subject(const struct target *target)
{
    while (target->input_count)
        target = target->inputs;
    return request_has_subject(
        &(struct target){.tables = target->tables, .table_count = target->table_count});
}

/* Such a view counted rows, unless a table that it joins has a subject: then it failed. */
static int find_counted(struct rewrite *rewrite, struct arena *arena, struct error *err)
{
    const struct reader *owner = rewrite->entries.owner;
    const struct named_views *views = &owner->policy->views;
    int rc = 0;
    for (size_t i = 0; !rc && i < views->count; i++) {
        struct request request;
        const char *source;
        if (!views->items[i].min_group)
            continue;
        if (request_resolve(&request, arena, owner, "", views->items[i].path, err) == ENOMEM)
            return ENOMEM;
        rc = named_view_source(owner->policy, &views->items[i], arena, &source, err);
        if (rc || (source && source_has_subject(&request.target)))
            continue;
        if (!source || request_has_subject(&request.target))
            return fail(err, EINVAL,
                        "line %u: min_group cannot tell who is behind view '%s'; have it "
                        "group a table with a 'subject', or remove it",
                        views->items[i].line, views->items[i].path);
        struct text path = text_of(strcmp(source, "view") ? source : "");
        while (text_ends_with(path, "/"))
            path.len--;
        if (!text_map_put(&rewrite->counted, arena, path, source))
            return fail_memory(err);
    }
    return rc;
}

static bool is_counted(const struct rewrite *rewrite, const char *path)
{
    for (size_t len = 0, end = strlen(path); len <= end; len++)
        if ((len == 0 || len == end || path[len] == '/') &&
            text_map_get(&rewrite->counted, (struct text){path, len}))
            return true;
    return false;
}

/* A link goes on getting the settings of what it leads to from that table's entry. */
static bool is_own_pattern(const struct table_entry *entry, const struct glob *glob)
{
    bool is_packed = entry->file[catalog_unpacked_length(entry->file)];
    struct table_entry target = {.names = entry->names + entry->name_count - 1 - is_packed,
                                 .name_count = 1U + is_packed};
    return catalog_matches(entry, glob) &&
           !(entry_is_link(entry) && catalog_matches(&target, glob));
}

/* Whether patterns that have `public` already, and so are kept, say all there is to say of it. */
static bool is_settled(const struct rewrite *rewrite, const struct table_entry *entry)
{
    bool is_served = false;
    struct candidates found = {0};
    catalog_candidates(entry, &rewrite->patterns->index, &found);
    for (size_t i; candidates_next(&found, &i);) {
        const struct table_pattern *pattern = &rewrite->patterns->items[i];
        if (!is_own_pattern(entry, &pattern->glob))
            continue;
        if (!pattern->has_public && !pattern->is_empty && pattern->serves_tables)
            return false;
        is_served |= pattern->has_public;
    }
    return is_served && !is_counted(rewrite, entry->path);
}

static struct draft_table gather(struct rewrite *rewrite, const struct table_entry *entry)
{
    struct document *document = rewrite->entries.document;
    struct draft_table table = {.entry = entry, .settings.kind = YAML_LIST};
    struct yaml_node subject = {.key = "subject", .text = entry->spec.subject};
    if (!subject.text && is_counted(rewrite, entry->path)) {
        subject.text = ROW_SUBJECT;
        buf_printf(rewrite->report, "%s: min_group counted its rows, so its subject is \"%s\"\n",
                   text_shown(text_of(entry->path)).string, subject.text);
    }
    upgrade_merge(document, &table.settings,
                  &(struct yaml_node){.items = &subject, .count = subject.text != NULL});
    struct candidates found = {0};
    catalog_candidates(entry, &rewrite->patterns->index, &found);
    for (size_t i; candidates_next(&found, &i);) {
        const struct table_pattern *pattern = &rewrite->patterns->items[i];
        if (!pattern->has_public && is_own_pattern(entry, &pattern->glob)) {
            upgrade_merge(document, &table.settings, &rewrite->old.items[i]);
            rewrite->uses[i].is_used = true;
        }
    }
    return table;
}

/* What the pattern would call a file directly in the folder; or NULL. */
static const struct text *name_within(const struct glob *glob, const char *folder)
{
    struct glob above = {glob->names, glob->count - 1, false};
    bool reaches = glob->count &&
                   (glob->at_any_depth || (above.count ? glob_matches(&above, folder) : !*folder));
    return reaches ? &glob->names[above.count] : NULL;
}

static const char *keep_name(struct entries *entries, struct text name)
{
    struct buf copy = {0};
    buf_add(&copy, name.data, name.len);
    return document_keep(entries->document, &copy);
}

/* A folder's pattern must serve no name that the old ones did not. */
static const char *narrow(struct entries *entries, const struct draft_table *typical,
                          const char *any)
{
    const struct table_patterns *patterns =
        CONTAINER_OF(entries, struct rewrite, entries)->patterns;
    struct buf stranger = {0};
    buf_printf(&stranger, "%s%s\x01%s", typical->folder, *typical->folder ? "/" : "", any + 1);
    const char *path = document_keep(entries->document, &stranger), *narrower = NULL;
    struct candidates found = {0};
    glob_index_find(&patterns->index, typical->entry->path, &found);
    for (size_t i; candidates_next(&found, &i);) {
        const struct glob *glob = &patterns->items[i].glob;
        const struct text *name = name_within(glob, typical->folder);
        if (!patterns->items[i].serves_tables || !glob_matches(glob, typical->entry->path))
            continue;
        if (glob_matches(glob, path))
            return any;
        if (name && wildcard_is_open(*name))
            narrower = keep_name(entries, *name);
    }
    return narrower;
}

static bool shares_a_column(const struct draft_table *table, const struct draft_table *folder)
{
    const struct table_spec *spec = &table->entry->spec;
    for (size_t f = 0; f < folder->columns.count; f++) {
        struct text listed = text_of(folder->columns.items[f].text);
        for (size_t i = 0; i < table->columns.count; i++)
            if (text_same_name(listed, text_of(table->columns.items[i].text)))
                return true;
        for (size_t i = 0; i < spec->column_count; i++)
            if (wildcard_matches(listed, text_of(spec->columns[i].name)))
                return true;
    }
    return false;
}

/* Whether a table of the pattern's one name would show anything, were it put in the folder. */
static bool may_show_in(const struct rewrite *rewrite, size_t number,
                        const struct draft_table *folder)
{
    const struct pattern_use *use = &rewrite->uses[number];
    for (size_t i = 0; i < use->table_count; i++)
        if (shares_a_column(use->tables[i], folder))
            return true;
    return !rewrite->uses[number].is_used;
}

/* A folder's pattern serves tomorrow's `x-secret.csv`, so `*-secret.csv` must still label it. */
static void guard_folder(struct rewrite *rewrite, const struct draft_table *folder, size_t number)
{
    struct entries *entries = &rewrite->entries;
    const struct table_pattern *pattern = &rewrite->patterns->items[number];
    const struct yaml_node *old = &rewrite->old.items[number];
    const struct text *name = name_within(&pattern->glob, folder->folder);
    if (!name || pattern->has_public || !(pattern_protects(pattern) || yaml_find(old, "read")) ||
        !(wildcard_is_open(*name) ||
          (catalog_is_table_name(*name) && may_show_in(rewrite, number, folder))))
        return;
    const char *key = entries_pattern_in(entries, folder->folder, keep_name(entries, *name));
    if (entries_count_matches(entries, key, false))
        return;
    struct draft_table table = {.columns = NO_COLUMNS, .settings.kind = YAML_LIST};
    upgrade_merge(entries->document, &table.settings, old);
    entries_add(entries, key, &table);
}

/* Raw objects are still served by pattern, so they need the labels of the old ones. A pattern that
 * guarded cells made them EIO. With no column listed, it serves no table. */
static void keep_for_raw(struct rewrite *rewrite, size_t number)
{
    struct entries *entries = &rewrite->entries;
    const struct table_pattern *pattern = &rewrite->patterns->items[number];
    const struct yaml_node *old = &rewrite->old.items[number];
    bool is_barred = pattern->column_count || pattern->rule_count || pattern->purposes.items ||
                     pattern->label_columns.count || (pattern->sets_raw && !pattern->is_raw);
    bool has_label = pattern->label && *pattern->label;
    bool names_tables = !catalog_may_be_raw(pattern->text);
    if (!(pattern->is_raw || is_barred || has_label) ||
        (names_tables && !rewrite->uses[number].matches_raw))
        return;
    struct yaml_node kept = {.kind = YAML_MAP, .key = old->key, .line = old->line};
    if (pattern->is_raw || is_barred)
        yaml_add(entries->document, &kept,
                 (struct yaml_node){.key = "raw", .text = is_barred ? "false" : "true"});
    if (has_label)
        yaml_add(entries->document, &kept, *yaml_find(old, "label"));
    if (has_label || is_barred || entries->section->count == 0)
        yaml_add(entries->document, &kept, NO_COLUMNS);
    entries_put(entries, kept);
    rewrite->uses[number].is_used |= !is_barred;
}

static void add_to(struct document *document, const struct draft_table ***list, size_t *count,
                   const struct draft_table *table)
{
    const struct draft_table **longer =
        arena_extend(document->arena, *list, *count, sizeof(void *));
    document->failed |= !longer;
    if (longer)
        (*list = longer)[(*count)++] = table;
}

/* `table` is NULL for a raw object. */
static void note_matches(struct rewrite *rewrite, const struct table_entry *entry,
                         const struct draft_table *table)
{
    struct candidates found = {0};
    catalog_candidates(entry, &rewrite->patterns->index, &found);
    for (size_t i; candidates_next(&found, &i);) {
        struct pattern_use *use = &rewrite->uses[i];
        if (!catalog_matches(entry, &rewrite->patterns->items[i].glob))
            continue;
        if (table)
            add_to(rewrite->entries.document, &use->tables, &use->table_count, table);
        else
            use->matches_raw = true;
    }
}

static void note_folder(struct rewrite *rewrite, const struct draft_table *folder)
{
    struct candidates found = {0};
    glob_index_find_beneath(&rewrite->patterns->index, folder->folder, &found);
    for (size_t i; candidates_next(&found, &i);)
        if (name_within(&rewrite->patterns->items[i].glob, folder->folder))
            add_to(rewrite->entries.document, &rewrite->uses[i].folders,
                   &rewrite->uses[i].folder_count, folder);
}

static void note_uses(struct rewrite *rewrite)
{
    const struct entries *entries = &rewrite->entries;
    for (size_t i = 0; i < rewrite->table_count; i++)
        note_matches(rewrite, rewrite->tables[i].entry, &rewrite->tables[i]);
    for (size_t i = 0; i < entries->file_count; i++)
        if (entries->files[i].is_raw)
            note_matches(rewrite, &entries->files[i], NULL);
    for (size_t i = 0; i < entries->folder_count; i++)
        note_folder(rewrite, entries->folders[i]);
}

static void keep_guards(struct rewrite *rewrite)
{
    bool serves_raw = false;
    for (size_t i = 0; i < rewrite->patterns->count; i++) {
        serves_raw |= rewrite->patterns->items[i].is_raw;
        for (size_t f = 0; f < rewrite->uses[i].folder_count; f++)
            guard_folder(rewrite, rewrite->uses[i].folders[f], i);
    }
    for (size_t i = 0; i < rewrite->patterns->count; i++) {
        rewrite->uses[i].is_used |= rewrite->patterns->items[i].has_public;
        if (rewrite->patterns->items[i].has_public)
            entries_put(&rewrite->entries, rewrite->old.items[i]);
        else if (serves_raw)
            keep_for_raw(rewrite, i);
    }
}

static const char *comment_out_unused(struct rewrite *rewrite)
{
    struct buf lines = {0};
    for (size_t i = 0; i < rewrite->patterns->count; i++) {
        if (rewrite->uses[i].is_used || rewrite->patterns->items[i].is_empty)
            continue;
        buf_add_string(&lines, lines.len ? "" : "  # These patterns matched no table:\n");
        document_write(rewrite->entries.document, &rewrite->old.items[i], "  #", &lines);
        buf_printf(rewrite->report, "%s: matches no table, so it is now a comment\n",
                   text_shown(text_of(rewrite->old.items[i].key)).string);
    }
    return document_keep(rewrite->entries.document, &lines);
}

static void report_entries(const struct rewrite *rewrite)
{
    const struct yaml_node *section = rewrite->entries.section;
    for (size_t i = 0; i < rewrite->old.count; i++)
        if (rewrite->uses[i].is_used &&
            !text_map_get(&rewrite->entries.keys, text_of(rewrite->old.items[i].key)))
            buf_printf(rewrite->report, "%s: replaced by the tables that it matches\n",
                       text_shown(text_of(rewrite->old.items[i].key)).string);
    for (size_t i = 0; i < section->count; i++) {
        const struct yaml_node *listed = yaml_find(&section->items[i], "public");
        if (listed && listed->count)
            buf_printf(rewrite->report, "%s: lists %zu public column%s\n",
                       text_shown(text_of(section->items[i].key)).string, listed->count,
                       listed->count == 1 ? "" : "s");
    }
}

static int rewrite_section(struct rewrite *rewrite, struct arena *arena, struct error *err)
{
    struct table_entry *found;
    size_t count;
    int rc = find_counted(rewrite, arena, err);
    if (rc || (rc = catalog_walk(rewrite->entries.owner, NULL, "", arena, &found, &count, err)))
        return rc;
    struct draft_table *tables = rewrite->tables = ARENA_NEW(arena, struct draft_table, count);
    if (!tables || !(rewrite->uses = ARENA_NEW(arena, struct pattern_use, rewrite->old.count)))
        return fail_memory(err);
    for (size_t i = 0; i < rewrite->old.count; i++)
        upgrade_scopes(rewrite->entries.document, &rewrite->old.items[i], rewrite->report);
    for (size_t i = 0; i < count; i++)
        if (!is_settled(rewrite, &found[i]))
            tables[rewrite->table_count++] = gather(rewrite, &found[i]);
    if ((rc = entries_draft(&rewrite->entries, tables, rewrite->table_count, err)))
        return rc;
    note_uses(rewrite);
    keep_guards(rewrite);
    report_entries(rewrite);
    return 0;
}

int upgrade_tables(const struct reader *owner, struct document *document, struct buf *out,
                   struct buf *report, struct error *err)
{
    struct yaml_node *section = yaml_find(&document->root, "tables");
    if (!section) {
        buf_add(out, document->source.data, document->source.len);
        return buf_check(out, err);
    }
    struct rewrite rewrite = {
        .entries = {.document = document, .owner = owner, .section = section, .narrow = narrow},
        .patterns = &owner->policy->tables,
        .old = *section,
        .report = report};
    section->items = NULL;
    section->count = 0;
    int rc = rewrite_section(&rewrite, document->arena, err);
    return rc ? rc : document_replace(document, section, comment_out_unused(&rewrite), out, err);
}
