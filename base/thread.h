/* Threads that take no signals. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/error.h"

/* As pthread_create(), with every signal blocked in the new thread from its start. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *err);

/* A thread that calls `tick` after each `interval`. The rest starts as zeros. */
struct ticker {
    int64_t interval;
    void (*tick)(void *argument);
    void *argument;
    bool is_running;
    pthread_t thread;
    sem_t stop;
};

int ticker_start(struct ticker *ticker, struct error *err);
/* Waits for a tick that is under way. It need not have been started. */
void ticker_stop(struct ticker *ticker);
