#include "engine/tail_survey.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/util.h"
#include "policy/sources.h"

/* A whole survey also comes after this many changes, or one for each tail if that is more. So its
 * cost for each change is constant, and what is kept of files and folders that went is bounded. */
enum { CHANGES_BETWEEN_SURVEYS = 1024 };

/* The work of one survey. */
struct look {
    struct tail_survey *survey;
    struct tails *tails;
    const struct reader *reader;
    struct arena arena;
    const char **paths; /* to look at, unless the survey is whole */
    size_t path_count;
    struct table_entry *entries; /* the tables that were found, in order of their paths */
    size_t entry_count;
};

struct folder_watch {
    struct watcher *watcher;
    struct watch watch;
};

void tail_survey_close(struct tail_survey *survey)
{
    arena_free(&survey->arena);
}

static int add_path(struct arena *arena, const char ***paths, size_t *count, const char *path,
                    struct error *err)
{
    const char **longer = path ? arena_extend(arena, *paths, *count, sizeof path) : NULL;
    if (!longer)
        return fail_memory(err);
    (*paths = longer)[(*count)++] = path;
    return 0;
}

static const char *folder_of(const char *path, struct arena *arena)
{
    const char *slash = strrchr(path, '/');
    return arena_copy(arena, path, slash ? (size_t)(slash - path) : 0);
}

/* The path of the table that a file would give, or NULL if memory is out. */
static const char *table_path_of(const struct reader *reader, const char *file, struct arena *arena)
{
    size_t len = catalog_is_raw(reader, file) ? strlen(file) : catalog_unpacked_length(file);
    bool is_document = !catalog_is_raw(reader, file) && format_is_document(source_format_of(file));
    return arena_printf(arena, "%.*s%s", (int)len, file, is_document ? ".csv" : "");
}

static void unwatch(void *object)
{
    struct folder_watch *folder = object;
    watcher_remove(folder->watcher, &folder->watch);
}

/* Only a folder's view is told which names changed. */
static int watch_folder(struct look *look, const char *path, struct error *err)
{
    struct arena *arena = &look->survey->arena;
    struct folder_watch *folder = ARENA_NEW(arena, struct folder_watch, 1);
    if (!folder || !path || !(path = arena_string(arena, path)))
        return fail_memory(err);
    folder->watcher = look->tails->plan->engine->watcher;
    int rc = arena_defer(arena, unwatch, folder, err);
    if (rc)
        return rc;
    int fd = moves_open_folder(look->reader, path);
    rc = watcher_add_folder(folder->watcher, &folder->watch, fd,
                            look->tails->target->kind == TARGET_FOLDER ? path : NULL,
                            &look->tails->inbox, err);
    if (fd >= 0)
        close(fd);
    return rc;
}

/* What a link leads to can change with no event that names the link. */
static int add_link(struct look *look, const char *file, struct error *err)
{
    struct tail_survey *survey = look->survey;
    return add_path(&survey->arena, &survey->links, &survey->link_count,
                    file ? table_path_of(look->reader, file, &survey->arena) : NULL, err);
}

/* One of the DT_ constants. */
static int type_of(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? IFTODT(status.st_mode)
                                                                    : DT_UNKNOWN;
}

static int fail_to_list(const char *path, struct error *err)
{
    int code = fail_system(err, "cannot read %s", *path ? text_shown(text_of(path)).string : ".");
    return error_code(err->code = code == ENOMEM ? ENOMEM : EIO);
}

