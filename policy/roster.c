/* A canonical name is matched against the reader's own, at no cost. Any other spelling is found by
 * its remembered id, which is only a hint: the name is looked up again before it grants anything.
 *
 * A directory that is down often looks like one without the account, and getgrouplist() reports no
 * failure at all. So an account that was there and is gone counts as an outage, and the groups that
 * a reader seems to lack are probed. */
#include "policy/roster.h"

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

struct roster_entries {
    enum account_kind kind;
    struct roster_entry *items; /* in the order of their names */
    size_t count;
    bool has_names;
};

struct roster {
    struct roster_entries users, groups;
    bool needs_names; /* for tokens with {name}, or for tables of grants */
};

/* One call of roster_grant(). */
struct roster_inquiry {
    struct account user;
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

static void remember(struct roster_entry *entry, const struct account *account)
{
    enum standing unanswered = UNANSWERED;
    if (!account->name) {
        atomic_compare_exchange_strong(&entry->standing, &unanswered, NEVER_FOUND);
        return;
    }
    bool is_canonical = entry->holder->is_id || strcmp(entry->holder->name, account->name) == 0;
    entry->id = account->id;
    entry->standing = is_canonical ? CANONICAL : ALIAS;
}

static int resolve(enum account_kind kind, struct roster_entry *entry, struct arena *arena,
                   struct account *account, struct error *err)
{
    const struct holder *holder = entry->holder;
    int code =
        account_find(kind, holder->is_id ? NULL : holder->name, holder->id, arena, account, err);
    if (!code)
        remember(entry, account);
    return code;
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
        struct account account;
        struct error ignored; /* The readers that it bears on meet it again. */
        if (resolve(entries->kind, entry, &scratch, &account, &ignored) && !stop)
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
    if (!(entries->items = ARENA_NEW(arena, struct roster_entry, holders->count)))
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
    *made = (struct roster){{.kind = ACCOUNT_USER},
                            {.kind = ACCOUNT_GROUP},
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
static int grant_if_confirmed(struct roster_inquiry *inquiry, enum account_kind kind,
                              struct roster_entry *entry, struct error *err)
{
    struct account account;
    int code = resolve(kind, entry, &inquiry->scratch, &account, err);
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

/* `own` are the reader's user, or the reader's groups. */
static int grant_from(struct roster_inquiry *inquiry, struct roster_entries *entries,
                      const struct account *own, size_t own_count, struct error *err)
{
    bool *matches = ARENA_NEW(&inquiry->scratch, bool, entries->count + 1);
    if (!matches)
        return fail_memory(err);
    for (size_t i = 0; i < own_count; i++) {
        struct roster_entry *entry = own[i].name ? entry_named(entries, own[i].name) : NULL;
        if (entry && !entry->holder->is_id) {
            remember(entry, &own[i]);
            matches[entry - entries->items] = true;
        }
    }
    int code = 0;
    for (size_t i = 0; !code && i < entries->count; i++) {
        struct roster_entry *entry = &entries->items[i];
        bool may_be_any = entry->standing == UNANSWERED && inquiry->user.name;
        bool has_readers_id = is_readers(inquiry, entries->kind, entry->id);
        if (matches[i] || (entry->holder->is_id && has_readers_id))
            code = add_grant(inquiry, entry, err);
        else if (!entry->holder->is_id && (has_readers_id || may_be_any))
            code = grant_if_confirmed(inquiry, entries->kind, entry, err);
    }
    return code;
}

static int grant_from_groups(struct roster_inquiry *inquiry, struct roster_entries *groups,
                             struct error *err)
{
    size_t count = groups->has_names ? inquiry->gids.count : 0;
    struct account *own = ARENA_NEW(&inquiry->scratch, struct account, count + 1);
    int code = own ? 0 : fail_memory(err);
    for (size_t i = 0; !code && i < count; i++)
        code = account_find(ACCOUNT_GROUP, NULL, inquiry->gids.items[i], &inquiry->scratch, &own[i],
                            err);
    return code ? code : grant_from(inquiry, groups, own, count, err);
}

/* Succeeds if the database answers for this group, and agrees that the reader is not in it. */
static int probe(struct roster_inquiry *inquiry, struct roster_entry *entry, struct error *err)
{
    struct account group;
    int code = resolve(ACCOUNT_GROUP, entry, &inquiry->scratch, &group, err);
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

static int probe_lost(struct roster_inquiry *inquiry, struct roster_entries *groups,
                      const struct gids *before, struct error *err)
{
    int code = 0;
    for (size_t i = 0; !code && i < groups->count; i++) {
        struct roster_entry *entry = &groups->items[i];
        if (gids_have(before, entry->id) && !gids_have(&inquiry->gids, entry->id))
            code = inquiry->user.name ? probe(inquiry, entry, err)
                                      : fail_gone(ACCOUNT_USER, inquiry->user.id, err);
    }
    return code;
}

/* The highest gid is always among them, since a directory's lie above the machine's own. */
static int probe_sample(struct roster_inquiry *inquiry, struct roster_entries *groups,
                        struct error *err)
{
    struct roster_entry **lacking =
        ARENA_NEW(&inquiry->scratch, struct roster_entry *, groups->count);
    if (!lacking)
        return fail_memory(err);
    size_t count = 0, highest = 0;
    for (struct roster_entry *entry = groups->items; entry < groups->items + groups->count;
         entry++) {
        if (entry->standing == NEVER_FOUND || gids_have(&inquiry->gids, entry->id))
            continue;
        lacking[count] = entry;
        highest = entry->id > lacking[highest]->id ? count : highest;
        count++;
    }
    size_t stride = (count + SAMPLED_GROUPS - 1) / SAMPLED_GROUPS;
    int code = 0;
    for (size_t i = 0; !code && i < count; i++)
        if (i % stride == 0 || i == highest)
            code = probe(inquiry, lacking[i], err);
    return code;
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
