/* Timers in order of time, in the structs that they are for, so that setting one cannot fail. Both
 * structs start as zeros. There is no lock, and no thread: the owner looks at `earliest`. */
#pragma once

#include <stdint.h>

struct timer {
    int64_t due;
    struct timer *child, *sibling;
    struct timer **place; /* what points to it; NULL if it is not set */
};

struct timers {
    struct timer *earliest; /* NULL if none is set */
};

/* Either may be called whether it is set or not. */
void timer_set(struct timers *timers, struct timer *timer, int64_t due);
void timer_unset(struct timers *timers, struct timer *timer);
