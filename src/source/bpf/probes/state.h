/* What the files of the BPF probes share. */
#pragma once

#include "plan.h"
#include "probes.h"

enum probe_hookup {
    HOOKUP_SINGLE, /* on the perf event of a bare probe in tracefs */
    HOOKUP_KPROBE_MULTI,
    HOOKUP_UPROBE_MULTI,
    HOOKUP_UPROBE_SESSION,
    HOOKUPS,
};

/* One for each plan. */
struct served_place {
    struct perf_event_spec *spec;
    struct planned_event event;
    uint64_t offset;                                /* in a user file */
    const struct perf_event_spec *bare[HIT_PHASES]; /* with HOOKUP_SINGLE; either may be NULL */
};

/* The places of one selector. */
struct place_group {
    enum probe_hookup hookup;
    size_t first, count;
    char *path; /* NULL in the kernel */
    bool is_call, is_return;
    struct perf_event_list bare;
    struct perf_handles handles;
};

struct bpf_probes {
    struct perf_reader *reader;
    struct probe_plans plans;
    struct served_place *places;
    struct place_group *groups;
    size_t group_count;
    struct map called; /* the functions that --calls has, by place, and by place and arguments */
    struct perf_event_spec **outputs; /* the first takes no stacks */
    size_t output_count;
    struct perf_event_spec *scheduling; /* or NULL */

    struct probe_programs *programs;     /* NULL until they are loaded */
    const struct perf_handle *connected; /* the reader's handles, as the programs know them */
    struct id_list links;
    int64_t clock_offset;
    uint64_t lost;
};

/* attach.c */

/* Whether the kernel has it, by trying. */
bool hookup_works(enum probe_hookup hookup);
/* Before the programs are loaded. */
void hookup_prepare(struct bpf_probes *probes, enum probe_hookup hookup);
int attach_group(struct bpf_probes *probes, struct place_group *group, struct error *error);
int attach_scheduling(struct bpf_probes *probes, struct error *error);
/* Those that the kernel has dropped before the programs saw them, on the whole machine. */
uint64_t count_missed_hits(const struct bpf_probes *probes);
