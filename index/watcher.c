#include "index/watcher.h"

#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/util.h"

enum { BUCKETS = 512, PIPE = -1, TIMED = 0 /* inotify's numbers start at 1 */ };
#define POLL_INTERVAL (200 * MILLISECOND)

LIST_HEAD(watches, watch);

struct watcher {
    pthread_mutex_t lock; /* guards all below */
    bool has_thread, closing;
    pthread_t thread;
    int inotify, wake, pipes;
    struct watches timed, buckets[BUCKETS];
};

static struct watches *list_of(struct watcher *watcher, int number)
{
    return number == TIMED ? &watcher->timed : &watcher->buckets[number % BUCKETS];
}

static void ring(struct watcher *watcher, int number)
{
    for (struct watch *watch = LIST_FIRST(list_of(watcher, number)); watch;
         watch = LIST_NEXT(watch, link))
        if (watch->number == number)
            watch->bell->ring(watch->bell);
}

static void ring_all(struct watcher *watcher)
{
    ring(watcher, TIMED);
    for (size_t i = 0; i < BUCKETS; i++)
        for (struct watch *watch = LIST_FIRST(&watcher->buckets[i]); watch;
             watch = LIST_NEXT(watch, link))
            watch->bell->ring(watch->bell);
}

static void take_events(struct watcher *watcher)
{
    _Alignas(struct inotify_event) char bytes[16 << 10];
    ssize_t len = read(watcher->inotify, bytes, sizeof bytes);
    for (ssize_t at = 0; at < len;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        if (event->mask & IN_Q_OVERFLOW)
            ring_all(watcher);
        else
            ring(watcher, event->wd);
        at += (ssize_t)(sizeof *event + event->len);
    }
}

static void ring_pipes(struct watcher *watcher)
{
    struct epoll_event events[64];
    for (int i = epoll_wait(watcher->pipes, events, COUNT_OF(events), 0); i-- > 0;) {
        const struct watch *watch = events[i].data.ptr;
        watch->bell->ring(watch->bell);
    }
}

static void *run(void *argument)
{
    struct watcher *watcher = argument;
    struct pollfd sources[] = {
        {watcher->inotify, POLLIN, 0}, {watcher->wake, POLLIN, 0}, {watcher->pipes, POLLIN, 0}};
    int64_t due = 0;
    pthread_mutex_lock(&watcher->lock);
    while (!watcher->closing) {
        int wait =
            LIST_EMPTY(&watcher->timed) ? -1 : (int)(MAX(due - clock_now(), 0) / MILLISECOND) + 1;
        pthread_mutex_unlock(&watcher->lock);
        eventfd_t count;
        if (poll(sources, COUNT_OF(sources), wait) > 0 && sources[1].revents)
            eventfd_read(watcher->wake, &count);
        pthread_mutex_lock(&watcher->lock);
        if (sources[0].revents)
            take_events(watcher);
        if (sources[2].revents)
            ring_pipes(watcher);
        if (clock_now() >= due) {
            due = clock_now() + POLL_INTERVAL;
            ring(watcher, TIMED);
        }
    }
    pthread_mutex_unlock(&watcher->lock);
    return NULL;
}

int watcher_open(struct watcher **watcher, struct error *err)
{
    if (!(*watcher = malloc(sizeof **watcher)))
        return fail_memory(err);
    **watcher =
        (struct watcher){.lock = PTHREAD_MUTEX_INITIALIZER, .inotify = -1, .wake = -1, .pipes = -1};
    return 0;
}

void watcher_close(struct watcher *watcher)
{
    if (!watcher)
        return;
    pthread_mutex_lock(&watcher->lock);
    watcher->closing = true;
    pthread_mutex_unlock(&watcher->lock);
    if (watcher->has_thread) {
        eventfd_write(watcher->wake, 1);
        pthread_join(watcher->thread, NULL);
    }
    if (watcher->wake >= 0)
        close(watcher->wake);
    if (watcher->pipes >= 0)
        close(watcher->pipes);
    if (watcher->inotify >= 0)
        close(watcher->inotify);
    free(watcher);
}

