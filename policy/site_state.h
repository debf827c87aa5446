/* What a site holds, and what the files of this folder share. For policy/ only. */
#pragma once

#include <pthread.h>

#include "index/record_index.h"
#include "policy/catalog.h"
#include "policy/policy.h"
#include "policy/root.h"
#include "policy/roster.h"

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
    struct auths auths;        /* of a private site, or of one that poses */
    bool is_shared, is_posing;
    struct record_getter record_getter;
    int (*validate)(const struct policy *policy, struct error *err);

    struct record_cache records; /* has a lock of its own */

    pthread_mutex_t reloading; /* keeps reloads in order; taken before `lock` */
    bool needs_closed_data;    /* guarded by that */
    pthread_mutex_t lock;      /* guards all below */
    struct policy *policy;
    struct roster *roster; /* the policy's */
    uint64_t generation;   /* counts the calls of readers_expire() */
    uint64_t grants_stamp; /* at the last look for drift */
    uint32_t next_lapse;   /* of any reader made since one last passed */
    struct reader_slot readers[READER_SETS][READERS_IN_A_SET]; /* by uid, modulo the sets */
};

/* readers.c: has every reader made afresh when it is next wanted, with the lock held; and frees all
 * that is known of them. */
void readers_expire(struct site *site);
void readers_forget(struct site *site);

/* What the catalog shares with its listings, and with permits for uploads. */

/* The name of a file on disk without the ending of its packing, if it is a table. NULL if there is
 * no memory. */
const char *catalog_served_name(const struct reader *reader, const char *name, struct arena *arena);
/* The name on disk behind a served name: itself, unless there is only a packed one. */
int catalog_source_name(const struct reader *reader, const char *path, struct arena *arena,
                        const char **name, struct error *err);
/* Whether errno says that there is nothing to serve, and not that the system is in trouble. */
bool catalog_is_absence(void);
/* To a reader, EACCES and its like mean a refusal by the policy, so the disk's troubles are EIO. */
int catalog_fault(const char *path, struct error *err);
/* ENOENT if there is none on disk that may be reached. The caller closes `*fd`. */
int catalog_open_folder(const struct reader *reader, const char *path, int flags, int *fd,
                        struct error *err);
/* The sheets of a workbook that those authorisations may look into; ENOENT if the path is none. */
int catalog_sheets(const struct reader *reader, const struct auths *auths, const char *path,
                   struct arena *arena, struct column_names *sheets, struct error *err);
