/* cridfs diff: who would gain or lose what, if a new policy took the place of the one in force.
 *
 * A named view with no `auths` shows only what its tables do, so it is left out. */
#include <stdlib.h>

#include "base/util.h"
#include "cli/aligned.h"
#include "cli/progress.h"
#include "cli/review/people.h"
#include "cli/review/views.h"
#include "policy/policy.h"

/* A table, a raw object or a released view. */
struct served {
    const char *path;
    bool is_table;
    bool is_unchanged; /* so that only one whose authorisations change can gain or lose */
    uint64_t size;
    bool is_warned_of;
};

struct change {
    const struct person *person;
    const char *table, *column;
    uint64_t gained, lost;
    bool is_in_json;
};

struct policy_diff {
    struct cli_workspace *workspace;
    struct site *sites[SIDES];
    struct reader *overseers[SIDES];
    struct served *served;
    size_t served_count, changed_count;
    struct served **changed;
    uint64_t unchanged_size;
    struct change *changes;
    size_t change_count;
    struct progress progress;
    bool has_unread_view; /* under the new policy, so its gains are not known */
};

static int add_served(struct policy_diff *diff, struct served served, struct error *err)
{
    diff->served =
        arena_extend(&diff->workspace->arena, diff->served, diff->served_count, sizeof served);
    if (!diff->served)
        return fail_memory(err);
    diff->served[diff->served_count++] = served;
    diff->progress.total += served.size;
    return 0;
}

/* Which purposes a reader may state, and the key of pseudonyms, lie outside a table's settings. */
static bool is_unchanged(const struct policy_diff *diff, const struct table_entry entries[SIDES])
{
    return digest_equal(&entries[BEFORE].settings, &entries[AFTER].settings) &&
           entries[BEFORE].is_raw == entries[AFTER].is_raw && !entries->spec.purposes_count &&
           digest_equal(&diff->overseers[BEFORE]->policy->key_digest,
                        &diff->overseers[AFTER]->policy->key_digest);
}

static int add_files(struct policy_diff *diff, unsigned side, struct error *err)
{
    struct arena *arena = &diff->workspace->arena;
    struct table_entry *files, both[SIDES];
    size_t count;
    int rc = catalog_walk_served(diff->overseers[side], arena, &files, &count, err);
    for (size_t i = 0; !rc && i < count; i++) {
        both[side] = files[i];
        rc = catalog_table(diff->overseers[!side], NULL, files[i].path, arena, &both[!side], err);
        const bool is_in_both = !rc && both[BEFORE].is_raw == both[AFTER].is_raw;
        if (rc && rc != ENOENT)
            return rc;
        rc = is_in_both && side == AFTER
                 ? 0
                 : add_served(diff,
                              (struct served){files[i].path, !files[i].is_raw,
                                              is_in_both && is_unchanged(diff, both),
                                              .size = files[i].stamp.size},
                              err);
    }
    return rc;
}

static int add_releases(struct policy_diff *diff, unsigned side, struct error *err)
{
    const struct named_views *views = &diff->overseers[side]->policy->views;
    int rc = 0;
    for (const struct named_view *view = views->items; !rc && view < views->items + views->count;
         view++) {
        const struct named_view *old =
            side == AFTER ? views_find(&diff->overseers[BEFORE]->policy->views, text_of(view->path))
                          : NULL;
        if (view->is_released && !(old && old->is_released))
            rc = add_served(diff, (struct served){view->path, .size = 1}, err);
    }
    return rc;
}

static int list_changed(struct policy_diff *diff, struct error *err)
{
    if (!(diff->changed = ARENA_NEW(&diff->workspace->arena, struct served *, diff->served_count)))
        return fail_memory(err);
    for (size_t i = 0; i < diff->served_count; i++) {
        if (diff->served[i].is_table && diff->served[i].is_unchanged)
            diff->unchanged_size += diff->served[i].size;
        else
            diff->changed[diff->changed_count++] = &diff->served[i];
    }
    return 0;
}

