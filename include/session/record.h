/* A session whose records go to a recording. */
#pragma once

#include "session/session.h"
#include "store/writer.h"

enum recording_form {
    FORM_BY_DEFAULT,
    FORM_PERF,
    FORM_COMPACT,
};

struct record_options {
    struct recording_options file; /* the caller sets `path` and `command_line` */
    struct recording_totals totals;
    enum recording_form form;
    uint64_t string_limit;
    unsigned verbosity;
    bool quiet;
};

/* Runs an open session into the file. The options outlive the session. */
int session_record(struct session *session, struct record_options *options, struct error *error);
/* The same for a session that reads one recording. By default it writes the other form. */
int session_convert(struct session *session, struct record_options *options, struct error *error);
