/* The return of a syscall. */
#pragma once

#include "abi/trapped.h"
#include "brake.h"
#include "enter.h"
#include "open_calls.h"
#include "tasks.h"
#include "totals.h"
#include "why.h"

#define SIGSYS 31
#define ERESTARTSYS 512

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

INLINE int64_t result_if_trapped(const struct task_state *state)
{
    return rolled_back_result(abi_of(state->rule_abi), state->number, state->registers);
}

/* A task with a seccomp filter also lacks an enter if the kernel skipped the program. */
INLINE bool looks_denied(int64_t result)
{
    return result == -ESECCOMP || (result < 0 && result > -ERESTARTSYS && result != -EINTR);
}

INLINE bool passes_result_filter(struct task_state *state, uint32_t slot, uint64_t now)
{
    uint32_t filter = rule_of(state->rule_abi, state->number)->exit_filter;

    return !settings.holds || (now - state->entry_time >= settings.min_duration &&
                               (!filter || run_plan(slot, state, filter)));
}

INLINE void fill_exit(struct scratch *scratch, const struct task_state *state, uint32_t slot,
                      uint64_t now, int64_t result)
{
    struct record_exit *exit = record_of(scratch);

    fill_header(&exit->header, RECORD_EXIT, state, bpf_get_current_task_btf(),
                slot / SCRATCH_SLOTS);
    exit->header.time = now;
    exit->number = state->number;
    exit->abi = abi_of(state->rule_abi);
    exit->result = result;
    exit->entry_time = state->entry_time;
}

/* By now the kernel has mostly touched the pages that could not be read at entry. */
INLINE void retry_inputs(struct scratch *scratch, struct task_state *state, uint32_t slot,
                         uint64_t time)
{
    const struct call_rule *rule = rule_of(state->rule_abi, state->number);

    begin_record(scratch, sizeof(struct record), PHASE_ENTRY);
    run_plan(slot, state, rule->output_plan);
    scratch->is_retry = true;
    scratch->resume_at = rule->entry_plan;
    send_call_data(scratch, slot, state, time);
}

/* An exit whose chunks find no room goes without them. */
INLINE void send_bare_exit(struct scratch *scratch, uint32_t slot)
{
    scratch->used = sizeof(struct record_exit);
    if (!send_to_ring(slot, MUST_SEND))
        count_loss();
}

/* A call that kept its CPU ran all the time. Of another, only the kernel's ticks tell. */
INLINE uint64_t system_time_of(const struct task_state *state, uint64_t now)
{
    const struct task_struct *task = bpf_get_current_task_btf();

    if (now == state->entry_time || task->nvcsw + task->nivcsw == state->entry_switches)
        return now - state->entry_time;
    return task->stime - state->entry_system_time;
}

/* `context` is NULL unless the exit must carry the stack that its enter went without. */
INLINE void send_exit(void *context, struct scratch *scratch, struct task_state *state,
                      uint32_t slot, uint64_t now)
{
    uint32_t plan = rule_of(state->rule_abi, state->number)->exit_plan;
    int64_t result = (int64_t)state->registers[PLAN_RESULT];
    /* A late enter has the time of its exit, so only their places in the ring tell their order. */
    bool is_late = state->phase != CALL_SENT;
    uint64_t data_time = is_late ? now : just_after_entry(state);

    if (settings.plans && state->fault_count)
        retry_inputs(scratch, state, slot, data_time);
    /* strace's format shows a trapped call as a success, with its outputs. */
    if (result == -ESECCOMP)
        state->registers[PLAN_RESULT] = (uint64_t)result_if_trapped(state);
    begin_record(scratch, sizeof(struct record_exit), PHASE_EXIT);
    if (settings.plans && plan)
        run_capture_plan(scratch, slot, state, plan);
    /* Outputs that one record cannot hold must all come before the exit. */
    if (settings.plans && scratch->resume_at) {
        begin_record(scratch, sizeof(struct record_exit), PHASE_EXIT);
        scratch->resume_at = plan;
        send_call_data(scratch, slot, state, data_time);
        scratch->used = sizeof(struct record_exit);
    }
    if (settings.sends_blocked && context)
        add_stack(context, slot, scratch, rule_of(state->rule_abi, state->number));
    if (settings.wants.system_time)
        add_bare_chunk(scratch, CHUNK_SYSTEM_TIME, system_time_of(state, now));
    add_notes(state, slot, result, now);
    fill_exit(scratch, state, slot, now, result);
    if (!(is_late ? send_to_ring(slot, MUST_SEND) : send_scratch(scratch, slot, MUST_SEND)))
        send_bare_exit(scratch, slot);
}

/* If the call `has_run`, the inputs that it may have written over are left out. */
INLINE void build_late_enter(struct scratch *scratch, struct task_state *state,
                             struct task_struct *task, uint32_t slot, bool has_run)
{
    const struct call_rule *rule = rule_of(state->rule_abi, state->number);

    begin_enter(scratch, state, task, slot);
    if (settings.plans && has_run)
        run_plan(slot, state, rule->output_plan);
    if (settings.plans && rule->entry_plan)
        run_plan(slot, state, rule->entry_plan);
}

