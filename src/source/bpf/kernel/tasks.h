/* Forks, execs and exits. */
#pragma once

#include "identity.h"
#include "signals.h"

#define SIGNAL_GROUP_EXIT 4

INLINE bool send_change(const struct task_state *state, const struct task_struct *task,
                        struct record_task *record, uint32_t size)
{
    uint32_t cpu = bpf_get_smp_processor_id();

    fill_header(&record->header, RECORD_TASK, state, task, cpu);
    if (record->change != TASK_FORKED && task != bpf_get_current_task_btf()) {
        record->header.uid = UID_UNKNOWN;
        record->header.cgroup = 0;
    }
    record->header.size = size;
    record->header.time = record_time();
    if ((settings.wants.nested_ids || settings.wants.processes) &&
        (record->change == TASK_FORKED || record->change == TASK_EXECUTED) &&
        send_with_identity(record, address_of(task)))
        return true;
    return send_bytes(record, size, cpu, MUST_SEND);
}

/* Until the start, weft is listing the targets' descendants, and would miss one that is born now.
 */
VERIFIED_ONCE int list_child(uint64_t parent, uint64_t child)
{
    uint64_t key = ID_PROCESS | visible_id((uint64_t)BPF_CORE_READ((struct task_struct *)child,
                                                                   group_leader, thread_pid));
    uint8_t listed = 1;

    if (is_listed(ID_PROCESS, visible_id((uint64_t)BPF_CORE_READ((struct task_struct *)parent,
                                                                 group_leader, thread_pid))))
        bpf_map_update_elem(&ids, &key, &listed, BPF_ANY);
    return 0;
}

