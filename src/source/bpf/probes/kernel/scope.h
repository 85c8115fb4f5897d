/* Which tasks are traced, and how their hits get out. */
#pragma once

#include <linux/bpf.h>
#include <linux/errno.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "../shared.h"

#define INLINE static inline __attribute__((always_inline))
#define VERIFIED_ONCE __attribute__((noinline, weak))

struct task_struct;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct list_head___probed {
    struct list_head___probed *next;
};

struct perf_event_attr___probed {
    uint64_t config2;
};

struct perf_event___probed {
    struct list_head___probed event_entry;
    enum perf_event_state___probed {
        PERF_EVENT_STATE_INACTIVE
    } state;
    struct perf_event_attr___probed attr;
};

struct perf_event_context___probed {
    struct list_head___probed event_list;
};

struct task_struct___one_context {
    struct perf_event_context___probed *perf_event_ctxp;
};

struct task_struct___two_contexts { /* before Linux 6.2; the second is for software events */
    struct perf_event_context___probed *perf_event_ctxp[2];
};
#pragma clang attribute pop

const volatile struct probe_scope scope = {0};
struct probe_counts counts = {0};

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} outputs SEC(".maps");

enum {
    MAX_EVENTS_OF_A_TASK = 1 << 20
};

struct event_walk {
    struct list_head___probed *head, *next;
    bool is_tagged;
};

static long look_at_event(__attribute__((unused)) uint32_t index, struct event_walk *walk)
{
    struct list_head___probed *entry = walk->next;
    struct perf_event___probed *event =
        (void *)((char *)entry -
                 bpf_core_field_offset(((struct perf_event___probed *)0)->event_entry));

    if (!entry || entry == walk->head)
        return 1;
    walk->next = BPF_CORE_READ(entry, next);
    walk->is_tagged =
        BPF_CORE_READ(event, attr.config2) == scope.tag && (int)BPF_CORE_READ(event, state) >= 0;
    return walk->is_tagged;
}

/* perf has worked out the scope already: it hands its events down, and enables them at an exec. */
INLINE bool is_traced(struct task_struct *task)
{
    struct task_struct___one_context *new = (void *)task;
    struct task_struct___two_contexts *old = (void *)task;
    struct perf_event_context___probed *context;

    if (!scope.tag)
        return true;
    if (bpf_core_field_exists(new->perf_event_ctxp))
        context = BPF_CORE_READ(new, perf_event_ctxp);
    else
        context = BPF_CORE_READ(old, perf_event_ctxp[1]);
    if (!context)
        return false;

    struct event_walk walk = {&context->event_list, BPF_CORE_READ(context, event_list.next), false};

    bpf_loop(MAX_EVENTS_OF_A_TASK, look_at_event, &walk, 0);
    return walk.is_tagged;
}

/* What a map keeps of a traced task; NULL for any other. */
INLINE void *storage_of(void *map, struct task_struct *task)
{
    void *storage = bpf_task_storage_get(map, task, NULL, 0);

    if (storage || !is_traced(task))
        return storage;
    storage = bpf_task_storage_get(map, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!storage)
        __sync_fetch_and_add(&counts.lost, 1);
    return storage;
}

/* perf counts what a full ring loses. An event that is off belongs to another cgroup. */
INLINE void send_hit(void *context, uint32_t output, struct probe_hit *hit, uint64_t size)
{
    hit->kernel_tid = (uint32_t)bpf_get_current_pid_tgid();

    long result = bpf_perf_event_output(
        context, &outputs, output * scope.cpus + bpf_get_smp_processor_id(), hit, size);

    if (result && result != -ENOSPC && result != -EOPNOTSUPP &&
        !(result == -ENOENT && scope.skips_cpus))
        __sync_fetch_and_add(&counts.lost, 1);
}
