/* A list, since there is a pin only for each thread that is in the middle of an open. */
#include "fs/pins.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "fs/directory.h"

/* A pin is left behind only if its thread dies, or the second walk goes elsewhere. */
#define PIN_LIFETIME (10 * SECOND)
/* How long a reload waits for one to be taken. */
#define GRACE (500 * MILLISECOND)

struct pin {
    pid_t thread;
    struct node *node;
    struct pinned pinned;
    int64_t expires;
    LIST_ENTRY(pin) link;
};

/* Drops the pins that expire before `now`, and any that `thread` left behind. */
static void sweep(struct fs *fs, int64_t now, pid_t thread)
{
    LIST_HEAD(, pin) dropped = LIST_HEAD_INITIALIZER(dropped);
    struct pin *pin, *next;
    pthread_mutex_lock(&fs->lock);
    for (pin = LIST_FIRST(&fs->pins); pin; pin = next) {
        next = LIST_NEXT(pin, link);
        if (pin->expires < now || pin->thread == thread) {
            LIST_REMOVE(pin, link);
            LIST_INSERT_HEAD(&dropped, pin, link);
        }
    }
    pthread_mutex_unlock(&fs->lock);
    for (pin = LIST_FIRST(&dropped); pin; pin = next) {
        next = LIST_NEXT(pin, link);
        result_release(pin->pinned.result);
        node_release(fs->nodes, pin->node);
        free(pin);
    }
}

static struct pin *find(struct fs *fs, pid_t thread, const struct node_name *name)
{
    for (struct pin *pin = LIST_FIRST(&fs->pins); pin; pin = LIST_NEXT(pin, link)) {
        const struct node_name *its = &pin->node->is;
        if (pin->thread == thread && its->uid == name->uid && strcmp(its->name, name->name) == 0 &&
            strcmp(its->folder, name->folder) == 0 && pin->expires >= clock_now())
            return pin;
    }
    return NULL;
}

int pins_add(struct fs *fs, pid_t thread, struct node *node, const struct pinned *pinned,
             struct error *err)
{
    int64_t now = clock_now();
    sweep(fs, now, thread);
    struct pin *pin = malloc(sizeof *pin);
    if (!pin)
        return fail_memory(err);
    *pin = (struct pin){.thread = thread,
                        .node = node_hold(fs->nodes, node),
                        .pinned = *pinned,
                        .expires = now + PIN_LIFETIME};
    result_hold(pinned->result);
    pthread_mutex_lock(&fs->lock);
    LIST_INSERT_HEAD(&fs->pins, pin, link);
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
        LIST_REMOVE(pin, link);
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
    const struct pin *pin = LIST_FIRST(&fs->pins);
    while (pin && (pin->expires < first || pin->expires > last))
        pin = LIST_NEXT(pin, link);
    pthread_mutex_unlock(&fs->lock);
    return pin != NULL;
}

void pins_revoke(struct fs *fs)
{
    int64_t now = clock_now(), latest = now + PIN_LIFETIME;
    while (any_expires_between(fs, latest - GRACE, latest) && clock_now() < now + GRACE)
        usleep(1000);
    sweep(fs, latest + 1, 0);
    pins_drop_loans(fs);
}

void pins_clear(struct fs *fs)
{
    sweep(fs, INT64_MAX, 0);
    pins_drop_loans(fs);
}
