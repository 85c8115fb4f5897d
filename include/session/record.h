/* A session whose records go to a perf.data file. */
#pragma once

#include "session/session.h"
#include "store/writer.h"

struct record_options {
    struct recording_options file; /* the caller sets `path` and `command_line` */
    struct recording_totals totals;
    uint64_t string_limit;
    unsigned verbosity;
    bool quiet;
};

/* Runs an open session into the file. The options outlive the session. */
int session_record(struct session *session, struct record_options *options, struct error *error);
