/* Decides what is served. A name is judged before the disk is asked about it, so no failure of the
 * disk can tell a hidden table from a missing one. */
#include "policy/catalog.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/util.h"
#include "labels/label.h"
#include "policy/own_files.h"
#include "policy/peek.h"
#include "policy/site_state.h"
#include "policy/sources.h"

static const char *const TABLE_ENDINGS[] = {".csv", ".tsv", ".psv", ".txt", ".dat", ".log"};
/* In every letter case, so that no folder need be searched. The first that exists is served. */
static const char *const PACKED_ENDINGS[] = {".gz",  ".GZ",  ".Gz",  ".gZ",  ".zst", ".ZST",
                                             ".Zst", ".zSt", ".zsT", ".ZSt", ".ZsT", ".zST"};

/* The names by which one file was reached: links, and last its own. A packed name counts with
 * its ending and without. */
struct chain {
    const char *names[4 * (MOST_LINKS + 1)];
    const char *sheet;
    size_t count;
    const char *file;   /* the last */
    struct stat status; /* of the last */
};

bool catalog_is_table_name(struct text name)
{
    for (size_t i = 0; i < COUNT_OF(TABLE_ENDINGS); i++)
        if (text_ends_with(name, TABLE_ENDINGS[i]))
            return true;
    return false;
}

size_t catalog_unpacked_length(const char *name)
{
    struct text text = text_of(name);
    for (size_t i = 0; i < COUNT_OF(PACKED_ENDINGS); i++)
        if (text_ends_with(text, PACKED_ENDINGS[i]))
            return text.len - strlen(PACKED_ENDINGS[i]);
    return text.len;
}

bool catalog_may_be_raw(const char *name)
{
    return !catalog_is_table_name((struct text){name, catalog_unpacked_length(name)});
}

bool catalog_is_raw(const struct reader *reader, const char *name)
{
    return catalog_may_be_raw(name) && !source_is_opened(reader->policy, name);
}

const char *catalog_served_name(const struct reader *reader, const char *name, struct arena *arena)
{
    size_t len = catalog_unpacked_length(name);
    return name[len] && !catalog_is_raw(reader, name) ? arena_printf(arena, "%.*s", (int)len, name)
                                                      : name;
}

static int no_table(struct error *err)
{
    return fail(err, ENOENT, "no such table");
}

bool catalog_is_absence(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG;
}

int catalog_fault(const char *path, struct error *err)
{
    int code = fail_system(err, "cannot read %s", *path ? text_shown(text_of(path)).string : ".");
    return error_code(err->code = code == ENOMEM ? ENOMEM : EIO);
}

/* No empty name, no dot name, not the default policy, and not in the index. */
static bool is_reachable(const struct site *site, const char *path)
{
    if (*path == '.' || *path == '/' || strstr(path, "/.") || strstr(path, "//") ||
        text_ends_with(text_of(path), "/"))
        return false;
    if (strcmp(path, DEFAULT_POLICY) == 0) /* even if another is in force */
        return false;
    return !site->index_in_data || !path_within(site->index_in_data, path);
}

/* A table's name with more after it: `p.csv.bak`, `p.csv~`, `app.log.1`. */
static bool is_backup_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    for (const char *dot = slash ? slash : path; (dot = strchr(dot + 1, '.'));) {
        struct text rest = text_of(dot);
        for (size_t i = 0; i < COUNT_OF(TABLE_ENDINGS); i++, rest = text_of(dot))
            if (cursor_take(&rest, TABLE_ENDINGS[i]) && !ascii_letter(cursor_peek(rest, 0)))
                return true;
    }
    return false;
}

/* Whether no label on this name hides it. `*is_served` is whether it is served by itself. */
static bool is_visible(const struct reader *reader, const struct auths *auths, const char *name,
                       bool *is_served)
{
    const struct policy *policy = reader->policy;
    bool is_table = catalog_is_table_name(text_of(name)), is_barred = false;
    const bool is_opened = source_is_opened(policy, name);
    const bool may_be_raw = catalog_may_be_raw(name) && !is_opened && !is_backup_name(name) &&
                            !source_is_backup(policy, name) && !source_is_guarded(policy, name);
    *is_served = is_opened || (is_table && !policy->path);
    struct candidates found = {0};
    glob_index_find(&policy->tables.index, name, &found);
    for (const struct table_pattern *pattern; (pattern = tables_next(&policy->tables, &found));) {
        bool hides =
            auths && pattern->label && label_judge(text_of(pattern->label), auths) != LABEL_SHOWS;
        bool serves = is_table ? pattern->serves_tables : may_be_raw && pattern->is_raw;
        bool bars = may_be_raw && pattern->sets_raw && !pattern->is_raw;
        if ((hides || bars || (serves && !*is_served)) && glob_matches(&pattern->glob, name)) {
            if (hides)
                return false;
            *is_served |= serves;
            is_barred |= bars;
        }
    }
    *is_served &= !is_barred;
    return is_reachable(reader->site, name);
}

