/* A random query in the making, shared by the model's stages. */
#pragma once

#include "tests/support/model.h"

enum { MOST_KEYS = 24 };

struct draft {
    struct model *model;
    unsigned reader;
    const char *source; /* a table or a named view */
    struct relation relation;
    const char *keys[MOST_KEYS];
    size_t key_count;
    bool bad_is_null, may_fail, no_header, is_grouped;
};

/* From 0 to `bound` - 1. */
size_t pick(struct draft *draft, size_t bound);
void add_key(struct draft *draft, const char *key);
/* For a key whose repeats apply in the order written. */
void add_ordered_key(struct draft *draft, const char *key);

/* model_analytics.c */
struct relation with_types(struct relation relation);
void join_stage(struct draft *draft);
void let_stage(struct draft *draft);
void sample_stage(struct draft *draft);
void every_stage(struct draft *draft);
void group_stage(struct draft *draft);
void sort_stage(struct draft *draft);
