/*
 * crowd calls|children COUNT: eight processes share one CPU, and keep waking up to preempt each
 * other. Each makes COUNT numbered statx calls, or COUNT children that exec, take a signal and
 * exit.
 *
 * crowd threads COUNT: stops its parent, while COUNT threads each make 100 failing lseek calls.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROCESSES = 8,
    WAVE = 500,
};

static void make_call(int number)
{
    char path[32];
    struct statx status;

    snprintf(path, sizeof(path), "/proc/crowd-%d", number);
    statx(AT_FDCWD, path, 0, STATX_TYPE, &status);
}

static void make_child(char *self)
{
    char mode[] = "child", count[] = "0"; /* on the stack, where a new process has them mapped */
    pid_t child = fork();

    if (child == 0)
        _exit(execl(self, self, mode, count, NULL));
    waitpid(child, NULL, 0);
}

static void take_signal(int number)
{
    _exit(number);
}

static void share_cpu(char *self, int makes_calls, int count)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    for (int process = 0; process < PROCESSES; process++) {
        if (fork() != 0)
            continue;
        for (int i = 0; i < count; i++) {
            if (process % 2 && i % 8 == 0)
                usleep((useconds_t)(100 + i % 13 * 70));
            if (makes_calls)
                make_call(process * count + i);
            else
                make_child(self);
        }
        _exit(0);
    }
    while (wait(NULL) > 0) {
    }
}

static void *seek(void *unused)
{
    for (int i = 0; i < 100; i++)
        lseek(-1, 1, SEEK_SET);
    return unused;
}

static int run_threads(int count)
{
    int failed = kill(getppid(), SIGSTOP);
    pthread_t threads[WAVE];
    pthread_attr_t small;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    for (int first = 0; first < count && !failed; first += WAVE) {
        int started = 0;

        while (started < WAVE && first + started < count && !failed)
            started += !(failed = pthread_create(&threads[started], &small, seek, NULL));
        while (started > 0)
            pthread_join(threads[--started], NULL);
    }
    return kill(getppid(), SIGCONT) || failed;
}

int main(int argc, char **argv)
{
    int count = argc == 3 ? (int)strtol(argv[2], NULL, 10) : -1;

    if (count < 0)
        return 2;
    if (strcmp(argv[1], "threads") == 0)
        return run_threads(count);
    if (strcmp(argv[1], "child") == 0) {
        signal(SIGUSR1, take_signal);
        return raise(SIGUSR1);
    }
    share_cpu(argv[0], strcmp(argv[1], "calls") == 0, count);
    return 0;
}
