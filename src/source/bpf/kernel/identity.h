/* A new task's or program's ids, namespaces and command line. */
#pragma once

#include "record/identity.h"
#include "records.h"

struct namespaces_chunk {
    struct chunk chunk;
    uint32_t inodes[NAMESPACE_KINDS];
};

enum {
    IDS_ROOM = sizeof(struct chunk) + MAX_NESTED_IDS * sizeof(struct nested_id),
    FORK_ROOM = sizeof(struct record_task) + sizeof(struct namespaces_chunk) + IDS_ROOM,
    EXEC_ROOM = FORK_ROOM + sizeof(struct chunk) + COMMAND_LINE_LIMIT + sizeof(uint64_t),
};

INLINE const struct upid *upid_at(const struct pid *pid, uint64_t level)
{
    return (const void *)((uint64_t)pid + OFFSET_OF(struct pid, numbers) +
                          level * bpf_core_type_size(struct upid));
}

INLINE uint32_t inode_of_upid(const struct upid *upid)
{
    const struct pid_namespace *namespace = BPF_CORE_READ(upid, ns);

    return BPF_CORE_READ(namespace, ns.inum);
}

/* A kernel may be built without a kind of namespace. */
#define INODE_OF(proxy, type, field) \
    (bpf_core_field_exists(((struct type *)0)->ns) ? BPF_CORE_READ(proxy, field, ns.inum) : 0)

INLINE void put_namespaces(struct namespaces_chunk *out, const struct task_struct *task,
                           const struct upid *innermost)
{
    const struct nsproxy *proxy = BPF_CORE_READ(task, nsproxy);

    out->chunk = (struct chunk){.kind = CHUNK_NAMESPACES, .length = sizeof(out->inodes)};
    out->inodes[NAMESPACE_CGROUP] = INODE_OF(proxy, cgroup_namespace, cgroup_ns);
    out->inodes[NAMESPACE_IPC] = INODE_OF(proxy, ipc_namespace, ipc_ns);
    out->inodes[NAMESPACE_MOUNT] = INODE_OF(proxy, mnt_namespace, mnt_ns);
    out->inodes[NAMESPACE_NET] = INODE_OF(proxy, net, net_ns);
    out->inodes[NAMESPACE_PID] = inode_of_upid(innermost);
    out->inodes[NAMESPACE_TIME] = INODE_OF(proxy, time_namespace, time_ns);
    out->inodes[NAMESPACE_USER] = BPF_CORE_READ(task, cred, user_ns, ns.inum);
    out->inodes[NAMESPACE_UTS] = INODE_OF(proxy, uts_namespace, uts_ns);
}

/* The task is the current one. Returns the size of the chunk. */
INLINE uint64_t put_command_line(struct chunk *chunk, const struct task_struct *task)
{
    uint64_t start = BPF_CORE_READ(task, mm, arg_start);
    uint64_t whole = BPF_CORE_READ(task, mm, arg_end) - start, length = whole;

    PIN(length);
    if (length > COMMAND_LINE_LIMIT)
        length = COMMAND_LINE_LIMIT;
    *chunk = (struct chunk){
        .kind = CHUNK_COMMAND_LINE, .status = length < whole, .length = (uint32_t)length};
    *(uint64_t *)((char *)(chunk + 1) + (length & ~UINT64_C(7))) = 0;
    if (bpf_probe_read_user(chunk + 1, (uint32_t)length, (const void *)start) < 0)
        return 0;
    return sizeof(*chunk) + (length + 7) / 8 * 8;
}

/* Sends a fork or an exec with its chunks. Returns false if the ring has no room for those. */
VERIFIED_ONCE int send_with_identity(const struct record_task *change, uint64_t address)
{
    if (!change || !(settings.wants.nested_ids || settings.wants.processes))
        return false;

    const struct task_struct *task = (const struct task_struct *)address;
    const struct pid *tid = BPF_CORE_READ(task, thread_pid);
    const struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    uint64_t level = BPF_CORE_READ(tid, level), depth = level - tracer.namespace_level;
    bool has_command_line = settings.wants.processes && change->change == TASK_EXECUTED;
    uint64_t room = has_command_line ? EXEC_ROOM : FORK_ROOM;
    void *ring = ring_of(change->header.cpu);
    uint64_t filled = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);

    PIN(depth);
    if (depth > MAX_NESTED_IDS)
        return false;

    struct record_task *record = bpf_ringbuf_reserve(ring, room, 0);

    if (!record)
        return false;
    *record = *change;

    struct chunk *chunk = (struct chunk *)(record + 1);
    uint64_t length = depth * sizeof(struct nested_id), size = sizeof(*record);

    if (settings.wants.processes) {
        put_namespaces((struct namespaces_chunk *)chunk, task, upid_at(tid, level));
        chunk = (struct chunk *)((struct namespaces_chunk *)chunk + 1);
        size += sizeof(struct namespaces_chunk);
    }
    *chunk = (struct chunk){.kind = CHUNK_NESTED_IDS, .length = (uint32_t)length};
    size += sizeof(*chunk) + length;
    if (has_command_line)
        size += put_command_line((struct chunk *)((char *)(chunk + 1) + length), task);
    record->header.size = (uint32_t)size;
#pragma clang loop unroll(disable)
    for (uint64_t i = 0; i < MAX_NESTED_IDS && i < depth; i++) {
        const struct upid *own = upid_at(tid, tracer.namespace_level + 1 + i);
        const struct upid *leaders = upid_at(pid, tracer.namespace_level + 1 + i);

        ((struct nested_id *)(chunk + 1))[i] =
            (struct nested_id){inode_of_upid(own), (uint32_t)BPF_CORE_READ(leaders, nr),
                               (uint32_t)BPF_CORE_READ(own, nr), 0};
    }
    bpf_ringbuf_submit(record, wake_flag(filled, room));
    return true;
}
