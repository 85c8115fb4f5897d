/* What differs between architectures. */
#pragma once

#include "record/frames.h"
#include "record/record.h"
#include "types.h"

#ifdef __TARGET_ARCH_x86

#define ABI_OF_KERNEL ABI_X86_64
#define ABI_OF_COMPAT ABI_I386
#define TS_COMPAT 2
#define USER32_CS 0x23
#define THREAD_DATA_BELOW 1024 /* the thread pointer: TLS, and above it struct pthread */

/* Asked for each call, since a 64-bit process can make a 32-bit one. */
INLINE uint32_t is_compat_call(const struct task_struct *task)
{
    return (task->thread_info.status & TS_COMPAT) != 0;
}

/* Also right outside a syscall. Later kernels have split the word of the code segment. */
INLINE uint32_t runs_compat_code(__attribute__((unused)) const struct task_struct *task,
                                 const struct pt_regs *regs)
{
    uint16_t segment = 0;

    bpf_probe_read_kernel(&segment, sizeof(segment),
                          (const char *)regs + OFFSET_OF(struct pt_regs, ip) + sizeof(uint64_t));
    return segment == USER32_CS;
}

INLINE int32_t number_at_exit(const struct pt_regs *regs)
{
    return (int32_t)regs->orig_ax;
}

INLINE uint64_t result_register(const struct pt_regs *regs)
{
    return regs->ax;
}

INLINE void read_arguments(const struct pt_regs *regs, bool compat, uint64_t *args)
{
    uint64_t di = regs->di, si = regs->si, dx = regs->dx;

    args[0] = di;
    args[1] = si;
    args[2] = dx;
    args[3] = regs->r10;
    args[4] = regs->r8;
    args[5] = regs->r9;
    if (compat) {
        args[0] = (uint32_t)regs->bx;
        args[1] = (uint32_t)regs->cx;
        args[2] = (uint32_t)dx;
        args[3] = (uint32_t)si;
        args[4] = (uint32_t)di;
        args[5] = (uint32_t)regs->bp;
    }
}

INLINE uint64_t user_ip(const struct pt_regs *regs)
{
    return regs->ip;
}

INLINE uint64_t thread_pointer(const struct task_struct *task)
{
    return task->thread.fsbase;
}

INLINE void store_release(uint64_t *place, uint64_t value)
{
    __asm__ volatile("" ::: "memory");
    *(volatile uint64_t *)place = value;
}

/* By DWARF number. */
INLINE void read_registers(const struct pt_regs *regs, bool compat, struct user_registers *out)
{
    uint64_t ax = regs->ax, dx = regs->dx, cx = regs->cx, si = regs->si, di = regs->di;
    uint64_t bp = regs->bp, sp = regs->sp;

    out->known = compat ? 0xff : 0xffff;
    out->values[0] = ax;
    out->values[1] = compat ? cx : dx;
    out->values[2] = compat ? dx : cx;
    out->values[3] = regs->bx;
    out->values[4] = compat ? sp : si;
    out->values[5] = compat ? bp : di;
    out->values[6] = compat ? si : bp;
    out->values[7] = compat ? di : sp;
    out->values[8] = regs->r8;
    out->values[9] = regs->r9;
    out->values[10] = regs->r10;
    out->values[11] = regs->r11;
    out->values[12] = regs->r12;
    out->values[13] = regs->r13;
    out->values[14] = regs->r14;
    out->values[15] = regs->r15;
}

#else

#define ABI_OF_KERNEL ABI_AARCH64
#define ABI_OF_COMPAT ABI_OTHER
#define TIF_32BIT 22
#define THREAD_DATA_BELOW 2048 /* the thread pointer: struct pthread, and above it TLS */

INLINE uint32_t is_compat_call(const struct task_struct *task)
{
    return task->thread_info.flags >> TIF_32BIT & 1;
}

INLINE uint32_t runs_compat_code(const struct task_struct *task,
                                 __attribute__((unused)) const struct pt_regs *regs)
{
    return is_compat_call(task);
}

INLINE int32_t number_at_exit(const struct pt_regs *regs)
{
    return regs->syscallno;
}

INLINE uint64_t result_register(const struct pt_regs *regs)
{
    return regs->regs[0];
}

INLINE void read_arguments(const struct pt_regs *regs, bool compat, uint64_t *args)
{
    uint64_t mask = compat ? UINT32_MAX : UINT64_MAX;

    args[0] = regs->orig_x0 & mask;
    args[1] = regs->regs[1] & mask;
    args[2] = regs->regs[2] & mask;
    args[3] = regs->regs[3] & mask;
    args[4] = regs->regs[4] & mask;
    args[5] = regs->regs[5] & mask;
}

INLINE uint64_t user_ip(const struct pt_regs *regs)
{
    return regs->pc;
}

INLINE uint64_t thread_pointer(const struct task_struct *task)
{
    return task->thread.uw.tp_value;
}

INLINE void store_release(uint64_t *place, uint64_t value)
{
    __sync_lock_test_and_set(place, value);
}

INLINE void read_registers(const struct pt_regs *regs, bool compat, struct user_registers *out)
{
    out->known = compat ? 0 : UINT32_MAX;
    bpf_probe_read_kernel(out->values, 31 * sizeof(uint64_t), regs->regs);
    out->values[31] = regs->sp;
}

#endif

INLINE uint32_t abi_of(uint32_t compat)
{
    return ABI_OF_KERNEL + compat * (ABI_OF_COMPAT - ABI_OF_KERNEL);
}
