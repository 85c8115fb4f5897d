/*
 * Splits the time of a call or a gap, and finds who ended its longest wait. These programs run
 * under the scheduler's locks, where making task storage could deadlock, so all that they keep is
 * in the task's state. A short wait costs only its times.
 */
#pragma once

#include "notes.h"
#include "side_stacks.h"
#include "wakers.h"

/* The numbers are in the order of NOTE_TIME's fields. */
struct time_note {
    uint64_t blocked, runnable, running, off_cpu, waits, wait, woken_before_end;
    uint64_t waker, waker_pid, waker_tid, softirq;
    char texts[128];
};

#define TIME_NOTE_NUMBERS (offsetof(struct time_note, texts) / sizeof(uint64_t))

/* Most tasks have no storage at all, which takes no helper to see. */
INLINE struct task_state *watched_state(struct task_struct *task)
{
    return task->bpf_storage ? bpf_task_storage_get(&states, task, NULL, 0) : NULL;
}

INLINE bool is_in_found_call(const struct task_state *state, int32_t number)
{
    return state->stretch.is_found && !state->has_called && state->number == number;
}

/* Of the call or gap that the task is in; 0 if no note can come of it. */
INLINE uint64_t stretch_start(const struct task_state *state, struct task_struct *task)
{
    if (settings.wants.why && state->phase > CALL_DROPPED)
        return state->entry_time;
    if (settings.min_gap && state->gap.start)
        return state->gap.start;
    return state->stretch.is_found &&
                   is_in_found_call(state, number_at_exit((void *)bpf_task_pt_regs(task)))
               ? state->stretch.start
               : 0;
}

INLINE bool is_worth_a_look(const struct task_state *state, uint64_t now)
{
    const struct stretch *stretch = &state->stretch;
    uint64_t wait = now - stretch->off_since;
    uint64_t slow = settings.min_gap && state->gap.start ? settings.min_gap : settings.slow_call;

    return wait > stretch->wait && (wait >= slow / 8 || now - stretch->start >= slow);
}

INLINE uint32_t wait_stack_depth(const struct task_state *state)
{
    return settings.stacks && !state->gap.start
               ? rule_of(state->rule_abi, state->number)->stack_depth
               : 0;
}

INLINE void choose_wait(struct stretch *stretch, uint64_t now)
{
    stretch->wait = now - stretch->off_since;
    stretch->wait_end = now;
    stretch->function = 0;
    stretch->waker.kind = WAKER_UNKNOWN;
}

/* Of the current task. */
VERIFIED_ONCE int sample_gap(struct task_state *state, uint64_t now)
{
    if (!settings.min_gap || !state || !passes_conditions(bpf_get_current_task_btf()))
        return 0;
    state->gap.sampled_at = now;
    state->gap.cgroup = bpf_get_current_cgroup_id();
    state->gap.uid = (uint32_t)bpf_get_current_uid_gid();
    state->gap.cpu = bpf_get_smp_processor_id();
    return send_user_side_stack(state, state, STACK_OF_GAP, now, settings.gap_depth);
}

/* Returns whether the wait that has ended is the one to describe. */
INLINE bool regain_cpu(struct task_state *state, uint64_t now)
{
    struct stretch *stretch = &state->stretch;
    uint64_t since = stretch->off_since, woken = stretch->woken_at;

    /* A wake-up can come while the task is still on its way off the CPU. */
    if (!stretch->is_blocked || (!woken && stretch->was_woken_early)) {
        stretch->runnable += now - since;
        return false;
    }
    if (!woken) {
        stretch->missed_waking = true;
        woken = now;
        if (is_worth_a_look(state, now))
            choose_wait(stretch, now);
    }
    stretch->blocked += woken - since;
    stretch->runnable += now - woken;
    stretch->waits++;
    return stretch->wait && stretch->wait_end == woken;
}

/* If the current task's return to its CPU went unseen, the kernel's count of its time tells when.
 */
VERIFIED_ONCE int catch_up(struct task_state *state, uint64_t now)
{
    if (!state || !state->stretch.off_since)
        return 0;

    struct stretch *stretch = &state->stretch;
    uint64_t ran = bpf_get_current_task_btf()->se.sum_exec_runtime - stretch->run_time;
    uint64_t earliest = stretch->woken_at ?: stretch->off_since;

    regain_cpu(state, earliest + ran < now ? now - ran : earliest);
    stretch->off_since = 0;
    stretch->was_woken_early = false;
    return 0;
}

