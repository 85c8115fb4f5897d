/* The return of a syscall. */
#pragma once

#include "enter.h"
#include "totals.h"

#define EINTR 4
#define ERESTARTSYS 512
#define LARGEST_ERRNO 4095

/* Whether an exit with no enter is a call to report: one that was denied, or under way. */
INLINE bool admit_unseen(struct task_state *state, struct task_struct *task, int64_t result,
                         uint32_t slot)
{
    const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);

    state->number = number_at_exit(regs);
    state->rule_abi = is_compat_call(task);

    uint32_t flags = rule_of(state->rule_abi, state->number)->flags;

    /* A fork's child returns from its parent's call, and an execve leaves no arguments. */
    if (state->verdict != VERDICT_TRACED || !(flags & RULE_SELECTED) || state->number == -1 ||
        (flags & (RULE_FORKS | RULE_EXECUTES) && result == 0))
        return false;
    return admit_call(state, task, regs, slot);
}

INLINE bool passes_result_filter(struct task_state *state, uint32_t slot, uint64_t now)
{
    uint32_t filter = rule_of(state->rule_abi, state->number)->exit_filter;

    return !settings.holds || (now - state->entry_time >= settings.least_duration &&
                               (!filter || run_plan(slot, state, filter)));
}

INLINE void fill_exit(struct record_exit *exit, const struct task_state *state, uint32_t cpu,
                      uint64_t now)
{
    fill_header(&exit->header, RECORD_EXIT, state, bpf_get_current_task_btf(), cpu);
    exit->header.size = sizeof(*exit);
    exit->header.time = now;
    exit->number = state->number;
    exit->abi = abi_of(state->rule_abi);
    exit->result = (int64_t)state->registers[PLAN_RESULT];
    exit->entry_time = state->entry_time;
}

INLINE void send_bare_exit(const struct task_state *state, uint32_t cpu, uint64_t now)
{
    struct record_exit *exit = bpf_ringbuf_reserve(ring_of(cpu), sizeof(*exit), 0);

    if (!exit) {
        count_loss();
        return;
    }
    fill_exit(exit, state, cpu, now);
    bpf_ringbuf_submit(exit, BPF_RB_NO_WAKEUP);
}

/* By now the kernel has touched the pages that could not be read at entry. */
INLINE void retry_inputs(struct scratch *scratch, struct task_state *state, uint32_t slot)
{
    scratch->chunk_phase = PHASE_ENTRY;
    scratch->is_retry = true;
    run_plan(slot, state, rule_of(state->rule_abi, state->number)->entry_plan);
}

VERIFIED_ONCE int send_exit(uint32_t slot, struct task_state *state, uint64_t now)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch || !state)
        return 0;

    const struct call_rule *rule = rule_of(state->rule_abi, state->number);
    struct record_exit *exit = (struct record_exit *)scratch->record;
    bool retries = settings.plans && state->fault_count;

    if (!retries && !(settings.plans && rule->exit_plan)) {
        send_bare_exit(state, slot / SCRATCH_SLOTS, now);
        return 0;
    }
    begin_record(scratch, sizeof(*exit), PHASE_EXIT);
    fill_exit(exit, state, slot / SCRATCH_SLOTS, now);
    if (settings.plans && rule->exit_plan)
        run_plan(slot, state, rule->exit_plan);
    if (retries && state->phase != CALL_SENT)
        retry_inputs(scratch, state, slot);
    if (!send_scratch(slot, MUST_SEND))
        send_bare_exit(state, slot / SCRATCH_SLOTS, now);
    if (retries && state->phase == CALL_SENT) {
        begin_record(scratch, sizeof(exit->header), PHASE_ENTRY);
        exit->header.type = RECORD_CALL_DATA;
        exit->header.time = just_after_entry(state);
        retry_inputs(scratch, state, slot);
        send_scratch(slot, MUST_SEND);
    }
    return 0;
}

/* For a call whose enter is not in the ring. Returns whether it now is. */
INLINE bool send_late_enter(void *context, struct task_state *state, uint8_t phase, uint32_t slot,
                            uint64_t now)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *scratch = scratch_at(slot);
    int64_t result = (int64_t)state->registers[PLAN_RESULT];
    uint16_t flags = ENTER_HELD;

    if (phase == CALL_NONE) {
        bool was_denied =
            state->has_called && bpf_core_field_exists(task->seccomp.mode) && task->seccomp.mode;

        state->entry_time = now;
        flags = was_denied ? 0 : ENTER_UNSEEN;
        if (!admit_unseen(state, task, result, slot))
            return false;
    }
    if (!scratch || !passes_result_filter(state, slot, now))
        return false;
    if (settings.counts && phase == CALL_COUNTED &&
        count_call(state, now - state->entry_time,
                   result < 0 && result >= -LARGEST_ERRNO ? (uint32_t)-result : 0))
        return false;
    if (settings.holds && phase == CALL_HELD)
        restore_enter(scratch, task);
    else
        build_enter(scratch, state, task, slot);
    add_stack(context, slot, scratch, rule_of(state->rule_abi, state->number));
    return send_enter(scratch, slot, now, flags);
}

SEC("tp_btf/sys_exit")
int on_exit(uint64_t *context)
{
    int32_t number = number_at_exit((const struct pt_regs *)context[0]);

    if (!(tables.flags_in_any_abi[rule_index(number)] & RULE_WATCH_EXIT))
        return 0;

    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = state_of(task, false);
    uint8_t phase = state ? state->phase : CALL_DROPPED;

    if (phase != CALL_DROPPED) {
        uint64_t now = bpf_ktime_get_ns();
        uint32_t slot = bpf_get_smp_processor_id() * SCRATCH_SLOTS + 1;
        int64_t result = is_compat_call(task) ? (int32_t)context[1] : (int64_t)context[1];
        bool was_cut_short =
            result == -EINTR || (result <= -ERESTARTSYS && result >= -LARGEST_ERRNO);

        state->registers[PLAN_RESULT] = (uint64_t)result;
        if (!(was_cut_short && is_being_killed(task)) &&
            (phase == CALL_SENT || send_late_enter(context, state, phase, slot, now)))
            send_exit(slot, state, now);
        send_held_signal(state);
    }
    if (state)
        state->phase = CALL_NONE;
    return 0;
}
