#include "index/watcher.h"

#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <search.h>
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

enum {
    TIMED = 0,                           /* inotify's numbers start at 1 */
    MOST_PATH_BYTES = 256 << 10,         /* that wait in an inbox */
    WRITES = IN_MODIFY | IN_CLOSE_WRITE, /* one through a mapping shows only at the close */
};
#define POLL_INTERVAL (200 * MILLISECOND)

/* A file or a folder. The kernel gives all who watch it the same number. */
struct watched {
    int number;
    LIST_HEAD(, watch) watches;
};

struct watcher {
    pthread_mutex_t lock; /* guards all below, and the watches and inboxes */
    bool has_thread, closing;
    pthread_t thread;
    int inotify, wake, pipes;
    struct watched timed; /* stands for all that inotify does not watch */
    void *by_number;      /* the others, as a tree for tsearch() */
    LIST_HEAD(, inbox) inboxes;
};

static int compare_numbers(const void *a, const void *b)
{
    return ((const struct watched *)a)->number - ((const struct watched *)b)->number;
}

static struct watched *find_watched(struct watcher *watcher, int number)
{
    if (number == TIMED)
        return &watcher->timed;
    void **node = tfind(&(struct watched){.number = number}, &watcher->by_number, compare_numbers);
    return node ? *node : NULL;
}

static void ring_all(struct watcher *watcher)
{
    for (struct inbox *inbox = LIST_FIRST(&watcher->inboxes); inbox;
         inbox = LIST_NEXT(inbox, link)) {
        inbox->changes.is_unsure = inbox->has_rung = true;
        inbox->bell->ring(inbox->bell);
    }
}

static void note_file(struct watch *watch, uint32_t events)
{
    if (!watch->has_changed)
        LIST_INSERT_HEAD(&watch->inbox->changed, watch, changed_link);
    watch->has_changed = true;
    watch->is_deleted |= (events & IN_IGNORED) != 0;
}

/* A folder that has been deleted reports its own path. */
static void note_name(const struct watch *watch, uint32_t events, const char *name)
{
    struct changes *changes = &watch->inbox->changes;
    changes->is_unsure |=
        !watch->path || (!*name && !(events & IN_IGNORED)) || changes->paths.len > MOST_PATH_BYTES;
    if (changes->is_unsure)
        return;
    buf_printf(&changes->paths, "%s%s%s", watch->path, *watch->path && *name ? "/" : "", name);
    buf_add_char(&changes->paths, '\0');
}

/* The timer has no events, and no name. */
static void report(const struct watched *watched, uint32_t events, const char *name)
{
    for (struct watch *watch = watched ? LIST_FIRST(&watched->watches) : NULL; watch;
         watch = LIST_NEXT(watch, link)) {
        if (!watch->is_folder)
            note_file(watch, events);
        else if (watch->path || !(events & WRITES))
            note_name(watch, events, name);
        else
            continue; /* another watch of this folder asked for that */
        struct inbox *inbox = watch->inbox;
        if (!inbox->has_rung)
            inbox->bell->ring(inbox->bell);
        inbox->has_rung = true;
    }
}