static int add_changes(struct policy_diff *diff, const struct person *person, const char *table,
                       const struct review *review, struct error *err)
{
    struct arena *arena = &diff->workspace->arena;
    for (const struct column_count *column = review->columns;
         column < review->columns + review->column_count; column++) {
        if (!column->gained && !column->lost)
            continue;
        const struct change change = {person, table, arena_string(arena, column->name),
                                      column->gained, .lost = column->lost};
        diff->changes = arena_extend(arena, diff->changes, diff->change_count, sizeof change);
        if (!diff->changes || !change.column)
            return fail_memory(err);
        diff->changes[diff->change_count++] = change;
    }
    return 0;
}

static void warn_of_faults(struct served *served, const struct review *review)
{
    for (unsigned side = 0; !served->is_warned_of && side < SIDES; side++)
        if (review->faults[side].code)
            fprintf(stderr, "cridfs: warning: %s cannot be read under the %s policy: %s\n",
                    text_shown(text_of(served->path)).string, side == BEFORE ? "old" : "new",
                    review->faults[side].message);
    served->is_warned_of |= review->faults[BEFORE].code || review->faults[AFTER].code;
}

static int compare_served(struct policy_diff *diff, const struct person *person,
                          struct reader *const readers[SIDES], struct served *served,
                          struct error *err)
{
    struct cli_workspace *workspace = diff->workspace;
    struct arena scratch = {0};
    struct review review = {0};
    int rc = 0;
    progress_begin_step(&diff->progress, served->path, served->size);
    if (!served->is_table)
        rc = review_view(workspace, readers, served->path, &scratch, &review, err);
    else
        rc = review_table(workspace->engine, (const struct reader *const *)readers, served->path,
                          &scratch, &workspace->job, &review, err);
    progress_end_step(&diff->progress);
    warn_of_faults(served, &review);
    diff->has_unread_view |=
        !served->is_table && review.faults[AFTER].code && !review.faults[BEFORE].code;
    rc = rc ? fail_within(err, "%s", text_shown(text_of(served->path)).string)
            : add_changes(diff, person, served->path, &review, err);
    arena_free(&scratch);
    return rc;
}

static int compare_person(struct policy_diff *diff, const struct person *person, struct error *err)
{
    struct reader *readers[SIDES] = {0};
    int rc = 0;
    for (unsigned side = 0; !rc && side < SIDES; side++)
        rc = person_reader(person, diff->sites[side], &diff->workspace->job, &readers[side], err);
    const bool holds_same = !rc && readers[BEFORE] && readers[AFTER] &&
                            auths_equal(&readers[BEFORE]->auths, &readers[AFTER]->auths);
    diff->progress.done += holds_same ? diff->unchanged_size : 0;
    for (size_t i = 0; !rc && i < (holds_same ? diff->changed_count : diff->served_count); i++)
        rc = compare_served(diff, person, readers, holds_same ? diff->changed[i] : &diff->served[i],
                            err);
    reader_release(readers[BEFORE]);
    reader_release(readers[AFTER]);
    return rc;
}

static int largest_gain_first(const void *left, const void *right, void *changes)
{
    const size_t x = *(const size_t *)left, y = *(const size_t *)right;
    const struct change *a = (struct change *)changes + x, *b = (struct change *)changes + y;
    if (a->gained != b->gained || a->lost != b->lost)
        return (a->gained != b->gained ? a->gained > b->gained : a->lost > b->lost) ? -1 : 1;
    return (x > y) - (x < y);
}

/* A stand-in is no user, so it is listed only for a gain that would otherwise go unmentioned. */
static bool choose_for_json(const struct policy_diff *diff, bool of_named, struct text_map *gains)
{
    struct arena *arena = &diff->workspace->arena;
    for (size_t i = 0; i < diff->change_count; i++) {
        struct change *change = &diff->changes[i];
        change->is_in_json |= person_is_named(change->person);
        if (!change->gained || person_is_named(change->person) != of_named)
            continue;
        const char *place =
            arena_printf(arena, "%p %s", (const void *)change->table, change->column);
        change->is_in_json |= place && !text_map_get(gains, text_of(place));
        if (!place || !text_map_put(gains, arena, text_of(place), change))
            return false;
    }
    return true;
}

