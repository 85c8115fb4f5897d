/* Starting and waiting for processes; their limits, namespaces and scheduling. */
#include <linux/kcmp.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "harness.h"

enum {
    NOBODY = 0x7fffffff, /* above the highest pid */
    LISTNS = 470,
    RSEQ_SLICE_YIELD = 471,
};

static long child_that_exits(long pid, int status)
{
    if (MUST(pid) == 0)
        _exit(status);
    return pid;
}

static void cloning(void)
{
    int status, number = 0;
    long pid = child_that_exits(CALL(clone, CLONE_PARENT_SETTID | SIGCHLD, NULL, &number), 3);

    EXPECT("clone(clone_flags: SIGCHLD|PARENT_SETTID, parent_tidptr: %ld)", pid);
    CALL(wait4, pid, &status, __WALL, NULL);
    EXPECT("wait4(upid: %ld, stat_addr: {exited: 3}, options: ALL)", pid);
    child_that_exits(CALL(clone, CLONE_PIDFD, NULL, &number), 0);
    CALL(waitid, P_PIDFD, number, NULL, WEXITED | __WCLONE, NULL);

    /* A thread must share its signal handlers, so these fail. */
    CALL(clone, ~(long)CLONE_SIGHAND, 1, 2, 0, 4);
    CALL(clone, CLONE_THREAD | CLONE_CHILD_SETTID | SIGUSR1, 1, 2, 3, 4);

    struct clone_args args = {.flags = CLONE_PIDFD | CLONE_PARENT_SETTID,
                              .pidfd = (uintptr_t)&number,
                              .parent_tid = (uintptr_t)&status,
                              .exit_signal = SIGCHLD};
    siginfo_t info = {0};

    pid = child_that_exits(CALL(clone3, &args, 64), 4);
    EXPECT("clone3(uargs: {flags: PIDFD|PARENT_SETTID, <*>exit_signal: CHLD, <*>}, "
           "written: {pidfd: %d<*>, parent_tid: %ld}, size: 64)",
           number, pid);
    CALL(waitid, P_PID, pid, &info, WEXITED, NULL);
    EXPECT("waitid(which: PID, upid: %ld, infop: {signo: CHLD, code: EXITED, pid: %ld, uid: %d, "
           "status: 4, <*>}, options: EXITED)",
           pid, pid, getuid());
    args = (struct clone_args){.flags = CLONE_THREAD, .set_tid_size = 2};
    args.set_tid = (uintptr_t)(int[]){7, 8};
    CALL(clone3, &args, sizeof(args));
    CALL(clone3, &args, 63);
    CALL(clone3, at_page_end(60), 64);
    CALL(clone3, memset(at_page_end(96), 0xff, 96), 96);
}

static void waiting(void)
{
    struct rusage usage;
    siginfo_t info;
    int status;
    long pid = MUST(fork());

    if (pid == 0) {
        raise(SIGTERM);
        _exit(1);
    }
    CALL(wait4, -1, &status, 0, &usage);
    EXPECT("wait4(upid: -1, stat_addr: {killed: TERM}, ru: {<*>utime: {tv_sec: 0, <*>}, ...})");
    CALL(wait4, -1, &status, -1, &usage);
    CALL(waitid, 9, 1, &info, 0x100, BAD_ADDRESS);
#ifdef SYS_waitpid
    CALL(waitpid, child_that_exits(fork(), 255), &status, WUNTRACED);
#endif
    CALL(getrusage, RUSAGE_THREAD, &usage);
    EXPECT("getrusage(who: THREAD, ru: {ru_utime: {tv_sec: %ld, tv_usec: %ld}, <*>, ...})",
           (long)usage.ru_utime.tv_sec, (long)usage.ru_utime.tv_usec);
    CALL(getrusage, 5, &usage);
    CALL(times, NULL);
    CALL(times, BAD_ADDRESS);
}

static void limits(void)
{
    uint64_t wide[] = {8192, UINT64_MAX}, old[2];
    unsigned long narrow[] = {1024, 1025};

    CALL(prlimit64, NOBODY, RLIMIT_STACK, wide, old);
    EXPECT("prlimit64(pid: %d, resource: STACK, new_rlim: {<*>cur: 8192, <*>max: INFINITY}, <*>)",
           NOBODY);
    CALL(prlimit64, 0, RLIMIT_CPU, NULL, old);
    CALL(setrlimit, RLIMIT_MSGQUEUE, narrow);
    CALL(getrlimit, RLIMIT_MSGQUEUE, narrow);
    EXPECT("getrlimit(resource: MSGQUEUE, rlim: {<*>cur: 1024, <*>max: 1025})");
    CALL(getrlimit, 16, narrow);
    CALL(setrlimit, RLIMIT_CORE, at_page_end(4));
#ifdef SYS_ugetrlimit
    CALL(ugetrlimit, RLIMIT_CPU, narrow);
#endif
}

