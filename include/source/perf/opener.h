/* Opens a list of events for a scope: one descriptor for each event, task and CPU. */
#pragma once

#include "selection/scope.h"
#include "source/perf/event_list.h"

struct perf_handle {
    int fd;
    uint32_t cpu;
    int32_t tid; /* -1 for every task */
    const struct perf_event_spec *spec;
    bool waits_for_exec;
    /*
     * A task that forks while an event is being enabled can get a copy that stays off for good,
     * and hand that on. So an event that tasks inherit is opened enabled. It starts when it gets
     * its ring, which all copies share, or when its count is first read.
     */
    bool runs_early;
    int ring_fd; /* that an early event is yet to get; or -1 */
};

enum perf_start {
    START_LATER,
    START_ON_EXEC, /* for the command; others start later */
    START_NEVER,   /* the events only hold probes */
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
 * Opens every event, with its attr as it stands but for `disabled`, `inherit` and enable_on_exec.
 * Sets the filters. The scope's uid, comm and excluded processes are for the caller to apply, and
 * so is its cgroup unless it is system-wide.
 * Raises the descriptor limit if need be. `handles` starts zeroed; close it after a failure too.
 */
int perf_handles_open(struct perf_handles *handles, const struct perf_event_list *list,
                      const struct scope *scope, enum perf_start start, struct error *error);

/* For a system-wide scope: replaces the events of a CPU that has come online, disabled. */
int perf_handles_reopen_cpu(struct perf_handles *handles, const struct perf_event_list *list,
                            const struct scope *scope, uint32_t cpu, struct error *error);

/* Directs an event to a ring, at once or when it starts. Returns 0 or a negative errno. */
int perf_handle_set_ring(struct perf_handle *handle, int ring_fd);

/* Starts the sideband events ahead of the others. */
void perf_handles_enable_sideband(struct perf_handles *handles);
/* Starts all but those that wait for the command's execve, the sideband events first. */
void perf_handles_enable(struct perf_handles *handles);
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
