/* Which tasks are traced. */
#pragma once

#include "maps.h"

#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_USER_WORKER 0x00004000
#define PF_KTHREAD 0x00200000

/* The id in the tracer's PID namespace; 0 for one that is outside it. */
VERIFIED_ONCE uint32_t visible_id(uint64_t pid)
{
    uint64_t upid = pid + OFFSET_OF(struct pid, numbers) +
                    (uint64_t)tracer.namespace_level * bpf_core_type_size(struct upid);

    if (BPF_CORE_READ((struct pid *)pid, level) < tracer.namespace_level ||
        (uint64_t)BPF_CORE_READ((struct upid *)upid, ns) != tracer.namespace)
        return 0;
    return (uint32_t)BPF_CORE_READ((struct upid *)upid, nr);
}

INLINE void learn_ids(struct task_state *state, const struct task_struct *task)
{
    state->tid = visible_id((uint64_t)BPF_CORE_READ(task, thread_pid));
    state->pid = visible_id((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid));
}

INLINE bool is_listed(uint64_t kind, uint32_t id)
{
    uint64_t key = kind | id;

    return bpf_map_lookup_elem(&ids, &key) != NULL;
}

/* For a task that was there before the start. */
VERIFIED_ONCE int judge_task(struct task_state *state, uint64_t address)
{
    const struct task_struct *task = (const struct task_struct *)address;

    if (!state)
        return 0;
    learn_ids(state, task);

    bool is_traced = is_listed(ID_PROCESS, state->pid) || is_listed(ID_THREAD, state->tid) ||
                     (settings.system_wide && state->tid && !is_listed(ID_EXCLUDED, state->pid));

    if (BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER))
        is_traced = false;
    state->verdict = is_traced ? VERDICT_TRACED : VERDICT_IGNORED;
    return 0;
}

INLINE void count_loss(void)
{
    status.lost_time = record_time();
    __sync_fetch_and_add(&status.lost, 1);
}

/* A pointer as a number, which the verifier lets a function take. */
INLINE uint64_t address_of(const void *pointer)
{
    uint64_t address = 0;

    bpf_probe_read_kernel(&address, sizeof(address), &pointer);
    return address;
}

/* NULL unless the task is traced, or will be from its execve. */
INLINE struct task_state *state_of(struct task_struct *task, bool is_entry)
{
    bool judges_lazily = settings.system_wide || settings.by_ids;

    if (!judges_lazily && !task->bpf_storage)
        return NULL;

    struct task_state *state = bpf_task_storage_get(
        &states, task, NULL, judges_lazily ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);

    if (!state) {
        if (judges_lazily && is_entry && status.running)
            count_loss();
        return NULL;
    }
    if (!status.running)
        return NULL;
    if (judges_lazily && state->verdict == VERDICT_UNKNOWN)
        judge_task(state, address_of(task));
    return state->verdict != VERDICT_IGNORED ? state : NULL;
}

/* Runs the glob's automaton on all its positions at once. */
VERIFIED_ONCE int comm_matches(uint64_t low, uint64_t high)
{
    uint64_t stars = settings.comm_stars;
    uint64_t positions = 1 | (stars & 1) << 1;

    for (int i = 0; i < COMM_SIZE && (low & 0xff) && positions; i++) {
        positions = (positions & tables.comm_positions[low & 0xff]) << 1 | (positions & stars);
        positions |= (positions & stars) << 1;
        low = low >> 8 | high << 56;
        high >>= 8;
    }
    return (positions & settings.comm_accept) != 0;
}

INLINE bool has_other_uid(const struct task_struct *task)
{
    return settings.by_uid && task->cred->uid.val != settings.uid;
}

/* Only a task's own call changes its uid, so both ends of any other agree without its state. */
INLINE bool is_call_of_other_user(const struct task_struct *task, uint32_t rule_flags)
{
    return has_other_uid(task) && !(rule_flags & (RULE_MAY_SET_UID | RULE_CHECKS_EXEC));
}

/* The conditions that can change from one call of the current task to its next. */
INLINE bool passes_conditions(const struct task_struct *task)
{
    if (has_other_uid(task))
        return false;
    if (settings.by_cgroup && bpf_current_task_under_cgroup(&cgroup, 0) != 1)
        return false;
    if (settings.by_cpu) {
        uint32_t cpu = bpf_get_smp_processor_id() % MAX_CPUS;

        if (!(tables.cpus[cpu / 64] >> cpu % 64 & 1))
            return false;
    }
    return !settings.comm_accept ||
           comm_matches(((const uint64_t *)task->comm)[0], ((const uint64_t *)task->comm)[1]);
}
