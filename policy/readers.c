/* A site makes readers, and keeps the recent ones. What is known of a uid's groups outlasts both
 * its reader and a reload, since it is what tells an outage from a change. */
#include <stdlib.h>
#include <unistd.h>

#include "base/pool.h"
#include "base/util.h"
#include "policy/site_state.h"

/* A change of Unix groups is promised to hold within a minute. */
#define READER_LIFE (50 * SECOND)

struct held_reader {
    struct reader reader;
    atomic_uint holders;
    struct policy *policy;
    struct roster *roster;
    uint64_t generation;
    int64_t began;
    uint64_t grants_stamp; /* as they stood then */
    uint32_t next_lapse;
    struct arena arena;
};

static struct held_reader *held_of(struct reader *reader)
{
    return CONTAINER_OF(reader, struct held_reader, reader);
}

/* The uid's slot, or else the one to give it. The lock is held. */
static struct reader_slot *slot_for(struct site *site, uid_t uid)
{
    struct reader_slot *set = site->readers[uid % READER_SETS], *oldest = set;
    for (struct reader_slot *slot = set; slot < set + READERS_IN_A_SET; slot++) {
        if (slot->expires && slot->uid == uid)
            return slot;
        oldest = slot->expires < oldest->expires ? slot : oldest;
    }
    return oldest;
}

static void empty_slot(struct reader_slot *slot)
{
    reader_release(slot->reader);
    free(slot->membership.gids.items);
    *slot = (struct reader_slot){0};
}

void readers_forget(struct site *site)
{
    for (size_t i = 0; i < READER_SETS; i++)
        for (size_t j = 0; j < READERS_IN_A_SET; j++)
            empty_slot(&site->readers[i][j]);
}

void readers_expire(struct site *site)
{
    site->generation++;
    for (size_t i = 0; i < READER_SETS; i++)
        for (size_t j = 0; j < READERS_IN_A_SET; j++) {
            reader_release(site->readers[i][j].reader);
            site->readers[i][j].reader = NULL;
        }
}

/* The copy's gids are for free(). */
static int copy_membership(const struct membership *from, struct membership *to, struct error *err)
{
    size_t size = from->gids.count * sizeof *from->gids.items;
    *to = (struct membership){
        from->is_known, from->has_name, {size ? malloc(size) : NULL, from->gids.count}};
    if (size && !to->gids.items)
        return fail_memory(err);
    if (size)
        memcpy(to->gids.items, from->gids.items, size);
    return 0;
}

/* One under the policy in force, who holds nothing yet. */
static int begin_reader(struct site *site, uid_t uid, struct held_reader **held, struct error *err)
{
    if (!(*held = malloc(sizeof **held)))
        return fail_memory(err);
    pthread_mutex_lock(&site->lock);
    struct policy *policy = policy_hold(site->policy);
    **held = (struct held_reader){
        .reader = {.site = site,
                   .policy = policy,
                   .uid = uid,
                   .policy_digest = policy->digest,
                   .today = clock_today()},
        .holders = 1,
        .policy = policy,
        .roster = site->roster,
        .generation = site->generation,
        .began = clock_now(),
        .next_lapse = NEVER_LAPSES,
    };
    pthread_mutex_unlock(&site->lock);
    return 0;
}

static struct entitlement entitlement_of(struct held_reader *held)
{
    return (struct entitlement){.now = clock_date(),
                                .arena = &held->arena,
                                .auths = &held->reader.auths,
                                .next_lapse = NEVER_LAPSES};
}

