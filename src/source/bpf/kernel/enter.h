/* The entry of a syscall. */
#pragma once

#include "short_plans.h"
#include "signals.h"
#include "stacks.h"

INLINE void begin_record(struct scratch *scratch, uint32_t size, uint8_t phase)
{
    scratch->used = size;
    scratch->resume_at = scratch->copied = scratch->streamed = 0;
    scratch->outputs.count = 0;
    scratch->chunk_phase = phase;
    scratch->is_retry = false;
    scratch->named_directory = false;
}

/* Notes the call in `state`. Returns whether it passes all that can be judged at entry. */
INLINE bool admit_call(struct task_state *state, const struct task_struct *task,
                       const struct pt_regs *regs, uint32_t slot)
{
    const struct call_rule *rule = rule_of(state->rule_abi, state->number);

    state->phase = CALL_DROPPED;
    state->fault_count = 0;
    state->has_more_faults = state->is_on_dns_port = false;
    if (!passes_conditions(task))
        return false;
    read_arguments(regs, state->rule_abi, state->registers);
    if (rule->flags & RULE_TAKES_STACK)
        state->registers[0] = regs->sp;
    return !settings.filters || !rule->entry_filter || run_plan(slot, state, rule->entry_filter);
}

/* An enter without its inputs. */
INLINE void begin_enter(struct scratch *scratch, const struct task_state *state,
                        struct task_struct *task, uint32_t slot)
{
    struct record_enter *enter = record_of(scratch);

    begin_record(scratch, sizeof(*enter), PHASE_ENTRY);
    fill_header(&enter->header, RECORD_ENTER, state, task, slot / SCRATCH_SLOTS);
    enter->number = state->number;
    enter->abi = abi_of(state->rule_abi);
    __builtin_memcpy(enter->args, state->registers, sizeof(enter->args));
    if (settings.wants.ip)
        add_bare_chunk(scratch, CHUNK_IP, user_ip((const struct pt_regs *)bpf_task_pt_regs(task)));
}

