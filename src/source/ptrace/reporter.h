/* Makes the records of the ptrace source. Each function takes a tracee that is stopped or gone. */
#pragma once

#include "source/ptrace/copier.h"
#include "source/ptrace/queue.h"
#include "source/ptrace/tracee.h"
#include "source/source.h"

struct reporter {
    const struct source_config *config;
    struct record_queue *queue;
    bool is_on;
    bool has_proc;
    uint64_t now; /* the time of the stop that is being reported */
    uint64_t reported_calls;

    bool has_seen_ring;

    struct copier copier;
    struct text record;
    uint64_t identities_changed_at;
    uint32_t comm_tid; /* the task that was identified last, or 0; and its open /proc/TID/comm */
    int comm_fd;
    struct map cgroup_ids; /* of those announced, by a hash of the path */
};

void reporter_init(struct reporter *reporter, const struct source_config *config,
                   struct record_queue *queue);
void reporter_destroy(struct reporter *reporter);

/* At a syscall stop or a seccomp stop. */
void report_call(struct reporter *reporter, struct tracee *tracee);

/* At a signal's delivery, or with SIGNAL_STOPPED at a group stop. */
void report_signal(struct reporter *reporter, struct tracee *tracee, int signal, uint16_t flags);

/* `change` holds all but the header. */
void report_task(struct reporter *reporter, struct tracee *tracee, struct record_task change);

/* For the files that implement the above. */

static inline bool reporter_shows(const struct reporter *reporter, const struct tracee *tracee)
{
    return reporter->is_on && !tracee->is_excluded && !tracee->awaits_exec;
}

/* Reads the tracee's name, uid and cgroup again if they may have changed. */
void reporter_identify(struct reporter *reporter, struct tracee *tracee);

/* Starts `record` with the tracee's header; reporter_send() queues it. */
void *reporter_begin(struct reporter *reporter, const struct tracee *tracee, enum record_type type);
void reporter_send(struct reporter *reporter);

/* Sends the executable mappings that are new since the last time, if mappings are wanted. */
void reporter_update_mappings(struct reporter *reporter, struct tracee *tracee);