/* Without inotify, every watch is timed. */
static int start(struct watcher *watcher, struct error *err)
{
    if ((watcher->wake < 0 && (watcher->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) ||
        (watcher->pipes < 0 && (watcher->pipes = epoll_create1(EPOLL_CLOEXEC)) < 0))
        return fail_system(err, "cannot watch for changes");
    if (watcher->inotify < 0)
        watcher->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    watcher->has_thread = pthread_create(&watcher->thread, NULL, run, watcher) == 0;
    return watcher->has_thread ? 0 : fail(err, ENOMEM, "cannot start a thread");
}

/* On any other kind, a write may come from another machine, or from behind a FUSE daemon. */
static bool tells_of_changes(int fd)
{
    enum { ZFS = 0x2FC12FC1 };
    static const uint32_t LOCAL[] = {EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC,   BTRFS_SUPER_MAGIC,
                                     TMPFS_MAGIC,           RAMFS_MAGIC,       F2FS_SUPER_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC, MSDOS_SUPER_MAGIC, ZFS};
    struct statfs system;
    bool is_known = fstatfs(fd, &system) == 0;
    for (size_t i = 0; is_known && i < COUNT_OF(LOCAL); i++)
        if ((uint32_t)system.f_type == LOCAL[i])
            return true;
    return false;
}

static int ask_kernel(const struct watcher *watcher, int fd)
{
    struct stat status;
    if (fd < 0 || !tells_of_changes(fd) || fstat(fd, &status) != 0)
        return TIMED;
    uint32_t events =
        S_ISDIR(status.st_mode) ? IN_CREATE | IN_MOVE | IN_DELETE : IN_MODIFY | IN_ATTRIB;
    int number = inotify_add_watch(watcher->inotify, fd_path(fd).string, events | IN_MOVE_SELF);
    return MAX(number, TIMED);
}

int watcher_add(struct watcher *watcher, struct watch *watch, int fd, struct bell *bell,
                struct error *err)
{
    pthread_mutex_lock(&watcher->lock);
    int rc = watcher->has_thread ? 0 : start(watcher, err);
    if (!rc) {
        watch->bell = bell;
        watch->number = ask_kernel(watcher, fd);
        if (watch->number == TIMED && LIST_EMPTY(&watcher->timed))
            eventfd_write(watcher->wake, 1);
        LIST_INSERT_HEAD(list_of(watcher, watch->number), watch, link);
    }
    pthread_mutex_unlock(&watcher->lock);
    return rc;
}

int watcher_add_pipe(struct watcher *watcher, struct watch *watch, int fd, struct bell *bell,
                     struct error *err)
{
    pthread_mutex_lock(&watcher->lock);
    int rc = watcher->has_thread ? 0 : start(watcher, err);
    if (!rc && epoll_ctl(watcher->pipes, EPOLL_CTL_ADD, fd,
                         &(struct epoll_event){EPOLLIN | EPOLLET, {.ptr = watch}}) != 0)
        rc = fail_system(err, "cannot watch a pipe");
    if (!rc)
        *watch = (struct watch){.bell = bell, .number = PIPE, .pipe = fd};
    pthread_mutex_unlock(&watcher->lock);
    return rc;
}

/* The kernel gives all who watch one file the same number. */
static void unwatch_file(struct watcher *watcher, struct watch *watch)
{
    LIST_REMOVE(watch, link);
    const struct watch *other = LIST_FIRST(list_of(watcher, watch->number));
    while (other && other->number != watch->number)
        other = LIST_NEXT(other, link);
    if (!other && watch->number != TIMED)
        inotify_rm_watch(watcher->inotify, watch->number);
}

void watcher_remove(struct watcher *watcher, struct watch *watch)
{
    if (!watch->bell)
        return;
    pthread_mutex_lock(&watcher->lock);
    if (watch->number == PIPE)
        epoll_ctl(watcher->pipes, EPOLL_CTL_DEL, watch->pipe, NULL);
    else
        unwatch_file(watcher, watch);
    watch->bell = NULL;
    pthread_mutex_unlock(&watcher->lock);
}

void watcher_ring_all(struct watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    ring_all(watcher);
    pthread_mutex_unlock(&watcher->lock);
}