static int print_json(const struct policy_diff *diff, const size_t *order, struct error *err)
{
    json_t *list = json_array();
    struct text_map gains = {0};
    bool failed = !choose_for_json(diff, true, &gains) || !choose_for_json(diff, false, &gains);
    for (size_t i = 0; i < diff->change_count; i++) {
        const struct change *change = &diff->changes[order[i]];
        if (change->is_in_json)
            failed |= json_array_append_new(
                list,
                json_pack("{s:o,s:o,s:o,s:I,s:I}", "user",
                          json_text(person_is_named(change->person) ? change->person->name : "*"),
                          "table", json_text(change->table), "column", json_text(change->column),
                          "gained", (json_int_t)change->gained, "lost", (json_int_t)change->lost));
    }
    return json_print(list, failed, err);
}

static int print_table(const struct policy_diff *diff, const size_t *order, struct error *err)
{
    struct arena *arena = &diff->workspace->arena;
    struct aligned table = {arena, .columns = 5, .to_the_right = 0x18};
    aligned_add_row(&table, (const char *[]){"USER", "TABLE", "COLUMN", "GAINED", "LOST"});
    for (size_t i = 0; i < diff->change_count; i++) {
        const struct change *change = &diff->changes[order[i]];
        aligned_add_row(&table, (const char *[]){person_title(change->person, arena), change->table,
                                                 change->column, count_text(arena, change->gained),
                                                 count_text(arena, change->lost)});
    }
    if (diff->change_count)
        return aligned_print(&table, err);
    puts("Nobody gains or loses a cell.");
    return 0;
}

static int report(struct policy_diff *diff, struct error *err)
{
    size_t *order = ARENA_NEW(&diff->workspace->arena, size_t, diff->change_count), users = 0;
    const struct person *last = NULL;
    bool others_gain = false;
    if (!order)
        return fail_memory(err);
    for (size_t i = 0; i < diff->change_count; i++) {
        const struct change *change = &diff->changes[order[i] = i];
        const bool is_named = person_is_named(change->person);
        users += change->gained && is_named && change->person != last;
        others_gain |= change->gained && !is_named;
        last = change->gained ? change->person : last;
    }
    qsort_r(order, diff->change_count, sizeof *order, largest_gain_first, diff->changes);
    int rc =
        (diff->workspace->call->options[OPTION_JSON] ? print_json : print_table)(diff, order, err);
    if (rc || (!users && !others_gain))
        return rc || !diff->has_unread_view
                   ? rc
                   : fail(err, EIO, "a view could not be reviewed under the new policy");
    return fail(err, EACCES, "%zu named user%s would gain cells%s", users, plural(users),
                !others_gain ? ""
                : users      ? ", and so would others"
                             : ", but others would");
}

static int compare_all(struct policy_diff *diff, struct error *err)
{
    struct people people;
    int rc = 0;
    for (unsigned side = 0; !rc && side < SIDES; side++)
        rc = site_overseer(diff->sites[side], &diff->overseers[side], err);
    for (unsigned side = 0; !rc && side < SIDES; side++)
        if (!(rc = add_files(diff, side, err)))
            rc = add_releases(diff, side, err);
    if (rc || (rc = list_changed(diff, err)) ||
        (rc = people_find(diff->workspace, diff->sites, NULL, &people, err)))
        return rc;
    diff->progress.total *= people.count;
    for (size_t i = 0; !rc && i < people.count; i++)
        rc = compare_person(diff, &people.items[i], err);
    return rc ? rc : report(diff, err);
}

static int compare_policies(struct cli_workspace *workspace, struct error *err)
{
    struct engine *engine = workspace->engine;
    struct policy_diff diff = {
        workspace, {engine->site}, .progress.counter = &engine->metrics.scanned_bytes};
    int rc = engine_open_proposal(engine, &workspace->call->engine, workspace->call->args[1],
                                  &diff.sites[AFTER], err);
    if (!rc)
        rc = compare_all(&diff, err);
    reader_release(diff.overseers[BEFORE]);
    reader_release(diff.overseers[AFTER]);
    site_close(diff.sites[AFTER]);
    return rc;
}

int command_diff(const struct invocation *call, struct error *err)
{
    return workspace_run(call, compare_policies, err);
}
