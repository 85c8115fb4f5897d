/*
 * watchful THREADS CALLS: each thread calls getpgid(FIRST + 0), getpgid(FIRST + 1) and so on, while
 * the process watches for any sign of being held. With 0 calls it goes on until SIGUSR1. It prints
 * its pid, then what it noticed, then "done".
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FIRST = 10000000,
    MAX_THREADS = 256,
    CALLS_PER_WAIT = 4096,
    LONG_WRITE = 1 << 18,
};

/* NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): threads share these */
static long calls;
static atomic_bool is_told_to_end, was_continued;
static atomic_long signals_sent, signals_taken;
static int full_pipe[2], ending_pipe[2];
/* NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables) */

static void check(bool is_as_untraced, const char *what)
{
    if (!is_as_untraced)
        dprintf(STDOUT_FILENO, "noticed %s\n", what);
}

static void take_signal(int signal)
{
    if (signal == SIGCONT)
        was_continued = true;
    else if (signal == SIGUSR1)
        is_told_to_end = true;
    else
        signals_taken++;
}

static void *flood(void *unused)
{
    int epoll = epoll_create1(0);

    for (long i = 0; calls ? i < calls : !is_told_to_end; i++) {
        getpgid((pid_t)(FIRST + i));
        if (i % 16 == 0) {
            signals_sent++;
            raise(SIGUSR2);
        }
        if (i % CALLS_PER_WAIT == 0)
            check(epoll_wait(epoll, &(struct epoll_event){0}, 1, 1) == 0, "EINTR in a short wait");
    }
    return unused;
}

static void *wait_long(void *unused)
{
    struct epoll_event event = {.events = EPOLLIN};
    int epoll = epoll_create1(0);

    epoll_ctl(epoll, EPOLL_CTL_ADD, ending_pipe[0], &event);
    check(epoll_wait(epoll, &event, 1, -1) == 1, "EINTR in a long wait");
    return unused;
}

static void *write_long(void *unused)
{
    static char bytes[LONG_WRITE];

    check(write(full_pipe[1], bytes, sizeof(bytes)) == sizeof(bytes), "a short write");
    close(full_pipe[1]);
    return unused;
}

static int run_threads(int count)
{
    pthread_t threads[MAX_THREADS], waiter, writer;
    char bytes[4096];

    signal(SIGCONT, take_signal);
    signal(SIGUSR1, take_signal);
    signal(SIGUSR2, take_signal);
    if (count > MAX_THREADS || pipe(full_pipe) < 0 || pipe(ending_pipe) < 0)
        return 1;
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    pthread_create(&waiter, NULL, wait_long, NULL);
    pthread_create(&writer, NULL, write_long, NULL);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, flood, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    close(ending_pipe[1]);
    while (read(full_pipe[0], bytes, sizeof(bytes)) > 0)
        continue;
    pthread_join(waiter, NULL);
    pthread_join(writer, NULL);
    check(!was_continued, "SIGCONT");
    check(signals_sent == signals_taken, "a lost signal");
    return 0;
}

int main(int argc, char **argv)
{
    int status;

    if (argc != 3)
        return 2;
    calls = strtol(argv[2], NULL, 10);
    if (fork() == 0)
        return run_threads((int)strtol(argv[1], NULL, 10));

    pid_t child = waitpid(-1, &status, WUNTRACED | WCONTINUED);

    check(child > 0 && status == 0, "a stop or a failure of its child");
    if (child > 0 && WIFSTOPPED(status))
        kill(child, SIGKILL);
    puts("done");
    return 0;
}
