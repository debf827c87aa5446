#include "engine/tails.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "policy/catalog.h"

enum { MOST_OPEN = 32 };

static struct share *share_of(const struct tails *tails)
{
    return engine_share(tails->plan->engine, tails->plan->reader->uid);
}

static void close_file(struct tails *tails, struct tail *tail)
{
    if (tail->fd >= 0) {
        close(tail->fd);
        tails->open_files--;
        budget_give(&share_of(tails)->files, 1);
    }
    tail->fd = -1;
    growing_attach(tail->growing, &tail->entry, -1);
}

static void free_tail(struct tails *tails, struct tail *tail)
{
    watcher_remove(tails->plan->engine->watcher, &tail->watch);
    close_file(tails, tail);
    growing_free(tail->growing);
    buf_free(&tail->told);
    arena_free(&tail->arena);
    reader_release(tail->reader);
    free(tail);
}

static void unwatch_folders(struct tails *tails, struct watch *watches, size_t count)
{
    for (size_t i = 0; i < count; i++)
        watcher_remove(tails->plan->engine->watcher, &watches[i]);
    free(watches);
}

void tails_close(struct tails *tails)
{
    unwatch_folders(tails, tails->folders, tails->folder_count);
    for (struct tail *tail = tails->first, *next; tail; tail = next) {
        next = tail->next;
        free_tail(tails, tail);
    }
}

struct tail_survey {
    struct tails *tails;
    const struct reader *reader;
    struct arena arena;
    struct table_entry *entries;
    size_t entry_count;
    const char **folders;
    size_t folder_count;
};

static int add_folder(struct tail_survey *survey, const char *path, struct error *err)
{
    survey->folders =
        arena_extend(&survey->arena, survey->folders, survey->folder_count, sizeof path);
    if (!survey->folders || !path)
        return fail_memory(err);
    survey->folders[survey->folder_count++] = path;
    return 0;
}

static int add_folder_of(struct tail_survey *survey, const char *file, struct error *err)
{
    const char *slash = strrchr(file, '/');
    return add_folder(survey, arena_copy(&survey->arena, file, slash ? (size_t)(slash - file) : 0),
                      err);
}

static int find_folders(struct tail_survey *survey, struct error *err)
{
    const struct target *target = survey->tails->target;
    if (target->kind == TARGET_TABLE) {
        const struct tail *tail = survey->tails->first;
        const char *file = tail ? tail->entry.file : target->tables->file;
        int rc = add_folder_of(survey, target->path, err);
        return rc || strcmp(file, target->path) == 0 ? rc : add_folder_of(survey, file, err);
    }
    int rc = add_folder(survey, target->path, err);
    for (size_t i = 0; !rc && i < survey->folder_count; i++) {
        const char *path = survey->folders[i];
        struct folder_entry *entries;
        size_t count = 0;
        rc = catalog_list(survey->reader, path, &survey->arena, &entries, &count, err);
        rc = rc == ENOMEM ? rc : 0; /* any other is for the walk to judge */
        for (size_t e = 0; !rc && e < count; e++)
            if (entries[e].is_folder)
                rc = add_folder(
                    survey,
                    arena_printf(&survey->arena, "%s%s%s", path, *path ? "/" : "", entries[e].name),
                    err);
    }
    return rc;
}

/* The new watches come first, so that there is no gap. */
static int watch_folders(struct tail_survey *survey, struct error *err)
{
    struct tails *tails = survey->tails;
    int rc = find_folders(survey, err);
    struct watch *watches = rc ? NULL : calloc(MAX(survey->folder_count, 1), sizeof *watches);
    if (!watches)
        return rc ? rc : fail_memory(err);
    for (size_t i = 0; !rc && i < survey->folder_count; i++) {
        int fd = moves_open_folder(survey->reader, survey->folders[i]);
        rc = watcher_add(tails->plan->engine->watcher, &watches[i], fd, tails->bell, err);
        if (fd >= 0)
            close(fd);
    }
    /* A folder inside a new one may have come between the listing and the watch. */
    if (tails->folders && survey->folder_count > tails->folder_count)
        tails->bell->ring(tails->bell);
    unwatch_folders(tails, tails->folders, tails->folder_count);
    tails->folders = watches;
    tails->folder_count = survey->folder_count;
    return rc;
}

