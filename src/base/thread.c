#include "base/thread.h"

#include <signal.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, previous;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);

    int code = pthread_create(thread, NULL, run, argument);

    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return code;
}
