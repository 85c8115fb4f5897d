/* The loop of a live trace: from starting the sources to draining their last records. */
#pragma once

#include "model/model.h"
#include "session/interrupts.h"
#include "session/sources.h"
#include "session/targets.h"

struct live {
    const struct session_settings *settings;
    struct sources *sources;
    struct targets *targets;
    struct interrupts *interrupts;
    struct model *model;
    bool (*tick)(void *context, uint64_t now); /* returns false once no more is wanted */
    void *context;
    bool has_all_calls; /* as SESSION_HAS_ALL_CALLS */
    bool has_started;   /* set once the sources have */
};

/*
 * Runs until the targets end, a signal says so, or no more records are wanted. It leaves the
 * sources stopped and drained.
 */
int live_run(struct live *live, struct error *error);
