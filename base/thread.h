/* Starting a thread that takes no signals. */
#pragma once

#include <pthread.h>

/* As pthread_create(), with every signal blocked in the new thread from its start. */
int thread_start_masked(pthread_t *thread, void *(*run)(void *), void *argument);
