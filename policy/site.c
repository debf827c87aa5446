/* A site loads and reloads its policy. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "policy/outsiders.h"
#include "policy/own_files.h"
#include "policy/site_state.h"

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

/* It is read as if it lay where the policy does, so that its paths mean what they will there. */
static int load_proposal(const struct site *site, const char *file, struct policy **policy,
                         struct error *err)
{
    const size_t len = strlen(site->config);
    int fd = open(file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return fail_system(err, "%s: cannot read the policy", file);
    int code = policy_read(fd, site->config, true, policy, err);
    if (!code && !(code = own_files_list(*policy, &site->root, err)) && site->validate)
        code = site->validate(*policy, err);
    if (!code || strncmp(err->message, site->config, len) != 0)
        return code;
    const struct error fault = *err;
    return fail(err, code, "%s%s", file, fault.message + len);
}

static int load_policy(const struct site *site, bool may_lack, struct policy **policy,
                       struct error *err)
{
    int fd;
    int code = open_policy(site, may_lack, &fd, err);
    if (code || (code = policy_read(fd, site->config, false, policy, err)) || fd < 0)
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
    site->record_getter = options->record_getter;
    site->next_lapse = NEVER_LAPSES;
    site->config_is_default = !options->config;
    site->config = options->config
                       ? path_absolute(&site->arena, options->config)
                       : arena_printf(&site->arena, "%s/" DEFAULT_POLICY, site->root.path);
    site->config_as_typed =
        options->config ? site->config
                        : arena_printf(&site->arena, "%s/" DEFAULT_POLICY, site->root.alias);
    if (!site->config || !site->config_as_typed)
        return fail_system(err, "cannot find the policy");
    if ((code = options->proposal ? load_proposal(site, options->proposal, &site->policy, err)
                                  : load_policy(site, true, &site->policy, err)) ||
        (code = roster_make(site->policy, NULL, &site->roster, err)))
        return code;
    site->is_shared = policy_is_shared(site->policy);
    if (!options->auths)
        return 0;
    if (site->is_shared && !(site->is_posing = options->may_pose))
        return fail(err, EINVAL,
                    "--auths is only for a private mount, and %s has users, groups or grants",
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
    readers_forget(site);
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
