/*
 * The probes that BPF serves for the event source: those of --calls and --fields, and many places
 * that the kernel can attach at once. Their hits come through the source's perf rings.
 */
#pragma once

#include "source/perf/reader.h"
#include "tracefs/probe/definition.h"

struct bpf_probes;

/* The reader's events are not selected yet. */
struct bpf_probes *bpf_probes_new(struct perf_reader *reader);

/* Adds a selector's events to the reader's and returns 1; or returns 0 to leave them to tracefs. */
int bpf_probes_take(struct bpf_probes *probes, const struct selector *selector,
                    struct probe_definitions *list, struct error *error);
/* The same for SELECT_SCHEDULING. Where BPF cannot run, it gives a notice. */
void bpf_probes_take_scheduling(struct bpf_probes *probes, const struct selector *selector);

/* Once the reader is open. It may mark events as refused. */
int bpf_probes_attach(struct bpf_probes *probes, struct error *error);

void bpf_probes_set_running(struct bpf_probes *probes, bool running);
/* As translate() of the reader. */
struct record *bpf_probes_translate(struct bpf_probes *probes, const struct perf_event_spec *spec,
                                    const struct perf_sample *sample);
/* After each drain of the reader: passes on the losses that perf has not counted. */
void bpf_probes_drain(struct bpf_probes *probes, struct record_sink *out);

/* Says what was missed. Call it before the reader is freed. */
void bpf_probes_free(struct bpf_probes *probes);
