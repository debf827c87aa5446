/* Tells when files and folders change: by inotify, or by a timer where that would not see it. It
 * has one thread, from its first watch on. Any thread may use it. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "base/error.h"

struct watcher;

/* Told that something may have changed. It must be quick, and must not call the watcher. */
struct bell {
    void (*ring)(struct bell *bell);
};

struct watch {
    struct bell *bell; /* NULL while it watches nothing */
    int number;
    int pipe; /* if it watches one */
    LIST_ENTRY(watch) link;
};

int watcher_open(struct watcher **watcher, struct error *err);
/* No watch may be left. */
void watcher_close(struct watcher *watcher);

/* For writes to a file, or names that come and go in a folder. `fd` may be closed afterwards. With
 * -1, the timer rings. */
int watcher_add(struct watcher *watcher, struct watch *watch, int fd, struct bell *bell,
                struct error *err);
/* For whatever comes into a pipe, or its like. `fd` stays open until the watch is removed. */
int watcher_add_pipe(struct watcher *watcher, struct watch *watch, int fd, struct bell *bell,
                     struct error *err);
/* Its bell is not ringing once this returns. */
void watcher_remove(struct watcher *watcher, struct watch *watch);
void watcher_ring_all(struct watcher *watcher);
