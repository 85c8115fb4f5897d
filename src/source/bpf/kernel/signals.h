/* Signals, as a ptracer would see them. */
#pragma once

#include "abi/fatal_signal.h"
#include "machine.h"
#include "records.h"
#include "scope.h"
#include "stacks.h"

#define SIGKILL 9
#define SIGSTOP 19
#define SI_KERNEL 0x80
#define SEND_SIG_PRIV 1 /* in place of a siginfo; 0 is one from the current task */
#define TRACE_SIGNAL_IGNORED 1

struct signal_with_ip {
    struct record_signal signal;
    struct chunk ip;
};

#define SIGNAL_SIZE \
    (settings.wants.ip ? sizeof(struct signal_with_ip) : sizeof(struct record_signal))

/* `info` is a kernel address, or 0 for the siginfo that `state` holds. */
INLINE void fill_signal(struct signal_with_ip *record, struct task_state *state,
                        struct task_struct *task, uint64_t info, uint16_t flags)
{
    struct record *header = &record->signal.header;

    __builtin_memset(record, 0, sizeof(*record));
    fill_header(header, RECORD_SIGNAL, state, task, bpf_get_smp_processor_id());
    if (task != bpf_get_current_task_btf()) {
        header->uid = UID_UNKNOWN;
        header->cgroup = 0;
    }
    header->size = SIGNAL_SIZE;
    header->flags = flags;
    header->time = record_time();
    record->ip.kind = CHUNK_IP;
    record->ip.address = user_ip((const struct pt_regs *)bpf_task_pt_regs(task));
    bpf_probe_read_kernel(record->signal.info, KERNEL_SIGINFO_SIZE,
                          info ? (const void *)info : state->held_info);
    record->signal.signal = *(const int32_t *)record->signal.info;
    record->signal.abi = ABI_OF_KERNEL;
}

INLINE void send_signal(struct task_state *state, struct task_struct *task, uint64_t info,
                        uint16_t flags)
{
    struct signal_with_ip record;

    fill_signal(&record, state, task, info, flags);
    if (!send_bytes(&record, SIGNAL_SIZE, bpf_get_smp_processor_id(), MAY_DROP))
        count_loss();
}

/* These two are apart, since the verifier adds up the stacks of functions that call each other. */
VERIFIED_ONCE int send_bare_signal(struct task_state *state, uint64_t info, uint16_t flags)
{
    if (state)
        send_signal(state, bpf_get_current_task_btf(), info, flags);
    return 0;
}

/* False if it was not sent. */
VERIFIED_ONCE int send_signal_with_stack(struct task_state *state, uint64_t info, uint16_t flags)
{
    uint32_t slot = bpf_get_smp_processor_id() * SCRATCH_SLOTS;
    /* A syscall's program that was preempted may be using the scratch without holding it. */
    bool is_safe = !settings.is_preemptible || settings.uses_events || settings.runs_overlap;
    struct scratch *scratch = state && is_safe ? take_scratch(slot) : NULL;

    if (!scratch)
        return false;
    fill_signal(record_of(scratch), state, bpf_get_current_task_btf(), info, flags);
    scratch->used = SIGNAL_SIZE;
    scratch->chunk_phase = PHASE_ENTRY;
    add_bare_chunk(scratch, CHUNK_STACK_DEPTH, settings.signal_depth);
    add_stack_copy(slot, UINT16_MAX - 7);
    complete_stack(slot, settings.signal_depth, true);

    bool is_sent = send_scratch(scratch, slot, MAY_DROP);

    release_scratch(scratch);
    return is_sent;
}

INLINE void send_own_signal(struct task_state *state, uint64_t info, uint16_t flags, bool is_fatal)
{
    if (!settings.signal_depth || (settings.only_fatal_signals && !is_fatal) ||
        !send_signal_with_stack(state, info, flags))
        send_bare_signal(state, info, flags);
}

