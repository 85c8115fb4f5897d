/* Writes records to a perf.data file, as docs/recording-format.md describes it. */
#pragma once

#include "base/error.h"
#include "model/tasks.h"

struct recording_options {
    const char *path; /* "-" is standard output */
    uint64_t queue_bytes;
    char *const *command_line; /* weft's own, for perf to show; or NULL */
    bool has_calls, calls_have_stacks;
    bool snapshot;
    bool system_wide;
};

struct recording_totals {
    uint64_t bytes, calls, events, aux_bytes;
};

struct recording_writer;

/*
 * Creates the file, and keeps an existing one as PATH.old. `options` and `totals` outlive the
 * writer. `*fd` is its descriptor; or -1 for an existing file, which is replaced only at the first
 * record.
 */
struct recording_writer *recording_writer_new(const struct recording_options *options,
                                              struct recording_totals *totals, int *fd,
                                              struct error *error);
void recording_writer_free(struct recording_writer *recorder);

/* Takes records in time order. `task` made the record; it may be NULL, and perf then gets no name.
 */
void recording_write(struct recording_writer *recorder, const struct record *record,
                     struct task *task);
/* Hands what was written to the kernel. Returns false once a write has failed. */
bool recording_end_round(struct recording_writer *recorder, uint64_t now);
/* Completes the file, or says why a write failed. */
int recording_finish(struct recording_writer *recorder, struct error *error);
