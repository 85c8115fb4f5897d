/*
 * Keeps a stack of each task's probed calls. A return pairs only with the entry that has its
 * function and its stack pointer, so a call that is left by a jump takes no other's result.
 */
#pragma once

#include "fetch.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct xol_area___probed {
    unsigned long vaddr;
};

struct uprobes_state___probed {
    struct xol_area___probed *xol_area;
};

struct mm_struct___probed {
    struct uprobes_state___probed uprobes_state;
};

struct task_struct___probed {
    void *stack;
    struct mm_struct___probed *mm;
    uint64_t self_exec_id;
    char comm[16];
};
#pragma clang attribute pop

enum {
    LEAST_KERNEL_STACK = 16 << 10,
    IDLE_THREAD = 1 << 30, /* with the CPU, since the idle tasks share one id */
};

struct call_frame {
    uint64_t sp, ip, time, callee_time;
    uint64_t kept[KEPT_WORDS];
    uint32_t plan;
    uint16_t exec_id;
    bool is_user, in_interrupt;
};

struct call_stack {
    uint64_t key; /* of its outermost call */
    uint32_t depth;
    bool is_busy; /* what the programs themselves call, or what interrupts them, is left out */
    struct call_frame frames[MAX_CALL_DEPTH];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct call_stack);
} call_stacks SEC(".maps");

INLINE struct call_frame *frame_at(struct call_stack *stack, uint32_t depth)
{
    /* The compiler would drop a bound that it can work out and an older verifier cannot. */
    asm volatile("" : "+r"(depth));
    return &stack->frames[depth % MAX_CALL_DEPTH];
}

/* Interrupts, hard and soft, have stacks of their own. */
INLINE bool is_on_other_stack(struct task_struct *task, uint64_t sp)
{
    return sp < (uint64_t)BPF_CORE_READ((struct task_struct___probed *)task, stack) ||
           sp > (uint64_t)bpf_task_pt_regs(task);
}

/* In a 32-bit program, only the low half is the address. */
INLINE uint64_t user_return_address(const uint64_t *words)
{
    uint64_t address = 0;

#ifdef __TARGET_ARCH_arm64
    address = words[WORD_LINK];
#else
    bpf_probe_read_user(&address, sizeof(address), (void *)words[WORD_SP]);
#endif
    return address;
}

/* After a tail call from a probed user function, the return address is the kernel's trampoline. */
INLINE bool is_user_tail_call(struct task_struct___probed *task, const uint64_t *words)
{
    return bpf_core_type_exists(struct xol_area___probed) &&
           (uint32_t)user_return_address(words) ==
               (uint32_t)BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
}

/* Whether the call at `depth` cannot be among the callers of `now`. */
VERIFIED_ONCE int is_over(struct call_stack *stack, uint32_t depth, struct call_frame *now,
                          int may_be_tail_call)
{
    if (!stack || !now)
        return false;

    const struct call_frame *frame = frame_at(stack, depth);

    if (frame->is_user)
        return frame->exec_id != now->exec_id ||
               (now->is_user && frame->sp + !!may_be_tail_call <= now->sp);
    if (now->is_user || frame->in_interrupt != now->in_interrupt)
        return now->is_user || frame->in_interrupt;
    return now->sp - frame->sp < LEAST_KERNEL_STACK &&
           (now->sp != frame->sp || now->plan == frame->plan);
}

VERIFIED_ONCE int count_callers(struct call_stack *stack, struct call_frame *now,
                                int may_be_tail_call)
{
    if (!stack)
        return 0;
    for (int i = 0; i < MAX_CALL_DEPTH && stack->depth &&
                    is_over(stack, stack->depth - 1, now, may_be_tail_call);
         i++)
        if (!frame_at(stack, --stack->depth)->is_user)
            __sync_fetch_and_add(&counts.unreturned, 1);
    return (int)stack->depth;
}

/* A loop whose head is a function's first instruction hits its probe again, and is no call. */
INLINE bool is_loop(struct call_stack *stack, struct task_struct *task,
                    struct probe_scratch *scratch)
{
    const struct call_frame *frame = frame_at(stack, stack->depth - 1);

    return scratch->is_user && stack->depth && frame->plan == scratch->hit.plan &&
           frame->sp == scratch->words[WORD_SP] && is_user_tail_call((void *)task, scratch->words);
}