INLINE void send_held_signal(struct task_state *state)
{
    if (settings.wants.ignored_signals && state->held_signal) {
        send_own_signal(state, 0, 0, false);
        state->held_signal = 0;
    }
}

INLINE uint64_t find_queued(uint64_t head, int signal)
{
    uint64_t entry = head;

    for (int i = 0; i < 8; i++) {
        entry = (uint64_t)BPF_CORE_READ((struct list_head *)entry, next);
        if (entry == head)
            break;

        const struct sigqueue *queued = (const void *)(entry - OFFSET_OF(struct sigqueue, list));

        if (BPF_CORE_READ(queued, info.si_signo) == signal)
            return (uint64_t)queued + OFFSET_OF(struct sigqueue, info);
    }
    return 0;
}

/*
 * The kernel turns a fatal signal into a SIGKILL for every thread, and leaves it in its queue.
 * Returns the address of its siginfo, for one of the threads; or 0.
 */
VERIFIED_ONCE uint64_t fatal_signal_info(void)
{
    const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
    const struct signal_struct *group = BPF_CORE_READ(task, signal);
    int signal = BPF_CORE_READ(group, group_exit_code) & 0x7f;

    if (!signal || signal == SIGKILL)
        return 0;

    uint64_t info =
        find_queued((uint64_t)task + OFFSET_OF(struct task_struct, pending.list), signal);

    if (info || BPF_CORE_READ(task, group_leader) != task)
        return info;
    return find_queued((uint64_t)group + OFFSET_OF(struct signal_struct, shared_pending.list),
                       signal);
}

/* Whether the task dies before it sees its call's result, with no signal to show for it. */
INLINE bool is_being_killed(const struct task_struct *task)
{
    return task->pending.signal.sig[0] >> (SIGKILL - 1) & 1 && !fatal_signal_info();
}

SEC(HOOK_SECTION "signal_deliver")
int on_signal(uint64_t *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = state_of(task, false);
    int signal = (int)context[0];

    if (!state || state->verdict != VERDICT_TRACED || !passes_conditions(task))
        return 0;

    uint64_t info = signal == SIGKILL ? fatal_signal_info() : address_of((void *)context[1]);

    bool is_fatal = settings.only_fatal_signals && is_fatal_by_default(signal) &&
                    !BPF_CORE_READ((struct k_sigaction *)context[2], sa.sa_handler);

    if (info)
        send_own_signal(state, info, 0, is_fatal);
    if (info && signal == SIGSTOP)
        send_own_signal(state, info, SIGNAL_STOPPED, false);
    return 0;
}

/* An ignored signal is never delivered. A ptracer is shown it once the task's call has returned. */
SEC(HOOK_SECTION "signal_generate")
int on_signal_sent(uint64_t *context)
{
    struct task_struct *task = (struct task_struct *)context[2];
    struct task_state *state =
        (int)context[4] == TRACE_SIGNAL_IGNORED ? state_of(task, false) : NULL;
    uint64_t info = address_of((void *)context[1]);
    uint32_t signal = (uint32_t)context[0];
    uint32_t made[KERNEL_SIGINFO_SIZE / 4] = {signal, 0, SI_KERNEL};

    if (!state || state->verdict != VERDICT_TRACED || state->held_signal == signal)
        return 0;
    if (info > SEND_SIG_PRIV) {
        bpf_probe_read_kernel(made, sizeof(made), (const void *)info);
    } else if (!info) {
        made[2] = 0;
        made[4] = visible_id((uint64_t)BPF_CORE_READ((struct task_struct *)bpf_get_current_task(),
                                                     group_leader, thread_pid));
        made[5] = (uint32_t)bpf_get_current_uid_gid();
    }
    if (state->held_signal)
        send_signal(state, task, 0, 0);
    __builtin_memcpy(state->held_info, made, sizeof(made));
    state->held_signal = state->phase == CALL_SENT ? signal : 0;
    if (!state->held_signal)
        send_signal(state, task, 0, 0);
    return 0;
}
