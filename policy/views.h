/* The policy's `views`: names for queries and processes. What they say is checked by the engine. */
#pragma once

#include "base/text_map.h"
#include "labels/auths.h"
#include "policy/yaml.h"

/* A process with named outputs has one for each, side by side and alike but for these first three.
 */
struct named_view {
    const char *path;
    const char *folder; /* the process's own name, if this is one of its named outputs; or NULL */
    uint32_t output;
    size_t number;       /* of its entry in the policy */
    const char *label;   /* or NULL */
    const char *from;    /* one of these two is NULL */
    const char *process; /* its source */
    bool is_released;    /* it runs with `auths`, and not the reader's */
    struct auths auths;
    uint64_t min_group; /* or 0 */
    int64_t deadline;   /* in nanoseconds; or 0 */
    int64_t period;     /* likewise */
    struct digest digest;
    unsigned line;
    unsigned process_line; /* where the source's first line stands in the policy */
};

struct named_views {
    struct named_view *items;
    size_t count;
    const struct named_view **by_path;
    struct text_map processes; /* the first output of each, by its folder */
};

yaml_reader views_read;

/* As the policy names it. */
static inline const char *named_view_key(const struct named_view *view)
{
    return view->folder ? view->folder : view->path;
}

/* NULL if there is none. */
const struct named_view *views_find(const struct named_views *views, struct text path);
/* Those beneath a folder at any depth, in the order of their paths. */
const struct named_view *const *views_beneath(const struct named_views *views, struct text folder,
                                              size_t *count);
/* Whether a view lies beneath this folder, which need not be in DATA then. */
bool views_make_folder(const struct named_views *views, const char *folder);
/* The first output of the process that has this folder; or NULL. */
const struct named_view *views_find_process(const struct named_views *views, struct text folder);
/* Whether there is one, and no other view lies beneath that folder. */
bool views_have_only_process(const struct named_views *views, struct text folder);
/* ENOENT, for a path in that folder that is none of its outputs. */
int views_fail_output(const struct named_views *views, const struct named_view *first,
                      struct text path, struct error *err);
