/* A source turns one kernel interface into records. */
#pragma once

#include "record/sink.h"
#include "record/wants.h"
#include "selection/call_filter.h"
#include "selection/scope.h"
#include "source/workload.h"

/* Where the BPF backend attaches, in the order of --hooks. */
enum hook_choice {
    HOOKS_AUTO,
    HOOKS_TRACEPOINTS,
    HOOKS_FUNCTIONS,
};

struct session;

/* It and all that it points to outlive the sources. */
struct source_config {
    const struct scope *scope;
    const struct selection *selection;
    const struct call_filter *filter; /* or NULL */
    struct capture_wants wants;
    struct workload *workload; /* prepared but not released; or NULL */
    const _Atomic int *ending; /* not 0 once a signal asks weft to end; or NULL */
    uint64_t ring_bytes;       /* a power of two; 0 leaves it to the source */
    uint64_t aux_bytes;
    uint64_t slow_call; /* with wants.why, a call that takes this long gets a NOTE_TIME */
    uint64_t min_gap;   /* for RECORD_GAP; or 0 */
    uint32_t gap_depth; /* of its stack */
    enum hook_choice hooks;
    bool is_delayed; /* the command is released before start() */
    bool lossless;   /* the backend makes threads wait for weft, or fails to open */
    /* For that, in a fork of weft: adds the processes that carry the output of process `weft`. */
    void (*find_readers)(const struct session *session, uint32_t weft, struct id_list *readers);
    const struct session *session;
    const bool *maps_python; /* find_blocked_calls(): process_maps_python(), if that is known */
    bool snapshot;
    bool records_compactly; /* which cannot keep what AUX data needs */
    bool seccomp;          /* ptrace: the command carries a filter that stops only selected calls */
    bool kills_on_exit;    /* ptrace: the tracees die with weft */
    bool detaches_on_exec; /* ptrace: at each exec but the command's first */
    const volatile uint32_t *is_behind; /* ptrace: that of the other backend */
    bool is_beside_backend; /* ptrace: another backend reports tasks, and the other calls */
    bool verbose;           /* say what was found at start-up */
    bool mappings;          /* the model resolves addresses, and needs RECORD_MAPPING */
};

struct model;

struct source_stats {
    const char *name;
    uint64_t ring_bytes, ring_peak;
    uint64_t records, lost;
};

/* A source embeds this struct first. Functions marked optional may be NULL. */
struct source {
    int wake_fd;            /* signals, edge-triggered, that draining is urgent; or -1 */
    bool supplies_mappings; /* though it is for syscalls: `mappings` then needs no event source */
    unsigned sees;          /* under --why: the SEES_* of record/failure.h */
    bool watches_scheduler; /* it can serve `slow_call` and `min_gap`, if it was asked to */
    bool shows_requests;    /* those of io_uring that are selected */
    bool lacks_memory;      /* as its type says */
    struct source_stats stats;
    /* Or NULL. While it is set, a thread that weft has seized stops itself, and must be held. */
    const volatile uint32_t *is_behind;

    /* Begins tracing. A command's tasks stay unseen until its execve. */
    int (*start)(struct source *source, struct error *error);
    /*
     * Passes what is ready to out->accept, in any order but with each task's records in theirs.
     * It may stop after about a megabyte; it then lowers `*complete` to a time before which
     * nothing is left. Comes at least every 20 ms.
     */
    int (*drain)(struct source *source, struct record_sink *out, uint64_t *complete,
                 struct error *error);
    /* Ends tracing and lets every task go. What is left can still be drained. */
    void (*stop)(struct source *source);
    void (*free)(struct source *source);

    /*
     * Optional: sees the records of all sources in time order, just before the model, for what can
     * only be worked out then. Gives the record, a changed copy, or NULL to drop it. It may apply
     * other records first, and keeps what it knows of a task in an attachment.
     */
    const struct record *(*refine)(struct source *source, struct model *model,
                                   const struct record *record);
    /* Optional: whether any task that it follows is still alive. */
    bool (*has_tasks)(struct source *source);
    /* Optional: totals no longer suffice. The calls that follow come with what was wanted. */
    void (*stop_counting)(struct source *source);
    /* Optional: SIGUSR2 asks for a snapshot. */
    void (*snapshot)(struct source *source);
};

#define CLAIM(selector_kind) (1U << (selector_kind))
#define CLAIM_MAPPINGS (1U << 31)

/*
 * What a source's file defines, and src/source/registry.c lists. One that claims SELECT_SYSCALLS is
 * a backend: a trace has one of them, and --backend chooses it by name.
 */
struct source_type {
    const char *name;
    unsigned claims; /* CLAIM() of each kind of selector that it serves */
    /*
     * The source traces nothing until it is started. A backend that this kernel or these privileges
     * cannot run fails with EPERM, EACCES, ENOTSUP, ENOSYS or ENODEV, and the next one is tried.
     */
    struct source *(*open)(const struct source_config *config, struct error *error);

    /* For backends. */
    const char *drawback; /* said on falling back to it: "is slower" */
    bool needs_targets;   /* it cannot trace the whole system */
    bool cannot_wait;     /* it cannot be lossless */
    bool lacks_memory;    /* it cannot copy what arguments point to */
};

/* In the order in which they are tried and opened, and then NULL. */
extern const struct source_type *const source_types[];

/* By its name; or NULL. */
const struct source_type *source_type_find(const char *name);

/* The name of each backend in turn, and then NULL. */
const char *source_backend_name(size_t index);
