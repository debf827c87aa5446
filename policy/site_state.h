/* What a site holds. For policy/ only. */
#pragma once

#include <pthread.h>

#include "policy/consent.h"
#include "policy/policy.h"
#include "policy/root.h"
#include "policy/site.h"

#define DEFAULT_POLICY "cridfs.yaml"

enum { CACHED_READERS = 1024 };

struct site {
    /* These never change. */
    struct arena arena;
    struct root root;
    const char *config; /* absolute */
    bool config_is_default;
    const char *index;         /* with no links; or NULL */
    const char *index_in_data; /* or NULL */
    struct auths auths;        /* of a private site */
    bool is_shared;
    int (*vet)(const struct policy *policy, struct error *err);

    struct consent_cache consents; /* has a lock of its own */

    pthread_mutex_t reloading; /* keeps reloads in order; taken before `lock` */
    pthread_mutex_t lock;      /* guards all below */
    struct policy *policy;
    struct reader *readers[CACHED_READERS]; /* by uid, modulo their number */
};

/* The policy in force, which the caller releases. */
struct policy *site_policy(struct site *site);
