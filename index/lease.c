#include "index/lease.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/thread.h"

/* It is ignored by default, so a stray one harms nothing. */
#define BREAK_SIGNAL SIGURG

struct leases {
    int folder;
    pthread_t thread;
    pid_t thread_id;
    sem_t started;
    pthread_mutex_t lock; /* guards all below, and each lease's `is_held` */
    LIST_HEAD(, lease) watched;
    bool closing;
};

/* Gives `to`, or closes it and gives -1. */
static int copy_into(int to, int from, size_t size)
{
    for (off_t done = 0; to >= 0 && (size_t)done < size;) {
        if (sendfile(to, from, &done, size - (size_t)done) <= 0) {
            close(to);
            return -1;
        }
    }
    return to;
}

static int copy_of(const struct leases *leases, int fd, size_t size)
{
    int nameless = openat(leases->folder, ".", O_RDWR | O_TMPFILE | O_EXCL | O_CLOEXEC, 0600);
    int copy = copy_into(nameless, fd, size);
    return copy >= 0 ? copy : copy_into(memfd_create("cridfs-volume", MFD_CLOEXEC), fd, size);
}

/* If there can be no copy, the writer waits for as long as the kernel lets it. */
static void give_way_if_asked(struct leases *leases, struct lease *lease)
{
    if (!lease->is_held || fcntl(lease->fd, F_GETLEASE) == F_RDLCK)
        return;
    int copy = copy_of(leases, lease->fd, lease->size);
    if (copy < 0)
        return;
    void *map = mmap(NULL, lease->size, PROT_READ, MAP_SHARED, copy, 0);
    close(copy);
    if (map == MAP_FAILED)
        return;
    /* Readers see the same bytes before and after. */
    lease->is_held = mremap(map, lease->size, lease->size, MREMAP_MAYMOVE | MREMAP_FIXED,
                            lease->map) == MAP_FAILED;
    if (lease->is_held)
        munmap(map, lease->size);
    else
        fcntl(lease->fd, F_SETLEASE, F_UNLCK);
}

static void *watch(void *argument)
{
    struct leases *leases = argument;
    sigset_t breaks;
    sigemptyset(&breaks);
    sigaddset(&breaks, BREAK_SIGNAL);
    leases->thread_id = gettid();
    sem_post(&leases->started);
    for (bool closing = false; !closing;) {
        sigwaitinfo(&breaks, NULL);
        pthread_mutex_lock(&leases->lock);
        for (struct lease *at = LIST_FIRST(&leases->watched); at; at = LIST_NEXT(at, link))
            give_way_if_asked(leases, at);
        closing = leases->closing;
        pthread_mutex_unlock(&leases->lock);
    }
    return NULL;
}

int leases_open(int folder, struct leases **leases, struct error *err)
{
    struct leases *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct leases){.folder = folder, .lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&made->started, 0, 0);
    int code = thread_start(&made->thread, watch, made, err);
    if (code) {
        free(made);
        return code;
    }
    while (sem_wait(&made->started) != 0)
        continue;
    *leases = made;
    return 0;
}

void leases_close(struct leases *leases)
{
    if (!leases)
        return;
    pthread_mutex_lock(&leases->lock);
    leases->closing = true;
    pthread_kill(leases->thread, BREAK_SIGNAL);
    pthread_mutex_unlock(&leases->lock);
    pthread_join(leases->thread, NULL);
    free(leases);
}

int lease_take(struct leases *leases, int fd, size_t size)
{
    if (fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, leases->thread_id}) == 0 &&
        fcntl(fd, F_SETSIG, BREAK_SIGNAL) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return fd;
    int copy = copy_of(leases, fd, size);
    close(fd);
    return copy;
}

void lease_watch(struct leases *leases, struct lease *lease)
{
    pthread_mutex_lock(&leases->lock);
    lease->leases = leases;
    lease->is_held = fcntl(lease->fd, F_GETSIG) == BREAK_SIGNAL; /* else it is a copy already */
    LIST_INSERT_HEAD(&leases->watched, lease, link);
    give_way_if_asked(leases, lease); /* the signal may have come too soon */
    pthread_mutex_unlock(&leases->lock);
}

void lease_end(struct lease *lease)
{
    if (!lease->leases)
        return;
    pthread_mutex_lock(&lease->leases->lock);
    LIST_REMOVE(lease, link);
    pthread_mutex_unlock(&lease->leases->lock);
}
