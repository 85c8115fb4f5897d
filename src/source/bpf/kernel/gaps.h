/*
 * --gaps. These programs see every syscall, selected or not. A gap ends before on_enter runs and
 * begins after on_exit has, so a task is never in both a gap and a call.
 */
#pragma once

#include "why_slow.h"

struct whole_gap {
    struct record_gap record;
    struct chunk sample, note_chunk;
    struct time_note note;
};

/* Only the one who takes `gap.start` sends it: the task may be ending the gap on another CPU. */
INLINE void send_gap(struct task_state *state, struct task_struct *task, uint64_t now,
                     bool is_current)
{
    uint64_t start = state->gap.start;

    if (!start || now < start + settings.min_gap ||
        __sync_val_compare_and_swap(&state->gap.start, start, 0) != start ||
        !(is_current ? passes_conditions(task) : state->gap.sampled_at >= start))
        return;
    if (is_current)
        catch_up(state, now);

    uint32_t cpu = bpf_get_smp_processor_id();
    struct whole_gap *gap = bpf_ringbuf_reserve(ring_of(cpu), sizeof(*gap), 0);
    struct stretch stretch = state->stretch;

    if (!gap) {
        count_loss();
        return;
    }
    fill_header(&gap->record.header, RECORD_GAP, state, task, is_current ? cpu : state->gap.cpu);
    if (!is_current && settings.wants.context) {
        gap->record.header.uid = state->gap.uid;
        gap->record.header.cgroup = state->gap.cgroup;
    }
    if (!is_current && stretch.off_since && stretch.off_since <= now && stretch.woken_at <= now) {
        uint64_t woken = stretch.is_blocked ? stretch.woken_at ?: now : stretch.off_since;

        stretch.blocked += woken - stretch.off_since;
        stretch.runnable += now - woken;
        stretch.waits += stretch.is_blocked;
        stretch.off_since = 0;
    }
    gap->record.header.size = sizeof(*gap);
    gap->record.header.time = now;
    gap->record.header.flags = !is_current || state->gap.is_partial ? GAP_PARTIAL : 0;
    gap->record.start = start;
    gap->record.least = settings.min_gap;
    gap->sample =
        (struct chunk){.kind = CHUNK_SIDE_STACK,
                       .address = state->gap.sampled_at >= start ? state->gap.sampled_at : 0};
    gap->note_chunk = (struct chunk){CHUNK_NOTE, NOTE_OBSERVED,     CHUNK_COMPLETE,
                                     NOTE_TIME,  sizeof(gap->note), TIME_NOTE_NUMBERS};
    fill_time_note(&gap->note, &stretch, start, now);
    if (gap->note.running == NOTE_UNKNOWN)
        gap->record.header.size = offsetof(struct whole_gap, note_chunk);
    bpf_ringbuf_submit(gap, BPF_RB_NO_WAKEUP);
}

INLINE void end_gap(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = status.running ? watched_state(task) : NULL;

    if (!state || !state->gap.start)
        return;
    send_gap(state, task, record_time(), true);
    state->gap.start = 0;
}

SEC(HOOK_SECTION "sys_enter")
int why_gap_end(__attribute__((unused)) void *context)
{
    end_gap();
    return PASS_ON;
}

SEC(HOOK_SECTION "sched_process_exit")
int why_gap_death(__attribute__((unused)) void *context)
{
    end_gap();
    return 0;
}

SEC(HOOK_SECTION "sys_exit")
int why_gap_begin(__attribute__((unused)) void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = state_of(task, false);

    if (!state || state->verdict != VERDICT_TRACED)
        return PASS_ON;

    uint64_t now = record_time();

    /* A call that seccomp ended had no entry. If the task has waited, that may have been in it. */
    if (state->gap.start && (state->stretch.start != state->gap.start || !state->stretch.waits))
        send_gap(state, task, now, true);
    state->gap.is_partial = false;
    state->gap.start = now;
    return PASS_ON;
}

/*
 * The scheduler's tick is such a timer, so sampling needs no interrupt of its own. A gap is sampled
 * at half of the least length, and again whenever its age has doubled.
 */
SEC(HOOK_SECTION "hrtimer_expire_entry")
int why_slow_timer(__attribute__((unused)) void *context)
{
    if (!begin_timer() || !settings.min_gap)
        return 0;

    struct task_struct *task = bpf_get_current_task_btf();

    if (!task->mm || task->flags & (PF_KTHREAD | PF_EXITING | PF_IO_WORKER | PF_USER_WORKER) ||
        number_at_exit((const struct pt_regs *)bpf_task_pt_regs(task)) != -1)
        return 0;

    struct task_state *state = state_of(task, false);
    uint64_t now = record_time();

    if (!state || state->verdict != VERDICT_TRACED)
        return 0;
    if (!state->gap.start &&
        !state->has_called) { /* it has been computing since before the trace */
        state->gap.is_partial = true;
        state->gap.start = now;
    }

    uint64_t start = state->gap.start, sampled = state->gap.sampled_at;

    if (start && now - start >= settings.min_gap / 2 &&
        (sampled < start || now - sampled >= sampled - start))
        sample_gap(state, now);
    return 0;
}

/* weft runs this once, just before the end. */
SEC(ITERATOR_SECTION)
int why_gap_open(uint64_t *context)
{
    struct task_struct *task = (struct task_struct *)context[1];
    struct task_state *state = task ? bpf_task_storage_get(&states, task, NULL, 0) : NULL;

    if (state && state->verdict == VERDICT_TRACED)
        send_gap(state, task, record_time(), false);
    return 0;
}
