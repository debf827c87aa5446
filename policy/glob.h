/* Patterns for paths beneath DATA, in any letter case.
 *
 * `*`, `?` and `[a-z]` stay within a name, and a name of two stars stands for any number of
 * folders. A pattern that matches a folder matches all beneath it. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

struct glob {
    struct text *names;
    size_t count;
    bool at_any_depth;
};

/* It points into `pattern`. EINVAL if it could match no path. */
int glob_parse(struct arena *arena, const char *pattern, struct glob *glob, struct error *err);
bool glob_matches(const struct glob *glob, const char *path);
/* Whether it could match something beneath a folder. */
bool glob_may_match_beneath(const struct glob *glob, const char *folder);

/* Takes the next name off a path, and the slashes after it. */
static inline struct text path_next(const char **path)
{
    struct text name = {*path, strcspn(*path, "/")};
    *path += name.len + strspn(*path + name.len, "/");
    return name;
}
