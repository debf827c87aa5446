/* The folder DATA, and the one way to reach what is in it: beneath its descriptor, through no
 * symbolic link, and into no cridfs mount, where the daemon could wait on itself. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"

enum { MOST_LINKS = 40 }; /* that are followed in one path */

struct root {
    int fd;
    const char *path;  /* absolute, with no link in it */
    const char *alias; /* absolute, as the user spelled it */
};

int root_open(struct root *root, const char *path, struct arena *arena, struct error *err);

/* As openat(), for a relative path with no `..`; "" is DATA. With O_PATH, a link at the end is
 * itself opened. A cridfs mount is ENOENT. */
int root_open_at(const struct root *root, const char *path, int flags);
/* The same, a name at a time: for kernels without openat2(), and paths that cross a mount. */
int root_open_stepwise(const struct root *root, const char *path, int flags);
/* Whether it can be opened with O_PATH and `flags`. False sets errno. */
bool root_has(const struct root *root, const char *path, int flags);

/* The part of an absolute path that is beneath DATA, or NULL. */
const char *root_relative(const struct root *root, const char *absolute);
/* Where a link that holds `target` leads, relative to DATA. NULL if that is outside (errno is
 * ENOENT), or on a failure. */
const char *root_follow(const struct root *root, const char *link, const char *target,
                        struct arena *arena);

/* The part of `path` that is beneath `folder`, "" for the folder itself, or NULL. */
const char *path_within(const char *folder, const char *path);
/* `path`, as seen from the folder of `file`. NULL if there is no memory. */
const char *path_beside(struct arena *arena, const char *file, const char *path);
/* These two give NULL and set errno on failure. The first only puts the working folder in front;
 * the second follows links too, as far as the path exists. */
char *path_absolute(struct arena *arena, const char *path);
char *path_resolved(struct arena *arena, const char *path);
