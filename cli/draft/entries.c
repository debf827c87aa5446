#include "cli/draft/entries.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/wildcard.h"
#include "gate/owner.h"

bool entry_is_link(const struct table_entry *entry)
{
    return !text_equal(text_of(entry->path),
                       (struct text){entry->file, catalog_unpacked_length(entry->file)});
}

static bool has_entry_in_columns(const struct table_spec *spec, struct headings headings,
                                 const struct field *column)
{
    for (size_t i = 0; i < spec->column_count; i++)
        if (headings_name_means(headings, column, text_of(spec->columns[i].name)))
            return true;
    return false;
}

static void add_column(struct document *document, struct draft_table *table, const char *name)
{
    struct buf pattern = {0};
    wildcard_escape(text_trim(text_of(name)), &pattern);
    yaml_add(document, &table->columns,
             (struct yaml_node){.text = document_keep(document, &pattern)});
}

static void add_label_column(struct document *document, struct draft_table *table,
                             const char *heading)
{
    const struct text trimmed = text_trim(text_of(heading));
    if (text_map_get(&table->label_names, trimmed))
        return;
    const char *name = arena_copy(document->arena, trimmed.data, trimmed.len);
    document->failed |=
        !name || !text_map_put(&table->label_names, document->arena, text_of(name), name);
    yaml_add(document, &table->label_columns, (struct yaml_node){.text = name ? name : ""});
}

/* Sums of these do not agree by chance. */
static uint64_t mixed_hash(struct text name)
{
    return XXH3_64bits(&(uint64_t){text_name_hash(name)}, sizeof(uint64_t));
}

static int take_headings(struct document *document, struct draft_table *table,
                         struct headings headings, struct arena *scratch, struct error *err)
{
    const struct table_spec *spec = &table->entry->spec;
    struct schema columns;
    int code = headings_columns(headings, scratch, &columns, err);
    for (uint32_t i = 0; !code && i < columns.count; i++)
        if (!has_entry_in_columns(spec, headings, &columns.fields[i]) &&
            spec_is_public(spec, text_of(columns.fields[i].name)))
            add_column(document, table, columns.fields[i].name);
    for (size_t i = 0; i < table->columns.count; i++)
        table->likeness += mixed_hash(text_of(table->columns.items[i].text));
    for (uint32_t field = 0; field < headings.count; field++) {
        struct text heading = text_of(headings.names[field]);
        table->likeness += mixed_hash(heading);
        if (heading_is_label(heading, &(struct text){0}))
            add_label_column(document, table, heading.data);
    }
    table->is_empty = headings.count == 0;
    return code;
}

static int examine(struct entries *entries, struct draft_table *table, struct error *err)
{
    const struct table_entry *entry = table->entry;
    const char *slash = strrchr(entry->path, '/');
    table->folder = arena_copy(entries->document->arena, entry->path,
                               slash ? (size_t)(slash - entry->path) : 0);
    table->columns = (struct yaml_node){.kind = YAML_LIST, .key = "public"};
    table->label_columns = (struct yaml_node){.kind = YAML_LIST, .key = "label_columns"};
    for (size_t i = 0; i < entry->spec.label_columns.count; i++) /* even those that it lacks */
        add_label_column(entries->document, table, entry->spec.label_columns.items[i]);
    struct arena scratch = {0};
    struct headings headings;
    int code = table->folder ? inspect_headings(entries->owner, entry, &scratch, &headings, err)
                             : fail_memory(err);
    if (!code)
        code = take_headings(entries->document, table, headings, &scratch, err);
    arena_free(&scratch);
    table->is_unreadable = code && code != ENOMEM;
    if (table->is_unreadable)
        fprintf(stderr, "cridfs: warning: %s: no column is listed, since it cannot be read: %s\n",
                text_shown(text_of(entry->path)).string, err->message);
    return table->is_unreadable ? 0 : code;
}

const char *entries_pattern_in(struct entries *entries, const char *folder, const char *name)
{
    struct buf pattern = {0};
    buf_add_char(&pattern, '/');
    wildcard_escape(text_of(folder), &pattern);
    buf_printf(&pattern, "%s%s", *folder && *name ? "/" : "", name);
    return document_keep(entries->document, &pattern);
}

size_t entries_count_matches(struct entries *entries, const char *pattern, bool of_raw)
{
    struct glob glob;
    struct error ignored;
    if ((entries->document->failed |=
         glob_parse(entries->document->arena, pattern, &glob, &ignored) != 0))
        return 0;
    size_t key_count, count = 0;
    const struct glob_key *keys = glob_index_paths(&entries->names, &glob, &key_count);
    entries->searches++;
    for (size_t i = 0; i < key_count; i++) {
        const struct table_entry *file = &entries->files[keys[i].number];
        size_t *last_search = &entries->last_searches[keys[i].number];
        count += *last_search != entries->searches && file->is_raw == of_raw &&
                 catalog_matches(file, &glob);
        *last_search = entries->searches;
    }
    return count;
}

