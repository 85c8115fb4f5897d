/* Writes records to a recording, in a form that docs/recording-format.md describes. */
#pragma once

#include "base/error.h"
#include "model/view.h"

struct recording_options {
    const char *path; /* "-" is standard output */
    uint64_t queue_bytes;
    char *const *command_line; /* weft's own, for perf to show; or NULL */
    bool has_calls, calls_have_stacks;
    bool snapshot;
    bool system_wide;
    bool compact; /* version 2, which perf cannot read */
    bool is_live;
    bool quiet;
    /* With either, only the latest is kept, in memory, and is written at each trigger. */
    uint64_t keep_time, keep_bytes;
    uint64_t max_files; /* of those triggers; or 0 for the default */
};

static inline bool recording_keeps_latest(const struct recording_options *options)
{
    return options->keep_time || options->keep_bytes;
}

struct recording_totals {
    uint64_t bytes, calls, events, aux_bytes;
};

enum trigger_kind {
    TRIGGER_MATCH,   /* a file is owed, */
    TRIGGER_SETTLED, /* and all that it is to hold has now been written */
    TRIGGER_REQUEST, /* the user asks for one at once */
};

struct recording_writer {
    /* Takes records in time order. `task` made the record; if it is NULL, perf gets no name. */
    void (*write)(struct recording_writer *writer, const struct record *record, struct task *task);
    /* Hands what was written on. Returns false once a write has failed. */
    bool (*end_round)(struct recording_writer *writer, uint64_t now);
    /* Completes the file, or says why a write failed. */
    int (*finish)(struct recording_writer *writer, struct error *error);
    void (*free)(struct recording_writer *writer);

    /* While this is set, call `checkpoint` at the next chance, with model_checkpoint()'s words. */
    bool wants_checkpoint;
    void (*checkpoint)(struct recording_writer *writer, const struct stream *stream,
                       const struct operation_marks *open);
    /* Only if it keeps the latest. `cause` says what matched, for TRIGGER_MATCH. */
    void (*trigger)(struct recording_writer *writer, enum trigger_kind kind,
                    const struct item *cause);
};

/*
 * Creates the file, and keeps an existing one as PATH.old. `options` and `totals` outlive the
 * writer, and the totals are whole once it has finished. `*fd` is its descriptor; or -1 for a plain
 * file, which is replaced only at the first record.
 */
struct recording_writer *recording_writer_new(const struct recording_options *options,
                                              struct recording_totals *totals, int *fd,
                                              struct error *error);
