/*
 * waits CASE: makes one call, or one gap, slow for a known reason. A helper acts only once the main
 * thread has been asleep for PAUSE_MS, and prints its own thread id first.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAUSE_MS 30
#define KEEP __attribute__((noinline))

/* NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): threads share these */
static int ends[2], word;
static pid_t sleeper;
static volatile unsigned long turns;
/* NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables) */

static void pause_for(long milliseconds)
{
    nanosleep(&(struct timespec){0, milliseconds * 1000000}, NULL);
}

static void await_state(const char *state)
{
    char path[64], text[256] = "";

    snprintf(path, sizeof(path), "/proc/%d/stat", sleeper);
    prctl(PR_SET_NAME, "helper");
    dprintf(STDOUT_FILENO, "%d\n", gettid());
    while (!strstr(text, state)) {
        int fd = open(path, O_RDONLY);

        if (pread(fd, text, sizeof(text) - 1, 0) < 0)
            exit(1);
        close(fd);
        pause_for(1);
    }
    pause_for(PAUSE_MS);
}

/* Returns true in the child, once it is time to act. */
static int fork_helper(const char *state)
{
    if (fork())
        return 0;
    await_state(state);
    return 1;
}

static KEEP void send_byte(void)
{
    _exit(write(ends[1], "x", 1) != 1);
}

static KEEP int receive_byte(void)
{
    if (fork_helper(") S"))
        send_byte();
    return read(ends[0], &word, 1) != 1;
}

static int connect_ends(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    return bind(listener, (void *)&address, sizeof(address)) || listen(listener, 1) ||
           getsockname(listener, (void *)&address, &(socklen_t){sizeof(address)}) ||
           connect(ends[1], (void *)&address, sizeof(address)) ||
           (ends[0] = accept(listener, NULL, NULL)) < 0;
}

static void *wake_futex(void *unused)
{
    await_state(") S");
    syscall(SYS_futex, &word, FUTEX_WAKE, 1, NULL);
    return unused;
}

static int wait_on_futex(const struct timespec *timeout)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, wake_futex, NULL) ||
           syscall(SYS_futex, &word, FUTEX_WAIT, 0, timeout);
}

/* Starts a process that takes the one CPU whenever it can. */
static void add_rival(void)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    if (fork())
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == sleeper)
        for (turns = 0; turns < 100000;)
            turns++;
    _exit(0);
}

static long preemptions(void)
{
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

/* The last call is preempted more often than its two ends can account for. */
static int contend(void)
{
    static char bytes[16 << 20];
    long before;

    memset(bytes, 1, sizeof(bytes));
    add_rival();
    do {
        before = preemptions();
        if (getrandom(bytes, sizeof(bytes), 0) < 0)
            return 1;
    } while (preemptions() < before + 3);
    return 0;
}

static long milliseconds_of(const clockid_t *clock)
{
    struct timespec now = {0};

    clock_gettime(*clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *raise_flag(void *clock)
{
    while (!turns)
        pause_for(1);
    for (long goal = milliseconds_of(clock) + 200; milliseconds_of(clock) < goal;)
        pause_for(10);
    __atomic_store_n(&word, 1, __ATOMIC_RELAXED);
    return NULL;
}

static KEEP void spin(void)
{
    while (!__atomic_load_n(&word, __ATOMIC_RELAXED))
        turns++;
}

/* Until the thread has spun on a CPU for 200 ms. */
static int compute(void)
{
    pthread_t thread;
    clockid_t clock;

    if (pthread_getcpuclockid(pthread_self(), &clock) ||
        pthread_create(&thread, NULL, raise_flag, &clock))
        return 1;
    spin();
    return pthread_join(thread, NULL);
}

static int idle(void)
{
    poll(NULL, 0, 1);
    pause_for(1);
    syscall(SYS_futex, &word, FUTEX_WAIT, 0, &(struct timespec){0, 1000});
    return wait_on_futex(&(struct timespec){1000, 0});
}

int main(int argc, char **argv)
{
    const char *name = argc == 2 ? argv[1] : "";

    sleeper = getpid();
    if (strcmp(name, "pipe") == 0)
        return pipe(ends) || receive_byte();
    if (strcmp(name, "loopback") == 0)
        return connect_ends() || receive_byte();
    if (strcmp(name, "futex") == 0)
        return wait_on_futex(NULL);
    if (strcmp(name, "child") == 0)
        return fork_helper(") S") ? 0 : wait(NULL) < 0;
    if (strcmp(name, "contend") == 0)
        return contend();
    if (strcmp(name, "compute") == 0)
        return compute();
    if (strcmp(name, "idle") == 0)
        return idle();
    if (strcmp(name, "forever") == 0) {
        dprintf(STDOUT_FILENO, "spinning\n");
        spin();
    }
    add_rival(); /* the timer's interrupt lands on it */
    pause_for(PAUSE_MS);
    return strcmp(name, "sleep") != 0;
}
