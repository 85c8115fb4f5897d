/* Turns selectors into named perf_event_attrs. */
#pragma once

#include "base/parse.h"
#include "selection/selection.h"
#include "source/perf/translate.h"
#include "tracefs/probe/progress.h"

/* Its attr says only what to count: the type, the configs and the exclude bits. */
struct perf_event_spec {
    struct perf_origin origin;
    char *name; /* "sched:sched_switch", "kprobe:tcp_sendmsg", "cs_etm", "cycles:u", "majfault" */
    char *format_text;   /* of a tracepoint; or NULL */
    char *filter;        /* for the kernel; or NULL */
    char *probe_event;   /* a probe's "GROUP:EVENT" in tracefs; or NULL */
    char *first_place;   /* for a further place of an installed probe, the probe's name; or NULL */
    struct id_list cpus; /* those that its PMU is limited to; empty for all */
    const struct selector *selector; /* or NULL */
    bool tells_return_address;       /* see return_addresses.c */
    bool is_optional; /* one of many that a glob matched: skip it with a notice if it is refused */
    bool is_refused;
    bool is_sideband;       /* reports task changes, so -C and -G do not limit it */
    bool is_for_every_task; /* BPF writes to it, and applies the scope's targets itself */
    bool is_made_by_bpf;    /* it is only described: its hits come through such an event */
    uint16_t type_flags;    /* of its RECORD_EVENT_TYPE */
};

/* Zeroed is empty. A spec keeps its address, and its `type_id` is its index plus 1. */
struct perf_event_list {
    struct perf_event_spec **specs;
    size_t count;
    struct transient_probes *probes;
    struct bpf_probes *bpf;          /* that may serve probes in place of tracefs; or NULL */
    struct probe_progress *progress; /* or NULL */
};

/* Adds what each selector but those of syscalls and markers matches, once. Makes one-run probes. */
int perf_event_list_select(struct perf_event_list *list, const struct selection *selection,
                           struct error *error);

/* Adds a zeroed event. */
struct perf_event_spec *perf_event_list_add(struct perf_event_list *list, const char *name);

/* Adds the tracepoint "GROUP:NAME". */
struct perf_event_spec *perf_event_list_add_tracepoint(struct perf_event_list *list,
                                                       const char *name, struct error *error);

/* Makes a selector's probes in tracefs, and adds their events. Returns how many. */
int perf_event_list_add_probes(struct perf_event_list *list, const struct probe_selector *selector,
                               struct error *error);

/* Keeps only the first `count`. */
void perf_event_list_truncate(struct perf_event_list *list, size_t count);

/* Also deletes the one-run probes: close the events first. */
void perf_event_list_free(struct perf_event_list *list);
