/* prctl, arch_prctl, segments and ptrace. */
#include <elf.h>
#include <linux/capability.h>
#include <linux/ptrace.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "harness.h"

#if defined(__x86_64__) || defined(__i386__)
#include <asm/ldt.h>
#include <asm/prctl.h>
#endif

enum {
    NOBODY = 0x7fffffff, /* above the highest pid */
    FIRST_OF_RISCV = 69,
    LAST_OF_POWERPC = 73,
    OPTIONS = 84,
};

static void settings(void)
{
    long value[2] = {0};

    CALL(prctl, PR_SET_NAME, "a name that is too long");
    CALL(prctl, PR_SET_NAME, "worker");
    EXPECT("prctl(option: SET_NAME, arg2: \"worker\")");
    CALL(prctl, PR_GET_NAME, value);
    CALL(prctl, PR_SET_PDEATHSIG, SIGKILL);
    CALL(prctl, PR_GET_PDEATHSIG, value);
    EXPECT("prctl(option: GET_PDEATHSIG, arg2: KILL)");
    CALL(prctl, PR_CAPBSET_READ, CAP_SYS_ADMIN);
    EXPECT("prctl(option: CAPBSET_READ, arg2: SYS_ADMIN)");
    CALL(prctl, PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, CAP_KILL);
    CALL(prctl, PR_SET_KEEPCAPS, 1);
    CALL(prctl, PR_MCE_KILL, PR_MCE_KILL_SET, PR_MCE_KILL_EARLY);
    CALL(prctl, PR_SET_VMA, PR_SET_VMA_ANON_NAME, at_page_end(4096), 4096, "arena");
    CALL(prctl, PR_SET_PTRACER, NOBODY);
    CALL(prctl, PR_GET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS);
    CALL(prctl, PR_SCHED_CORE, PR_SCHED_CORE_GET, 0, 0, value);
    CALL(prctl, PR_SET_TAGGED_ADDR_CTRL, PR_MTE_TCF_SYNC | 0x18, 1);

    const int getters[] = {PR_GET_DUMPABLE, PR_GET_SECUREBITS,  PR_MCE_KILL_GET,
                           PR_GET_SECCOMP,  PR_GET_THP_DISABLE, 66 /* PR_GET_MDWE */};

    for (size_t i = 0; i < sizeof(getters) / sizeof(*getters); i++)
        CALL(prctl, getters[i]);
    CALL(prctl, PR_GET_TSC, value);
    CALL(prctl, PR_GET_CHILD_SUBREAPER, value);
    CALL(prctl, PR_GET_TID_ADDRESS, value);

    /* No option takes these values for more than a setting of this process. */
    for (int option = 0; option < OPTIONS; option++)
        if (option < FIRST_OF_RISCV || option > LAST_OF_POWERPC)
            CALL(prctl, option, -1, -1, -1, -1);
}

static void processor(void)
{
#ifdef SYS_arch_prctl
    struct user_desc segment = {.entry_number = -1, .limit = 0xfff, .seg_32bit = 1, .useable = 1};
    uint64_t value;

    CALL(arch_prctl, ARCH_GET_FS, &value);
    CALL(arch_prctl, ARCH_GET_GS, &value);
    CALL(arch_prctl, ARCH_GET_CPUID);
    EXPECT("arch_prctl(option: GET_CPUID)");
    CALL(arch_prctl, ARCH_GET_XCOMP_SUPP, &value);
    CALL(arch_prctl, ARCH_REQ_XCOMP_PERM, 2);
    CALL(arch_prctl, ARCH_REQ_XCOMP_PERM, 60);
    CALL(arch_prctl, 0x3001, &value);
    CALL(modify_ldt, 1, &segment, sizeof(segment));
    CALL(modify_ldt, 1, &segment, 15);
    CALL(get_thread_area, &segment);
    CALL(set_thread_area, &segment);
    CALL(get_thread_area, &segment);
    CALL(get_thread_area, BAD_ADDRESS);
#endif
}

static void requests_to_nobody(void)
{
    uint64_t data[128];
    struct iovec vector = {data, 16};

    for (size_t i = 0; i < sizeof(data) / sizeof(*data); i++)
        data[i] = i + 1;
    for (int request = PTRACE_PEEKTEXT; request < 36; request++)
        CALL(ptrace, request, NOBODY, 2000, 3);
    for (int request = PTRACE_SETOPTIONS; request < 0x4214; request++)
        CALL(ptrace, request, NOBODY, 2, 3);
    CALL(ptrace, PTRACE_SEIZE, NOBODY, 0, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
    EXPECT("ptrace(request: SEIZE, pid: %d, data: TRACEEXEC|EXITKILL)", NOBODY);
#ifdef __x86_64__
    for (size_t word = 0; word <= offsetof(struct user_regs_struct, ss) / sizeof(long); word++)
        CALL(ptrace, PTRACE_POKEUSR, NOBODY, word * sizeof(long), 0);
#endif
#ifdef PTRACE_SETREGS
    CALL(ptrace, PTRACE_POKEUSR, NOBODY, offsetof(struct user, u_debugreg[7]), 1);
    if (BITS == 32)
        STRACE_DIFFERS("strace takes the offset for one in the 64-bit struct");
    EXPECT("ptrace(request: POKEUSER, pid: %d, addr: dr7, data: 0x1)", NOBODY);
#endif
    CALL(ptrace, PTRACE_SETSIGMASK, NOBODY, 8, data);
    CALL(ptrace, PTRACE_PEEKSIGINFO, NOBODY, data, data);
    CALL(ptrace, PTRACE_SETREGSET, NOBODY, NT_PRSTATUS, &vector);
    CALL(ptrace, PTRACE_SETREGSET, NOBODY, NT_AUXV, &vector);
    CALL(ptrace, PTRACE_GETREGSET, NOBODY, NT_PRSTATUS, &vector);
#ifdef PTRACE_SETREGS
    CALL(ptrace, PTRACE_SETREGS, NOBODY, 0, data);
    CALL(ptrace, PTRACE_SETFPREGS, NOBODY, 0, data);
#endif
}

int main(void)
{
    begin_calls();
    processor();
    requests_to_nobody();
    settings();
    return end_calls();
}
