/* The kinds of recording writer, and what they share. */
#pragma once

#include "store/writer.h"

enum {
    RECORDING_MODE = 0600,
};

static inline const char *recording_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard output" : path;
}

/*
 * Opens a recording for writing, for its owner alone, and keeps an existing one as PATH.old.
 * Returns the descriptor or a negative errno. `*is_pipe` says that it cannot be rewritten.
 */
int recording_file_open(const char *path, bool *is_pipe, struct error *error);

/* Each is as recording_writer_new(). */
struct recording_writer *perf_writer_new(const struct recording_options *options,
                                         struct recording_totals *totals, int *fd,
                                         struct error *error);
struct recording_writer *compact_writer_new(const struct recording_options *options,
                                            struct recording_totals *totals, int *fd,
                                            struct error *error);
struct recording_writer *flight_recorder_new(const struct recording_options *options,
                                             struct recording_totals *totals, struct error *error);
