/*
 * Causes known events: `event_maker MODE [N]`. A mark is getpgid(BASE + N), which fails, so that
 * its number can be found in the call and in its tracepoint.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    BASE = 10000000,
};

struct player {
    sem_t *own, *other;
    long first, count;
};

static void check(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(1);
    }
}

static void mark(long number)
{
    syscall(SYS_getpgid, BASE + number);
}

/* On a machine with fewer CPUs, it stays where it is. */
static void move_to(long cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof(set), &set);
}

static void marks(long count)
{
    for (long i = 0; i < count; i++)
        mark(i);
}

static void *play(void *argument)
{
    const struct player *player = argument;

    move_to(player->first);
    for (long i = player->first; i < player->count; i += 2) {
        sem_wait(player->own);
        mark(i);
        sem_post(player->other);
    }
    return NULL;
}

/* Even marks on CPU 0 and odd ones on CPU 1, each after the one before. */
static void alternate(long count)
{
    sem_t turns[2];
    struct player players[] = {{&turns[0], &turns[1], 0, count}, {&turns[1], &turns[0], 1, count}};
    pthread_t thread;

    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    pthread_create(&thread, NULL, play, &players[1]);
    play(&players[0]);
    pthread_join(thread, NULL);
}

static void stop_tracer(void)
{
    char path[32], state = 0;

    snprintf(path, sizeof(path), "/proc/%d/stat", getppid());
    kill(getppid(), SIGSTOP);
    while (state != 'T') {
        FILE *file = fopen(path, "r");

        check(file && fscanf(file, "%*d %*s %c", &state) == 1 ? 0 : -1, path);
        fclose(file);
    }
}

/* Marks while the tracer, which is the parent, cannot read them. */
static void overflow(long count)
{
    move_to(0);
    stop_tracer();
    marks(count);
    kill(getppid(), SIGCONT);
}

static void *mark_once(void *number)
{
    mark((long)number);
    return NULL;
}

static void *start_threads(void *first)
{
    for (long number = (long)first; access("stop", F_OK) < 0; number += 4) {
        pthread_t thread;

        pthread_create(&thread, NULL, mark_once, (void *)number);
        usleep(200);
        pthread_join(thread, NULL);
    }
    for (long cpu = 0; cpu < 2; cpu++) {
        move_to(cpu);
        getppid();
    }
    return NULL;
}

/*
 * Four threads start others that mark once each, until the file "stop" exists. Then each of the
 * four calls getppid on two CPUs. The file "startedPID" says that all four are there.
 */
static void churn(long unused __attribute__((unused)))
{
    pthread_t threads[4];
    char started[32];

    for (long i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, start_threads, (void *)i);
    snprintf(started, sizeof(started), "started%d", getpid());
    close(creat(started, 0600));
    for (long i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

__attribute__((noinline)) static void touch_page(volatile char *page)
{
    *page = 1;
}

static void fault(long unused __attribute__((unused)))
{
    int fd = open("mapped", O_RDWR | O_CREAT, 0600);

    check(ftruncate(fd, 0x4000), "mapped");
    check(pwrite(fd, "x", 1, 0x2000), "mapped");
    touch_page((char *)mmap(NULL, 0x4000, PROT_WRITE, MAP_SHARED, fd, 0) + 0x2010);
}

/* Runs on CPU 1 for that many milliseconds of CPU time. */
static void spin(long milliseconds)
{
    move_to(1);
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

/* The same with the tracer stopped for the second third. */
static void spin_unread(long milliseconds)
{
    spin(milliseconds);
    stop_tracer();
    spin(milliseconds);
    kill(getppid(), SIGCONT);
    usleep(500000);
    spin(milliseconds);
}

/* Writes "marker N" to descriptor 3 between marks, well apart from them. */
static void markers(long count)
{
    for (long i = 0; i < count; i++) {
        move_to(i % 2);
        mark(i);
        usleep(2000);
        check(dprintf(3, "marker %ld", i), "trace_marker");
        usleep(2000);
    }
}

static void paths(long unused __attribute__((unused)))
{
    check(close(open("./first", O_WRONLY | O_CREAT, 0600)), "first");
    check(renameat(AT_FDCWD, "./first", AT_FDCWD, "./second"), "second");
    check(linkat(AT_FDCWD, "./second", AT_FDCWD, "./third", 0), "third");
    check(symlinkat("./third", AT_FDCWD, "./fourth"), "fourth");
    check(faccessat(AT_FDCWD, "./fourth", F_OK, 0), "fourth");
    check(unlinkat(AT_FDCWD, "./fourth", 0), "fourth");
}

/* Gives descriptor 0 to other files in every way. Each fsync follows a change. */
static void reuse(long unused __attribute__((unused)))
{
    int ends[2];

    fsync(0);
    dup2(0, 9);
    close(0);
    check(pipe(ends), "pipe");
    fsync(0);
    dup2(9, 0);
    fsync(0);
    if (fork() == 0) {
        fsync(9);
        exit(0);
    }
    wait(NULL);
    close(0);
    check(open("./other", O_RDONLY | O_CREAT | O_CLOEXEC, 0600), "other");
    fsync(0);
    execl("/proc/self/exe", "event_maker", "after_exec", NULL);
}

static void after_exec(long unused __attribute__((unused)))
{
    fsync(0);
    fsync(9);
}

static void become_user(long uid)
{
    mark(0);
    check(setresuid((uid_t)uid, (uid_t)uid, (uid_t)uid), "setresuid");
    mark(1);
}

int main(int argc, char **argv)
{
#define MODE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(long number);
    } modes[] = {MODE(marks), MODE(alternate),   MODE(overflow),   MODE(churn),
                 MODE(fault), MODE(spin),        MODE(markers),    MODE(paths),
                 MODE(reuse), MODE(spin_unread), MODE(after_exec), MODE(become_user)};

    for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(modes[0]); i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run(argc > 2 ? atol(argv[2]) : 0);
            return 0;
        }
    }
    return 2;
}