INLINE void leave_cpu(struct task_state *state, const struct task_struct *task, uint64_t start,
                      bool is_blocked, uint64_t now)
{
    struct stretch *stretch = &state->stretch;

    if (stretch->start != start) {
        stretch->start = start;
        stretch->blocked = stretch->runnable = stretch->wait = stretch->waits = 0;
        stretch->is_found = stretch->missed_waking = false;
    } else if (stretch->off_since) {
        catch_up(state, now);
    }
    stretch->run_time = task->se.sum_exec_runtime;
    stretch->is_blocked = is_blocked;
    stretch->woken_at = 0;
    store_release(&stretch->off_since, now);
    if (settings.min_gap && is_blocked && start == state->gap.start &&
        state->gap.sampled_at < start)
        sample_gap(state, now);
}

/* Only now is the task surely off its CPU, with the stack that it slept on. */
INLINE void look_at_sleeper(struct task_state *state, struct task_struct *task)
{
    struct stretch *stretch = &state->stretch;
    uint32_t depth = wait_stack_depth(state);

    bpf_get_task_stack(task, &stretch->function, sizeof(stretch->function), 0);

    struct kernel_side_stack *stack = depth ? reserve_side_stack(sizeof(*stack)) : NULL;

    if (!stack)
        return;
    begin_side_stack(&stack->head, state, STACK_OF_SLEEPER, stretch->wait_end, depth);
    end_kernel_side_stack(stack,
                          bpf_get_task_stack(task, stack->addresses, sizeof(stack->addresses), 0));
}

SEC(HOOK_SECTION "sched_switch")
int why_slow_switch(uint64_t *context)
{
    struct task_struct *previous = (void *)context[1], *next = (void *)context[2];
    struct task_state *state = watched_state(previous);
    uint64_t start = state ? stretch_start(state, previous) : 0, now = 0;

    /* The tracepoint's own copy of the state is stale if a signal has kept the task runnable. */
    if (state && start)
        leave_cpu(state, previous, start, !(uint8_t)context[0] && previous->__state,
                  now = record_time());
    state = watched_state(next);
    if (!state)
        return 0;
    if (state->stretch.off_since && regain_cpu(state, now ?: record_time()))
        look_at_sleeper(state, next);
    state->stretch.off_since = 0;
    state->stretch.was_woken_early = false;
    return 0;
}

INLINE void send_waker_stack(void *context, const struct task_state *state, uint32_t depth)
{
    uint64_t stamp = state->stretch.wait_end;
    struct kernel_side_stack *stack = reserve_side_stack(sizeof(*stack));

    if (!stack)
        return;
    begin_side_stack(&stack->head, state, STACK_OF_WAKER, stamp, depth);
    end_kernel_side_stack(stack,
                          bpf_get_stack(context, stack->addresses, sizeof(stack->addresses), 0));

    /* weft knows the mappings only of what it traces. */
    const struct task_state *own = watched_state(bpf_get_current_task_btf());

    if (own && own->verdict == VERDICT_TRACED)
        send_user_side_stack(own, state, STACK_OF_WAKER, stamp, depth);
}

SEC(HOOK_SECTION "sched_waking")
int why_slow_waking(uint64_t *context)
{
    struct task_state *state = watched_state((struct task_struct *)context[0]);

    if (!state)
        return 0;

    struct stretch *stretch = &state->stretch;

    if (!*(volatile uint64_t *)&stretch->off_since) {
        stretch->was_woken_early = true;
        return 0;
    }
    if (!stretch->is_blocked || stretch->woken_at)
        return 0;
    stretch->woken_at = record_time();
    if (!is_worth_a_look(state, stretch->woken_at))
        return 0;
    choose_wait(stretch, stretch->woken_at);
    describe_waker(&stretch->waker);

    uint32_t depth = wait_stack_depth(state);

    if (depth && stretch->waker.kind == WAKER_TASK)
        send_waker_stack(context, state, depth);
    return 0;
}

