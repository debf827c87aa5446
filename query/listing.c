/* What a folder shows to a reader: its folders and tables, and the named views in it. */
#include "query/listing.h"

#include <stdlib.h>

#include "policy/policy.h"
#include "policy/root.h"
#include "query/request.h"

struct view_listing {
    const struct reader *reader;
    const char *folder;
    struct arena *arena;
    struct folder_entry *entries;
    size_t count;
};

static bool is_visible(const struct view_listing *listing, const char *path)
{
    struct arena scratch = {0};
    struct request request;
    struct error ignored; /* any other fault is told when the view is opened */
    int rc = request_resolve(&request, &scratch, listing->reader, "", path, &ignored);
    arena_free(&scratch);
    return rc != ENOENT && rc != ENOMEM;
}

static bool is_listed(const struct view_listing *listing, const char *name)
{
    for (size_t i = 0; i < listing->count; i++)
        if (strcmp(listing->entries[i].name, name) == 0)
            return true;
    return false;
}

/* Adds the view, or the folder that leads to it. `path` is what lies beneath the listed folder. */
static int add_view(struct view_listing *listing, const struct named_view *view, const char *path,
                    struct error *err)
{
    size_t len = strcspn(path, "/");
    struct folder_entry entry = {arena_copy(listing->arena, path, len), path[len] == '/'};
    if (!entry.name)
        return fail_memory(err);
    if (!is_listed(listing, entry.name) && is_visible(listing, view->path))
        listing->entries[listing->count++] = entry;
    return 0;
}

/* A folder's name can tell as much as a table's. */
static int add_entry(struct view_listing *listing, struct folder_entry entry, struct error *err)
{
    const char *folder = listing->folder;
    bool shows = !entry.is_folder;
    const char *path =
        shows ? "" : arena_printf(listing->arena, "%s%s%s", folder, *folder ? "/" : "", entry.name);
    if (!path)
        return fail_memory(err);
    int rc = shows ? 0 : catalog_offers_anything(listing->reader, path, &shows, err);
    if (shows)
        listing->entries[listing->count++] = entry;
    return rc;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct folder_entry *)a)->name, ((const struct folder_entry *)b)->name);
}

int view_list(const struct reader *reader, const char *folder, struct arena *arena,
              struct folder_entry **entries, size_t *count, struct error *err)
{
    const struct named_views *views = &reader->policy->views;
    int rc = catalog_list(reader, folder, arena, entries, count, err);
    if (rc)
        return rc;
    struct view_listing listing = {reader, folder, arena,
                                   ARENA_NEW(arena, struct folder_entry, *count + views->count), 0};
    if (!listing.entries)
        return fail_memory(err);
    for (size_t i = 0; !rc && i < *count; i++)
        rc = add_entry(&listing, (*entries)[i], err);
    for (size_t i = 0; !rc && i < views->count; i++) {
        const char *path = views->items[i].path;
        path = *folder ? path_within(folder, path) : path;
        if (path && *path)
            rc = add_view(&listing, &views->items[i], path, err);
    }
    qsort(listing.entries, listing.count, sizeof **entries, compare_entries);
    *entries = listing.entries;
    *count = listing.count;
    return rc;
}