static int find_entries(struct tail_survey *survey, struct error *err)
{
    const struct target *target = survey->tails->target;
    int rc;
    if (target->kind == TARGET_FOLDER) {
        rc = catalog_walk(survey->reader, &target->auths, target->path, &survey->arena,
                          &survey->entries, &survey->entry_count, err);
    } else {
        survey->entries = ARENA_NEW(&survey->arena, struct table_entry, 1);
        rc = survey->entries ? catalog_table(survey->reader, &target->auths, target->path,
                                             &survey->arena, survey->entries, err)
                             : fail_memory(err);
        survey->entry_count = !rc;
    }
    return rc == ENOENT ? 0 : rc;
}

/* Gives the tail an entry of its own, under the latest policy. */
static int name_tail(struct tails *tails, struct tail *tail, const char *path, struct error *err)
{
    struct reader *reader = tails->plan->latest;
    struct table_entry entry;
    struct arena arena = {0};
    int rc = catalog_table(reader, &tails->target->auths, path, &arena, &entry, err);
    if (!rc && tail->reader && entry.stamp.inode != tail->entry.stamp.inode)
        rc = ENOENT;
    arena_free(rc ? &arena : &tail->arena);
    if (rc)
        return rc == ENOENT ? 0 : rc; /* it has just moved again, and the bell has rung */
    reader_release(tail->reader);
    tail->reader = reader_hold(reader);
    tail->arena = arena;
    tail->entry = entry;
    growing_attach(tail->growing, &tail->entry, tail->fd);
    return 0;
}

static struct tail *take_tail(struct tail **list, const struct table_entry *entry, bool by_name)
{
    for (struct tail **link = list; *link; link = &(*link)->next) {
        struct tail *tail = *link;
        if (tail->entry.stamp.inode == entry->stamp.inode &&
            (!by_name || strcmp(tail->entry.path, entry->path) == 0)) {
            *link = tail->next;
            return tail;
        }
    }
    return NULL;
}

static int new_tail(struct tails *tails, const char *path, struct tail **made, struct error *err)
{
    struct tail *tail = *made = calloc(1, sizeof *tail);
    if (!tail)
        return fail_memory(err);
    tail->fd = -1;
    tail->growing = growing_new(tails->plan->engine, tails->plan->reader->uid);
    int rc = tail->growing ? name_tail(tails, tail, path, err) : fail_memory(err);
    if (!tail->reader) {
        growing_free(tail->growing);
        free(tail);
        *made = NULL;
    }
    return rc;
}

/* Leaves in the list those that have no entry. */
static int match_tails(struct tail_survey *survey, struct tail **matches, struct error *err)
{
    struct tails *tails = survey->tails;
    for (size_t i = 0; i < survey->entry_count; i++)
        matches[i] = take_tail(&tails->first, &survey->entries[i], true);
    int rc = 0;
    for (size_t i = 0; !rc && i < survey->entry_count; i++) {
        const struct table_entry *entry = &survey->entries[i];
        if (matches[i] && digest_equal(&matches[i]->entry.settings, &entry->settings))
            continue;
        if (matches[i] || (matches[i] = take_tail(&tails->first, entry, false)))
            rc = name_tail(tails, matches[i], entry->path, err);
        else
            rc = new_tail(tails, entry->path, &matches[i], err);
    }
    return rc;
}

