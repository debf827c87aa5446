/* A site: the folder DATA, the policy in force, and who holds what. Any thread may use it. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "labels/auths.h"

struct site;
struct policy;

struct site_options {
    const char *data;
    const char *config; /* NULL: DATA/cridfs.yaml, if there is one */
    const char *index;  /* never served, should it lie in DATA */
    const char *auths;  /* `A,B` or NULL; refused if the policy is shared */
    /* Optional: finds the faults of a policy that only the engine can. */
    int (*vet)(const struct policy *policy, struct error *err);
};

/* One user under one policy, at one moment. It never changes, and keeps its policy alive. */
struct reader {
    struct site *site;
    const struct policy *policy;
    uid_t uid;
    struct auths auths;
    struct digest policy_digest; /* of the policy's content alone: the same on every mount */
};

/* Paths are made absolute here, so the process may change its folder afterwards. A policy's fault
 * reads `FILE:LINE: cause`. */
int site_open(const struct site_options *options, struct site **site, struct error *err);
void site_close(struct site *site);
/* Loads the policy again, and forgets users' groups. On failure the old one stays. */
int site_reload(struct site *site, struct error *err);

/* They are open volumes, so a site is closed before its store. */
struct consent_cache *site_consents(struct site *site);
const char *site_data_path(const struct site *site);
/* NULL if it was opened with no index. */
const char *site_index_path(const struct site *site);
/* Whether the policy has `users` or `groups`. It cannot change. */
bool site_is_shared(const struct site *site);
/* A line for each pattern that matches nothing, each unknown user or group, and if other users
 * could read DATA directly. */
void site_warnings(struct site *site, struct buf *lines);

/* Cheap, but for a look at the user database once a minute for each uid. */
int site_reader(struct site *site, uid_t uid, struct reader **reader, struct error *err);
/* One who satisfies every label: for the owner's own checks, never for a read. */
int site_overseer(struct site *site, struct reader **reader, struct error *err);
struct reader *reader_hold(struct reader *reader);
void reader_release(struct reader *reader);

/* A user's name, or a uid in digits. */
int user_find(const char *name, uid_t *uid, struct error *err);
