/* One attached thread. */
#pragma once

#include <stdbool.h>

#include "abi/plan.h"
#include "base/map.h"
#include "debuginfo/go_thread.h"
#include "selection/injection.h"

/* What the threads of a process share. */
struct traced_process {
    uint32_t pid;
    size_t threads;
    bool mappings_are_current;
    bool maps_python;
    struct map sent_mappings; /* a set of hashes */
};

/* What --inject does to the call that a task is in. */
struct injected_call {
    struct injection_rule *rules[INJECT_ACTIONS]; /* the one that gives each action; or NULL */
    uint16_t marks;                               /* record/injected.h */
    int signal;                                   /* still to be sent; or 0 */
    bool must_send_signal;                        /* resuming with it would not do */
    bool awaits_exit;                             /* which is reported once the delay has passed */
    uint64_t args[SYSCALL_ARGS];
};

struct tracee {
    uint32_t tid;
    struct traced_process *process;
    bool was_interrupted; /* by the tracer, and has not stopped for that yet */
    bool was_blocked;     /* when the tracer attached, so its next call is that one again */
    bool is_excluded;     /* followed only for its children's sake */
    bool awaits_exec;     /* the command, while it is still weft's own code */
    bool is_group_stopped;

    char comm[COMM_SIZE];
    uint32_t uid;
    uint64_t cgroup;
    uint64_t system_time;   /* at its latest stop, if that is wanted */
    uint64_t identified_at; /* when those three were read */
    uint64_t cpu_time;      /* of its process, once that has ended with it; or 0 */
    bool opened_for_writing;
    struct go_thread go_thread;

    struct {
        bool is_open, is_reported;
        bool lacks_inputs; /* the page guard refused a read at entry */
        enum abi abi;
        int32_t number;
        uint32_t cpu;
        uint64_t entry_time, entry_system_time;
        uint64_t registers[PLAN_REGISTERS];
    } call;

    struct injected_call injected;
    struct map rule_counts;     /* the calls that a rule has matched, by rule and syscall */
    uint64_t lineage, children; /* see inject_inherit() */
    uint64_t sent_signals;      /* a mask of those that were ever injected */
    uint64_t held_until;        /* when an injected delay ends; or 0 */
    bool is_braked; /* it is held for --lossless, and `held_until` is when to look again */
};

/* Zeroed is empty. */
struct tracees {
    struct map by_tid, processes;
};

static inline struct tracee *tracees_find(const struct tracees *tracees, uint32_t tid)
{
    return map_get(&tracees->by_tid, tid);
}

struct tracee *tracees_add(struct tracees *tracees, uint32_t pid, uint32_t tid);
void tracees_remove(struct tracees *tracees, struct tracee *tracee);

/* After an exec by a thread that was not the leader: it replaces the one that had `tid`. */
void tracees_renumber(struct tracees *tracees, struct tracee *tracee, uint32_t tid);

void tracees_free(struct tracees *tracees);