/* weft runs this once, at the start, so that a call that is blocked already gets its waker. */
SEC(ITERATOR_SECTION)
int why_slow_start(uint64_t *context)
{
    struct task_struct *task = (struct task_struct *)context[1];

    if (!task || !task->__state || task->flags & PF_KTHREAD)
        return 0;

    int32_t number = number_at_exit((const struct pt_regs *)bpf_task_pt_regs(task));
    uint32_t compat = is_compat_call(task);
    struct task_state *state = number != -1 && rule_of(compat, number)->flags & RULE_SELECTED
                                   ? state_of(task, false)
                                   : NULL;

    if (!state || state->has_called || state->gap.start)
        return 0;
    state->number = number;
    state->rule_abi = compat;
    state->stretch.run_time = task->se.sum_exec_runtime;
    state->stretch.start = record_time();
    state->stretch.is_found = state->stretch.is_blocked = true;
    store_release(&state->stretch.off_since, state->stretch.start);
    return 0;
}

INLINE void fill_wait(struct time_note *note, const struct stretch *stretch, uint64_t now)
{
    static const char only_name[] = "%s", with_function[] = "%s%c%ps";
    const struct waker *waker = &stretch->waker;
    bool has_name = waker->kind == WAKER_TASK || waker->kind == WAKER_DEVICE;
    __u64 texts[] = {(uint64_t)(has_name ? waker->name : only_name + 2), 0, stretch->function - 1};

    if (note->waits != NOTE_UNKNOWN)
        note->wait = stretch->wait;
    if (waker->kind != WAKER_UNKNOWN) {
        note->waker = waker->kind;
        note->woken_before_end = now - stretch->wait_end;
    }
    if (waker->kind == WAKER_TASK && waker->tid) {
        note->waker_pid = waker->pid;
        note->waker_tid = waker->tid;
    }
    if (waker->kind == WAKER_SOFTIRQ)
        note->softirq = waker->softirq;
    if (stretch->function)
        bpf_snprintf(note->texts, sizeof(note->texts), with_function, texts, sizeof(texts));
    else
        bpf_snprintf(note->texts, sizeof(note->texts), only_name, texts, sizeof(*texts));
}

/* For the time from `start` to `now`. Returns whether it tells of a wait. */
VERIFIED_ONCE int fill_time_note(struct time_note *note, const struct stretch *stretch,
                                 uint64_t start, uint64_t now)
{
    if (!note || !stretch)
        return false;
    __builtin_memset(note, 0xff, offsetof(struct time_note, texts));
    __builtin_memset(note->texts, 0, sizeof(note->texts));
    if (stretch->start != start) {
        note->blocked = note->runnable = 0;
        note->running = now - start;
        return false;
    }

    uint64_t off = stretch->blocked + stretch->runnable;

    if (!stretch->is_found && !stretch->off_since && off <= now - start) {
        note->running = now - start - off;
        if (stretch->missed_waking) {
            note->off_cpu = off;
        } else {
            note->blocked = stretch->blocked;
            note->runnable = stretch->runnable;
        }
    }
    if (stretch->waits > 1)
        note->waits = stretch->waits;
    if (stretch->wait)
        fill_wait(note, stretch, now);
    return stretch->wait != 0;
}

VERIFIED_ONCE int add_time_note(uint32_t slot, struct task_state *state, uint64_t start,
                                uint64_t now)
{
    struct scratch *scratch = settings.wants.why ? scratch_at(slot) : NULL;
    uint64_t *numbers = scratch && state && status.watches_scheduler
                            ? begin_note(scratch, NOTE_TIME, TIME_NOTE_NUMBERS)
                            : NULL;

    if (!numbers)
        return 0;

    catch_up(state, now);

    bool has_wait = fill_time_note((struct time_note *)numbers, &state->stretch, start, now);

    if (!has_wait && ((struct time_note *)numbers)->running == NOTE_UNKNOWN)
        return 0;
    end_note(scratch, numbers, sizeof(struct time_note));
    if (has_wait && settings.stacks)
        add_bare_chunk(scratch, CHUNK_SIDE_STACK, state->stretch.wait_end);
    return 0;
}

INLINE void note_if_slow(struct task_state *state, uint32_t slot, uint64_t now)
{
    uint64_t start = state->phase <= CALL_DROPPED && is_in_found_call(state, state->number)
                         ? state->stretch.start
                         : state->entry_time;

    if (now - start >= settings.slow_call)
        add_time_note(slot, state, start, now);
}
