/*
 * A source that reads perf events from a ring on each CPU, with the changes of the scope's tasks.
 * The event source, the perf backend and the marker source each embed one.
 */
#pragma once

#include "base/map.h"
#include "source/perf/opener.h"
#include "source/perf/ring.h"
#include "source/seed.h"
#include "source/source.h"

/* A CPU's ring; or that of one AUX event on it. */
struct perf_channel {
    struct perf_ring ring;
    uint32_t cpu;
    uint64_t generation;               /* of the CPU when its events were opened */
    const struct perf_event_spec *aux; /* or NULL */
    int anchor;                        /* an idle event of weft's own that holds the ring; or -1 */
    uint64_t last_time;

    struct perf_losses {
        uint64_t announced;                   /* by the kernel, in the ring */
        uint64_t counted, sideband_counted;   /* by the events, as last read */
        uint64_t reported, sideband_reported; /* by weft */
    } lost;
    bool may_have_lost;

    uint32_t previous_pid, previous_tid; /* who made the last tracepoint event */
    uint32_t previous_kernel_tid;
    struct map last_ids; /* by type id: what catches the events that come twice */

    uint64_t aux_position;
    int aux_restarts; /* rounds in which the event is still to be enabled again */
};

struct perf_reader {
    struct source source;
    const struct source_config *config;

    /* For the owner to set before opening. */
    struct perf_event_list events;
    enum seed_parts parts; /* which mappings to report, if any */
    uint64_t tag;          /* the config2 of the event that every traced task gets */
    bool before_exec;      /* trace the command from the start, not from within its execve */
    /* Optional: builds the record for a sample of an event without a selector; or NULL. */
    struct record *(*translate)(struct perf_reader *reader, const struct perf_event_spec *spec,
                                const struct perf_sample *sample);

    struct text refined, with_returns;
    struct record latest_caller; /* the header of the latest record, if that was a call's */
    struct scope scope;          /* as far as the kernel is to apply it */
    struct perf_handles handles;
    struct perf_channel *channels;
    size_t channel_count;
    struct map specs_by_id;
    const struct perf_event_spec *sideband, *uid_enter, *uid_exit;
    struct text record;
    struct perf_backlog *backlog; /* records for the next drain */
    bool on_exec, is_running, wants_snapshot;
    bool samples_cgroups, in_first_namespace, counts_losses;
    bool own_clock; /* events are stamped by perf's default clock */
    int64_t clock_offset;
    uint64_t start_time, cpus_checked;
    bool lacks_mappings; /* some were lost since /proc was last read */
    uint64_t next_recovery;
};

/* Sets every function of `source`, which the owner may then replace or wrap. */
void perf_reader_init(struct perf_reader *reader, const struct source_config *config,
                      const char *name);

/* Opens `events`. After a failure too, the source's free() cleans up. */
int perf_reader_open(struct perf_reader *reader, struct error *error);

int perf_reader_start(struct source *source, struct error *error);
int perf_reader_drain(struct source *source, struct record_sink *out, uint64_t *complete,
                      struct error *error);
/* Fills in uids and cgroups if they are wanted. */
const struct record *perf_reader_refine(struct source *source, struct model *model,
                                        const struct record *record);
/* Also frees the allocation that starts with the reader. */
void perf_reader_free(struct source *source);

/* Keeps records for the start of the next drain. */
struct record_sink *perf_reader_backlog(struct perf_reader *reader);

/* Adds the processes that a scope's targets are when it starts; none if it is system-wide. */
void perf_reader_list_processes(const struct perf_reader *reader, struct id_list *pids);

/* Sets an attr to capture a stack. */
void perf_ask_for_stack(struct perf_origin *origin, const struct stack_request *request,
                        bool with_kernel);

/* Whether this process numbers tasks as the kernel's own fields do. */
bool is_first_pid_namespace(void);

/* Whether stacks need to be told the addresses that user return probes replace. */
bool reader_follows_return_addresses(const struct perf_reader *reader);