/* `*next` is where it leads if it is a link, else NULL. False sets errno. */
static bool look_at(const struct root *root, const char *name, struct arena *arena,
                    struct stat *status, const char **next)
{
    int fd = root_open_at(root, name, O_PATH);
    if (fd < 0)
        return false;
    *next = NULL;
    bool is_known = stamp_stat(fd, status) == 0;
    if (is_known && S_ISLNK(status->st_mode)) {
        char target[PATH_MAX + 1] = "";
        if (readlinkat(fd, "", target, PATH_MAX) > 0)
            *next = root_follow(root, name, target, arena);
        is_known = *next != NULL;
    }
    int cause = errno;
    close(fd);
    errno = cause;
    return is_known;
}

int catalog_source_name(const struct reader *reader, const char *path, struct arena *arena,
                        const char **name, struct error *err)
{
    const struct root *root = &reader->site->root;
    *name = path;
    if (catalog_is_raw(reader, path) || root_has(root, path, 0))
        return 0;
    for (size_t i = 0; catalog_is_absence() && i < COUNT_OF(PACKED_ENDINGS); i++) {
        const char *packed = arena_printf(arena, "%s%s", path, PACKED_ENDINGS[i]);
        if (!packed)
            return fail_memory(err);
        if (root_has(root, packed, 0)) {
            *name = packed;
            return 0;
        }
    }
    return catalog_is_absence() ? 0 : catalog_fault(path, err);
}

/* Adds a name on disk to the chain, unless it is hidden. `*is_served` is whether a table is served
 * from it, which a packed file is not when another has its served name. */
static int add_name(const struct reader *reader, const struct auths *auths, const char *name,
                    struct arena *arena, struct chain *chain, bool *is_served, struct error *err)
{
    if (!is_visible(reader, auths, name, is_served))
        return no_table(err);
    chain->file = chain->names[chain->count++] = name;
    const char *served = catalog_served_name(reader, name, arena);
    if (served == name)
        return 0;
    if (!served)
        return fail_memory(err);
    if (!is_visible(reader, auths, served, is_served))
        return no_table(err);
    chain->names[chain->count++] = served;
    const char *source;
    int code = catalog_source_name(reader, served, arena, &source, err);
    *is_served = *is_served && strcmp(source, name) == 0;
    return code;
}

static int refuse_own_file(const struct reader *reader, const char *path, const char *file,
                           const struct stat *status, struct error *err)
{
    bool is_own =
        own_files_have_name(reader->policy, path) || own_files_have_name(reader->policy, file);
    if (!is_own && !own_files_compare(reader->policy, file, status, &is_own))
        return catalog_fault(path, err);
    return is_own ? no_table(err) : 0;
}

static int follow_chain(const struct reader *reader, const struct auths *auths, const char *path,
                        struct arena *arena, struct chain *chain, struct error *err)
{
    const struct root *root = &reader->site->root;
    bool is_served;
    if (!is_visible(reader, auths, path, &is_served) || !is_served)
        return no_table(err);
    const char *name;
    int code = catalog_source_name(reader, path, arena, &name, err);
    if (code)
        return code;
    for (int links = 0; name && links <= MOST_LINKS; links++) {
        code = add_name(reader, auths, name, arena, chain, &is_served, err);
        if (code)
            return code;
        bool is_known = look_at(root, chain->file, arena, &chain->status, &name);
        if (!is_known && errno == ESTALE) /* NFS has only now learnt that it was replaced */
            is_known = look_at(root, chain->file, arena, &chain->status, &name);
        if (!is_known)
            return catalog_is_absence() ? no_table(err) : catalog_fault(path, err);
    }
    if (name || !is_served || catalog_is_raw(reader, path) != catalog_is_raw(reader, chain->file) ||
        (!catalog_is_raw(reader, path) &&
         source_format_of(path) != source_format_of(chain->file)) ||
        !S_ISREG(chain->status.st_mode))
        return no_table(err);
    return refuse_own_file(reader, path, chain->file, &chain->status, err);
}

bool catalog_matches(const struct table_entry *table, const struct glob *glob)
{
    for (size_t i = 0; i < table->name_count; i++)
        if (glob_matches(glob, table->names[i]))
            return true;
    return false;
}

