/* Captures what user space needs to unwind a call's stack. */
#pragma once

#include "machine.h"
#include "plans.h"

struct stack_copy {
    struct scratch *scratch;
    char *data;
    uint64_t start, length;
};

/* A page that was never touched, such as one inside a large buffer, reads as zeros. */
static long copy_stack_page(__attribute__((unused)) uint32_t index, struct stack_copy *copy)
{
    uint64_t done = copy->scratch->readable;
    uint64_t address = copy->start + done;
    uint64_t length = PAGE_SIZE - address % PAGE_SIZE;

    PIN(done);
    if (done >= copy->length || done > UINT16_MAX)
        return 1;
    bpf_probe_read_user(copy->data + done, (uint32_t)length, (const void *)address);
    copy->scratch->readable += length;
    return 0;
}

VERIFIED_ONCE int add_stack_copy(uint32_t slot, uint32_t most)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
    struct scratch *scratch = scratch_at(slot);
    struct chunk *chunk = scratch ? begin_chunk(scratch, CHUNK_USER_REGISTERS, 0) : NULL;

    if (!chunk)
        return 0;

    struct user_registers *registers = (struct user_registers *)(chunk + 1);
    bool compat = is_compat_call(task) || (settings.signal_depth && runs_compat_code(task, regs));

    __builtin_memset(registers, 0, sizeof(*registers));
    registers->abi = abi_of(compat);
    registers->ip = user_ip(regs);
    read_registers(regs, compat, registers);
    end_chunk(scratch, chunk, sizeof(*registers));
    chunk = begin_chunk(scratch, CHUNK_USER_STACK, regs->sp);
    if (!chunk)
        return 0;

    /* A thread's stack ends at its own data, and the first thread's at its arguments. */
    uint64_t to_arguments = task->mm->start_stack + 64 - regs->sp;
    uint64_t to_thread = thread_pointer(task) - regs->sp;
    uint64_t depth = to_arguments < to_thread ? to_arguments : to_thread;
    struct stack_copy copy = {scratch, (char *)(chunk + 1), regs->sp, depth < most ? depth : most};

    if (depth > 8 << 20)
        copy.length = readable_length(slot, copy.start, most);
    chunk->status = copy.length == most ? CHUNK_CUT : CHUNK_COMPLETE;
    scratch->readable = 0;
    bpf_loop(UINT16_MAX / PAGE_SIZE + 2, copy_stack_page, &copy, 0);
    end_chunk(scratch, chunk, copy.length);
    return 0;
}

INLINE void add_callchain(void *context, struct scratch *scratch, uint8_t kind, uint64_t depth)
{
    struct chunk *chunk = begin_chunk(scratch, kind, 0);
    uint64_t size = depth % 2048 * sizeof(uint64_t);

    if (!chunk)
        return;

    long result = bpf_get_stack(context, chunk + 1, (uint32_t)size,
                                kind == CHUNK_USER_CALLCHAIN ? BPF_F_USER_STACK : 0);
    uint64_t length = result > 0 ? (uint64_t)result : 0;

    /* The kernel does not say whether it stopped at a limit. */
    if (!length || length == size || length / sizeof(uint64_t) >= settings.max_callchain)
        chunk->status = CHUNK_CUT;
    end_chunk(scratch, chunk, length);
}

INLINE void add_stack(void *context, uint32_t slot, struct scratch *scratch,
                      const struct call_rule *rule)
{
    if (!settings.stacks || !rule->stack_depth)
        return;
    add_bare_chunk(scratch, CHUNK_STACK_DEPTH, rule->stack_depth);
    if (settings.kernel_stacks)
        add_callchain(context, scratch, CHUNK_KERNEL_CALLCHAIN, 32);
    if (rule->flags & RULE_UNWINDS)
        add_stack_copy(slot, rule->stack_copy);
    else
        add_callchain(context, scratch, CHUNK_USER_CALLCHAIN, rule->stack_depth);
}