/* A writer may go on with the old file until it opens the new one, so an empty one is no sign. */
static bool is_superseded(const struct tail_survey *survey, const struct tail *tail)
{
    struct stat status;
    if (fstat(tail->fd, &status) != 0 || status.st_nlink == 0 ||
        survey->tails->open_files >= MOST_OPEN)
        return true;
    for (size_t i = 0; i < survey->entry_count; i++)
        if (survey->entries[i].stamp.size && strcmp(survey->entries[i].path, tail->entry.path) == 0)
            return true;
    return false;
}

/* Gives the end of the list. */
static struct tail **judge_the_gone(const struct tail_survey *survey)
{
    struct tail **link = &survey->tails->first;
    for (struct tail *tail; (tail = *link);) {
        if (tail->is_last || tail->fd < 0 ||
            moves_brought_settings(survey->reader, &tail->entry, tail->fd)) {
            *link = tail->next;
            free_tail(survey->tails, tail);
            continue;
        }
        tail->is_gone = tail->is_due = true;
        tail->is_last = is_superseded(survey, tail);
        link = &tail->next;
    }
    return link;
}

static int take_stock(struct tail_survey *survey, struct error *err)
{
    struct tail **matches = ARENA_NEW(&survey->arena, struct tail *, survey->entry_count);
    if (!matches)
        return fail_memory(err);
    int rc = match_tails(survey, matches, err);
    struct tail **end = judge_the_gone(survey);
    for (size_t i = 0; i < survey->entry_count; i++) {
        struct tail *tail = *end = matches[i];
        if (!tail)
            continue;
        tail->is_gone = tail->is_last = false;
        /* A rewrite within one tick of the clock keeps the stamp, so one alone is always read. */
        tail->is_due = survey->entry_count == 1 ||
                       growing_may_have_more(tail->growing, &survey->entries[i].stamp);
        end = &tail->next;
    }
    *end = NULL;
    return rc;
}

int tails_survey(struct tails *tails, struct error *err)
{
    struct tail_survey survey = {.tails = tails, .reader = tails->plan->latest};
    int rc = watch_folders(&survey, err);
    if (!rc && !(rc = find_entries(&survey, err)))
        rc = take_stock(&survey, err);
    arena_free(&survey.arena);
    return rc;
}

int tails_wake(struct tails *tails, struct tail *tail, struct error *err)
{
    if (tail->fd >= 0)
        return 0;
    struct table_entry entry = tail->entry;
    int rc = share_take_files(share_of(tails), 1, err);
    if (rc)
        return rc;
    if ((rc = catalog_open(tail->reader, &entry, &tail->fd, err)))
        budget_give(&share_of(tails)->files, 1);
    tails->open_files += !rc;
    growing_attach(tail->growing, &tail->entry, tail->fd);
    if (rc == ENOENT || (!rc && entry.stamp.inode != tail->entry.stamp.inode)) {
        close_file(tails, tail);
        tail->is_due = false;
        return 0;
    }
    /* Anew each time, since the number of an inode that was closed may be another file's now. */
    struct watcher *watcher = tails->plan->engine->watcher;
    watcher_remove(watcher, &tail->watch);
    return rc ? rc : watcher_add(watcher, &tail->watch, tail->fd, tails->bell, err);
}

int tails_vouch(struct tails *tails, struct tail *tail, struct error *err)
{
    if (moves_brought_settings(tails->plan->latest, &tail->entry, tail->fd)) {
        close_file(tails, tail);
        tail->is_due = false;
    } else if (!moves_same_settings(tail->reader, tails->plan->latest, &tail->entry)) {
        return fail(err, EACCES, "what you may see of this view has changed; open it again");
    }
    return 0;
}

void tails_rest(struct tails *tails, struct tail *tail)
{
    if (tail->is_last) {
        close_file(tails, tail);
        return;
    }
    /* The file just read is the likeliest to be rotated, so another is closed. */
    for (struct tail *other = tails->first; other && tails->open_files >= MOST_OPEN;
         other = other->next)
        if (other != tail && !other->is_gone)
            close_file(tails, other);
}
