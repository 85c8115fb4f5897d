/* The loop of a live trace: from starting the sources to draining their last records. */
#pragma once

#include "session/interrupts.h"
#include "session/sources.h"
#include "session/targets.h"

struct live {
    const struct session_settings *settings;
    struct sources *sources;
    struct targets *targets;
    struct interrupts *interrupts;
    struct stage *sorter;
    struct stage *ordered; /* behind the sorter: the session record comes before those of time 0 */
    bool has_started;      /* set once the sources have */
};

/*
 * Runs until the targets end, a signal says so, or no more records are wanted. It leaves the
 * sources stopped and drained, and the sorter unfinished.
 */
int live_run(struct live *live, struct error *error);
