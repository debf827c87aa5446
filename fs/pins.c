/* A thread has at most one pin, while it is in the middle of an open. */
#include "fs/pins.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "fs/directory.h"

/* A pin is left behind only if its thread dies, or the second walk goes elsewhere. */
#define PIN_LIFETIME (10 * SECOND)
/* How long a reload waits for one to be taken. */
#define GRACE (500 * MILLISECOND)

struct pin {
    struct node *node;
    struct pinned pinned;
    int64_t expires;
    TAILQ_ENTRY(pin) link;
    struct multimap_link by_thread;
};

static struct pin *pin_of(struct fs *fs, pid_t thread)
{
    struct multimap_link *link = multimap_first(&fs->pins_by_thread, (uint64_t)thread);
    return link ? CONTAINER_OF(link, struct pin, by_thread) : NULL;
}

static void take_out(struct fs *fs, struct pin *pin)
{
    TAILQ_REMOVE(&fs->pins, pin, link);
    multimap_remove(&fs->pins_by_thread, &pin->by_thread);
}

/* False if `pin` is NULL. */
static bool drop_and_unlock(struct fs *fs, struct pin *pin)
{
    if (pin)
        take_out(fs, pin);
    pthread_mutex_unlock(&fs->lock);
    if (!pin)
        return false;
    result_release(pin->pinned.result);
    node_release(fs->nodes, pin->node);
    free(pin);
    return true;
}

static void drop_expiring_before(struct fs *fs, int64_t time)
{
    struct pin *oldest;
    do {
        pthread_mutex_lock(&fs->lock);
        oldest = TAILQ_FIRST(&fs->pins);
    } while (drop_and_unlock(fs, oldest && oldest->expires < time ? oldest : NULL));
}

void pins_drop(struct fs *fs, pid_t thread)
{
    pthread_mutex_lock(&fs->lock);
    drop_and_unlock(fs, pin_of(fs, thread));
}

static struct pin *find(struct fs *fs, pid_t thread, const struct node_name *name)
{
    struct pin *pin = pin_of(fs, thread);
    return pin && pin->node->is.uid == name->uid && node_names_match(&pin->node->is, name) &&
                   pin->expires >= clock_now()
               ? pin
               : NULL;
}

int pins_add(struct fs *fs, pid_t thread, struct node *node, const struct pinned *pinned,
             struct error *err)
{
    pins_drop(fs, thread);
    drop_expiring_before(fs, clock_now());
    struct pin *pin = malloc(sizeof *pin);
    if (!pin)
        return fail_memory(err);
    *pin = (struct pin){.node = node_hold(fs->nodes, node), .pinned = *pinned};
    result_hold(pinned->result);
    pthread_mutex_lock(&fs->lock);
    pin->expires = clock_now() + PIN_LIFETIME;
    TAILQ_INSERT_TAIL(&fs->pins, pin, link);
    multimap_add(&fs->pins_by_thread, &pin->by_thread, (uint64_t)thread);
    pthread_mutex_unlock(&fs->lock);
    return 0;
}

bool pins_peek(struct fs *fs, pid_t thread, const struct node_name *name, struct content *content)
{
    pthread_mutex_lock(&fs->lock);
    const struct pin *pin = find(fs, thread, name);
    if (pin)
        *content = pin->pinned.content;
    pthread_mutex_unlock(&fs->lock);
    return pin != NULL;
}

bool pins_take(struct fs *fs, pid_t thread, const struct node_name *name, struct pinned *pinned)
{
    pthread_mutex_lock(&fs->lock);
    struct pin *pin = find(fs, thread, name);
    if (pin)
        take_out(fs, pin);
    pthread_mutex_unlock(&fs->lock);
    if (!pin)
        return false;
    *pinned = pin->pinned;
    node_release(fs->nodes, pin->node);
    free(pin);
    return true;
}

static void replace_loan(struct fs *fs, struct loan loan)
{
    pthread_mutex_lock(&fs->lock);
    struct view *old = fs->loans[loan.node % LOANS].view;
    fs->loans[loan.node % LOANS] = loan;
    pthread_mutex_unlock(&fs->lock);
    view_release(old);
}

void pins_lend_view(struct fs *fs, pid_t thread, const struct node *node, struct view *view)
{
    replace_loan(fs, (struct loan){node->id, thread, view});
}

struct view *pins_borrow_view(struct fs *fs, pid_t thread, const struct node *node)
{
    struct loan *loan = &fs->loans[node->id % LOANS];
    pthread_mutex_lock(&fs->lock);
    struct view *view = loan->node == node->id && loan->thread == thread ? loan->view : NULL;
    if (view)
        loan->view = NULL;
    pthread_mutex_unlock(&fs->lock);
    struct reader *reader = NULL;
    struct error ignored;
    bool holds = view && !directory_reader(fs, node->is.uid, &reader, &ignored) &&
                 reader == view_reader(view);
    reader_release(reader);
    if (!holds)
        view_release(view);
    return holds ? view : NULL;
}

void pins_drop_loans(struct fs *fs)
{
    for (uint64_t place = 0; place < LOANS; place++)
        replace_loan(fs, (struct loan){.node = place});
}

static bool any_expires_between(struct fs *fs, int64_t first, int64_t last)
{
    pthread_mutex_lock(&fs->lock);
    const struct pin *pin = TAILQ_FIRST(&fs->pins);
    while (pin && pin->expires < first)
        pin = TAILQ_NEXT(pin, link);
    const bool any = pin && pin->expires <= last;
    pthread_mutex_unlock(&fs->lock);
    return any;
}

void pins_revoke(struct fs *fs)
{
    int64_t now = clock_now(), latest = now + PIN_LIFETIME;
    while (any_expires_between(fs, latest - GRACE, latest) && clock_now() < now + GRACE)
        usleep(1000);
    drop_expiring_before(fs, latest + 1);
    pins_drop_loans(fs);
}

void pins_close(struct fs *fs)
{
    drop_expiring_before(fs, INT64_MAX);
    multimap_free(&fs->pins_by_thread);
    pins_drop_loans(fs);
}
