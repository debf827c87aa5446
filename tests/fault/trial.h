/* Does some work again and again, with its first call failing, then its second, and so on. */
#pragma once

#include "tests/support/fixture.h"

/* What the work came to. */
struct outcome {
    int code;
    struct error err;
    struct buf bytes, notes;
};

enum trial_start {
    START_WARM,    /* one engine does every round */
    START_INDEXED, /* each round has a new engine */
    START_COLD,    /* and an empty index */
};

/* A function that runs while calls fail asserts nothing, and leaves the fixture's arena alone. */
struct trial {
    enum trial_start start;
    uid_t uid;
    const char *folder, *name;
    bool is_brisk; /* to save time, a fault that lasts starts only at every fifth call */
    /* Optional: runs before each round, with no fault. */
    void (*prepare)(void);
    /* Runs with faults, then without. It gives 0 or the code of `outcome->err`. */
    int (*work)(const struct trial *trial, struct outcome *outcome);
    /* Optional: runs after each `work`, with no fault. */
    void (*check)(const struct outcome *outcome);
    /* Optional: runs before the engine is stopped. */
    void (*stop)(void);
};

/* With a fault, the work must give what it gives without; or a start of that, and then an error
 * that neither blames the reader nor quotes a cell, as hidden ones say SECRET. Afterwards it must
 * work again, and nothing may be left held. Gives the bytes that were taken as right. */
const char *expect_to_survive(struct trial trial);

/* Two kinds of work. The second also serves a view that follows, until it has no more for now. */
int trial_read(const struct trial *trial, struct outcome *outcome);
int trial_stream(const struct trial *trial, struct outcome *outcome);

/* Their parts, for other work. */
int trial_find(struct engine *engine, const struct trial *trial, struct view **view,
               struct error *err);
int trial_read_from(struct engine *engine, const struct trial *trial, struct outcome *outcome);
int trial_drain(struct stream *stream, struct job *job, struct outcome *outcome);
