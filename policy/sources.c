#include "policy/sources.h"

#include <limits.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/util.h"

static const struct source_ending {
    const char *text;
    enum source_format format;
    bool may_be_packed;
} ENDINGS[] = {{".parquet", SOURCE_PARQUET, false}, {".jsonl", SOURCE_JSONL, true},
               {".ndjson", SOURCE_JSONL, true},     {".xlsx", SOURCE_SHEET, false},
               {".json", SOURCE_JSON, true},        {".xml", SOURCE_XML, true}};

static const struct source_ending *ending_of(const char *name)
{
    const struct text unpacked = {name, catalog_unpacked_length(name)};
    for (const struct source_ending *ending = ENDINGS; ending < ENDINGS + COUNT_OF(ENDINGS);
         ending++)
        if (text_ends_with(ending->may_be_packed ? unpacked : text_of(name), ending->text))
            return ending;
    return NULL;
}

enum source_format source_format_of(const char *name)
{
    return ending_of(name) ? ending_of(name)->format : SOURCE_TEXT;
}

bool catalog_names_workbook(const char *path)
{
    return source_format_of(path) == SOURCE_SHEET;
}

bool catalog_names_data(const char *name)
{
    static const char *const UNREAD[] = {
        ".xls", ".xlsm",   ".xlsb",     ".ods",    ".avro",   ".orc", ".arrow", ".feather",
        ".ipc", ".sqlite", ".sqlite3",  ".db",     ".duckdb", ".mdb", ".accdb", ".dbf",
        ".sav", ".dta",    ".sas7bdat", ".rds",    ".rdata",  ".h5",  ".hdf5",  ".pkl",
        ".npy", ".zip",    ".7z",       ".bz2",    ".xz",     ".lz4", ".tar",   ".tgz",
        ".pq",  ".parq",   ".numbers",  ".geojson"};
    bool does = ending_of(name) || !catalog_may_be_raw(name);
    for (size_t i = 0; !does && i < COUNT_OF(UNREAD); i++)
        does = text_ends_with((struct text){name, catalog_unpacked_length(name)}, UNREAD[i]);
    return does;
}

/* Adds the patterns that may match a file by its unpacked name, or a sheet in it. */
static void find_for_file(const struct table_patterns *patterns, const char *unpacked,
                          struct candidates *found)
{
    glob_index_find(&patterns->index, unpacked, found);
    if (catalog_names_workbook(unpacked))
        glob_index_find_beneath(&patterns->of_sheets, unpacked, found);
}

bool source_is_opened(const struct policy *policy, const char *name)
{
    const struct source_ending *ending = ending_of(name);
    char unpacked[PATH_MAX];
    /* Excel marks a workbook that it has open with such a file. */
    if (!ending || strlen(name) >= sizeof unpacked || strncmp(basename(name), "~$", 2) == 0)
        return false;
    *(char *)mempcpy(unpacked, name, catalog_unpacked_length(name)) = '\0';
    bool is_named = !policy->path && !format_is_document(ending->format);
    bool is_raw = false, is_barred = false;
    struct candidates found = {0};
    find_for_file(&policy->tables, unpacked, &found);
    if (name[strlen(unpacked)])
        glob_index_find(&policy->tables.index, name, &found);
    for (const struct table_pattern *pattern; (pattern = tables_next(&policy->tables, &found));) {
        if (pattern->is_raw || pattern->sets_raw) {
            const bool matches =
                glob_matches(&pattern->glob, name) || glob_matches(&pattern->glob, unpacked);
            is_raw |= matches && pattern->is_raw;
            is_barred |= matches && !pattern->is_raw;
        }
        if (is_named || !pattern->serves_tables ||
            (pattern->sets_raw && !pattern->has_public && !pattern->purposes.items))
            continue;
        is_named = ending->format == SOURCE_SHEET && pattern_names_sheets(pattern)
                       ? glob_may_match_beneath(&pattern->glob, name)
                       : text_ends_with(text_of(pattern->text), ending->text) &&
                             glob_matches(&pattern->glob, unpacked);
    }
    return is_named && (!is_raw || is_barred);
}