void catalog_candidates(const struct table_entry *table, const struct glob_index *index,
                        struct candidates *found)
{
    for (size_t i = 0; i < table->name_count; i++)
        glob_index_find(index, table->names[i], found);
}

static int describe(const struct reader *reader, const char *path, const struct chain *chain,
                    struct arena *arena, struct table_entry *table, struct error *err)
{
    *table = (struct table_entry){.path = path,
                                  .file = chain->file,
                                  .is_raw = catalog_is_raw(reader, path),
                                  .stamp = stamp_of(&chain->status),
                                  .name_count = chain->count};
    table->names = (void *)arena_copy(arena, chain->names, chain->count * sizeof *chain->names);
    const struct table_patterns *patterns = &reader->policy->tables;
    struct digester settings;
    digest_begin(&settings);
    bool rules_use_today = false, masks_use_today = patterns->tags_use_today && !table->is_raw;
    if (!table->names)
        return fail_memory(err);
    int code = 0;
    struct candidates found = {0};
    catalog_candidates(table, &patterns->index, &found);
    for (const struct table_pattern *pattern; !code && (pattern = tables_next(patterns, &found));) {
        if (!pattern->is_empty && catalog_matches(table, &pattern->glob)) {
            digest_add(&settings, &pattern->digest, sizeof pattern->digest);
            code = table_spec_add(&table->spec, pattern, arena, err);
            rules_use_today |= pattern->rules_use_today;
            masks_use_today |= pattern->masks_use_today;
        }
    }
    if (patterns->tag_count && !table->is_raw) {
        digest_add(&settings, &patterns->tags_digest, sizeof(struct digest));
        table->spec.tags = patterns->tags;
        table->spec.tag_count = patterns->tag_count;
    }
    table->spec.rule_day = rules_use_today ? reader->today : 0;
    table->spec.mask_day = masks_use_today ? reader->today : 0;
    if (rules_use_today || masks_use_today)
        digest_add_number(&settings, (uint64_t)reader->today);
    table->settings = digest_end(&settings);
    return code ? code : source_describe(table, chain->sheet, arena, err);
}

/* `p.csvbak`; or `p.bak` beside a table, since some editors put their ending in place of its own.
 */
static int find_original(const struct root *root, const char *file, struct arena *arena,
                         bool *is_found, struct error *err)
{
    static const char *const MARKS[] = {"bak", "backup", "old", "orig", "tmp", "~"};
    struct text stem = text_of(file);
    for (size_t i = 0; i < COUNT_OF(MARKS) && !stem.data[stem.len]; i++)
        stem.len -= text_ends_with(stem, MARKS[i]) ? strlen(MARKS[i]) : 0;
    *is_found = catalog_is_table_name(stem);
    bool has_own_ending = stem.data[stem.len] && text_ends_with(stem, ".");
    for (size_t i = 0; has_own_ending && !*is_found && i < COUNT_OF(TABLE_ENDINGS); i++) {
        const char *name = arena_printf(arena, "%.*s%s", (int)stem.len - 1, file, TABLE_ENDINGS[i]);
        if (!name)
            return fail_memory(err);
        *is_found = root_has(root, name, 0);
    }
    return 0;
}

/* The owner gets a table that has no column left, so that `check` can name its columns. */
static int refuse_by_content(const struct reader *reader, bool is_owner,
                             const struct table_entry *table, struct error *err)
{
    if (!reader->policy->path)
        return 0;
    if (own_files_resemble(reader->policy, table->names[table->name_count - 1], table->is_raw))
        return no_table(err);
    enum peek_verdict verdict;
    int code = peek_judge(reader, table, &verdict, err);
    if (code)
        return code;
    return verdict == PEEK_SERVED || (verdict == PEEK_NO_COLUMNS && is_owner) ? 0 : no_table(err);
}

/* A damaged workbook lists one sheet, and has any that is asked for, so that its readers learn why.
 */
static const char *UNREADABLE[] = {"unreadable"};

static int find_sheets(const struct reader *reader, const struct chain *chain, struct arena *arena,
                       struct column_names *sheets, struct error *err)
{
    bool is_damaged = false;
    int code = peek_sheets(reader, chain->file, (uint64_t)chain->status.st_size, chain->sheet,
                           arena, sheets, &is_damaged, err);
    if (is_damaged)
        *sheets = (struct column_names){UNREADABLE, 1};
    return is_damaged ? 0 : code;
}

