/* A site: the folder DATA, the policy in force, and who holds what. Any thread may use it. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "base/buf.h"
#include "labels/auths.h"
#include "policy/grants.h"

struct job;
struct site;
struct policy;

struct site_options {
    const char *data;
    const char *config; /* NULL: DATA/cridfs.yaml, if there is one */
    const char *index;  /* never served, should it lie in DATA */
    const char *auths;  /* `A,B` or NULL; refused if the policy is shared, unless `may_pose` */
    /* Optional: finds the faults of a policy that only the engine can. */
    int (*validate)(const struct policy *policy, struct error *err);
    bool may_pose;                      /* every reader then holds just `auths` */
    const char *proposal;               /* a file to read in place of the policy; or NULL */
    struct record_getter record_getter; /* without one, tables of grants give nothing */
};

/* One user under one policy, at one moment. It never changes, and keeps its policy alive. */
struct reader {
    struct site *site;
    const struct policy *policy;
    uid_t uid;
    struct auths auths;
    struct digest policy_digest; /* of the policy's content alone: the same on every mount */
    unsigned reservations;       /* a bit for each of the policy's that is theirs */
    int32_t today;               /* in UTC, in days since 1970 */
};

/* Paths are made absolute here, so the process may change its folder afterwards. A policy's fault
 * reads `FILE:LINE: cause`. */
int site_open(const struct site_options *options, struct site **site, struct error *err);
void site_close(struct site *site);
/* Loads the policy again, and has users' groups looked up again. On failure the old one stays.
 * Like site_open(), it may wait on the user database. */
int site_reload(struct site *site, struct error *err);
/* For a mount: fails, as will each reload, if other users can read in DATA what a shared policy
 * protects. */
int site_require_closed_data(struct site *site, struct error *err);

/* The policy in force, which the caller releases. */
struct policy *site_policy(struct site *site);
/* They are open volumes, so a site is closed before its store. */
struct record_cache *site_records(struct site *site);
const char *site_data_path(const struct site *site);
/* NULL if it was opened with no index. */
const char *site_index_path(const struct site *site);
/* Whether the policy has `users`, `groups` or `grants`. It cannot change. */
bool site_is_shared(const struct site *site);
/* A line for each pattern that matches nothing, each unknown user or group, and if other users
 * could read DATA directly. */
void site_warnings(struct site *site, struct buf *lines);

/* Cheap, but for a look at the user database once a minute for each uid, and at tables of grants
 * that have changed, which may take any time. EIO if that fails, or if an outage may have taken one
 * of the uid's grants away. */
int site_reader(struct site *site, uid_t uid, struct reader **reader, struct error *err);
/* The same for a job that holds a core, which it gives up while it waits. */
int site_reader_for_job(struct site *site, uid_t uid, struct job *job, struct reader **reader,
                        struct error *err);
/* Never waits: `*reader` is NULL if the database must be asked first, or if the grants have changed
 * before `asked_at`. `*life` is how many more nanoseconds this reader will be given out. */
int site_reader_at_once(struct site *site, uid_t uid, int64_t asked_at, struct reader **reader,
                        int64_t *life, struct error *err);
/* Those of the reader that was last made for this uid, if it is kept; else none. Never waits. */
unsigned site_reservations(struct site *site, uid_t uid);
/* Always asks the database, and keeps the reader for the calls above. */
int site_reader_afresh(struct site *site, uid_t uid, struct reader **reader, struct error *err);
/* Looks up again the policy's names that are unknown or not canonical, until `stop` is set. A mount
 * calls it twice a minute, so that no reader has to. */
void site_refresh_names(struct site *site, const atomic_bool *stop);
/* Whether the policy has grants or lapses; and whether any has changed or passed since the last
 * call. */
bool site_rights_may_drift(struct site *site);
bool site_rights_have_drifted(struct site *site);
/* For the owner's reviews: one who has no account, but perhaps entries in the policy and a name.
 */
int site_stand_in(struct site *site, const struct holders *holders, const char *name,
                  struct reader **reader, struct error *err);
/* One who holds nothing, for what is the same for every user. Never waits. */
int site_stranger(struct site *site, uid_t uid, struct reader **reader, struct error *err);
/* One who satisfies every label: for the owner's own checks, never for a read. */
int site_overseer(struct site *site, struct reader **reader, struct error *err);
struct reader *reader_hold(struct reader *reader);
void reader_release(struct reader *reader);

/* A user's name, or a uid in digits. */
int user_find(const char *name, uid_t *uid, struct error *err);
