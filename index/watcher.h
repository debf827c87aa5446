/* Tells when files and folders change: by inotify, or by a timer where that would not see it. It
 * has one thread, from its first watch on. Any thread may use it. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "base/buf.h"

struct watcher;

/* Told that something may have changed. It must be quick, and must not call the watcher. */
struct bell {
    void (*ring)(struct bell *bell);
};

/* What has happened to a set of watches. */
struct changes {
    bool is_unsure;   /* anything may have changed, besides what is listed */
    struct buf paths; /* in folders, that came, went or were written; each ends with a NUL */
    struct buf files; /* of struct file_change */
};

struct file_change {
    struct watch *watch;
    bool is_deleted; /* so another file may get its inode */
};

/* Gathers changes until they are taken, and rings for the first. All zeros but the bell is an empty
 * one. It holds no memory once it has no watch. */
struct inbox {
    struct bell *bell;
    /* The rest is the watcher's own. */
    struct changes changes; /* but for the files, which are in `changed` */
    LIST_HEAD(, watch) changed;
    bool has_rung;
    size_t watches;
    LIST_ENTRY(inbox) link;
};

/* All zeros watches nothing. Its fields are the watcher's own. */
struct watch {
    struct bell *bell; /* for a pipe */
    int pipe;
    struct inbox *inbox; /* for a file or a folder */
    struct watched *watched;
    const char *path;
    bool is_folder, has_changed, is_deleted;
    LIST_ENTRY(watch) link, changed_link;
};

int watcher_open(struct watcher **watcher, struct error *err);
/* No watch may be left. */
void watcher_close(struct watcher *watcher);

/* For writes to a file, and its moves. `fd` may be closed afterwards. A watch that is in use turns
 * to this file. */
int watcher_add_file(struct watcher *watcher, struct watch *watch, int fd, struct inbox *inbox,
                     struct error *err);
/* For the names in a folder, which are reported beneath `path`; that must outlast the watch. If it
 * is NULL, a name that comes or goes only makes the inbox unsure. With an `fd` of -1, the timer
 * does. */
int watcher_add_folder(struct watcher *watcher, struct watch *watch, int fd, const char *path,
                       struct inbox *inbox, struct error *err);
/* For whatever comes into a pipe, or its like. `fd` stays open until the watch is removed. */
int watcher_add_pipe(struct watcher *watcher, struct watch *watch, int fd, struct bell *bell,
                     struct error *err);
/* It rings no bell once this returns. */
void watcher_remove(struct watcher *watcher, struct watch *watch);

/* Empties the inbox. The caller frees the two bufs. */
struct changes watcher_take(struct watcher *watcher, struct inbox *inbox);
/* Makes every inbox unsure, and rings its bell. */
void watcher_ring_all(struct watcher *watcher);
