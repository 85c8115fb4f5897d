/* --sched: tells of a thread whenever its settings, its migrations or its worst wait change. */
#pragma once

#include "scope.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct sched_info___scheduled {
    unsigned long pcount;
    unsigned long long run_delay;
};

struct sched_entity___scheduled {
    uint64_t nr_migrations;
};

struct cpumask___scheduled {
    unsigned long bits[1];
};

struct task_struct___scheduled {
    unsigned policy;
    int normal_prio;
    struct cpumask___scheduled cpus_mask;
    struct sched_entity___scheduled se;
    struct sched_info___scheduled sched_info;
};
#pragma clang attribute pop

struct scheduling_log {
    bool has_begun;
    uint64_t first_migrations, run_delay;
    struct probe_hit hit;
    struct scheduling_fields told;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct scheduling_log);
} scheduling_logs SEC(".maps");

INLINE struct scheduling_log *log_of(struct task_struct *task)
{
    const struct task_struct___scheduled *own = (void *)task;
    struct scheduling_log *log = counts.running ? storage_of(&scheduling_logs, task) : NULL;

    if (log && !log->has_begun) {
        log->has_begun = true;
        log->first_migrations = own->se.nr_migrations;
        log->run_delay = own->sched_info.run_delay;
    }
    return log;
}

/* The kernel sums a task's waits, and one wait lies between any two of its turns on a CPU. */
INLINE int see_current(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct task_struct___scheduled *own = (void *)task;
    struct scheduling_log *log = (uint32_t)bpf_get_current_pid_tgid() ? log_of(task) : NULL;

    if (!log)
        return 0;

    struct scheduling_fields *told = &log->told;
    struct scheduling_fields now = {.policy = own->policy,
                                    .priority = own->normal_prio,
                                    .migrations = own->se.nr_migrations - log->first_migrations};
    uint64_t wait = own->sched_info.run_delay - log->run_delay, differences = 0;
    uint32_t size = bpf_core_field_size(own->cpus_mask);

    log->run_delay += wait;
    now.worst_wait = wait > told->worst_wait ? wait : told->worst_wait;
    bpf_probe_read_kernel(now.cpus, size < sizeof(now.cpus) ? size : sizeof(now.cpus),
                          &own->cpus_mask);
    for (size_t i = 0; i < sizeof(now) / sizeof(uint64_t); i++)
        differences |= ((uint64_t *)&now)[i] ^ ((uint64_t *)told)[i];
    if (!differences)
        return 0;
    *told = now;
    log->hit.plan = HIT_OF_SCHEDULER;
    log->hit.time = bpf_ktime_get_ns();
    send_hit(context, 0, &log->hit, sizeof(log->hit) + sizeof(*told));
    return 0;
}

SEC("?tp_btf/sched_switch")
int on_thread_switch(uint64_t *arguments)
{
    log_of((struct task_struct *)arguments[2]);
    return see_current(arguments);
}

/* This one fires in a thread that never leaves its CPU. */
SEC("?tp_btf/sched_stat_runtime")
int on_thread_tick(void *context)
{
    return see_current(context);
}

SEC("?tp_btf/sched_process_exit")
int on_thread_exit(void *context)
{
    return see_current(context);
}
