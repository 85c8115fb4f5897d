/* Does what one of strace's options has something to say about. The argument chooses which. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *execute(void *unused)
{
    execl("/absent", "absent", NULL);
    execl("/bin/true", "true", NULL);
    return unused;
}

static void use_event_files(void)
{
    int counter = eventfd(5, 0);
    sigset_t signals;

    eventfd_write(counter, 0x100000000);
    close(dup2(eventfd(0, EFD_SEMAPHORE), counter));
    sigemptyset(&signals);

    int reader = signalfd(-1, &signals, 0);

    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGCHLD);
    close(signalfd(reader, &signals, 0));
}

/* The child lives until the tracer has seen its parent's call return. */
static void wait_for_child(long flags)
{
    int ends[2];
    siginfo_t info;

    if (pipe(ends))
        _exit(1);

    long child = syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);

    close(ends[1]);
    if (!child)
        _exit((int)read(ends[0], &info, 1));
    waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT);
}

static void enter_namespaces(void)
{
    unshare(0);
    unshare(CLONE_NEWUSER | CLONE_NEWUTS | CLONE_NEWNS | CLONE_NEWCGROUP);

    int fd = open("/proc/self/ns/uts", O_RDONLY);

    unshare(CLONE_NEWUTS);
    setns(fd, 0);
    setns(fd, CLONE_NEWUTS);
    setns(fd, CLONE_NEWNET);
    wait_for_child(CLONE_NEWIPC | CLONE_NEWPID);
    wait_for_child(0);
}

static __attribute__((noinline)) void trap_here(void)
{
    __builtin_trap();
}

int main(int argc, char **argv)
{
    const char *subject = argc > 1 ? argv[1] : "";
    void (*volatile trap)(void) = trap_here;
    pthread_t thread;

    if (strcmp(subject, "execve") == 0 && pthread_create(&thread, NULL, execute, NULL) == 0)
        pause();
    if (strcmp(subject, "event-files") == 0)
        use_event_files();
    if (strcmp(subject, "namespaces") == 0)
        enter_namespaces();
    if (strcmp(subject, "child") == 0)
        wait_for_child(0);
    if (strcmp(subject, "trap") == 0)
        trap();
    return 0;
}
