/* Reads the policy file and its top-level keys. A new section is a row in POLICY_KEYS. */
#include "policy/policy.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "policy/root.h"
#include "policy/users.h"

enum { LARGEST_POLICY = 16 << 20 };

static int read_authorisation(const struct yaml_node *node, void *target, struct error *err)
{
    *(struct text *)target = text_of(node->text);
    int code = yaml_expect(node, YAML_TEXT, err);
    return code || *node->text ? code : yaml_fail(node, err, "an authorisation cannot be empty");
}

int policy_read_auths(const struct yaml_node *node, void *target, struct error *err)
{
    struct text *tokens = yaml_read_items(node, YAML_LIST, read_authorisation, sizeof *tokens, err);
    return tokens ? auths_add_many(target, node->file->arena, tokens, node->count, err) : err->code;
}

int policy_read_path(const struct yaml_node *node, void *target, struct error *err)
{
    int code = yaml_expect(node, YAML_TEXT, err);
    if (code || !*node->text)
        return code ? code : yaml_fail(node, err, "'%s' needs a path", node->name);
    *(const char **)target = path_beside(node->file->arena, node->file->name, node->text);
    return *(const char **)target ? 0 : fail_memory(err);
}

static int read_key(const struct yaml_node *node, void *target, struct error *err)
{
    struct policy *policy = target;
    int code = policy_read_path(node, &policy->key_file, err);
    const bool is_unmade = !code && policy->is_proposal && access(policy->key_file, F_OK) != 0;
    if (!code && !is_unmade && key_load(policy->key_file, policy->key, err))
        return yaml_locate(node, err);
    struct digester digester;
    digest_begin(&digester);
    digest_add(&digester, policy->key, sizeof policy->key);
    policy->key_digest = digest_end(&digester);
    return code;
}

static int read_deadlines(const struct yaml_node *node, void *target, struct error *err)
{
    static const struct yaml_key KEYS[] = {{"allow", yaml_read_label, 0, true}, {0}};
    return yaml_read_keys(node, KEYS, target, err);
}

static const struct yaml_key POLICY_KEYS[] = {
    {"users", users_read, offsetof(struct policy, users), false},
    {"groups", groups_read, offsetof(struct policy, groups), false},
    {"grants", grants_read, offsetof(struct policy, grants), false},
    {"tags", tags_read, offsetof(struct policy, tables), false},
    {"tables", tables_read, offsetof(struct policy, tables), false},
    {"key_file", read_key, 0, false},
    {"audit", policy_read_path, offsetof(struct policy, audit), false},
    {"purposes", purposes_read, offsetof(struct policy, purposes), false},
    {"filters", filters_read, offsetof(struct policy, filters), false},
    {"deploy", deploy_read, offsetof(struct policy, deploy), false},
    {"reserve", reservations_read, offsetof(struct policy, reserve), false},
    {"uploads", upload_rules_read, offsetof(struct policy, uploads), false},
    {"deadlines", read_deadlines, offsetof(struct policy, deadlines_allow), false},
    {"views", views_read, offsetof(struct policy, views), false},
    {0},
};

bool policy_has_key(struct text name)
{
    const struct yaml_key *key = POLICY_KEYS;
    while (key->name && !text_equal(text_of(key->name), name))
        key++;
    return key->name != NULL;
}

static int read_source(struct policy *policy, struct buf *source, struct error *err)
{
    const char *path = policy->path;
    if (fstat(policy->fd, &policy->status) != 0)
        return fail_system(err, "%s: cannot read the policy", path);
    if (!S_ISREG(policy->status.st_mode))
        return fail(err, EINVAL, "%s: the policy is not a regular file", path);
    if (!read_rest(policy->fd, LARGEST_POLICY, source))
        return fail_system(err, "%s: cannot read the policy", path);
    if (source->len > LARGEST_POLICY)
        return fail(err, E2BIG, "%s: the policy is over %d MiB", path, LARGEST_POLICY >> 20);
    return 0;
}

static int load(struct policy *policy, const char *path, struct digester *digester,
                struct error *err)
{
    struct buf source = {0};
    struct yaml_node root;
    policy->path = arena_string(&policy->arena, path);
    int code = policy->path ? read_source(policy, &source, err) : fail_memory(err);
    policy->start = arena_printf(&policy->arena, "%.*s", POLICY_START_BYTES, buf_string(&source));
    policy->peeks = ARENA_NEW(&policy->arena, _Atomic uint64_t, REMEMBERED_PEEKS);
    if (!code && (!policy->start || !policy->peeks || source.failed))
        code = fail_memory(err);
    if (!code)
        code = yaml_parse(&policy->arena, policy->path, (struct text){source.data, source.len},
                          &root, err);
    if (!code)
        code = yaml_read_keys(&root, POLICY_KEYS, policy, err);
    if (!code)
        code = tables_settle(&policy->tables, &policy->purposes,
                             policy->key_file ? policy->key : NULL, root.file, err);
    digest_add(digester, source.data, source.len);
    digest_add(digester, &policy->key_digest, sizeof policy->key_digest);
    buf_free(&source);
    return code;
}

int policy_read(int fd, const char *path, bool is_proposal, struct policy **policy,
                struct error *err)
{
    struct policy *made = malloc(sizeof *made);
    if (!made) {
        if (fd >= 0)
            close(fd);
        return fail_memory(err);
    }
    *made = (struct policy){.holders = 1, .fd = fd, .is_proposal = is_proposal};
    struct digester digester;
    digest_begin(&digester);
    int code = fd >= 0 ? load(made, path, &digester, err) : 0;
    if (code) {
        policy_release(made);
        return code;
    }
    made->digest = digest_end(&digester);
    *policy = made;
    return 0;
}

struct policy *policy_hold(struct policy *policy)
{
    atomic_fetch_add(&policy->holders, 1);
    return policy;
}

void policy_release(struct policy *policy)
{
    if (!policy || atomic_fetch_sub(&policy->holders, 1) > 1)
        return;
    if (policy->fd >= 0)
        close(policy->fd);
    arena_free(&policy->arena);
    free(policy);
}
