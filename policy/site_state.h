/* What a site holds. For policy/ only. */
#pragma once

#include <pthread.h>

#include "policy/consent.h"
#include "policy/policy.h"
#include "policy/root.h"
#include "policy/roster.h"
#include "policy/site.h"

#define DEFAULT_POLICY "cridfs.yaml"

enum { READER_SETS = 512, READERS_IN_A_SET = 4 };

struct reader_slot {
    uid_t uid;
    struct reader *reader; /* NULL after a reload */
    int64_t expires;       /* 0 if the slot is empty */
    struct membership membership;
};

struct site {
    /* These never change. */
    struct arena arena;
    struct root root;
    const char *config;          /* absolute */
    const char *config_as_typed; /* the same, by way of any links to DATA */
    bool config_is_default;
    const char *index;         /* with no links; or NULL */
    const char *index_in_data; /* or NULL */
    struct auths auths;        /* of a private site */
    bool is_shared;
    int (*validate)(const struct policy *policy, struct error *err);

    struct consent_cache consents; /* has a lock of its own */

    pthread_mutex_t reloading; /* keeps reloads in order; taken before `lock` */
    bool needs_closed_data;    /* guarded by that */
    pthread_mutex_t lock;      /* guards all below */
    struct policy *policy;
    struct roster *roster; /* the policy's */
    uint64_t generation;   /* counts the calls of readers_expire() */
    struct reader_slot readers[READER_SETS][READERS_IN_A_SET]; /* by uid, modulo the sets */
};

/* The policy in force, which the caller releases. */
struct policy *site_policy(struct site *site);
/* Has every reader made afresh when it is next wanted. The lock is held. */
void readers_expire(struct site *site);
void readers_free(struct site *site);