/* For a user whose own entries have been added. */
static int add_common(struct held_reader *held, struct entitlement *entitlement, struct error *err)
{
    struct site *site = held->reader.site;
    const struct policy *policy = held->policy;
    held->grants_stamp = grants_stamp(&policy->grants);
    int code = entitlement_add(entitlement, &policy->users.everyone, err);
    if (!code)
        code = auths_add_many(entitlement->auths, entitlement->arena, entitlement->tokens,
                              entitlement->token_count, err);
    if (!code)
        code = grants_add(&policy->grants, site->record_getter, held->reader.uid, entitlement, err);
    pthread_mutex_lock(&site->lock);
    site->next_lapse = MIN(site->next_lapse, held->next_lapse = entitlement->next_lapse);
    pthread_mutex_unlock(&site->lock);
    return code;
}

static int grant(struct site *site, struct held_reader *held, struct membership *membership,
                 struct error *err)
{
    struct reader *reader = &held->reader;
    if (!site->is_shared || site->is_posing)
        return auths_add_all(&reader->auths, &held->arena, &site->auths, err);
    struct membership before = {0};
    pthread_mutex_lock(&site->lock);
    const struct reader_slot *slot = slot_for(site, reader->uid);
    int code = slot->uid == reader->uid ? copy_membership(&slot->membership, &before, err) : 0;
    pthread_mutex_unlock(&site->lock);
    *membership = before;
    struct entitlement entitlement = entitlement_of(held);
    if (!code && !(code = roster_grant(held->roster, reader->uid, membership, &entitlement, err)))
        code = add_common(held, &entitlement, err);
    free(before.gids.items);
    return code;
}

static int keep(struct site *site, struct held_reader *held, const struct membership *membership,
                struct error *err)
{
    struct reader_slot fresh = {.uid = held->reader.uid, .expires = clock_now() + READER_LIFE};
    int code = copy_membership(membership, &fresh.membership, err);
    if (code)
        return code;
    pthread_mutex_lock(&site->lock);
    if (held->generation == site->generation) /* else a reload came between */
        fresh.reader = reader_hold(&held->reader);
    struct reader_slot *slot = slot_for(site, fresh.uid);
    empty_slot(slot);
    *slot = fresh;
    pthread_mutex_unlock(&site->lock);
    return 0;
}

static int complete(struct site *site, struct held_reader *held, struct reader **reader,
                    struct error *err)
{
    struct membership membership = {0};
    const int code = grant(site, held, &membership, err);
    held->reader.reservations = reservations_held(&held->policy->reserve, &held->reader.auths);
    if (code || keep(site, held, &membership, err)) {
        reader_release(&held->reader);
        return error_code(err->code);
    }
    *reader = &held->reader;
    return 0;
}

int site_reader_afresh(struct site *site, uid_t uid, struct reader **reader, struct error *err)
{
    struct held_reader *held;
    int code = begin_reader(site, uid, &held, err);
    return code ? code : complete(site, held, reader, err);
}

/* One that was begun since the caller asked will do, however fast its grants are changing. */
static bool is_current(const struct held_reader *held, int64_t asked_at)
{
    if (held->reader.today != clock_today())
        return false;
    return held->reader.site->is_posing ||
           (clock_date() < held->next_lapse &&
            (held->began >= asked_at || held->grants_stamp == grants_stamp(&held->policy->grants)));
}

int site_reader_at_once(struct site *site, uid_t uid, int64_t asked_at, struct reader **reader,
                        int64_t *life, struct error *err)
{
    pthread_mutex_lock(&site->lock);
    const struct reader_slot *slot = slot_for(site, uid);
    bool needs_database = roster_needs_database(site->roster);
    *life = needs_database ? slot->expires - clock_now() : READER_LIFE;
    *reader = slot->reader && slot->uid == uid && *life > 0 ? reader_hold(slot->reader) : NULL;
    pthread_mutex_unlock(&site->lock);
    if (*reader && !is_current(held_of(*reader), asked_at)) {
        reader_release(*reader);
        *reader = NULL;
    }
    if (*reader || needs_database)
        return 0;
    struct held_reader *held;
    int code = begin_reader(site, uid, &held, err);
    if (code || !roster_needs_database(held->roster))
        return code ? code : complete(site, held, reader, err);
    reader_release(&held->reader); /* A reload came between. */
    return 0;
}

