#pragma once

#include <pthread.h>

/*
 * Starts a thread with all signals blocked, so that none is delivered to it or interrupts its
 * calls. Returns 0 or a positive errno.
 */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
