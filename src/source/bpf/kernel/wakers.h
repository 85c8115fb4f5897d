/*
 * Who is at work on this CPU. An interrupt borrows whichever task it lands on, so the current task
 * is the waker only outside of interrupts, or in a network softirq that it raised itself.
 */
#pragma once

#include "fields.h"
#include "record/note.h"
#include "scope.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct irqaction {
    const char *name;
};

struct pcpu_hot {
    int preempt_count;
};
#pragma clang attribute pop

enum {
    TIMER_SOFTIRQ = 1,
    NET_TX_SOFTIRQ,
    NET_RX_SOFTIRQ,
    HRTIMER_SOFTIRQ = 8,
    SOFTIRQS = 16,
};

/* Bits of the preempt count. Newer kernels have moved the hard interrupts' up by a byte. */
#define SERVING_SOFTIRQ 0x100
#define OLD_HARDIRQ_BITS 0x00ff0000
#define NEW_HARDIRQ_BITS 0x7f000000

/* An enum waker_kind; or else the address of a task, or of a device's struct irqaction plus 1. */
typedef uint64_t cause_t;

struct cpu_work {
    uint64_t count_address;
    cause_t hardirq, softirq;
    cause_t raised[SOFTIRQS];
    uint32_t vector; /* of the latest softirq */
    bool has_new_bits;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct cpu_work);
} cpu_works SEC(".maps");

INLINE struct cpu_work *this_cpu_work(void)
{
    return bpf_map_lookup_elem(&cpu_works, &(uint32_t){0});
}

/*
 * On x86 it is a per-CPU variable. A program can name one only if kallsyms lists data, so it is
 * found by its distance from the CPU's run queue.
 */
INLINE uint32_t preempt_count(struct cpu_work *work)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    uint32_t softirqs = /* PREEMPT_RT keeps these apart */
        bpf_core_field_exists(task->softirq_disable_cnt) ? (uint32_t)task->softirq_disable_cnt : 0;

    if (bpf_core_field_exists(task->thread_info.preempt.count))
        return task->thread_info.preempt.count | softirqs;
    if (!work->count_address)
        work->count_address =
            (uint64_t)BPF_CORE_READ(task, se.cfs_rq, rq) + (uint64_t)settings.count_from_queue +
            (bpf_core_type_exists(struct pcpu_hot) ? OFFSET_OF(struct pcpu_hot, preempt_count) : 0);
    return (uint32_t)read_word(work->count_address) | softirqs;
}

/* The first timer interrupt shows which bits this kernel uses. */
INLINE bool in_hardirq(struct cpu_work *work, uint32_t count)
{
    if (count & NEW_HARDIRQ_BITS)
        return work->has_new_bits = true;
    return !work->has_new_bits && count & OLD_HARDIRQ_BITS;
}

INLINE cause_t current_cause(struct cpu_work *work)
{
    uint32_t count = preempt_count(work);

    if (in_hardirq(work, count))
        return work->hardirq ?: WAKER_INTERRUPT;
    if (count & SERVING_SOFTIRQ)
        return work->softirq ?: WAKER_SOFTIRQ;
    /* The idle task does the work of interrupts that found it polling. */
    return bpf_get_current_task_btf()->pid ? bpf_get_current_task() : WAKER_INTERRUPT;
}

INLINE bool is_task_cause(cause_t cause)
{
    return cause >= WAKER_KINDS && !(cause & 1);
}

INLINE void describe_current_task(struct waker *waker)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct task_state *state = bpf_task_storage_get(&states, task, NULL, 0);
    uint64_t id = (uint64_t)BPF_CORE_READ(task, thread_pid);

    waker->tid = visible_id(id);
    waker->pid = visible_id((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid));
    if (!id && state) { /* it has exited, and given up its ids */
        waker->tid = state->tid;
        waker->pid = state->pid;
    }
    waker->kind = waker->tid || !id          ? WAKER_TASK
                  : task->flags & PF_KTHREAD ? WAKER_KERNEL_THREAD
                                             : WAKER_HIDDEN_TASK;
    if (waker->tid)
        bpf_probe_read_kernel_str(waker->name, COMM_SIZE, task->comm);
}

VERIFIED_ONCE int describe_waker(struct waker *waker)
{
    struct cpu_work *work = this_cpu_work();

    if (!waker || !work)
        return 0;

    cause_t cause = current_cause(work);

    *waker = (struct waker){.kind = (uint8_t)cause, .softirq = (uint8_t)work->vector};
    if (cause == bpf_get_current_task()) {
        describe_current_task(waker);
    } else if (is_task_cause(cause)) {
        waker->kind = WAKER_SOFTIRQ; /* it was put off, and may serve others' packets by now */
    } else if (cause >= WAKER_KINDS) {
        waker->kind = WAKER_DEVICE;
        bpf_probe_read_kernel_str(waker->name, sizeof(waker->name),
                                  BPF_CORE_READ((struct irqaction *)(cause - 1), name));
    }
    return 0;
}

SEC(HOOK_SECTION "irq_handler_entry")
int why_slow_irq(uint64_t *context)
{
    struct cpu_work *work = this_cpu_work();

    if (!work)
        return 0;
    work->hardirq = address_of((void *)context[1]) + 1;
    /* A device can add its packets to a softirq that is under way, without raising it. */
    if (work->vector == NET_RX_SOFTIRQ && work->softirq != work->hardirq)
        work->softirq = WAKER_SOFTIRQ;
    return 0;
}

INLINE int end_hardirq(void)
{
    struct cpu_work *work = this_cpu_work();

    if (work)
        work->hardirq = 0;
    return 0;
}

SEC(HOOK_SECTION "irq_handler_exit")
int why_slow_irq_end(__attribute__((unused)) void *context)
{
    return end_hardirq();
}

/* Returns whether it runs in the interrupt itself, and not in a softirq. */
INLINE bool begin_timer(void)
{
    struct cpu_work *work = this_cpu_work();

    if (!work || !in_hardirq(work, preempt_count(work)))
        return false;
    work->hardirq = WAKER_TIMER;
    return true;
}

SEC(HOOK_SECTION "hrtimer_expire_exit")
int why_slow_timer_end(__attribute__((unused)) void *context)
{
    return end_hardirq();
}

SEC(HOOK_SECTION "softirq_raise")
int why_slow_raise(uint64_t *context)
{
    struct cpu_work *work = this_cpu_work();
    uint64_t vector = context[0] % SOFTIRQS;

    if (!work)
        return 0;

    cause_t cause = current_cause(work), earlier = work->raised[vector];
    bool is_network = vector == NET_RX_SOFTIRQ || vector == NET_TX_SOFTIRQ;
    /* Any tick, or any task, may happen to raise the other kinds. */
    bool is_incidental = !is_network && (cause == WAKER_TIMER || is_task_cause(cause));

    work->raised[vector] =
        is_incidental || cause == WAKER_INTERRUPT || (earlier && earlier != cause) ? WAKER_SOFTIRQ
                                                                                   : cause;
    return 0;
}

SEC(HOOK_SECTION "softirq_entry")
int why_slow_softirq(uint64_t *context)
{
    struct cpu_work *work = this_cpu_work();
    uint64_t vector = context[0] % SOFTIRQS;

    if (!work)
        return 0;
    work->vector = (uint32_t)vector;
    work->softirq =
        vector == TIMER_SOFTIRQ || vector == HRTIMER_SOFTIRQ ? WAKER_TIMER : work->raised[vector];
    work->raised[vector] = 0;
    return 0;
}
