#include "session/interrupts.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

static void *take_signals(void *argument)
{
    struct interrupts *interrupts = argument;
    uint64_t first = 0;
    siginfo_t info;

    for (;;) {
        if (sigwaitinfo(&interrupts->signals, &info) < 0)
            continue;
        if (info.si_signo == SIGRTMAX && info.si_pid == getpid())
            return NULL;
        if (info.si_signo == SIGUSR2) {
            interrupts->snapshot = true;
        } else if (info.si_code == SI_KERNEL && info.si_signo != SIGHUP && interrupts->command &&
                   !workload_has_ended(interrupts->command)) {
            continue;
        } else if (!first) {
            first = clock_now();
            interrupts->ending = info.si_signo;
        } else if (clock_now() - first > NS_PER_SECOND) {
            _exit(128 + info.si_signo);
        }
        eventfd_write(interrupts->wake_fd, 1);
    }
}

void interrupts_start(struct interrupts *interrupts, const struct workload *command)
{
    const int taken[] = {SIGINT, SIGQUIT, SIGTERM, SIGUSR2, SIGRTMAX};
    struct sigaction hangup;
    sigset_t previous;

    *interrupts =
        (struct interrupts){.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .command = command};
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&interrupts->signals);
    for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
        sigaddset(&interrupts->signals, taken[i]);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&interrupts->signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &interrupts->signals, &previous);
    interrupts->threaded = pthread_create(&interrupts->thread, NULL, take_signals, interrupts) == 0;
    if (!interrupts->threaded)
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void interrupts_stop(struct interrupts *interrupts)
{
    if (interrupts->threaded) {
        pthread_kill(interrupts->thread, SIGRTMAX);
        pthread_join(interrupts->thread, NULL);
    }
    close(interrupts->wake_fd);
}
