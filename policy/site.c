/* A site loads and reloads its policy, makes readers, and keeps the recent ones. What is known of a
 * uid's groups outlasts both its reader and a reload, since it is what tells an outage from a
 * change. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/pool.h"
#include "base/util.h"
#include "policy/outsiders.h"
#include "policy/own_files.h"
#include "policy/site_state.h"

/* A change of Unix groups is promised to hold within a minute. */
#define READER_LIFE (50 * SECOND)

struct held_reader {
    struct reader reader;
    atomic_uint holders;
    struct policy *policy;
    struct roster *roster;
    uint64_t generation;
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

/* Has every reader made afresh when it is next wanted. The lock is held. */
static void readers_expire(struct site *site)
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
    *to = (struct membership){from->is_known, {size ? malloc(size) : NULL, from->gids.count}};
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
        .reader = {.site = site, .policy = policy, .uid = uid, .policy_digest = policy->digest},
        .holders = 1,
        .policy = policy,
        .roster = site->roster,
        .generation = site->generation,
    };
    pthread_mutex_unlock(&site->lock);
    return 0;
}

static int grant(struct site *site, struct held_reader *held, struct membership *membership,
                 struct error *err)
{
    struct reader *reader = &held->reader;
    if (!site->is_shared)
        return auths_add_all(&reader->auths, &held->arena, &site->auths, err);
    struct membership before = {0};
    pthread_mutex_lock(&site->lock);
    const struct reader_slot *slot = slot_for(site, reader->uid);
    int code = slot->uid == reader->uid ? copy_membership(&slot->membership, &before, err) : 0;
    pthread_mutex_unlock(&site->lock);
    *membership = before;
    if (!code)
        code =
            roster_grant(held->roster, reader->uid, membership, &held->arena, &reader->auths, err);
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
    if (grant(site, held, &membership, err) || keep(site, held, &membership, err)) {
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

int site_reader_at_once(struct site *site, uid_t uid, struct reader **reader, int64_t *life,
                        struct error *err)
{
    pthread_mutex_lock(&site->lock);
    const struct reader_slot *slot = slot_for(site, uid);
    bool needs_database = roster_needs_database(site->roster);
    *life = needs_database ? slot->expires - clock_now() : READER_LIFE;
    *reader = slot->reader && slot->uid == uid && *life > 0 ? reader_hold(slot->reader) : NULL;
    pthread_mutex_unlock(&site->lock);
    if (*reader || needs_database)
        return 0;
    struct held_reader *held;
    int code = begin_reader(site, uid, &held, err);
    if (code || !roster_needs_database(held->roster))
        return code ? code : complete(site, held, reader, err);
    reader_release(&held->reader); /* A reload came between. */
    return 0;
}

int site_reader_for_job(struct site *site, uid_t uid, struct job *job, struct reader **reader,
                        struct error *err)
{
    struct reader *found;
    int64_t life;
    int code = site_reader_at_once(site, uid, &found, &life, err);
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

/* Only a default policy that is plainly not there, and never was, means "no policy". */
static int open_policy(const struct site *site, bool may_lack, int *fd, struct error *err)
{
    const char *name = site->config_is_default ? DEFAULT_POLICY : site->config;
    *fd = openat(site->root.fd, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (*fd >= 0)
        return 0;
    int code = fail_system(err, "%s: cannot read the policy", site->config);
    struct stat status;
    bool is_absent = code == ENOENT && fstatat(site->root.fd, name, &status, AT_SYMLINK_NOFOLLOW) &&
                     errno == ENOENT;
    return is_absent && may_lack && site->config_is_default ? 0 : code;
}

static int load_policy(const struct site *site, bool may_lack, struct policy **policy,
                       struct error *err)
{
    int fd;
    int code = open_policy(site, may_lack, &fd, err);
    if (code || (code = policy_read(fd, site->config, policy, err)) || fd < 0)
        return code;
    code = outsiders_check_policy(*policy, site->config_as_typed, err);
    if (!code)
        code = own_files_list(*policy, &site->root, err);
    return code || !site->validate ? code : site->validate(*policy, err);
}

static int place_index(struct site *site, const char *index, struct error *err)
{
    char *real = path_resolved(&site->arena, index);
    if (!real)
        return fail_system(err, "cannot find the index folder %s", index);
    site->index = real;
    site->index_in_data = root_relative(&site->root, real);
    if (site->index_in_data && !*site->index_in_data)
        return fail(err, EINVAL, "the index needs a folder of its own, not the data folder");
    return 0;
}

static int set_up(struct site *site, const struct site_options *options, struct error *err)
{
    int code = root_open(&site->root, options->data, &site->arena, err);
    if (code || (options->index && (code = place_index(site, options->index, err))))
        return code;
    site->validate = options->validate;
    site->config_is_default = !options->config;
    site->config = options->config
                       ? path_absolute(&site->arena, options->config)
                       : arena_printf(&site->arena, "%s/" DEFAULT_POLICY, site->root.path);
    site->config_as_typed =
        options->config ? site->config
                        : arena_printf(&site->arena, "%s/" DEFAULT_POLICY, site->root.alias);
    if (!site->config || !site->config_as_typed)
        return fail_system(err, "cannot find the policy");
    if ((code = load_policy(site, true, &site->policy, err)) ||
        (code = roster_make(site->policy, NULL, &site->roster, err)))
        return code;
    site->is_shared = policy_is_shared(site->policy);
    if (!options->auths)
        return 0;
    if (site->is_shared)
        return fail(err, EINVAL, "--auths is only for a private mount, and %s has users or groups",
                    site->config);
    code = auths_parse(&site->auths, &site->arena, options->auths, err);
    return code ? fail_within(err, "--auths") : 0;
}

int site_open(const struct site_options *options, struct site **site, struct error *err)
{
    struct site *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(err);
    pthread_mutex_init(&made->reloading, NULL);
    pthread_mutex_init(&made->lock, NULL);
    pthread_mutex_init(&made->records.lock, NULL);
    int code = set_up(made, options, err);
    if (code)
        site_close(made);
    else
        *site = made;
    return code;
}

static void replace_policy(struct site *site, struct policy *policy, struct roster *roster)
{
    pthread_mutex_lock(&site->lock);
    struct policy *old = site->policy;
    site->policy = policy;
    site->roster = roster;
    readers_expire(site);
    pthread_mutex_unlock(&site->lock);
    policy_release(old);
}

void site_close(struct site *site)
{
    if (!site)
        return;
    replace_policy(site, NULL, NULL);
    for (size_t i = 0; i < READER_SETS; i++)
        for (size_t j = 0; j < READERS_IN_A_SET; j++)
            empty_slot(&site->readers[i][j]);
    record_cache_empty(&site->records);
    if (site->root.fd >= 0)
        close(site->root.fd);
    pthread_mutex_destroy(&site->reloading);
    pthread_mutex_destroy(&site->lock);
    arena_free(&site->arena);
    free(site);
}

int site_reload(struct site *site, struct error *err)
{
    pthread_mutex_lock(&site->reloading);
    struct policy *policy = NULL;
    int code = load_policy(site, !site->policy->path, &policy, err);
    if (!code && policy_is_shared(policy) != site->is_shared)
        code = fail(err, EINVAL, "%s: this would turn a %s mount into a %s one; mount again",
                    site->config, site->is_shared ? "shared" : "private",
                    site->is_shared ? "private" : "shared");
    if (!code && site->needs_closed_data)
        code = outsiders_check_data(policy, &site->root, err);
    struct roster *roster = NULL;
    if (!code)
        code = roster_make(policy, site->roster, &roster, err);
    if (code)
        policy_release(policy);
    else
        replace_policy(site, policy, roster);
    pthread_mutex_unlock(&site->reloading);
    return code;
}

int site_require_closed_data(struct site *site, struct error *err)
{
    pthread_mutex_lock(&site->reloading);
    site->needs_closed_data = true;
    int code = outsiders_check_data(site->policy, &site->root, err);
    pthread_mutex_unlock(&site->reloading);
    return code;
}

const char *site_index_path(const struct site *site)
{
    return site->index;
}

const char *site_data_path(const struct site *site)
{
    return site->root.path;
}

bool site_is_shared(const struct site *site)
{
    return site->is_shared;
}

struct record_cache *site_records(struct site *site)
{
    return &site->records;
}

struct policy *site_policy(struct site *site)
{
    pthread_mutex_lock(&site->lock);
    struct policy *policy = policy_hold(site->policy);
    pthread_mutex_unlock(&site->lock);
    return policy;
}