static void relations(void)
{
    long self = CALL(pidfd_open, getpid(), 0);
    uint64_t request[] = {40, 0, CLONE_NEWNET, UINT64_MAX, 1}, ids[2];

    CALL(pidfd_open, NOBODY, -1);
    CALL(pidfd_getfd, self, NOBODY, 1);
    CALL(setns, -1, CLONE_NEWNET | CLONE_NEWNS);
    EXPECT("setns(fd: -1, flags: NEWNS|NEWNET)");
    CALL(setns, -1, 0);
    CALL(unshare, CLONE_FILES);
    CALL(unshare, -1);
    for (int type = KCMP_FILE; type <= KCMP_TYPES; type++)
        CALL(kcmp, NOBODY, NOBODY, type, 1, type ? (void *)request : NULL);
    CALL(getpgid, NOBODY);
    CALL(getsid, NOBODY);
    CALL(setpgid, NOBODY, -1);
    CALL(personality, 0xffffffff);
    CALL(personality, PER_LINUX | UNAME26 | ADDR_NO_RANDOMIZE);
    EXPECT("personality(personality: LINUX|UNAME26|ADDR_NO_RANDOMIZE) = LINUX|ADDR_NO_RANDOMIZE");
    CALL(personality, 0x100000fe | ADDR_NO_RANDOMIZE);
    CALL(personality, PER_SVR4);
    CALL(personality, ADDR_NO_RANDOMIZE);
    CALL_NUMBER(LISTNS, request, ids, 2, 0);
    request[4] = 0;
    CALL_NUMBER(LISTNS, request, ids, 1, 0);
}

static void scheduling(void)
{
    uint32_t attr[16] = {48, SCHED_BATCH, SCHED_FLAG_RESET_ON_FORK, 0, 5};
    unsigned long cpus[64] = {0x8005};
    long interval[2];
    int priority = 0;

    CALL(sched_setaffinity, NOBODY, 8, cpus);
    EXPECT("sched_setaffinity(pid: %d, len: 8, user_mask_ptr: [0, 2, 15])", NOBODY);
    CALL(sched_setaffinity, NOBODY, 0, cpus);
    CALL(sched_setaffinity, NOBODY, 128, cpus);
    CALL(sched_setaffinity, NOBODY, 256, cpus);
    CALL(sched_setaffinity, NOBODY, -1, BAD_ADDRESS);
    CALL(sched_getaffinity, 0, sizeof(cpus), cpus);
    CALL(sched_setscheduler, 0, SCHED_BATCH | SCHED_RESET_ON_FORK, &priority);
    EXPECT("sched_setscheduler(policy: BATCH|RESET_ON_FORK, param: {<*>priority: 0})");
    CALL(sched_getscheduler, 0);
    CALL(sched_setscheduler, 0, 99, NULL);
    CALL(sched_getparam, 0, &priority);
    CALL(sched_setparam, 0, BAD_ADDRESS);
    CALL(sched_get_priority_max, SCHED_FIFO);
    CALL(sched_get_priority_min, 99);
    CALL(sched_rr_get_interval, 0, interval);
    CALL(sched_setattr, 0, attr, 0);
    CALL(sched_getattr, 0, attr, sizeof(attr), 0);
    CALL(sched_getattr, 0, attr, 48, 0);
    attr[0] = 0;
    CALL(sched_setattr, NOBODY, attr, 0);
    attr[0] = 8;
    CALL(sched_setattr, NOBODY, attr, 0);
    memset(attr, 0xff, sizeof(attr));
    attr[0] = sizeof(attr);
    CALL(sched_setattr, NOBODY, attr, 0);
    CALL(getcpu, NULL, &priority, NULL);
}

static void priorities(void)
{
    CALL(getpriority, PRIO_PROCESS, 0);
    CALL(setpriority, PRIO_PROCESS, NOBODY, -3);
    EXPECT("setpriority(which: PROCESS, who: %d, niceval: -3)", NOBODY);
    CALL(getpriority, 7, 0);
    CALL(ioprio_set, 1, 0, 2 << 13 | 5);
    EXPECT("ioprio_set(which: PROCESS, ioprio: {class: BE, level: 5})");
    CALL(ioprio_get, 1, 0);
    CALL(ioprio_set, 9, 0, 0xffff);
    CALL(rseq, BAD_ADDRESS, 32, -1, 0x53053053);
    CALL_NUMBER(RSEQ_SLICE_YIELD);
}

int main(void)
{
    uint64_t children = 1 << (SIGCHLD - 1);

    sigprocmask(SIG_BLOCK, memcpy(NEW_AT_PAGE_END(sigset_t), &children, sizeof(children)), NULL);
    personality(ADDR_NO_RANDOMIZE);
    begin_calls();
    cloning();
    waiting();
    limits();
    relations();
    scheduling();
    priorities();
    return end_calls();
}