/* Adds a folder's folders to the list, and keeps its links. */
static int list_folder(struct look *look, const char *path, const char ***folders, size_t *count,
                       struct error *err)
{
    int fd = moves_open_folder(look->reader, path), rc = 0;
    if (fd < 0) /* the walk judges that */
        return 0;
    DIR *folder = opendir(fd_path(fd).string);
    if (!folder && errno != EACCES && errno != ENOENT)
        rc = fail_to_list(path, err);
    close(fd);
    if (!folder)
        return rc;
    for (const struct dirent *entry; !rc && (errno = 0, entry = readdir(folder));) {
        int type =
            entry->d_type == DT_UNKNOWN ? type_of(dirfd(folder), entry->d_name) : entry->d_type;
        if (*entry->d_name == '.' || (type != DT_DIR && type != DT_LNK))
            continue;
        const char *inner =
            arena_printf(&look->arena, "%s%s%s", path, *path ? "/" : "", entry->d_name);
        rc = type == DT_LNK ? add_link(look, inner, err)
                            : add_path(&look->arena, folders, count, inner, err);
    }
    if (!rc && errno)
        rc = fail_to_list(path, err);
    closedir(folder);
    return rc;
}

static bool is_served_folder(const struct look *look, const char *path)
{
    struct error ignored;
    return catalog_folder(look->reader, &look->tails->target->auths, path, &(struct stamp){0},
                          &ignored) != ENOENT;
}

/* Each is watched before it is listed, so that nothing comes unseen in between. */
static int watch_tree(struct look *look, const char *top, struct error *err)
{
    const char **folders = NULL;
    size_t count = 0;
    int rc = add_path(&look->arena, &folders, &count, top, err);
    for (size_t i = 0; !rc && i < count; i++)
        if ((!i || is_served_folder(look, folders[i])) &&
            !(rc = watch_folder(look, folders[i], err)))
            rc = list_folder(look, folders[i], &folders, &count, err);
    return rc;
}

/* The folder of its name, and that of its file if the name is a link. */
static int watch_table(struct look *look, struct error *err)
{
    const struct target *target = look->tails->target;
    const struct tail *tail = LIST_FIRST(&look->tails->all);
    const char *file = tail ? tail->entry.file : target->tables->file;
    int rc = watch_folder(look, folder_of(target->path, &look->arena), err);
    return rc || strcmp(file, target->path) == 0
               ? rc
               : watch_folder(look, folder_of(file, &look->arena), err);
}

/* Adds the table at a path to the entries, if the view has one there. */
static int find_table(struct look *look, const char *path, struct error *err)
{
    const struct target *target = look->tails->target;
    if (target->kind == TARGET_FOLDER && (catalog_is_raw(look->reader, path) ||
                                          views_find(&look->reader->policy->views, text_of(path))))
        return 0;
    struct table_entry entry;
    int rc = catalog_table(look->reader, &target->auths, path, &look->arena, &entry, err);
    if (rc)
        return rc == ENOENT ? 0 : rc;
    if (!(look->entries =
              arena_extend(&look->arena, look->entries, look->entry_count, sizeof entry)))
        return fail_memory(err);
    look->entries[look->entry_count++] = entry;
    return 0;
}

static int walk(struct look *look, const char *folder, struct table_entry **entries, size_t *count,
                struct error *err)
{
    int rc = catalog_walk(look->reader, &look->tails->target->auths, folder, &look->arena, entries,
                          count, err);
    return rc == ENOENT ? 0 : rc;
}

static int compare_to_entry(const void *path, const void *entry)
{
    return strcmp(path, ((const struct table_entry *)entry)->path);
}

/* For a tail whose path has been looked at. */
static void check_name(struct look *look, struct tail *tail)
{
    const struct table_entry *entry =
        look->entry_count ? bsearch(tail->entry.path, look->entries, look->entry_count,
                                    sizeof *entry, compare_to_entry)
                          : NULL;
    if (!tail->is_gone && (!entry || entry->stamp.inode != tail->entry.stamp.inode))
        tails_unname(look->tails, tail);
}

static int name_and_queue(struct look *look, struct error *err)
{
    struct tails *tails = look->tails;
    for (size_t i = 0; i < look->entry_count; i++)
        if (tails_name(tails, &look->entries[i], err))
            return error_code(err->code);
    struct tail **end = tails_queue_the_gone(tails);
    for (size_t i = 0; i < look->entry_count; i++) {
        struct tail *tail = tails_at_path(tails, look->entries[i].path);
        /* A rewrite within one tick of the clock keeps the stamp, so one alone is always read. */
        if (tail &&
            (tail->is_due = look->entry_count == 1 ||
                            growing_may_have_more(tail->growing, &look->entries[i].stamp))) {
            *end = tail;
            end = &tail->next_due;
        }
    }
    *end = NULL;
    return 0;
}

