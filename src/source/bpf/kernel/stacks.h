/* Captures what user space needs to unwind a call's stack. */
#pragma once

#include "goroutine.h"
#include "machine.h"
#include "plans.h"
#include "python.h"

#define MAX_PENDING_RETURNS 64 /* the kernel's own limit */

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

struct return_copy {
    struct chunk *chunk;
    const struct return_instance *next;
};

static long copy_return(__attribute__((unused)) uint32_t index, struct return_copy *copy)
{
    const struct return_instance *instance = copy->next;
    uint64_t length = copy->chunk->length;

    PIN(length);
    if (!instance || length >= MAX_PENDING_RETURNS * sizeof(struct replaced_return))
        return 1;

    struct replaced_return *entry = (void *)((char *)(copy->chunk + 1) + length);

    bpf_core_read(&entry->stack_pointer, sizeof(uint64_t), &instance->stack);
    bpf_core_read(&entry->address, sizeof(uint64_t), &instance->orig_ret_vaddr);
    /* After a tail call, two probes share one return address. */
    if (!BPF_CORE_READ(instance, chained))
        copy->chunk->length += (uint32_t)sizeof(*entry);
    copy->next = BPF_CORE_READ(instance, next);
    return 0;
}

/* Anybody's return probes replace addresses on the stack, and only the kernel has the real ones. */
VERIFIED_ONCE int add_return_addresses(uint32_t slot)
{
    const struct task_struct *task = bpf_get_current_task_btf();

    if (!bpf_core_field_exists(task->utask) || !task->utask)
        return 0;

    struct scratch *scratch = scratch_at(slot);
    struct return_copy copy = {scratch ? begin_chunk(scratch, CHUNK_RETURN_ADDRESSES, 0) : NULL,
                               BPF_CORE_READ(task, utask, return_instances)};

    if (!copy.chunk || !copy.next)
        return 0;
    bpf_loop(MAX_PENDING_RETURNS, copy_return, &copy, 0);
    end_chunk(scratch, copy.chunk, copy.chunk->length);
    return 0;
}

VERIFIED_ONCE int add_python_frames(uint32_t slot, uint32_t depth)
{
    struct python_walk *walk = begin_python_walk();
    struct scratch *scratch = walk ? scratch_at(slot) : NULL;
    uint64_t used = scratch ? scratch->used : 0;

    PIN(used);
    if (!scratch || used > settings.record_limit - sizeof(struct python_chunk))
        return 0;
    scratch->used += fill_python_chunk(walk, (void *)((char *)record_of(scratch) + used), depth);
    return 0;
}

/* It takes the room that Python's frames have left. */
VERIFIED_ONCE int add_goroutine_stack(uint32_t slot)
{
    const struct go_thread *thread = find_left_goroutine();
    struct scratch *scratch = thread ? scratch_at(slot) : NULL;
    uint64_t used = scratch ? scratch->used : 0;

    PIN(used);
    if (!scratch || used > settings.record_limit - sizeof(struct goroutine_chunk))
        return 0;
    scratch->used += fill_goroutine_chunk(thread, (void *)((char *)record_of(scratch) + used));
    return 0;
}

/* What the native stack lacks. */
INLINE void complete_stack(uint32_t slot, uint32_t depth, bool unwinds)
{
    add_return_addresses(slot);
    add_python_frames(slot, depth);
    if (unwinds)
        add_goroutine_stack(slot);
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
    complete_stack(slot, rule->stack_depth, rule->flags & RULE_UNWINDS);
}
