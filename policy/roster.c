/* A canonical name is matched against the reader's own, at no cost. Any other spelling is found by
 * its remembered id, which is only a hint: the name is looked up again before it grants anything.
 *
 * A directory that is down often looks like one without the account, and getgrouplist() reports no
 * failure at all. So an account that was there and is gone counts as an outage, and the groups that
 * a reader seems to lack are probed. */
#include "policy/roster.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define NO_ID ((id_t)-1)

/* How many of the policy's groups are probed for a reader whose earlier groups are not known. */
enum { SAMPLED_GROUPS = 16 };

/* It never goes back to one of the first two. */
enum standing { UNANSWERED, NEVER_FOUND, CANONICAL, ALIAS };

struct roster_entry {
    const struct holder *holder;
    _Atomic id_t id;
    _Atomic enum standing standing;
};

/* Entries by the ids that they had when the list was made, the highest first. */
struct id_list {
    struct listed_entry {
        id_t id;
        struct roster_entry *entry;
    } * items;
    size_t count;
};

struct roster_entries {
    enum account_kind kind;
    struct roster_entry *items; /* in the order of their names */
    size_t count;
    bool has_names;
    pthread_mutex_t lock; /* guards all below, and each change of an entry */
    bool are_listed;      /* no entry has changed since the lists were made */
    struct id_list all;
    struct id_list unanswered, to_probe;
};

struct roster {
    struct roster_entries users, groups;
    bool needs_names; /* for tokens with {name}, or for tables of grants */
};

/* One call of roster_grant(). */
struct roster_inquiry {
    struct unix_account user;
    struct gids gids;
    struct arena scratch;
    struct entitlement *entitlement;
};

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct roster_entry *)a)->holder->name,
                  ((const struct roster_entry *)b)->holder->name);
}

static struct roster_entry *entry_named(const struct roster_entries *entries, const char *name)
{
    struct roster_entry key = {.holder = &(struct holder){.name = name}};
    return entries->count
               ? bsearch(&key, entries->items, entries->count, sizeof key, compare_entries)
               : NULL;
}

static bool was_found(const struct roster_entry *entry)
{
    return entry->standing >= CANONICAL;
}

static void remember(struct roster_entries *entries, struct roster_entry *entry,
                     const struct unix_account *account)
{
    pthread_mutex_lock(&entries->lock);
    const id_t id = entry->id;
    const enum standing standing = entry->standing;
    if (account->name) {
        entry->id = account->id;
        entry->standing = entry->holder->is_id || strcmp(entry->holder->name, account->name) == 0
                              ? CANONICAL
                              : ALIAS;
    } else if (standing == UNANSWERED) {
        entry->standing = NEVER_FOUND;
    }
    entries->are_listed &= entry->id == id && entry->standing == standing;
    pthread_mutex_unlock(&entries->lock);
}

static int resolve(struct roster_entries *entries, struct roster_entry *entry, struct arena *arena,
                   struct unix_account *account, struct error *err)
{
    const struct holder *holder = entry->holder;
    int code = account_find(entries->kind, holder->is_id ? NULL : holder->name, holder->id, arena,
                            account, err);
    if (!code)
        remember(entries, entry, account);
    return code;
}

static int highest_id_first(const void *a, const void *b)
{
    const id_t first = ((const struct listed_entry *)a)->id,
               second = ((const struct listed_entry *)b)->id;
    return (first < second) - (first > second);
}

/* Takes the lock, and brings the lists up to date. */
static void lock_lists(struct roster_entries *entries)
{
    pthread_mutex_lock(&entries->lock);
    if (entries->are_listed)
        return;
    for (size_t i = 0; i < entries->count; i++)
        entries->all.items[i] = (struct listed_entry){entries->items[i].id, &entries->items[i]};
    qsort(entries->all.items, entries->all.count = entries->count, sizeof *entries->all.items,
          highest_id_first);
    entries->unanswered.count = entries->to_probe.count = 0;
    for (size_t i = 0; i < entries->count; i++) {
        const struct listed_entry listed = entries->all.items[i];
        if (listed.entry->standing == UNANSWERED && !listed.entry->holder->is_id)
            entries->unanswered.items[entries->unanswered.count++] = listed;
        if (listed.entry->standing != NEVER_FOUND)
            entries->to_probe.items[entries->to_probe.count++] = listed;
    }
    entries->are_listed = true;
}