/* Nothing reports that a folder above it has been moved. */
static uint64_t inode_of_top(const struct look *look)
{
    const struct target *target = look->tails->target;
    struct stamp stamp;
    struct error ignored;
    return catalog_folder(look->reader, &target->auths, target->path, &stamp, &ignored)
               ? 0
               : stamp.inode;
}

static int find_all(struct look *look, struct error *err)
{
    const struct target *target = look->tails->target;
    if (target->kind != TARGET_FOLDER)
        return watch_table(look, err) ? error_code(err->code) : find_table(look, target->path, err);
    look->survey->top_inode = inode_of_top(look);
    return watch_tree(look, target->path, err)
               ? error_code(err->code)
               : walk(look, target->path, &look->entries, &look->entry_count, err);
}

int tail_survey_all(struct tail_survey *survey, struct error *err)
{
    struct tails *tails = survey->tails;
    struct look look = {survey, tails, .reader = tails->plan->latest};
    struct tail_survey old = *survey; /* its watches go last, so that there is no gap */
    *survey = (struct tail_survey){.tails = tails, .policy = look.reader->policy_digest};
    int rc = find_all(&look, err);
    tail_survey_close(&old);
    for (struct tail *tail = LIST_FIRST(&tails->all); !rc && tail; tail = LIST_NEXT(tail, link))
        check_name(&look, tail);
    if (!rc)
        rc = name_and_queue(&look, err);
    for (struct tail *tail = LIST_FIRST(&tails->all), *next; !rc && tail; tail = next) {
        next = LIST_NEXT(tail, link);
        if (tail->is_gone && tail->fd < 0)
            tails_remove(tails, tail);
    }
    survey->most_changes = MAX(tails->count, CHANGES_BETWEEN_SURVEYS);
    arena_free(&look.arena);
    return rc;
}

static int look_at(struct look *look, const char *path, struct error *err)
{
    return add_path(&look->arena, &look->paths, &look->path_count, path, err);
}

/* For a new folder, or a workbook. */
static int look_beneath(struct look *look, const char *folder, struct error *err)
{
    struct table_entry *entries = NULL;
    size_t count = 0;
    int rc = walk(look, folder, &entries, &count, err);
    for (size_t i = 0; !rc && i < count; i++)
        rc = look_at(look, entries[i].path, err);
    return rc;
}