/* For a call whose enter is not in the ring. Returns whether it now is. */
INLINE bool send_late_enter(void *context, struct scratch *scratch, struct task_state *state,
                            uint32_t slot, uint64_t now)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint8_t phase = state->phase;
    int64_t result = (int64_t)state->registers[PLAN_RESULT];
    uint16_t flags = ENTER_HELD;

    if (phase == CALL_NONE) {
        bool was_denied =
            state->has_called && bpf_core_field_exists(task->seccomp.mode) && task->seccomp.mode;

        state->entry_time = now;
        flags = was_denied ? 0 : ENTER_UNSEEN;
        if (!admit_unseen(state, task, result, slot))
            return false;
        if (task->pending.signal.sig[0] >> (SIGSYS - 1) & 1 && result == result_if_trapped(state))
            state->registers[PLAN_RESULT] = (uint64_t)(result = -ESECCOMP);
    }
    /* weft may have found this call blocked at the start, and only weft knows since when. */
    bool may_be_found = settings.min_duration && settings.by_ids && flags == ENTER_UNSEEN;

    if (!may_be_found && !passes_result_filter(state, slot, now))
        return false;
    if (settings.counts && phase == CALL_COUNTED &&
        count_call(slot, state,
                   settings.wants.system_time ? system_time_of(state, now)
                                              : now - state->entry_time,
                   result < 0 && result >= -LARGEST_ERRNO ? (uint32_t)-result : 0))
        return false;
    if (settings.holds && phase == CALL_HELD)
        restore_enter(scratch, task);
    else
        build_late_enter(scratch, state, task, slot, flags || !looks_denied(result));
    add_stack(context, slot, scratch, rule_of(state->rule_abi, state->number));
    ((struct record *)record_of(scratch))->time = now;
    ((struct record *)record_of(scratch))->flags = flags;
    if (!send_to_ring(slot, MAY_DROP)) {
        count_loss();
        return false;
    }
    if (settings.plans && scratch->resume_at)
        send_call_data(scratch, slot, state, now);
    return true;
}

/* Apart, so that its record is not on the stack under the plans, which need nearly all of that. */
VERIFIED_ONCE int note_skipped_exec(struct task_state *state)
{
    if (state)
        note_exec(state, bpf_get_current_task_btf());
    return 0;
}

/* Makes up for the programs that the kernel may have skipped since the task's last enter. */
INLINE void repair_state(struct task_state *state, struct task_struct *task, int32_t number,
                         int64_t result)
{
    if (rule_of(is_compat_call(task), number)->flags & RULE_CHECKS_EXEC && result == 0) {
        if (!state->exec_is_noted)
            note_skipped_exec(state);
        state->exec_is_noted = false;
    } else if (number != -1 && state->phase > CALL_DROPPED &&
               state->call_hash !=
                   hash_call(number, (const struct pt_regs *)bpf_task_pt_regs(task))) {
        state->phase = CALL_NONE;
    }
}

INLINE void end_call(void *context, struct task_state *state, struct task_struct *task,
                     int64_t result)
{
    uint32_t slot = bpf_get_smp_processor_id() * SCRATCH_SLOTS + 1;
    struct scratch *scratch = take_scratch(slot);
    uint64_t now = record_time();
    bool was_cut_short = result == -EINTR || (result <= -ERESTARTSYS && result >= -LARGEST_ERRNO);

    if (!scratch) {
        if (state->phase != CALL_NONE)
            count_loss();
        return;
    }
    state->registers[PLAN_RESULT] = (uint64_t)result;

    bool is_killed = was_cut_short && is_being_killed(task);

    if (is_killed && (settings.counts || settings.sends_blocked))
        send_open_call(state, task, settings.min_duration);

    bool was_blocked =
        settings.sends_blocked && state->phase == CALL_HELD && close_held_call(state);

    if (was_blocked)
        state->phase = CALL_SENT;
    if (!is_killed &&
        (state->phase == CALL_SENT || send_late_enter(context, scratch, state, slot, now)))
        send_exit(was_blocked ? context : NULL, scratch, state, slot, now);
    release_scratch(scratch);
    send_held_signal(state);
}

enum return_hook {
    FROM_TRACEPOINT,
    FROM_FUNCTION,
    FROM_SECCOMP,
};

/* Beside hooks on functions, the tracepoint serves only early calls. */
INLINE bool takes_return(struct task_state *state, enum return_hook hook)
{
    bool is_taken = hook != FROM_TRACEPOINT || state->is_in_early_call;

    if (hook == FROM_SECCOMP)
        forget_last_call(state);
    state->is_in_early_call = false;
    return is_taken;
}

INLINE void leave_call(void *context, int32_t number, uint64_t result, enum return_hook hook)
{
    uint32_t flags = tables.flags_in_any_abi[rule_index(number)];

    if (!(flags & RULE_WATCH_EXIT))
        return;

    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = is_call_of_other_user(task, flags) ? NULL : state_of(task, false);

    if (!state || (settings.hook_kind && !takes_return(state, hook)))
        return;
    if (settings.is_preemptible)
        repair_state(state, task, number, (int64_t)result);
    if (state->phase != CALL_DROPPED)
        end_call(context, state, task, is_compat_call(task) ? (int32_t)result : (int64_t)result);
    state->phase = CALL_NONE;
}

SEC(HOOK_SECTION "sys_exit")
int on_exit(uint64_t *context)
{
    uint64_t result = context[1];
    int32_t number;

    if (settings.uses_events) {
        number = (int32_t)result;
        result = ((volatile uint64_t *)context)[2];
    } else {
        number = number_at_exit((const struct pt_regs *)context[0]);
    }
    leave_call(context, number, result, FROM_TRACEPOINT);
    brake_if_behind();
    return PASS_ON;
}
