#include "source/ptrace/registers.h"

#include <elf.h>
#include <errno.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "abi/table.h"
#include "base/util.h"

static const uint32_t audit_arches[ABI_OTHER + 1] = {
#ifdef __x86_64__
    [ABI_X86_64] = AUDIT_ARCH_X86_64,
    [ABI_I386] = AUDIT_ARCH_I386,
#else
    [ABI_AARCH64] = AUDIT_ARCH_AARCH64,
    [ABI_OTHER] = AUDIT_ARCH_ARM,
#endif
};

enum abi abi_of_audit_arch(uint32_t arch)
{
    enum abi abi = 0;

    while (abi < ABI_OTHER && audit_arches[abi] != arch)
        abi++;
    return abi;
}

uint32_t audit_arch_of_abi(enum abi abi)
{
    return audit_arches[abi];
}

struct task_registers task_registers_from_proc(enum abi abi, const uint64_t *args,
                                               uint64_t stack_pointer, uint64_t ip)
{
    /* The DWARF numbers of the arguments, and then of the stack pointer. */
    static const uint8_t numbers[ABI_OTHER + 1][SYSCALL_ARGS + 1] = {
        [ABI_X86_64] = {5, 4, 1, 10, 8, 9, 7},
        [ABI_I386] = {3, 1, 2, 6, 7, 5, 4},
        [ABI_AARCH64] = {0, 1, 2, 3, 4, 5, 31},
    };
    struct task_registers registers = {{.abi = abi, .ip = ip}, .stack_pointer = stack_pointer};

    for (size_t i = args ? 0 : SYSCALL_ARGS; i <= SYSCALL_ARGS; i++) {
        registers.dwarf.values[numbers[abi][i]] = i < SYSCALL_ARGS ? args[i] : stack_pointer;
        registers.dwarf.known |= 1U << numbers[abi][i];
    }
    return registers;
}

/* The size of the set tells a 32-bit task from a 64-bit one. */
static size_t read_set(uint32_t tid, struct user_regs_struct *set)
{
    struct iovec vector = {set, sizeof(*set)};

    memset(set, 0, sizeof(*set));
    return ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &vector) == 0 ? vector.iov_len : 0;
}

#ifdef __x86_64__

static void take_32_bit_set(const void *set, struct task_registers *registers)
{
    enum {
        EBX,
        ECX,
        EDX,
        ESI,
        EDI,
        EBP,
        EAX,
        EIP = 12,
        ESP = 15,
        WORDS = 17
    };
    static const uint8_t dwarf_order[] = {EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, EIP};
    uint32_t words[WORDS];

    memcpy(words, set, sizeof(words));
    *registers = (struct task_registers){
        {ABI_I386, (1U << sizeof(dwarf_order)) - 1, words[EIP], {0}}, words[ESP], words[EBP], 4, 0};
    for (size_t i = 0; i < sizeof(dwarf_order); i++)
        registers->dwarf.values[i] = words[dwarf_order[i]];
}

bool task_registers_read(uint32_t tid, struct task_registers *registers)
{
    struct user_regs_struct set;
    size_t size = read_set(tid, &set);

    if (size == sizeof(set))
        *registers = (struct task_registers){
            {ABI_X86_64,
             (1U << 17) - 1,
             set.rip,
             {set.rax, set.rdx, set.rcx, set.rbx, set.rsi, set.rdi, set.rbp, set.rsp, set.r8,
              set.r9, set.r10, set.r11, set.r12, set.r13, set.r14, set.r15, set.rip}},
            set.rsp,
            set.rbp,
            8,
            set.fs_base};
    else if (size)
        take_32_bit_set(&set, registers);
    return size != 0;
}

static int32_t task_interrupted_call(uint32_t tid)
{
    struct user_regs_struct set;

    if (ptrace(PTRACE_GETREGS, tid, 0, &set) < 0 || (int32_t)set.rax != -EINTR)
        return -1;
    return (int32_t)set.orig_rax;
}

bool task_replace_call(uint32_t tid, int32_t number)
{
    return ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, orig_rax),
                  (long)number) == 0;
}

void task_set_result(uint32_t tid, int64_t result)
{
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), result);
}

static void task_restart_call(uint32_t tid)
{
    enum {
        ERESTARTNOHAND = 514
    };

    task_set_result(tid, -ERESTARTNOHAND);
}

#else

bool task_registers_read(uint32_t tid, struct task_registers *registers)
{
    struct user_regs_struct set;

    if (read_set(tid, &set) != sizeof(set))
        return false;
    *registers =
        (struct task_registers){{ABI_AARCH64, UINT32_MAX, set.pc, {0}}, set.sp, set.regs[29], 8, 0};
    ptrace(PTRACE_GETREGSET, tid, (long)NT_ARM_TLS,
           &(struct iovec){&registers->thread_pointer, sizeof(registers->thread_pointer)});
    memcpy(registers->dwarf.values, set.regs, sizeof(set.regs));
    registers->dwarf.values[31] = set.sp;
    return true;
}

bool task_replace_call(uint32_t tid, int32_t number)
{
    return ptrace(PTRACE_SETREGSET, tid, (long)NT_ARM_SYSTEM_CALL,
                  &(struct iovec){&number, sizeof(number)}) == 0;
}

/* The first register has 4 bytes in a 32-bit task. */
void task_set_result(uint32_t tid, int64_t result)
{
    struct user_regs_struct set;
    struct iovec vector = {&set, read_set(tid, &set)};

    memcpy(&set, &result, vector.iov_len == sizeof(set) ? 8 : 4);
    ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS, &vector);
}

/* Here the kernel has settled the restart, and forgotten the call, before the task stops. */
static int32_t task_interrupted_call(UNUSED uint32_t tid)
{
    return -1;
}

static void task_restart_call(UNUSED uint32_t tid)
{
}

#endif

void task_undo_interruption(uint32_t tid)
{
    int32_t number = task_interrupted_call(tid);
    struct __ptrace_syscall_info info;

    if (number >= 0 && ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), &info) > 0 &&
        syscall_has_role(syscall_find(abi_of_audit_arch(info.arch), number), ROLE_STOP_INTERRUPTS))
        task_restart_call(tid);
}
