/*
 * Makes a PID namespace with init (1), child (2), its thread (3) and deep (4), which is also 1 of a
 * namespace within. Each prints its name and its ids outside. Init uses one for each "h" of its
 * input, and then all.
 */
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): every task uses it */
static int ready[2];

static void announce(const char *name)
{
    char ids[64] = "";

    prctl(PR_SET_NAME, name);
    if (readlink("/proc/thread-self", ids, sizeof(ids) - 1) < 0)
        _exit(2);
    dprintf(STDOUT_FILENO, "%s %s\n", name, ids);
    gettid();
}

static void *stay(void *name)
{
    announce(name);
    if (write(ready[1], "", 1) == 1)
        for (;;)
            pause();
    _exit(2);
}

static char await(int fd)
{
    char byte = 0;

    if (read(fd, &byte, 1) < 0)
        _exit(2);
    return byte;
}

static int be_init(void)
{
    announce("init");

    pid_t child = fork();

    if (!child) {
        announce("child");
        pthread_create(&(pthread_t){0}, NULL, stay, "thread");
        for (;;)
            pause();
    }
    await(ready[0]);

    pid_t deep = (pid_t)syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);

    if (!deep)
        stay("deep");
    await(ready[0]);
    while (await(STDIN_FILENO) == 'h')
        getpgid(child);
    syscall(SYS_setpgid, child, 0);
    getpgid(child);
    tgkill(child, child + 1, 0);
    kill(deep, 0);
    kill(-child, 0);
    kill(-1, 0);
    kill(77, 0);
    kill(child, SIGKILL);
    waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    wait4(child, NULL, 0, NULL);
    kill(child, 0);
    return 0;
}

static void ignore(int number)
{
    (void)number;
}

int main(void)
{
    int status;

    signal(SIGCHLD, ignore);
    if (pipe(ready) < 0 || unshare(CLONE_NEWPID) < 0)
        return 2;
    if (!fork())
        _exit(be_init());
    return wait(&status) < 0 || status;
}
