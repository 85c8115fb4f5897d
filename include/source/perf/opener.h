/* Opens a list of events for a scope: one descriptor for each event, task and CPU. */
#pragma once

#include "selection/scope.h"
#include "source/perf/event_list.h"

struct perf_handle {
    int fd;
    uint32_t cpu;
    int32_t tid; /* -1 for every task */
    const struct perf_event_spec *spec;
};

struct perf_handles {
    struct perf_handle *items;
    size_t count;
    struct id_list cpus; /* all that the machine has, offline ones too */
    /* A thread appeared while opening, and may have both inherited an event and got its own. */
    bool may_repeat;
    struct probe_misses *misses; /* reported when the handles are closed; or NULL */
};

/*
 * Opens every event disabled, with its attr as it stands but for `inherit` and, with `on_exec`,
 * enable_on_exec for the command. Sets the filters. The scope's uid, comm and excluded processes
 * are for the caller to apply, and so is its cgroup unless it is system-wide.
 * Raises the descriptor limit if need be. `handles` starts zeroed; close it after a failure too.
 */
int perf_handles_open(struct perf_handles *handles, const struct perf_event_list *list,
                      const struct scope *scope, bool on_exec, struct error *error);

/* For a system-wide scope: replaces the events of a CPU that has come online, disabled. */
int perf_handles_reopen_cpu(struct perf_handles *handles, const struct perf_event_list *list,
                            const struct scope *scope, uint32_t cpu, struct error *error);

/* Enables all but those that wait for the command's execve. */
void perf_handles_enable(const struct perf_handles *handles, const struct scope *scope,
                         bool on_exec);
/* In the opposite order. */
void perf_handles_disable(const struct perf_handles *handles);
void perf_handles_close(struct perf_handles *handles);

/* The bare syscall, close-on-exec. Returns the descriptor or a negative errno. */
int perf_open(const struct perf_event_attr *attr, int tid, int cpu, unsigned long flags);

/* Opens an event on this thread, and closes it. Returns 0 or a negative errno. */
int perf_try(const struct perf_event_attr *attr);

/* Words the kernel's refusal of an event, with the way out. Returns -code. */
int perf_explain_refusal(const char *name, const struct perf_event_attr *attr, int code,
                         struct error *error);

/* 0 while a CPU is offline; else a number that is new each time it has come online. */
uint64_t perf_cpu_generation(uint32_t cpu);
