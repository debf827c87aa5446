/* Opens, reloads and closes an engine, whose parts are in gate/shared.h. Any thread may use it. */
#pragma once

#include "gate/shared.h"

/* Zero or NULL means the default. */
struct engine_options {
    const char *data;
    const char *config;
    const char *index;
    const char *auths;
    bool may_pose; /* as a site may */
    unsigned threads;
    uint64_t memory;
    uint64_t index_size;
    int (*validate)(const struct policy *policy,
                    struct error *err); /* in place of validate_policy() */
};

/* It starts threads on demand and opens LMDB files, so a daemon forks first. */
int engine_open(const struct engine_options *options, struct engine **engine, struct error *err);
/* Waits for running jobs. Views, results, streams and readers must be released first. */
void engine_close(struct engine *engine);
/* A second site, with the policy in `file`, whose readers the engine can serve too. */
int engine_open_proposal(struct engine *engine, const struct engine_options *options,
                         const char *file, struct site **site, struct error *err);
/* Forgets the runs of processes that have had their time, or all of them. */
void engine_drop_recordings(struct engine *engine, bool is_all);

/* As engine_forget() and site_reload(), and has those who follow a view look at the new policy. */
int engine_reload(struct engine *engine, struct error *err);
