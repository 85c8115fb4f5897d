#include "source/ptrace/seccomp.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "selection/selection.h"
#include "source/ptrace/registers.h"

struct seccomp_program {
    struct sock_filter steps[BPF_MAXINSNS];
    uint16_t count;
};

static void emit(struct seccomp_program *program, uint16_t code, uint32_t operand,
                 uint8_t skip_if_true)
{
    program->steps[program->count++] = (struct sock_filter){code, skip_if_true, 0, operand};
}

/* The making of a ring stops too, so that weft can say that its requests are not shown. */
static bool stops(const struct selection *selection, enum abi abi, int32_t number)
{
    const struct syscall *syscall = syscall_find(abi, number);

    return selection_syscall(selection, abi, number) ||
           (syscall_has_role(syscall, ROLE_OPENS) && syscall->uses_ring &&
            selection_concerns_requests(selection));
}

/* Two steps for each run of numbers that are treated alike. */
static void emit_abi(struct seccomp_program *program, const struct selection *selection,
                     enum abi abi)
{
    emit(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0);
    for (int32_t number = 0; number <= SYSCALL_NUMBERS; number++) {
        bool is_selected = stops(selection, abi, number);

        if (number < SYSCALL_NUMBERS) {
            if (is_selected == stops(selection, abi, number + 1))
                continue;
            emit(program, BPF_JMP | BPF_JGT | BPF_K, (uint32_t)number, 1);
        }
        emit(program, BPF_RET | BPF_K, is_selected ? SECCOMP_RET_TRACE : SECCOMP_RET_ALLOW, 0);
    }
}

static int load(struct seccomp_program *program)
{
    struct sock_fprog filter = {program->count, program->steps};

    /* Without the flag, some kernels also slow the task down with speculation barriers. */
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                        &filter);
}

int ptrace_seccomp_install(const void *selection)
{
    struct seccomp_program program = {.count = 0};

    emit(&program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0);
    for (enum abi abi = 0; abi <= ABI_OTHER; abi++) {
        if (!audit_arch_of_abi(abi))
            continue;
        emit(&program, BPF_JMP | BPF_JEQ | BPF_K, audit_arch_of_abi(abi), 1);
        emit(&program, BPF_JMP | BPF_JA, 0, 0);

        uint16_t start = program.count;

        emit_abi(&program, selection, abi);
        program.steps[start - 1].k = (uint32_t)(program.count - start);
    }
    emit(&program, BPF_RET | BPF_K, SECCOMP_RET_TRACE, 0);
    if (load(&program) == 0)
        return 0;
    /* An ordinary user must first give up gaining privileges by exec. */
    if (errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && load(&program) == 0)
        return 0;
    return -errno;
}
