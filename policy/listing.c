/* The catalog's listings. Each name on disk is judged as if a reader had asked for it. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/permit.h"
#include "policy/site_state.h"
#include "policy/sources.h"

/* What has been found so far. */
struct folder_listing {
    const struct reader *reader;
    const struct auths *auths;
    struct arena *arena;
    struct folder_entry *entries; /* with their whole paths */
    size_t entry_count;
    bool keeps_tables; /* in `tables`, and not in `entries` */
    bool skips_raw;
    bool wants_one; /* the first table ends the search */
    struct table_entry *tables;
    size_t table_count;
    struct buf *unread; /* if set, it only gets a line for each file that is not read */
    unsigned unread_count;
};

static int add_entry(struct folder_listing *listing, const char *path, bool is_folder,
                     struct error *err)
{
    struct folder_entry entry = {arena_string(listing->arena, path), is_folder};
    listing->entries =
        arena_extend(listing->arena, listing->entries, listing->entry_count, sizeof entry);
    if (!entry.name || !listing->entries)
        return fail_memory(err);
    listing->entries[listing->entry_count++] = entry;
    return 0;
}

static int add_table(struct folder_listing *listing, const char *path, struct arena *scratch,
                     struct error *err)
{
    /* To a reader, a named view takes the place of a table of its name. */
    if (listing->auths && views_find(&listing->reader->policy->views, text_of(path)))
        return 0;
    struct table_entry table;
    struct arena *arena = listing->keeps_tables ? listing->arena : scratch;
    int code = catalog_table(listing->reader, listing->auths, path, arena, &table, err);
    if (code || !listing->keeps_tables)
        return code ? code : add_entry(listing, path, false, err);
    listing->tables = arena_extend(arena, listing->tables, listing->table_count, sizeof table);
    if (!listing->tables)
        return fail_memory(err);
    listing->tables[listing->table_count++] = table;
    return 0;
}

/* Keeps the failure in `err`, unless it is about a table that the reader may not know of. */
static int fail_unless_hidden(const struct folder_listing *listing, const char *path,
                              struct arena *scratch, const struct error *err)
{
    struct table_entry table;
    struct error other;
    int code = catalog_table(listing->reader, listing->auths, path, scratch, &table, &other);
    return code == ENOENT ? ENOENT : error_code(err->code);
}

/* A file of the very name `x.json.csv` takes the place of the document's table. */
static int add_document(struct folder_listing *listing, const char *file, struct arena *scratch,
                        struct error *err)
{
    const char *path = arena_printf(scratch, "%s.csv", file);
    struct table_entry table;
    if (!path)
        return fail_memory(err);
    int code = catalog_table(listing->reader, listing->auths, path, scratch, &table, err);
    return code || table.spec.read.format == SOURCE_TEXT ? code
                                                         : add_table(listing, path, scratch, err);
}

static void note_unread(struct folder_listing *listing, const char *name)
{
    enum { MOST_NOTED = 5 };
    const char *why = catalog_is_raw(listing->reader, name)
                          ? catalog_why_unread(listing->reader, listing->auths, name)
                          : NULL;
    if (why && ++listing->unread_count <= MOST_NOTED)
        buf_printf(listing->unread, "%s: left out, since %s\n", text_shown(text_of(name)).string,
                   why);
    else if (why && listing->unread_count == MOST_NOTED + 1)
        buf_add_string(listing->unread, "and more files are left out\n");
}

/* Of several files with one served name, only the one that is served adds it. */
static int consider_file(struct folder_listing *listing, const char *name, struct arena *scratch,
                         struct error *err)
{
    const char *path = catalog_served_name(listing->reader, name, scratch);
    if (!path)
        return fail_memory(err);
    if (listing->unread)
        note_unread(listing, name);
    const bool is_raw = catalog_is_raw(listing->reader, path);
    if (listing->unread || (is_raw && listing->skips_raw))
        return 0;
    const char *source = name;
    if (path != name && catalog_source_name(listing->reader, path, scratch, &source, err))
        return fail_unless_hidden(listing, path, scratch, err);
    if (strcmp(source, name) != 0)
        return 0;
    return (!is_raw && format_is_document(source_format_of(path)) ? add_document : add_table)(
        listing, path, scratch, err);
}

static int read_workbook(struct folder_listing *listing, const char *path, struct error *err)
{
    struct arena arena = {0}, scratch = {0};
    struct column_names sheets = {0};
    int code = listing->unread
                   ? 0
                   : catalog_sheets(listing->reader, listing->auths, path, &arena, &sheets, err);
    for (size_t i = 0; (!code || code == ENOENT) && i < sheets.count; i++, arena_reset(&scratch)) {
        const char *sheet = arena_printf(&scratch, "%s/%s.csv", path, sheets.items[i]);
        code = sheet ? add_table(listing, sheet, &scratch, err) : fail_memory(err);
    }
    arena_free(&scratch);
    arena_free(&arena);
    return code == ENOENT ? 0 : code;
}

static int consider(struct folder_listing *listing, const char *folder, const struct dirent *entry,
                    struct arena *scratch, struct error *err)
{
    const char *path = arena_printf(scratch, "%s%s%s", folder, *folder ? "/" : "", entry->d_name);
    if (!path)
        return fail_memory(err);
    int code = ENOENT;
    struct stamp stamp;
    if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN ||
        source_format_of(path) == SOURCE_SHEET)
        code = catalog_folder(listing->reader, listing->auths, path, &stamp, err);
    if (code == 0)
        return add_entry(listing, path, true, err);
    if (code == ENOENT)
        code = consider_file(listing, path, scratch, err);
    return code == ENOENT ? 0 : code;
}