/* For a name on disk that the watcher has reported. */
static int look_at_name(struct look *look, const char *name, struct error *err)
{
    const char *folder = folder_of(name, &look->arena);
    if (!folder)
        return fail_memory(err);
    const char *last = name + strlen(folder) + (*folder != '\0');
    if (*last == '.')
        return 0;
    int fd = moves_open_folder(look->reader, folder), type = DT_UNKNOWN;
    if (fd >= 0) {
        type = type_of(fd, last);
        close(fd);
    }
    if (type == DT_UNKNOWN && errno != ENOENT)
        return fail_to_list(folder, err);
    look->survey->changes += type == DT_DIR || type == DT_LNK;
    int rc = type == DT_LNK ? add_link(look, name, err) : 0;
    if (!rc && (type == DT_DIR || source_format_of(name) == SOURCE_SHEET) &&
        is_served_folder(look, name) && (type != DT_DIR || !(rc = watch_tree(look, name, err))))
        rc = look_beneath(look, name, err);
    return rc ? rc : look_at(look, table_path_of(look->reader, name, &look->arena), err);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_without_repeats(const char **paths, size_t *count)
{
    if (!*count)
        return;
    qsort(paths, *count, sizeof *paths, compare_paths);
    size_t kept = 1;
    for (size_t i = 1; i < *count; i++)
        if (strcmp(paths[i], paths[kept - 1]) != 0)
            paths[kept++] = paths[i];
    *count = kept;
}

/* Gives the paths at which a table may have come, gone or changed. */
static int gather_paths(struct look *look, const struct changes *changes, struct error *err)
{
    struct tail_survey *survey = look->survey;
    const char **names = NULL;
    size_t count = 0;
    int rc = 0;
    for (size_t at = 0; !rc && at < changes->paths.len; at += strlen(changes->paths.data + at) + 1)
        rc = add_path(&look->arena, &names, &count, changes->paths.data + at, err);
    sort_without_repeats(names, &count);
    for (size_t i = 0; !rc && i < count; i++)
        if (strcmp(names[i], look->tails->target->path) == 0) /* it has been deleted */
            survey->must_be_whole = true;
        else
            rc = look_at_name(look, names[i], err);
    for (size_t i = 0; !rc && i < survey->link_count; i++)
        rc = look_at(look, survey->links[i], err);
    return rc;
}

/* A file that is gone and closed is remembered, since its new name may yet be reported. It is
 * forgotten once it is deleted, before a new file with its inode can be taken for it. */
static int gather_files(struct look *look, const struct changes *changes, struct error *err)
{
    const struct file_change *files = (const void *)changes->files.data;
    int rc = 0;
    for (size_t i = 0; !rc && i < changes->files.len / sizeof *files; i++) {
        struct tail *tail = CONTAINER_OF(files[i].watch, struct tail, watch);
        rc = look_at(look, arena_string(&look->arena, tail->entry.path), err);
        if (files[i].is_deleted && tail->fd < 0)
            tails_remove(look->tails, tail);
    }
    return rc;
}

/* Whether a file has come under a name while it seems to have another still. That is a second link
 * to it, or a rename that has not been reported yet. */
static bool has_second_name(const struct look *look)
{
    for (const struct table_entry *entry = look->entries;
         look->entry_count && entry < look->entries + look->entry_count; entry++)
        if (!tails_at_path(look->tails, entry->path) &&
            tails_of_inode(look->tails, entry->stamp.inode, false))
            return true;
    return false;
}

/* Sets `must_be_whole` if the changes alone cannot settle it. */
static int look_at_changes(struct look *look, const struct changes *changes, struct error *err)
{
    struct tail_survey *survey = look->survey;
    int rc = gather_paths(look, changes, err);
    sort_without_repeats(look->paths, &look->path_count);
    for (size_t i = 0; !rc && i < look->path_count; i++)
        rc = find_table(look, look->paths[i], err);
    /* Only the walk knows which failures matter, and which the reader may hear of. */
    if ((survey->must_be_whole |= rc != 0))
        return 0;
    for (size_t i = 0; i < look->path_count; i++) {
        struct tail *tail = tails_at_path(look->tails, look->paths[i]);
        if (tail)
            check_name(look, tail);
    }
    if ((survey->must_be_whole |= has_second_name(look)))
        return 0;
    survey->changes += look->entry_count;
    return name_and_queue(look, err);
}

int tail_survey_changes(struct tail_survey *survey, struct error *err)
{
    struct tails *tails = survey->tails;
    struct look look = {survey, tails, .reader = tails->plan->latest};
    struct changes changes = watcher_take(tails->plan->engine->watcher, &tails->inbox);
    survey->must_be_whole |= changes.is_unsure || tails->target->kind != TARGET_FOLDER ||
                             survey->changes >= survey->most_changes ||
                             !digest_equal(&survey->policy, &look.reader->policy_digest) ||
                             inode_of_top(&look) != survey->top_inode;
    int rc = gather_files(&look, &changes, err);
    if (!rc && !survey->must_be_whole)
        rc = look_at_changes(&look, &changes, err);
    arena_free(&look.arena);
    buf_free(&changes.paths);
    buf_free(&changes.files);
    return rc || !survey->must_be_whole ? rc : tail_survey_all(survey, err);
}
