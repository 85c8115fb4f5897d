/*
 * loops KIND COUNT [THREADS]: makes about COUNT calls, and prints the nanoseconds that one took.
 * KIND is getppid, files (openat, statx, read, close), stat (the same but read), buffers,
 * processes or switches (context switches, through two pipes).
 * The KIND bursts is getppid, timed by its fastest 500 calls in a row.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct work {
    const char *kind;
    long count;
};

static void touch_file(int with_read)
{
    char bytes[64];
    struct statx status;
    int fd = openat(AT_FDCWD, "/etc/passwd", O_RDONLY | O_CLOEXEC);

    statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status);
    if (with_read)
        syscall(SYS_read, fd, bytes, sizeof(bytes));
    close(fd);
}

static void copy_buffers(long count)
{
    char bytes[4096];
    int from = open("/dev/zero", O_RDONLY);
    int to = open("/dev/null", O_WRONLY);

    for (long i = 0; i < count; i += 2) {
        syscall(SYS_read, from, bytes, sizeof(bytes));
        syscall(SYS_write, to, bytes, sizeof(bytes));
    }
}

static void start_processes(long count)
{
    for (long i = 0; i < count; i++) {
        if (fork() == 0)
            _exit(getppid() == 0);
        wait(NULL);
    }
}

static void switch_tasks(long count)
{
    int there[2], back[2];
    char byte = 0;

    if (pipe(there) || pipe(back))
        exit(1);

    pid_t child = fork();

    for (long i = 0; i < count; i += 2)
        if (child ? write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1
                  : read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1)
            exit(1);
    if (!child)
        _exit(0);
    wait(NULL);
}

static void *run(void *argument)
{
    const struct work *work = argument;
    int with_read = strcmp(work->kind, "files") == 0;

    if (strcmp(work->kind, "switches") == 0)
        switch_tasks(work->count);
    else if (strcmp(work->kind, "getppid") == 0)
        for (long i = 0; i < work->count; i++)
            syscall(SYS_getppid);
    else if (strcmp(work->kind, "buffers") == 0)
        copy_buffers(work->count);
    else if (strcmp(work->kind, "processes") == 0)
        start_processes(work->count);
    else
        for (long i = 0; i < work->count; i += 3 + with_read)
            touch_file(with_read);
    return NULL;
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double fastest_burst(long count)
{
    struct work burst = {"getppid", 500};
    double fastest = 1e18;

    for (; count > 0; count -= burst.count) {
        double start = now();

        run(&burst);

        double took = now() - start;

        fastest = took < fastest ? took : fastest;
    }
    return fastest / (double)burst.count;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;

    long count = strtol(argv[2], NULL, 10);

    if (strcmp(argv[1], "bursts") == 0)
        return printf("%.1f\n", fastest_burst(count)) < 0;

    long threads = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
    struct work work = {argv[1], count / threads};
    pthread_t *ids = calloc((size_t)threads, sizeof(*ids));
    double start = now();

    for (long i = 1; i < threads; i++)
        if (pthread_create(&ids[i], NULL, run, &work) != 0)
            abort();
    run(&work);
    for (long i = 1; i < threads; i++)
        pthread_join(ids[i], NULL);
    printf("%.1f\n", (now() - start) / (double)count);
    free(ids);
    return 0;
}
