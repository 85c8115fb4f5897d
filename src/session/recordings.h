/* The recordings that a session reads. Several are merged by the wall clock. */
#pragma once

#include "model/model.h"
#include "store/replay.h"

struct recording {
    struct replay *replay;
    struct model *model; /* for the session to set before the run */

    struct record_sink sink;
    struct text pending; /* the records that were read and wait their turn */
    size_t position;
    uint64_t latest;
    int64_t shift; /* from its clock to that of the first */
    bool has_ended;
};

struct session;
struct session_settings;
struct time_range;

/* Zeroed is empty. */
struct recordings {
    struct recording *items;
    size_t count;
    /* A failure in reading ahead, which waits until what came before it has been shown. */
    int early_result;
    struct error early_error;
};

/* Free them after a failure too. */
int recordings_open(struct recordings *recordings, const char *const *paths, size_t count,
                    struct error *error);

/* Skips what lies before the range, as far as that changes nothing, and sets the range's start. */
int recordings_seek(struct recordings *recordings, const struct session_settings *settings,
                    struct time_range *range, struct error *error);

/* After any seek: refuses the option if a recording is of perf's, or of the perf backend. */
int recordings_require_memory(struct recordings *all, const char *option, struct error *error);

/* Applies every record to its model, until the session wants no more. */
int recordings_run(struct recordings *recordings, struct session *session, struct error *error);

void recordings_free(struct recordings *recordings);