/* An enter that is too big to wait is sent, and user space applies the filter. */
INLINE bool hold_enter(struct scratch *scratch, struct task_struct *task)
{
    struct held_enter *held =
        bpf_task_storage_get(&held_enters, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    uint64_t size = scratch->used;

    PIN(size);
    if (!held || size > sizeof(*held))
        return false;
    ((struct record *)record_of(scratch))->size = (uint32_t)size;
    return bpf_probe_read_kernel(held, (uint32_t)size, record_of(scratch)) == 0;
}

INLINE void restore_enter(struct scratch *scratch, struct task_struct *task)
{
    const struct held_enter *held = bpf_task_storage_get(&held_enters, task, NULL, 0);
    uint64_t size = held ? ((const struct record *)held)->size : 0;

    PIN(size);
    if (held && size <= sizeof(*held))
        bpf_probe_read_kernel(record_of(scratch), (uint32_t)size, held);
    begin_record(scratch, (uint32_t)size, PHASE_ENTRY);
}

/* Sends the enter, holds it for its exit, or counts it as lost. `phase` tells which. */
INLINE void report_enter(void *context, struct scratch *scratch, struct task_state *state,
                         struct task_struct *task, const struct call_rule *rule, uint32_t slot)
{
    begin_enter(scratch, state, task, slot);
    if (settings.plans && rule->entry_plan)
        run_capture_plan(scratch, slot, state, rule->entry_plan);
    /* An execve cannot wait: its stack and its unread inputs go with the old program. */
    if (settings.holds && (rule->exit_filter || settings.min_duration) &&
        !(rule->flags & RULE_EXECUTES) && hold_enter(scratch, task)) {
        state->phase = CALL_HELD;
        state->entry_time = record_time();
        if (settings.sends_blocked && !rule->exit_filter)
            store_release(&state->open_since, state->entry_time);
        return;
    }
    if (state->verdict == VERDICT_TRACED) /* before that, the stack is weft's own */
        add_stack(context, slot, scratch, rule);
    state->entry_time = record_time();
    ((struct record *)record_of(scratch))->time = state->entry_time;
    if (send_scratch(scratch, slot, MAY_DROP))
        state->phase = CALL_SENT;
    else
        count_loss();
    if (settings.plans && scratch->resume_at && state->phase == CALL_SENT)
        send_call_data(scratch, slot, state, just_after_entry(state));
}

/* Tells an exit from that of a later call, whose enter was skipped along with the first exit. */
INLINE uint64_t hash_call(int32_t number, const struct pt_regs *regs)
{
    uint64_t args[SYSCALL_ARGS], hash = (uint32_t)number;

    read_arguments(regs, false, args);
    for (int i = 0; i < SYSCALL_ARGS; i++)
        hash = hash * 0x100000001b3 + args[i];
    return hash;
}

/* Only a raw tracepoint's context starts with the registers. */
INLINE const struct pt_regs *call_registers(const volatile uint64_t *context,
                                            struct task_struct *task)
{
    return (const struct pt_regs *)(settings.uses_events || settings.hook_kind
                                        ? (uint64_t)bpf_task_pt_regs(task)
                                        : context[0]);
}

INLINE void begin_call(void *context, struct scratch *scratch, struct task_state *state,
                       struct task_struct *task, const struct call_rule *rule, uint32_t slot)
{
    const struct pt_regs *regs = call_registers(context, task);

    if (settings.is_preemptible)
        state->call_hash = hash_call(state->number, regs);
    if (!admit_call(state, task, regs, slot))
        return;
    if (settings.wants.system_time) {
        state->entry_system_time = task->stime;
        state->entry_switches = task->nvcsw + task->nivcsw;
    }
    if (settings.counts && settings.plans && status.sends_calls) {
        state->open_since = 0;
    } else if (settings.counts) {
        state->phase = CALL_COUNTED;
        state->entry_time = record_time();
        state->open_since = rule->exit_filter ? 0 : state->entry_time;
        state->entry_cpu = slot / SCRATCH_SLOTS;
        if (settings.wants.context) {
            state->entry_uid = (uint32_t)bpf_get_current_uid_gid();
            state->entry_cgroup = bpf_get_current_cgroup_id();
        }
        return;
    }
    report_enter(context, scratch, state, task, rule, slot);
    if (settings.touches_pages && state->phase != CALL_DROPPED && state->fault_count &&
        !state->awaits_touch) {
        state->awaits_touch = true;
        __sync_fetch_and_add(&status.tasks_to_touch, 1);
    }
}

/* When anybody hooks or unhooks a function, the calls that are inside it lose their fexit. */
INLINE void forget_last_call(struct task_state *state)
{
    if (state->phase > CALL_DROPPED)
        count_loss();
    state->phase = CALL_NONE;
    state->is_in_early_call = false;
    state->has_called = true;
}

INLINE void enter_call(void *context, int32_t number)
{
    uint32_t flags = tables.flags_in_any_abi[rule_index(number)];

    if (!(flags & RULE_SELECTED))
        return;

    struct task_struct *task = bpf_get_current_task_btf();

    if (is_call_of_other_user(task, flags))
        return;

    uint32_t compat = is_compat_call(task);
    const struct call_rule *rule = rule_of(compat, number);
    struct task_state *state = rule->flags & RULE_SELECTED ? state_of(task, true) : NULL;

    if (!state || (state->verdict == VERDICT_AT_EXEC && !(rule->flags & RULE_EXECUTES)))
        return;

    uint32_t slot = bpf_get_smp_processor_id() * SCRATCH_SLOTS;
    struct scratch *scratch = take_scratch(slot);

    if (settings.hook_kind)
        forget_last_call(state);
    send_held_signal(state);
    state->number = number;
    state->rule_abi = compat;
    state->has_called = true;
    if (scratch) {
        begin_call(context, scratch, state, task, rule, slot);
        release_scratch(scratch);
    } else {
        state->phase = CALL_DROPPED;
        count_loss();
    }
}

SEC(HOOK_SECTION "sys_enter")
int on_enter(uint64_t *context)
{
    enter_call(context, (int32_t)context[1]);
    return PASS_ON;
}
