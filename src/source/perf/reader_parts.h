/* What the files of a perf_reader ask of each other. */
#pragma once

#include "source/perf/reader.h"

enum {
    AUX_RESTART_ROUNDS = 2,
};

/* attributes.c: adds the reader's own events, and completes every attr. */
int reader_settle_attributes(struct perf_reader *reader, struct error *error);
/* An event that never fires, on the reader's clock. */
struct perf_event_attr reader_idle_attr(const struct perf_reader *reader);

/* channels.c: maps the rings, and directs every event to one. */
int reader_map_channels(struct perf_reader *reader, struct error *error);
void reader_unmap_channel(struct perf_channel *channel);
/* Opens and enables the events of a CPU that has come online. Its rings must be empty. */
int reader_revive_cpu(struct perf_reader *reader, uint32_t cpu, struct error *error);

/* drain.c: returns false if it stopped before the ring was empty. */
bool reader_drain_channel(struct perf_reader *reader, struct perf_channel *channel,
                          struct record_sink *out);

/* aux.c */
void reader_drain_aux(struct perf_reader *reader, struct perf_channel *channel,
                      struct record_sink *out);
void reader_snapshot_aux(struct perf_reader *reader, struct perf_channel *channel,
                         struct record_sink *out);

/* context.c: adds the events that show a change of uid. */
void reader_watch_uids(struct perf_reader *reader);
/* False for a sample of theirs that is another ABI's call with the same number. */
bool sample_changes_uid(const struct perf_event_spec *spec, const struct perf_sample *sample);

/* return_addresses.c: adds the events that let stacks pass the user return probes among them. */
void reader_watch_return_addresses(struct perf_reader *reader);

static inline bool channel_has(const struct perf_channel *channel, const struct perf_handle *handle)
{
    return handle->cpu == channel->cpu &&
           channel->aux == (handle->spec->origin.kind == EVENT_AUX ? handle->spec : NULL);
}