/* The entries that one reader's inquiry must look at, copied so that it needs no lock. */
struct picks {
    struct arena *arena;
    struct pick {
        struct roster_entry *entry;
        bool is_own_name;
    } * items;
    size_t count;
    bool failed;
};

static void pick(struct picks *picks, struct roster_entry *entry, bool is_own_name)
{
    struct pick *items = arena_extend(picks->arena, picks->items, picks->count, sizeof *items);
    picks->failed |= !items;
    if (items)
        (picks->items = items)[picks->count++] = (struct pick){entry, is_own_name};
}

static void pick_by_id(struct picks *picks, const struct id_list *list, id_t id)
{
    size_t at = 0;
    for (size_t high = list->count; at < high;) {
        const size_t middle = (at + high) / 2;
        if (list->items[middle].id > id)
            at = middle + 1;
        else
            high = middle;
    }
    for (; at < list->count && list->items[at].id == id; at++)
        pick(picks, list->items[at].entry, false);
}

/* With no `stop` it ends at the first failure, since each may take a whole timeout. */
static bool refresh(struct roster_entries *entries, const atomic_bool *stop)
{
    struct arena scratch = {0};
    bool has_changed = false;
    for (size_t i = 0; i < entries->count && !(stop && *stop); i++) {
        struct roster_entry *entry = &entries->items[i];
        if (entry->standing == CANONICAL || (entry->holder->is_id && entries->kind == ACCOUNT_USER))
            continue;
        id_t before = entry->id;
        struct unix_account account;
        struct error ignored; /* The readers that it bears on meet it again. */
        if (resolve(entries, entry, &scratch, &account, &ignored) && !stop)
            break;
        has_changed |= entry->id != before;
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return has_changed;
}

static int make_entries(struct roster_entries *entries, const struct holders *holders,
                        const struct roster_entries *before, struct arena *arena, struct error *err)
{
    if (holders->count == 0)
        return 0;
    entries->items = ARENA_NEW(arena, struct roster_entry, holders->count);
    entries->all.items = ARENA_NEW(arena, struct listed_entry, holders->count);
    entries->unanswered.items = ARENA_NEW(arena, struct listed_entry, holders->count);
    entries->to_probe.items = ARENA_NEW(arena, struct listed_entry, holders->count);
    if (!entries->items || !entries->all.items || !entries->unanswered.items ||
        !entries->to_probe.items)
        return fail_memory(err);
    entries->count = holders->count;
    for (size_t i = 0; i < holders->count; i++) {
        const struct holder *holder = &holders->items[i];
        const struct roster_entry *old = before ? entry_named(before, holder->name) : NULL;
        struct roster_entry *entry = &entries->items[i];
        entry->holder = holder;
        entry->id = holder->is_id ? holder->id : NO_ID;
        if (old) {
            entry->standing = old->standing;
            entry->id = old->id;
        }
        entries->has_names |= !holder->is_id;
    }
    qsort(entries->items, entries->count, sizeof *entries->items, compare_entries);
    refresh(entries, NULL);
    return 0;
}

int roster_make(struct policy *policy, const struct roster *before, struct roster **roster,
                struct error *err)
{
    struct arena *arena = &policy->arena;
    struct roster *made = *roster = ARENA_NEW(arena, struct roster, 1);
    if (!made)
        return fail_memory(err);
    *made = (struct roster){{.kind = ACCOUNT_USER, .lock = PTHREAD_MUTEX_INITIALIZER},
                            {.kind = ACCOUNT_GROUP, .lock = PTHREAD_MUTEX_INITIALIZER},
                            policy->users.use_names || policy->grants.count};
    if (make_entries(&made->users, &policy->users, before ? &before->users : NULL, arena, err) ||
        make_entries(&made->groups, &policy->groups, before ? &before->groups : NULL, arena, err))
        return err->code;
    return 0;
}

bool roster_needs_database(const struct roster *roster)
{
    return roster->needs_names || roster->users.has_names || roster->groups.count;
}

bool roster_refresh(struct roster *roster, const atomic_bool *stop)
{
    bool users_changed = refresh(&roster->users, stop);
    return refresh(&roster->groups, stop) || users_changed;
}

static int fail_gone(enum account_kind kind, id_t id, struct error *err)
{
    return fail(err, EIO,
                "the user database no longer finds %s %u, so it may be down; if that %s was "
                "deleted, the policy's owner must take out what `cridfs check` warns of",
                kind == ACCOUNT_USER ? "uid" : "gid", id, kind == ACCOUNT_USER ? "user" : "group");
}

static bool is_readers(const struct roster_inquiry *inquiry, enum account_kind kind, id_t id)
{
    return kind == ACCOUNT_USER ? id == inquiry->user.id : gids_have(&inquiry->gids, id);
}

static int add_grant(struct roster_inquiry *inquiry, const struct roster_entry *entry,
                     struct error *err)
{
    return entitlement_add(inquiry->entitlement, entry->holder, err);
}

/* For a name that stood for one of the reader's ids, or that may do so. */
static int grant_if_confirmed(struct roster_inquiry *inquiry, struct roster_entries *entries,
                              struct roster_entry *entry, struct error *err)
{
    const enum account_kind kind = entries->kind;
    struct unix_account account;
    int code = resolve(entries, entry, &inquiry->scratch, &account, err);
    if (code || !was_found(entry) || !is_readers(inquiry, kind, entry->id))
        return code;
    if (account.name)
        return add_grant(inquiry, entry, err);
    /* If its id has another canonical name now, it was renamed. */
    if (entry->standing == CANONICAL)
        code = account_find(kind, NULL, entry->id, &inquiry->scratch, &account, err);
    if (code || (account.name && strcmp(account.name, entry->holder->name) != 0))
        return code;
    return account.name ? add_grant(inquiry, entry, err) : fail_gone(kind, entry->id, err);
}

static int compare_picks(const void *left, const void *right)
{
    const struct pick *a = left, *b = right;
    return a->entry != b->entry ? (a->entry > b->entry) - (a->entry < b->entry)
                                : b->is_own_name - a->is_own_name;
}

/* Those that have one of the reader's ids, or that may turn out to. */
static void pick_for_reader(const struct roster_inquiry *inquiry, struct roster_entries *entries,
                            struct picks *picks)
{
    lock_lists(entries);
    if (entries->kind == ACCOUNT_USER)
        pick_by_id(picks, &entries->all, inquiry->user.id);
    for (size_t i = 0; entries->kind == ACCOUNT_GROUP && i < inquiry->gids.count; i++)
        pick_by_id(picks, &entries->all, inquiry->gids.items[i]);
    for (size_t i = 0; inquiry->user.name && i < entries->unanswered.count; i++)
        pick(picks, entries->unanswered.items[i].entry, false);
    pthread_mutex_unlock(&entries->lock);
}

/* `own` are the reader's user, or the reader's groups. */
static int grant_from(struct roster_inquiry *inquiry, struct roster_entries *entries,
                      const struct unix_account *own, size_t own_count, struct error *err)
{
    if (entries->count == 0)
        return 0;
    struct picks picks = {.arena = &inquiry->scratch};
    for (size_t i = 0; i < own_count; i++) {
        struct roster_entry *entry = own[i].name ? entry_named(entries, own[i].name) : NULL;
        if (entry && !entry->holder->is_id) {
            remember(entries, entry, &own[i]);
            pick(&picks, entry, true);
        }
    }
    pick_for_reader(inquiry, entries, &picks);
    if (picks.count)
        qsort(picks.items, picks.count, sizeof *picks.items, compare_picks);
    int code = picks.failed ? fail_memory(err) : 0;
    for (size_t i = 0; !code && i < picks.count; i++) {
        struct roster_entry *entry = picks.items[i].entry;
        if (i == 0 || entry != picks.items[i - 1].entry)
            code = picks.items[i].is_own_name || entry->holder->is_id
                       ? add_grant(inquiry, entry, err)
                       : grant_if_confirmed(inquiry, entries, entry, err);
    }
    return code;
}

static int grant_from_groups(struct roster_inquiry *inquiry, struct roster_entries *groups,
                             struct error *err)
{
    size_t count = groups->has_names ? inquiry->gids.count : 0;
    struct unix_account *own = ARENA_NEW(&inquiry->scratch, struct unix_account, count + 1);
    int code = own ? 0 : fail_memory(err);
    for (size_t i = 0; !code && i < count; i++)
        code = account_find(ACCOUNT_GROUP, NULL, inquiry->gids.items[i], &inquiry->scratch, &own[i],
                            err);
    return code ? code : grant_from(inquiry, groups, own, count, err);
}

/* Succeeds if the database answers for this group, and agrees that the reader is not in it. */
static int probe(struct roster_inquiry *inquiry, struct roster_entries *groups,
                 struct roster_entry *entry, struct error *err)
{
    struct unix_account group;
    int code = resolve(groups, entry, &inquiry->scratch, &group, err);
    if (code || !was_found(entry))
        return code;
    if (!group.name) { /* It may have been renamed. */
        code = account_find(ACCOUNT_GROUP, NULL, entry->id, &inquiry->scratch, &group, err);
        return code || group.name ? code : fail_gone(ACCOUNT_GROUP, entry->id, err);
    }
    if (!inquiry->user.name || gids_have(&inquiry->gids, group.id))
        return 0;
    for (char *const *member = group.members; *member; member++)
        if (strcmp(*member, inquiry->user.name) == 0)
            return fail(err, EIO,
                        "the user database has you in gid %u, but leaves that out of your groups, "
                        "so it may be down",
                        group.id);
    return 0;
}

static int probe_all(struct roster_inquiry *inquiry, struct roster_entries *groups,
                     const struct picks *picks, struct error *err)
{
    int code = picks->failed ? fail_memory(err) : 0;
    for (size_t i = 0; !code && i < picks->count; i++)
        code = probe(inquiry, groups, picks->items[i].entry, err);
    return code;
}

static int probe_lost(struct roster_inquiry *inquiry, struct roster_entries *groups,
                      const struct gids *before, struct error *err)
{
    struct picks lost = {.arena = &inquiry->scratch};
    lock_lists(groups);
    for (size_t i = 0; i < before->count; i++)
        if (!gids_have(&inquiry->gids, before->items[i]))
            pick_by_id(&lost, &groups->all, before->items[i]);
    pthread_mutex_unlock(&groups->lock);
    return lost.count && !inquiry->user.name ? fail_gone(ACCOUNT_USER, inquiry->user.id, err)
                                             : probe_all(inquiry, groups, &lost, err);
}

/* The highest gid is always among them, since a directory's lie above the machine's own. */
static int probe_sample(struct roster_inquiry *inquiry, struct roster_entries *groups,
                        struct error *err)
{
    struct picks sample = {.arena = &inquiry->scratch};
    lock_lists(groups);
    const struct id_list *list = &groups->to_probe;
    const size_t stride = (list->count + SAMPLED_GROUPS - 1) / SAMPLED_GROUPS;
    for (size_t at = 0; at < list->count;) {
        const bool is_lacking = !gids_have(&inquiry->gids, list->items[at].id);
        if (is_lacking)
            pick(&sample, list->items[at].entry, false);
        at += is_lacking ? stride : 1;
    }
    pthread_mutex_unlock(&groups->lock);
    return probe_all(inquiry, groups, &sample, err);
}

static int grant_by_membership(struct roster_inquiry *inquiry, struct roster_entries *groups,
                               struct membership *membership, struct error *err)
{
    if ((inquiry->user.name &&
         account_groups(&inquiry->user, inquiry->entitlement->arena, &inquiry->gids, err)) ||
        grant_from_groups(inquiry, groups, err) ||
        (membership->is_known ? probe_lost(inquiry, groups, &membership->gids, err)
                              : probe_sample(inquiry, groups, err)))
        return err->code;
    *membership = (struct membership){true, .gids = inquiry->gids};
    return 0;
}

/* A name that was there and is gone may be an outage, and would take its tokens with it. */
static int find_name(struct roster *roster, struct roster_inquiry *inquiry, bool had_name,
                     struct error *err)
{
    const id_t uid = inquiry->user.id;
    int code = roster_needs_database(roster)
                   ? account_find(ACCOUNT_USER, NULL, uid, &inquiry->scratch, &inquiry->user, err)
                   : 0;
    if (code || !inquiry->user.name)
        return !code && had_name && roster->needs_names ? fail_gone(ACCOUNT_USER, uid, err) : code;
    inquiry->entitlement->name = arena_string(inquiry->entitlement->arena, inquiry->user.name);
    return inquiry->entitlement->name ? 0 : fail_memory(err);
}

int roster_grant(struct roster *roster, uid_t uid, struct membership *membership,
                 struct entitlement *entitlement, struct error *err)
{
    struct roster_inquiry inquiry = {.user.id = uid, .entitlement = entitlement};
    snprintf(entitlement->uid, sizeof entitlement->uid, "%u", uid);
    int code = find_name(roster, &inquiry, membership->has_name, err);
    if (!code)
        code = grant_from(&inquiry, &roster->users, &inquiry.user, 1, err);
    if (!code && roster->groups.count)
        code = grant_by_membership(&inquiry, &roster->groups, membership, err);
    else
        *membership = (struct membership){0};
    membership->has_name = entitlement->name;
    arena_free(&inquiry.scratch);
    return code;
}
