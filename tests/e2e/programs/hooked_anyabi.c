/* Calls whose kernel functions have odd names, are shared, or are never reached. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/net.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define X32_BIT 0x40000000

static void do_nothing(int signal)
{
    (void)signal;
}

/* A later filter's verdict wins if it is at least as strict. */
static void judge_fchown(unsigned verdict)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fchown, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps});
    syscall(SYS_fchown, 99, 0, 0);
}

int main(void)
{
    syscall(SYS_fchown, 99, 0, 0); /* on i386, its function is not the one of that name */
    syscall(SYS_getppid);
    syscall(SYS_listen, 99, 1);
#ifdef __i386__
    syscall(SYS_fchown32, 99, 0, 0);
    syscall(SYS_socketcall, SYS_LISTEN, (long[]){99, 1});
    syscall(SYS_socketcall, SYS_SHUTDOWN, (long[]){99, 1});
#elif defined(__x86_64__)
    syscall(X32_BIT | SYS_fchown, 99, 0, 0);
#endif
    signal(SIGSYS, do_nothing);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    judge_fchown(SECCOMP_RET_ALLOW);
    judge_fchown(SECCOMP_RET_TRACE);
    judge_fchown(SECCOMP_RET_ERRNO | EDOM);
    judge_fchown(SECCOMP_RET_TRAP);
    return 0;
}
