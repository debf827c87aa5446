#include "base/thread.h"

#include <signal.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? fail(err, code, "cannot start a thread") : 0;
}

static void *run_ticker(void *argument)
{
    struct ticker *ticker = argument;
    for (;; ticker->tick(ticker->argument)) {
        struct timespec due = timespec_of(clock_now() + ticker->interval);
        if (sem_clockwait(&ticker->stop, CLOCK_MONOTONIC, &due) == 0)
            return NULL;
    }
}

int ticker_start(struct ticker *ticker, struct error *err)
{
    sem_init(&ticker->stop, 0, 0);
    int code = thread_start(&ticker->thread, run_ticker, ticker, err);
    ticker->is_running = code == 0;
    return code;
}

void ticker_stop(struct ticker *ticker)
{
    if (!ticker->is_running)
        return;
    sem_post(&ticker->stop);
    pthread_join(ticker->thread, NULL);
    ticker->is_running = false;
}
