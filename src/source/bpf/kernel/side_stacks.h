/*
 * Sends a RECORD_SIDE_STACK. This happens in interrupts and under the scheduler's locks, where a
 * syscall program may hold the scratch, so each is made in the ring itself.
 */
#pragma once

#include "goroutine.h"
#include "plans.h"
#include "python.h"
#include "record/note.h"

enum {
    SIDE_FRAMES = 64,
    SIDE_PAGES = 9,
};

struct side_head {
    struct record_side_stack record;
    struct chunk depth, first;
};

struct kernel_side_stack {
    struct side_head head;
    uint64_t addresses[SIDE_FRAMES];
};

struct user_side_stack {
    struct side_head head;
    struct user_registers registers;
    struct chunk copy;
    char pages[SIDE_PAGES][PAGE_SIZE];
};

/* It leaves half of the ring to the calls. Test the result once: 6.1 forgets that it is not NULL.
 */
INLINE void *reserve_side_stack(uint64_t size)
{
    void *ring = ring_of(bpf_get_smp_processor_id());

    if (bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >= settings.enter_level / 2)
        return NULL;
    return bpf_ringbuf_reserve(ring, size, 0);
}

INLINE void begin_side_stack(struct side_head *head, const struct task_state *subject,
                             enum side_stack role, uint64_t stamp, uint32_t depth)
{
    head->record = (struct record_side_stack){
        {.type = RECORD_SIDE_STACK, .flags = (uint16_t)role, .time = record_time()},
        stamp,
        subject->pid,
        subject->tid};
    head->depth = (struct chunk){.kind = CHUNK_STACK_DEPTH, .address = depth};
}

INLINE void end_kernel_side_stack(struct kernel_side_stack *stack, long result)
{
    uint32_t length = result > 0 ? (uint32_t)result : 0;

    stack->head.first = (struct chunk){.kind = CHUNK_KERNEL_CALLCHAIN,
                                       .status = length == sizeof(stack->addresses),
                                       .length = length};
    stack->head.record.header.size = (uint32_t)sizeof(stack->head) + length;
    bpf_ringbuf_submit(stack, BPF_RB_NO_WAKEUP);
}

VERIFIED_ONCE int fill_user_side_stack(struct user_side_stack *stack)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
    uint64_t start = regs->sp / PAGE_SIZE * PAGE_SIZE;

    if (!stack)
        return 0;
    stack->head.first =
        (struct chunk){.kind = CHUNK_USER_REGISTERS, .length = sizeof(stack->registers)};
    stack->registers =
        (struct user_registers){.abi = abi_of(runs_compat_code(task, regs)), .ip = user_ip(regs)};
    read_registers(regs, runs_compat_code(task, regs), &stack->registers);
    stack->copy = (struct chunk){.kind = CHUNK_USER_STACK, .status = CHUNK_CUT, .address = start};
    for (uint32_t i = 0; i < SIDE_PAGES; i++)
        if (bpf_probe_read_user(stack->pages[i], PAGE_SIZE, (char *)start + i * PAGE_SIZE) == 0)
            stack->copy.length = (i + 1) * PAGE_SIZE;
    stack->head.record.header.size = offsetof(struct user_side_stack, pages) + stack->copy.length;
    return 0;
}

/* With `walk` or `goroutine`, the stack has room for a struct python_chunk after it. */
INLINE void end_user_side_stack(struct user_side_stack *stack, const struct task_state *own,
                                struct python_walk *walk, const struct go_thread *goroutine,
                                uint32_t depth)
{
    struct record *header = &stack->head.record.header;

    header->pid = own->pid;
    header->tid = own->tid;
    fill_user_side_stack(stack);

    uint64_t used = header->size;

    PIN(used);
    if (walk && used <= sizeof(*stack))
        header->size += fill_python_chunk(walk, (void *)((char *)stack + used), depth);
    else if (goroutine && used <= sizeof(*stack))
        header->size += fill_goroutine_chunk(goroutine, (void *)((char *)stack + used));
    bpf_ringbuf_submit(stack, BPF_RB_NO_WAKEUP);
}

/* Of the current task, whose state is `own`. */
VERIFIED_ONCE int send_user_side_stack(const struct task_state *own,
                                       const struct task_state *subject, enum side_stack role,
                                       uint64_t stamp, uint32_t depth)
{
    const struct task_struct *task = bpf_get_current_task_btf();

    if (!own || !subject || !task->mm)
        return 0;

    struct python_walk *walk = begin_python_walk();
    const struct go_thread *goroutine = walk ? NULL : find_left_goroutine();
    struct user_side_stack *stack =
        walk || goroutine ? reserve_side_stack(sizeof(*stack) + sizeof(struct python_chunk))
                          : reserve_side_stack(sizeof(*stack));

    if (!stack)
        return 0;
    begin_side_stack(&stack->head, subject, role, stamp, depth);
    end_user_side_stack(stack, own, walk, goroutine, depth);
    return 0;
}
