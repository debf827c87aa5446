/* The policy's `views`: names for queries and processes. What they say is checked by the engine. */
#pragma once

#include "labels/auths.h"
#include "policy/yaml.h"

struct named_view {
    const char *path;
    const char *label;   /* or NULL */
    const char *from;    /* one of these two is NULL */
    const char *process; /* its source */
    bool is_released;    /* it runs with `auths`, and not the reader's */
    struct auths auths;
    uint64_t min_group; /* or 0 */
    int64_t deadline;   /* in nanoseconds; or 0 */
    struct digest digest;
    unsigned line;
    unsigned process_line; /* where the source's first line stands in the policy */
};

struct named_views {
    struct named_view *items;
    size_t count;
};

yaml_reader views_read;
/* NULL if there is none. */
const struct named_view *views_find(const struct named_views *views, struct text path);
/* Whether a view lies beneath this folder, which need not be in DATA then. */
bool views_make_folder(const struct named_views *views, const char *folder);
