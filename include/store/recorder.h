/* Writes records to a perf.data file, as docs/recording-format.md describes it. */
#pragma once

#include "record/stage.h"

struct recorder_options {
    const char *path; /* "-" is standard output */
    uint64_t queue_bytes;
    char *const *command_line; /* weft's own, for perf to show; or NULL */
    bool has_calls, calls_have_stacks;
    bool snapshot;
    bool system_wide;
};

struct recorder_totals {
    uint64_t bytes, calls, events, aux_bytes;
};

/*
 * Creates the file, and keeps an existing one as PATH.old. The stage takes records in time order.
 * Its tick returns false once a write has failed, and its finish then says why. `options` and
 * `totals` outlive it. `*fd` is the recorder's descriptor; or -1 for an existing file, which is
 * replaced only at the first record.
 */
struct stage *recorder_new(const struct recorder_options *options, struct recorder_totals *totals,
                           int *fd, struct error *error);