unsigned site_reservations(struct site *site, uid_t uid)
{
    pthread_mutex_lock(&site->lock);
    const struct reader_slot *slot = slot_for(site, uid);
    const unsigned held = slot->reader && slot->uid == uid ? slot->reader->reservations : 0;
    pthread_mutex_unlock(&site->lock);
    return held;
}

int site_reader_for_job(struct site *site, uid_t uid, struct job *job, struct reader **reader,
                        struct error *err)
{
    struct reader *found;
    int64_t life;
    int code = site_reader_at_once(site, uid, clock_now(), &found, &life, err);
    if (!code && !found) {
        if (job)
            job_leave(job);
        code = site_reader_afresh(site, uid, &found, err);
        if (job)
            job_enter(job);
    }
    if (!code)
        *reader = found;
    return code;
}

int site_reader(struct site *site, uid_t uid, struct reader **reader, struct error *err)
{
    return site_reader_for_job(site, uid, NULL, reader, err);
}

int site_stranger(struct site *site, uid_t uid, struct reader **reader, struct error *err)
{
    struct held_reader *held;
    int code = begin_reader(site, uid, &held, err);
    if (!code)
        *reader = &held->reader;
    return code;
}

int site_stand_in(struct site *site, const struct holders *holders, const char *name,
                  struct reader **reader, struct error *err)
{
    struct held_reader *held;
    int code = begin_reader(site, geteuid(), &held, err);
    if (code)
        return code;
    struct entitlement entitlement = entitlement_of(held);
    entitlement.name = name;
    for (size_t i = 0; !code && i < holders->count; i++)
        code = entitlement_add(&entitlement, &holders->items[i], err);
    if (code || (code = add_common(held, &entitlement, err)))
        reader_release(&held->reader);
    else
        *reader = &held->reader;
    return code;
}

int site_overseer(struct site *site, struct reader **reader, struct error *err)
{
    int code = site_stranger(site, geteuid(), reader, err);
    if (!code)
        (*reader)->auths.holds_all = true;
    return code;
}

void site_refresh_names(struct site *site, const atomic_bool *stop)
{
    pthread_mutex_lock(&site->lock);
    struct policy *policy = policy_hold(site->policy);
    struct roster *roster = site->roster;
    pthread_mutex_unlock(&site->lock);
    if (roster_refresh(roster, stop)) {
        pthread_mutex_lock(&site->lock);
        readers_expire(site);
        pthread_mutex_unlock(&site->lock);
    }
    policy_release(policy);
}

bool site_rights_may_drift(struct site *site)
{
    struct policy *policy = site_policy(site);
    const bool may = policy->grants.count || policy->users.lapse || policy->groups.lapse;
    policy_release(policy);
    return may;
}

bool site_rights_have_drifted(struct site *site)
{
    struct policy *policy = site_policy(site);
    const uint64_t stamp = grants_stamp(&policy->grants);
    policy_release(policy);
    pthread_mutex_lock(&site->lock);
    const bool have = site->grants_stamp != stamp || site->next_lapse <= clock_date();
    if (site->next_lapse <= clock_date()) { /* so that each tells of its own next lapse again */
        site->next_lapse = NEVER_LAPSES;
        readers_expire(site);
    }
    site->grants_stamp = stamp;
    pthread_mutex_unlock(&site->lock);
    return have;
}

struct reader *reader_hold(struct reader *reader)
{
    atomic_fetch_add(&held_of(reader)->holders, 1);
    return reader;
}

void reader_release(struct reader *reader)
{
    if (!reader)
        return;
    struct held_reader *held = held_of(reader);
    if (atomic_fetch_sub(&held->holders, 1) > 1)
        return;
    policy_release(held->policy);
    arena_free(&held->arena);
    free(held);
}
