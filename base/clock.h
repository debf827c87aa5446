/* Time that only moves forward, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t nanoseconds_of(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec timespec_of(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

static inline int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return nanoseconds_of(now);
}

/* Seconds since 1970. Unlike time(), it is never a tick behind. */
static inline int64_t clock_date(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec;
}

/* Days since 1970, in UTC. */
static inline int32_t clock_today(void)
{
    return (int32_t)(clock_date() / 86400);
}
