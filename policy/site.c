/* A site: loads and reloads its policy, and keeps recent readers. */
#include "policy/site_state.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "policy/own_files.h"
#include "policy/users.h"

/* A change of Unix groups is promised to hold within a minute. */
#define READER_LIFE (50 * SECOND)

struct held_reader {
    struct reader reader;
    atomic_uint holders;
    struct policy *policy;
    struct arena arena;
    int64_t expires;
};

static struct held_reader *held_of(struct reader *reader)
{
    return CONTAINER_OF(reader, struct held_reader, reader);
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
    code = own_files_list(*policy, &site->root, err);
    return code || !site->vet ? code : site->vet(*policy, err);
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
    site->vet = options->vet;
    site->config_is_default = !options->config;
    site->config = options->config
                       ? path_absolute(&site->arena, options->config)
                       : arena_printf(&site->arena, "%s/" DEFAULT_POLICY, site->root.path);
    if (!site->config)
        return fail_system(err, "cannot find the policy");
    if ((code = load_policy(site, true, &site->policy, err)))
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
    pthread_mutex_init(&made->consents.lock, NULL);
    int code = set_up(made, options, err);
    if (code)
        site_close(made);
    else
        *site = made;
    return code;
}

static void replace_policy(struct site *site, struct policy *policy)
{
    pthread_mutex_lock(&site->lock);
    struct policy *old = site->policy;
    site->policy = policy;
    for (size_t i = 0; i < CACHED_READERS; i++) {
        reader_release(site->readers[i]);
        site->readers[i] = NULL;
    }
    pthread_mutex_unlock(&site->lock);
    policy_release(old);
}

void site_close(struct site *site)
{
    if (!site)
        return;
    replace_policy(site, NULL);
    consent_cache_empty(&site->consents);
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
    if (code)
        policy_release(policy);
    else
        replace_policy(site, policy);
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

struct consent_cache *site_consents(struct site *site)
{
    return &site->consents;
}

struct policy *site_policy(struct site *site)
{
    pthread_mutex_lock(&site->lock);
    struct policy *policy = policy_hold(site->policy);
    pthread_mutex_unlock(&site->lock);
    return policy;
}

static int make_reader(struct site *site, uid_t uid, struct reader **reader, struct error *err)
{
    struct held_reader *held = malloc(sizeof *held);
    if (!held)
        return fail_memory(err);
    struct policy *policy = site_policy(site);
    *held = (struct held_reader){
        .reader = {.site = site, .policy = policy, .uid = uid, .policy_digest = policy->digest},
        .holders = 1,
        .policy = policy,
        .expires = clock_now() + READER_LIFE,
    };
    struct auths *auths = &held->reader.auths;
    int code = site->is_shared ? users_grant(policy, uid, &held->arena, auths, err)
                               : auths_add_all(auths, &held->arena, &site->auths, err);
    if (code)
        reader_release(&held->reader);
    else
        *reader = &held->reader;
    return code;
}

int site_reader(struct site *site, uid_t uid, struct reader **reader, struct error *err)
{
    struct reader **slot = &site->readers[uid % CACHED_READERS];
    pthread_mutex_lock(&site->lock);
    bool is_cached = *slot && (*slot)->uid == uid && clock_now() < held_of(*slot)->expires;
    if (is_cached)
        *reader = reader_hold(*slot);
    pthread_mutex_unlock(&site->lock);
    if (is_cached)
        return 0;

    int code = make_reader(site, uid, reader, err);
    if (code)
        return code;
    pthread_mutex_lock(&site->lock);
    if ((*reader)->policy == site->policy) { /* else a reload came between */
        reader_release(*slot);
        *slot = reader_hold(*reader);
    }
    pthread_mutex_unlock(&site->lock);
    return 0;
}

int site_overseer(struct site *site, struct reader **reader, struct error *err)
{
    int code = make_reader(site, geteuid(), reader, err);
    if (!code)
        (*reader)->auths.holds_all = true;
    return code;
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