static void take_events(struct watcher *watcher)
{
    _Alignas(struct inotify_event) char bytes[16 << 10];
    ssize_t len = watcher->inotify < 0 ? 0 : read(watcher->inotify, bytes, sizeof bytes);
    for (ssize_t at = 0; at < len;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        if (event->mask & IN_Q_OVERFLOW)
            ring_all(watcher);
        else
            report(find_watched(watcher, event->wd), event->mask, event->len ? event->name : "");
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
        int wait = LIST_EMPTY(&watcher->timed.watches)
                       ? -1
                       : (int)(MAX(due - clock_now(), 0) / MILLISECOND) + 1;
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
            report(&watcher->timed, 0, "");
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

static int ask_kernel(const struct watcher *watcher, int fd, uint32_t events)
{
    if (fd < 0 || !tells_of_changes(fd))
        return TIMED;
    int number = inotify_add_watch(watcher->inotify, fd_path(fd).string,
                                   events | IN_MOVE_SELF | IN_MASK_ADD);
    return MAX(number, TIMED);
}

/* Without the memory for it, the timer stands in. */
static struct watched *add_watched(struct watcher *watcher, int number)
{
    struct watched *watched = malloc(sizeof *watched);
    if (watched)
        *watched = (struct watched){.number = number};
    if (watched && tsearch(watched, &watcher->by_number, compare_numbers))
        return watched;
    free(watched);
    inotify_rm_watch(watcher->inotify, number);
    return &watcher->timed;
}

static void leave_watched(struct watcher *watcher, struct watch *watch)
{
    struct watched *watched = watch->watched;
    LIST_REMOVE(watch, link);
    if (watched == &watcher->timed || !LIST_EMPTY(&watched->watches))
        return;
    inotify_rm_watch(watcher->inotify, watched->number);
    tdelete(watched, &watcher->by_number, compare_numbers);
    free(watched);
}

static void attach(struct watcher *watcher, struct watch *watch, int number, struct inbox *inbox)
{
    struct watched *watched = find_watched(watcher, number);
    if (!watched)
        watched = add_watched(watcher, number);
    if (watch->watched == watched)
        return;
    if (watch->watched)
        leave_watched(watcher, watch);
    else if (!inbox->watches++)
        LIST_INSERT_HEAD(&watcher->inboxes, inbox, link);
    if (watched == &watcher->timed && LIST_EMPTY(&watched->watches))
        eventfd_write(watcher->wake, 1);
    LIST_INSERT_HEAD(&watched->watches, watch, link);
    watch->watched = watched;
    watch->inbox = inbox;
    watch->is_deleted = false;
}

static int add(struct watcher *watcher, struct watch *watch, int fd, uint32_t events,
               struct inbox *inbox, struct error *err)
{
    pthread_mutex_lock(&watcher->lock);
    int rc = watcher->has_thread ? 0 : start(watcher, err);
    if (!rc)
        attach(watcher, watch, ask_kernel(watcher, fd, events), inbox);
    pthread_mutex_unlock(&watcher->lock);
    return rc;
}

int watcher_add_file(struct watcher *watcher, struct watch *watch, int fd, struct inbox *inbox,
                     struct error *err)
{
    return add(watcher, watch, fd, IN_MODIFY | IN_ATTRIB, inbox, err);
}

int watcher_add_folder(struct watcher *watcher, struct watch *watch, int fd, const char *path,
                       struct inbox *inbox, struct error *err)
{
    *watch = (struct watch){.path = path, .is_folder = true};
    return add(watcher, watch, fd, IN_CREATE | IN_MOVE | IN_DELETE | (path ? WRITES : 0), inbox,
               err);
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
        *watch = (struct watch){.bell = bell, .pipe = fd};
    pthread_mutex_unlock(&watcher->lock);
    return rc;
}

static void detach(struct watcher *watcher, struct watch *watch)
{
    struct inbox *inbox = watch->inbox;
    leave_watched(watcher, watch);
    if (watch->has_changed)
        LIST_REMOVE(watch, changed_link);
    if (--inbox->watches)
        return;
    LIST_REMOVE(inbox, link);
    buf_free(&inbox->changes.paths);
}

void watcher_remove(struct watcher *watcher, struct watch *watch)
{
    if (!watch->bell && !watch->inbox)
        return;
    pthread_mutex_lock(&watcher->lock);
    if (watch->inbox)
        detach(watcher, watch);
    else
        epoll_ctl(watcher->pipes, EPOLL_CTL_DEL, watch->pipe, NULL);
    *watch = (struct watch){0};
    pthread_mutex_unlock(&watcher->lock);
}

struct changes watcher_take(struct watcher *watcher, struct inbox *inbox)
{
    pthread_mutex_lock(&watcher->lock);
    inbox->has_rung = true;
    take_events(watcher); /* the thread may be behind, with half of a rename still to read */
    struct changes changes = inbox->changes;
    for (struct watch *watch; (watch = LIST_FIRST(&inbox->changed));) {
        LIST_REMOVE(watch, changed_link);
        watch->has_changed = false;
        buf_add(&changes.files, &(struct file_change){watch, watch->is_deleted},
                sizeof(struct file_change));
    }
    inbox->changes = (struct changes){0};
    inbox->has_rung = false;
    pthread_mutex_unlock(&watcher->lock);
    changes.is_unsure |= changes.paths.failed || changes.files.failed;
    return changes;
}

void watcher_ring_all(struct watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    ring_all(watcher);
    pthread_mutex_unlock(&watcher->lock);
}
