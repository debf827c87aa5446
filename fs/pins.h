/* Pins: results that are kept for the thread that asked for them.
 *
 * An open that ends on the wrong inode is answered ESTALE, on which the kernel walks the path once
 * more, and only once. The pin makes that walk find the result, whatever has become of the source
 * or the cache. */
#pragma once

#include "fs/fs.h"

struct pinned {
    struct content content;
    struct result *result;
    int64_t time_allowed; /* as view_deadline() */
    bool is_borrowed;     /* its view came from pins_borrow_view() */
};

/* Holds the result, for the name and user of `node`. `thread` is not 0. */
int pins_add(struct fs *fs, pid_t thread, struct node *node, const struct pinned *pinned,
             struct error *err);
bool pins_peek(struct fs *fs, pid_t thread, const struct node_name *name, struct content *content);
/* Removes the pin. The caller releases its result. */
bool pins_take(struct fs *fs, pid_t thread, const struct node_name *name, struct pinned *pinned);
/* For a thread whose open has failed: a later one must not find what this one left. */
void pins_drop(struct fs *fs, pid_t thread);
/* A lookup leaves its view for the open of its new placeholder. This takes the view. */
void pins_lend_view(struct fs *fs, pid_t thread, const struct node *node, struct view *view);
/* That view, once, if the thread and its reader are still the same; else NULL. The open may have
 * come much later, through a descriptor, so nothing is served on this view's word alone. */
struct view *pins_borrow_view(struct fs *fs, pid_t thread, const struct node *node);
void pins_drop_loans(struct fs *fs);

/* Drops the pins and loans that exist now. First it gives their opens a moment to end: the kernel
 * comes round only once, so an open that lost its pin would fail with ESTALE. */
void pins_revoke(struct fs *fs);
void pins_close(struct fs *fs);
