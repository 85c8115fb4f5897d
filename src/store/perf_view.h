/*
 * The part of a recording that is for perf: each record that perf has a counterpart for, as that
 * counterpart, and the description of the events. weft itself reads only the carriers.
 */
#pragma once

#include "base/map.h"
#include "store/as_tracepoint.h"
#include "store/layout.h"
#include "store/writer.h"

struct view_event {
    struct perf_event_attr attributes;
    uint64_t id;
    char *name;
    char *format; /* or NULL */
};

/* Set `options` and `is_pipe`, and zero the rest. */
struct perf_view {
    const struct recording_options *options;
    bool is_pipe;
    struct record_session session;
    struct view_event **events;
    size_t event_count;
    size_t announced;  /* in a pipe: the events that the reader has been told of */
    struct text early; /* in a pipe: the records that wait for that */
    struct map events_by_type;
    struct tracepoint_maker maker;
    const struct view_event *aux_event;
    bool aux_is_described;
    uint64_t clock_offset; /* with an AUX event: a record's time less perf's own */
    struct text aux_index; /* a struct file_section for each AUXTRACE record */
};

/*
 * Appends the counterpart of a record, if it has one. `out` began at `file_offset`.
 * Returns the place of the record's CHUNK_RAW in the sample that was written for it; or 0.
 */
size_t perf_view_put(struct perf_view *view, const struct record *record, struct task *task,
                     struct text *out, uint64_t file_offset);
void perf_view_free(struct perf_view *view);

/* Takes a RECORD_EVENT_TYPE. */
void perf_view_define(struct perf_view *view, const struct record *type);

/* For a pipe: appends the records that describe the machine, and the events that are new. */
void perf_view_announce(struct perf_view *view, struct text *out);

/* For a file: appends all that follows the data, and fills in `header`, whose `data` is set. */
void perf_view_put_trailer(struct perf_view *view, struct text *out, struct file_header *header);
