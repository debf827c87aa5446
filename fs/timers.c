/* A pairing heap: no timer is due before its parent. */
#include "fs/timers.h"

#include <stddef.h>

static void put(struct timer **place, struct timer *timer)
{
    *place = timer;
    if (timer)
        timer->place = place;
}

/* Joins two heaps, of which either may be NULL. The caller gives the result its place and sibling.
 */
static struct timer *meld(struct timer *a, struct timer *b)
{
    if (!a || !b)
        return a ? a : b;
    struct timer *parent = b->due < a->due ? b : a, *child = parent == a ? b : a;
    put(&child->sibling, parent->child);
    put(&parent->child, child);
    return parent;
}

/* Melding in pairs first is what keeps the cost logarithmic. */
static struct timer *meld_siblings(struct timer *first)
{
    struct timer *pairs = NULL, *all = NULL;
    for (struct timer *next; first; first = next) {
        next = first->sibling ? first->sibling->sibling : NULL;
        struct timer *pair = meld(first, first->sibling);
        pair->sibling = pairs;
        pairs = pair;
    }
    for (struct timer *next; pairs; pairs = next) {
        next = pairs->sibling;
        all = meld(all, pairs);
    }
    return all;
}

static void add_heap(struct timers *timers, struct timer *heap)
{
    put(&timers->earliest, meld(timers->earliest, heap));
    if (timers->earliest)
        timers->earliest->sibling = NULL;
}

void timer_unset(struct timers *timers, struct timer *timer)
{
    if (!timer->place)
        return;
    put(timer->place, timer->sibling);
    add_heap(timers, meld_siblings(timer->child));
    *timer = (struct timer){0};
}

void timer_set(struct timers *timers, struct timer *timer, int64_t due)
{
    timer_unset(timers, timer);
    timer->due = due;
    add_heap(timers, timer);
}
