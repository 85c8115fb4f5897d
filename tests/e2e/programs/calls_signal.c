/* Handlers, masks, and signals sent to this process alone. */
#include <linux/audit.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <time.h>

#include "harness.h"

#define BIT(signal) (UINT64_C(1) << ((signal)-1))

struct kernel_sigaction {
    unsigned long handler, flags, restorer;
    uint64_t mask;
};

static void handlers(void)
{
    struct kernel_sigaction action = {(unsigned long)SIG_IGN, SA_RESTART, 0, BIT(SIGINT)}, old;

    CALL(rt_sigaction, SIGUSR1, &action, NULL, 8);
    EXPECT("rt_sigaction(sig: USR1, act: {<*>handler: IGN, <*>mask: [INT], <*>flags: RESTART}, "
           "sigsetsize: 8)");
    action = (struct kernel_sigaction){0xf0001234, ~0UL, 0x5678, ~BIT(SIGHUP)};
    CALL(rt_sigaction, SIGUSR1, &action, &old, 8);
    CALL(rt_sigaction, SIGUSR1, NULL, &old, 8);
    action =
        (struct kernel_sigaction){BY_BITS((unsigned long)SIG_ERR, 2), 0x400, 0, BIT(32) | BIT(64)};
    CALL(rt_sigaction, SIGKILL, &action, &old, 8);
    CALL(rt_sigaction, 65, BAD_ADDRESS, BAD_ADDRESS, 8);
    CALL(rt_sigaction, SIGUSR1, at_page_end(8), NULL, -1);
#ifdef SYS_sigaction
    uint32_t narrow[] = {0, 0xfffffff0, SA_NODEFER | 0x04000000, 0x99};

    CALL(sigaction, SIGUSR1, narrow, narrow);
    CALL(signal, SIGUSR1, SIG_IGN);
    CALL(signal, SIGUSR1, 0xf0001234);
    CALL(signal, SIGUSR1, SIG_DFL);
#endif

    stack_t stack = {at_page_end(65536), (int)(1U << 31), 65536}, old_stack;

    CALL(sigaltstack, &stack, &old_stack);
    EXPECT(
        "sigaltstack(uss: {<*>flags: AUTODISARM, <*>size: 65536}, uoss: {<*>flags: DISABLE<*>})");
    CALL(sigaltstack, &(stack_t){.ss_flags = 0x10}, BAD_ADDRESS);
    CALL(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

static void masks(void)
{
    uint64_t set = BIT(SIGUSR1) | BIT(SIGTERM), all = UINT64_MAX, old;

    CALL(rt_sigprocmask, SIG_SETMASK, &set, NULL, 8);
    CALL(rt_sigprocmask, SIG_BLOCK, &all, &old, 8);
    EXPECT("rt_sigprocmask(how: BLOCK, nset: ~[], oset: [USR1, TERM], sigsetsize: 8)");
    CALL(rt_sigprocmask, 7, &set, &old, 8);
    CALL(rt_sigprocmask, SIG_BLOCK, &set, &old, 3);
    CALL(rt_sigprocmask, SIG_BLOCK, &set, &old, -1);
    CALL(rt_sigprocmask, SIG_BLOCK, at_page_end(4), BAD_ADDRESS, 8);
#ifdef SYS_sigprocmask
    CALL(sigprocmask, SIG_BLOCK, &set, &old);
    CALL(sgetmask);
    CALL(ssetmask, -1);
    CALL(sigpending, &old);
    CALL(signalfd, -1, &set, 8);
#endif
    CALL(kill, getpid(), SIGUSR1);
    EXPECT("kill(pid: %d, sig: USR1)", getpid());
    CALL(rt_sigpending, &old, 8);
    EXPECT("rt_sigpending(uset: [USR1], sigsetsize: 8)");
    CALL(rt_sigpending, at_page_end(2), 2);
    CALL(rt_sigpending, &old, 9);

    siginfo_t info;

    CALL(rt_sigtimedwait, &set, &info, NULL, 8);
    EXPECT("rt_sigtimedwait(uthese: [USR1, TERM], uinfo: {signo: USR1, code: USER, pid: %d, "
           "uid: %d}, sigsetsize: 8) = USR1",
           getpid(), getuid());
    CALL(rt_sigtimedwait, &set, &info, ((long[]){0, 1}), 8);
#ifdef SYS_rt_sigtimedwait_time64
    CALL(rt_sigtimedwait_time64, &set, &info, ((int64_t[]){0, 1}), 8);
#endif
    CALL(signalfd4, -1, &set, 8, SFD_CLOEXEC);
    EXPECT("signalfd4(ufd: -1, user_mask: [USR1, TERM], sizemask: 8, flags: CLOEXEC) = %ld<*>",
           last_result);
    CALL(signalfd4, last_result, &set, 3, -1);
}

static bool needs_new_library(const siginfo_t *info)
{
    int code = info->si_code;

    return (info->si_signo == SIGILL && code == ILL_BADIADDR) ||
           (info->si_signo == SIGBUS && (code == BUS_MCEERR_AR || code == BUS_MCEERR_AO)) ||
           (info->si_signo == SIGSEGV && (code == SEGV_BNDERR || code == SEGV_PKUERR));
}

/*
 * Signal 65 does not exist, so nothing is sent. The strace that knows the 32-bit layout is too old
 * for the higher codes.
 */
static void every_siginfo(void)
{
    const int signals[] = {SIGILL,  SIGTRAP, SIGBUS, SIGFPE, SIGSEGV,
                           SIGCHLD, SIGIO,   SIGSYS, SIGHUP};
    siginfo_t *info = NEW_AT_PAGE_END(siginfo_t);

    CALL(rt_sigqueueinfo, getpid(), 65, info);
    CALL(rt_sigqueueinfo, getpid(), 65, BAD_ADDRESS);
    for (size_t i = 3; i < sizeof(*info) / sizeof(int); i++)
        ((int *)info)[i] = (int)i + 1000;
    for (size_t i = 0; i < sizeof(signals) / sizeof(*signals); i++) {
        info->si_signo = signals[i];
        for (info->si_code = i ? 1 : -8; info->si_code < BY_BITS(16, 3); info->si_code++) {
            CALL(rt_sigqueueinfo, getpid(), 65, info);
            if (needs_new_library(info))
                STRACE_DIFFERS("the newest strace is built with a C library that lacks this");
        }
    }
    *info = (siginfo_t){.si_signo = SIGSYS, .si_errno = EPERM, .si_code = 1};
    info->si_syscall = 39;
    info->si_arch = AUDIT_ARCH_X86_64;
    CALL(rt_tgsigqueueinfo, getpid(), gettid(), 65, info);
    info->si_errno = 9999;
    info->si_arch = AUDIT_ARCH_I386;
    CALL(rt_tgsigqueueinfo, getpid(), gettid(), 65, info);
    *info = (siginfo_t){.si_signo = SIGHUP, .si_code = SI_KERNEL};
    CALL(pidfd_send_signal, -1, 0, info, -1);
    info->si_code = SI_QUEUE;
    CALL(pidfd_send_signal, -10000, 65, info, 1);
}

static void do_nothing(int signal)
{
    (void)signal;
}

static void delivery(void)
{
    uint64_t held = BIT(SIGHUP) | BIT(40), all_but_one = ~BIT(SIGUSR2);

    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    CALL(tkill, gettid(), SIGUSR2);
    CALL(rt_sigsuspend, &all_but_one, 9);
    CALL(rt_sigsuspend, &all_but_one, 8);
    EXPECT("rt_sigsuspend(unewset: ~[USR2], sigsetsize: 8) = <*>");
#ifdef SYS_sigsuspend
    CALL(tkill, gettid(), SIGUSR2);
    CALL(sigsuspend, 0, 0, BIT(SIGINT));
#endif
    CALL(rt_sigprocmask, SIG_SETMASK, &held, NULL, 8);
    CALL(kill, getpid(), SIGUSR2);
    EXPECT("--- SIGUSR2 (code: USER, pid: %d, uid: %d) ---", getpid(), getuid());
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_SIGINFO}, NULL);
    CALL(tgkill, getpid(), gettid(), SIGUSR2);
    EXPECT("--- SIGUSR2 (code: TKILL, pid: %d, uid: %d) ---", getpid(), getuid());
    EXPECT("rt_sigreturn(frame: {mask: [HUP, RT_8]}) = 0");
    sigqueue(getpid(), SIGUSR2, (union sigval){.sival_ptr = (void *)42});
    EXPECT("--- SIGUSR2 (code: QUEUE, pid: %d, uid: %d, int: 42, ptr: 0x2a) ---", getpid(),
           getuid());
}

int main(void)
{
    begin_calls();
    handlers();
    masks();
    every_siginfo();
    delivery();
    return end_calls();
}