/* Every new task is judged here, so an id that is used again inherits nothing from its past. */
INLINE void note_fork(struct task_struct *parent_task, struct task_struct *task)
{
    if (settings.by_ids && settings.inherit && !status.running) {
        list_child(address_of(parent_task), address_of(task));
        return;
    }

    const struct task_state *parent = state_of(parent_task, false);
    bool is_followed = parent && parent->verdict == VERDICT_TRACED && settings.inherit;

    if (!status.running || (!is_followed && !settings.system_wide && !settings.by_ids))
        return;

    struct task_state *state =
        bpf_task_storage_get(&states, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (!state) {
        if (is_followed)
            count_loss();
        return;
    }
    learn_ids(state, task);
    if (settings.system_wide && task->pid == task->tgid)
        is_followed = state->tid && !(task->flags & PF_KTHREAD);
    state->verdict = is_followed ? VERDICT_TRACED : VERDICT_IGNORED;
    state->has_called = true;
    if (!is_followed)
        return;
    state->inherited = true;
    __sync_fetch_and_add(&status.children, 1);
    send_change(state, task,
                &(struct record_task){.change = TASK_FORKED,
                                      .other_pid = parent ? parent->pid : 0,
                                      .other_tid = parent ? parent->tid : 0},
                sizeof(struct record_task));
}

SEC(HOOK_SECTION "sched_process_fork")
int on_fork(uint64_t *context)
{
    note_fork((struct task_struct *)context[0], (struct task_struct *)context[1]);
    return 0;
}

/* Replaces on_fork on a preemptible kernel. It also sees the kernel's workers, which no fork makes.
 */
SEC(HOOK_SECTION "sched_wakeup_new")
int on_new_task(uint64_t *context)
{
    struct task_struct *task = (struct task_struct *)context[0];

    if (!(task->flags & (PF_IO_WORKER | PF_USER_WORKER)))
        note_fork(bpf_get_current_task_btf(), task);
    return 0;
}

INLINE void copy_area(struct chunk *chunk, uint8_t argument, uint64_t start, uint64_t end)
{
    uint64_t length = end - start;

    PIN(length);
    if (length > EXEC_AREA_LIMIT)
        length = EXEC_AREA_LIMIT;
    *chunk = (struct chunk){CHUNK_RAW, PHASE_ENTRY,      length < end - start,
                            argument,  (uint32_t)length, start};
    if (bpf_probe_read_user(chunk + 1, (uint32_t)length, (const void *)start) < 0)
        chunk->status = CHUNK_FAULTED;
}

INLINE void send_exec_remains(const struct task_state *state, const struct task_struct *task,
                              const struct linux_binprm *binary)
{
    uint32_t cpu = bpf_get_smp_processor_id();
    struct exec_remains *remains = bpf_ringbuf_reserve(ring_of(cpu), sizeof(*remains), 0);

    if (!remains)
        return;

    long length = bpf_probe_read_kernel_str(remains->path_text, PLAN_PATH_LIMIT, binary->filename);

    fill_header(&remains->header, RECORD_CALL_DATA, state, task, cpu);
    remains->header.size = sizeof(*remains);
    remains->header.flags = DATA_OF_EXEC;
    if (BPF_CORE_READ(binary, interp) != BPF_CORE_READ(binary, filename))
        remains->header.flags |= DATA_OF_SCRIPT;
    if (BPF_CORE_READ(binary, fdpath))
        remains->header.flags |= DATA_OF_FD_PATH;
    remains->header.time = just_after_entry(state);
    remains->path = (struct chunk){.length = length > 0 ? (uint32_t)length - 1 : 0};
    copy_area(&remains->areas[0].chunk, 0, task->mm->arg_start, task->mm->arg_end);
    copy_area(&remains->areas[1].chunk, 1, task->mm->env_start, task->mm->env_end);
    bpf_ringbuf_submit(remains, BPF_RB_NO_WAKEUP);
}

INLINE void note_exec(struct task_state *state, const struct task_struct *task)
{
    struct record_task record = {
        .change = TASK_EXECUTED, .other_pid = state->pid, .other_tid = state->tid};

    state->fault_count = 0;
    state->verdict = VERDICT_TRACED;
    state->tid = state->pid;
    state->exec_is_noted = true;
    send_change(state, task, &record, sizeof(record));
}

SEC(HOOK_SECTION "sched_process_exec")
int on_exec(uint64_t *context)
{
    struct task_struct *task = (struct task_struct *)context[0];
    struct task_state *state = state_of(task, false);

    if (!state)
        return 0;
    if (settings.plans && state->phase == CALL_SENT && state->fault_count)
        send_exec_remains(state, task, (const struct linux_binprm *)context[2]);
    note_exec(state, task);
    return 0;
}

/* Only the first call for a task does anything. */
INLINE void note_exit(struct task_struct *task, bool is_current)
{
    struct task_state *state = state_of(task, false);
    struct {
        struct record_task record;
        struct chunk cpu_time;
    } end = {{.change = TASK_EXITED, .status = task->exit_code},
             {.kind = CHUNK_CPU_TIME, .address = task->se.sum_exec_runtime}};

    if (!state || state->verdict != VERDICT_TRACED)
        return;
    if (is_current)
        send_held_signal(state);
    if (task->signal->flags & SIGNAL_GROUP_EXIT)
        end.record.status = task->signal->group_exit_code;
    /* A leader that makes way for a thread's execve: the process goes on. */
    if (task->pid == task->tgid && BPF_CORE_READ(task, signal, group_exec_task))
        end.record.change = TASK_GONE;

    bool has_given_id_away = state->tid == state->pid && task->pid != task->tgid;
    uint32_t size = settings.wants.processes ? sizeof(end) : sizeof(end.record);

    if (!has_given_id_away && !send_change(state, task, &end.record, size) &&
        settings.wants.signals)
        count_loss();
    state->verdict = VERDICT_IGNORED;
    state->was_traced = true;
    if (state->inherited)
        __sync_fetch_and_add(&status.children, UINT64_MAX);
}

SEC(HOOK_SECTION "sched_process_exit")
int on_task_exit(uint64_t *context)
{
    note_exit((struct task_struct *)context[0], true);
    return 0;
}

SEC(HOOK_SECTION "sched_process_exit")
int on_exit_event(__attribute__((unused)) void *context)
{
    note_exit(bpf_get_current_task_btf(), true);
    return PASS_ON;
}

SEC(HOOK_SECTION "sched_process_free")
int on_task_free(uint64_t *context)
{
    note_exit((struct task_struct *)context[0], false);
    return 0;
}

/* Run once by weft itself, and attached to nothing. */
SEC("raw_tp")
int learn_tracer(__attribute__((unused)) void *context)
{
    const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    uint32_t level = BPF_CORE_READ(pid, level);
    const struct upid *upid = upid_at(pid, level);

    tracer.namespace_level = level;
    tracer.namespace = (uint64_t)BPF_CORE_READ(upid, ns);
    tracer.root_dentry = (uint64_t)BPF_CORE_READ(task, fs, root.dentry);
    tracer.root_mount = (uint64_t)BPF_CORE_READ(task, fs, root.mnt) - OFFSET_OF(struct mount, mnt);
    return 0;
}
