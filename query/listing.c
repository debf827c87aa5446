/* What a folder shows to a reader: its folders and tables, and the named views in it. */
#include "query/listing.h"

#include <stdlib.h>

#include "policy/policy.h"
#include "query/request.h"

struct view_listing {
    const struct reader *reader;
    const char *folder;
    struct arena *arena;
    struct folder_entry *entries;
    size_t count;
    struct text_map names; /* of the entries, if the folder has views */
    bool has_views;
};

/* Any other fault is told when the view is opened. */
static int judge_view(const struct view_listing *listing, const char *path, bool *is_visible,
                      struct error *err)
{
    struct arena scratch = {0};
    struct request request;
    struct error fault;
    int rc = request_resolve(&request, &scratch, listing->reader, "", path, &fault);
    arena_free(&scratch);
    *is_visible = rc != ENOENT;
    return rc == ENOMEM || rc == EMFILE || rc == ENFILE ? fail(err, rc, "%s", strerror(rc)) : 0;
}

static int append(struct view_listing *listing, struct folder_entry entry, struct error *err)
{
    listing->entries[listing->count++] = entry;
    return !listing->has_views ||
                   text_map_put(&listing->names, listing->arena, text_of(entry.name), entry.name)
               ? 0
               : fail_memory(err);
}

/* Adds the view, or the folder that leads to it. `path` is what lies beneath the listed folder. */
static int add_view(struct view_listing *listing, const struct named_view *view, const char *path,
                    struct error *err)
{
    size_t len = strcspn(path, "/");
    if (text_map_get(&listing->names, (struct text){path, len}))
        return 0;
    bool is_visible;
    int rc = judge_view(listing, view->path, &is_visible, err);
    if (rc || !is_visible)
        return rc;
    struct folder_entry entry = {arena_copy(listing->arena, path, len), path[len] == '/'};
    return entry.name ? append(listing, entry, err) : fail_memory(err);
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
    return rc || !shows ? rc : append(listing, entry, err);
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct folder_entry *)a)->name, ((const struct folder_entry *)b)->name);
}

int view_list(const struct reader *reader, const char *folder, struct arena *arena,
              struct folder_entry **entries, size_t *count, struct error *err)
{
    size_t view_count;
    const struct named_view *const *views =
        views_beneath(&reader->policy->views, text_of(folder), &view_count);
    int rc = catalog_list(reader, folder, arena, entries, count, err);
    if (rc)
        return rc;
    struct view_listing listing = {reader, folder, arena,
                                   ARENA_NEW(arena, struct folder_entry, *count + view_count),
                                   .has_views = view_count};
    if (!listing.entries)
        return fail_memory(err);
    for (size_t i = 0; !rc && i < *count; i++)
        rc = add_entry(&listing, (*entries)[i], err);
    for (size_t i = 0; !rc && i < view_count; i++)
        rc = add_view(&listing, views[i], views[i]->path + strlen(folder) + (*folder != 0), err);
    qsort(listing.entries, listing.count, sizeof **entries, compare_entries);
    *entries = listing.entries;
    *count = listing.count;
    return rc;
}