/* Returns the new frame, which the caller completes; or NULL if the stack is full. */
INLINE struct call_frame *enter_call(struct call_stack *stack, struct task_struct *task,
                                     struct probe_scratch *scratch)
{
    struct task_struct___probed *own = (void *)task;
    struct probe_hit *hit = &scratch->hit;
    struct call_frame now = {.sp = scratch->words[WORD_SP],
                             .ip = scratch->words[WORD_PLACE],
                             .time = hit->time,
                             .plan = hit->plan,
                             .exec_id = (uint16_t)BPF_CORE_READ(own, self_exec_id),
                             .is_user = scratch->is_user,
                             .in_interrupt = hit->flags};
    bool may_be_tail_call =
        now.is_user && stack->depth && frame_at(stack, stack->depth - 1)->sp <= now.sp;
    uint32_t depth = (uint32_t)count_callers(
        stack, &now, may_be_tail_call && is_user_tail_call(own, scratch->words));

    if (!stack->key) {
        uint64_t thread =
            (uint32_t)bpf_get_current_pid_tgid() ?: IDLE_THREAD | bpf_get_smp_processor_id();

        stack->key = UINT64_C(0x46) << 56 | thread << CALL_DEPTH_BITS;
    }
    if (scope.tells_returns && now.is_user) {
        hit->stack_pointer = now.sp;
        hit->return_address = user_return_address(scratch->words);
    }
    hit->key = stack->key + depth;
    hit->other_time = depth ? frame_at(stack, depth - 1)->time : 0;
    if (depth >= MAX_CALL_DEPTH) {
        __sync_fetch_and_add(&counts.too_deep, 1);
        return NULL;
    }
    stack->depth = depth + 1;
    *frame_at(stack, depth) = now;
    return frame_at(stack, depth);
}

/* The depth of the innermost call of a function with this stack pointer, or with any for 0; or -1.
 */
VERIFIED_ONCE int find_call(struct call_stack *stack, uint32_t plan, uint64_t sp)
{
    for (uint32_t i = 1; stack && i <= MAX_CALL_DEPTH && i <= stack->depth; i++) {
        const struct call_frame *frame = frame_at(stack, stack->depth - i);

        if (frame->plan == plan && (!sp || frame->sp == sp))
            return (int)(stack->depth - i);
    }
    return -1;
}

/* Returns the frame, which stays valid until the next entry; or NULL if the entry was not seen. */
INLINE struct call_frame *leave_call(struct call_stack *stack, struct probe_plan *plan,
                                     struct probe_scratch *scratch)
{
    struct probe_hit *hit = &scratch->hit;
    int depth = find_call(stack, hit->plan, scratch->words[WORD_SP] - plan->popped);

    /* An i386 function that returns a struct also pops the pointer to it. */
    if (depth < 0 && plan->popped == sizeof(uint32_t))
        depth = find_call(stack, hit->plan, scratch->words[WORD_SP] - 2 * sizeof(uint32_t));
    /* Where kprobe_multi rests on the graph tracer, it gives no true stack pointer. It drops no
     * return there, either. */
    if (depth >= 0 && !plan->returns_exactly)
        plan->returns_exactly = true;
    if (!plan->returns_exactly && !scratch->is_user && stack->depth < MAX_CALL_DEPTH)
        depth = find_call(stack, hit->plan, 0);
    if (depth < 0)
        return NULL;

    struct call_frame *frame = frame_at(stack, (uint32_t)depth);

    if (!scratch->is_user && stack->depth > (uint32_t)depth + 1)
        __sync_fetch_and_add(&counts.unreturned, stack->depth - (uint32_t)depth - 1);
    stack->depth = (uint32_t)depth;
    if (depth)
        frame_at(stack, stack->depth - 1)->callee_time += hit->time - frame->time;
    hit->flags = frame->in_interrupt ? HIT_IN_INTERRUPT : 0;
    hit->key = stack->key + stack->depth;
    hit->other_time = frame->time;
    scratch->words[WORD_PLACE] = frame->ip;
    scratch->fields.callee_time = frame->callee_time;
    __builtin_memcpy(&scratch->words[WORD_KEPT], frame->kept, sizeof(frame->kept));
    return frame;
}