static int follow_to_workbook(const struct reader *reader, const struct auths *auths,
                              const char *path, struct arena *arena, struct chain *chain,
                              struct error *err)
{
    return source_format_of(path) == SOURCE_SHEET && !catalog_is_raw(reader, path)
               ? follow_chain(reader, auths, path, arena, chain, err)
               : no_table(err);
}

int catalog_sheets(const struct reader *reader, const struct auths *auths, const char *path,
                   struct arena *arena, struct column_names *sheets, struct error *err)
{
    struct chain chain = {0};
    int code = follow_to_workbook(reader, auths, path, arena, &chain, err);
    return code ? code : find_sheets(reader, &chain, arena, sheets, err);
}

static int require_sheet(const struct reader *reader, const struct chain *chain,
                         struct arena *arena, struct error *err)
{
    struct column_names sheets;
    int code = find_sheets(reader, chain, arena, &sheets, err);
    for (size_t i = 0; !code && i < sheets.count; i++)
        if ((sheets.items == UNREADABLE || strcmp(sheets.items[i], chain->sheet) == 0) &&
            strlen(chain->sheet) <= LONGEST_PART)
            return 0;
    return code ? code : no_table(err);
}

/* For `x.json.csv` and `x.xlsx/Sheet.csv`. The table has such a name beneath each of its file's. */
static int follow_into_file(const struct reader *reader, const struct auths *auths,
                            const char *path, struct arena *arena, struct chain *chain,
                            struct error *err)
{
    const char *file;
    bool is_served;
    *chain = (struct chain){0};
    int code = source_split_path(path, arena, &file, &chain->sheet, err);
    if (code || !file || catalog_is_raw(reader, file))
        return code ? code : no_table(err);
    if (!is_visible(reader, auths, path, &is_served))
        return no_table(err);
    if ((code = follow_chain(reader, auths, file, arena, chain, err)))
        return code;
    for (size_t i = 0, count = chain->count; i < count; i++) {
        const char *name = arena_printf(arena, "%s%s", chain->names[i], path + strlen(file));
        if (!(chain->names[chain->count++] = name))
            return fail_memory(err);
        if (!is_visible(reader, auths, name, &is_served) ||
            (chain->sheet && (!i || i + 1 == count) && !source_serves_sheet(reader->policy, name)))
            return no_table(err);
    }
    return chain->sheet ? require_sheet(reader, chain, arena, err) : 0;
}

static int find_file(const struct reader *reader, const struct auths *auths, const char *path,
                     struct arena *arena, struct chain *chain, struct error *err)
{
    if ((source_format_of(path) == SOURCE_SHEET || format_is_document(source_format_of(path))) &&
        !catalog_is_raw(reader, path))
        return no_table(err); /* its tables have other names */
    int code = follow_chain(reader, auths, path, arena, chain, err);
    return code == ENOENT ? follow_into_file(reader, auths, path, arena, chain, err) : code;
}

const char *catalog_why_unread(const struct reader *reader, const struct auths *auths,
                               const char *path)
{
    const struct policy *policy = reader->policy;
    bool is_served, would_be = !policy->path;
    if (!catalog_names_data(path) || !catalog_may_be_raw(path) ||
        !is_visible(reader, auths, path, &is_served) || own_files_have_name(policy, path) ||
        own_files_resemble(policy, path, true) || (is_served && catalog_is_raw(reader, path)))
        return NULL;
    struct candidates found = {0};
    glob_index_find(&policy->tables.index, path, &found);
    for (const struct table_pattern *pattern; (pattern = tables_next(&policy->tables, &found));)
        would_be |= pattern->serves_tables && glob_matches(&pattern->glob, path);
    struct arena scratch = {0};
    struct stat status;
    const char *link;
    const bool is_there = would_be &&
                          look_at(&reader->site->root, path, &scratch, &status, &link) &&
                          S_ISREG(status.st_mode);
    arena_free(&scratch);
    if (!is_there || (is_served && !format_is_document(source_format_of(path))))
        return NULL;
    return is_served ? "its table has .csv after its name"
           : source_format_of(path)
               ? "such a file is a table only where a pattern of the policy ends in .parquet, "
                 ".jsonl, .ndjson, .json, .xml or .xlsx"
               : "it is of a kind that is not read; save it as CSV, Parquet or .xlsx";
}

int catalog_table(const struct reader *reader, const struct auths *auths, const char *path,
                  struct arena *arena, struct table_entry *table, struct error *err)
{
    struct chain chain = {0};
    path = arena_string(arena, path);
    int code = path ? find_file(reader, auths, path, arena, &chain, err) : fail_memory(err);
    if (code || (code = describe(reader, path, &chain, arena, table, err)))
        return code;
    bool is_backup = false;
    if (table->is_raw &&
        (code = find_original(&reader->site->root, table->file, arena, &is_backup, err)))
        return code;
    return is_backup ? no_table(err) : refuse_by_content(reader, !auths, table, err);
}