static int read_folder(struct folder_listing *listing, const char *path, struct error *err)
{
    int fd;
    int code = catalog_open_folder(listing->reader, path, O_RDONLY, &fd, err);
    if (code == ENOENT && source_format_of(path) == SOURCE_SHEET &&
        !(code = catalog_folder(listing->reader, listing->auths, path, &(struct stamp){0}, err)))
        return read_workbook(listing, path, err);
    if (code)
        return code == ENOENT && views_make_folder(&listing->reader->policy->views, path) ? 0
                                                                                          : code;
    DIR *folder = fdopendir(fd);
    if (!folder) {
        code = catalog_fault(path, err);
        close(fd);
        return code;
    }
    struct arena scratch = {0};
    while (!code && !(listing->wants_one && listing->table_count)) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            code = errno ? catalog_fault(path, err) : 0;
            break;
        }
        code = consider(listing, path, entry, &scratch, err);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    closedir(folder);
    return code;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct folder_entry *)a)->name, ((const struct folder_entry *)b)->name);
}

int catalog_list(const struct reader *reader, const char *path, struct arena *arena,
                 struct folder_entry **entries, size_t *count, struct error *err)
{
    struct folder_listing listing = {.reader = reader, .auths = &reader->auths, .arena = arena};
    int code = read_folder(&listing, path, err);
    if (code)
        return code;
    for (size_t i = 0; *path && i < listing.entry_count; i++)
        listing.entries[i].name += strlen(path) + 1;
    if (listing.entry_count)
        qsort(listing.entries, listing.entry_count, sizeof **entries, compare_entries);
    *entries = listing.entries;
    *count = listing.entry_count;
    return 0;
}

static int compare_tables(const void *a, const void *b)
{
    return strcmp(((const struct table_entry *)a)->path, ((const struct table_entry *)b)->path);
}

static int walk(struct folder_listing *listing, const char *path, struct table_entry **tables,
                size_t *count, struct error *err)
{
    listing->keeps_tables = true;
    int code = read_folder(listing, path, err);
    for (size_t i = 0; !code && i < listing->entry_count; i++) {
        const char *folder = listing->entries[i].name;
        code = read_folder(listing, folder, err);
        /* It has just gone; or it is the one that only root may read, at the top of a disk. */
        if (code == ENOENT || (code == EIO && strcmp(folder, "lost+found") == 0))
            code = 0;
    }
    if (code)
        return code;
    if (listing->table_count)
        qsort(listing->tables, listing->table_count, sizeof **tables, compare_tables);
    *tables = listing->tables;
    *count = listing->table_count;
    return 0;
}

int catalog_walk(const struct reader *reader, const struct auths *auths, const char *path,
                 struct arena *arena, struct table_entry **tables, size_t *count, struct error *err)
{
    struct folder_listing listing = {
        .reader = reader, .auths = auths, .arena = arena, .skips_raw = true};
    return walk(&listing, path, tables, count, err);
}

int catalog_note_unread(const struct reader *reader, const struct auths *auths, const char *path,
                        struct buf *notes, struct error *err)
{
    struct arena arena = {0};
    struct folder_listing listing = {
        .reader = reader, .auths = auths, .arena = &arena, .unread = notes};
    int code = walk(&listing, path, &(struct table_entry *){0}, &(size_t){0}, err);
    arena_free(&arena);
    return code == ENOMEM ? code : 0;
}

int catalog_walk_served(const struct reader *reader, struct arena *arena,
                        struct table_entry **files, size_t *count, struct error *err)
{
    return walk(&(struct folder_listing){.reader = reader, .arena = arena}, "", files, count, err);
}

int catalog_walk_files(const struct reader *reader, struct arena *arena, struct table_entry **files,
                       size_t *count, struct error *err)
{
    struct table_pattern all = {"*", .is_raw = true, .is_empty = true}; /* its glob has no names */
    struct policy none = {.tables = {&all, 1},
                          .own_lookup = reader->policy->own_lookup,
                          .own_files = reader->policy->own_files,
                          .own_file_count = reader->policy->own_file_count};
    const int code = tables_index(&none.tables, arena, err);
    return code ? code
                : catalog_walk_served(&(struct reader){.site = reader->site, .policy = &none},
                                      arena, files, count, err);
}

static bool may_upload(const struct reader *reader, const char *folder)
{
    struct error ignored;
    return permit_folder(reader, folder, &(struct permit){0}, &ignored) == 0;
}

/* A folder that cannot be read offers nothing. */
int catalog_offers_anything(const struct reader *reader, const char *path, bool *offers,
                            struct error *err)
{
    struct arena arena = {0};
    struct folder_listing listing = {.reader = reader,
                                     .auths = &reader->auths,
                                     .arena = &arena,
                                     .keeps_tables = true,
                                     .wants_one = true};
    int code = add_entry(&listing, path, true, err);
    *offers = false;
    for (size_t i = 0; code != ENOMEM && !*offers && i < listing.entry_count; i++) {
        const char *folder = listing.entries[i].name;
        code = read_folder(&listing, folder, err);
        *offers = listing.table_count || may_upload(reader, folder);
    }
    arena_free(&arena);
    return code == ENOMEM ? code : 0;
}