bool source_is_guarded(const struct policy *policy, const char *name)
{
    const struct source_ending *ending = ending_of(name);
    char table[PATH_MAX + sizeof ".csv"], unpacked[PATH_MAX];
    if (!ending || strlen(name) >= sizeof unpacked)
        return false;
    snprintf(unpacked, sizeof unpacked, "%.*s", (int)catalog_unpacked_length(name), name);
    snprintf(table, sizeof table, "%s.csv", unpacked);
    struct candidates found = {0};
    glob_index_find(&policy->tables.index, table, &found);
    find_for_file(&policy->tables, unpacked, &found);
    for (const struct table_pattern *pattern; (pattern = tables_next(&policy->tables, &found));) {
        const struct text text = text_of(pattern->text);
        if (pattern->list.items && text_ends_with(text, ending->text) &&
            glob_matches(&pattern->glob, unpacked))
            return true;
        if (pattern_protects(pattern) &&
            (ending->format == SOURCE_SHEET
                 ? pattern_names_sheets(pattern) && glob_may_match_beneath(&pattern->glob, name)
                 : text_ends_with(text, table + strlen(unpacked) - strlen(ending->text)) &&
                       glob_matches(&pattern->glob, table)))
            return true;
    }
    return false;
}

bool source_serves_sheet(const struct policy *policy, const char *path)
{
    bool does = !policy->path;
    struct candidates found = {0};
    glob_index_find(&policy->tables.index, path, &found);
    for (const struct table_pattern *pattern; (pattern = tables_next(&policy->tables, &found));)
        does |=
            pattern->serves_tables &&
            (pattern_names_sheets(pattern) || text_ends_with(text_of(pattern->text), ".xlsx")) &&
            glob_matches(&pattern->glob, path);
    return does;
}

bool source_is_backup(const struct policy *policy, const char *name)
{
    char start[PATH_MAX];
    const size_t len = strlen(name), first = (size_t)(basename(name) - name);
    for (size_t end = first + 1; end < MIN(len, sizeof start); end++) {
        if (ascii_letter(name[end]))
            continue;
        *(char *)mempcpy(start, name, end) = '\0';
        if (source_is_opened(policy, start) &&
            (end != catalog_unpacked_length(name) || !ending_of(name)))
            return true;
    }
    return false;
}

int source_split_path(const char *path, struct arena *arena, const char **file, const char **sheet,
                      struct error *err)
{
    const size_t len = strlen(path) - MIN(strlen(path), strlen(".csv"));
    *file = *sheet = NULL;
    if (strcmp(path + len, ".csv") != 0)
        return 0;
    char *stem = arena_copy(arena, path, len), *slash = stem ? strrchr(stem, '/') : NULL;
    if (!stem)
        return fail_memory(err);
    if (slash && text_ends_with((struct text){stem, (size_t)(slash - stem)}, ".xlsx")) {
        *slash = '\0';
        *file = stem;
        *sheet = slash + 1;
    } else if (text_ends_with(text_of(stem), ".json") || text_ends_with(text_of(stem), ".xml")) {
        *file = stem;
    }
    return 0;
}

/* Hive and Spark escape what a folder's name cannot hold, and have a word for null. */
static int add_partition(struct table_spec *spec, struct text folder, bool is_shown,
                         struct arena *arena, struct error *err)
{
    const char *sign = memchr(folder.data, '=', folder.len);
    if (!sign || sign == folder.data)
        return 0;
    char *name = arena_copy(arena, folder.data, folder.len);
    spec->partitions =
        arena_extend(arena, spec->partitions, spec->partition_count, sizeof *spec->partitions);
    if (!name || !spec->partitions)
        return fail_memory(err);
    char *value = name + (sign - folder.data);
    *value++ = '\0';
    if (!text_percent_decode(name) || !text_percent_decode(value) ||
        strcmp(value, "__HIVE_DEFAULT_PARTITION__") == 0)
        *value = '\0';
    spec->partitions[spec->partition_count++] =
        (struct partition){name, {value, (uint32_t)strlen(value), 0}, is_shown};
    return 0;
}

static int add_partitions(struct table_spec *spec, const char *path, bool is_shown,
                          struct arena *arena, struct error *err)
{
    int rc = 0;
    for (const char *rest = path; !rc && strchr(rest, '/');) {
        struct text folder = path_next(&rest);
        if (!text_ends_with(folder, ".xlsx"))
            rc = add_partition(spec, folder, is_shown, arena, err);
    }
    return rc;
}

int source_describe(struct table_entry *table, const char *sheet, struct arena *arena,
                    struct error *err)
{
    struct read_settings *read = &table->spec.read;
    if (table->is_raw)
        return 0;
    read->format = source_format_of(table->file);
    if ((read->sheet = sheet)) { /* it is made CSV here, in this way */
        read->delimiter = ',';
        read->quote = '"';
        read->escape = ESCAPE_DOUBLE;
    }
    /* A rule goes by where the file really is, and a reader by the name that they see. */
    const bool is_elsewhere =
        strncmp(table->file, table->path, (size_t)(basename(table->file) - table->file)) != 0;
    int rc = is_elsewhere ? add_partitions(&table->spec, table->file, false, arena, err) : 0;
    return rc ? rc : add_partitions(&table->spec, table->path, true, arena, err);
}