int catalog_foresee(const struct reader *reader, const char *file, struct arena *arena,
                    struct table_entry *table, struct error *err)
{
    const char *unpacked = catalog_served_name(reader, file, arena);
    const enum source_format format =
        catalog_is_raw(reader, file) ? SOURCE_TEXT : source_format_of(file);
    const char *path =
        unpacked && format_is_document(format) ? arena_printf(arena, "%s.csv", unpacked) : unpacked;
    bool is_served;
    if (!path)
        return fail_memory(err);
    if (!is_visible(reader, NULL, unpacked, &is_served) || !is_served ||
        own_files_resemble(reader->policy, unpacked, catalog_is_raw(reader, unpacked)))
        return fail(err, EACCES, "the policy would not serve a file of this name");
    if (format == SOURCE_SHEET)
        return fail(err, EACCES,
                    "a workbook cannot be uploaded as a table; save each sheet as CSV");
    return describe(reader, path,
                    &(struct chain){.names = {file, unpacked, path}, .count = 3, .file = file},
                    arena, table, err);
}

int catalog_is_taken(const struct reader *reader, const char *path, struct arena *arena,
                     bool *is_taken, struct error *err)
{
    const char *source;
    int code = catalog_source_name(reader, path, arena, &source, err);
    if (code)
        return code;
    *is_taken = root_has(&reader->site->root, source, 0);
    return *is_taken || catalog_is_absence() ? 0 : catalog_fault(path, err);
}

int catalog_open(const struct reader *reader, struct table_entry *table, int *fd, struct error *err)
{
    /* A FIFO may have taken the file's place. */
    *fd = table->staged
              ? fcntl(table->staged->fd, F_DUPFD_CLOEXEC, 0)
              : root_open_at(&reader->site->root, table->file, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (*fd < 0)
        return catalog_is_absence() ? no_table(err) : catalog_fault(table->path, err);
    struct stat status;
    int code = stamp_stat(*fd, &status) == 0 ? 0 : catalog_fault(table->path, err);
    if (!code)
        code = S_ISREG(status.st_mode)
                   ? refuse_own_file(reader, table->path, table->file, &status, err)
                   : no_table(err);
    if (code) {
        close(*fd);
        *fd = -1;
        return code;
    }
    table->stamp = stamp_of(&status);
    return 0;
}

int catalog_open_folder(const struct reader *reader, const char *path, int flags, int *fd,
                        struct error *err)
{
    const struct site *site = reader->site;
    errno = ENOENT;
    *fd = is_reachable(site, path) ? root_open_at(&site->root, path, flags | O_DIRECTORY) : -1;
    if (*fd >= 0)
        return 0;
    return catalog_is_absence() ? fail(err, ENOENT, "no such folder") : catalog_fault(path, err);
}

static int stamp_workbook(const struct reader *reader, const struct auths *auths, const char *path,
                          struct stamp *stamp, struct error *err)
{
    struct arena scratch = {0};
    struct chain chain = {0};
    int code = follow_to_workbook(reader, auths, path, &scratch, &chain, err);
    arena_free(&scratch);
    *stamp = stamp_of(&chain.status);
    stamp->size = 0;
    return code == ENOENT ? fail(err, ENOENT, "no such folder") : code;
}

bool catalog_is_only_for_process(const struct reader *reader, const char *path)
{
    return views_have_only_process(&reader->policy->views, text_of(path)) &&
           !root_has(&reader->site->root, path, O_DIRECTORY);
}

int catalog_folder(const struct reader *reader, const struct auths *auths, const char *path,
                   struct stamp *stamp, struct error *err)
{
    int fd;
    int code = catalog_open_folder(reader, path, O_PATH, &fd, err);
    if (code == ENOENT && source_format_of(path) == SOURCE_SHEET)
        return stamp_workbook(reader, auths, path, stamp, err);
    if (code == ENOENT && views_make_folder(&reader->policy->views, path))
        code = catalog_open_folder(reader, "", O_PATH, &fd, err);
    if (code)
        return code;
    struct stat status;
    code = stamp_stat(fd, &status) == 0 ? 0 : catalog_fault(path, err);
    close(fd);
    if (code)
        return code;
    *stamp = stamp_of(&status);
    stamp->size = 0; /* on some file systems it counts the names, hidden ones too */
    return 0;
}