/* A key must not repeat, so a second entry is spelled `./x`, and a third `././x`. */
static const char *respelled(struct document *document, const char *pattern)
{
    struct buf other = {0};
    buf_printf(&other, *pattern == '/' ? ".%s" : "./%s", pattern);
    return document_keep(document, &other);
}

void entries_put(struct entries *entries, struct yaml_node entry)
{
    while (!entries->document->failed && text_map_get(&entries->keys, text_of(entry.key)))
        entry.key = respelled(entries->document, entry.key);
    entries->document->failed |=
        !text_map_put(&entries->keys, entries->document->arena, text_of(entry.key), entry.key);
    yaml_add(entries->document, entries->section, entry);
}

void entries_add(struct entries *entries, const char *pattern, const struct draft_table *table)
{
    struct document *document = entries->document;
    for (size_t i = 0; i < table->settings.count; i++) {
        const struct yaml_node *settings = &table->settings.items[i];
        struct yaml_node entry = {.kind = YAML_MAP, .key = pattern, .line = settings->line};
        yaml_add(document, &entry,
                 i ? (struct yaml_node){.kind = YAML_LIST, .key = "public"} : table->columns);
        if (i == 0 && table->label_columns.count)
            yaml_add(document, &entry, table->label_columns);
        for (size_t s = 0; s < settings->count; s++)
            yaml_add(document, &entry, settings->items[s]);
        entries_put(entries, entry);
    }
}

static const char *ending_of(const struct draft_table *table)
{
    return strrchr(table->entry->path, '.');
}

/* The one that stands for them all, if they are alike. An empty file is like any. A link has the
 * settings of what it leads to, which tomorrow's file would lack. */
static const struct draft_table *find_typical(const struct draft_table *tables, size_t count)
{
    const struct draft_table *typical = tables;
    for (const struct draft_table *table = tables; table < tables + count; table++) {
        struct digest ours = yaml_digest(&table->settings),
                      theirs = yaml_digest(&typical->settings);
        typical = typical->is_empty ? table : typical;
        if (table->is_unreadable || entry_is_link(table->entry) || !digest_equal(&ours, &theirs) ||
            strcasecmp(ending_of(table), ending_of(tables)) != 0 ||
            (!table->is_empty && table->likeness != typical->likeness))
            return NULL;
    }
    return count > 1 && !typical->is_empty ? typical : NULL;
}

/* The table `x.json.csv` is opened by a pattern that ends as its file does. */
static const char *own_pattern(struct entries *entries, const struct table_entry *entry)
{
    struct buf path = {0};
    buf_add(&path, entry->path,
            strlen(entry->path) -
                (format_is_document(entry->spec.read.format) ? strlen(".csv") : 0));
    return entries_pattern_in(entries, document_keep(entries->document, &path), "");
}

static void add_folder(struct entries *entries, const struct draft_table *tables, size_t count)
{
    struct document *document = entries->document;
    const struct draft_table *typical = find_typical(tables, count);
    char any[sizeof "*.parquet"];
    snprintf(any, sizeof any, "*%s", ending_of(tables));
    const char *name = typical && entries->narrow ? entries->narrow(entries, typical, any) : any;
    const char *pattern =
        typical && name ? entries_pattern_in(entries, tables->folder, name) : NULL;
    if (!pattern || entries_count_matches(entries, pattern, catalog_may_be_raw(any)) != count) {
        for (size_t i = 0; i < count; i++)
            entries_add(entries, own_pattern(entries, tables[i].entry), &tables[i]);
        return;
    }
    entries_add(entries, pattern, typical);
    const struct draft_table **folders =
        arena_extend(document->arena, entries->folders, entries->folder_count, sizeof(void *));
    document->failed |= !folders;
    if (folders)
        (entries->folders = folders)[entries->folder_count++] = typical;
}

static int compare_tables(const void *left, const void *right)
{
    const struct draft_table *a = left, *b = right;
    int order = strcmp(a->folder, b->folder);
    return order ? order : strcmp(a->entry->path, b->entry->path);
}

static int find_files(struct entries *entries, struct error *err)
{
    struct arena *arena = entries->document->arena;
    int code =
        catalog_walk_files(entries->owner, arena, &entries->files, &entries->file_count, err);
    if (!code && !(entries->last_searches = ARENA_NEW(arena, size_t, entries->file_count)))
        return fail_memory(err);
    for (size_t i = 0; !code && i < entries->file_count; i++)
        for (size_t n = 0; !code && n < entries->files[i].name_count; n++)
            code = glob_index_add_path(&entries->names, arena, entries->files[i].names[n], i, err);
    glob_index_sort(&entries->names);
    return code;
}

int entries_draft(struct entries *entries, struct draft_table *tables, size_t count,
                  struct error *err)
{
    int code = find_files(entries, err);
    for (size_t i = 0; !code && i < count; i++)
        code = examine(entries, &tables[i], err);
    if (code)
        return code;
    qsort(tables, count, sizeof *tables, compare_tables);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(tables[end].folder, tables[first].folder) == 0)
            end++;
        add_folder(entries, &tables[first], end - first);
    }
    return entries->document->failed ? fail_memory(err) : 0;
}
