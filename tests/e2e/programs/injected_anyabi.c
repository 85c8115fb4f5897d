/* Makes calls for --inject to alter, and prints what it saw of them. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SAY(call) say(#call, (errno = 0, (long)(call)))

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a handler sets it */
static volatile sig_atomic_t signal_code;

static void say(const char *call, long result)
{
    printf("%s = %ld, errno %d, si_code %d\n", call, result, errno, signal_code);
    fflush(stdout);
}

static void note_signal(int signal __attribute__((unused)), siginfo_t *info,
                        void *context __attribute__((unused)))
{
    signal_code = info->si_code;
}

static void *change_directories(void *unused)
{
    static char path[] = "/usr";

    for (int i = 0; i < 6; i++)
        SAY(chdir(path));
    return unused;
}

static void various(void)
{
    static char buffer[16] = "untouched";
    pthread_t thread;

    change_directories(NULL);
    SAY(syscall(SYS_getcwd, buffer, sizeof(buffer)));
    puts(buffer);
    SAY(access("/read-only", F_OK));
    SAY(umask(0) & 0);
    SAY(dup(0));
    SAY(socket(AF_UNIX, SOCK_DGRAM, 0));
    SAY(getsockname(0, (void *)buffer, &(socklen_t){0}));
    if (fork() == 0) {
        change_directories(NULL);
        _exit(0);
    }
    wait(NULL);
    pthread_create(&thread, NULL, change_directories, NULL);
    pthread_join(thread, NULL);
    SAY(syscall(SYS_exit_group, 0));
}

/* Prints a line for each file: a letter for each write's errno, or a dot. */
static void write_files(int count, char **paths)
{
    for (; *paths; paths++) {
        int fd = open(*paths, O_WRONLY | O_CREAT, 0600);

        for (int i = 0; i < count; i++)
            putchar(pwrite(fd, "x", 1, i) == 1 ? '.' : strerrorname_np(errno)[1]);
        putchar('\n');
    }
}

static long milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec % 100000 * 1000 + now.tv_nsec / 1000000;
}

/* Prints how long an fsync took, and how often the thread slept or stopped in 10,000 other calls.
 */
static void measure(void)
{
    long start = milliseconds();
    struct rusage before, after;

    fsync(-1);
    printf("%ld ", milliseconds() - start);
    getrusage(RUSAGE_THREAD, &before);
    for (int i = 0; i < 10000; i++)
        getppid();
    getrusage(RUSAGE_THREAD, &after);
    printf("%ld\n", after.ru_nvcsw - before.ru_nvcsw);
}

int main(int argc, char **argv)
{
    sigset_t children;

    /* When SIGCHLD comes is a matter of chance. */
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO},
              NULL);
    if (argc == 1)
        various();
    else if (strcmp(argv[1], "measure") == 0)
        measure();
    else if (strcmp(argv[1], "serve") == 0)
        while (puts("ready"), fflush(stdout), getchar() != EOF)
            SAY(chdir("/"));
    else
        write_files(atoi(argv[1]), argv + 2);
    return 0;
}
