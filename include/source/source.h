/* A source turns one kernel interface into records. */
#pragma once

#include "record/stage.h"
#include "record/wants.h"
#include "selection/scope.h"
#include "selection/selection.h"
#include "source/workload.h"

/* Tests that a source may apply to calls, to save work. Later stages apply them again. */
struct call_filter {
    uint64_t least_duration; /* nanoseconds */
    struct plan_op *ops;     /* ops[0] is PLAN_END */
    size_t op_count;
    /* Indexes in `ops`, laid out as in struct selection. Exit plans may use PLAN_RESULT. */
    uint32_t at_entry[ABI_OTHER + 1][SYSCALL_NUMBERS + 1];
    uint32_t at_exit[ABI_OTHER + 1][SYSCALL_NUMBERS + 1];
};

/* Whether any call is judged only when it returns. */
static inline bool call_filter_judges_results(const struct call_filter *filter)
{
    for (size_t abi = 0; abi <= ABI_OTHER; abi++)
        for (size_t number = 0; number <= SYSCALL_NUMBERS; number++)
            if (filter->at_exit[abi][number])
                return true;
    return filter->least_duration > 0;
}

/* It and all that it points to outlive the sources. */
struct source_config {
    const struct scope *scope;
    const struct selection *selection;
    const struct call_filter *filter; /* or NULL */
    struct capture_wants wants;
    struct workload *workload; /* prepared but not released; or NULL */
    uint64_t ring_bytes;       /* a power of two; 0 leaves it to the source */
    uint64_t aux_bytes;
    bool is_delayed; /* the command is released before start() */
    bool snapshot;
    bool seccomp;  /* ptrace: the command carries a filter that stops only selected calls */
    bool verbose;  /* say what was found at start-up */
    bool mappings; /* later stages resolve addresses, and need RECORD_MAPPING */
};

struct source_stats {
    const char *name;
    uint64_t ring_bytes, ring_peak;
    uint64_t records, lost;
};

/* A source embeds this struct first. Functions marked optional may be NULL. */
struct source {
    int wake_fd;            /* signals, edge-triggered, that draining is urgent; or -1 */
    bool supplies_mappings; /* though it is for syscalls: `mappings` then needs no event source */
    struct source_stats stats;

    /* Begins tracing. A command's tasks stay unseen until its execve. */
    int (*start)(struct source *source, struct error *error);
    /*
     * Passes what is ready to out->accept, in any order but with each task's records in theirs.
     * It may stop after about a megabyte; it then lowers `*complete` to a time before which
     * nothing is left. Comes at least every 20 ms.
     */
    int (*drain)(struct source *source, struct stage *out, uint64_t *complete, struct error *error);
    /* Ends tracing and lets every task go. What is left can still be drained. */
    void (*stop)(struct source *source);
    void (*free)(struct source *source);

    /* Optional: a stage for the ordered stream, for what can only be done in time order. */
    struct stage *(*after_ordering)(struct source *source, struct stage *next);
    /* Optional: whether any task that it follows is still alive. */
    bool (*has_tasks)(struct source *source);
    /* Optional: SIGUSR2 asks for a snapshot. */
    void (*snapshot)(struct source *source);
};

/*
 * Each opens a source that traces nothing until it is started. A backend that this kernel or
 * these privileges cannot run fails with EPERM, EACCES, ENOTSUP, ENOSYS or ENODEV, and the next one
 * is tried.
 */
struct source *bpf_source_open(const struct source_config *config, struct error *error);
struct source *perf_syscall_source_open(const struct source_config *config, struct error *error);
struct source *ptrace_source_open(const struct source_config *config, struct error *error);

/* Tracepoints, probes, faults and AUX; and, with `mappings`, task changes and mappings. */
struct source *event_source_open(const struct source_config *config, struct error *error);

/* What reaches only ftrace's buffer: trace_marker and trace_printk. */
struct source *marker_source_open(const struct source_config *config, struct error *error);
