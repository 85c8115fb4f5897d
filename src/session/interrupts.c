#include "session/interrupts.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"

enum {
    STALL_SECONDS = 2,
    MIN_OUTPUT_BYTES = 4096,
    NOTICE_MICROSECONDS = 200000,
};

#define MIN_CPU_TIME (20 * NS_PER_MS)
#define STOP_SIGNAL SIGRTMAX

struct work_done {
    uint64_t time, cpu_time, bytes_written;
};

static struct work_done measure_work(clockid_t main_thread_clock)
{
    uint64_t written = (uint64_t)file_read_number("/proc/self/io", "wchar:", 0);

    return (struct work_done){clock_now(), clock_read(main_thread_clock), written};
}

static void exit_terminated(UNUSED int signal)
{
    _exit(128 + SIGTERM);
}

static void exit_if_stalled(struct work_done *before, clockid_t main_thread_clock)
{
    struct work_done now = measure_work(main_thread_clock);
    sigset_t alarm;

    if (now.cpu_time - before->cpu_time >= MIN_CPU_TIME ||
        now.bytes_written - before->bytes_written >= MIN_OUTPUT_BYTES) {
        *before = now;
        return;
    }
    /* Standard error may be the output that is stuck. */
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    signal(SIGALRM, exit_terminated);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    ualarm(NOTICE_MICROSECONDS, 0);
    notice("still blocked %d seconds after SIGTERM, so ending now; the output may be incomplete",
           STALL_SECONDS);
    exit_terminated(SIGTERM);
}

static bool is_for_command(const struct interrupts *interrupts, const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && info->si_signo != SIGHUP && interrupts->command &&
           !workload_has_ended(interrupts->command);
}

static void *take_signals(void *argument)
{
    struct interrupts *interrupts = argument;
    struct interrupts stopped = *interrupts;
    struct work_done since_sigterm = {0};
    uint64_t first = 0;

    stopped.command = NULL;
    stopped.wake_fd = -1;
    for (;;) {
        siginfo_t info;
        int signal = sigtimedwait(&interrupts->signals, &info,
                                  since_sigterm.time ? &(struct timespec){.tv_sec = 1} : NULL);

        if (interrupts->ignores_fatal && signal != SIGCHLD && signal != SIGUSR2 &&
            signal != STOP_SIGNAL)
            continue;
        /* EINTR means that weft was stopped, which is no stall. */
        if (since_sigterm.time ? signal < 0 && errno == EINTR : signal == SIGTERM)
            since_sigterm = measure_work(interrupts->main_thread_clock);
        if (since_sigterm.time && clock_now() - since_sigterm.time >= STALL_SECONDS * NS_PER_SECOND)
            exit_if_stalled(&since_sigterm, interrupts->main_thread_clock);
        if (signal < 0)
            continue;
        if (signal == STOP_SIGNAL && info.si_pid == getpid()) {
            sem_post(&interrupts->has_let_go);
            interrupts = &stopped;
            continue;
        }
        if (signal == SIGCHLD) {
            workload_reap_siblings(interrupts->command);
            continue;
        }
        if (signal == SIGUSR2) {
            interrupts->snapshot = true;
        } else if (is_for_command(interrupts, &info)) {
            continue;
        } else if (!first) {
            first = clock_now();
            interrupts->ending = signal;
        } else if (clock_now() - first > NS_PER_SECOND) {
            _exit(128 + signal);
        }
        eventfd_write(interrupts->wake_fd, 1);
    }
    return NULL;
}

void interrupts_start(struct interrupts *interrupts, const struct workload *command,
                      bool ignores_fatal)
{
    const int taken[] = {SIGINT, SIGQUIT, SIGTERM, SIGUSR2, SIGCHLD, STOP_SIGNAL};
    struct sigaction hangup;
    sigset_t previous;

    *interrupts = (struct interrupts){.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                      .command = command,
                                      .ignores_fatal = ignores_fatal};
    pthread_getcpuclockid(pthread_self(), &interrupts->main_thread_clock);
    sem_init(&interrupts->has_let_go, 0, 0);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&interrupts->signals);
    for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
        sigaddset(&interrupts->signals, taken[i]);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&interrupts->signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &interrupts->signals, &previous);
    interrupts->threaded = thread_start(&interrupts->thread, take_signals, interrupts) == 0;
    if (!interrupts->threaded)
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void interrupts_stop(struct interrupts *interrupts)
{
    if (interrupts->threaded) {
        pthread_kill(interrupts->thread, STOP_SIGNAL);
        TEMP_FAILURE_RETRY(sem_wait(&interrupts->has_let_go));
    }
    close(interrupts->wake_fd);
}
